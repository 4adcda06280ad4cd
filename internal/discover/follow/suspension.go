package follow

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// readSuspensions asks the cluster about each unit that is to be checked, and about the units above it.
// The others cost no request. A unit whose object cannot be read is taken to run, and so is checked.
func (r *run) readSuspensions(ctx context.Context) {
	r.suspensions = map[id]deployer.Suspension{}
	if r.lists() {
		return
	}
	var asked []*node
	for _, n := range seq.Where(r.head.nodes, func(n *node) bool { return !r.compared(n).Skipped }) {
		for above := n; above != nil; above = above.parent {
			if above.plan.Suspension != nil && !above.elsewhere {
				asked = append(asked, above)
			}
		}
	}
	asked = seq.Unique(asked, func(n *node) id { return n.id })
	answers := make([]deployer.Suspension, len(asked))
	seq.Parallel(asked, kube.DefaultConcurrency, func(index int, n *node) {
		if live := r.Clusters.LookUp(ctx, n.cluster, n.Key).Object; live != nil {
			answers[index] = n.plan.Suspension(live)
		}
	})
	for index, n := range asked {
		r.suspensions[n.id] = answers[index]
	}
}

// isSuspendedLive reports whether the cluster has the unit suspended now.
func (r *run) isSuspendedLive(n *node) bool { return r.suspensions[n.id] != deployer.NotSuspended }

// staysSuspendedLive reports whether the cluster has the unit suspended, and still will after the merge.
func (r *run) staysSuspendedLive(n *node) bool {
	switch suspension := r.suspensions[n.id]; {
	case suspension != deployer.SuspendedUntilApplied:
		return suspension == deployer.SuspendedUntilResumed
	case n.parent != nil:
		return r.staysSuspendedLive(n.parent)
	}
	// A root applies its own declaration, which it does not do while it is suspended. A pipeline applies a named unit.
	return n.paths == nil
}

// resumesInGit reports whether the change takes the unit's suspension out of Git.
func (r *run) resumesInGit(n *node) bool {
	before := r.base.node(n.id)
	return before != nil && before.plan.Suspended && !n.plan.Suspended
}

// rests reports whether a unit is left unchecked because it is suspended. It is false of a running unit that the change
// suspends, since the deployer may get to the unit's new files first. It is false too of one that the change means to
// resume, since no later check comes before the person who completes that.
func (r *run) rests(n *node) bool {
	if r.Purpose != deployer.Checking {
		return r.Purpose == deployer.Scanning && r.isSuspendedLive(n)
	}
	before := r.base.node(n.id)
	staysInGit := n.plan.Suspended && (before == nil || before.plan.Suspended) && !n.plan.StillRuns
	return staysInGit || (r.staysSuspendedLive(n) && !r.resumesInGit(n))
}
