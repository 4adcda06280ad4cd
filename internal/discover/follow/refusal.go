package follow

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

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

// newlyUnconfirmed are the names that the unit uses, that nothing confirms, and that the base has not relied on.
// Such a name is often misspelled. A unit that is rejected needs no such doubt.
func (r *run) newlyUnconfirmed(n *node) []message.Omission {
	if r.Purpose != deployer.Checking || r.base == nil || r.root.BaseIsOutput || n.problem() != nil {
		return nil
	}
	return seq.Where(n.plan.Unconfirmed, func(gap message.Omission) bool {
		return !r.reliedOn().Has(gap.Reason.Identity())
	})
}

// unconfirmed gives the identity of each name that some unit uses, and that nothing confirms.
func (w *walk) unconfirmed() sets.Set[string] {
	gaps := seq.Flat(w.nodes, func(n *node) []message.Omission { return n.plan.Unconfirmed })
	return sets.New(seq.Map(gaps, func(gap message.Omission) string { return gap.Reason.Identity() })...)
}
