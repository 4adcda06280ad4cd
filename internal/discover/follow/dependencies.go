package follow

import (
	"context"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func (w *walk) findDependencyCycles() {
	var chain []*node
	done := map[*node]bool{}
	var visit func(n *node)
	visit = func(n *node) {
		if start := slices.Index(chain, n); start >= 0 {
			cycle := append(slices.Clone(chain[start:]), n)
			titles := seq.Map(cycle, func(each *node) string { return escape.Code(each.title()) })
			evidence := message.Evidence{Detail: strings.Join(titles, " → ")}
			for _, member := range chain[start:] {
				member.faults = append(member.faults, message.DependencyCycle.With(evidence))
			}
		} else if n != nil && !done[n] {
			done[n] = true
			chain = append(chain, n)
			for _, key := range n.plan.DependsOn {
				visit(w.byID[id{n.cluster, key}])
			}
			chain = chain[:len(chain)-1]
		}
	}
	for _, n := range w.nodes {
		visit(n)
	}
}

// findMissingDependencies faults each unit that would wait for ever.
func (w *walk) findMissingDependencies(ctx context.Context) {
	isCheckable := func(n *node) bool { return !w.lists() && !n.elsewhere && n.problem() == nil }
	for _, n := range seq.Where(w.nodes, isCheckable) {
		for _, key := range slices.Concat(n.plan.DependsOn, n.plan.Needs) {
			if problem := w.lacksDependency(ctx, n, key); problem != nil {
				n.faults = append(n.faults, problem)
			}
		}
	}
}

func (w *walk) lacksDependency(ctx context.Context, of *node, key kube.Key) *message.Problem {
	cluster := of.cluster
	world := &view{walk: w, cluster: cluster, mayAsk: true}
	evidence := message.Evidence{Name: key.String()}
	switch dependency := w.byID[id{cluster, key}]; {
	case dependency != nil && dependency.isBelow(of) && w.isNew(ctx, world, dependency):
		return message.DependencyIsOwn.With(evidence)
	case dependency != nil:
		return nil
	case world.Removed(key):
		return message.DependencyRemoved.With(evidence)
	}
	unseen := seq.Pick(w.nodes, func(n *node) (string, bool) {
		return n.title(), n.target() == cluster && n.problem() != nil && n.plan.Effort != deployer.IfChecked
	})
	switch live := world.Live(ctx, key); {
	case live.Object != nil:
		return nil
	case live.Problem != nil:
		evidence.Because = live.Problem.Reasons()
		return message.DependencyUnknown.With(evidence)
	case len(unseen) > 0:
		because := message.DependencyAbsent.With(evidence).Reasons()
		return message.MayBeBrought.With(message.Evidence{Because: because, Names: unseen})
	}
	return message.DependencyAbsent.With(evidence)
}

// isNew is true only of a unit that is known not to exist yet: from the cluster, or with none from the base.
func (w *walk) isNew(ctx context.Context, world *view, n *node) bool {
	live := world.Live(ctx, n.Key)
	if live.Stateless {
		return w.before != nil && w.before.node(n.id) == nil
	}
	return live.Object == nil && live.Problem == nil
}
