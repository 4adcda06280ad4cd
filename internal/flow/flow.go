// Package flow runs the stages of a check in their order. Run.Check is the whole of it.
package flow

import (
	"context"
	"maps"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Run is one check, scan or audit.
type Run struct {
	discover.Search
	Gate verdict.Gate
	// ChangedOnly sends only the objects that differ from the base.
	ChangedOnly bool
	// OnlyEdits is set when the plan's commands will not be shown, and so need no trial.
	OnlyEdits bool
	// Progress may be called from several goroutines.
	Progress func(done, total int)
	// Observe, if set, gets each change of the deploy, and none of the base's or of a trial's.
	// It may be called from several goroutines.
	Observe func(change *model.Change)
	// Notes and Remarks are what the caller has to say about its own settings.
	Notes, Remarks []message.Reason
	// IdentifyShare gives the commit, and a digest of the settings, for a run that --unit narrows.
	IdentifyShare func() (commit, settings string)
}

// Check finds the units, deploys those of each cluster, and judges all that was found together.
func (r *Run) Check(ctx context.Context) (*api.Result, error) {
	defer r.Clusters.Close()
	tasks, err := r.discover(ctx)
	if err != nil {
		return nil, err
	}
	for _, site := range r.sites(tasks) {
		if err := r.checkCluster(ctx, site); err != nil {
			return nil, err
		}
	}
	deletions := prune.Judge(ctx, r.deployOf(ctx, tasks))
	found := r.gather(ctx, tasks, deletions)
	found = r.withAuthorsEdits(tasks, withoutFalseNews(r.withEffects(ctx, tasks, found)))
	maps.Copy(found.Advice, r.findEdits(ctx, tasks, found))

	judgement := r.Gate.Judge(found, r.rules(), r.Now)
	remarks, unusedRules := r.remarksOnRules(tasks, found, judgement)
	found = r.withNotes(tasks, found, judgement, remarks, unusedRules)
	if r.IsShare() {
		return r.wordShare(ctx, tasks, found, judgement, deletions.Unclaimed, remarks, unusedRules), nil
	}
	return wording.Result(found, judgement, r.Guard), nil
}

// CheckUnits deploys units that need no search, on one cluster, and gives what was found in each.
func (r *Run) CheckUnits(ctx context.Context, specs []model.Spec) ([]finding.Run, error) {
	tasks := seq.Map(specs, func(spec model.Spec) *task {
		return &task{Unit: coverage.Unit{Found: discover.Found{Spec: spec, Named: true}}}
	})
	if err := r.checkCluster(ctx, r.sites(tasks)[0]); err != nil {
		return nil, err
	}
	return seq.Map(tasks, func(t *task) finding.Run { return confirmed(*t.found) }), nil
}

// confirmed takes each suspected hazard for a finding, where no search for deletions could dismiss one.
func confirmed(run finding.Run) finding.Run {
	run.Objects = seq.Map(run.Objects, func(object finding.Object) finding.Object { return object.Confirmed(nil) })
	return run
}

func (r *Run) rules() []api.Rule { return r.Roots[0].File.Rules }

// discover gives a task for each unit. Those that need no cluster are done at once.
func (r *Run) discover(ctx context.Context) ([]*task, error) {
	units, err := r.Find(ctx)
	isNeededAnyway := r.IsShare() && r.Purpose == deployer.Checking && !r.OnlyEdits // for `report` to join
	if err == nil && !isNeededAnyway {
		err = r.SelectsNone(units)
	}
	return seq.Map(units, func(found discover.Found) *task {
		return &task{Unit: coverage.Unit{Found: found}, found: withoutCluster(found)}
	}), err
}
