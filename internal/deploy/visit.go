package deploy

import (
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// visit hands over the change of each object, and describes the deploy. A probe may take an object's deploy back,
// so what others rest on is visited after them.
func (b *batch) visit(ctx context.Context) {
	if b.outcome.Err != nil {
		return
	}
	positions := map[*entry]int{}
	for index, e := range b.checked {
		positions[e] = index
	}
	foundationsLast := slices.Clone(b.checked)
	slices.SortStableFunc(foundationsLast, func(x, y *entry) int { return visitTurn(x) - visitTurn(y) })
	stages := admission.Stages(foundationsLast, func(e *entry) admission.Bearing { return e.bearing })

	b.describe(ctx)
	for _, stage := range stages {
		seq.Parallel(stage, b.engine.workers, func(_ int, e *entry) {
			probe := Probe{batch: b, entry: e}
			b.engine.visitSlots.hold(e.ref, func() { b.Visit(positions[e], probe.change(ctx), probe) })
			if e.attempt != nil {
				e.attempt.Forget()
			}
			b.engine.countDone()
		})
	}
}

func visitTurn(e *entry) int {
	switch kind := e.ref.GroupKind(); {
	case kube.IsFoundation(kind):
		return 2
	case admission.IsRule(kind):
		return 1
	}
	return 0
}

func (b *batch) describe(ctx context.Context) {
	u, connection := b.unit, b.engine.connection
	target := finding.Target{Notes: message.Given(u.Notes...)}
	target.Target = api.Target{
		Name: u.Name, Cluster: "live", ServerVersion: b.server.Catalog.ServerVersion, ForcePreview: u.ForcePreview,
		Deployer: u.Deployer, FieldManager: u.FieldManager, ServerSide: api.ApplyClientSide, Release: u.Installed.Name,
		ContinuesOnError: b.tool.Describe().ContinuesOnError,
	}
	if u.ServerSide {
		target.ServerSide = api.ApplyServerSide
	}
	if unread := b.autoscalers.unread; len(unread) > 0 {
		target.Notes = append(target.Notes, message.NoAutoscalers.With(message.Evidence{Names: unread}))
	}

	inSandbox, positions := u.Narrow(func(index int) bool {
		a := b.checked[index].attempt
		return a != nil && a.Staged && !a.Consulted
	})
	if connection.Mode != cluster.Live {
		b.outcome.LeftOut = connection.Unenforced(u)
	} else if len(positions) > 0 {
		used := message.UsedSandbox.With(message.Evidence{Count: len(positions)})
		target.Notes = slices.Concat(target.Notes, []message.Reason{used}, connection.VersionNotes())
		b.outcome.LeftOut = connection.Unenforced(inSandbox)
	}
	if u.Account != "" && b.account == "" && connection.Reachable() && !connection.HasNoState() {
		gap := message.RightsUnread.With(message.Evidence{Name: u.Account, Unseen: connection.StateFile != ""})
		b.outcome.LeftOut = append(b.outcome.LeftOut, u.Placed(gap))
	}
	if namespaces := b.unweighed(ctx); len(namespaces) > 0 {
		gap := message.QuotasUnread.With(message.Evidence{Names: namespaces})
		b.outcome.LeftOut = append(b.outcome.LeftOut, u.Placed(gap))
	}
	b.outcome.Target = target
}

// unweighed lists the namespaces in which several new objects of a kind may together exceed a quota that is not known.
func (b *batch) unweighed(ctx context.Context) []string {
	connection := b.engine.connection
	if connection.Mode != cluster.Live || b.unit.Drift {
		return nil
	}
	created := seq.Where(b.checked, func(e *entry) bool {
		return e.attempt != nil && e.attempt.Created && !e.attempt.Staged && e.ref.Namespace != ""
	})
	alike := seq.Group(created, func(e *entry) kube.Key { return e.ref.Key().Collection() })
	return seq.Set(seq.Pick(alike, func(group []*entry) (string, bool) {
		namespace := group[0].ref.Namespace
		return namespace, len(group) > 1 && connection.QuotasAreUnread(ctx, namespace)
	}))
}
