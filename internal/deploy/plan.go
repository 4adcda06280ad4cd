package deploy

import (
	"cmp"
	"slices"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// maxRepeats is how many findings of one object each get steps and evidence of their own, or the cost would grow by their square.
// Past it they share the first one's steps.
const maxRepeats = 50

// remedy is a step, with what its command does, so that a sandbox can do the same.
type remedy struct {
	message.Remedy
	write   *kube.Write
	deletes bool
}

func told(what message.Remedy) remedy { return remedy{Remedy: what} }

func (r remedy) acts() bool { return r.write != nil || r.deletes }

func stepsOf(o *observation, remedies []remedy) []api.Step {
	return wording.Steps(o.Unit.Context, seq.Map(remedies, func(r remedy) message.Remedy { return r.Remedy })...)
}

// plan gives each open conflict its remedies, of which release is the object's. It returns the edits that make all the cedes, if there are such.
func plan(o *observation, conflicts []*conflict, release []remedy) []api.Edit {
	cedes, reviews, forces := decided(conflicts, api.DecisionCede), decided(conflicts, api.DecisionReview), decided(conflicts, api.DecisionForce)
	ceding, edits := planCedes(o, cedes)
	questions := inquiries(reviews)
	for _, c := range seq.Where(conflicts, (*conflict).open) {
		c.SuggestedRule = suggestedRule(o, c)
		switch {
		case c.Decision == api.DecisionCede && len(cedes) > maxRepeats && c != cedes[0]:
			c.remedies = coveredBy(cedes[0].path)
		case c.Decision == api.DecisionCede:
			c.remedies = ceding
		case c.Decision == api.DecisionReview:
			c.remedies = slices.Concat(questions[c.inquiry.Action], keepLiveValue(o, c), []remedy{told(message.ShowOwners.With(o.evidence()))})
		case len(forces) > maxRepeats && c != forces[0] && len(release) > 0:
			c.remedies = []remedy{told(message.ForcedTogether.With(message.Evidence{Field: forces[0].Field}))}
		default:
			c.remedies = append(keepLiveValue(o, c), waysToForce(o, c, release, len(cedes) > 0, len(reviews) > 0)...)
		}
		c.reasons = append(c.reasons, c.caveat.With(o.evidence()), message.ManagersOwnWayOut.With(message.Evidence{Detail: c.manager.Remedy}))
	}
	return edits
}

func suggestedRule(o *observation, c *conflict) string {
	rule := api.Rule{Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name, Field: c.Field}
	switch {
	case c.Rule > 0 || c.Decision == api.DecisionReview:
		return ""
	case c.Decision == api.DecisionCede:
		rule.Action, rule.Reason = api.ActionCede, wording.Text(message.CedeRuleReason, evidenceOn(o, c))
	default:
		rule = forceRule(o, c)
	}
	return rule.String()
}

func forceRule(o *observation, c *conflict) api.Rule {
	return api.Rule{
		Action: api.ActionForce, Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name, Field: c.Field, Manager: c.Manager,
		Reason: wording.Text(message.TakeoverReason, evidenceOn(o, c)), Expires: o.Unit.Now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly),
	}
}

// inquiries asks each question once, about all the fields that raise it.
func inquiries(reviews []*conflict) map[message.Action][]remedy {
	questions := map[message.Action][]remedy{}
	for _, alike := range seq.Group(reviews, func(c *conflict) message.Action { return c.inquiry.Action }) {
		question := alike[0].inquiry
		question.Evidence.Names = seq.Set(seq.Map(alike, func(c *conflict) string { return cmp.Or(fields.Label(c.path), c.Field) }))
		question.Evidence.Might = !slices.ContainsFunc(alike, func(c *conflict) bool { return c.ValueState != api.ValueKnown || c.OwnershipOnly || c.Live == nil })
		if question.Action != (message.Action{}) {
			questions[question.Action] = []remedy{told(question)}
		}
	}
	return questions
}
