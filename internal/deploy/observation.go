package deploy

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// observation is a Change while it is being made.
type observation struct {
	model.Change
	batch *batch
	text  *render.Text
}

// newObservation has what is known of an object before its deploy.
func newObservation(b *batch, e *entry, live *unstructured.Unstructured) *observation {
	u, copied, base := b.unit, b.server.Copy, b.inBase(e)
	o := &observation{batch: b, text: render.TextOf(*e.Object)}
	o.Change = model.Change{
		Object: *e.Object, Unit: u, Ref: e.ref, Base: base.Manifest, Untouched: e.untouched,
		Before: live, Owners: managedfields.EntriesOf(live), LineOf: o.text.LineOrObject,
	}
	o.InCluster, o.KindIsNew = live != nil, e.unserved
	o.Surroundings = model.Surroundings{
		AutoscalersUnread: slices.Contains(b.autoscalers.unread, e.ref.Namespace),
		StateIsPartial:    copied.Partial,
		StateIsRedacted:   copied.SecretsRedacted,
		StateIsBase:       copied.IsBase,
		HasNoCRD:          copied.Undefined.Has(e.ref.GroupKind()),
		StateTime:         cmp.Or(copied.Time, u.Now),
	}
	if e.ref.Scalable {
		scaler := b.autoscalers.byWorkload[workload{e.ref.Kind, e.ref.Namespace, e.ref.Name}]
		o.Autoscaler = scaler.description
		o.IsStopped = fields.Equal(fields.At(live, fields.Replicas), int64(0)) && !scaler.reachesZero
	}
	origin := b.secrecy(e)
	origin.Live, origin.HasPlaceholders = live, o.HasPlaceholders()
	if u.Audit && u.Release.Record != nil { // the manifest is then the record's, and cannot vouch for itself
		origin.Words = u.Release.Record.Words
	}
	o.Sensitive = redact.SensitiveIn(origin)
	if o.HasPlaceholders() {
		o.markInexact(message.SecretRedacted)
	}
	return o
}

func (b *batch) secrecy(e *entry) redact.Origin {
	origin, base := b.unit.Secrecy(*e.Object), b.inBase(e)
	origin.Base = cmp.Or(base.Masked, base.Manifest)
	return origin
}

// takeSent notes what the deployer sent, and which owners it takes for its own.
func (o *observation) takeSent(item *deployer.Item, absorbed []managedfields.Owner) {
	o.Sent = item.Body.Object
	o.Treatment = deployer.Treat(o.batch.tool, deployer.ObjectOf(&o.Change))
	o.Treatment.Signals = known.Signals
	for _, owner := range absorbed {
		if owner.Manager == o.Unit.FieldManager {
			o.Treatment.Absorb(owner.Manager)
		}
	}
	for _, field := range item.Dropped {
		o.DroppedFields = append(o.DroppedFields, o.warn(o.Sensitive.Warning(field), message.DroppedField))
	}
	o.Others = seq.Where(o.Owners, func(owner *managedfields.Entry) bool {
		isTakenOver := o.Treatment.Absorbed(owner.Owner) || o.IsMigrated(owner)
		return owner != o.AppliedBefore() && (!isTakenOver || o.IsHotFix(owner.Owner))
	})
}

// withheld says why the deployer did not get as far as a server's answer for the object. It is nil if it did.
func (o *observation) withheld(ctx context.Context, a *attempt) *message.Problem {
	switch {
	case a.problem != nil && a.problem.Status == api.StatusSkipped:
		return a.problem
	case o.Unit.Drift && o.Before == nil:
		return &message.Problem{Status: api.StatusMissing}
	case a.problem != nil:
		return a.problem
	case a.hasEnded || a.GivenUp:
		return nil
	case ctx.Err() != nil:
		return apiserver.Explain(ctx, ctx.Err())
	}
	return message.NotReached.With(message.Evidence{Deployer: o.Treatment.Deployer})
}

// accept takes the outcome of a deploy that succeeds. A deployer need not write an object that is as it should be.
func (o *observation) accept(a *attempt) {
	o.Status, o.After = api.StatusConfigured, o.Before
	if a.Written {
		o.After, _ = a.After.Object(o.Ref) // there is none where the cluster could only accept the object
	}
	isMadeByTwin := o.Before == nil && a.Before.Err == nil && a.Written
	if a.Created || a.Recreated || isMadeByTwin {
		o.Status = api.StatusCreated
	}
	o.InCluster = o.Before != nil || (a.Before.Err != nil && !a.Created)
}

// recorded says by which keys the object's lists go.
func (o *observation) recorded() func() *fieldpath.Set {
	return managedfields.Recorded(o.Before, o.After)
}

func (o *observation) fail(problem *message.Problem) {
	o.Status, o.Failure = problem.Status, problem
	if problem.Cause == "" { // a missing object has only a status
		o.Failure = nil
	}
}

func (o *observation) cause() api.Cause { return cmp.Or(o.Failure, &message.Problem{}).Cause }

func (o *observation) markInexact(reason message.Code) {
	o.Doubt = cmp.Or(o.Doubt, new(reason.Reason()))
}
