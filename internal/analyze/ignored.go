package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ignoredFields finds an edited manifest with a field that is dropped, and not refused. That is most often a
// misspelling, so the deploy succeeds without doing what its author means.
func ignoredFields(c *model.Change) []*finding.Finding {
	if c.Untouched || c.Unit.Command() != api.CommandCheck {
		return nil
	}
	return seq.Map(seq.Unique(c.DroppedFields, message.Reason.Identity), func(warning message.Reason) *finding.Finding {
		reason := message.FieldIsIgnored.With(message.Evidence{Because: message.Given(warning)})
		return hazard(c, api.HazardIgnoredField, nil, reason)
	})
}
