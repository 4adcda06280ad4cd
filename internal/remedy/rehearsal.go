package remedy

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Rehearsal is an object's commands and then its deploy, which no dry run can show together.
type Rehearsal struct {
	change   *model.Change
	probe    deploy.Probe
	commands []step
	// ceded leave the manifest and must keep their values. released are the conflicts that must be gone.
	ceded    []fields.Path
	released []model.Conflict
}

func (r *Rehearsal) addDispute(d *dispute, isReleased bool) {
	r.commands = append(r.commands, seq.Where(d.steps, step.writes)...)
	if d.decision == api.DecisionCede {
		r.ceded = append(r.ceded, d.Path)
	} else if isReleased {
		r.released = append(r.released, d.Conflict)
	}
}

func (r *Rehearsal) addHazard(found *finding.Finding, steps []step) {
	commands := seq.Where(steps, step.writes)
	r.commands = append(r.commands, commands...)
	if len(commands) > 0 && !found.IsHazard(api.HazardStaleOwner) {
		r.ceded = append(r.ceded, found.Field.Path())
	}
}

// orNil gives the rehearsal if the object's plan has a command that writes, and else nil.
func (r *Rehearsal) orNil() *Rehearsal {
	r.commands = seq.Unique(seq.Where(r.commands, step.writes), func(each step) string { return each.Evidence.Snippet })
	if len(r.commands) == 0 {
		return nil
	}
	return r
}

// Rehearse runs the rehearsals, which are by the position of their object, in the engine's sandbox.
// It gives new advice for those objects, and names the ones whose copies were too inexact to tell.
func Rehearse(
	ctx context.Context, engine *deploy.Engine, run finding.Run, rehearsals map[int]*Rehearsal,
) (advice map[*finding.Finding]finding.Advice, untried []string) {
	var lock sync.Mutex
	advice = map[*finding.Finding]finding.Advice{}
	sandbox, atOnce := engine.Stage()
	// An object that is defined twice has one copy.
	titleOf := func(index int) string { return run.Objects[index].Title() }
	groups := seq.Group(slices.Sorted(maps.Keys(rehearsals)), titleOf)
	seq.Parallel(groups, atOnce, func(_ int, positions []int) {
		for _, index := range positions {
			r, object := rehearsals[index], run.Objects[index]
			failure, wasTried := r.run(ctx, sandbox)
			lock.Lock()
			if wasTried {
				maps.Copy(advice, r.adviceAfter(run, object, failure))
			} else {
				untried = append(untried, object.Title())
			}
			lock.Unlock()
		}
	})
	return advice, seq.Set(untried)
}

// run tries the commands and then the deploy in the sandbox. It gives no failure if the plan works.
func (r *Rehearsal) run(ctx context.Context, sandbox *kube.Writer) (failure []message.Reason, wasTried bool) {
	if sandbox == nil { // the run is being stopped
		return nil, false
	}
	c := r.change
	read := func() *unstructured.Unstructured {
		object, _ := sandbox.Read(ctx, c.Ref).Object(c.Ref) // without it, nothing is tried
		return object
	}
	before := read()
	if before == nil || !managedfields.EntriesOf(before).Same(managedfields.EntriesOf(r.probe.Original(c))) {
		return nil, false
	}
	for _, command := range r.commands {
		var err error
		if command.deletes {
			err = sandbox.Delete(ctx, c.Ref)
		} else {
			err = sandbox.Write(ctx, c.Ref, forCopy(*command.write, before)).Err
		}
		if err != nil {
			refusal := message.CommandRefused.With(message.Evidence{Because: message.Given(r.probe.Quote(ctx, c, err))})
			return message.Given(refusal), kube.StatusOf(err).Code != 0 && ctx.Err() == nil
		}
		if command.deletes && read() != nil { // a finalizer waits for a controller
			return nil, false
		}
	}
	return r.deploy(ctx, sandbox, before, read())
}

// deploy may force what the plan does not claim to settle: what the deployer takes by itself, and what is under review.
func (r *Rehearsal) deploy(
	ctx context.Context, sandbox *kube.Writer, before, prepared *unstructured.Unstructured,
) (failure []message.Reason, wasTried bool) {
	c := r.change
	answer, claims := r.probe.Redeploy(ctx, sandbox, c, prepared, r.ceded)
	remaining := seq.Pick(claims, func(claim deploy.Claim) (string, bool) {
		return claim.Field, slices.ContainsFunc(r.released, func(conflict model.Conflict) bool {
			return conflict.Printed == claim.Field && conflict.Owner.Manager == claim.Owner.Manager
		})
	})
	after, err := answer.Object(c.Ref)
	lost := seq.Where(r.ceded, func(path fields.Path) bool {
		return !fields.Equal(fields.At(before, path), fields.At(after, path))
	})
	switch {
	case len(remaining) > 0:
		return message.Given(message.StillConflicts.With(message.Evidence{Names: remaining})), true
	case err != nil:
		// What the cluster accepted, a sandbox may refuse for want of its webhooks or its version.
		problem := r.probe.Classify(ctx, c, err)
		return problem.Reasons(), c.Refusal != nil && problem.Status == api.StatusRejected
	case len(lost) > 0:
		return message.Given(message.LosesValue.With(message.Evidence{Names: c.Sensitive.Names(lost)})), true
	}
	return nil, true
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

func (r *Rehearsal) hasRun(remedy message.Remedy) bool {
	return slices.ContainsFunc(r.commands, func(command step) bool {
		return command.Action == remedy.Action && command.Evidence.Snippet == remedy.Evidence.Snippet
	})
}

// adviceAfter marks the commands as tried. After a failure it takes them out instead,
// and leaves the conflicts that rested on them to a review.
func (r *Rehearsal) adviceAfter(
	run finding.Run, object finding.Object, failure []message.Reason,
) map[*finding.Finding]finding.Advice {
	revised := map[*finding.Finding]finding.Advice{}
	for _, found := range slices.Concat(object.Findings, object.Suspected) {
		advice := run.Advice[found]
		hasCommand := slices.ContainsFunc(advice.Steps, r.hasRun)
		isBlockedForce := advice.Decision == api.DecisionForce && found.Code == string(api.EffectBlocks)
		switch {
		case failure == nil && hasCommand:
			revised[found] = r.confirmed(advice)
		case failure != nil && (hasCommand || isBlockedForce):
			revised[found] = withdrawn(found, advice, failure)
		}
	}
	return revised
}

func (r *Rehearsal) confirmed(advice finding.Advice) finding.Advice {
	advice.Proven = true
	advice.Steps = seq.Map(advice.Steps, func(remedy message.Remedy) message.Remedy {
		if r.hasRun(remedy) {
			remedy.Trial = api.TrialSandbox
		}
		return remedy
	})
	return advice
}

func withdrawn(found *finding.Finding, advice finding.Advice, failure []message.Reason) finding.Advice {
	why := message.Evidence{Because: failure}
	advice.Steps = []message.Remedy{message.SettleByHand.With(why)}
	if found.Sort == finding.SortConflict {
		advice.Decision, advice.ApprovedUntil, advice.Proven, advice.SuggestedRule = api.DecisionReview, "", false, nil
		advice.Reasons = append(slices.Clip(advice.Reasons), message.PlanFails.With(why))
	}
	return advice
}
