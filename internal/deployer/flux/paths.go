package flux

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
)

// buildPaths builds the user's paths in place of the Kustomization's source.
func (p *planner) buildPaths(paths *deployer.Paths) builder {
	return func(context.Context, *fetch.Fetcher) deployer.Rendered {
		if paths.Tree != nil {
			return p.build(packedByDefault(paths.Tree), paths.Folder)
		}
		rendered := deployer.Rendered{Spec: model.Spec{Deployer: Kustomization.Name, Resource: p.declared.Manifest}}
		objects := paths.Objects
		if !p.isGivenOutput() {
			objects, rendered.Gaps, rendered.Problem = p.buildObjects(objects)
		}
		rendered.Spec.Objects, rendered.Preview = objects, objects
		return rendered
	}
}

// isGivenOutput reports whether the paths hold what `flux build kustomization` prints, which has the owner's labels.
func (p *planner) isGivenOutput() bool {
	paths := p.world.Paths()
	return paths != nil && paths.Tree == nil && paths.AreOutputOf(func(manifest *unstructured.Unstructured) bool {
		return Kustomization.Marks[0].On(manifest) == p.key.Name
	})
}

// buildObjects passes objects that are in no folder through the kustomization that Flux writes for a folder.
func (p *planner) buildObjects(objects []model.Object) ([]model.Object, []message.Omission, *message.Problem) {
	fails := func(failure redact.Value) *message.Problem {
		return message.BuildFails.With(message.Evidence{Snippet: buildCommand, Value: failure})
	}
	var gaps []message.Omission
	kustomization := p.declared.Manifest.DeepCopy()
	if len(fields.Or[[]any](kustomization.Object, nil, "spec", "components")) > 0 { // they lie beside the folder
		unstructured.RemoveNestedField(kustomization.Object, "spec", "components")
		gaps = append(gaps, message.SettingNeedsSource.With(message.Evidence{Field: "spec.components"}))
	}
	made := generateOnDisk(".", nil, map[string]string{"objects.yaml": ""}, kustomization)
	var settings types.Kustomization
	if err := cmp.Or(made.err, settings.Unmarshal([]byte(made.text))); err != nil {
		return nil, gaps, fails(redact.RenderError(err, nil, p.repository.Guard))
	}
	built, failure := p.repository.Rebuild(objects, func(model.Object) bool { return true }, settings)
	if failure.IsShown() {
		return nil, gaps, fails(failure)
	}
	return built, gaps, nil
}

// ChartUnder gives the unit of a chart whose HelmRelease the Kustomization deploys. The HelmRelease is not read, so
// the Kustomization only supplies the namespace, and adds its variables to those of --substitute.
func ChartUnder(kustomization *unstructured.Unstructured, chart model.Spec) model.Spec {
	chart.Namespace = cmp.Or(chart.Namespace, fields.Or(kustomization.Object, "", "spec", "targetNamespace"))
	if len(chart.Variables) > 0 {
		chart.Variables = labels.Merge(inlineVariables(kustomization), chart.Variables)
	}
	return chart
}
