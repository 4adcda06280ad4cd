package flow

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Runner is one run.
type Runner struct {
	discover.Search
	Gate verdict.Gate
	// ChangedOnly sends only the objects that differ from the base.
	ChangedOnly bool
	// OnlyEdits is set when the plan's commands will not be shown, and so need no trial.
	OnlyEdits bool
	Progress  func(done, total int)
}

// discover gives a task for each unit. Those that need no cluster have their results.
func (r *Runner) discover(ctx context.Context) ([]*task, error) {
	units, err := r.Find(ctx)
	isNeededAnyway := r.IsShare() && r.Purpose == deployer.Checking && !r.OnlyEdits // for `report` to join
	if err == nil && !isNeededAnyway {
		err = r.SelectsNone(units)
	}
	return seq.Map(units, func(found discover.Found) *task {
		t := &task{Unit: coverage.Unit{Found: found}}
		if spec := found.Spec; found.IsSkippedPaths() {
			t.result = &api.Result{
				Targets: []api.Target{{Name: spec.Name, Notes: append(wording.Each(spec.Notes...), wording.Say(message.NotContacted.Reason()))}},
				Objects: seq.Map(found.Unchanged, func(object model.Object) api.ObjectResult { return baseline.Skipped(spec.Name, object) }),
			}
		} else if spec.Origin != nil {
			t.result = withoutCluster(spec)
		}
		return t
	}), err
}

func (r *Runner) byCluster(tasks []*task) [][]*task {
	open := seq.Where(tasks, func(t *task) bool { return t.result == nil })
	return seq.Group(open, func(t *task) cluster.Address { return r.Clusters.AddressOf(t.Spec.Cluster) })
}
