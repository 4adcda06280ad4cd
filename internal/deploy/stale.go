package deploy

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// staleOwner is an old manager that would still share fields with the deployer after its apply, and so keep them alive once they leave Git.
type staleOwner struct {
	*managedfields.Entry
	shared []fields.Path
}

// staleOwners are only an audit's concern. A check says so when a field does leave.
func staleOwners(o *observation, conflicts []*conflict) []staleOwner {
	if !o.Unit.Audit || o.outcome == nil || len(o.others) == 0 {
		return nil
	}
	after := managedfields.EntriesOf(o.outcome)
	own := after.Applied(o.Unit.FieldManager)
	return seq.Pick(o.others, func(entry *managedfields.Entry) (staleOwner, bool) {
		keepsAField := slices.ContainsFunc(conflicts, func(c *conflict) bool { return c.owner == entry.Owner && c.Decision != api.DecisionForce })
		if keepsAField || migrated(o, entry) || !isOld(o, entry) {
			return staleOwner{}, false
		}
		// An autoscaler's count may be held on purpose, until it takes over.
		shared := slices.DeleteFunc(fields.Paths(after.Find(entry.Owner).Fields().Intersection(own.Fields())), o.leftToOthers)
		return staleOwner{entry, shared}, len(valuesAmong(o, shared)) > 0
	})
}

func valuesAmong(o *observation, paths []fields.Path) []fields.Path {
	return seq.Where(paths, func(path fields.Path) bool {
		return !isMap(fields.At(o.outcome, path)) && !isEmpty(o.outcome.Object, path)
	})
}

// needless are the branches of an old entry that hold only what Git sets, and defaults. Any other value must keep its owner,
// or it would go with its map once Git has nothing left in that.
func needless(o *observation, old staleOwner) []fields.Path {
	stated := applied(o).Fields()
	kept := fieldpath.NewSet()
	for _, path := range old.Leaves() {
		isDefault := o.fresh != nil && o.keeps(o.fresh, path)
		if o.leftToOthers(path) || (!stated.Has(path) && !isDefault) {
			for length := range path {
				kept.Insert(path[:length+1])
			}
		}
	}
	return fields.Outermost(seq.Pick(old.Leaves(), func(path fields.Path) (fields.Path, bool) {
		for length := range path {
			if !kept.Has(path[:length+1]) {
				return path[:length+1], true
			}
		}
		return nil, false
	}))
}

// isOld is true of an owner that does not depend on its entry. An applier that may still run does: by it, that removes its fields.
func isOld(o *observation, entry *managedfields.Entry) bool {
	manager := identify(o, entry.Owner)
	reports := slices.ContainsFunc(o.Owners, func(other *managedfields.Entry) bool {
		return other.Manager == entry.Manager && other.Subresource == "status"
	})
	isProgram := entry.Subresource != "" || reports || manager.Class == managedfields.Controller
	return !isProgram && (entry.Operation == managedfields.Update || isDormant(o, entry))
}

// leftBehind gives each the object's one patch of its ownership record, if there is one.
func leftBehind(o *observation, stale []staleOwner, release []remedy) []hazard {
	return seq.Map(stale, func(old staleOwner) hazard {
		values := valuesAmong(o, old.shared)
		evidence := message.Evidence{Manager: old.Manager, Owner: identify(o, old.Owner).Description, Count: len(values), Names: fields.Labels(values)}
		found := warn(o, api.HazardStaleOwner, nil, message.StaysBehind.With(evidence), release...)
		found.Manager, found.Owner = evidence.Manager, evidence.Owner
		return found
	})
}
