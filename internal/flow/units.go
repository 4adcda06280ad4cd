package flow

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Units lists the roots' units, with no cluster. A unit's notes say why it cannot be rendered.
func (r *Run) Units(ctx context.Context) (selected []api.Target, unselected []string, err error) {
	r.Purpose = deployer.Listing
	tasks, err := r.discover(ctx)
	var listed finding.Run
	for _, t := range tasks {
		target := finding.Target{Target: placed(t.Spec, api.Target{Name: t.Spec.Name, Deployer: t.Spec.Deployer})}
		if problem := wholeProblem(t.Spec); problem != nil && problem.Status != api.StatusSkipped {
			target.Notes = problem.Reasons()
		}
		if t.isUnselected() {
			unselected = append(unselected, t.Spec.Name)
		} else if !t.IsOmitted() {
			listed.Targets = append(listed.Targets, target)
		}
	}
	return wording.Result(listed, verdict.Judgement{}, r.Guard).Targets, unselected, err
}

// wholeProblem is the first object's, if a declared unit has none that could be sent.
func wholeProblem(spec model.Spec) *message.Problem {
	if !spec.IsDeclared() || len(spec.Objects) == 0 || len(model.Manifests(spec.Objects)) > 0 {
		return nil
	}
	return spec.Objects[0].Problem
}
