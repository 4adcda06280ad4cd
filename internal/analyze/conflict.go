package analyze

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Conflicts has a finding for each of the change's conflicts, in their order.
// An open one says whose the field should be.
func Conflicts(c *model.Change) []*finding.Finding {
	judgements := seq.Map(c.Conflicts, func(conflict model.Conflict) *judgement { return judge(c, conflict) })
	open := seq.Where(judgements, func(each *judgement) bool { return each.IsOpen() })
	for _, coOwners := range seq.Group(open, func(each *judgement) string { return each.Printed }) {
		reconcile(coOwners)
	}
	return seq.Map(judgements, func(each *judgement) *finding.Finding {
		return &finding.Finding{
			Sort: finding.SortConflict, Code: string(each.Effect), Field: each.field, Line: c.LineOf(each.Path),
			Reasons: message.Given(each.reason), Owner: each.owner, Values: &each.Values, Conflict: &each.outcome,
		}
	})
}

// EvidenceOn has the facts about a conflict that most messages use.
func EvidenceOn(c *model.Change, conflict *finding.Finding) message.Evidence {
	return evidenceOn(c, conflict.Field, conflict.Owner)
}

func evidenceOn(c *model.Change, field redact.Field, owner finding.Owner) message.Evidence {
	evidence := c.Evidence()
	evidence.Field, evidence.Manager, evidence.Owner = field.String(), owner.Manager, owner.Description
	return evidence
}

// judgement is a conflict that is being decided: by the evidence, the rules, and the field's other owners.
type judgement struct {
	model.Conflict
	field   redact.Field
	owner   finding.Owner
	reason  message.Reason
	outcome finding.Conflict
}

func newJudgement(c *model.Change, conflict model.Conflict) *judgement {
	return &judgement{
		Conflict: conflict, field: c.Sensitive.Printed(conflict.Printed, conflict.Path),
		owner: finding.Owner{
			Owner: conflict.Owner, Time: conflict.Time,
			Description: conflict.Manager.Description, Class: conflict.Manager.Class,
		},
		outcome: finding.Conflict{
			OwnershipOnly: conflict.OwnershipOnly, IsOtherVersion: conflict.IsOtherVersion,
			ProposedUnknown: conflict.ProposedUnknown,
		},
	}
}

func judge(c *model.Change, conflict model.Conflict) *judgement {
	j := newJudgement(c, conflict)
	evidence := evidenceOn(c, j.field, j.owner)
	switch {
	case conflict.LeftAlone:
		j.follow(cede(conflict.Handling), evidence)
	case !conflict.IsOpen():
		j.follow(force(conflict.Handling), evidence)
	default:
		found := gatherClues(c, conflict, evidence)
		j.follow(decide(c, conflict, found), found.Evidence)
		j.outcome.WasInGit = found.wasInGit
		if !j.field.IsHidden() { // a clue may repeat the field's name
			j.outcome.Clues = found.reasons(c, conflict)
		}
		j.followRules(c)
	}
	return j
}

func (j *judgement) follow(d decision, evidence message.Evidence) {
	j.outcome.Decision, j.outcome.IsWholeObject = d.Decision, d.isWholeObject
	j.reason = d.reason.With(evidence)
	j.owner.Description, j.owner.Class = cmp.Or(d.owner, j.owner.Description), cmp.Or(d.class, j.owner.Class)
	if d.Decision == api.DecisionReview {
		evidence.Owner = j.owner.Description
		j.outcome.Question = d.question.With(evidence)
	}
}

// followRules lets the config file overrule the evidence. A cede rule goes first.
func (j *judgement) followRules(c *model.Change) {
	if rule, number := c.Unit.Rule(api.ActionCede, c.Key(), j.Path, j.Owner.Manager); number > 0 {
		j.outcome.Rule = number
		j.follow(cede(message.RuleCedes), message.Evidence{Rule: rule})
	} else if rule, number := c.Unit.Rule(api.ActionForce, c.Key(), j.Path, j.Owner.Manager); number > 0 {
		j.outcome.Rule, j.outcome.ApprovedUntil = number, rule.Expires
		j.follow(force(message.RuleApproves), message.Evidence{Rule: rule})
	}
}

// caution orders the decisions with cede first, since leaving the field satisfies every owner.
var caution = []api.Decision{api.DecisionCede, api.DecisionReview, api.DecisionForce}

// reconcile gives a field one decision, since it cannot be taken from one owner and left to another.
func reconcile(coOwners []*judgement) {
	leading := slices.MinFunc(coOwners, func(a, b *judgement) int {
		return slices.Index(caution, a.outcome.Decision) - slices.Index(caution, b.outcome.Decision)
	})
	for _, each := range coOwners {
		if each.outcome.Decision != leading.outcome.Decision && each.outcome.ApprovedUntil == "" {
			each.outcome.Decision, each.outcome.Question = leading.outcome.Decision, leading.outcome.Question
			each.reason = message.CoOwnerDecides.With(message.Evidence{Manager: leading.Owner.Manager})
		}
	}
}
