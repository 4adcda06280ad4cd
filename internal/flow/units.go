package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// ErrNothingRenders comes with the units, whose notes say why.
var ErrNothingRenders = errors.New("no unit renders; " +
	"mend what the list says, or name the folder that your deploy starts from")

// Units lists the roots' units, with no cluster. A unit's notes say why it cannot be rendered.
func (r *Run) Units(ctx context.Context) (selected []api.Target, unselected []string, err error) {
	r.Purpose = deployer.Listing
	tasks, err := r.discover(ctx)
	var listed finding.Run
	for _, t := range tasks {
		target := finding.Target{Target: placed(t.Spec, api.Target{Name: t.Spec.Name, Deployer: t.Spec.Deployer})}
		if isUnrendered(t.Spec) {
			target.Notes = t.Spec.Objects[0].Problem.Reasons()
		}
		if t.isUnselected() {
			unselected = append(unselected, t.Spec.Name)
		} else if !t.IsOmitted() {
			listed.Targets = append(listed.Targets, target)
		}
	}
	isBroken := func(t *task) bool { return t.isUnselected() || isUnrendered(t.Spec) }
	if err == nil && len(listed.Targets) > 0 && len(seq.Where(tasks, isBroken)) == len(tasks) {
		err = ErrNothingRenders
	}
	return wording.Result(listed, verdict.Judgement{}, r.Guard).Targets, unselected, err
}

// isUnrendered is true of a unit whose every object has failed.
func isUnrendered(spec model.Spec) bool {
	isSound := func(object model.Object) bool { return !object.Problem.IsFailure() }
	return len(spec.Objects) > 0 && !slices.ContainsFunc(spec.Objects, isSound)
}
