package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/plan"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/share"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// conclude puts the units' results together, and has them judged.
func (r *Runner) conclude(ctx context.Context, tasks []*task, found prune.Findings) *api.Result {
	pruned := found.Own
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: r.Command(), Targets: []api.Target{}, Objects: []api.ObjectResult{}}
	passOverKeys(tasks)
	for _, t := range tasks {
		targets := seq.Map(t.result.Targets, func(target api.Target) api.Target { return describe(t.Spec, target) })
		result.Targets, result.Objects = append(result.Targets, targets...), append(result.Objects, t.result.Objects...)
	}
	sawAll := len(result.Targets)+len(seq.Where(tasks, (*task).isUnselected)) == len(tasks)
	isNew := func(gone api.Target) bool {
		return !slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.Name == gone.Name })
	}
	for _, gone := range seq.Where(pruned.Targets, isNew) {
		if r.isStateless(tasks, gone.Name) {
			gone.Cluster, gone.Copied = string(cluster.Embedded), len(r.Clusters.Seeds) > 0
		}
		result.Targets = append(result.Targets, gone)
	}
	result.Objects = append(result.Objects, pruned.Faults...)
	result.Deletions, result.LeftOut = pruned.Deletions, r.leftOut(ctx, tasks, pruned.LeftOut)
	share.Arrange(result, seq.Map(tasks, func(t *task) string { return t.Spec.Name }))

	rules := r.Roots[0].File.Rules
	verdict.Accept(result, rules, r.Now)
	if r.HaltOnError {
		api.Halt(result.Objects[:len(result.Objects)-len(pruned.Faults)])
	}
	r.Gate.Judge(result)
	r.findEdits(ctx, tasks, result.Objects)

	accepted := map[int][]string{}
	for _, each := range verdict.Accepted(result) {
		accepted[each.Rule] = append(accepted[each.Rule], each.Title)
	}
	remarks := r.remarkOnOwnRules(tasks, result, accepted)
	if result.Verdict == api.VerdictPass {
		result.Remarks = slices.Clone(remarks)
	}
	sawAll = sawAll && !slices.ContainsFunc(result.Objects, func(o api.ObjectResult) bool { return o.Cause == api.CauseSameAsBase })
	var unused []string
	for index, rule := range rules {
		evidence := message.Evidence{Rule: rule, Count: index + 1}
		if rule.Expired(r.Now) {
			result.Notes = append(result.Notes, wording.Text(message.RuleExpired, evidence))
		} else if sawAll && len(accepted[index+1]) == 0 && !isUsed(rule, index+1, result) {
			unused = append(unused, wording.Text(message.RuleUnused, evidence))
		}
	}
	if r.IsShare() {
		found.Unclaimed.LeftOut = r.placeInChange(tasks, found.Unclaimed.LeftOut)
		r.describeShare(result, tasks, api.Share{Remarks: remarks, Notes: unused, Removed: found.Unclaimed})
	}
	if !slices.ContainsFunc(tasks, (*task).isUnselected) {
		result.Notes = append(result.Notes, unused...)
	}
	wording.Backstop(r.Guard, result)
	result.Plan = plan.Of(result).Steps
	return result
}

// remarkOnOwnRules names what passes only through a rule that the base's config file lacks.
func (r *Runner) remarkOnOwnRules(tasks []*task, result *api.Result, accepted map[int][]string) []string {
	titles := seq.Flat(tasks, func(t *task) []string { return t.ownApprovals })
	for index, rule := range r.Roots[0].File.Rules {
		if r.BaseConfig == nil || slices.Contains(r.BaseConfig.Rules, rule) {
			continue
		}
		titles = append(titles, accepted[index+1]...)
		titles = append(titles, seq.Pick(result.Deletions, func(each api.Deletion) (string, bool) {
			return each.Title(), each.Rule == index+1 && each.Fate == api.FateDeleted && !each.Existing
		})...)
	}
	if len(titles) == 0 {
		return nil
	}
	return []string{wording.Text(message.OwnApproval, message.Evidence{Names: seq.Unique(titles, strings.Clone)})}
}

// isUsed is true of a force rule only while it approves something. A cede or an exclude rule needs only an object.
// An accept rule with no end stands for later changes, which this run cannot speak for.
func isUsed(rule api.Rule, number int, result *api.Result) bool {
	if rule.Action == api.ActionAccept {
		return rule.Expires == "" || result.Command != api.CommandCheck
	}
	accepts := slices.ContainsFunc(result.Deletions, func(deletion api.Deletion) bool { return deletion.Rule == number })
	return accepts || slices.ContainsFunc(result.Objects, func(object api.ObjectResult) bool {
		examined := object.Examined() && result.Command == api.CommandCheck
		approves := slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool { return conflict.Rule == number })
		return rule.Selects(object.Kind, object.Namespace, object.Name) && (rule.Action != api.ActionForce || !examined || approves)
	})
}
