package atmos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	followers = map[string]follower{"helm": {"HelmComponent"}, "kubernetes": {"KubernetesComponent"}}
	// Follower goes through both types of component.
	Follower = deployer.Followers{followers["helm"], followers["kubernetes"]}
)

type follower struct{ deployer.Entries }

type chartSettings struct {
	Name            string         `json:"name"`
	Namespace       string         `json:"namespace"`
	CreateNamespace *bool          `json:"create_namespace"`
	Chart           string         `json:"chart"`
	Version         string         `json:"version"`
	Repository      string         `json:"repository"`
	ValuesFiles     []string       `json:"values_files"`
	Values          map[string]any `json:"values"`
	Repositories    []struct {
		Name string `json:"name"`
		URL  string `json:"url"`
	} `json:"repositories"`
	Release struct {
		phase
		Install phase `json:"install"`
		Upgrade phase `json:"upgrade"`
	} `json:"release"`
}

type phase struct {
	// ServerSideApply is true, false or "auto".
	ServerSideApply any   `json:"server_side_apply"`
	ForceConflicts  *bool `json:"force_conflicts"`
}

func (p phase) over(all phase) model.ApplySettings {
	return model.ApplySettings{
		ServerSide: api.ApplyMode(fmt.Sprint(cmp.Or(p.ServerSideApply, all.ServerSideApply, any(api.ApplyAuto)))),
		Force:      *cmp.Or(p.ForceConflicts, all.ForceConflicts, new(false)),
	}
}

type manifestSettings struct {
	Provider string   `json:"provider"`
	Paths    []string `json:"paths"`
	// Manifests are objects, or texts of them.
	Manifests []any `json:"manifests"`
}

func (follower) Follow(_ context.Context, world deployer.World, declared model.Object) *deployer.Plan {
	resolved, _ := deployer.SettingsIn[entry](declared.Manifest) // List wrote it
	plan := &deployer.Plan{Inputs: []any{resolved}}
	provision := resolved.Component.Provision
	switch {
	case provision.Targets[provision.Default].Kind == "git":
		plan.Gaps = append(plan.Gaps, message.CommitsInstead.With(message.Evidence{}))
		plan.Render = func(context.Context, *fetch.Fetcher) deployer.Rendered { return deployer.Rendered{} }
	case resolved.Folder == "":
		plan.Problem = message.OutsideRepository.With(message.Evidence{File: resolved.Component.Info.Path})
	case resolved.Type == "helm":
		resolved.planRelease(world, declared, plan)
	default:
		plan.Render = func(context.Context, *fetch.Fetcher) deployer.Rendered {
			return resolved.render(world.Repository(), declared)
		}
	}
	return plan
}

func (e entry) planRelease(world deployer.World, declared model.Object, plan *deployer.Plan) {
	one, tree := e.Component.chartSettings, world.Repository().WithLinks(true)
	name, stack := declared.Manifest.GetName(), declared.Manifest.GetNamespace()
	listed := helm.Listed{Spec: model.Spec{
		Deployer:        Helm.Describe().Name,
		Namespace:       cmp.Or(one.Namespace, "default"),
		CreateNamespace: cmp.Or(one.CreateNamespace, new(true)),
		Release:         model.Release{Name: cmp.Or(one.Name, path.Base(name))},
		Apply:           one.Release.Upgrade.over(one.Release.phase),
		Install:         new(one.Release.Install.over(one.Release.phase)),
		Helm:            model.HelmFlags{ForceCommand: forceCommand(escape.Shell(name), escape.Shell(stack))},
	}}
	prefix, rest, _ := strings.Cut(one.Chart, "/")
	folder := render.Clean(path.Join(e.Folder, one.Chart))
	switch {
	case strings.HasPrefix(one.Chart, "oci://"):
		listed.Remote = render.InRegistry(one.Chart, one.Version)
	case strings.HasPrefix(one.Chart, ".") || len(tree.FilesUnder(folder)) > 0:
		listed.Folder = folder
	case one.Repository != "":
		listed.Remote = render.RemoteChart{Repository: one.Repository, Name: one.Chart, Version: one.Version}
	default:
		listed.Remote = render.RemoteChart{Repository: "@" + prefix, Name: rest, Version: one.Version}
		for _, known := range one.Repositories {
			if known.Name == prefix {
				listed.Remote.Repository = known.URL
			}
		}
	}
	var files []render.Written
	for _, name := range one.ValuesFiles {
		file, problem := tree.Read("values file", render.Clean(path.Join(e.Folder, name)))
		files = append(files, file)
		plan.Problem = cmp.Or(plan.Problem, problem)
		plan.Files = append(plan.Files, tree.FilesUnder(file.Name)...)
	}
	values, err := render.MergeValues(files)
	if err != nil {
		plan.Problem = message.ChartInvalid.With(message.Evidence{Name: one.Chart, Err: err})
	}
	listed.Settings.Values = loader.MergeMaps(values, one.Values)
	if plan.Problem == nil {
		listed.Plan(world, declared, plan)
	}
}

func (e entry) render(repository *render.Repository, declared model.Object) (rendered deployer.Rendered) {
	one, tree := e.Component.manifestSettings, repository.WithLinks(true)
	objects := seq.Flat(one.Manifests, func(manifest any) []model.Object {
		text, isText := manifest.(string)
		if !isText {
			encoded, _ := json.Marshal(manifest) // it was JSON before
			text = string(encoded)
		}
		return seq.Map(repository.Documents(render.Written{Text: text}), func(object model.Object) model.Object {
			object.Source = api.Source{File: declared.Source.File, Fetched: true}
			return object
		})
	})
	if len(one.Paths)+len(objects) == 0 && tree.IsFolder(e.Folder) {
		one.Paths = []string{"."}
	}
	for _, stated := range one.Paths {
		name := render.Clean(path.Join(e.Folder, stated))
		names := []string{name}
		if top := tree.KustomizationIn(name); top != "" && one.Provider == "kustomize" {
			text, _ := tree.Text(top) // the build reports it
			settings := render.BuildSettings{Restricted: true, Command: "kustomize build"}
			built := repository.Build(tree, top, text, settings)
			names = nil
			objects = append(objects, built.Objects...)
			rendered.Files = append(rendered.Files, built.Files(tree)...)
			var failedOn any // with no objects to compare, its files tell whether a change touches it
			if built.Failed {
				failedOn = built.Digest
			}
			rendered.Inputs = append(rendered.Inputs, failedOn)
		} else if tree.IsFolder(name) {
			names = seq.Where(tree.Under(name), func(name string) bool {
				return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
			})
		}
		for _, name := range names {
			file, problem := tree.Read("path", name)
			objects = append(objects, repository.Documents(file)...)
			rendered.Files = append(rendered.Files, tree.FilesUnder(name)...)
			rendered.Problem = cmp.Or(rendered.Problem, problem)
		}
	}
	rendered.Spec = model.Spec{Deployer: Kubernetes.Name, Rendering: model.Rendering{Objects: objects}}
	rendered.Preview = objects
	rendered.Trigger = model.Manifests(objects) // an apply sends them all
	return rendered
}
