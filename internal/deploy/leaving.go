package deploy

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// findLeaving gives the deployer the objects to prune: those that its own inventory has, and the unit does not.
// Where either is not known in full, it gets none, and package prune says what it can.
func (b *batch) findLeaving(ctx context.Context) {
	u, connection := b.Whole, b.engine.connection
	if u == nil || u.Command() != api.CommandCheck || !isKnownInFull(u) {
		return
	}
	id := b.tool.Identify(u)
	isElsewhere := u.IsDeclared() && u.Origin.Home != u.Cluster
	mayBePart := u.HasOwnPaths() && id.GroupKind != outline.Release
	if id.Name == "" || isElsewhere || mayBePart || known.Keeper(id.GroupKind) == nil {
		return
	}
	inventory := known.Keeper(id.GroupKind).Inventory(ctx, connection, id, u)
	if !inventory.Known || inventory.StandsIn || inventory.Replaced.Code != "" {
		return
	}

	catalog := connection.Kinds().With(model.Manifests(slices.Concat(u.Objects, u.Related)))
	staying := sets.New(seq.Pick(u.Objects, func(object model.Object) (kube.Key, bool) {
		return catalog.Address(object.Manifest, u.Namespace).Key(), b.tool.Records(object) || inventory.ByMarks
	})...)
	candidates := seq.Pick(inventory.Entries, func(stated *unstructured.Unstructured) (deployer.PruneCandidate, bool) {
		ref := catalog.Address(stated, inventory.Namespace)
		candidate := deployer.PruneCandidate{Ref: ref, Stated: stated, Listed: true}
		return candidate, !staying.Has(candidate.Key()) && !known.IsHook(stated) && b.find(candidate.Key()) == nil
	})
	seq.Parallel(candidates, b.engine.workers, func(index int, candidate deployer.PruneCandidate) {
		live := connection.Outline(ctx, candidate.Key()).One().Object
		candidates[index].Live, candidates[index].Seen = live, live != nil
	})

	b.departure = &deployer.Departure{
		ID: id, Inventory: inventory, Unit: u, Next: u.Declaration(),
		Current:    cmp.Or(inventory.Resource, u.Declaration()),
		Candidates: seq.Where(candidates, func(candidate deployer.PruneCandidate) bool { return candidate.Seen }),
		Remaining:  len(seq.Where(u.Objects, b.tool.Records)),
	}
	b.leaving = seq.Map(b.departure.Candidates, func(candidate deployer.PruneCandidate) *entry {
		outlined := deployer.ShallowCopy(candidate.Live)
		outlined.SetAPIVersion(candidate.APIVersion())
		return &entry{Object: &model.Object{Manifest: outlined}, ref: candidate.Ref}
	})
}

func isKnownInFull(u *model.Unit) bool {
	return !slices.ContainsFunc(u.Objects, func(object model.Object) bool {
		return object.Manifest == nil || object.Problem.IsFailure()
	})
}

// leavingInSandbox are the only leaving objects that a sandbox needs: those whose delete a rule may refuse,
// and Services, whose delete frees their ports and addresses for another.
func (b *batch) leavingInSandbox() []*entry {
	return seq.Where(b.leaving, func(e *entry) bool {
		isNeeded := e.ref.GroupKind() == kube.Service || b.bearings.GuardsOf(e.ref).CanBeTried()
		return isNeeded && b.engine.connection.Kinds().Serves(e.ref.Resource)
	})
}

// pruning is false if the deployer has not decided on the object.
func (a *attempt) pruning() (pruning model.Pruning, isDecided bool) {
	failure := a.failure()
	if kube.IsDenial(failure) {
		return model.Pruning{IsRefused: true, RefusedBy: kube.RefusingPolicy(failure)}, true
	}
	return model.Pruning{IsDeleted: a.Deleted, AllowedBy: a.AllowedBy}, a.hasEnded && failure == nil
}

// refusalOfDelete leaves out the server's text, which has the object's name and may quote its content.
func (b *batch) refusalOfDelete(e *entry) *message.Problem {
	return message.DeleteForbidden.With(message.Evidence{
		Deployer: b.tool.Describe().Title, Kind: e.ref.Kind, Name: kube.RefusingPolicy(e.attempt.failure()),
	})
}

// spareShared keeps in the sandbox what a unit prunes and the rest of the round may still use.
// Whether such a delete wins its race with the other units is for package prune to say.
func spareShared(round []*batch) {
	deployed := sets.New(seq.Map(seq.Flat(round, (*batch).open), kube.Ref.Key)...)
	for _, e := range seq.Flat(round, func(b *batch) []*entry { return b.leaving }) {
		e.isSpared = deployed.Has(e.ref.Key()) || kube.IsFoundation(e.ref.GroupKind())
	}
}
