package discover

import (
	"cmp"
	"context"
	"reflect"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// unchanged decides, without a cluster, whether the change leaves a unit's sources as they were, and if so gives
// its objects.
func unchanged(ctx context.Context, spec model.Spec, on cluster.Address) ([]model.Object, bool) {
	installation := func() model.Installation { return Installation(spec, on.DefaultNamespace()) }
	base := spec.Before
	if base == nil || spec.TakesFlagValues || spec.Namespace != base.Namespace || !reflect.DeepEqual(spec.Variables, base.Variables) || !model.SameObjects(model.FoundationsIn(spec.Related), model.FoundationsIn(base.Related)) {
		return nil, false
	}
	objects := spec.Objects
	switch {
	case spec.Chart == nil && !model.SameObjects(objects, base.Objects):
		return nil, false
	case spec.Chart == nil:
	case spec.Chart.Digest == base.Chart.Digest:
		offline := installation()
		offline.Namespace = cmp.Or(offline.Namespace, "default")
		objects = spec.Chart.Render(ctx, offline).Objects
	default:
		// Two renders that are equal here are equal on the cluster only if neither asks for what it alone knows.
		blind := installation()
		blind.Blind = true
		now, then := spec.Chart.Render(ctx, blind), base.Chart.Render(ctx, blind)
		if now.LooksUp || then.LooksUp || now.TooLargeToRecord || !model.SameObjects(now.Objects, then.Objects) {
			return nil, false
		}
		objects = now.Objects
	}
	return objects, true
}
