package deploy

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxSuspects bounds the dry runs that look for what a manifest clashes with.
const maxSuspects = 16

// findBlockers covers ownership trouble that the server reports as invalid and not as a conflict: the manifest's probe
// handler merged with another that someone added, for instance. A blocker is a live field that the manifest lacks, and
// with which it draws the same refusal as a new object.
func (p Probe) findBlockers(ctx context.Context, o *observation) {
	if o.cause() != api.CauseInvalid || o.Before == nil || !apierrors.IsInvalid(o.Refusal) {
		return
	}
	refused := kube.FaultsIn(o.Refusal)
	repeats := func(body map[string]any) bool {
		faults := kube.FaultsIn(p.Create(ctx, body).Err)
		return slices.ContainsFunc(faults, func(fault string) bool { return slices.Contains(refused, fault) })
	}
	suspects := suspectsOf(o)
	if len(suspects) == 0 || repeats(o.Sent) {
		return
	}
	suspects = suspects[:min(len(suspects), maxSuspects)]
	o.Blockers = seq.Where(suspects, func(path fields.Path) bool { return repeats(withLive(o, path)) })
	if len(o.Blockers) == 0 {
		return
	}
	for _, blocker := range o.Blockers {
		beside := newBeside(o, blocker)
		beside = beside[:min(len(beside), maxSuspects)]
		passesWithout := func(position fields.Path) bool {
			without, _ := fields.Without(withLive(o, blocker), []fields.Path{position})
			return !repeats(without)
		}
		o.Counterparts = append(o.Counterparts, seq.Where(beside, passesWithout)...)
	}
	o.Counterparts = fields.Outermost(o.Counterparts)
	holders := seq.Map(o.HeldBlockers(), func(blocker api.Blocker) message.Reason {
		evidence := message.Evidence{Field: blocker.Field, Manager: blocker.Manager}
		if blocker.Manager == "" {
			return message.ServerDefault.With(evidence)
		}
		return message.SetBy.With(evidence)
	})
	o.fail(message.Clash.With(message.Evidence{Because: holders, Then: message.Given(o.Quote)}))
}

// suspectsOf lists the live fields that the manifest lacks and that the deploy would keep.
// Those nearest to the refused fields come first.
func suspectsOf(o *observation) []fields.Path {
	owned := fieldpath.NewSet()
	for _, owner := range o.Owners {
		owned = owned.Union(owner.Fields())
	}
	own := o.AppliedBefore()
	suspects := seq.Where(lacking(o, nil, owned), func(path fields.Path) bool {
		holders := o.HoldersOf(path)
		isAbsorbed := func(holder *managedfields.Entry) bool {
			return !o.Treatment.DryRunsFirst && o.Treatment.Absorbed(holder.Owner)
		}
		mayBeRemoved := o.Treatment.ServerSide && (own.Touches(path) || len(holders) > 0)
		isRemoved := mayBeRemoved && len(seq.Where(holders, isAbsorbed)) == len(holders)
		isSecret := o.Masked != nil && !fields.Has(o.Masked.Object, path[:len(path)-1])
		return !isRemoved && !isSecret
	})
	withoutIndex := func(step string) string { return kube.ListIndex.ReplaceAllString(step, "") }
	nearness := func(path fields.Path) (shared int) {
		steps := strings.Split(fields.Position(o.Before.Object, path).String(), ".")
		for _, cause := range kube.CausesOf(o.Refusal) {
			refused := strings.Split("."+cause.Field, ".")
			common := 0
			for common < min(len(steps), len(refused)) && withoutIndex(steps[common]) == withoutIndex(refused[common]) {
				common++
			}
			shared = max(shared, common)
		}
		return shared
	}
	slices.SortStableFunc(suspects, func(a, b fields.Path) int { return nearness(b) - nearness(a) })
	return suspects
}

// lacking walks the live object. Only the owners' records say by which keys a list's items go.
func lacking(o *observation, at fields.Path, owned *fieldpath.Set) (found []fields.Path) {
	var children []fieldpath.PathElement
	live, _ := fields.Get(o.Before.Object, at)
	if entries, isMap := live.(map[string]any); isMap {
		children = fields.Named(slices.Sorted(maps.Keys(entries))...)
	} else {
		items := slices.Concat(slices.Collect(owned.Members.All()), slices.Collect(owned.Children.All()))
		children = seq.Unique(items, fieldpath.PathElement.String)
	}
	for _, child := range children {
		switch path := append(at.Copy(), child); {
		case fields.Name(path, 0) == "metadata", fields.Name(path, 0) == "status", !fields.Has(o.Before.Object, path):
		case !fields.Has(o.Sent, path):
			found = append(found, path)
		default:
			found = append(found, lacking(o, path, owned.WithPrefix(child))...)
		}
	}
	return found
}

// newBeside gives the positions of what the manifest adds or changes in the map or list that has the live field.
func newBeside(o *observation, path fields.Path) (positions []fields.Path) {
	parent := fields.Position(o.Sent, path)
	live := fields.At(o.Before, path[:len(path)-1])
	switch stated, _ := fields.Get(o.Sent, parent); stated := stated.(type) {
	case []any:
		for index, item := range stated {
			if !slices.ContainsFunc(fields.Items(live), func(other any) bool { return fields.Extends(other, item) }) {
				positions = append(positions, append(parent.Copy(), fieldpath.PathElement{Index: &index}))
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(stated)) {
			current, _ := fields.Get(live, fields.Named(name))
			if current == nil || (fields.IsScalar(current) && current != stated[name]) {
				positions = append(positions, append(parent.Copy(), fields.Named(name)...))
			}
		}
	}
	return positions
}

// withoutDisplaced leaves out the removed fields that could not stay beside the manifest's.
// A plan hands those over, so they are no loss.
func (p Probe) withoutDisplaced(ctx context.Context, o *observation, removed []fields.Path) []fields.Path {
	suspects := fields.Outermost(seq.Map(removed, func(path fields.Path) fields.Path {
		return path[:min(len(fields.Position(o.Sent, path))+1, len(path))]
	}))
	if len(suspects) == 0 || len(suspects) > maxSuspects {
		return removed
	}
	anyway := sets.New(kube.FaultsIn(p.Create(ctx, o.Sent).Err)...)
	displaced := seq.Where(suspects, func(path fields.Path) bool {
		return !anyway.HasAll(kube.FaultsIn(p.Create(ctx, withLive(o, path)).Err)...)
	})
	return slices.DeleteFunc(removed, func(path fields.Path) bool {
		return slices.ContainsFunc(displaced, func(outer fields.Path) bool { return fields.HasPrefix(path, outer) })
	})
}

// withLive is the manifest with one more of the live object's fields.
func withLive(o *observation, path fields.Path) map[string]any {
	return fields.Graft(o.Sent, path, fields.At(o.Before, path))
}
