package atmos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Program is Atmos. The Stack may be empty where its output has only one.
type Program struct{ Stack string }

// Command resolves imports, inheritance, templates and functions.
func (p Program) Command() []string {
	return []string{
		"atmos", "describe", "stacks",
		"--stack=" + p.Stack, "--component-types=helm,kubernetes", "--format=json",
	}
}

// OutputFlag takes its output.
func (Program) OutputFlag() string { return "atmos-output" }

type component struct {
	Metadata struct {
		Type      string `json:"type"`
		Enabled   *bool  `json:"enabled"`
		Component string `json:"component"`
	} `json:"metadata"`
	Info struct {
		Path string `json:"component_path"`
	} `json:"component_info"`
	Provision struct {
		Default string `json:"default"`
		Targets map[string]struct {
			Kind string `json:"kind"`
		} `json:"targets"`
	} `json:"provision"`
	chartSettings
	manifestSettings
}

// entry is a component with its type, and its folder in the repository.
type entry struct {
	Component    component
	Type, Folder string
}

// List gives the stack's Helm and Kubernetes components, except those that are never deployed.
func (p Program) List(repository *render.Repository, output string) (standalone []deployer.Standalone, err error) {
	var stacks map[string]struct {
		Components struct{ Helm, Kubernetes map[string]component }
	}
	if err := json.Unmarshal([]byte(output), &stacks); err != nil || len(stacks) == 0 {
		if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
			return nil, fmt.Errorf("its %s has the wrong type; correct that in the stack", mismatch.Field)
		}
		return nil, errors.New("it has no stack; give what `atmos describe stacks --format json` prints")
	}
	names := slices.Sorted(maps.Keys(stacks))
	if p.Stack == "" && len(names) == 1 {
		p.Stack = names[0]
	} else if !slices.Contains(names, p.Stack) {
		return nil, fmt.Errorf("it has the stacks %s; choose one with --atmos", phrase.List(names))
	}
	all := stacks[p.Stack].Components
	for index, components := range []map[string]component{all.Helm, all.Kubernetes} {
		kind := []string{"helm", "kubernetes"}[index]
		for _, name := range slices.Sorted(maps.Keys(components)) {
			one := components[name]
			if one.Metadata.Type == "abstract" || !*cmp.Or(one.Metadata.Enabled, new(true)) {
				continue
			}
			usualFolder := path.Join("components", kind, cmp.Or(one.Metadata.Component, name))
			folder := repository.NameOf(cmp.Or(one.Info.Path, usualFolder))
			manifest := followers[kind].Declare(p.Stack, name, entry{one, kind, folder})
			declared := model.Object{Manifest: manifest, Source: api.Source{File: repository.Shown(folder)}}
			standalone = append(standalone, deployer.Standalone{Object: declared, Name: folder})
		}
	}
	return standalone, nil
}
