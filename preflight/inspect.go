package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
)

// maxLooks bounds how often an object is read again because it changed during its dry runs.
const maxLooks = 4

// inspection is one look at one object.
type inspection struct {
	*checker
	*entry
	subject   deployers.Subject
	treatment deployers.Treatment
	source    *source.Text
	// body is the manifest as the deployer sends it.
	body map[string]any
	// live is nil for a new object, and for one that may not be read.
	live   *unstructured.Unstructured
	owners ownership.Entries
	// outcome is the object after a deploy that takes what it needs. It is nil if the server refused that.
	outcome  *unstructured.Unstructured
	refusal  error
	disputes []*dispute
}

func (c *checker) inspect(ctx context.Context, e *entry) {
	blank := e.result
	for look := 1; ; look++ {
		i := &inspection{checker: c, entry: e, source: source.TextOf(e.Object)}
		settled := i.dryRun(ctx)
		if settled || look == maxLooks {
			if !settled {
				i.markInexact("It kept changing during the check, so live values may be out of date.")
			}
			i.conclude(ctx)
			return
		}
		e.result, e.stored = blank, c.client.Read(ctx, e.ref)
	}
}

// dryRun asks the server. It reports false if the object changed since it was read.
func (i *inspection) dryRun(ctx context.Context) (settled bool) {
	if !i.prepare(ctx) {
		return true
	}
	if i.treatment.Recreate && !i.options.Drift {
		i.dryRunCreate(ctx)
		return true
	}

	answer := i.apply(ctx, i.body, false)
	if causes := conflictCauses(answer.Err); len(causes) > 0 {
		// Ownership is checked before validation and admission, so a conflict can hide a refusal.
		answer = i.apply(ctx, i.body, true)
		i.disputes = i.readDisputes(causes)
	}
	ownersUnheard := answer.Err != nil && len(i.disputes) == 0
	if answer.Err != nil {
		answer = i.secondOpinion(ctx, answer)
	}
	i.keepWarnings(answer.Warnings)
	if answer.Err == nil {
		i.outcome, answer.Err = i.ref.Decode(answer.Body)
	}
	if i.refusal = answer.Err; i.refusal != nil {
		i.settle(i.classify(ctx, i.refusal))
		if i.result.Cause == CauseImmutable && i.treatment.RecreateIfImmutable && !i.options.Drift {
			i.disputes, i.result.MessageLine = nil, 0
			i.dryRunCreate(ctx)
		}
		i.explainClash(ctx)
		return true
	}
	if ownersUnheard {
		i.disputes = i.readDisputes(i.takenFields())
	}

	i.result.Status, i.result.InCluster = StatusConfigured, !answer.Created
	if answer.Created {
		i.result.Status = StatusCreated
	}
	if i.live == nil {
		return answer.Created || i.stored.Err != nil
	}
	return !answer.Created && i.outcome.GetResourceVersion() == i.live.GetResourceVersion()
}

// prepare works out what the deployer would send. It reports false if that settles the object.
func (i *inspection) prepare(ctx context.Context) bool {
	err := i.stored.Err
	if err == nil {
		i.live, err = i.ref.Decode(i.stored.Body)
	}
	if apierrors.IsForbidden(err) && !i.options.Drift {
		i.markInexact("It may not be read (`get` is missing), so its live values and hazards are unknown.")
	} else if err != nil {
		i.settle(i.classify(ctx, err))
		return false
	}
	i.markInexact(i.Inexact)
	if i.valuesUnknown() {
		i.markInexact("The state holds no Secret values, so it is unknown whether they change.")
	}
	i.owners, i.result.InCluster = ownership.EntriesOf(i.live), i.live != nil
	i.subject = deployers.Subject{
		Key: i.ref.Key(), Manifest: i.Manifest, Live: i.live,
		Source: deployers.Source(i.Source.Renderer), File: i.Source.File, Root: i.Source.Root, ChartCRD: i.Source.ChartCRD,
	}
	i.treatment = i.run.Treatment(i.subject)
	i.body = i.treatment.Body(i.subject)
	if i.treatment.Replace && !i.treatment.Recreate && i.live != nil && !i.options.Drift {
		i.markInexact("`Replace=true` also deletes whatever others added to the object, which this check does not list.")
	}

	skip, refuse := i.treatment.Skip, i.treatment.Refuse
	switch {
	case skip != nil:
		i.settle(&Problem{Status: StatusSkipped, Cause: Cause(skip.Cause), Message: skip.Message})
	case i.options.Drift && deployers.IsHook(i.Manifest):
		i.settle(&Problem{Status: StatusSkipped, Cause: CauseHook, Message: "Hooks come and go, so they do not drift."})
	case i.options.Drift && i.live == nil:
		i.settleMissing()
	case refuse != nil && !i.options.Drift:
		i.settle(&Problem{Status: StatusRejected, Cause: Cause(refuse.Cause), Message: refuse.Message})
	case i.run.Releases && i.run.Force && !i.run.Forces && !i.run.ServerSide && i.live != nil:
		i.settle(&Problem{Status: StatusRejected, Cause: CauseInvalid, Message: "The release is still client-side, and Helm refuses to force conflicts then. Add `--server-side=true`."})
	case i.run.EnforcesNamespace && i.options.EnforceNamespace && i.ref.Namespaced && i.ref.Namespace != i.options.Namespace:
		i.settle(&Problem{Status: StatusRejected, Cause: CauseInvalid, Message: fmt.Sprintf("kubectl refuses an object outside the namespace %s that it was given. Leave out `--namespace`, or change the object's.", plain.Code(i.options.Namespace))})
	case !i.options.Drift && i.change.blockedBy(i.ref) != nil:
		i.settle(i.change.blockedBy(i.ref))
	}
	return i.result.Status == ""
}

func (i *inspection) apply(ctx context.Context, body map[string]any, force bool) kube.Answer {
	return i.client.DryRun(ctx, i.ref, kube.Apply(i.run.FieldManager, body, force))
}

// create validates a body as a new object. The server validates before it looks for the name,
// so "already exists" means that the body is fine.
func (i *inspection) create(ctx context.Context, body map[string]any) kube.Answer {
	answer := i.client.DryRun(ctx, i.ref, kube.Write{Manager: i.run.FieldManager, Body: body})
	if apierrors.IsAlreadyExists(answer.Err) {
		answer.Err = nil
	}
	return answer
}

func (i *inspection) dryRunCreate(ctx context.Context) {
	answer := i.create(ctx, i.body)
	i.keepWarnings(answer.Warnings)
	if i.settle(&Problem{Status: StatusCreated}); answer.Err != nil {
		i.settle(i.classify(ctx, answer.Err))
	}
}

// conclude turns the server's answers into findings.
func (i *inspection) conclude(ctx context.Context) {
	if len(i.disputes) > 0 {
		i.readValues(ctx)
		i.predictEffects(ctx)
		i.advise()
		if !i.options.Drift {
			i.tryAdvice(ctx)
			i.writeFixes()
		}
		i.recordConflicts()
	}
	if i.outcome != nil && i.live != nil {
		i.redefines = i.ref.GroupKind() == kube.CRD && !fields.Equal(i.live.Object["spec"], i.outcome.Object["spec"])
		if i.result.Status == StatusConfigured && fields.Equal(withoutNoise(i.live), withoutNoise(i.outcome)) && !i.removesUnseen() {
			i.result.Status = StatusUnchanged
		}
	}
	switch {
	case i.options.Drift && i.live != nil && (i.outcome != nil || len(i.disputes) > 0 || i.result.Status == StatusRejected):
		i.findDrift(ctx)
	case !i.options.Drift && i.outcome != nil:
		i.findHazards()
	}
}

func (i *inspection) markInexact(reason string) {
	if reason != "" {
		i.result.Inexact, i.result.InexactReason = true, cmp.Or(i.result.InexactReason, reason)
	}
}

// bookkeeping are the annotations that change with any write.
var bookkeeping = []string{kube.LastApplied, "deprecated.daemonset.template.generation"}

func withoutNoise(object *unstructured.Unstructured) map[string]any {
	content := maps.Clone(object.Object)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	annotations, _ := metadata["annotations"].(map[string]any)
	annotations = maps.Clone(annotations)
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return slices.Contains(bookkeeping, name) })
	for _, name := range []string{"managedFields", "generation", "resourceVersion", "annotations"} {
		delete(metadata, name)
	}
	if len(annotations) > 0 {
		metadata["annotations"] = annotations
	}
	content["metadata"] = metadata
	return content
}
