package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func applied(o *observation) *managedfields.Entry {
	return managedfields.EntriesOf(o.outcome).Applied(o.Unit.FieldManager)
}

// dropped lists what we applied last time and no longer do.
func dropped(o *observation) []fields.Path {
	before, after := o.Owners.Applied(o.Unit.FieldManager), applied(o)
	if before == nil || before.SameFields(after) || before.APIVersion != o.ref.APIVersion() || !o.treatment.ServerSide {
		return nil
	}
	return fields.Outermost(slices.DeleteFunc(fields.Paths(before.Fields().Difference(after.Fields())), o.states))
}

// lastSent lists the values that the last deploy under our manager's name stated.
func lastSent(o *observation) []fields.Path {
	own := seq.Where(o.Owners, func(owner *managedfields.Entry) bool {
		isOwn := owner.Manager == o.Unit.FieldManager && owner.Subresource == "" && owner.APIVersion == o.ref.APIVersion()
		return isOwn && (owner.Operation == managedfields.Apply) == o.treatment.ServerSide
	})
	return seq.Where(seq.Flat(own, (*managedfields.Entry).Leaves), func(path fields.Path) bool {
		return !isNoise(path) && (o.treatment.ServerSide || fields.Has(o.treatment.Previous, path))
	})
}

// released lists those of them that the manifest no longer has.
func released(o *observation) []fields.Path {
	if o.treatment.ServerSide && o.Owners.Applied(o.Unit.FieldManager).SameFields(applied(o)) {
		return nil
	}
	return slices.DeleteFunc(lastSent(o), o.states)
}

// lostIfOmitted reports whether a deploy without the field would take its live value away.
func lostIfOmitted(o *observation, path fields.Path) bool {
	if o.treatment.Replace {
		return o.Live != nil
	}
	if !o.treatment.ServerSide && o.treatment.Previous != nil {
		return fields.Has(o.treatment.Previous, path) // a patch deletes it whoever owns it
	}
	return len(o.Owners.Owning(path)) > 0 && len(o.others.Owning(path)) == 0
}

// migrated reports whether the deployer, after its first server-side apply, folds the owner into its own entry.
func migrated(o *observation, owner *managedfields.Entry) bool {
	return o.treatment.Migrates && owner.Operation == managedfields.Update && owner.Subresource == "" && owner.Fields().Has(kube.LastAppliedPath)
}

// pruned lists what that migration deletes. It is a second apply, which no dry run shows.
func pruned(o *observation) []fields.Path {
	previous := o.treatment.Previous
	owned := seq.Flat(seq.Where(o.Owners, func(owner *managedfields.Entry) bool { return migrated(o, owner) }), (*managedfields.Entry).Leaves)
	paths := seq.Pick(owned, func(path fields.Path) (fields.Path, bool) {
		return fields.ItemOr(o.body, path), !isEmpty(previous, path) && !fields.Has(o.body, path) && lostIfOmitted(o, path)
	})
	return slices.DeleteFunc(fields.Outermost(paths), kube.LastAppliedPath.Equals)
}

// removesUnseen reports whether the deploy may delete fields in a way that the dry run cannot show.
func removesUnseen(o *observation) bool {
	if o.treatment.ServerSide {
		return len(pruned(o)) > 0
	} else if o.patched != nil {
		return false
	}
	for section, previous := range o.treatment.Previous {
		if section != "metadata" && !fields.Equal(previous, o.Manifest.Object[section]) {
			return true
		}
	}
	return o.treatment.Replace
}
