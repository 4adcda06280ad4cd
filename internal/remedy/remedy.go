// Package remedy says what to do about each finding. It puts its advice to the server before it gives it:
// with dry runs, and for a command that writes, with a rehearsal in a sandbox.
package remedy

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Remedies are those of one object.
type Remedies struct {
	Advice map[*finding.Finding]finding.Advice
	// Untried is set when the copy of the object was too inexact to rehearse its commands.
	// NoSandbox is why there was no copy at all.
	Untried   bool
	NoSandbox error
	// Cede is nil unless all its cedes are proven, so that an edit of the repository can make them.
	Cede *edit.Cede
}

// advisor works on one object.
type advisor struct {
	*model.Change
	tool  deployer.Deployer
	probe deploy.Probe
	text  func() *render.Text
	// disputes are the conflicts that the deployer does not handle by itself.
	disputes []*dispute
	// blockers are the Change's, unless the cedes end the clash. cededAway is set when they end the refusal.
	blockers  []fields.Path
	cededAway bool
	// rehearses is false where the plan's commands will not be shown.
	rehearses bool
}

// For gives the advice on the findings of a change. With rehearses, it really runs its commands in a sandbox.
func For(
	ctx context.Context, tool deployer.Deployer, probe deploy.Probe, c *model.Change, object finding.Object,
	rehearses bool,
) Remedies {
	if len(object.Findings)+len(object.Suspected) == 0 || c.Sent == nil {
		return Remedies{}
	}
	a := newAdvisor(tool, probe, c, object)
	a.rehearses = rehearses
	if !c.Unit.Drift { // a scan has no merge to plan for
		a.try(ctx)
	}
	return a.advise(ctx, object)
}

func newAdvisor(tool deployer.Deployer, probe deploy.Probe, c *model.Change, object finding.Object) *advisor {
	a := &advisor{Change: c, tool: tool, probe: probe, blockers: c.Blockers}
	a.text = sync.OnceValue(func() *render.Text { return render.TextOf(c.Object) })
	for index, found := range object.Of(finding.SortConflict) {
		if found.IsOpen() {
			a.disputes = append(a.disputes, newDispute(c.Conflicts[index], found))
		}
	}
	return a
}

func (a *advisor) advise(ctx context.Context, object finding.Object) Remedies {
	advice := map[*finding.Finding]finding.Advice{}
	for _, conflict := range object.Of(finding.SortConflict) {
		isProven := !conflict.IsOpen() && a.After != nil
		advice[conflict] = finding.Advice{
			Decision: conflict.Conflict.Decision, ApprovedUntil: conflict.Conflict.ApprovedUntil, Proven: isProven,
		}
	}
	if a.Unit.Drift {
		return Remedies{Advice: advice}
	}

	handover := a.handOverOwnership(ctx)
	edits := a.planDisputes(handover)
	rehearsal := &rehearsal{change: a.Change, probe: a.probe}
	for _, d := range a.disputes {
		advice[d.found] = a.adviceOn(d, edits)
		rehearsal.addDispute(d, a.isReleasable(d))
	}
	hazards := slices.Concat(object.Of(finding.SortHazard), object.Suspected)
	for index, steps := range a.stepsForHazards(hazards, handover) {
		advice[hazards[index]] = finding.Advice{Steps: remediesOf(steps)}
		rehearsal.addHazard(hazards[index], steps)
	}
	if problem := object.Problem(); problem != nil {
		blockers, steps := a.wayOut(ctx, handover)
		advice[problem] = finding.Advice{Steps: remediesOf(steps), Blockers: blockers, Reasons: a.reasonsAfterTrial()}
		rehearsal.commands = slices.Concat(steps, rehearsal.commands)
	}
	remedies := Remedies{Advice: advice, Cede: a.provenCede()}
	if a.rehearses {
		rehearsal.rehearse(ctx, object, &remedies)
	}
	return remedies
}

// step is a remedy, with what its command does, so that a sandbox can do the same.
type step struct {
	message.Remedy
	write   *kube.Write
	deletes bool
}

// manual is a step that a person takes, with no command that we could try.
func manual(remedy message.Remedy) step { return step{Remedy: remedy} }

func (s step) writes() bool { return s.write != nil || s.deletes }

func remediesOf(steps []step) []message.Remedy {
	return seq.Map(steps, func(each step) message.Remedy { return each.Remedy })
}

func patching(action message.Action, evidence message.Evidence, patch []fields.Operation) step {
	evidence.Snippet = fields.JSON(patch)
	write := &kube.Write{Manager: "kubectl-patch", Patch: types.JSONPatchType, Body: patch}
	return step{Remedy: action.With(evidence), write: write}
}
