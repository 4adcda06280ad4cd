package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// unownedLosses finds the values that someone has set and the deploy removes or replaces, and that have no owner
// with whom it could conflict. An apply that drops a whole map, for example, takes such keys with it.
func unownedLosses(c *model.Change) []*finding.Finding {
	lost := fields.Outermost(seq.Map(c.Unowned, func(path fields.Path) fields.Path {
		return fields.ItemOr(c.After.Object, path)
	}))
	return seq.Pick(lost, func(path fields.Path) (*finding.Finding, bool) {
		evidence := message.Evidence{Might: fields.Has(c.After.Object, path)}
		return hazard(c, api.HazardSilentOverwrite, path, message.LosesUnowned.With(evidence)), !c.IsDisputed(path)
	})
}
