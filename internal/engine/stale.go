package engine

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// staleOwner is an old manager that would still share fields with the deployer after its apply, and so keep them alive once they leave Git.
type staleOwner struct {
	*ownership.Entry
	shared []fields.Path
	// holdsPlace is set when it also keeps a value that Git is meant to drop, such as an autoscaler's count.
	holdsPlace bool
}

// staleOwners are only an audit's concern. A check says so when a field does leave.
func staleOwners(o *observation, conflicts []*conflict) []staleOwner {
	if !o.Unit.Audit || o.outcome == nil || len(o.others) == 0 {
		return nil
	}
	after := ownership.EntriesOf(o.outcome)
	own := after.Applied(o.Unit.FieldManager)
	return seq.Pick(o.others, func(entry *ownership.Entry) (staleOwner, bool) {
		keepsAField := slices.ContainsFunc(conflicts, func(c *conflict) bool { return c.owner == entry.Owner && c.Decision != api.DecisionForce })
		if keepsAField || migrated(o, entry) || !isOld(o, entry) {
			return staleOwner{}, false
		}
		shared := fields.Paths(after.Find(entry.Owner).Fields().Intersection(own.Fields()).Leaves())
		holdsValue := func(path fields.Path) bool {
			return !isMap(fields.At(o.outcome, path)) && !isEmpty(o.outcome.Object, path)
		}
		old := staleOwner{entry, slices.DeleteFunc(slices.Clone(shared), o.leftToOthers), slices.ContainsFunc(entry.Leaves(), o.leftToOthers)}
		return old, slices.ContainsFunc(old.shared, holdsValue)
	})
}

// isOld is true of an owner that does not depend on its entry. An applier that may still run does: by it, that removes its fields.
func isOld(o *observation, entry *ownership.Entry) bool {
	manager := identify(o, entry.Owner)
	reports := slices.ContainsFunc(o.Owners, func(other *ownership.Entry) bool {
		return other.Manager == entry.Manager && other.Subresource == "status"
	})
	switch {
	case entry.Subresource != "" || reports || manager.Class == ownership.Controller:
		return false
	case manager.Class == ownership.Predecessor || entry.Operation == ownership.Update:
		return true
	}
	return isDormant(o, entry)
}

// leftBehind gives each the object's one patch of its ownership record, if there is one.
func leftBehind(o *observation, stale []staleOwner, release []remedy) []hazard {
	return seq.Map(stale, func(old staleOwner) hazard {
		evidence := message.Evidence{Manager: old.Manager, Owner: identify(o, old.Owner).Description, Count: len(old.shared), Names: fields.Labels(old.shared)}
		found := warn(o, api.HazardStaleOwner, nil, message.StaysBehind.With(evidence), release...)
		found.Manager, found.Owner = evidence.Manager, evidence.Owner
		return found
	})
}
