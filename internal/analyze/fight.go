package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// fights finds the fields that a deployer which always forces takes from an owner that writes them back.
func fights(c *model.Change) []*finding.Finding {
	alwaysForces := c.Treatment.AlwaysForces || c.Unit.Apply.Force || c.Treatment.ForcesBack
	if !alwaysForces {
		return nil
	}
	var found []*finding.Finding
	for index, conflict := range Conflicts(c) {
		class := conflict.Owner.Class
		reconciles := class == managedfields.Deployer && c.Conflicts[index].Manager.Reconciles
		if conflict.Code != string(api.EffectOverwrites) || (class != managedfields.Controller && !reconciles) {
			continue
		}
		found = append(found, &finding.Finding{
			Sort: finding.SortHazard, Code: string(api.HazardFight), Field: conflict.Field, Line: conflict.Line,
			Reasons: message.Given(message.Fight.With(EvidenceOn(c, conflict))),
		})
	}
	return seq.Unique(found, func(fight *finding.Finding) string { return fight.Field.String() })
}
