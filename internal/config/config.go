// Package config reads .ssa-preflight.yaml.
//
// A pull request can edit the file, so nothing in it chooses credentials or runs a program.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// DefaultPath is looked for in the working directory.
const DefaultPath = ".ssa-preflight.yaml"

const (
	version = 1
	maxSize = 1 << 20
)

// File is the whole configuration. Its own Settings are the defaults of every target.
type File struct {
	Version  int      `yaml:"version"`
	FailOn   []string `yaml:"failOn"`
	CacheDir string   `yaml:"cacheDir"`
	Offline  *bool    `yaml:"offline"`
	Settings `yaml:",inline"`
	Targets  []Target      `yaml:"targets"`
	Rules    []api.Rule    `yaml:"rules"`
	Managers []api.Manager `yaml:"managers"`
}

// NoCluster is the alias of a target that has no cluster. It is checked only where the base can stand in for one.
const NoCluster = "none"

// Target is one deploy to one cluster.
type Target struct {
	Name string `yaml:"name"`
	// Cluster is an alias, which only a flag can map to a context or a state file.
	Cluster  string `yaml:"cluster"`
	Settings `yaml:",inline"`
}

// Settings describe a deploy. An unset one is inherited.
type Settings struct {
	Paths           []string `yaml:"paths"`
	Deployer        string   `yaml:"deployer"`
	FieldManager    string   `yaml:"fieldManager"`
	Namespace       string   `yaml:"namespace"`
	CreateNamespace *bool    `yaml:"createNamespace"`
	Helm            `yaml:",inline"`
	Application     string            `yaml:"application"`
	Kustomization   string            `yaml:"kustomization"`
	Substitute      map[string]string `yaml:"substitute"`
	Follow          *bool             `yaml:"follow"`
	Units           []string          `yaml:"unit"`
	Sources         map[string]string `yaml:"source"`
	Plugins         []model.Plugin    `yaml:"plugins"`
	Apply           `yaml:",inline"`
	Install         Apply `yaml:"install"`
	Upgrade         Apply `yaml:"upgrade"`
}

// Apply is how a deploy, or one phase of it, applies.
type Apply struct {
	ServerSide     api.ApplyMode `yaml:"serverSide"`
	ForceConflicts *bool         `yaml:"forceConflicts"`
}

func (a Apply) applyOver(earlier Apply) Apply {
	return Apply{cmp.Or(a.ServerSide, earlier.ServerSide), cmp.Or(a.ForceConflicts, earlier.ForceConflicts)}
}

// Resolved gives the settings as the model holds them.
func (a Apply) Resolved() model.ApplySettings {
	return model.ApplySettings{ServerSide: a.ServerSide, Force: IsSet(a.ForceConflicts)}
}

// IsSet reads an optional switch, which is off by default.
func IsSet(option *bool) bool { return option != nil && *option }

// Over lays these settings over earlier ones.
// In the result, Install and Upgrade each hold all that applies to their phase.
func (s Settings) Over(earlier Settings) Settings {
	merged := Settings{
		Paths:           earlier.Paths,
		Deployer:        cmp.Or(s.Deployer, earlier.Deployer),
		FieldManager:    cmp.Or(s.FieldManager, earlier.FieldManager),
		Namespace:       cmp.Or(s.Namespace, earlier.Namespace),
		CreateNamespace: cmp.Or(s.CreateNamespace, earlier.CreateNamespace),
		Helm:            s.helmOver(earlier.Helm),
		Application:     cmp.Or(s.Application, earlier.Application),
		Kustomization:   cmp.Or(s.Kustomization, earlier.Kustomization),
		Substitute:      labels.Merge(earlier.Substitute, s.Substitute),
		Follow:          cmp.Or(s.Follow, earlier.Follow),
		Units:           earlier.Units,
		Sources:         labels.Merge(earlier.Sources, s.Sources),
		Plugins:         slices.Concat(s.Plugins, earlier.Plugins),
		Install:         s.Install.applyOver(s.applyOver(earlier.Install.applyOver(earlier.Apply))),
		Upgrade:         s.Upgrade.applyOver(s.applyOver(earlier.Upgrade.applyOver(earlier.Apply))),
	}
	if len(s.Paths) > 0 {
		merged.Paths = s.Paths
	}
	if len(s.Units) > 0 {
		merged.Units = s.Units
	}
	return merged
}

// MapFiles replaces each path on disk that the settings name.
func (s *Settings) MapFiles(replace func(path string) string) {
	s.Paths = seq.Map(s.Paths, func(path string) string {
		if s.Repo != "" || strings.HasPrefix(path, "oci://") {
			return path
		}
		return replace(path)
	})
	s.Values = seq.Map(s.Values, replace)
	s.SetFile = seq.Map(s.SetFile, func(assignments string) string { return mapValues(assignments, replace) })
}

// Validator knows the names that a setting may have, which the gate and the deployers define.
type Validator struct {
	FailOn func(list string) error
	Deploy func(spec model.Spec) error
}

// resolve makes a path start from a folder.
func resolve(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// Load reads the file at path, which is relative to root. Paths in the result are relative to root too.
// A file that does not exist gives the empty configuration, unless it is required.
func Load(root, path string, required bool, names Validator) (*File, error) {
	location := resolve(root, path)
	text, err := yamledit.ReadFile(location, maxSize)
	if errors.Is(err, os.ErrNotExist) && !required {
		return &File{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	file, err := Parse(text, names)
	if failure, placed := errors.AsType[*yamledit.Error](err); placed {
		return nil, fmt.Errorf("%s:%d: %s", path, failure.Line, failure.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.CacheDir != "" {
		file.CacheDir = resolve(filepath.Dir(path), file.CacheDir)
	}
	file.rebase(location, filepath.Dir(path))
	for index := range file.Targets {
		file.Targets[index].rebase(location, filepath.Dir(path))
	}
	return file, nil
}

func (s *Settings) rebase(location, folder string) {
	s.MapFiles(func(path string) string {
		if filepath.IsAbs(path) || path == model.Stdin {
			return path
		}
		return filepath.Join(folder, path)
	})
	for from, to := range s.Sources {
		if !strings.Contains(to, "://") {
			s.Sources[from] = resolve(folder, to)
		}
	}
	// These name a file or a live object.
	for _, reference := range []*string{&s.Application, &s.Kustomization} {
		if info, err := os.Stat(filepath.Join(filepath.Dir(location), *reference)); err == nil && !info.IsDir() {
			*reference = filepath.Join(folder, *reference)
		}
	}
}

var (
	unknownKey = regexp.MustCompile(`line (\d+): field (.*) not found in type`)
	wrongType  = regexp.MustCompile(`line (\d+): cannot unmarshal .* into (\[\]|\S+)`)
)

// Parse reads the text of a config file in the working directory.
func Parse(text string, names Validator) (*File, error) {
	documents := yamledit.Split(text)
	if len(documents) == 0 {
		return &File{}, nil
	} else if len(documents) > 1 {
		return nil, &yamledit.Error{
			Line:    documents[1].FirstLine(),
			Message: "a second document starts here. Remove the `---` above.",
		}
	}
	content, failure := documents[0].Decode()
	if failure != nil {
		return nil, failure
	}
	// The version comes first, since a newer file may have keys that we do not know.
	if stated, _ := fields.Get(content, fields.Named("version")); stated == nil {
		return nil, fmt.Errorf("it has no version; add `version: %d` at the top", version)
	} else if !fields.Equal(stated, int64(version)) {
		return nil, fmt.Errorf("it has version %#v, and this release reads version %d; "+
			"correct it, or upgrade ssa-preflight", stated, version)
	}

	file := &File{}
	decoder := yaml.NewDecoder(strings.NewReader(strings.Repeat("\n", documents[0].Line-1) + documents[0].Text))
	decoder.KnownFields(true)
	if err := decoder.Decode(file); err != nil && !errors.Is(err, io.EOF) {
		return nil, reword(err)
	}
	return file, file.validate(documents[0].Parse(), names)
}

func reword(err error) error {
	if match := unknownKey.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		text := fmt.Sprintf("the key %q is unknown here; "+
			"check its spelling and indentation against docs/configuration.md", match[2])
		return &yamledit.Error{Line: line, Message: text}
	}
	if match := wrongType.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		typeNames := map[string]string{
			"bool":          "true or false",
			"string":        "text",
			"api.ApplyMode": "auto, true or false",
			"[]":            "a list, such as [a, b]",
		}
		wanted := cmp.Or(typeNames[match[2]], "a map of keys")
		return &yamledit.Error{Line: line, Message: "this value has the wrong type; it must be " + wanted}
	}
	return err
}

func (f *File) validate(tree yamledit.Tree, names Validator) error {
	at := func(list string, index int, err error) error {
		position := append(fields.Named(list), fieldpath.PathElement{Index: &index})
		return &yamledit.Error{Line: tree.LineOf(position), Message: fmt.Sprintf("%s, item %d: %v", list, index+1, err)}
	}
	if err := names.FailOn(strings.Join(f.FailOn, ",")); err != nil {
		return &yamledit.Error{Line: tree.LineOf(fields.Named("failOn")), Message: err.Error()}
	}
	if key, err := f.Settings.validate(names); err != nil {
		return &yamledit.Error{Line: tree.LineOf(fields.Named(key)), Message: err.Error()}
	}
	for index, rule := range f.Rules {
		if err := rule.Validate(); err != nil {
			return at("rules", index, err)
		}
	}
	for index, manager := range f.Managers {
		if err := manager.Validate(); err != nil {
			return at("managers", index, err)
		}
	}
	for index, target := range f.Targets {
		if target.Name == "" || f.Target(target.Name) != &f.Targets[index] {
			return at("targets", index, errors.New("it needs a name that no other target has"))
		}
		if _, err := target.validate(names); err != nil {
			return at("targets", index, err)
		}
	}
	return nil
}

// validate checks each setting by itself. Their combination can be checked only after the flags are laid over them.
func (s Settings) validate(names Validator) (key string, err error) {
	specs := map[string]model.Spec{
		"deployer": {Deployer: s.Deployer}, "serverSide": {Apply: model.ApplySettings{ServerSide: s.ServerSide}},
		"install": {Apply: s.Install.Resolved()}, "upgrade": {Apply: s.Upgrade.Resolved()},
	}
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		if err := names.Deploy(specs[key]); err != nil {
			return key, err
		}
	}
	for index, plugin := range s.Plugins {
		if err := plugin.Validate(); err != nil {
			return "plugins", fmt.Errorf("plugins, item %d: %w", index+1, err)
		}
	}
	return "", nil
}

// Target returns the target with the name, or nil.
func (f *File) Target(name string) *Target {
	if index := slices.IndexFunc(f.Targets, func(target Target) bool { return target.Name == name }); index >= 0 {
		return &f.Targets[index]
	}
	return nil
}
