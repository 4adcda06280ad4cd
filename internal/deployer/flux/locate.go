package flux

import (
	"context"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxchart "github.com/fluxcd/pkg/chartutil"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func (p *planner) locateInBuild(built *render.Built) func(context.Context, model.Object, fields.Path) (string, int) {
	return func(_ context.Context, object model.Object, path fields.Path) (string, int) {
		return render.LocateInBuild(object, path, slices.Concat(built.Read, p.world.Written(p.key)))
	}
}

// locateInValues finds the value that decides a field, and then the value's line: in the HelmRelease and its
// patches, or in the files, ConfigMaps and Secrets that the HelmRelease takes values from.
func (p *planner) locateInValues(
	rendering *render.Chart, installation model.Installation, values map[string]any,
	release helmv2.HelmRelease, c chart,
) func(context.Context, model.Object, fields.Path) (string, int) {
	tracer := &render.Tracer{Chart: rendering, Installation: installation}
	return func(ctx context.Context, object model.Object, path fields.Path) (string, int) {
		own, wanted := p.world.Written(p.key), render.Spelled(fields.At(object.Manifest, path))
		if found := render.InPatches(own, object.Manifest, path); slices.Contains(found.Keys, "postRenderers") {
			return found.File, found.Line
		}
		defaults, _ := render.MergeFirstValues(c.defaults) // the chart has loaded with them
		tracer.Values = fluxchart.MergeMaps(defaults, values)
		value, isTraced := tracer.Trace(ctx, object, path)
		if !isTraced {
			return "", 0
		}
		last := value.Keys[len(value.Keys)-1]
		keysInSpec := append([]string{"values"}, value.Keys...)
		found := render.Search(own, last, func(setting render.Setting) bool {
			return render.IsAbout(setting, p.declared.Manifest) && value.IsGivenBy(setting, keysInSpec, wanted)
		})
		if found.File == "" {
			holding := seq.Flat(release.Spec.ValuesFrom, func(reference helmv2.ValuesReference) []render.Written {
				return p.world.Written(p.holderKey(reference.Kind, reference.Name))
			})
			found = render.Search(slices.Concat(c.defaults, holding), last, func(setting render.Setting) bool {
				return setting.Kind != releaseKind.Kind && value.IsGivenBy(setting, value.Keys, wanted)
			})
		}
		return found.File, found.Line
	}
}
