package remedy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// stepsForHazards gives the steps of each hazard, in their order. It goes by the code of the hazard's first sentence,
// since one hazard may need other steps for each of its causes. A hazard with no case here has no steps.
func (a *advisor) stepsForHazards(hazards []*finding.Finding, handover []step) [][]step {
	ceded := seq.Where(hazards, func(found *finding.Finding) bool { return found.IsHazard(api.HazardCeded) })
	return seq.Map(hazards, func(found *finding.Finding) []step {
		if found.Field.IsHidden() { // a step would spell it
			return nil
		}
		switch reason := found.Reasons[0]; reason.Code {
		case message.PinsReplicas:
			if _, caveat := a.Ignores(fields.Replicas); caveat == message.RuleComesLate {
				return nil // that rule is the remedy, and made already
			}
			return a.waysToStopSetting(found)
		case message.SetsCededField:
			return a.stepsForCeded(found, ceded)
		case message.ResetsReplicas, message.ResetsCeded:
			return a.keepLiveValues([]fields.Path{found.Field.Path()})
		case message.FallsToDefault:
			return []step{manual(message.Remedy{Action: message.StateReplicas})}
		case message.TakesFromUnit:
			return []step{manual(message.Remedy{Action: message.KeepInOneUnit})}
		case message.Wipes:
			return []step{manual(message.Remedy{Action: message.NameEachPipeline})}
		case message.Recreates:
			return []step{manual(message.AvoidRecreation.With(reason.Evidence))}
		case message.StaysBehind:
			return handover
		}
		return nil
	})
}

// stepsForCeded lets many fields share the steps of the first.
func (a *advisor) stepsForCeded(found *finding.Finding, all []*finding.Finding) []step {
	switch {
	case len(all) <= maxRepeats:
		return a.waysToStopSetting(found)
	case found == all[0]:
		shown := seq.Where(all, func(each *finding.Finding) bool { return !each.Field.IsHidden() })
		return a.waysToStopSetting(shown...)
	}
	return cededWith(all[0].Field)
}

func (a *advisor) waysToStopSetting(hazards ...*finding.Finding) []step {
	paths := seq.Map(hazards, func(found *finding.Finding) fields.Path { return found.Field.Path() })
	return a.waysToCede(paths, !slices.ContainsFunc(paths, a.IsLostIfOmitted))
}
