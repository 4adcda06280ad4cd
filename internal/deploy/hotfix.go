package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// isHotFix reports whether an owner that would pass for a predecessor has applied on top of the last deploy.
func isHotFix(o *observation, owner managedfields.Owner) bool {
	entry := o.Owners.Find(owner)
	applied := owner.Operation == managedfields.Apply || entry.Fields().Has(kube.LastAppliedPath)
	return owner.Manager != o.Unit.FieldManager && owner.Subresource == "" && applied && o.Owners.WroteSince(entry, o.Unit.FieldManager)
}

// isTakenOver reports whether the deployer makes the field its own, and no hot-fix is lost by that.
func isTakenOver(o *observation, c *conflict) bool {
	stillOurs := o.Owners.Applied(o.Unit.FieldManager).Fields().Has(c.path)
	return o.treatment.Absorbed(c.owner) && (stillOurs || !isHotFix(o, c.owner))
}

// isEarlierSelf needs more than the name, since a person's command may write under the deployer's.
func isEarlierSelf(o *observation, c *conflict) bool {
	deployed := c.manager.Class != managedfields.Person || o.Owners.Find(c.owner).Fields().Has(kube.LastAppliedPath)
	return deployed && managedfields.IsEarlierSelf(o.Unit.FieldManager, c.owner)
}

// waivedHotFixes finds the hot-fixes that the server gives up without a conflict, because it takes the deploy for a migration.
func waivedHotFixes(o *observation) []*conflict {
	hotFixes := seq.Where(o.others, func(owner *managedfields.Entry) bool { return migrated(o, owner) })
	if len(hotFixes) == 0 || o.outcome == nil {
		return nil
	}
	return silently(o, seq.Where(takenFields(o, hotFixes), func(taken claim) bool {
		return !slices.ContainsFunc(o.conflicts, func(c *conflict) bool { return c.Field == taken.field })
	}))
}

// isCleanedUp reports whether the deployer removes the addition, although its manifest says nothing of the field.
func isCleanedUp(o *observation, added addition) bool {
	return o.treatment.Reverts != "" && added.owner != nil && added.owner.Subresource == "" && fields.MatchName(o.treatment.Reverts, added.owner.Manager)
}

// revertedHotFixes gives the additions as the conflicts that they amount to.
func revertedHotFixes(o *observation, additions []addition) []*conflict {
	conflicts := silently(o, seq.Unique(seq.Map(additions, func(added addition) claim {
		return claim{added.path.String(), added.owner.Owner}
	}), func(each claim) claim { return each }))
	for _, c := range conflicts {
		c.Values, c.caveat = o.redactor.values(o.redactor.storedPath(c.path), fields.At(o.Live, c.path), nil), message.AdditionReverted
	}
	return conflicts
}

func silently(o *observation, claims []claim) []*conflict {
	conflicts := readConflicts(o, claims)
	for _, c := range conflicts {
		c.silent = true
	}
	return conflicts
}
