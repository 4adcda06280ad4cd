package flow

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// secondPass examines again, in a sandbox, the objects that need part of the same change to be really applied first.
// It also returns the engine on which the unit's objects can be examined from now on.
func (t *task) secondPass(
	ctx context.Context, engine *deploy.Engine, u *model.Unit, first examined,
) (examined, *deploy.Engine) {
	waits := func(index int) bool { return first.Objects[index].Cause.NeedsSandbox() }
	waiting, positions := u.Narrow(waits)
	if len(positions) == 0 {
		return first, engine
	}
	waiting.Redefined = nil // the sandbox gets the new CRDs
	request := cluster.Request{Unit: u, Staged: true, Foundations: foundationsFor(u, first.Objects, waits)}
	if t.connection.Mode == cluster.Live { // the other objects are checked on the cluster itself
		request.Unit = waiting
	}
	var second examined
	staged, err := t.engine(request)
	if err == nil {
		second, err = examine(ctx, staged, waiting, withAdvice, t.observe)
	}

	both := examined{Run: finding.Join(first.Command, first.Run), remedies: slices.Clone(first.remedies)}
	maps.Copy(both.Advice, second.Advice)
	for index, position := range positions {
		object := first.Objects[position]
		because := object.Problem().Reasons
		switch {
		case err != nil:
			object = withReason(object, message.SandboxFailed.With(message.Evidence{Then: because, Err: err}))
		case second.Objects[index].Cause.NeedsSandbox():
			object = withReason(object, message.SandboxRefused.With(message.Evidence{Because: because}))
		default:
			// Only the first pass had all the unit's objects to compare.
			object = withoutUnitHazards(second, index).With(first.ofUnit[position]...)
			both.remedies[position] = second.remedies[index]
		}
		both.Objects[position] = object
	}

	switch {
	case err != nil:
	case t.connection.Mode != cluster.Live:
		return both, staged // the sandbox is no longer as the first engine knew it
	case ctx.Err() == nil:
		used := message.UsedSandbox.With(message.Evidence{Count: len(positions)})
		both.Run = withTargetNotes(both.Run, slices.Concat([]message.Reason{used}, t.connection.VersionNotes())...)
		both.LeftOut = append(both.LeftOut, seq.Map(t.connection.Unenforced(waiting), finding.OfOmission)...)
	}
	return both, engine
}

// withReason gives an object that stays unchecked for another reason.
func withReason(object finding.Object, reason message.Reason) finding.Object {
	earlier := object.Problem()
	problem := &finding.Finding{Sort: finding.SortProblem, Code: earlier.Code, Reasons: message.Given(reason)}
	others := seq.Where(object.Findings, func(found *finding.Finding) bool { return found != earlier })
	object.Findings = append([]*finding.Finding{problem}, others...)
	return object
}

func withoutUnitHazards(found examined, index int) finding.Object {
	object := found.Objects[index]
	object.Findings = seq.Where(object.Findings, func(each *finding.Finding) bool {
		return !slices.Contains(found.ofUnit[index], each)
	})
	return object
}

// withTargetNotes gives the run of one unit with more notes on its target.
func withTargetNotes(found finding.Run, notes ...message.Reason) finding.Run {
	target := found.Targets[0]
	target.Notes = slices.Concat(target.Notes, notes)
	found.Targets = []finding.Target{target}
	return found
}

// foundationsFor gives the change's Namespaces and CRDs that the chosen objects use, and that can be applied.
func foundationsFor(u *model.Unit, objects []finding.Object, chosen func(index int) bool) []*unstructured.Unstructured {
	using, _ := u.Narrow(chosen)
	usable, _ := u.Narrow(func(index int) bool { return !chosen(index) && objects[index].Status != api.StatusRejected })
	return u.Foundations(using.Objects, slices.Concat(usable.Objects, u.Related))
}

// rehearsed really runs, in a sandbox, the commands of the unit's plan and then its deploy.
// A unit without any costs nothing.
func (t *task) rehearsed(ctx context.Context, u *model.Unit, found examined) finding.Run {
	rehearsals := map[int]*remedy.Rehearsal{}
	for index, remedies := range found.remedies {
		if remedies.Rehearsal != nil {
			rehearsals[index] = remedies.Rehearsal
		}
	}
	if len(rehearsals) == 0 || ctx.Err() != nil {
		return found.Run
	}
	hasCommands := func(index int) bool { return rehearsals[index] != nil }
	staged, _ := u.Narrow(hasCommands)
	stage, err := t.engine(cluster.Request{
		Unit: staged, Staged: true, Writes: true, Foundations: foundationsFor(u, found.Objects, hasCommands),
	})
	if err != nil {
		return withTargetNotes(found.Run, message.NoSandbox.With(message.Evidence{Err: err}))
	}
	advice, untried := remedy.Rehearse(ctx, stage, found.Run, rehearsals)
	tried := finding.Join(found.Command, found.Run, finding.Run{Advice: advice})
	if len(untried) > 0 {
		return withTargetNotes(tried, message.PlanUntried.With(message.Evidence{Names: untried}))
	}
	return tried
}
