package flow

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (t *task) isUnselected() bool { return t.Spec.IsUnselected() }

func notSelected(name string, declared *api.Unit) api.Omission {
	gap := message.NotSelected.With(message.Evidence{})
	gap.Target = name
	return wording.Omission((&model.Origin{Unit: declared}).Placed(gap))
}

func checkedElsewhere(u *model.Unit) prune.Unit {
	return prune.Unit{Unit: u, Result: &api.Result{Targets: []api.Target{{Name: u.Name}}}}
}

// resolveUnselected makes the units that another share checks as that one does, since what they gain and lose decides this share's deletions.
// Where this share deploys nothing to their cluster, it is not contacted.
func (r *Runner) resolveUnselected(ctx context.Context, tasks []*task, deployed []prune.Unit) {
	inQuestion := seq.Map(r.Removed, func(gone model.Spec) string { return gone.Cluster })
	inQuestion = append(inQuestion, seq.Pick(deployed, func(u prune.Unit) (string, bool) { return u.Cluster, u.Result != nil && !u.IsUnselected() })...)
	seq.Parallel(tasks, runtime.GOMAXPROCS(0), func(index int, t *task) {
		if !t.isUnselected() || !needsCluster(t.Spec) || !slices.Contains(inQuestion, t.Spec.Cluster) {
			return
		}
		// Its own share reports a failure.
		if connection, _ := r.Clusters.ConnectionOf(ctx, t.Spec.Cluster); connection != nil {
			if u, err := discover.MakeUnit(ctx, t.Spec, connection, func(*model.Unit) deployer.Survey { return nil }); err == nil {
				deployed[index] = checkedElsewhere(u)
				learnLiveSecrets(ctx, u, connection.Live)
			}
		}
	})
}

// learnLiveSecrets does what a check of the unit would. A password of its own may live on in this share's objects.
func learnLiveSecrets(ctx context.Context, u *model.Unit, live *apiserver.Server) {
	if live == nil || live.Failure != nil {
		return
	}
	secrets := seq.Where(live.Catalog.Refs(model.Manifests(u.Objects), u.Namespace), func(ref kube.Ref) bool { return ref.GroupKind() == kube.Secret })
	for index, read := range live.ReadAll(ctx, secrets) {
		secret, _ := read.Object(secrets[index]) // its own share reports a failure
		u.Guard.LearnObject(secret)
	}
}

// describeShare adds what `report` needs to join the result with the other shares'.
func (r *Runner) describeShare(result *api.Result, tasks []*task, share api.Share) {
	var fingerprints sync.Map
	share.FailOn, share.Units = r.Gate.String(), seq.Map(tasks, func(t *task) api.ShareUnit {
		listed := api.ShareUnit{Name: t.Spec.Name, Root: describe(t.Spec, api.Target{}).Root, Elsewhere: t.isUnselected(), Optional: t.Optional}
		address := r.Clusters.AddressOf(t.Spec.Cluster)
		isMapped := t.Spec.Origin == nil || !t.Spec.Origin.Omitted
		if listed.Elsewhere { // whose own share may map what an empty sandbox stands in for here
			isMapped = !address.HasNoState()
		}
		if isMapped {
			listed.Cluster = seq.Once(&fingerprints, address, address.Fingerprint)
		}
		return listed
	})
	for _, gone := range seq.Where(share.Removed.Targets, func(gone api.Target) bool { return gone.Unit == nil || gone.Unit.Parent == "" }) {
		gap := notSelected(gone.Name, gone.Unit)
		gap.Changed = true // it is this change that removes the unit
		result.LeftOut = append(result.LeftOut, gap)
	}
	removed := &api.Result{
		Command: result.Command, Notes: share.Notes,
		Targets: share.Removed.Targets, Deletions: share.Removed.Deletions, LeftOut: share.Removed.LeftOut, Objects: share.Removed.Faults,
	}
	verdict.Accept(removed, r.Roots[0].File.Rules, r.Now)
	wording.Backstop(r.Guard, removed)
	if head, base, err := r.OpenSides(); err == nil { // which the run has opened before
		share.Files = edits.Digest(head)
		if base != nil {
			share.Base = edits.Digest(base)
		}
	}
	result.Share = &share
	if err := r.SelectsNone(seq.Map(tasks, func(t *task) discover.Found { return t.Found })); err != nil {
		verdict.Abandon(result)
		result.Remarks = []string{wording.Explain(err)}
	}
}
