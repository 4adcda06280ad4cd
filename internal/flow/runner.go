// Package flow takes roots to one result. This file is the whole flow.
package flow

import (
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Run finds the roots' units, checks those of each cluster side by side on one connection, finds what they delete, and judges them together.
func (r *Runner) Run(ctx context.Context) (*api.Result, error) {
	defer r.Clusters.Close()
	tasks, err := r.discover(ctx)
	if err != nil {
		return nil, err
	}
	for _, group := range r.byCluster(tasks) {
		if err := r.sideBySide(ctx, group, r.check); err != nil {
			return nil, err
		}
	}
	return r.conclude(ctx, tasks, prune.Judge(ctx, r.deployOf(ctx, tasks))), nil
}

// check takes one unit from its spec to its result.
func (r *Runner) check(ctx context.Context, t *task) error {
	t.Spec.Context = r.Clusters.ContextOf(t.connection, t.Spec.Cluster)
	whole, err := discover.MakeUnit(ctx, t.Spec, t.connection, func(draft *model.Unit) deployer.Survey {
		sent, _ := r.changed(draft)
		return t.survey(ctx, sent)
	})
	if err != nil {
		return err
	}
	u, positions := r.changed(whole)
	first, err := t.engine(cluster.Request{Unit: u})
	if err != nil {
		return err
	}
	if t.result, t.sequels, err = first.Examine(ctx, u); err != nil {
		return err
	}
	results, target := t.result.Objects, &t.result.Targets[0]
	// The base goes before the second pass, which really applies this change's Namespaces and CRDs.
	inBase := baseline.Check(ctx, u, results, first.Check)
	last := t.secondPass(ctx, u, first)
	inBase.Mark(results)
	if u.Origin != nil {
		excuse(u, results)
		relocate(ctx, u, results)
	}
	t.ownApprovals = r.ownApprovals(ctx, u, results, last)
	if !r.OnlyEdits {
		t.rehearse(ctx, u)
	}
	t.findValues(ctx, u, positions)

	t.Made, t.result.Objects = whole, withSkipped(whole, positions, results)
	target.Notes = append(target.Notes, wording.Each(baseline.Gaps(whole))...)
	target.Context = u.Context
	described, notes := t.connection.Describe(*target)
	*target = described
	target.Notes = append(target.Notes, wording.Each(notes...)...)
	if t.connection.Mode != cluster.Live {
		t.result.LeftOut = slices.Concat(t.result.LeftOut, seq.Map(t.connection.Unenforced(u), wording.Omission))
	}
	return nil
}
