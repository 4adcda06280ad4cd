package runner

import (
	"context"
	"runtime"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (r *Runner) isShare() bool {
	return slices.ContainsFunc(r.Roots, func(root resolve.Root) bool { return len(root.Units) > 0 })
}

func (t *task) isUnselected() bool { return t.spec.IsUnselected() }

func notSelected(name string, declared *api.Unit) api.Omission {
	gap := message.NotSelected.With(message.Evidence{})
	gap.Target = name
	return (&unit.Origin{Unit: declared}).Placed(gap)
}

func checkedElsewhere(u *unit.Unit) prune.Unit {
	return prune.Unit{Unit: u, Result: &api.Result{Targets: []api.Target{{Name: u.Name}}}}
}

// resolveUnselected makes the units that another share checks as that one does, since what they gain and lose decides this share's deletions.
// Where this share deploys nothing to their cluster, it is not contacted.
func (r *Runner) resolveUnselected(ctx context.Context, tasks []*task, deployed []prune.Unit) {
	inQuestion := seq.Map(r.removed, func(gone unit.Spec) string { return gone.Cluster })
	inQuestion = append(inQuestion, seq.Pick(deployed, func(u prune.Unit) (string, bool) { return u.Cluster, u.Result != nil && !u.IsUnselected() })...)
	seq.Parallel(tasks, runtime.GOMAXPROCS(0), func(index int, t *task) {
		if !t.isUnselected() || !needsCluster(t.spec) || !slices.Contains(inQuestion, t.spec.Cluster) {
			return
		}
		// Its own share reports a failure.
		if connection, _ := r.connectionOf(ctx, t.spec.Cluster); connection != nil {
			if u, err := resolve.Unit(ctx, t.spec, connection, func(*unit.Unit) deployer.Survey { return nil }); err == nil {
				deployed[index] = checkedElsewhere(u)
			}
		}
	})
}

// describeShare adds what `report` needs to join the result with the other shares'.
func (r *Runner) describeShare(result *api.Result, tasks []*task, share api.Share) {
	share.FailOn, share.Units = r.Gate.String(), seq.Map(tasks, func(t *task) api.ShareUnit {
		return api.ShareUnit{Name: t.spec.Name, Root: describe(t.spec, api.Target{}).Root, Elsewhere: t.isUnselected()}
	})
	for _, gone := range seq.Where(share.Removed.Targets, func(gone api.Target) bool { return gone.Unit == nil || gone.Unit.Parent == "" }) {
		result.LeftOut = append(result.LeftOut, notSelected(gone.Name, gone.Unit))
	}
	r.Guard.Result(&api.Result{Targets: share.Removed.Targets, Deletions: share.Removed.Deletions, LeftOut: share.Removed.LeftOut, Objects: share.Removed.Faults, Notes: share.Notes})
	result.Share = &share
	if err := r.selectsNone(tasks); err != nil {
		result.Verdict, result.Remarks = api.VerdictIncomplete, []string{err.Error()}
	}
}
