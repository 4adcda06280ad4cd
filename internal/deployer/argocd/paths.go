package argocd

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// usePaths puts the user's paths in the place of one source, whose settings then apply to them.
func (r *renderer) usePaths(paths *deployer.Paths) {
	to := &r.app.Destination
	if *to == (destination{}) { // a file with only sync settings
		to.Namespace = cmp.Or(paths.DefaultNamespace, "default")
	}
	to.Namespace = cmp.Or(paths.Namespace, to.Namespace)
	r.server, r.merged = cmp.Or(to.Server, inCluster.server), true

	lenders, deploying := seq.Split(r.app.sources(), func(each appSource) bool {
		return located{appSource: each}.onlyLends()
	})
	from := located{appSource: replacedBy(paths, deploying), paths: paths, tree: paths.Tree, isMerged: true}
	from.Helm, from.Kustomize, from.Directory = ifSet(from.Helm), ifSet(from.Kustomize), ifSet(from.Directory)
	if paths.Tree != nil { // files and standard input are what the plugin has printed
		from = r.withPluginReplaced(from)
	}
	from.mayBeOutput = !liesIn(paths, from.appSource)
	from.Path, from.Chart = paths.Folder, ""
	if from.tree == nil { // it has no files to lend
		from.Ref = ""
	}
	r.sources = append(seq.Map(lenders, r.locate), from)

	r.isPart = len(deploying) > 1 && !r.isGivenOutput(paths)
	if r.isPart {
		r.Gaps = append(r.Gaps, needsSource("spec.sources"))
	}
	if paths.Chart != nil {
		r.Inputs = append(r.Inputs, paths.Chart.Values())
	}
	if paths.Packaged != nil {
		r.Inputs = append(r.Inputs, paths.Packaged.Digest)
	}
}

// replacedBy picks the source that has the paths' folder or chart, or else the first.
func replacedBy(paths *deployer.Paths, sources []appSource) appSource {
	index := slices.IndexFunc(sources, func(each appSource) bool {
		if each.Chart != "" {
			return paths.Chart != nil && paths.Chart.Name == each.Chart
		}
		return liesIn(paths, each)
	})
	if len(sources) == 0 {
		return appSource{}
	}
	return sources[max(index, 0)]
}

// liesIn reports whether all the paths are in a source's folder. Standard input is in none.
func liesIn(paths *deployer.Paths, from appSource) bool {
	return !slices.ContainsFunc(paths.Folders, func(own string) bool {
		return own == "" || render.Within(render.Clean(from.Path), own) == ""
	})
}

func needsSource(field string) message.Omission {
	return message.SettingNeedsSource.With(message.Evidence{Field: field})
}

// isGivenOutput reports whether the paths hold what `argocd app manifests` prints, which has the tracking annotation.
func (r *renderer) isGivenOutput(paths *deployer.Paths) bool {
	return paths.Tree == nil && paths.AreOutputOf(func(manifest *unstructured.Unstructured) bool {
		return kube.KeyOf(manifest).GroupKind == kube.CRD || Application.Tracker(manifest).Name == r.key.Name
	})
}

// renderPaths renders paths that are no folder of a source: a packaged chart, files, or standard input.
func (p pass) renderPaths(ctx context.Context, from located) part {
	paths := from.paths
	if paths.Packaged != nil {
		return p.renderChart(ctx, from, paths.Packaged, shelf{chart: paths.Packaged, folder: "."})
	}
	result := part{objects: paths.Objects}
	switch {
	case p.isGivenOutput(paths):
	case from.Plugin != nil:
		result.gaps = append(result.gaps, needsSource("spec.source.plugin"))
	case from.Helm != nil && from.Helm.hasValues():
		result.gaps = append(result.gaps, needsSource("spec.source.helm"))
	case from.Kustomize == nil:
	case len(from.Kustomize.Components) > 0, from.mayBeOutput && !from.Kustomize.isRepeatable():
		result.gaps = append(result.gaps, needsSource("spec.source.kustomize"))
	default:
		result.objects, result.problem = p.buildObjects(from, paths.Objects)
	}
	return result
}

func (h *helmSource) hasValues() bool {
	return len(h.ValueFiles)+len(h.Values)+len(h.ValuesObject)+len(h.Parameters)+len(h.FileParameters) > 0
}

// isRepeatable reports whether the settings change nothing in objects that they have been applied to before.
func (k *kustomizeSource) isRepeatable() bool {
	return k.NamePrefix+k.NameSuffix == "" && len(k.Patches) == 0
}

// buildObjects applies the source's Kustomize settings to objects that have no kustomization of their own.
func (p pass) buildObjects(from located, objects []model.Object) ([]model.Object, *message.Problem) {
	var settings types.Kustomization
	expand := func(text string) string { return p.expand(from.appSource, text) }
	if problem := from.Kustomize.edit(&settings, expand, nil); problem != nil {
		return nil, problem
	}
	built, failure := p.repository.Rebuild(objects, func(model.Object) bool { return true }, settings)
	if failure.IsShown() {
		return nil, message.BuildFails.With(message.Evidence{Snippet: "kustomize build", Value: failure})
	}
	return built, nil
}
