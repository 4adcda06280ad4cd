package remedy

import (
	"context"
	"maps"
	"regexp"
	"slices"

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

// rehearsal is an object's commands and then its deploy, which no dry run can show together.
type rehearsal struct {
	change   *model.Change
	probe    deploy.Probe
	commands []step
	// ceded leave the manifest and must keep their values. released are the conflicts that must be gone.
	ceded    []fields.Path
	released []model.Conflict
}

func (r *rehearsal) addDispute(d *dispute, isReleased bool) {
	r.commands = append(r.commands, seq.Where(d.steps, step.writes)...)
	if d.decision == api.DecisionCede {
		r.ceded = append(r.ceded, d.Path)
	} else if isReleased {
		r.released = append(r.released, d.Conflict)
	}
}

func (r *rehearsal) addHazard(found *finding.Finding, steps []step) {
	commands := seq.Where(steps, step.writes)
	r.commands = append(r.commands, commands...)
	if len(commands) > 0 && !found.IsHazard(api.HazardStaleOwner) {
		r.ceded = append(r.ceded, found.Field.Path())
	}
}

// rehearse really runs the commands, if there are any, and revises the advice by what they did.
func (r *rehearsal) rehearse(ctx context.Context, object finding.Object, remedies *Remedies) {
	r.commands = seq.Unique(seq.Where(r.commands, step.writes), func(each step) string { return each.Evidence.Snippet })
	if len(r.commands) == 0 || ctx.Err() != nil {
		return
	}
	copied, err := r.probe.Copy(ctx, r.change)
	if err != nil {
		remedies.NoSandbox = err
		return
	}
	failure, wasTried := r.run(ctx, copied)
	if wasTried {
		maps.Copy(remedies.Advice, r.adviceAfter(remedies.Advice, object, failure))
	}
	remedies.Untried = !wasTried
}

// run tries the commands and then the deploy. It gives no failure if the plan works.
func (r *rehearsal) run(ctx context.Context, copied *deploy.Copy) (failure []message.Reason, wasTried bool) {
	c, before := r.change, copied.Object
	if before == nil || !managedfields.EntriesOf(before).Same(managedfields.EntriesOf(r.probe.Original(c))) {
		return nil, false
	}
	for _, command := range r.commands {
		var err error
		if command.deletes {
			err = copied.Delete(ctx)
		} else {
			err = copied.Write(ctx, forCopy(*command.write, before))
		}
		if err != nil {
			refusal := message.CommandRefused.With(message.Evidence{Because: message.Given(r.probe.Quote(ctx, c, err))})
			return message.Given(refusal), kube.StatusOf(err).Code != 0 && ctx.Err() == nil
		}
	}
	return r.judge(before, copied.Deploy(ctx, r.ceded))
}

// judge lets the deploy force what the plan does not claim to settle: what the deployer takes by itself,
// and what is under review.
func (r *rehearsal) judge(
	before *unstructured.Unstructured, tried deploy.Trial,
) (failure []message.Reason, wasTried bool) {
	c := r.change
	remaining := seq.Pick(tried.Claims, func(claim managedfields.Claim) (string, bool) {
		return claim.Field, slices.ContainsFunc(r.released, func(conflict model.Conflict) bool {
			return conflict.Printed == claim.Field && conflict.Owner.Manager == claim.Owner.Manager
		})
	})
	lost := seq.Where(r.ceded, func(path fields.Path) bool {
		return !fields.Equal(fields.At(before, path), fields.At(tried.After, path))
	})
	switch {
	case len(remaining) > 0:
		return message.Given(message.StillConflicts.With(message.Evidence{Names: remaining})), true
	case tried.Failure != nil:
		// What the cluster accepted, a sandbox may refuse for want of its webhooks or its version.
		return tried.Failure.Reasons(), c.Refusal != nil && tried.Failure.Status == api.StatusRejected
	case len(lost) > 0:
		return message.Given(message.LosesValue.With(message.Evidence{Names: c.Sensitive.Names(lost)})), true
	}
	return nil, true
}

var stamps = regexp.MustCompile(`^/metadata/(generation|resourceVersion|managedFields/\d+/time)$`)

func testsStamp(each fields.Operation) bool {
	return each.Op == "test" && stamps.MatchString(each.Path)
}

// forCopy gives a patch's tests the copy's own versions and times, which no replay or seed keeps.
func forCopy(write kube.Write, copied *unstructured.Unstructured) kube.Write {
	if patch, isJSONPatch := write.Body.([]fields.Operation); isJSONPatch {
		write.Body = seq.Map(patch, func(each fields.Operation) fields.Operation {
			if testsStamp(each) {
				return fields.Test(each.Path, fields.At(copied, fields.AtPointer(copied.Object, each.Path)))
			}
			return each
		})
	}
	return write
}

func (r *rehearsal) hasRun(remedy message.Remedy) bool {
	return slices.ContainsFunc(r.commands, func(command step) bool {
		return command.Action == remedy.Action && command.Evidence.Snippet == remedy.Evidence.Snippet
	})
}

// adviceAfter marks the commands as tried. After a failure it takes them out instead,
// and leaves the conflicts that rested on them to a review.
func (r *rehearsal) adviceAfter(
	given map[*finding.Finding]finding.Advice, object finding.Object, failure []message.Reason,
) map[*finding.Finding]finding.Advice {
	revised := map[*finding.Finding]finding.Advice{}
	for _, found := range slices.Concat(object.Findings, object.Suspected) {
		advice := given[found]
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

func (r *rehearsal) confirmed(advice finding.Advice) finding.Advice {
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
