package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// rivalsOf are the other units from which this deploy takes the live object, going by its labels and annotations.
// Labels and annotations that the manifest states are the unit's own.
func rivalsOf(o *observation) []kube.Key {
	tool := o.batch.tool
	before, after, stated := known.Trackers(o.Before), known.Trackers(o.After), known.Trackers(o.Manifest)
	gained := seq.Where(after, func(id kube.Key) bool { return !slices.Contains(before, id) })
	byOwnTool := tool.Tracker(o.Before)
	// Where the unit's own name is not known, its marks are copied from the live object, and only their absence tells.
	isUnmarked := len(tool.Describe().Keeps) > 0 && byOwnTool.Name == ""
	isFirst := isUnmarked && !slices.Contains(o.Owners.Managers(), o.Unit.FieldManager)
	if (len(gained) == 0 && !isFirst) || !tool.Records(o.Object) {
		return nil
	}
	release := kube.Key{GroupKind: outline.Release, Namespace: o.Unit.Installed.Namespace, Name: o.Unit.Installed.Name}
	return seq.Where(before, func(id kube.Key) bool {
		isOwn := deployer.IsSameUnit(id, tool.Identify(o.Unit)) || id == release || slices.Contains(stated, id)
		// An object that moves between two units of one tool keeps the marks of any tool that had it earlier.
		isStale := byOwnTool.Name != "" && byOwnTool != id && slices.Contains(after, id)
		return !isOwn && !isStale
	})
}

// wiped finds the removal of fields that this deploy did not set, although they are recorded under its manager's name.
func wiped(o *observation) (lost []fields.Path, isUncertain bool) {
	lost = seq.Where(o.NoLongerSent(), func(path fields.Path) bool {
		stored := o.StoredPath(path)
		isRemoved := !fields.IsEmpty(o.Before.Object, stored) && !fields.Has(o.After.Object, stored)
		return isRemoved && !known.IsMark(path) && !o.States(underStringData(path))
	})
	if len(lost) == 0 {
		return nil, false
	}
	notIn := func(manifest map[string]any) []fields.Path {
		return seq.Where(lost, func(path fields.Path) bool {
			isFolded := o.IsSecret() && fields.Has(manifest, underStringData(path))
			return !fields.Has(manifest, path) && !isFolded
		})
	}
	switch before := o.Base; {
	case len(o.Rivals) > 0:
	case o.Treatment.FromRecord && o.Treatment.Previous != nil:
		lost = notIn(o.Treatment.Previous)
	case len(known.Trackers(o.Before)) > 0 || o.Treatment.FromRecord:
		// The tracking labels and annotations came with the last apply, so all that it set was this unit's.
		return nil, false
	case before != nil:
		lost = notIn(before.Object)
	case o.batch.hasBase(): // the object is new to this deploy
	case sharesNothing(o, lost):
		isUncertain = true
	default:
		return nil, false
	}
	return lost, isUncertain
}

// sharesNothing reports whether the manifest looks unrelated to the last one that was applied:
// it keeps none of that one's fields, and does more than rename fields or remove a single one.
func sharesNothing(o *observation, lost []fields.Path) bool {
	if slices.ContainsFunc(o.LastSent(), o.States) {
		return false
	}
	stated := seq.Where(o.Stated(), func(path fields.Path) bool {
		return o.States(path) && !fields.IsEmpty(o.Sent, path) && !kube.IsBookkeeping(path)
	})
	isRenamed := func(old fields.Path) bool {
		return slices.ContainsFunc(stated, func(path fields.Path) bool {
			return fields.Equal(fields.At(o.Before, old), fields.At(o.After, path))
		})
	}
	unrelated := len(slices.DeleteFunc(slices.Clone(lost), isRenamed))
	if len(stated) == 0 { // a manifest that is left empty may have dropped its only field
		return unrelated > 1
	}
	return unrelated > 0
}
