package argocd

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// valuesOfEnvironment matches a file of a chart such as values-prod.yaml, prod-values.yaml or envs/prod.yaml.
var valuesOfEnvironment = regexp.MustCompile(
	`^(?:values[-._/]([\w-]+)|([\w-]+)[-._]values|(?:envs?|environments)/([\w-]+)(?:/values)?)\.ya?ml$`)

// declaredByChart renders a chart of Applications with its own values, and with those of each environment.
func (f Follower) declaredByChart(
	ctx context.Context, repository *render.Repository, folder string,
) (standalone []deployer.Standalone) {
	tree := repository.WithLinks(true)
	chart, problem := tree.ChartAt(folder)
	if problem != nil {
		return nil
	}
	declaredWith := func(values map[string]any) []model.Object {
		run := render.Templating{Installation: model.Installation{Release: chart.Name, Namespace: usualNamespace}}
		run.Settings.Values = values
		return f.declarationsAmong(repository.Template(ctx, chart, run).Objects)
	}
	for _, name := range tree.Under(folder) {
		inChart := render.Within(folder, name)
		match := valuesOfEnvironment.FindStringSubmatch(inChart)
		if match == nil || !tree.MayHoldRoot(name) || chart.Mentions(path.Base(name)) { // a template reads such a file
			continue
		}
		written, _ := tree.ValuesFile(name) // the root's own render reports both faults
		values, _ := render.ReadValues(name, written.Text)
		file, _ := tree.File(name)
		root := model.Object{Manifest: assumedRoot(repository, chart.Name, folder, inChart)}
		root.Source.File = file.Shown
		standalone = append(standalone, deployer.Standalone{
			Object: root, Name: name, Chart: folder, Files: append(slices.Clip(chart.InTree()), file),
			Cluster: strings.Join(match[1:], ""), Origin: deployer.ForEnvironment, Declares: declaredWith(values),
		})
	}
	for _, object := range declaredWith(nil) {
		standalone = append(standalone, deployer.Standalone{
			Object: object, Name: path.Join(folder, "Chart.yaml"), Files: chart.InTree(), Origin: deployer.FromDefaults,
		})
	}
	return standalone
}

func (f Follower) declarationsAmong(objects []model.Object) []model.Object {
	return seq.Pick(objects, func(object model.Object) (model.Object, bool) {
		declares := object.Problem == nil && f.Declares(kube.KeyOf(object.Manifest).GroupKind)
		return deployer.Previewed(object, usualNamespace), declares
	})
}

// assumedRoot syncs and prunes by itself, as nearly every app of apps does.
func assumedRoot(repository *render.Repository, name, folder, values string) *unstructured.Unstructured {
	root := kube.Key{GroupKind: applicationKind, Namespace: usualNamespace, Name: normalize(name)}.Stub("v1alpha1")
	deployer.MarkAssumed(root)
	root.Object["spec"] = map[string]any{
		"destination": map[string]any{"server": inCluster.server, "namespace": usualNamespace},
		"syncPolicy":  map[string]any{"automated": map[string]any{"prune": true, "selfHeal": true}},
		"source": map[string]any{
			"repoURL": "file://" + repository.Checkout, "path": folder,
			"helm": map[string]any{"valueFiles": []any{values}},
		},
	}
	return root
}

// LiveRoots gives the cluster's Applications and ApplicationSets that deploy files of the repository from the branch
// that the change is merged into, and that no other such deploys.
func (f Follower) LiveRoots(
	ctx context.Context, cluster model.Finder, repository *render.Repository,
) []*unstructured.Unstructured {
	applications := seq.Where(cluster.Look(ctx, applicationKind.WithVersion(""), "", "", "").Objects,
		func(live *unstructured.Unstructured) bool {
			app, _ := decode[spec](live.Object["spec"], "spec")
			return slices.ContainsFunc(app.sources(), func(from appSource) bool {
				isMerged := isOwn(repository, from.RepoURL) && follows(repository, from.TargetRevision)
				return from.Chart == "" && isMerged && repository.IsFolder(render.Clean(from.Path))
			})
		})
	// isDeployed is true of an object that one of those Applications deploys, other than the object itself.
	isDeployed := func(live *unstructured.Unstructured) bool {
		parent := ApplicationOf(live)
		return slices.ContainsFunc(applications, func(other *unstructured.Unstructured) bool {
			isInNamespace := parent.Namespace == "" || parent.Namespace == other.GetNamespace()
			return other.GetName() == parent.Name && isInNamespace && other != live
		})
	}
	roots := seq.Map(applications, func(live *unstructured.Unstructured) *unstructured.Unstructured {
		if owner := Application.Tracker(live); owner.GroupKind == setKind {
			return append(cluster.Look(ctx, owner.WithVersion(""), live.GetNamespace(), owner.Name, "").Objects, nil)[0]
		}
		return live
	})
	roots = seq.Where(roots, func(live *unstructured.Unstructured) bool { return live != nil && !isDeployed(live) })
	return seq.Unique(roots, kube.KeyOf)
}
