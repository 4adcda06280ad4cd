package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Runner is one run.
type Runner struct {
	model.Query
	cluster.Options
	Roots []resolve.Root
	// Bystanders are the config file's other targets. With MindsBystanders, an edit must leave their files alone.
	// AdHoc is set when the run has paths of its own, and so may stand for one of them.
	Bystanders             []resolve.Root
	MindsBystanders, AdHoc bool
	// Base is nil unless the run has a checkout of the base to compare its own with.
	Base *Base
	// Clusters maps the roots' aliases.
	Clusters map[string]cluster.Address
	Gate     verdict.Gate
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
	removed []model.Spec
	// change is nil unless there is a Base, and the units are made from the checkout's files.
	change *edits.Change
}

// discover reads every root before any cluster is contacted, and settles the units that the change leaves as they were.
func (r *Runner) discover(ctx context.Context) (tasks []*task, err error) {
	r.Status("reading manifests")
	r.Roots = seq.Map(r.Roots, func(root resolve.Root) resolve.Root { return root.Fetching(ctx, r.Fetcher) })
	if r.change, err = r.compareWithBase(); err != nil {
		return nil, err
	}
	for _, root := range r.Roots {
		specs, err := r.specsOf(ctx, root)
		if err != nil {
			return nil, about(root.Name, len(r.Roots) > 1, err)
		}
		specs = r.setAside(specs)
		for _, spec := range specs {
			t := &task{spec: spec, follows: root.Follows(), named: len(r.Roots)+len(specs) > 2, optional: !root.Configured.Has(spec.Name)}
			if spec.Origin != nil {
				t.result = withoutCluster(spec)
			}
			if r.SameConfig && t.result == nil && !spec.IsDeclared() {
				t.result = baseline.Unchanged(ctx, spec, func() model.Installation {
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

// specsOf follows a root unless its paths plainly declare nothing, which spares them a walk of the whole repository.
func (r *Runner) specsOf(ctx context.Context, root resolve.Root) ([]model.Spec, error) {
	given := sync.OnceValues(func() ([]model.Spec, error) { return root.Specs(r.Query) })
	if !root.Follows() {
		return given()
	}
	if root.Follow == nil && len(root.Paths) > 0 && len(root.Units) == 0 {
		if specs, err := given(); err == nil && !slices.ContainsFunc(specs, known.MayDeclare) {
			return specs, nil
		}
	}
	return r.follow(ctx, root, given)
}

// selectsNone is the error of a run that has no unit to speak for, or else nil.
func (r *Runner) selectsNone(tasks []*task) error {
	isDropped := slices.ContainsFunc(r.removed, func(spec model.Spec) bool { return spec.Removal != model.FromParent && !spec.IsUnselected() })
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
