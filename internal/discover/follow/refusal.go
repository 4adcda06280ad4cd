package follow

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// refusal rejects a unit that its deployer refuses as a whole. It is nil if the base is refused for the same reasons:
// the change is not at fault then, and its objects are checked as they deploy once that is mended.
func (r *run) refusal(n *node) *message.Problem {
	if r.Purpose != deployer.Checking || n.blocked != nil {
		return nil
	}
	var older []string
	if before := r.base.node(n.id); before != nil && (before == n || !r.root.BaseIsOutput) {
		older = seq.Map(before.plan.Refusals, message.Reason.Identity)
	}
	isNew := func(reason message.Reason) bool { return !slices.Contains(older, reason.Identity()) }
	if !slices.ContainsFunc(n.plan.Refusals, isNew) {
		return nil
	}
	return message.SyncRefused.With(message.Evidence{Because: n.plan.Refusals})
}
