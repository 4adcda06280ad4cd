package flow

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (t *task) isUnselected() bool { return t.Spec.IsUnselected() }

func notSelected(name string, declared *api.Unit) message.Omission {
	gap := message.NotSelected.With(message.Evidence{})
	gap.Target = name
	return (&model.Origin{Unit: declared}).Placed(gap)
}

func checkedElsewhere(u *model.Unit) prune.Unit {
	return prune.Unit{Unit: u, Found: &finding.Run{}}
}

// resolveUnselected makes the units that another share checks, in the same way as that share does,
// since the objects that they gain and lose decide this share's deletions.
// A cluster to which this share deploys nothing is not contacted.
func (r *Run) resolveUnselected(ctx context.Context, tasks []*task, deployed []prune.Unit) {
	inQuestion := seq.Map(r.Removed, func(gone model.Spec) string { return gone.Cluster })
	checkedHere := seq.Pick(deployed, func(u prune.Unit) (string, bool) {
		return u.Cluster, u.Found != nil && !u.IsUnselected()
	})
	inQuestion = append(inQuestion, checkedHere...)
	seq.Parallel(tasks, runtime.GOMAXPROCS(0), func(index int, t *task) {
		if !t.isUnselected() || !needsCluster(t.Spec) || !slices.Contains(inQuestion, t.Spec.Cluster) {
			return
		}
		// The share that checks the unit reports a failure to connect or to make it.
		if connection, _ := r.Clusters.ConnectionOf(ctx, t.Spec.Cluster); connection != nil {
			if u, err := discover.MakeUnit(ctx, t.Spec, connection, noSurvey); err == nil {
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
	refs := live.Catalog.Refs(model.Manifests(u.Objects), u.Namespace)
	secrets := seq.Where(refs, func(ref kube.Ref) bool { return ref.GroupKind() == kube.Secret })
	for index, read := range live.ReadAll(ctx, secrets) {
		secret, _ := read.Object(secrets[index]) // its own share reports a failure
		u.Guard.LearnObject(secret)
	}
}

// wordShare gives the result of a run that --unit narrows, with what `report` needs to join it with the others.
// removed has the units that have left Git with no parent, and that were not selected.
func (r *Run) wordShare(
	ctx context.Context,
	tasks []*task, found finding.Run, judgement verdict.Judgement,
	removed finding.Run, remarks, unused []message.Reason,
) *api.Result {
	for _, gone := range removed.Targets {
		if gone.Unit == nil || gone.Unit.Parent == "" {
			gap := notSelected(gone.Name, gone.Unit)
			gap.Changed = true // it is this change that removes the unit
			found.LeftOut = append(slices.Clip(found.LeftOut), finding.OfOmission(gap))
		}
	}
	if err := r.SelectsNone(seq.Map(tasks, func(t *task) discover.Found { return t.Found })); err != nil {
		judgement = judgement.Abandoned()
		found.Remarks = message.Given(message.Verbatim.With(message.Evidence{Err: err}))
	}
	result := wording.Result(found, judgement, r.Guard)

	removed.Command, removed.Remarks, removed.Notes = found.Command, remarks, unused
	removed.LeftOut = seq.Map(r.placeInChange(tasks, removed.LeftOut), finding.OfOmission)
	rest := wording.Result(removed, verdict.Accept(removed, r.rules(), r.Now), r.Guard)
	result.Share = &api.Share{
		Units: r.shareUnits(tasks), FailOn: r.Gate.String(), Remarks: rest.Remarks, Notes: rest.Notes,
		Removed: api.Removals{
			Targets: slices.Concat(rest.Targets), Faults: slices.Concat(rest.Objects), // which are nil if empty
			Deletions: rest.Deletions, LeftOut: rest.LeftOut,
		},
	}
	if r.IdentifyShare != nil {
		result.Share.Commit, result.Share.Settings = r.IdentifyShare()
	}
	if head, base, err := r.OpenSides(ctx); err == nil { // which the run has opened before
		result.Share.Files = edits.Digest(head)
		if base != nil {
			result.Share.Base = edits.Digest(base)
		}
	}
	return result
}

func (r *Run) shareUnits(tasks []*task) []api.ShareUnit {
	var fingerprints sync.Map
	return seq.Map(tasks, func(t *task) api.ShareUnit {
		listed := api.ShareUnit{
			Name:      t.Spec.Name,
			Root:      placed(t.Spec, api.Target{}).Root,
			Elsewhere: t.isUnselected(),
			Optional:  t.Optional,
		}
		address, isMapped := r.Clusters.AddressOf(t.Spec.Cluster), !t.IsOmitted()
		if listed.Elsewhere { // whose own share may map what an empty sandbox stands in for here
			isMapped = !address.HasNoState()
		}
		if isMapped && !address.IsUnmapped {
			listed.Cluster = seq.Once(&fingerprints, address, address.Fingerprint)
		}
		return listed
	})
}
