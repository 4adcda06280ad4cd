package deploy

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// observation is a Change while its requests are being made.
type observation struct {
	model.Change
	batch *batch
	text  *render.Text
	// patched is the answer to the very patch that a client-side deploy sends, or nil. After then has its values.
	patched *unstructured.Unstructured
}

// newObservation works out what the deployer would send, before any dry run.
func newObservation(b *batch, e *entry, live *unstructured.Unstructured) *observation {
	u, copied, base := b.unit, b.server.Copy, b.inBase(e)
	o := &observation{batch: b, text: render.TextOf(*e.Object)}
	o.Change = model.Change{
		Object: *e.Object, Unit: u, Ref: e.ref, Base: base.Manifest, Untouched: e.untouched,
		Before: live, Owners: managedfields.EntriesOf(live), LineOf: o.text.LineOrObject,
	}
	o.InCluster, o.Doubt = live != nil, cmp.Or(e.Inexact, e.doubt.Reason)
	if len(e.doubt.NotSentTo) > 0 { // which needs this very reason
		o.Doubt = e.doubt.Reason
	}
	o.Surroundings = model.Surroundings{
		AutoscalersUnread: slices.Contains(b.autoscalers.unread, e.ref.Namespace),
		StateIsPartial:    copied.Partial,
		StateIsRedacted:   copied.SecretsRedacted,
		StateTime:         cmp.Or(copied.Time, u.Now),
	}
	if e.ref.Scalable {
		scaler := b.autoscalers.byWorkload[workload{e.ref.Kind, e.ref.Namespace, e.ref.Name}]
		o.Autoscaler = scaler.description
		o.IsStopped = fields.Equal(fields.At(live, fields.Replicas), int64(0)) && !scaler.reachesZero
	}
	origin := redact.Origin{
		Manifest: e.Manifest, Masked: e.Masked, Base: cmp.Or(base.Masked, base.Manifest), Live: live,
		HasSecretInput: u.HasSecretInput, HasPlaceholders: o.HasPlaceholders(), OnlySafe: u.SafeValues, Guard: u.Guard,
	}
	if u.Audit && u.Release.Record != nil { // the manifest is then the record's, and cannot vouch for itself
		origin.Words = u.Release.Record.Words
	}
	o.Sensitive = redact.SensitiveIn(origin)
	o.treat()
	if o.HasPlaceholders() {
		o.markInexact(message.SecretRedacted)
	}
	if o.Treatment.Replace && !o.Treatment.Recreate && live != nil && !u.Drift {
		o.markInexact(message.ReplaceDeletes)
	}
	return o
}

// treat asks the deployer what it sends, and which owners it takes for its own.
func (o *observation) treat() {
	object := deployer.ObjectOf(&o.Change)
	o.Treatment = deployer.Treat(o.batch.tool, object)
	o.Treatment.Signals = known.Signals
	var dropped []string
	o.Sent, dropped = deployer.Body(o.Treatment, object)
	for _, field := range dropped {
		o.warn(o.Sensitive.Warning(field), message.DroppedField)
	}
	o.Others = seq.Where(o.Owners, func(owner *managedfields.Entry) bool {
		isTakenOver := o.Treatment.Absorbed(owner.Owner) || o.IsMigrated(owner)
		return owner != o.AppliedBefore() && (!isTakenOver || o.IsHotFix(owner.Owner))
	})
}

// withheld says why the deploy would not send the object, or why a dry run could not answer for it.
// It is nil if neither.
func (o *observation) withheld() *message.Problem {
	treatment := o.Treatment
	switch {
	case !o.Unit.Drift || treatment.Skip != nil:
		return cmp.Or(treatment.Skip, treatment.Refuse, treatment.Misuse, o.batch.blockedBy(o.Key()))
	case known.IsHook(o.Manifest):
		return message.HookNeverDrifts.Problem()
	case o.Before == nil:
		return &message.Problem{Status: api.StatusMissing}
	}
	return treatment.Misuse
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

// changesNothing reports whether the deploy leaves the object as it is, but for its bookkeeping.
func (o *observation) changesNothing() bool {
	return fields.Equal(withoutNoise(o.Before), withoutNoise(o.After)) && !removesUnseen(o)
}

func withoutNoise(object *unstructured.Unstructured) []any {
	without := func(entries map[string]any, names ...string) map[string]any {
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(name string, _ any) bool { return slices.Contains(names, name) })
		return entries
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	metadata = without(metadata, "managedFields", "generation", "resourceVersion", "annotations")
	return []any{without(object.Object, "status", "metadata"), metadata, without(annotations, kube.Bookkeeping...)}
}
