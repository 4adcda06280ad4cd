package join

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// joinShares gives what one run of the shares' units would have, not yet judged.
// A wanted unit that no share has checked is unchecked.
func joinShares(shares []*api.Result, wanted model.Selection) *api.Result {
	whole := &api.Result{Command: shares[0].Command}
	units, owners := shares[0].Share.Units, ownersOf(shares)
	position := map[string]int{}
	for index, each := range units {
		position[each.Name] = index
	}
	var gone api.Removals
	for _, share := range shares {
		// A removed unit is not among the current units. It is reported with its parent.
		isOwn := func(target string) bool {
			_, isToday := position[target]
			return !isToday || owners[target] == share
		}
		staying, removed := seq.Split(share.Targets, func(target api.Target) bool { return !target.Removed })
		ownTargets := seq.Where(staying, func(target api.Target) bool { return isOwn(target.Name) })
		ownObjects := seq.Where(share.Objects, func(object api.ObjectResult) bool { return isOwn(object.Target) })
		whole.Targets = append(whole.Targets, ownTargets...)
		whole.Objects = append(whole.Objects, ownObjects...)
		whole.LeftOut = append(whole.LeftOut, seq.Where(share.LeftOut, func(gap api.Omission) bool {
			return isAboutFile(gap) || (gap.Cause != api.OmittedNotSelected && isOwn(gap.Target))
		})...)
		whole.Images = append(whole.Images, seq.Where(share.Images, func(image api.Image) bool {
			return isOwn(image.Target)
		})...)
		whole.Deletions = append(whole.Deletions, seq.Where(share.Deletions, func(deletion api.Deletion) bool {
			return isOwn(deletion.Target)
		})...)
		whole.Notes = append(whole.Notes, share.Notes...)
		whole.Remarks = append(whole.Remarks, share.Share.Remarks...)
		gone.Targets = append(gone.Targets, removed...)
	}
	for _, removed := range seq.Map(shares, func(share *api.Result) api.Removals { return share.Share.Removed }) {
		if slices.ContainsFunc(removed.Targets, func(target api.Target) bool { return wanted.Has(target.Name) }) {
			gone.Targets = append(gone.Targets, removed.Targets...)
			whole.Deletions = append(whole.Deletions, removed.Deletions...)
			whole.LeftOut = append(whole.LeftOut, removed.LeftOut...)
			whole.Objects = append(whole.Objects, removed.Faults...)
		}
	}
	for _, each := range seq.Where(units, func(each api.ShareUnit) bool { return owners[each.Name] == nil }) {
		leavesToAnother := func(share *api.Result) bool { return share.Share.Units[position[each.Name]].Elsewhere }
		sample := cmp.Or(seq.First(shares, leavesToAnother), shares[0])
		isWanted := wanted.Has(each.Name) && (len(wanted) > 0 || !each.Optional)
		addUnreported(whole, sample, each, isWanted)
	}

	rank := func(name string) int {
		if index, isToday := position[name]; isToday {
			return index
		}
		return len(units)
	}
	whole.Targets = append(whole.Targets, gone.Targets...)
	whole.Targets = seq.Unique(whole.Targets, func(target api.Target) string { return target.Name })
	whole.Deletions = seq.Unique(whole.Deletions, func(each api.Deletion) [3]string {
		return [3]string{each.Target, each.APIVersion, each.Title()}
	})
	whole.LeftOut = seq.Unique(whole.LeftOut, identify)
	slices.SortStableFunc(whole.Objects, func(a, b api.ObjectResult) int { return rank(a.Target) - rank(b.Target) })
	slices.SortStableFunc(whole.Images, func(a, b api.Image) int { return rank(a.Target) - rank(b.Target) })
	arrange(whole, seq.Map(units, func(each api.ShareUnit) string { return each.Name }))

	everywhere := seq.Where(shares[0].Share.Notes, func(note string) bool {
		return all(shares, func(share *api.Result) bool { return slices.Contains(share.Share.Notes, note) })
	})
	if !slices.ContainsFunc(units, func(each api.ShareUnit) bool { return owners[each.Name] == nil }) {
		whole.Notes = append(whole.Notes, everywhere...)
	}
	whole.History = joinHistories(shares, func(share *api.Result, finding api.PastFinding) bool {
		return cmp.Or(owners[finding.Target], shares[0]) == share
	})
	return whole
}

// ownersOf gives the share that speaks for each unit. Of several shares that have checked a unit, that is the first in
// which the unit fails. A share that has not mapped a unit's cluster speaks for the unit only if no share has.
func ownersOf(shares []*api.Result) map[string]*api.Result {
	owners, fails, mapped := map[string]*api.Result{}, map[string]bool{}, map[string]bool{}
	for _, each := range seq.Flat(shares, func(share *api.Result) []api.ShareUnit { return share.Share.Units }) {
		mapped[each.Name] = mapped[each.Name] || each.Cluster != ""
	}
	for _, share := range shares {
		for _, each := range share.Share.Units {
			if !each.Elsewhere && (each.Cluster != "") == mapped[each.Name] && owners[each.Name] == nil {
				owners[each.Name] = share
			}
		}
		for _, object := range share.Objects {
			if object.Fails && !fails[object.Target] && owners[object.Target] != nil {
				owners[object.Target], fails[object.Target] = share, true
			}
		}
	}
	return owners
}

func isAboutFile(gap api.Omission) bool {
	causes := []api.OmissionCause{
		api.OmittedUnread,
		api.OmittedOtherEnvironment,
		api.OmittedNotManifest,
		api.OmittedNotFollowed,
		api.OmittedNotSelected,
	}
	return gap.Kind == "" && gap.File != "" && slices.Contains(causes, gap.Cause)
}

// identify gives the same key to the omissions that several shares make of the same thing.
func identify(gap api.Omission) string {
	if isAboutFile(gap) {
		return gap.File
	}
	return fields.JSON(gap)
}

// addUnreported stands in for a unit that every share leaves to another.
func addUnreported(whole, sample *api.Result, missing api.ShareUnit, isWanted bool) {
	gap := seq.First(sample.LeftOut, func(gap api.Omission) bool {
		return gap.Target == missing.Name && gap.Cause == api.OmittedNotSelected && !isAboutFile(gap)
	})
	if !isWanted {
		whole.LeftOut = append(whole.LeftOut, gap)
		return
	}
	target := api.Target{Name: missing.Name, Root: missing.Root}
	object := api.ObjectResult{
		Target: missing.Name,
		Kind:   gap.Kind, Namespace: gap.Namespace, Name: gap.Name,
		File: cmp.Or(gap.File, missing.Name), Line: gap.Line,
	}
	if gap.Kind != "" {
		target.Unit = &api.Unit{
			Kind: gap.Kind, Namespace: gap.Namespace, Name: gap.Name,
			File: gap.File, Line: gap.Line,
		}
	}
	wording.Settle(&object, message.ShareMissing.Problem())
	whole.Targets = append(whole.Targets, target)
	whole.Objects = append(whole.Objects, object)
}

// arrange orders targets, deletions and omissions as one run of the named units does.
func arrange(result *api.Result, units []string) {
	order := verdict.OrderOf(units)
	slices.SortStableFunc(result.Targets, func(a, b api.Target) int { return order(a.Name, b.Name) })
	slices.SortStableFunc(result.Deletions, func(a, b api.Deletion) int { return order(a.Target, b.Target) })
	slices.SortStableFunc(result.LeftOut, func(a, b api.Omission) int { return order(a.Target, b.Target) })
}
