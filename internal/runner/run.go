package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/plan"
	"github.com/ssa-preflight/ssa-preflight/internal/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/share"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Runner is one run.
type Runner struct {
	unit.Query
	cluster.Options
	Roots []resolve.Root
	// Bystanders are the config file's other targets. An edit must leave their files alone.
	// AdHoc is set when the run has paths of its own, and so may stand for one of them.
	Bystanders []resolve.Root
	AdHoc      bool
	// Clusters maps the roots' aliases.
	Clusters map[string]cluster.Address
	Gate     api.Gate
	// ChangedOnly sends only the objects that differ from the base.
	ChangedOnly bool
	// OnlyEdits is set when the plan's commands will not be shown, and so need no trial.
	OnlyEdits bool
	// BaseConfig is the base's config file, or nil without a base. SameConfig is set when it is unchanged.
	BaseConfig *config.File
	SameConfig bool
	Progress   func(done, total int)
	Following
	connections
	// removed are the units that only the base has.
	removed []unit.Spec
}

// discover reads every root before any cluster is contacted, and settles the units that the change leaves as they were.
func (r *Runner) discover(ctx context.Context) (tasks []*task, err error) {
	r.Status("reading manifests")
	for _, root := range r.Roots {
		var specs []unit.Spec
		root = root.Fetching(ctx, r.Fetcher)
		if root.Follows() {
			specs, err = r.follow(ctx, root)
		} else {
			specs, err = root.Specs(r.Query)
		}
		if err != nil {
			return nil, about(root.Name, len(r.Roots) > 1, err)
		}
		specs = r.setAside(specs)
		for _, spec := range specs {
			t := &task{spec: spec, named: len(r.Roots)+len(specs) > 2, optional: !root.Configured.Has(spec.Name)}
			if spec.Origin != nil {
				t.result = withoutCluster(spec)
			}
			if r.SameConfig && t.result == nil && !spec.IsDeclared() {
				t.result = baseline.Unchanged(ctx, spec, func() source.Installation {
					return resolve.Installation(spec, r.Clusters[spec.Cluster].DefaultNamespace())
				})
			}
			tasks = append(tasks, t)
		}
	}
	if r.isShare() && r.purpose == deployer.Checking && !r.OnlyEdits { // whose report is needed even so
		return tasks, nil
	}
	return tasks, r.selectsNone(tasks)
}

// selectsNone is the error of a run that has no unit to speak for, or else nil.
func (r *Runner) selectsNone(tasks []*task) error {
	isDropped := slices.ContainsFunc(r.removed, func(spec unit.Spec) bool { return spec.Removal != unit.FromParent && !spec.IsUnselected() })
	if isDropped || slices.ContainsFunc(tasks, func(t *task) bool { return t.spec.Origin == nil || !t.spec.Origin.Omitted }) {
		return nil
	}
	advice := "`ssa-preflight units` lists the names that --unit can match"
	gaps := seq.Flat(tasks, func(t *task) []api.Omission { return t.spec.Origin.Gaps })
	if unmapped := seq.First(gaps, func(gap api.Omission) bool { return gap.Cause == api.OmittedOtherCluster }); unmapped.Name != "" {
		advice += ". " + unmapped.Title() + ": " + unmapped.Message
	}
	return errors.New("no unit is selected on a cluster that is mapped; " + advice)
}

// about says which target an error is about, where there are several.
func about(name string, several bool, err error) error {
	if several && err != nil {
		return fmt.Errorf("target %s: %w", name, err)
	}
	return err
}

func (r *Runner) byCluster(tasks []*task) [][]*task {
	open := seq.Where(tasks, func(t *task) bool { return t.result == nil })
	return seq.Group(open, func(t *task) cluster.Address { return r.addressOf(t.spec.Cluster) })
}

func (r *Runner) conclude(ctx context.Context, tasks []*task, found prune.Findings) *api.Result {
	pruned := found.Own
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: r.Command(), Targets: []api.Target{}, Objects: []api.ObjectResult{}}
	for _, t := range tasks {
		targets := seq.Map(t.result.Targets, func(target api.Target) api.Target { return describe(t.spec, target) })
		result.Targets, result.Objects = append(result.Targets, targets...), append(result.Objects, t.result.Objects...)
	}
	if r.HaltOnError {
		api.Halt(result.Objects)
	}
	sawAll := len(result.Targets)+len(seq.Where(tasks, (*task).isUnselected)) == len(tasks)
	isNew := func(gone api.Target) bool {
		return !slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.Name == gone.Name })
	}
	result.Targets, result.Objects = append(result.Targets, seq.Where(pruned.Targets, isNew)...), append(result.Objects, pruned.Faults...)
	result.Deletions, result.LeftOut = pruned.Deletions, append(leftOut(tasks), pruned.LeftOut...)
	share.Arrange(result, seq.Map(tasks, func(t *task) string { return t.spec.Name }))
	r.Gate.Judge(result)
	r.findEdits(ctx, tasks, result.Objects)
	ownApprovals := seq.Flat(tasks, func(t *task) []string { return t.ownApprovals })
	ownApprovals = append(ownApprovals, r.acceptedByChange(result.Deletions)...)
	var remarks, unused []string
	if len(ownApprovals) > 0 {
		remarks = []string{message.OwnApproval.Say(message.Evidence{Names: ownApprovals})}
	}
	if result.Verdict == api.VerdictPass {
		result.Remarks = slices.Clone(remarks)
	}
	sawAll = sawAll && !slices.ContainsFunc(result.Objects, func(o api.ObjectResult) bool { return o.Cause == api.CauseSameAsBase })
	for index, rule := range r.Roots[0].File.Rules {
		if evidence := (message.Evidence{Rule: rule, Count: index + 1}); rule.Expired(r.Now) {
			result.Notes = append(result.Notes, message.RuleExpired.Say(evidence))
		} else if sawAll && !isUsed(rule, index+1, result) {
			unused = append(unused, message.RuleUnused.Say(evidence))
		}
	}
	if r.isShare() {
		r.describeShare(result, tasks, api.Share{Remarks: remarks, Notes: unused, Removed: found.Unclaimed})
	}
	if !slices.ContainsFunc(tasks, (*task).isUnselected) {
		result.Notes = append(result.Notes, unused...)
	}
	r.Guard.Result(result)
	result.Plan = plan.Of(result).Steps
	return result
}

// leftOut lists what no unit of the run has checked. One target may check a file that another does not read.
func leftOut(tasks []*task) (omissions []api.Omission) {
	covered := map[string]bool{}
	for _, path := range seq.Flat(tasks, func(t *task) []string { return t.spec.Account.Used() }) {
		covered[path] = true
	}
	for _, t := range tasks {
		for _, file := range t.spec.Account.LeftOut {
			if !covered[file.Path] {
				file.Target, covered[file.Path] = t.spec.Name, true
				omissions = append(omissions, file.Omission)
			}
		}
		if t.isUnselected() {
			omissions = append(omissions, notSelected(t.spec.Name, t.spec.Origin.Unit))
			continue
		}
		omissions = slices.Concat(omissions, cmp.Or(t.spec.Origin, &unit.Origin{}).Gaps, t.result.LeftOut, known.NotFollowed(t.spec, t.result.Objects))
	}
	return omissions
}

// isUsed is true of a force rule only while it approves something. The others need only an object.
func isUsed(rule api.Rule, number int, result *api.Result) bool {
	accepts := slices.ContainsFunc(result.Deletions, func(deletion api.Deletion) bool { return deletion.Rule == number })
	return accepts || slices.ContainsFunc(result.Objects, func(object api.ObjectResult) bool {
		examined := object.Examined() && result.Command == api.CommandCheck
		approves := slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool { return conflict.Rule == number })
		return rule.Selects(object.Kind, object.Namespace, object.Name) && (rule.Action != api.ActionForce || !examined || approves)
	})
}
