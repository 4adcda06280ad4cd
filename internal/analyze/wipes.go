package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// wipes finds the removal of fields that another pipeline has set under the same manager's name.
func wipes(c *model.Change) []*finding.Finding {
	if len(c.Rivals) > 0 { // takeovers reports an object that has rivals
		return nil
	}
	return wiped(c)
}

func wiped(c *model.Change) []*finding.Finding {
	if len(c.Wiped) == 0 {
		return nil
	}
	lost := fields.Outermost(seq.Map(c.Wiped, func(path fields.Path) fields.Path {
		return fields.ItemOr(c.After.Object, path)
	}))
	names := seq.Map(lost, func(path fields.Path) string { return c.Sensitive.Field(path).String() })
	evidence := message.Evidence{Manager: c.Unit.FieldManager, Names: names, Might: c.MayBeOwn}
	return []*finding.Finding{hazard(c, api.HazardWiped, lost[0], message.Wipes.With(evidence))}
}
