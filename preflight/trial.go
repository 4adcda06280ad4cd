package preflight

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

func (i *inspection) decided(decision Decision) []*dispute {
	return slices.DeleteFunc(i.open(), func(d *dispute) bool { return d.Decision != decision })
}

func pathsOf(disputes []*dispute) []fields.Path {
	var paths []fields.Path
	for _, d := range disputes {
		paths = append(paths, d.path)
	}
	return fields.Outermost(paths)
}

// withdraw turns advice that did not hold up into a review.
func (i *inspection) withdraw(d *dispute, why string) {
	d.ApprovedUntil, d.Proven = "", false
	i.review(d, "Neither ceding nor forcing works as the manifest stands; settle it with the field's owner.", "%s", why)
}

// tryAdvice puts each piece of advice to the server.
func (i *inspection) tryAdvice(ctx context.Context) {
	for _, d := range i.decided(DecisionCede) {
		if d.path == nil || !fields.Has(i.body, d.path) {
			i.withdraw(d, d.Reason+" But the manifest does not have the field under this name, so there is nothing to remove.")
		}
	}
	reducedPasses := false
	// Each round withdraws at least one cede or proves the rest.
	for before := -1; before != len(i.decided(DecisionCede)) && len(i.decided(DecisionCede)) > 0; {
		before = len(i.decided(DecisionCede))
		reducedPasses = i.tryCedes(ctx, i.decided(DecisionCede))
	}
	forcePasses := i.outcome != nil || (reducedPasses && len(i.decided(DecisionCede)) > 0)
	if forcePasses && i.result.Status == StatusRejected {
		i.result.Message = "The server would refuse the manifest's value: " + i.quoteServer(i.refusal) + ". The cede avoids that."
	}
	for _, d := range i.decided(DecisionForce) {
		if d.Proven = forcePasses; !forcePasses {
			i.withdraw(d, "The field would be ours to take, but a forced apply does not pass either. "+i.result.Message)
			d.inquiry = append(i.keepSteps(d), d.inquiry...)
		}
	}
}

// tryCedes dry-runs the manifest without the fields, and reports whether the server took it.
func (i *inspection) tryCedes(ctx context.Context, cedes []*dispute) (passes bool) {
	reduced, _ := fields.Without(i.body, pathsOf(cedes))
	answer := i.apply(ctx, reduced, false)
	remaining := conflictCauses(answer.Err)
	if len(remaining) > 0 {
		answer = i.apply(ctx, reduced, true)
	}
	outcome, err := i.ref.Decode(answer.Body)
	if answer.Err != nil || err != nil {
		why := "The server did not answer a trial without the field."
		if problem := i.classifyQuietly(ctx, answer.Err); problem != nil {
			why = "Without the field the manifest does not pass. " + problem.Message
		}
		for _, d := range cedes {
			i.withdraw(d, d.Reason+" "+why)
		}
		return false
	}

	refusal := i.refusalToCreate(ctx, reduced, cedes)
	hasSetting := len(i.cedeSetting(pathsOf(cedes))) > 0
	for _, d := range cedes {
		stored := i.storedPath(d.path)
		switch {
		case slices.ContainsFunc(remaining, func(cause metav1.StatusCause) bool { return cause.Field == d.Field }):
			i.withdraw(d, d.Reason+" But the conflict remains without the field.")
		case i.live != nil && !fields.Equal(fields.At(i.live, stored), fields.At(outcome, stored)):
			i.withdraw(d, d.Reason+" But without the field its live value would be lost.")
		case refusal != "" && !hasSetting:
			i.withdraw(d, d.Reason+" But without the field the manifest could no longer create the object on a new cluster: "+refusal+".")
		case i.holdsOwnContent(d) && !hasSetting:
			i.withdraw(d, d.Reason+" But the value is ceded whole or not at all, and it holds settings of yours that a new cluster would then lack.")
		default:
			lost := i.lostIfOmitted(d.path)
			d.omittable = refusal == "" && !lost && !i.holdsOwnContent(d)
			d.Proven = i.live != nil && (!lost || hasSetting)
		}
	}
	return true
}

// holdsOwnContent is true of an atomic list or map that a controller amends, such as a Service's selector.
// The server would create the object without it, but not the one that the author means.
func (i *inspection) holdsOwnContent(d *dispute) bool {
	if controller, _ := i.delegation(d.path); controller != "" || d.Rule > 0 || d.manager.Custom || isEmpty(i.body, d.path) {
		return false
	}
	value, _ := fields.Get(i.body, d.path)
	_, isMap := value.(map[string]any)
	_, isList := value.([]any)
	return isMap || isList
}

// refusalToCreate is the server's objection to the reduced manifest as a new object, if the cedes are the reason.
func (i *inspection) refusalToCreate(ctx context.Context, reduced map[string]any, cedes []*dispute) string {
	// The built-in workloads default their replicas, which spares the commonest cede a request.
	if i.ref.Group == "apps" && !slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.path.Equals(fields.Replicas) }) {
		return ""
	}
	err := i.create(ctx, reduced).Err
	if !apierrors.IsInvalid(err) {
		return ""
	}
	// A Service's own ports are "already allocated" with or without the fields.
	anyway := kube.CausesOf(i.create(ctx, i.body).Err)
	if slices.ContainsFunc(kube.CausesOf(err), func(cause metav1.StatusCause) bool { return !slices.Contains(anyway, cause) }) {
		return i.quoteServer(err)
	}
	return ""
}

// classifyQuietly reads a trial's error without making it the object's.
func (i *inspection) classifyQuietly(ctx context.Context, err error) *Problem {
	if err == nil {
		return nil
	}
	line := i.result.MessageLine
	defer func() { i.result.MessageLine = line }()
	return i.classify(ctx, err)
}

func (i *inspection) cedeSetting(paths []fields.Path) []Step {
	if i.run.CedeSetting == nil {
		return nil
	}
	var steps []Step
	for _, step := range i.run.CedeSetting(i.run, i.subject, paths) {
		steps = append(steps, Step(step))
	}
	return steps
}
