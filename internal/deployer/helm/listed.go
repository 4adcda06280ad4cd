package helm

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Listed is a release that another tool has resolved, and hands to Helm.
type Listed struct {
	Spec model.Spec
	// Folder is its chart in the repository. Without one, it is Remote.
	Folder   string
	Remote   render.RemoteChart
	Settings render.ChartSettings
	// Rebuilds is set when the tool runs `helm dependency build` on that folder first.
	Rebuilds bool
}

// Plan completes a unit's plan.
func (l Listed) Plan(world deployer.World, declared model.Object, plan *deployer.Plan) {
	repository := world.Repository()
	plan.Effort = deployer.IfChecked
	plan.OnlyCharts = true
	plan.Inputs = append(plan.Inputs, l.Settings.Values, l.Remote)
	if world.Purpose() == deployer.Listing {
		plan.Effort = deployer.IfCached
	}
	var local *render.ChartFiles
	if l.Folder != "" {
		tree := repository.WithLinks(true)
		if l.Rebuilds {
			tree = tree.WithoutStale(l.Folder)
		}
		local, plan.Problem = tree.ChartAt(l.Folder)
		if plan.Problem != nil {
			return
		}
		plan.Inputs = append(plan.Inputs, local.Digest)
		plan.Files = append(plan.Files, local.InTree()...)
	}
	l.Settings.Place = render.Place{File: declared.Source.File, Line: declared.Source.Line}
	plan.Render = func(ctx context.Context, fetcher *fetch.Fetcher) (rendered deployer.Rendered) {
		files := local
		if files == nil {
			files, rendered.Problem = repository.FetchChart(ctx, fetcher, l.Remote)
		}
		if rendered.Problem == nil {
			files, rendered.Problem = repository.BuildDependencies(ctx, fetcher, files)
		}
		if rendered.Problem != nil {
			return rendered
		}
		chart, err := repository.ChartOf(files, l.Settings)
		if err != nil {
			return deployer.Rendered{Problem: message.ChartInvalid.With(message.Evidence{Name: files.Name, Err: err})}
		}
		rendered.Spec, rendered.Trigger = l.Spec, chart.Digest
		rendered.Spec.Chart, rendered.Spec.EnforceNamespace = chart.ForUnit(), l.Spec.Namespace != ""
		rendered.Preview = Preview(ctx, rendered.Spec)
		return rendered
	}
}

// Preview gives the objects of a release that other units may refer to.
// It has no ConfigMap or Secret whose values only the real render knows, so the live one counts.
func Preview(ctx context.Context, spec model.Spec) []model.Object {
	installation := model.Installation{Release: spec.Release.Name, Namespace: spec.Namespace, ForDrift: true}
	installation.SkipSchema = spec.Helm.MaySkipSchema()
	rendering := spec.Chart.Preview(ctx, installation)
	objects := seq.Pick(rendering.Objects, func(object model.Object) (model.Object, bool) {
		if object.Problem != nil {
			return object, true
		}
		differs := func(section string) bool {
			return !reflect.DeepEqual(object.Manifest.Object[section], object.Rerendered.Object[section])
		}
		kind := kube.KeyOf(object.Manifest).GroupKind
		holdsValues := kind == kube.Secret || kind == kube.ConfigMap
		isUnknown := holdsValues && (rendering.LooksUp || differs("data") || differs("stringData"))
		return deployer.Previewed(object, spec.Namespace), !isUnknown
	})
	if spec.CreateNamespace != nil && *spec.CreateNamespace && spec.Namespace != "" {
		namespace := &unstructured.Unstructured{Object: kube.NewNamespace(spec.Namespace)}
		objects = append(objects, model.Object{Manifest: namespace})
	}
	return objects
}
