package skip

import (
	"cmp"
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// OfPaths describes a unit that has paths and no declaration. It asks no cluster.
// The default namespace is the kubeconfig's, or empty for unknown.
func OfPaths(ctx context.Context, spec model.Spec, defaultNamespace string) Unit {
	base := spec.Before
	if base == nil {
		return Unit{TakesFlagValues: spec.TakesFlagValues}
	}
	unit := Unit{
		HasBase: true, Head: digestsOf(spec), Base: digestsOf(*base), TakesFlagValues: spec.TakesFlagValues,
		Governed: IsGovernedByPaths(spec, *base),
	}
	if spec.Chart == nil || spec.TakesFlagValues || unit.Head.Inputs == unit.Base.Inputs {
		return unit
	}
	// A render that asks for nothing which only the cluster knows shows all that an edit of the chart does.
	blind := spec.Installation(defaultNamespace)
	blind.Blind = true
	now, then := spec.Chart.Render(ctx, blind), base.Chart.Render(ctx, blind)
	if !now.LooksUp && !then.LooksUp && !now.TooLargeToRecord {
		unit.Head.Inputs, unit.Head.Output = DigestOf(now.EmptyCRDs), DigestOfObjects(now.Objects)
		unit.Base.Inputs, unit.Base.Output = DigestOf(then.EmptyCRDs), DigestOfObjects(then.Objects)
	}
	if unit.Head.Inputs == unit.Base.Inputs && unit.Head.Output.equals(unit.Base.Output) {
		// The deployer may be one that reads the output with Kustomize, to which a repeated key is a change.
		blind.Kustomized = model.KustomizedButHooks
		unit.Head.Output = DigestOfObjects(spec.Chart.Preview(ctx, blind).Objects)
		unit.Base.Output = DigestOfObjects(base.Chart.Preview(ctx, blind).Objects)
	}
	return unit
}

// IsGovernedByPaths reports whether the change edits a Namespace or a CRD that the paths hold beside the unit's chart.
func IsGovernedByPaths(spec, base model.Spec) bool {
	return !model.SameObjects(model.FoundationsIn(spec.Related), model.FoundationsIn(base.Related))
}

// digestsOf does not render a chart, since equal inputs give it equal output.
func digestsOf(spec model.Spec) Digests {
	return Digests{
		Declaration: DigestOf(spec.Namespace, spec.Variables),
		Inputs:      DigestOf(cmp.Or(spec.Chart, &model.Chart{}).Digest),
		Output:      DigestOfObjects(spec.Objects),
	}
}
