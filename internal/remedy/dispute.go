package remedy

import (
	"slices"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxRepeats is how many findings of one object each get steps of their own, or the cost would grow by their square.
// Past it they share the first one's steps.
const maxRepeats = 50

// dispute is an open conflict while its advice is being tried and planned.
type dispute struct {
	model.Conflict
	found *finding.Finding

	decision      api.Decision
	approvedUntil string
	reasons       []message.Reason
	question      message.Remedy
	caveat        message.Code
	proven        bool
	// omittable is set when the field can simply leave the manifest.
	omittable bool
	steps     []step
}

func newDispute(conflict model.Conflict, found *finding.Finding) *dispute {
	return &dispute{
		Conflict: conflict, found: found, reasons: slices.Clip(found.Reasons), caveat: conflict.Caveat,
		decision: found.Conflict.Decision, approvedUntil: found.Conflict.ApprovedUntil,
		question: found.Conflict.Question,
	}
}

func (a *advisor) decided(decision api.Decision) []*dispute {
	return seq.Where(a.disputes, func(d *dispute) bool { return d.decision == decision })
}

func pathsOf(disputes []*dispute) []fields.Path {
	return fields.Outermost(seq.Map(disputes, func(d *dispute) fields.Path { return d.Path }))
}

// hasHiddenField is true if the name of a disputed field may come from a Secret.
// The disputes share their steps, and any of those would spell it.
func (a *advisor) hasHiddenField() bool {
	return slices.ContainsFunc(a.disputes, func(d *dispute) bool { return d.found.Field.IsHidden() })
}

// planDisputes gives each dispute its steps. It returns the edits that make all the cedes, if there are such.
func (a *advisor) planDisputes(handover []step) []api.Edit {
	if a.hasHiddenField() {
		return nil
	}
	cedes, reviews, forces := a.decided(api.DecisionCede), a.decided(api.DecisionReview), a.decided(api.DecisionForce)
	ceding, edits := a.planCedes(cedes)
	questions := questionsOf(reviews)
	for _, d := range a.disputes {
		switch {
		case d.decision == api.DecisionCede && len(cedes) > maxRepeats && d != cedes[0]:
			d.steps = cededWith(cedes[0].found.Field)
		case d.decision == api.DecisionCede:
			d.steps = ceding
		case d.decision == api.DecisionReview:
			showOwners := manual(message.ShowOwners.With(a.Evidence()))
			d.steps = slices.Concat(questions[d.question.Action], a.keepLiveValue(d), []step{showOwners})
		case len(forces) > maxRepeats && d != forces[0] && len(handover) > 0:
			first := message.Evidence{Field: forces[0].found.Field.String()}
			d.steps = []step{manual(message.ForcedTogether.With(first))}
		default:
			d.steps = append(a.keepLiveValue(d), a.waysToForce(d, handover, len(cedes) > 0, len(reviews) > 0)...)
		}
	}
	return edits
}

func (a *advisor) adviceOn(d *dispute, edits []api.Edit) finding.Advice {
	ownWayOut := message.ManagersOwnWayOut.With(message.Evidence{Detail: d.Manager.Remedy})
	advice := finding.Advice{
		Steps:    remediesOf(d.steps),
		Reasons:  message.Given(append(d.reasons, d.caveat.With(a.Evidence()), ownWayOut)...),
		Decision: d.decision, Proven: d.proven, ApprovedUntil: d.approvedUntil, SuggestedRule: a.suggestedRule(d),
	}
	if d.decision == api.DecisionCede {
		advice.Edits.InOwnFile = edits
	}
	return advice
}

func (a *advisor) suggestedRule(d *dispute) *message.Reason {
	switch {
	case d.found.Conflict.Rule > 0 || d.decision == api.DecisionReview || d.found.Field.IsHidden():
		return nil
	case d.decision == api.DecisionForce:
		return new(message.RuleToAdd.With(a.forceRule(d)))
	}
	why := message.CedeRuleReason.With(analyze.EvidenceOn(a.Change, d.found))
	return new(message.RuleToAdd.With(message.Evidence{Rule: a.ruleOn(d, api.ActionCede), Because: message.Given(why)}))
}

func (a *advisor) ruleOn(d *dispute, action api.Action) api.Rule {
	return api.Rule{
		Action: action,
		Kind:   a.Ref.Kind, Namespace: a.Ref.Namespace, Name: analyze.PlaceOf(a.Change).Name,
		Field: d.found.Field.String(),
	}
}

// forceRule is the evidence of a rule that approves the takeover for a while.
func (a *advisor) forceRule(d *dispute) message.Evidence {
	evidence := analyze.EvidenceOn(a.Change, d.found)
	evidence.Because = message.Given(message.TakeoverReason.With(evidence))
	evidence.Rule = a.ruleOn(d, api.ActionForce)
	evidence.Rule.Manager = d.Owner.Manager
	evidence.Rule.Expires = a.Unit.Now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly)
	return evidence
}

// questionsOf asks each question once, about all the fields that raise it.
func questionsOf(reviews []*dispute) map[message.Action][]step {
	cannotBeCopied := func(d *dispute) bool { return d.OwnershipOnly || d.Values.Live.Content() == nil }
	questions := map[message.Action][]step{}
	for _, alike := range seq.Group(reviews, func(d *dispute) message.Action { return d.question.Action }) {
		question := alike[0].question
		question.Evidence.Names = seq.Set(seq.Map(alike, func(d *dispute) string { return d.found.Field.Label() }))
		question.Evidence.Might = !slices.ContainsFunc(alike, cannotBeCopied)
		if question.Action.Code != "" {
			questions[question.Action] = []step{manual(question)}
		}
	}
	return questions
}
