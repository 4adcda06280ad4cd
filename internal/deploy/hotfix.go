package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// isTakenOver reports whether the deployer makes the field its own, and no hot-fix is lost by that.
func isTakenOver(o *observation, c model.Conflict) bool {
	stillOurs := o.AppliedBefore().Fields().Has(c.Path)
	return o.Treatment.Absorbed(c.Owner) && (stillOurs || !o.IsHotFix(c.Owner))
}

// waivedHotFixes finds the hot-fixes that the server gives up without a conflict,
// because it takes the deploy for a migration.
func waivedHotFixes(o *observation) []model.Conflict {
	hotFixes := seq.Where(o.Others, func(owner *managedfields.Entry) bool { return o.IsMigrated(owner) })
	if len(hotFixes) == 0 || o.After == nil {
		return nil
	}
	return silently(o, seq.Where(takenFields(o, hotFixes), func(taken Claim) bool {
		return !slices.ContainsFunc(o.Conflicts, func(c model.Conflict) bool { return c.Printed == taken.Field })
	}))
}

// revertedHotFixes gives the additions as the conflicts that they amount to.
func revertedHotFixes(o *observation, additions []model.Addition) []model.Conflict {
	claims := seq.Map(additions, func(added model.Addition) Claim {
		return Claim{added.Path.String(), added.Owner.Owner}
	})
	conflicts := silently(o, seq.Unique(claims, func(each Claim) Claim { return each }))
	for index, c := range conflicts {
		conflicts[index].Values = o.Sensitive.Values(o.StoredPath(c.Path), fields.At(o.Before, c.Path), nil)
		conflicts[index].Caveat = message.AdditionReverted
	}
	return conflicts
}

func silently(o *observation, claims []Claim) []model.Conflict {
	conflicts := readConflicts(o, claims)
	for index := range conflicts {
		conflicts[index].Silent = true
	}
	return conflicts
}
