package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// restart finds a deploy that starts a stopped workload. A scale to zero leaves the count without an owner,
// so no conflict guards it.
func restart(c *model.Change) []*finding.Finding {
	after := fields.At(c.After, fields.Replicas)
	isUnowned := len(c.Owners) > 0 && len(c.Owners.Owning(fields.Replicas)) == 0
	if !c.IsStopped || !isUnowned || after == nil || c.Keeps(fields.Replicas) || c.IsIgnored(fields.Replicas) {
		return nil
	}
	reason := message.StartsAgain.With(message.Evidence{Value: c.Sensitive.Value(fields.Replicas, after)})
	return []*finding.Finding{hazard(c, api.HazardSilentOverwrite, fields.Replicas, reason)}
}
