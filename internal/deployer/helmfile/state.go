// Package helmfile reads what `helmfile build --embed-values` prints, and makes a unit of each release.
package helmfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Program is helmfile, with the values of its --file and --environment, which may be empty.
type Program struct{ File, Environment string }

func (p Program) with(words ...string) []string {
	command := []string{"helmfile"}
	if p.File != "" {
		command = append(command, "--file="+p.File)
	}
	if p.Environment != "" {
		command = append(command, "--environment="+p.Environment)
	}
	return append(command, words...)
}

// Command resolves the templates, and reads the values files.
func (p Program) Command() []string { return p.with("build", "--embed-values") }

// OutputFlag takes its output.
func (Program) OutputFlag() string { return "helmfile-output" }

// state is one helmfile.
type state struct {
	FilePath       string                                  `json:"filepath"`
	Defaults       switches                                `json:"helmDefaults"`
	Releases       []release                               `json:"releases"`
	Repositories   []chartRepository                       `json:"repositories"`
	Environments   map[string]struct{ KubeContext string } `json:"environments"`
	RenderedValues map[string]any                          `json:"renderedvalues"`
}

// switches can be set for a release, or for all.
type switches struct {
	KubeContext          string   `json:"kubeContext,omitempty"`
	CreateNamespace      *bool    `json:"createNamespace,omitempty"`
	ReuseValues          *bool    `json:"reuseValues,omitempty"`
	Force                *bool    `json:"force,omitempty"`
	ForceConflicts       *bool    `json:"forceConflicts,omitempty"`
	TakeOwnership        *bool    `json:"takeOwnership,omitempty"`
	SkipCRDs             *bool    `json:"skipCRDs,omitempty"`
	SkipDeps             *bool    `json:"skipDeps,omitempty"`
	SkipSchemaValidation *bool    `json:"skipSchemaValidation,omitempty"`
	Devel                *bool    `json:"devel,omitempty"`
	ServerSide           string   `json:"serverSide,omitempty"`
	PostRenderer         string   `json:"postRenderer,omitempty"`
	Args                 []string `json:"args,omitempty"`
	SyncArgs             []string `json:"syncArgs,omitempty"`
}

func (s switches) over(all switches) switches {
	return switches{
		KubeContext:          cmp.Or(s.KubeContext, all.KubeContext),
		CreateNamespace:      cmp.Or(s.CreateNamespace, all.CreateNamespace, new(true)),
		ReuseValues:          cmp.Or(s.ReuseValues, all.ReuseValues),
		Force:                cmp.Or(s.Force, all.Force),
		ForceConflicts:       cmp.Or(s.ForceConflicts, all.ForceConflicts),
		TakeOwnership:        cmp.Or(s.TakeOwnership, all.TakeOwnership),
		SkipCRDs:             cmp.Or(s.SkipCRDs, all.SkipCRDs),
		SkipDeps:             cmp.Or(s.SkipDeps, all.SkipDeps),
		SkipSchemaValidation: cmp.Or(s.SkipSchemaValidation, all.SkipSchemaValidation),
		Devel:                cmp.Or(s.Devel, all.Devel),
		ServerSide:           cmp.Or(s.ServerSide, all.ServerSide),
		PostRenderer:         cmp.Or(s.PostRenderer, all.PostRenderer),
		Args:                 slices.Concat(all.Args, all.SyncArgs),
	}
}

type release struct {
	switches
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Chart     string       `json:"chart"`
	Version   string       `json:"version"`
	Installed *bool        `json:"installed"`
	Condition string       `json:"condition"`
	Values    []any        `json:"values"`
	Secrets   []any        `json:"secrets"`
	Set       []assignment `json:"set"`
	SetString []assignment `json:"setString"`
	// Env sets each value to the environment variable that its Value names.
	Env []assignment `json:"env"`

	// With any of these, helmfile makes another chart of it first.
	Dependencies          []any  `json:"dependencies"`
	JSONPatches           []any  `json:"jsonPatches"`
	StrategicMergePatches []any  `json:"strategicMergePatches"`
	Transformers          []any  `json:"transformers"`
	ForceNamespace        string `json:"forceNamespace"`
}

type assignment struct {
	Name   string   `json:"name"`
	Value  string   `json:"value"`
	File   string   `json:"file"`
	Values []string `json:"values"`
}

// entry is a release with all that its helmfile says of it.
type entry struct {
	Release release
	// Folder is the folder of the release's helmfile in the repository.
	Folder string
	// Repository is the address of the chart's repository.
	Repository string
	// Sync is the command that deploys this release alone.
	Sync []string
}

var sourceComment = regexp.MustCompile(`(?m)^#  Source: (.*\S)`)

// nameIn finds a file of the repository by the end of its path, since the output may come from another checkout of it.
func nameIn(repository *render.Repository, location string) string {
	for rest, more := strings.TrimPrefix(location, "/"), true; more; _, rest, more = strings.Cut(rest, "/") {
		if _, isFile := repository.File(rest); isFile || (rest != "." && repository.IsFolder(rest)) {
			return rest
		}
	}
	return ""
}

var errNoState = errors.New("it has no helmfile; give what `helmfile build --embed-values` prints")

// List passes over the releases whose condition is off, as a sync does.
func (p Program) List(repository *render.Repository, output string) (standalone []deployer.Standalone, err error) {
	documents := yamledit.Split(output)
	sources := sourceComment.FindAllStringSubmatch(output, -1)
	if _, err := render.ReadValues("it", output); err != nil || len(sources) == 0 {
		return nil, cmp.Or(err, errNoState)
	}
	isGiven := p.File != ""
	if !isGiven { // the one that includes the others comes last
		p.File = repository.Shown(nameIn(repository, sources[len(sources)-1][1]))
	}
	isFileName := func(values any) bool {
		_, isText := values.(string)
		return isText
	}
	for index, each := range documents {
		var file state
		if yaml.Unmarshal([]byte(each.Text), &file) != nil || file.FilePath == "" || index >= len(sources) {
			return nil, fmt.Errorf("the document on line %d is no resolved helmfile; "+
				"give only what `helmfile build --embed-values` prints to standard output", each.FirstLine())
		}
		file.Defaults.KubeContext, err = p.contextIn(file, isGiven)
		if err != nil {
			return nil, err
		}
		delete(file.Environments, "default")
		if !isGiven && len(file.Environments) > 0 {
			p.Environment = cmp.Or(p.Environment, anyEnvironment)
		}
		name := cmp.Or(nameIn(repository, sources[index][1]), repository.NameOf(file.FilePath))
		for _, one := range file.Releases {
			isOn, _ := fields.Get(file.RenderedValues, fields.Named(strings.Split(one.Condition, ".")...))
			if slices.ContainsFunc(slices.Concat(one.Values, one.Secrets), isFileName) {
				return nil, fmt.Errorf("the release %s names values files; "+
					"run `helmfile build` with --embed-values", one.Name)
			}
			if one.Condition == "" || isOn == true {
				standalone = append(standalone, p.declare(repository, name, file, one))
			}
		}
	}
	return standalone, nil
}

// anyEnvironment is a placeholder in a suggested command, since helmfile's output does not name its environment.
const anyEnvironment = "ENVIRONMENT"

// contextIn is the context of the releases that name none.
func (p Program) contextIn(file state, wasRun bool) (string, error) {
	if wasRun {
		p.Environment = cmp.Or(p.Environment, os.Getenv("HELMFILE_ENVIRONMENT"), "default")
	}
	for _, environment := range file.Environments {
		if environment.KubeContext != "" && cmp.Or(p.Environment, anyEnvironment) == anyEnvironment {
			return "", errors.New("its environments have contexts of their own, " +
				"and it does not say which one it is for; add --helmfile-environment")
		}
	}
	return cmp.Or(file.Environments[p.Environment].KubeContext, file.Defaults.KubeContext), nil
}

func (p Program) declare(repository *render.Repository, name string, file state, one release) deployer.Standalone {
	one.switches = one.over(file.Defaults)
	selector := strings.TrimSuffix("--selector=name="+one.Name+",namespace="+one.Namespace, ",namespace=")
	resolved := entry{Release: one, Folder: path.Dir(name), Sync: p.with(selector, "sync")}
	from := seq.First(file.Repositories, func(each chartRepository) bool {
		return strings.HasPrefix(one.Chart, each.Name+"/")
	})
	resolved.Repository = from.address()
	written, _ := repository.Read("", name) // without it, findings have no line
	found := render.Search([]render.Written{written}, one.Name, func(setting render.Setting) bool {
		return setting.EndsIn([]string{"releases", "name"}) == 2 && setting.Value == one.Name
	})
	declared := model.Object{
		Manifest: Follower.Declare(one.Namespace, one.Name, resolved),
		Source:   api.Source{File: repository.Shown(name), Line: found.Line},
	}
	return deployer.Standalone{
		Object: declared, Name: name, Files: seq.Pick([]string{name}, repository.File),
		Cluster:   cmp.Or(one.arguments().context, one.KubeContext),
		Release:   one.Name,
		Logins:    from.logins(repository, resolved.Folder),
		IsRetired: !*cmp.Or(one.Installed, new(true)),
	}
}
