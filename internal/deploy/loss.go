package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file reads from Before and After which values of others the deploy takes, or would have taken.

// heldField is a field with one of its owners.
type heldField struct {
	owner *managedfields.Entry
	path  fields.Path
}

// addConflicts adds those of the fields that no conflict is about yet.
func (o *observation) addConflicts(held []heldField) {
	known := fieldpath.NewSet(seq.Pick(o.Conflicts, func(c model.Conflict) (fields.Path, bool) {
		return c.Path, c.Path != nil
	})...)
	for _, each := range held {
		if !fields.Overlaps(known, each.path) {
			o.Conflicts = append(o.Conflicts, o.silentConflict(each))
		}
	}
}

func (o *observation) silentConflict(held heldField) model.Conflict {
	owner := held.owner
	c := model.Conflict{
		Printed: held.path.String(), Path: held.path, Silent: true,
		Owner: owner.Owner, Time: owner.Time, Manager: o.Identify(owner.Owner),
		IsOtherVersion: owner.APIVersion != o.Ref.APIVersion(),
	}
	switch isRemoved := o.After != nil && !fields.Has(o.After.Object, held.path) && !c.IsOtherVersion; {
	case !isRemoved:
	case o.IsReverted(owner):
		c.Caveat = message.AdditionReverted
	case o.Treatment.Replace:
		c.Caveat = message.ReplaceRemoves
	case !o.Treatment.ServerSide:
		c.Caveat = message.PatchRemoves
	}
	return c
}

// overwritten lists the values of other owners that the deploy replaces or removes, and each list item as one.
func overwritten(o *observation) []heldField {
	if len(o.Differences) == 0 {
		return nil
	}
	after := managedfields.EntriesOf(o.After)
	droppedItems := sync.OnceValue(func() *fieldpath.Set {
		isItem := func(path fields.Path) bool { return fields.Name(path, -1) == "" }
		return fieldpath.NewSet(seq.Where(o.Dropped(), isItem)...)
	})
	return seq.Flat(o.Others, func(owner *managedfields.Entry) []heldField {
		if owner.Subresource == "status" || o.isHandedOver(owner) {
			return nil
		}
		kept := after.Find(owner.Owner).Fields()
		lost := seq.Pick(owner.Leaves(), func(path fields.Path) (fields.Path, bool) {
			// What goes with a list item that leaves an apply, and a count that leaves Git, are hazards of their own.
			if o.losesStringData(path) {
				return path, true
			} else if kept.Has(path) || !o.losesValue(owner, path) || fields.Overlaps(droppedItems(), path) {
				return nil, false
			}
			return fields.ItemOr(o.After.Object, path), !o.IsAutoscaled(path) || o.States(path)
		})
		return seq.Map(fields.Outermost(lost), func(path fields.Path) heldField { return heldField{owner, path} })
	})
}

// isHandedOver is true of an earlier client-side apply, whose fields the server gives to the manager kubectl:
// https://github.com/kubernetes/apimachinery/blob/v0.37.2/pkg/util/managedfields/internal/lastappliedmanager.go
func (o *observation) isHandedOver(owner *managedfields.Entry) bool {
	isKubectl := o.Treatment.ServerSide && o.Unit.FieldManager == kubectl.ServerSide.Manager
	return isKubectl && owner.Fields().Has(kube.LastAppliedPath) && !o.IsHotFix(owner.Owner)
}

// losesStringData is about a key that an owner has applied under stringData. The server stores it under data, so that
// a patch changes it and leaves the owner in place. A key that the manifest has under data is a hazard of its own.
func (o *observation) losesStringData(path fields.Path) bool {
	stored := o.StoredPath(path)
	return !stored.Equals(path) && fields.Has(o.Before.Object, stored) && !o.Keeps(path) && !o.States(stored) &&
		!o.HasPlaceholders() && !redact.IsReplaced(o.Before, stored)
}

// losesValue is about a field that the owner no longer has after the deploy.
func (o *observation) losesValue(owner *managedfields.Entry, path fields.Path) bool {
	before, isLive := fields.Get(o.Before.Object, path)
	after, stays := fields.Get(o.After.Object, path)
	switch {
	case !isLive && owner.APIVersion != o.Ref.APIVersion():
		// The owner's API version spells the field otherwise, so only the server can tell.
		return !o.IsReverted(owner) && !o.Treatment.Replace
	case !isLive: // the owner has applied a 0 or a false, which a built-in kind does not store
		_, isText := after.(string)
		return fields.IsScalar(after) && !isText
	case o.Keeps(path) || o.isNoLoss(path):
		return false
	case fields.IsMap(before) && fields.Extends(after, before) && !o.States(path):
		return false
	case !stays && o.Unit.Drift: // a scan reports what people add, whoever removes it
		return !o.IsReverted(owner)
	}
	return true
}

// isNoLoss is true of a value that says nothing, and of one that its writer does not need to stay.
func (o *observation) isNoLoss(path fields.Path) bool {
	name := fields.Name(path, -1)
	isRewritten := name == kube.Revision || (o.Treatment.Replace && fields.Name(path, 1) == "finalizers")
	isResumed := name == "suspend" && fields.At(o.Before, path) == false && !o.States(path)
	saysNothing := fields.IsEmpty(o.Before.Object, path) || kube.IsBookkeeping(path) || o.IsSignal(path)
	return saysNothing || isRewritten || isResumed
}

// notWritten lists the fields of other owners for which Git has another value, although the deploy does not write it:
// since a setting or the kind of patch leaves the field alone, or since the server refuses a patch.
func notWritten(o *observation) []heldField {
	isRefusedPatch := o.Refusal != nil && o.Status == api.StatusRejected && !o.Treatment.ServerSide
	return seq.Flat(o.Others, func(owner *managedfields.Entry) []heldField {
		if owner.Subresource == "status" {
			return nil
		}
		return seq.Pick(owner.Leaves(), func(path fields.Path) (heldField, bool) {
			wanted, isStated := fields.Get(o.Manifest.Object, path)
			if text, isText := fields.At(o.Manifest, o.statedPath(path)).(string); isText && !isStated {
				wanted, isStated = base64.StdEncoding.EncodeToString([]byte(text)), true
			}
			if !isStated || wanted == nil || kube.IsBookkeeping(path) || isStoredAs(wanted, fields.At(o.Before, path)) {
				return heldField{}, false
			}
			return heldField{owner, path}, isRefusedPatch || o.IsIgnored(path) || o.PatchPassesOver(path)
		})
	})
}

// isStoredAs reports whether a server may have made the live value of the stated one, by defaults and by respelling.
func isStoredAs(stated, live any) bool {
	switch stated := stated.(type) {
	case map[string]any:
		entries, isMap := live.(map[string]any)
		for name, value := range stated {
			isMap = isMap && (value == nil || isStoredAs(value, entries[name]))
		}
		return isMap || len(stated) == 0
	case []any:
		return slices.EqualFunc(stated, fields.Items(live), isStoredAs)
	}
	wanted, statedErr := resource.ParseQuantity(fmt.Sprint(stated))
	found, liveErr := resource.ParseQuantity(fmt.Sprint(live))
	return fields.Equal(stated, live) || (statedErr == nil && liveErr == nil && wanted.Equal(found))
}

// pruned lists what the deploy removes because it takes over from an earlier deployer, which had set it.
func pruned(o *observation) []fields.Path {
	isEarlier := func(owner *managedfields.Entry) bool {
		isAnother := owner.Manager != o.Unit.FieldManager
		isAbsorbed := isAnother && o.Treatment.ServerSide && o.Treatment.Absorbed(owner.Owner)
		return (isAbsorbed || o.IsMigrated(owner)) && !slices.Contains(o.Others, owner)
	}
	owned := seq.Flat(seq.Where(o.Owners, isEarlier), (*managedfields.Entry).Leaves)
	return fields.Outermost(seq.Pick(owned, func(path fields.Path) (fields.Path, bool) {
		isLost := !o.States(path) && !o.Keeps(path) && !o.isNoLoss(path) && !known.IsMark(path)
		isOwnToo := o.AppliedBefore().Touches(path) || len(o.Others.Owning(path)) > 0
		return fields.ItemOr(o.After.Object, path), isLost && !isOwnToo && !o.wasMeantToGo(path)
	}))
}

// wasMeantToGo is true of a value that an earlier deployer of another tool had from this repository, and of a default
// that it owned. kubectl's own move is reported in any case, since nothing but the mode of the apply need have changed.
func (o *observation) wasMeantToGo(path fields.Path) bool {
	if previous := o.Treatment.Previous; previous != nil && !fields.Has(previous, path) {
		return true
	}
	return !o.Treatment.Migrates && o.Base != nil && fields.Has(o.Base.Object, path)
}

// unowned lists the values that the deploy replaces or removes, that have no owner, and that are not known to come
// from Git. Most are defaults, which only the server can tell.
func unowned(o *observation) []fields.Path {
	isOtherVersion := func(owner *managedfields.Entry) bool {
		return owner.APIVersion != o.Ref.APIVersion() && owner.Subresource == ""
	}
	if len(o.Differences) == 0 || len(o.Owners) == 0 || slices.ContainsFunc(o.Owners, isOtherVersion) {
		return nil
	}
	owned := managedfields.Recorded(o.Before)().Leaves()
	cameFromGit := func(path fields.Path) bool {
		live := fields.At(o.Before, path)
		previous, _ := fields.Get(o.Treatment.Previous, path)
		return isStoredAs(previous, live) || isStoredAs(fields.At(o.Base, path), live)
	}
	return seq.Where(o.Differences, func(path fields.Path) bool {
		isOwned := owned.Has(path) || (o.IsSecret() && owned.Has(underStringData(path))) || isInOwnedValue(owned, path)
		switch {
		case isOwned || o.isNoLoss(path) || known.IsMark(path):
		case fields.MissingItem(o.After.Object, path) != nil && o.isOwnItem(fields.MissingItem(o.After.Object, path)):
		case o.IsStopped && path.Equals(fields.Replicas): // which has a rule of its own
		case o.States(o.statedPath(path)) && o.mayBeOwnValue(path):
		default:
			return !cameFromGit(path)
		}
		return false
	})
}

// isInOwnedValue reports whether the field is part of a map or a list that is owned as one value.
func isInOwnedValue(owned *fieldpath.Set, path fields.Path) bool {
	for length := len(path) - 1; length > 0; length-- {
		if owned.Has(path[:length]) {
			return true
		}
	}
	return false
}

// isOwnItem is true of a list item that has some owner, whose removal is judged by that.
func (o *observation) isOwnItem(item fields.Path) bool {
	return slices.ContainsFunc(o.Owners, func(owner *managedfields.Entry) bool { return owner.Touches(item) })
}

// statedPath is where the manifest has a stored field, if it has it at all.
func (o *observation) statedPath(path fields.Path) fields.Path {
	if o.IsSecret() && fields.Name(path, 0) == "data" && o.States(underStringData(path)) {
		return underStringData(path)
	}
	return path
}

// mayBeOwnValue is true where a copy cannot tell the live value from the stated one, or from a webhook's default.
// It is true in an audit too, whose plan leaves a value without an owner for the move to replace.
func (o *observation) mayBeOwnValue(path fields.Path) bool {
	isWebhook := func(check api.AdmissionCheck) bool { return check.Cause == api.CauseWebhook }
	isHidden := o.HasPlaceholders() || redact.IsReplaced(o.Before, path)
	return o.Unit.Audit || isHidden || slices.ContainsFunc(o.NotSentTo, isWebhook)
}

// withoutDefaulted leaves out the fields to which the server gives a value of its own.
func (p Probe) withoutDefaulted(ctx context.Context, o *observation, paths []fields.Path) []fields.Path {
	if len(paths) == 0 {
		return nil
	}
	if without := p.liveWithout(ctx, o, paths); without != nil {
		return seq.Where(paths, func(path fields.Path) bool { return !fields.Has(without.Object, path) })
	}
	// Some of them are required.
	return seq.Where(paths[:min(len(paths), maxSuspects)], func(path fields.Path) bool {
		return fields.At(p.liveWithout(ctx, o, []fields.Path{path}), path) == nil
	})
}

// liveWithout is what the server makes of the live object once the fields are removed. It is nil if it refuses that.
func (p Probe) liveWithout(ctx context.Context, o *observation, paths []fields.Path) *unstructured.Unstructured {
	positions := fields.Outermost(seq.Map(paths, func(path fields.Path) fields.Path {
		return fields.Position(o.Before.Object, path)
	}))
	var removals []fields.Operation
	for _, position := range slices.Backward(positions) {
		removals = append(removals, fields.Remove(fields.Pointer(o.Before.Object, position)))
	}
	without, _ := p.ask(ctx, kube.Write{Patch: types.JSONPatchType, Body: removals}).Object(o.Ref)
	return without
}
