package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// pruned lists the fields that the migration from client-side apply deletes.
// The migration is a second apply, which no dry run shows.
func pruned(o *observation) []fields.Path {
	previous := o.Treatment.Previous
	migrated := seq.Where(o.Owners, func(owner *managedfields.Entry) bool { return o.IsMigrated(owner) })
	owned := seq.Flat(migrated, (*managedfields.Entry).Leaves)
	paths := seq.Pick(owned, func(path fields.Path) (fields.Path, bool) {
		leftManifest := !fields.IsEmpty(previous, path) && !fields.Has(o.Sent, path)
		return fields.ItemOr(o.Sent, path), leftManifest && o.IsLostIfOmitted(path)
	})
	return slices.DeleteFunc(fields.Outermost(paths), kube.LastAppliedPath.Equals)
}

// removesUnseen reports whether the deploy may delete fields in a way that the dry run cannot show.
func removesUnseen(o *observation) bool {
	if o.Treatment.ServerSide {
		return len(pruned(o)) > 0
	} else if o.patched != nil {
		return false
	}
	for section, previous := range o.Treatment.Previous {
		if section != "metadata" && !fields.Equal(previous, o.Manifest.Object[section]) {
			return true
		}
	}
	return o.Treatment.Replace
}
