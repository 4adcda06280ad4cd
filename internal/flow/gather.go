package flow

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// gather puts the units' findings together with the deletions, and with what no unit has checked.
func (r *Run) gather(ctx context.Context, tasks []*task, deletions prune.Findings) finding.Run {
	keys := sync.OnceValue(func() sets.Set[kube.Key] { return decryptionKeysOf(tasks) })
	ofUnits := seq.Map(tasks, func(t *task) finding.Run { return t.completed(deletions, keys) })
	found := finding.Join(r.Command(), ofUnits...)
	gone := deletions.Own
	deleting := sets.New(seq.Map(gone.Deletions, func(each finding.Deletion) string { return each.Target })...)
	for index, target := range found.Targets {
		if target.Cluster == "" && deleting.Has(target.Name) {
			found.Targets[index] = r.inItsSandbox(tasks, target)
		}
	}
	gone.Targets = r.removedTargets(tasks, found, gone.Targets)
	faults, ofDeletions := gone.Objects, gone.LeftOut
	gone.Objects, gone.LeftOut = nil, nil

	found = finding.Join(r.Command(), found, gone)
	found.LeftOut = seq.Map(r.leftOut(ctx, tasks, ofDeletions), finding.OfOmission)
	found.Targets = seq.Map(found.Targets, withNotesThatApply)
	if r.HaltOnError {
		found.Objects = verdict.Halt(found, r.rules(), r.Now)
	}
	found.Objects = slices.Concat(found.Objects, faults) // added after the halt, so that it cannot hide them

	order := verdict.OrderOf(seq.Map(tasks, func(t *task) string { return t.Spec.Name }))
	slices.SortStableFunc(found.Targets, func(a, b finding.Target) int { return order(a.Name, b.Name) })
	slices.SortStableFunc(found.Deletions, func(a, b finding.Deletion) int { return order(a.Target, b.Target) })
	slices.SortStableFunc(found.LeftOut, func(a, b *finding.Finding) int {
		return order(a.Omission.Target, b.Omission.Target)
	})
	return found
}

// withNotesThatApply spares a run on the base the notes that take its own deploy of the base for news.
// A run on a cluster needs no base for its diff, and is spared the note that it has none.
func withNotesThatApply(target finding.Target) finding.Target {
	needless := []message.Code{message.BaseNotHeld}
	if target.FromBase {
		needless = []message.Code{message.InventoryFromBase, message.AssumedSoleOwner}
	}
	target.Notes = seq.Where(target.Notes, func(note message.Reason) bool {
		return !slices.Contains(needless, note.Code)
	})
	return target
}

// completed is what was found in one unit, with what only all the units together could show.
func (t *task) completed(deletions prune.Findings, keys func() sets.Set[kube.Key]) finding.Run {
	found, name := *t.found, t.Spec.Name
	found.Targets = seq.Map(found.Targets, func(target finding.Target) finding.Target {
		notes := slices.Concat(target.Notes, deletions.Notes[name])
		return finding.Target{Target: placed(t.Spec, target.Target), Notes: notes}
	})
	found.Objects = slices.Clone(found.Objects)
	for index, object := range found.Objects {
		// The identity of a pull request must not read a decryption key, so that is no gap.
		if object.Cause == api.CauseForbidden && object.Key().GroupKind == kube.Secret && keys().Has(object.Key()) {
			skipped := finding.Settled(object.Place, message.KeyNotRead.Problem())
			skipped.Untouched, skipped.Inexact = object.Untouched, object.Inexact
			object = skipped
		}
		added := deletions.Hazards[prune.Position{Unit: name, Index: index}]
		found.Objects[index] = object.Confirmed(deletions.Dismissed).With(added...)
	}
	return found
}

func decryptionKeysOf(tasks []*task) sets.Set[kube.Key] {
	return known.DecryptionKeys(seq.Flat(tasks, func(t *task) []*unstructured.Unstructured {
		return deployer.ManifestsIn(t.Rendered())
	}))
}

// placed gives a followed unit's target its place in the tree.
func placed(spec model.Spec, target api.Target) api.Target {
	if spec.Origin != nil {
		target.Root, target.Unit = spec.Origin.Root, spec.Origin.Unit
	}
	return target
}

// removedTargets are those of the units that go, unless one that stays has the name.
func (r *Run) removedTargets(tasks []*task, staying finding.Run, gone []finding.Target) (targets []finding.Target) {
	for _, target := range gone {
		if slices.ContainsFunc(staying.Targets, func(other finding.Target) bool { return other.Name == target.Name }) {
			continue
		}
		targets = append(targets, r.inItsSandbox(tasks, target))
	}
	return targets
}

// inItsSandbox says so of a target that only deletes, if no cluster was asked what it deletes.
func (r *Run) inItsSandbox(tasks []*task, target finding.Target) finding.Target {
	if r.isStateless(tasks, target.Name) {
		target.Cluster, target.Copied = string(cluster.Embedded), len(r.Clusters.Seeds) > 0
		target.FromBase = r.MayStandIn()
	}
	return target
}
