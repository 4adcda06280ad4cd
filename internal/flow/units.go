package flow

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Units lists the roots' units, with no cluster. A unit's notes say why it cannot be rendered.
func (r *Runner) Units(ctx context.Context) (selected []api.Target, unselected []string, err error) {
	r.Purpose = deployer.Listing
	tasks, err := r.discover(ctx)
	listed := &api.Result{Targets: seq.Pick(tasks, func(t *task) (api.Target, bool) {
		target := describe(t.Spec, api.Target{Name: t.Spec.Name, Deployer: t.Spec.Deployer})
		if problem := wholeProblem(t.Spec); problem != nil && problem.Status != api.StatusSkipped {
			target.Notes = []string{wording.Say(problem.Reason)}
		}
		return target, t.Spec.Origin == nil || !t.Spec.Origin.Omitted
	})}
	wording.Backstop(r.Guard, listed)
	return listed.Targets, seq.Pick(tasks, func(t *task) (string, bool) { return t.Spec.Name, t.isUnselected() }), err
}
