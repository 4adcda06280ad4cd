package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// takeovers finds an object that this deploy takes from another unit, and what it then removes of that unit's.
// The units of one tool share its manager's name, so the server takes them for one and raises no conflict.
// These are only suspected: labels outlast a unit that has let the object go.
func takeovers(c *model.Change) []*finding.Finding {
	if len(c.Rivals) == 0 {
		return nil
	}
	found := seq.Map(c.Rivals, func(rival kube.Key) *finding.Finding {
		return &finding.Finding{
			Sort: finding.SortHazard, Code: string(api.HazardShared), Line: c.LineOf(nil), Unit: rival,
			Reasons: message.Given(message.TakesFromUnit.With(message.Evidence{Name: rival.String()})),
		}
	})
	return append(found, wiped(c)...)
}
