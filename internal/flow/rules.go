package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// withNotes adds the caller's notes and those on the rules. Remarks qualify only a pass.
func (r *Run) withNotes(
	tasks []*task, found finding.Run, judgement verdict.Judgement, remarks, unusedRules []message.Reason,
) finding.Run {
	notes := slices.Clone(r.Notes)
	for index, rule := range r.rules() {
		if rule.Expired(r.Now) {
			notes = append(notes, message.RuleExpired.With(message.Evidence{Rule: rule, Count: index + 1}))
		}
	}
	if !slices.ContainsFunc(tasks, (*task).isUnselected) { // or else another share may use them
		notes = append(notes, unusedRules...)
	}
	found.Notes = notes
	if judgement.Verdict == api.VerdictPass {
		found.Remarks = remarks
	}
	return found
}

// remarksOnRules gives the reasons to look twice at a pass, and a note for each rule that has done nothing.
func (r *Run) remarksOnRules(
	tasks []*task, found finding.Run, judgement verdict.Judgement,
) (remarks, unused []message.Reason) {
	accepted := map[int][]string{}
	for _, each := range judgement.Accepted(found) {
		accepted[each.Rule] = append(accepted[each.Rule], each.Title)
	}
	if titles := r.passedByOwnRules(tasks, found, accepted); len(titles) > 0 {
		remarks = message.Given(message.OwnApproval.With(message.Evidence{Names: titles}))
	}
	isUnseen := func(t *task) bool { return len(t.found.Targets) == 0 && !t.isUnselected() }
	isUnsent := func(object finding.Object) bool { return object.Cause == api.CauseSameAsBase }
	sawAll := !slices.ContainsFunc(tasks, isUnseen) && !slices.ContainsFunc(found.Objects, isUnsent)
	for index, rule := range r.rules() {
		number := index + 1
		if sawAll && !rule.Expired(r.Now) && len(accepted[number]) == 0 && !isUsed(rule, number, found) {
			unused = append(unused, message.RuleUnused.With(message.Evidence{Rule: rule, Count: number}))
		}
	}
	return slices.Concat(remarks, r.Remarks), unused
}

// isOwnRule reports whether the rule with that number is one that the base's config file lacks.
func (r *Run) isOwnRule(rules []api.Rule, number int) bool {
	return number > 0 && r.BaseConfig != nil && !slices.Contains(r.BaseConfig.Rules, rules[number-1])
}

// passedByOwnRules names what passes only through a rule that this very change adds.
func (r *Run) passedByOwnRules(tasks []*task, found finding.Run, accepted map[int][]string) []string {
	titles := seq.Flat(tasks, func(t *task) []string { return t.ownApprovals })
	for index := range r.rules() {
		if number := index + 1; r.isOwnRule(r.rules(), number) {
			titles = append(titles, accepted[number]...)
			titles = append(titles, seq.Pick(found.Deletions, func(each finding.Deletion) (string, bool) {
				return each.Title(), each.ExcludedBy == number && each.Fate == api.FateDeleted && !each.IsOlder
			})...)
		}
	}
	return seq.Unique(titles, strings.Clone)
}

// findOwnApprovals deploys again, under the base's rules, the objects that a new force or exclude rule lets through.
// It names those that would then fail.
func (r *Run) findOwnApprovals(ctx context.Context, engine *deploy.Engine, tasks []*task, changed []examined) {
	var jobs []deploy.Job
	var inQuestion []*task
	var titles [][]string
	for index, found := range changed {
		if doubtful, positions := r.letThrough(found); len(positions) > 0 {
			jobs, inQuestion = append(jobs, deploy.Job{Unit: doubtful}), append(inQuestion, tasks[index])
			titleAt := func(position int) string { return found.Objects[position].Title() }
			titles = append(titles, seq.Map(positions, titleAt))
		}
	}
	without := examine(ctx, engine, jobs, depth{advises: true})
	markOlder(ctx, engine, without)

	for index, found := range without {
		failing := r.Gate.Judge(confirmed(found.Run), found.unit.Rules, r.Now).FailingObjects
		for position, title := range titles[index] {
			if found.err != nil || failing.Has(position) {
				inQuestion[index].ownApprovals = append(inQuestion[index].ownApprovals, title)
			}
		}
	}
}

// letThrough is the unit under the base's rules, with only the objects that a rule of this change approves or excludes.
func (r *Run) letThrough(found examined) (doubtful *model.Unit, positions []int) {
	u := found.unit
	isApproved := func(each *finding.Finding) bool {
		return found.Advice[each].ApprovedUntil != "" && r.isOwnRule(u.Rules, each.Conflict.Rule)
	}
	doubtful, positions = u.Narrow(func(index int) bool {
		object := found.Objects[index]
		return r.isOwnRule(u.Rules, object.ExcludedBy) || slices.ContainsFunc(object.Findings, isApproved)
	})
	if len(positions) > 0 {
		doubtful.Rules = r.BaseConfig.Rules
	}
	return doubtful, positions
}

// isUsed is true of a force rule only while it approves something. A cede or an exclude rule needs only an object.
// An accept rule with no end stands for later changes, which this run cannot speak for.
func isUsed(rule api.Rule, number int, found finding.Run) bool {
	switch rule.Action {
	case api.ActionNoise: // most changes have no noise of its kind
		return true
	case api.ActionAccept:
		return rule.Expires == "" || found.Command != api.CommandCheck
	}
	isExcluded := func(deletion finding.Deletion) bool { return deletion.ExcludedBy == number }
	if slices.ContainsFunc(found.Deletions, isExcluded) {
		return true
	}
	decides := func(conflict *finding.Finding) bool { return conflict.Conflict.Rule == number }
	return slices.ContainsFunc(found.Objects, func(object finding.Object) bool {
		if !rule.Selects(object.Kind, object.Namespace, object.Name) {
			return false
		}
		if rule.Action != api.ActionForce {
			return true
		}
		mayApprove := !object.Examined() || found.Command != api.CommandCheck
		return mayApprove || slices.ContainsFunc(object.Of(finding.SortConflict), decides)
	})
}
