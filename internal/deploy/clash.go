package deploy

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// maxSuspects bounds the dry runs that look for what a manifest clashes with.
const maxSuspects = 16

// findBlockers covers ownership trouble that the server reports as invalid and not as a conflict: the manifest's probe
// handler merged with another that someone added, for instance. A blocker is a live field that the manifest lacks, and
// with which it draws the same refusal as a new object.
func (p probe) findBlockers(ctx context.Context, o *observation) {
	if o.status.Cause != api.CauseInvalid || o.Live == nil || !apierrors.IsInvalid(o.refusal) {
		return
	}
	refused := faultsIn(o.refusal)
	repeats := func(body map[string]any) bool {
		return slices.ContainsFunc(faultsIn(p.create(ctx, o, body).Err), func(fault string) bool { return slices.Contains(refused, fault) })
	}
	suspects := suspectsOf(o)
	if len(suspects) == 0 || repeats(o.body) {
		return
	}
	o.blockers = seq.Where(suspects[:min(len(suspects), maxSuspects)], func(path fields.Path) bool { return repeats(withLive(o, path)) })
	if len(o.blockers) == 0 {
		return
	}
	for _, blocker := range o.blockers {
		beside := newBeside(o, blocker)
		o.counterparts = append(o.counterparts, seq.Where(beside[:min(len(beside), maxSuspects)], func(position fields.Path) bool {
			without, _ := fields.Without(withLive(o, blocker), []fields.Path{position})
			return !repeats(without)
		})...)
	}
	o.counterparts = fields.Outermost(o.counterparts)
	evidence := message.Evidence{Detail: o.redactor.quote(o.refusal)}
	for _, blocker := range blockersOf(o) {
		code := message.SetBy
		if blocker.Manager == "" {
			code = message.ServerDefault
		}
		evidence.Names = append(evidence.Names, wording.Text(code, message.Evidence{Field: blocker.Field, Manager: blocker.Manager}))
	}
	o.status = *message.Clash.With(evidence)
}

var listIndex = regexp.MustCompile(`\[\d+]`)

// faultsIn names a refusal's causes, wherever in a list they are.
func faultsIn(err error) []string {
	return seq.Map(kube.CausesOf(err), func(cause metav1.StatusCause) string {
		return listIndex.ReplaceAllString(cause.Field, "") + " " + string(cause.Type)
	})
}

// suspectsOf lists the live fields that the manifest lacks and that the deploy would keep, the nearest to the refused ones first.
func suspectsOf(o *observation) []fields.Path {
	owned := fieldpath.NewSet()
	for _, owner := range o.Owners {
		owned = owned.Union(owner.Fields())
	}
	own := o.Owners.Applied(o.Unit.FieldManager)
	suspects := seq.Where(lacking(o, nil, owned), func(path fields.Path) bool {
		holders := holdersOf(o, path)
		isAbsorbed := func(holder *managedfields.Entry) bool { return absorbsFirst(o) && o.treatment.Absorbed(holder.Owner) }
		isRemoved := o.treatment.ServerSide && (own.Touches(path) || len(holders) > 0) && len(seq.Where(holders, isAbsorbed)) == len(holders)
		isSecret := o.redactor.masked != nil && !fields.Has(o.redactor.masked.Object, path[:len(path)-1])
		return !isRemoved && !isSecret
	})
	nearness := func(path fields.Path) (shared int) {
		steps := strings.Split(fields.Position(o.Live.Object, path).String(), ".")
		for _, cause := range kube.CausesOf(o.refusal) {
			refused, common := strings.Split("."+cause.Field, "."), 0
			for common < min(len(steps), len(refused)) && listIndex.ReplaceAllString(steps[common], "") == listIndex.ReplaceAllString(refused[common], "") {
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
	live, _ := fields.Get(o.Live.Object, at)
	if entries, isMap := live.(map[string]any); isMap {
		children = fields.Named(slices.Sorted(maps.Keys(entries))...)
	} else {
		children = seq.Unique(slices.Concat(slices.Collect(owned.Members.All()), slices.Collect(owned.Children.All())), fieldpath.PathElement.String)
	}
	for _, child := range children {
		switch path := append(at.Copy(), child); {
		case fields.Name(path, 0) == "metadata", fields.Name(path, 0) == "status", !fields.Has(o.Live.Object, path):
		case !fields.Has(o.body, path):
			found = append(found, path)
		default:
			found = append(found, lacking(o, path, owned.WithPrefix(child))...)
		}
	}
	return found
}

// newBeside gives the positions of what the manifest adds or changes in the map or list that has the live field.
func newBeside(o *observation, path fields.Path) (positions []fields.Path) {
	parent := fields.Position(o.body, path)
	live := fields.At(o.Live, path[:len(path)-1])
	switch stated, _ := fields.Get(o.body, parent); stated := stated.(type) {
	case []any:
		for index, item := range stated {
			if !slices.ContainsFunc(fields.Items(live), func(other any) bool { return extends(other, item) }) {
				positions = append(positions, append(parent.Copy(), fieldpath.PathElement{Index: &index}))
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(stated)) {
			if current, _ := fields.Get(live, fields.Named(name)); current == nil || (isScalar(current) && current != stated[name]) {
				positions = append(positions, append(parent.Copy(), fields.Named(name)...))
			}
		}
	}
	return positions
}

// findDisplaced notes which of the fields that the deploy removes could not stay beside the manifest's. A plan hands those over, so they are no loss.
func (p probe) findDisplaced(ctx context.Context, o *observation) {
	if o.outcome == nil || o.Live == nil {
		return
	}
	lost, _ := wiped(o)
	lost = fields.Outermost(seq.Map(lost, func(path fields.Path) fields.Path { return path[:min(len(fields.Position(o.body, path))+1, len(path))] }))
	if len(lost) == 0 || len(lost) > maxSuspects {
		return
	}
	anyway := faultsIn(p.create(ctx, o, o.body).Err)
	o.displaced = seq.Where(lost, func(path fields.Path) bool {
		return slices.ContainsFunc(faultsIn(p.create(ctx, o, withLive(o, path)).Err), func(fault string) bool { return !slices.Contains(anyway, fault) })
	})
}

// isClearable reports whether the refusal is one that the plan's command ends.
func isClearable(o *observation) bool { return len(o.blockers) > 0 && restorer(o) == nil }

// withLive is the manifest with one more of the live object's fields.
func withLive(o *observation, path fields.Path) map[string]any {
	return fields.Graft(o.body, path, fields.At(o.Live, path))
}

// holdersOf are the other owners of anything in a field.
func holdersOf(o *observation, path fields.Path) managedfields.Entries {
	return seq.Where(o.Owners, func(owner *managedfields.Entry) bool {
		return owner != o.Owners.Applied(o.Unit.FieldManager) && owner.Touches(path)
	})
}

func blockersOf(o *observation) []api.Blocker {
	return seq.Flat(o.blockers, func(path fields.Path) []api.Blocker {
		held := seq.Map(holdersOf(o, path), func(holder *managedfields.Entry) api.Blocker {
			return api.Blocker{Field: path.String(), Manager: holder.Manager, Owner: identify(o, holder.Owner).Description}
		})
		if len(held) == 0 {
			return []api.Blocker{{Field: path.String()}}
		}
		return held
	})
}

// restorer is a holder of a blocker that would put it back, or nil.
func restorer(o *observation) *managedfields.Entry {
	holders := seq.Flat(o.blockers, func(path fields.Path) []*managedfields.Entry { return holdersOf(o, path) })
	return seq.First(holders, func(holder *managedfields.Entry) bool {
		manager := identify(o, holder.Owner)
		isRival := manager.Reconciles && !managedfields.IsEarlierSelf(o.Unit.FieldManager, holder.Owner)
		return manager.Class == managedfields.Controller || isRival
	})
}
