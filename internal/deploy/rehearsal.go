package deploy

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Rehearsal is an object's commands and then its deploy, which no dry run can show together.
type Rehearsal struct {
	observed *observation
	entry    *entry
	commands []remedy
	// ceded leave the manifest and must keep their values. settled are the claims that must be gone.
	ceded   []fields.Path
	settled []claim
}

// rehearsalOf is nil unless the object's plan has a command that writes.
func rehearsalOf(o *observation, e *entry, conflicts []*conflict, hazards []hazard, wayOut []remedy) *Rehearsal {
	r := &Rehearsal{observed: o, entry: e, commands: wayOut}
	for _, c := range seq.Where(conflicts, (*conflict).open) {
		r.commands = append(slices.Clip(r.commands), seq.Where(c.remedies, remedy.acts)...)
		if c.Decision == api.DecisionCede {
			r.ceded = append(r.ceded, c.path)
		} else if isReleasable(o, c) {
			r.settled = append(r.settled, claim{c.Field, managedfields.Owner{Manager: c.Manager}})
		}
	}
	for _, h := range seq.Where(hazards, func(h hazard) bool { return slices.ContainsFunc(h.remedies, remedy.acts) }) {
		if r.commands = append(r.commands, h.remedies...); h.Code != api.HazardStaleOwner {
			r.ceded = append(r.ceded, h.path)
		}
	}
	r.commands = seq.Unique(seq.Where(r.commands, remedy.acts), func(each remedy) string { return each.Evidence.Snippet })
	if len(r.commands) == 0 {
		return nil
	}
	return r
}

// Rehearse runs the rehearsals in the engine's sandbox, and writes the outcomes into their objects' results.
// It names the objects whose copies were too inexact to tell.
func (e *Engine) Rehearse(ctx context.Context, rehearsals map[*api.ObjectResult]*Rehearsal) (untried []string) {
	var lock sync.Mutex
	// An object that is defined twice has one copy.
	groups := seq.Group(slices.Collect(maps.Keys(rehearsals)), func(result *api.ObjectResult) string { return result.Title() })
	seq.Parallel(groups, cap(e.foundationSlots), func(_ int, results []*api.ObjectResult) {
		for _, result := range results {
			r := rehearsals[result]
			switch failure, tried := r.run(ctx, e.server.Stage); {
			case !tried:
				lock.Lock()
				untried = append(untried, result.Title())
				lock.Unlock()
			case failure != "":
				r.withdraw(result, failure)
			default:
				r.confirm(result)
			}
		}
	})
	return seq.Set(untried)
}

// run gives no failure if the plan works.
func (r *Rehearsal) run(ctx context.Context, sandbox *kube.Writer) (failure string, tried bool) {
	o := r.observed
	read := func() *unstructured.Unstructured {
		object, _ := sandbox.Read(ctx, o.ref).Object(o.ref) // without it, nothing is tried
		return object
	}
	if sandbox == nil { // the run is being stopped
		return "", false
	}
	before := read()
	if before == nil || !managedfields.EntriesOf(before).Same(managedfields.EntriesOf(o.original())) {
		return "", false
	}
	for _, command := range r.commands {
		var err error
		if command.deletes {
			err = sandbox.Delete(ctx, o.ref)
		} else {
			err = sandbox.Write(ctx, o.ref, forCopy(*command.write, before)).Err
		}
		if err != nil {
			return wording.Text(message.CommandRefused, message.Evidence{Detail: o.redactor.quote(err)}), kube.StatusOf(err).Code != 0 && ctx.Err() == nil
		} else if command.deletes && read() != nil { // a finalizer waits for a controller
			return "", false
		}
	}
	answer, remaining := r.deploy(ctx, sandbox, read())
	after, err := answer.Object(o.ref)
	lost := seq.Where(r.ceded, func(path fields.Path) bool { return !fields.Equal(fields.At(before, path), fields.At(after, path)) })
	switch {
	case len(remaining) > 0:
		return wording.Text(message.StillConflicts, message.Evidence{Names: remaining}), true
	case err != nil:
		// What the cluster accepted, a sandbox may refuse for want of its webhooks or its version.
		problem, _ := classify(ctx, o, err)
		return wording.Say(problem.Reason), o.refusal != nil && problem.Status == api.StatusRejected
	case len(lost) > 0:
		return wording.Text(message.LosesValue, message.Evidence{Names: fields.Labels(lost)}), true
	}
	return "", true
}

var stamps = regexp.MustCompile(`^/metadata/(generation|resourceVersion|managedFields/\d+/time)$`)

// forCopy gives a patch's tests the copy's own versions and times, which no replay or seed keeps.
func forCopy(write kube.Write, copied *unstructured.Unstructured) kube.Write {
	if patch, isJSONPatch := write.Body.([]fields.Operation); isJSONPatch {
		write.Body = seq.Map(patch, func(each fields.Operation) fields.Operation {
			if each.Op == "test" && stamps.MatchString(each.Path) {
				return fields.Test(each.Path, fields.At(copied, fields.AtPointer(copied.Object, each.Path)))
			}
			return each
		})
	}
	return write
}

// deploy forces only what the plan does not claim to settle: what the deployer takes by itself, and what is under review.
func (r *Rehearsal) deploy(ctx context.Context, sandbox *kube.Writer, live *unstructured.Unstructured) (answer kube.Answer, remaining []string) {
	o := newObservation(r.observed.change, r.entry, live)
	o.body, _ = fields.Without(r.observed.body, r.ceded)
	if o.treatment.ServerSide {
		answer = sandbox.Write(ctx, o.ref, kube.Apply(o.Unit.FieldManager, o.body, false))
		claims := claimsIn(answer.Err)
		remaining = seq.Pick(claims, func(left claim) (string, bool) {
			return left.field, slices.Contains(r.settled, claim{left.field, managedfields.Owner{Manager: left.owner.Manager}})
		})
		if len(claims) > 0 {
			answer = sandbox.Write(ctx, o.ref, kube.Apply(o.Unit.FieldManager, o.body, true))
		}
		if !apierrors.IsInvalid(answer.Err) || !absorbsFirst(o) {
			return answer, remaining
		}
	}
	write, err := clientSideWrite(o, nil)
	if err != nil {
		return kube.Answer{Read: kube.Read{Err: err}}, remaining
	}
	return sandbox.Write(ctx, o.ref, write), remaining
}

// isRehearsed tells the steps that the commands were worded into.
func (r *Rehearsal) isRehearsed() func(api.Step) bool {
	worded := stepsOf(r.observed, r.commands)
	return func(step api.Step) bool { return slices.Contains(worded, step) }
}

func (r *Rehearsal) confirm(result *api.ObjectResult) {
	isRehearsed := r.isRehearsed()
	mark := func(steps []api.Step) (found bool) {
		for index := range steps {
			if isRehearsed(steps[index]) {
				steps[index].Trial, found = api.TrialSandbox, true
			}
		}
		return found
	}
	mark(result.Steps)
	for index, conflict := range result.Conflicts {
		result.Conflicts[index].Proven = mark(conflict.Steps) || conflict.Proven
	}
	for _, hazard := range result.Hazards {
		mark(hazard.Steps)
	}
}

// withdraw takes the commands out, and leaves the conflicts that rested on them to a review.
func (r *Rehearsal) withdraw(result *api.ObjectResult, failure string) {
	isRehearsed, why := r.isRehearsed(), message.Evidence{Detail: failure}
	instead := stepsOf(r.observed, []remedy{told(message.SettleByHand.With(why))})
	for index, conflict := range result.Conflicts {
		if slices.ContainsFunc(conflict.Steps, isRehearsed) || (conflict.Decision == api.DecisionForce && conflict.Effect == api.EffectBlocks) {
			conflict.Decision, conflict.ApprovedUntil, conflict.Proven, conflict.SuggestedRule = api.DecisionReview, "", false, ""
			conflict.Reason, conflict.Steps, conflict.Fix = conflict.Reason+" "+wording.Text(message.PlanFails, why), instead, wording.AsText(instead)
			result.Conflicts[index] = conflict
		}
	}
	for index, hazard := range result.Hazards {
		if slices.ContainsFunc(hazard.Steps, isRehearsed) {
			result.Hazards[index].Steps = instead
		}
	}
	if slices.ContainsFunc(result.Steps, isRehearsed) {
		result.Steps = instead
	}
}
