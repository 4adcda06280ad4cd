package wording

import (
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Result words a run that has been judged. It is the one place where a check's, a scan's or an audit's result is made.
func Result(run finding.Run, judgement verdict.Judgement, guard *redact.Guard) *api.Result {
	w := writer{run: run, judgement: judgement, contexts: map[string]string{}}
	result := &api.Result{
		SchemaVersion: api.SchemaVersion, Command: run.Command,
		Verdict: judgement.Verdict, ValidatedOnly: judgement.ValidatedOnly,
		Remarks: Each(run.Remarks...), Notes: Each(run.Notes...), SuggestedRules: rulesOf(judgement.SuggestedRules),
		Targets: []api.Target{}, Objects: []api.ObjectResult{},
	}
	for _, target := range run.Targets {
		worded := target.Target
		worded.Notes, w.contexts[target.Name] = Each(target.Notes...), target.Context
		result.Targets = append(result.Targets, worded)
	}
	for index := range run.Objects {
		result.Objects = append(result.Objects, w.object(index))
		result.Images = append(result.Images, imagesOf(run.Objects[index])...)
	}
	for index := range run.Deletions {
		result.Deletions = append(result.Deletions, w.deletion(index))
	}
	for _, found := range run.LeftOut {
		worded := Omission(*found.Omission)
		worded.AcceptedBy, worded.Fails = judgement.AcceptedBy[found], judgement.Failing.Has(found)
		result.LeftOut = append(result.LeftOut, worded)
	}
	backstop{guard}.result(result)
	if run.Command != api.CommandAudit { // an audit has a plan for each namespace
		result.Plan = PlanOf(result).Steps
	}
	return result
}

// Failure is the result of a run that could not start. It keeps an earlier "Passed" from standing.
func Failure(command api.Command, cause error, guard *redact.Guard) *api.Result {
	text := strings.Join(strings.Fields(guard.Text(Explain(cause))), " ")
	run := finding.Run{Command: command, Notes: message.Given(Verbatim(escape.Code(text)))}
	return Result(run, verdict.Judgement{}.Abandoned(), guard)
}

// Verbatim passes on a sentence that has been worded before.
func Verbatim(sentence string) message.Reason {
	return message.Verbatim.With(message.Evidence{Detail: sentence})
}

// Rejudge gives a stored report another gate's verdict, and the rules to suggest with it.
func Rejudge(gate verdict.Gate, result *api.Result) {
	result.SuggestedRules = rulesOf(gate.Rejudge(result, time.Now()))
}

func rulesOf(rules []message.Reason) []string { return seq.Unique(Each(rules...), strings.Clone) }

// Omission words an omission that no gate has judged.
func Omission(o message.Omission) api.Omission {
	return api.Omission{
		Target: o.Target, Cause: o.Cause, File: o.File, Line: o.Line,
		Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Message: Say(o.Reason),
		Changed: o.Changed, Untouched: o.Untouched, Edited: o.Edited, OnRequest: o.OnRequest,
	}
}

type writer struct {
	run       finding.Run
	judgement verdict.Judgement
	// contexts are what commands call each target's cluster.
	contexts map[string]string
}

func (w writer) object(index int) api.ObjectResult {
	o := w.run.Objects[index]
	edits, steps := w.run.EditsOf(o), stepsFor(o.Place, w.contexts[o.Target])
	worded := api.ObjectResult{
		Target: o.Target, APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name,
		File: o.File, Line: o.Line, Status: o.Status, Cause: o.Cause, Rule: o.ExcludedBy,
		InCluster: o.InCluster, Untouched: o.Untouched, Existing: verdict.HasOnlyOlder(w.run, o),
		HoldsUp: w.judgement.HoldingUp.Has(index), Fails: w.judgement.FailingObjects.Has(index),
		NoCRD: o.NoCRD, EditedAt: o.EditedAt, Effects: effectsOf(o.Effects),
		Warnings: seq.Set(Each(o.Warnings...)),
		Edits:    edits.InOwnFile, SharedWith: edits.SharedWith, Rewrites: edits.Elsewhere,
	}
	if o.Inexact != nil {
		worded.Inexact, worded.InexactReason = true, Say(*o.Inexact)
	}
	for _, found := range o.Findings {
		switch advice := w.run.Advice[found]; found.Sort {
		case finding.SortProblem:
			worded.Message, worded.MessageLine = w.reasons(found), w.run.LineOf(found)
			worded.Blockers, worded.Steps = advice.Blockers, steps(advice.Steps)
			worded.AcceptedBy = w.judgement.AcceptedBy[found]
		case finding.SortAdmission:
			worded.NotSentTo = append(worded.NotSentTo, api.AdmissionCheck{
				Cause: api.Cause(found.Code), Name: found.Name, AcceptedBy: w.judgement.AcceptedBy[found],
			})
		case finding.SortConflict:
			worded.Conflicts = append(worded.Conflicts, w.conflict(found, steps))
		case finding.SortHazard:
			worded.Hazards = append(worded.Hazards, w.hazard(found, steps))
		case finding.SortDrift:
			worded.Changes = append(worded.Changes, w.drift(found))
		}
	}
	if check := w.judgement.Unanswered(o); check != nil {
		worded.Status, worded.Cause, worded.Message = api.StatusUnchecked, api.Cause(check.Code), worded.InexactReason
	}
	return worded
}

// stepWriter words the steps for one object.
type stepWriter func([]message.Remedy) []api.Step

// stepsFor leaves out the commands of an object whose name is hidden, since each would spell it.
func stepsFor(place finding.Place, context string) stepWriter {
	return func(remedies []message.Remedy) []api.Step {
		steps := Steps(context, remedies...)
		if place.IsNameHidden {
			return seq.Where(steps, func(step api.Step) bool { return step.Code == "" })
		}
		return steps
	}
}

// reasons are the advice's where a trial has had more to say, and else the finding's own.
func (w writer) reasons(found *finding.Finding) string {
	if tried := w.run.Advice[found].Reasons; len(tried) > 0 {
		return Join(tried...)
	}
	return Join(found.Reasons...)
}

func (w writer) conflict(found *finding.Finding, steps stepWriter) api.Conflict {
	advice, owner, evidence := w.run.Advice[found], found.Owner, found.Conflict
	worded := api.Conflict{
		Field: found.Field.String(), Line: w.run.LineOf(found), Values: valuesOf(found),
		Manager: owner.Manager, Operation: owner.Operation, Subresource: owner.Subresource, Time: owner.Time,
		Owner: owner.Description, OwnerClass: string(owner.Class), OwnershipOnly: evidence.OwnershipOnly,
		Effect: api.Effect(found.Code), Decision: advice.Decision, Proven: advice.Proven,
		Reason: w.reasons(found), Evidence: Each(evidence.Clues...), Steps: steps(advice.Steps),
		Rule: evidence.Rule, ApprovedUntil: advice.ApprovedUntil,
		AcceptedBy: w.judgement.AcceptedBy[found], Existing: w.run.Older.Has(found),
	}
	worded.Fix = AsText(worded.Steps)
	if evidence.IsOtherVersion {
		worded.OwnerAPIVersion = owner.APIVersion
	}
	if advice.SuggestedRule != nil {
		worded.SuggestedRule = Say(*advice.SuggestedRule)
	}
	return worded
}

func valuesOf(found *finding.Finding) api.Values {
	if found.Values == nil {
		return api.Values{}
	}
	live, proposed := found.Values.Live, found.Values.Proposed
	return api.Values{
		Live: live.Content(), Proposed: proposed.Content(), ValueState: live.State(),
		ProposedUnknown: found.Conflict != nil && found.Conflict.ProposedUnknown,
	}
}

func (w writer) hazard(found *finding.Finding, steps stepWriter) api.Hazard {
	worded := api.Hazard{
		Code: api.HazardCode(found.Code), Field: found.Field.String(), Line: w.run.LineOf(found),
		Message: w.reasons(found), Steps: steps(w.run.Advice[found].Steps),
		Manager: found.Owner.Manager, Owner: found.Owner.Description, Existing: w.run.Older.Has(found),
		AcceptedBy: w.judgement.AcceptedBy[found], Fails: w.judgement.Failing.Has(found),
	}
	if unit := found.Unit; unit.Name != "" {
		worded.With = &api.Unit{Kind: unit.Kind, Namespace: unit.Namespace, Name: unit.Name}
	}
	return worded
}

func (w writer) drift(found *finding.Finding) api.Change {
	return api.Change{
		Type: api.ChangeType(found.Code), Values: valuesOf(found),
		Field: found.Field.String(), Line: w.run.LineOf(found),
		Manager: found.Owner.Manager, Owner: found.Owner.Description, Time: found.Owner.Time,
		NextDeploy: found.Drift.NextDeploy, Uncertain: found.Drift.Uncertain,
	}
}

func (w writer) deletion(index int) api.Deletion {
	d := w.run.Deletions[index]
	steps := stepsFor(d.Place, d.Context)
	worded := api.Deletion{
		Target: d.Target, APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, File: d.File,
		Fate: d.Fate, Reason: Join(d.Reasons...), To: d.To, Steps: steps(d.Steps),
		Rule: d.ExcludedBy, Existing: d.IsOlder, Fails: w.judgement.FailingDeletions.Has(index),
		Marks: mapped(d.Marks, mark), Body: bodyOf(d.Body),
	}
	for _, found := range d.Hazards {
		worded.Hazards = append(worded.Hazards, w.hazard(found, steps))
	}
	return worded
}
