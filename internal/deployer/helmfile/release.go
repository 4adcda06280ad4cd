package helmfile

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Follower goes through the releases.
var Follower = follower{"Release"}

type follower struct{ deployer.Entries }

// applyModes are the values of serverSide that helmfile takes.
// See validServerSideValues in https://github.com/helmfile/helmfile/blob/v1.7.4/pkg/state/helmx.go
var applyModes = []api.ApplyMode{"", api.ApplyAuto, api.ApplyServerSide, api.ApplyClientSide}

func isOn(option *bool) bool { return option != nil && *option }

func (follower) Follow(_ context.Context, world deployer.World, declared model.Object) *deployer.Plan {
	resolved, _ := deployer.SettingsIn[entry](declared.Manifest) // List wrote it
	one, repository := resolved.Release, world.Repository()
	plan := &deployer.Plan{Inputs: []any{one}}
	listed := helm.Listed{Spec: resolved.spec(), Rebuilds: !isOn(one.SkipDeps)}
	listed.Folder, listed.Remote, plan.Problem = resolved.chart(repository)
	if setting := one.unsupported(); setting != "" {
		plan.Problem = message.NeedsHelmfile.With(message.Evidence{Name: setting})
	}
	if !slices.Contains(applyModes, api.ApplyMode(one.ServerSide)) {
		plan.Problem = message.InvalidServerSide.Problem()
	}
	if plan.Problem != nil {
		reached := repository.Reach(repository.Tree, []string{cmp.Or(listed.Folder, declared.Source.File)})
		plan.Inputs = append(plan.Inputs, reached)
		return plan
	}
	values, hasSecrets, err := resolved.values(repository, false)
	listed.Settings = render.ChartSettings{Values: values, SkipSchema: isOn(one.SkipSchemaValidation) || hasSecrets}
	if err != nil {
		plan.Problem = message.ChartInvalid.With(message.Evidence{Name: one.Chart, Err: err})
		return plan
	} else if hasSecrets {
		masked, _, _ := resolved.values(repository, true)
		listed.Settings.Masked = &render.ChartSettings{Values: masked}
		listed.Settings.StandsIn = true
	}
	listed.Plan(world, declared, plan)
	return plan
}

func (e entry) spec() model.Spec {
	one, given := e.Release, e.Release.arguments()
	spec := model.Spec{
		Deployer: helm.Deployer.Describe().Name, Namespace: one.Namespace, CreateNamespace: one.CreateNamespace,
		Release: model.Release{Name: one.Name, TakeOwnership: isOn(one.TakeOwnership) || given.takesOwnership},
		Helm: model.HelmFlags{
			Reuse:    model.Reset,
			NoHooks:  given.noHooks,
			SkipCRDs: isOn(one.SkipCRDs) || given.skipsCRDs,
			Replaces: isOn(one.Force) || given.replaces,
		},
		Apply: model.ApplySettings{
			Force:      isOn(one.ForceConflicts) || given.forces,
			ServerSide: api.ApplyMode(cmp.Or(given.serverSide, one.ServerSide)),
		},
	}
	if isOn(one.ReuseValues) {
		spec.Helm.Reuse = model.ReuseAll
	}
	forcedSync := append(slices.Clip(e.Sync), "--sync-args=--server-side=true --force-conflicts")
	spec.Helm.ForceCommand = strings.Join(seq.Map(forcedSync, escape.Shell), " ")
	return spec
}

// arguments are the further ones that helmfile gives Helm.
type arguments struct {
	takesOwnership, noHooks, skipsCRDs, replaces, forces, devel bool
	serverSide, context                                         string
}

func (r release) words() []string { return strings.Fields(strings.Join(r.Args, " ")) }

func (r release) arguments() (given arguments) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags = true
	for name, value := range map[string]*bool{
		"take-ownership": &given.takesOwnership, "no-hooks": &given.noHooks, "skip-crds": &given.skipsCRDs,
		"force": &given.replaces, "force-replace": &given.replaces, "force-conflicts": &given.forces,
		"devel": &given.devel, "help": new(bool),
	} {
		set.BoolVar(value, name, false, "")
	}
	set.StringVar(&given.serverSide, "server-side", "", "")
	set.StringVar(&given.context, "kube-context", "", "")
	_ = set.Parse(r.words()) // Helm refuses what is malformed
	return given
}

var changesOutput = regexp.MustCompile(`^(-f|--values|--set[a-z-]*|--post-renderer)\b`)

// unsupported names a setting that changes what is rendered, and that only helmfile can apply.
func (r release) unsupported() string {
	isSet := map[string]bool{
		"dependencies":          len(r.Dependencies) > 0,
		"jsonPatches":           len(r.JSONPatches) > 0,
		"strategicMergePatches": len(r.StrategicMergePatches) > 0,
		"transformers":          len(r.Transformers) > 0,
		"forceNamespace":        r.ForceNamespace != "",
		"postRenderer":          r.PostRenderer != "",
	}
	setting := seq.First(slices.Sorted(maps.Keys(isSet)), func(name string) bool { return isSet[name] })
	flag := changesOutput.FindString(seq.First(r.words(), changesOutput.MatchString))
	return cmp.Or(setting, flag)
}

// chart says where the release's chart is: in a folder of the repository, or elsewhere.
func (e entry) chart(
	repository *render.Repository,
) (folder string, elsewhere render.RemoteChart, problem *message.Problem) {
	one := e.Release
	prefix, name, _ := strings.Cut(one.Chart, "/")
	folder = path.Join(e.Folder, one.Chart)
	if path.IsAbs(one.Chart) {
		folder = nameIn(repository, one.Chart)
	}
	_, isPackaged := repository.File(folder)
	_, isChart := repository.WithLinks(true).File(path.Join(folder, "Chart.yaml"))
	switch {
	case strings.HasPrefix(one.Chart, "oci://"):
		return "", one.withPrereleases(render.InRegistry(one.Chart, one.Version)), nil
	case strings.Contains(one.Chart, "://") || strings.HasPrefix(folder, "../") || folder == "":
		evidence := message.Evidence{Name: "chart", Detail: "outside the repository, and in no Helm repository"}
		return "", elsewhere, message.NeedsHelmfile.With(evidence)
	case repository.IsFolder(folder) && !isChart:
		evidence := message.Evidence{Name: "chart", Detail: "a folder without `Chart.yaml`"}
		return folder, elsewhere, message.NeedsHelmfile.With(evidence)
	case isChart || isPackaged || name == "" || strings.HasPrefix(prefix, "."):
		return folder, elsewhere, nil
	}
	elsewhere = render.RemoteChart{Repository: cmp.Or(e.Repository, "@"+prefix), Name: name, Version: one.Version}
	return "", one.withPrereleases(elsewhere), nil
}

// withPrereleases applies devel, which Helm heeds only for a chart that has no version.
// https://github.com/helm/helm/blob/v4.3.2/pkg/cmd/upgrade.go
func (r release) withPrereleases(chart render.RemoteChart) render.RemoteChart {
	if chart.Version == "" && (isOn(r.Devel) || r.arguments().devel) {
		chart.Version = ">0.0.0-0"
	}
	return chart
}

var escaping = strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`)

func (e entry) values(repository *render.Repository, other bool) (values map[string]any, hasStandIns bool, err error) {
	values = map[string]any{}
	for _, layer := range slices.Concat(e.Release.Values, e.Release.Secrets) {
		if err := repository.RefusalOfValues(layer); err != nil {
			return nil, false, err
		}
		entries, _ := layer.(map[string]any)
		entries = maps.Clone(entries)
		delete(entries, "sops")
		values = loader.MergeMaps(values, render.StandIns(entries, other, &hasStandIns).(map[string]any))
	}
	spell := func(text string) string {
		filled, _ := render.StandIns(text, other, &hasStandIns).(string)
		return escaping.Replace(filled)
	}
	var set render.Assignments
	assignmentsByList := map[*[]string][]assignment{&set.Set: e.Release.Set, &set.String: e.Release.SetString}
	for list, assignments := range assignmentsByList {
		for _, each := range assignments {
			switch key := escaping.Replace(each.Name) + "="; {
			case each.Value != "":
				*list = append(*list, key+spell(each.Value))
			case each.File != "" && list == &set.Set:
				set.File = append(set.File, key+each.File)
			case len(each.Values) > 0:
				*list = append(*list, key+"{"+strings.Join(seq.Map(each.Values, spell), ",")+"}")
			}
		}
	}
	// A pull request chooses which variable to name, and any may be a credential. So none is read.
	for _, each := range e.Release.Env {
		set.Set = append(set.Set, escaping.Replace(each.Name)+"="+spell("ref+env://"+each.Value))
	}
	values, err = set.Over(values, func(file string) (string, error) {
		return repository.WithLinks(true).Bytes(path.Join(e.Folder, file))
	})
	return values, hasStandIns, err
}
