package prune

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file is about the admission checks that may refuse a delete. No delete is sent to the user's cluster, even as
// a dry run, so no webhook ever sees one. A policy does where a deployer's own code has run in a sandbox.

func (r *run) unaskedGuards(each *deletion) []api.AdmissionCheck {
	// What goes with its Namespace or its CRD is not the deployer's to delete.
	if r.Guards == nil || each.Fate != api.FateDeleted || each.wasSpared || each.existing {
		return nil
	}
	var allowedBy []string
	if member := each.from.member; member != nil {
		allowedBy = member.Pruned[each.Key].AllowedBy
	}
	return seq.Where(r.Guards(each.cluster, each.candidate.Ref), func(check api.AdmissionCheck) bool {
		return check.Cause == api.CauseWebhook || !slices.Contains(allowedBy, check.Name)
	})
}

// untried gives one omission for each check that may refuse some of the unit's deletes.
func (d *departure) untried() []message.Omission {
	var checks []api.AdmissionCheck
	kinds := map[api.AdmissionCheck][]string{}
	for _, each := range d.deletions {
		if !each.isListed() || each.rule() > 0 {
			continue
		}
		for _, check := range each.unasked {
			if kinds[check] == nil {
				checks = append(checks, check)
			}
			kinds[check] = append(kinds[check], each.Kind)
		}
	}
	return seq.Map(checks, func(check api.AdmissionCheck) message.Omission {
		gap := message.DeleteUntried.With(message.Evidence{Name: check.Name, Names: seq.Set(kinds[check])})
		gap.Target, gap.Kind, gap.Name = d.target.Name, string(check.Cause), check.Name
		gap.Changed = true
		return gap
	})
}
