package prune

import (
	"cmp"
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// withCascades adds the departures of the units whose own objects a departure deletes, to any depth.
func (r *run) withCascades(ctx context.Context, d *departure) []*departure {
	all := []*departure{d}
	for _, each := range d.deletions {
		if each.isAtRisk() && known.Keeper(each.GroupKind) != nil && !d.descendsFrom(each.Key) {
			all = append(all, r.withCascades(ctx, r.cascade(ctx, each))...)
		}
	}
	return all
}

func (d *departure) descendsFrom(id kube.Key) bool {
	return (d.Ending != deployer.Continues && d.ID == id) || (d.cause != nil && d.cause.from.descendsFrom(id))
}

// cascade takes down the unit that a deleted object declares. The live object has the last word, so it needs no base.
func (r *run) cascade(ctx context.Context, cause *deletion) *departure {
	parent, id := cause.from, cause.Key
	d := &departure{tool: known.Keeper(id.GroupKind), cause: cause, spec: new(*parent.spec)}
	d.ID, d.Ending, d.Inventory = id, deployer.Uninstalled, r.inventory(ctx, cause.cluster, id, nil)
	d.Current = cmp.Or(d.Resource, cause.candidate.Before.Manifest)
	d.Next = d.Current
	d.target = finding.Target{Target: api.Target{
		Name:     id.Kind + "/" + id.Namespace + "/" + id.Name,
		Deployer: d.tool.Describe().Name,
		Removed:  true,
	}}
	d.target.Unit = &api.Unit{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Parent: parent.target.Name}

	former := seq.First(r.Removed, func(gone Removed) bool {
		isSameUnit := gone.IsDeclared() && kube.KeyOf(gone.Declaration()) == id
		return isSameUnit && gone.Origin.Home == cause.cluster && areOfOneRoot(&gone.Spec, parent.spec)
	})
	staying := seq.First(r.members, func(m *member) bool { return m.id == id && areOfOneRoot(&m.Spec, parent.spec) })
	switch {
	case former.Draft != nil:
		d.spec, d.target.Name, d.target.Unit.Cluster = &former.Spec, former.Name, former.Origin.Unit.Cluster
	case staying != nil:
		d.spec, d.target.Name = &staying.Spec, staying.Name
		former.Draft = func() *model.Unit {
			return cmp.Or(staying.Base, &model.Unit{Spec: *cmp.Or(staying.Before, &model.Spec{})})
		}
	case d.Elsewhere:
		d.spec = nil
	}
	if parent.spec.Origin != nil {
		d.target.Root = parent.spec.Origin.Root
	}
	if d.spec == nil || r.Cluster(d.spec.Cluster) == nil {
		d.spec = parent.spec
		d.leave(message.InventoryElsewhere.With(message.Evidence{Name: id.String()}))
		return d
	}
	r.takeDown(ctx, d, former)
	return d
}

func areOfOneRoot(a, b *model.Spec) bool {
	return a.HasOwnPaths() || b.HasOwnPaths() || a.Origin.Root == b.Origin.Root
}

// drop gives the departure of a removed unit that no other unit deployed.
func (r *run) drop(ctx context.Context, gone Removed) *departure {
	d := &departure{
		tool:   known.Find(gone.Deployer),
		spec:   &gone.Spec,
		target: finding.Target{Target: api.Target{Name: gone.Name, Removed: true}},
	}
	if gone.Origin != nil {
		d.target.Root, d.target.Unit = gone.Origin.Root, gone.Origin.Unit
	}
	if gone.Removal == model.ByHand {
		d.spec = new(gone.Spec)
		d.spec.Cluster = gone.Origin.Home
	}
	if r.Cluster(d.spec.Cluster) == nil {
		return d
	}
	if gone.Removal == model.ByHand {
		declared := model.Object{Manifest: gone.Declaration(), Source: api.Source{File: gone.Origin.Unit.File}}
		d.tool = byHand{}
		d.Candidates = []deployer.PruneCandidate{{
			Ref:    r.address(d.spec.Cluster, declared.Manifest, ""),
			Stated: declared.Manifest,
			Listed: true,
			Before: declared,
		}}
		r.decide(ctx, d)
		return d
	}
	d.Ending = deployer.Forgotten
	if gone.Removal == model.Retired {
		d.Ending = deployer.Uninstalled
	}
	if draft := gone.Draft(); draft != nil {
		d.tool = known.Find(draft.Deployer)
		d.ID, d.target.Deployer = d.tool.Identify(draft), draft.Deployer
	}
	d.Inventory = r.inventory(ctx, d.spec.Cluster, d.ID, nil)
	d.Current, d.Next = d.Resource, d.Resource
	if d.ID.GroupKind != outline.Release { // the inventory covers a larger unit, of which this one was a part
		d.Entries, d.Remaining = nil, 1
		d.Known = false
	}
	r.takeDown(ctx, d, gone)
	return d
}

// takeDown decides on all that a unit has. The base is rendered only where it is at hand, as the former unit.
func (r *run) takeDown(ctx context.Context, d *departure, former Removed) {
	knowsAll := false
	d.hasSecretNames = known.RootFinder.TakesSecrets(d.Current)
	if former.Draft != nil {
		if draft := former.Draft(); draft != nil && len(draft.Objects) > 0 {
			d.had, knowsAll = r.contentsOf(draft), unknownNamesIn(draft).namesAll()
			d.hasSecretNames = d.hasSecretNames || draft.HasSecretInput || readsSecret(&draft.Spec)
		}
	}
	switch evidence := d.evidence(); {
	case d.Known || d.Absent || !d.keepsList():
	case knowsAll:
		d.target.Notes = message.Given(message.InventoryFromBase.With(evidence))
	case d.sparesAll():
	case former.Draft != nil || r.hasOnlyBase(d.spec.Cluster):
		evidence.Name = d.ID.String()
		d.leave(message.RemovedUnrendered.With(evidence))
	default:
		evidence.Name = d.ID.String()
		d.leave(message.InventoryUnknown.With(evidence))
	}
	d.Candidates = r.candidates(ctx, d, false)
	r.decide(ctx, d)
}

// sparesAll reports whether the unit's settings leave its objects in place when it goes, whichever those are.
// It asks the deployer about an object that has no setting of its own.
func (d *departure) sparesAll() bool {
	ordinary := kube.Key{GroupKind: kube.ConfigMap, Name: "any"}.Stub("v1")
	candidate := deployer.PruneCandidate{Live: ordinary, Stated: ordinary, Listed: true}
	verdict := d.tool.Prune(&d.Departure, candidate)
	return d.Current != nil && verdict.Fate != api.FateDeleted && !verdict.Might
}

// byHand is a person, who applies a unit's object and is not told to delete it.
type byHand struct{ deployer.Plain }

func (byHand) Prune(_ *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	return deployer.LeftBehind(message.RemovedByHand.Reason(), candidate)
}
