package analyze

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// StaleOwner is an old manager that would still share fields with the deployer after its apply,
// and so keep them alive once they leave Git.
type StaleOwner struct {
	*managedfields.Entry
	Shared []fields.Path
}

// staleOwners reports stale owners in an audit only. A check reports one when a field does leave Git.
func staleOwners(c *model.Change) []*finding.Finding {
	return seq.Map(StaleOwnersOf(c), func(old StaleOwner) *finding.Finding {
		values := valuesAmong(c, old.Shared)
		owner := finding.Owner{Owner: old.Owner, Description: c.Identify(old.Owner).Description}
		evidence := message.Evidence{
			Manager: owner.Manager, Owner: owner.Description, Count: len(values), Names: c.Sensitive.Names(values),
		}
		return &finding.Finding{
			Sort: finding.SortHazard, Code: string(api.HazardStaleOwner), Line: c.LineOf(nil), Owner: owner,
			Reasons: message.Given(message.StaysBehind.With(evidence)),
		}
	})
}

// StaleOwnersOf leaves out an owner that is to keep one of its fields.
func StaleOwnersOf(c *model.Change) []StaleOwner {
	if !c.Unit.Audit || !c.IsUpdate() || len(c.Others) == 0 {
		return nil
	}
	keepers := sets.New[managedfields.Owner]()
	for _, conflict := range Conflicts(c) {
		if conflict.Conflict.Decision != api.DecisionForce {
			keepers.Insert(conflict.Owner.Owner)
		}
	}
	after := managedfields.EntriesOf(c.After)
	own := after.Applied(c.Unit.FieldManager)
	return seq.Pick(c.Others, func(entry *managedfields.Entry) (StaleOwner, bool) {
		if keepers.Has(entry.Owner) || c.IsMigrated(entry) || !isOld(c, entry) {
			return StaleOwner{}, false
		}
		shared := fields.Paths(after.Find(entry.Owner).Fields().Intersection(own.Fields()))
		// An autoscaler's count may be held on purpose, until it takes over.
		shared = slices.DeleteFunc(shared, c.IsLeftToOthers)
		return StaleOwner{entry, shared}, len(valuesAmong(c, shared)) > 0
	})
}

func valuesAmong(c *model.Change, paths []fields.Path) []fields.Path {
	return seq.Where(paths, func(path fields.Path) bool {
		return !fields.IsMap(fields.At(c.After, path)) && !fields.IsEmpty(c.After.Object, path)
	})
}

// isOld is true of an owner that does not depend on its entry.
// An applier that may still run does: the server goes by the entry to remove that applier's fields.
func isOld(c *model.Change, entry *managedfields.Entry) bool {
	isController := c.Identify(entry.Owner).Class == managedfields.Controller
	isProgram := entry.Subresource != "" || writesStatus(c, entry.Manager) || isController
	return !isProgram && (entry.Operation == managedfields.Update || isDormant(c, entry))
}
