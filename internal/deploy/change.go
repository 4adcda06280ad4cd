package deploy

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// change reads what the deploy did to the probe's object.
func (p Probe) change(ctx context.Context) *model.Change {
	b, e := p.batch, p.entry
	if e.settled.Failure.Is(message.NamelessHook) {
		return p.tryHook(ctx)
	} else if !isOpen(e) {
		settled := &model.Change{Object: *e.Object, Unit: b.unit, Ref: e.ref, Untouched: e.untouched, Answer: e.settled}
		if e.Manifest != nil {
			settled.Base, settled.Sensitive = b.inBase(e).Manifest, redact.SensitiveIn(b.secrecy(e))
		}
		return settled
	}
	o := p.examine(ctx, e, e.attempt)
	if o.Unit.Audit {
		o = p.lookPastMisfits(ctx, o)
		o.Corrected = slices.Concat(p.exportCorrection(o), o.Corrected)
	}
	return &o.Change
}

// tryHook validates a hook that has only a generateName, under a deployer that is not known. Whichever runs the hook
// creates it.
func (p Probe) tryHook(ctx context.Context) *model.Change {
	o := newObservation(p.batch, p.entry, nil)
	o.takeSent(deployer.NewItem(*p.entry.Object, p.entry.ref), nil)
	o.fail(p.entry.settled.Failure)
	if err := p.Create(ctx, o.Sent).Err; err != nil && !o.Unit.Drift {
		p.refuse(ctx, o, err)
	}
	return &o.Change
}

// examine adds to the outcome of an attempt all that the rules need to know.
func (p Probe) examine(ctx context.Context, e *entry, a *attempt) *observation {
	o := p.observe(ctx, e, a)
	if o.Refusal != nil {
		p.findBlockers(ctx, o)
	}
	p.readValues(ctx, o)
	p.lookAround(ctx, o)
	settleEffects(o)
	infer(o)
	if o.Unit.Drift {
		o.Additions = p.withoutDefaults(ctx, o, additionsTo(o))
		if len(o.PassedOver()) > 0 {
			o.AsNew = p.AsNew(ctx, &o.Change)
		}
		return o
	}
	if len(o.Unexplained()) > 0 {
		o.AsNew = p.AsNew(ctx, &o.Change)
	}
	o.Wiped = p.withoutDisplaced(ctx, o, o.Wiped)
	o.Unowned = p.withoutDefaulted(ctx, o, o.Unowned)
	return o
}

// observe reads an attempt's record. The attempt is nil for an object whose read has failed.
func (p Probe) observe(ctx context.Context, e *entry, a *attempt) *observation {
	stored := e.live
	if a != nil {
		a.Read(ctx, e.ref)
		if !p.batch.isRepeat(e) { // which may have met what its twin wrote
			stored = a.Before
		}
	}
	live, err := stored.Object(e.ref)
	o := newObservation(p.batch, e, live)
	if !mayBeSent(o.Unit, err) || a == nil {
		p.refuse(ctx, o, err)
		o.Refusal, o.Doubt = nil, nil
		return o
	} else if err != nil {
		o.Doubt = new(message.Unreadable.Reason())
	}

	o.takeSent(a.item, a.Absorbed)
	if problem := p.limitsOf(o, e, a); problem != nil {
		o.fail(problem)
		return o
	}
	if problem := o.withheld(ctx, a); problem != nil {
		o.fail(problem)
		return o
	}
	o.Recreated, o.AfterRefusal = a.Recreated, a.AfterRefusal
	p.warn(ctx, o, a.Warnings)
	if err := a.failure(); err != nil {
		p.refuse(ctx, o, err)
	} else {
		o.accept(a)
	}
	if !o.Recreated { // whatever its owners had is gone with the old object
		o.findConflicts(a.Claims)
	}
	return o
}

// limitsOf says why the sandbox's answer is worth nothing, and notes how far it is in doubt.
// Most of that was known before the deploy, but not for a kind that the deploy has brought.
func (p Probe) limitsOf(o *observation, e *entry, a *attempt) (problem *message.Problem) {
	doubt, stage := e.doubt, p.batch.journal.Stage()
	isLive := p.batch.engine.connection.Mode == cluster.Live
	if (a.Staged || (e.unserved && !isLive)) && stage != nil && e.Manifest.GetName() != "" {
		problem, doubt = stage.Limits(e.Manifest, kube.KeyIn(e.Manifest, o.Unit.Namespace), p.batch.isDefined(e))
	}
	if a.Consulted { // the cluster has run its own webhooks and policies
		doubt = *cmp.Or(doubt.Lasting, &apiserver.Doubt{})
	}
	o.NotSentTo, o.Doubt = doubt.NotSentTo, cmp.Or(e.Inexact, doubt.Reason, o.Doubt)
	if len(doubt.NotSentTo) > 0 { // which needs this very reason
		o.Doubt = doubt.Reason
	}
	if a.NoSandbox != nil {
		o.Doubt = cmp.Or(o.Doubt, new(message.TriedAlone.With(message.Evidence{Err: a.NoSandbox})))
	}
	if a.KeptChanging {
		o.markInexact(message.KeptChanging)
	}
	return problem
}

// findConflicts adds, to those that the server has raised, the ones that only Before and After show.
func (o *observation) findConflicts(claims []managedfields.Claim) {
	o.Conflicts = readConflicts(o, claims)
	if o.Before == nil {
		return
	}
	if o.After != nil {
		o.Differences = fields.Differences(kube.Content(o.Before), kube.Content(o.After), o.recorded())
		o.addConflicts(overwritten(o))
	}
	o.addConflicts(notWritten(o))
}

// infer adds what follows from the answers, with no further request.
func infer(o *observation) {
	if !o.IsUpdate() {
		return
	}
	if o.Status == api.StatusConfigured && kube.SameContent(o.Before, o.After) {
		o.Status = api.StatusUnchanged
	}
	if !o.Unit.Drift {
		o.Pruned, o.Unowned, o.Rivals = pruned(o), unowned(o), rivalsOf(o)
		o.Wiped, o.MayBeOwn = wiped(o)
	}
}

// Answers are a server's for one object, written out.
type Answers struct {
	// After is nil for a refusal.
	Before, After, AsNew *unstructured.Unstructured
	Claims               []managedfields.Claim
	// Autoscaler describes what scales the object.
	Autoscaler        string
	ReachesZero       bool
	UnreadAutoscalers []string
}

// Replay makes the change of a unit's one object from answers in hand, so that a rule can be tested with no server.
func Replay(server *apiserver.Server, tool deployer.Deployer, u *model.Unit, answers Answers) *model.Change {
	b := address(server.Catalog, u)
	e := b.checked[0]
	b.server, b.tool, b.autoscalers.unread = server, tool, answers.UnreadAutoscalers
	b.autoscalers.byWorkload = map[workload]autoscaler{
		{e.ref.Kind, e.ref.Namespace, e.ref.Name}: {answers.Autoscaler, answers.ReachesZero},
	}
	o := newObservation(b, e, answers.Before)
	o.takeSent(deployer.NewItem(*e.Object, e.ref), nil)
	o.Status, o.After, o.AsNew = api.StatusConfigured, answers.After, answers.AsNew
	o.findConflicts(answers.Claims)
	for index := range o.Conflicts {
		setValues(o, &o.Conflicts[index], o.Before)
	}
	settleEffects(o)
	infer(o)
	if u.Drift {
		o.Additions = additionsTo(o)
	}
	return &o.Change
}
