package deploy

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// rivalsOf are the other units whose marks the live object bears, and from which this deploy takes it. Marks that the manifest states are its own.
func rivalsOf(o *observation) []kube.Key {
	tool := o.change.tool
	before, after, stated := known.Trackers(o.Live), known.Trackers(o.outcome), known.Trackers(o.Manifest)
	gained := seq.Where(after, func(id kube.Key) bool { return !slices.Contains(before, id) })
	byOwnTool := tool.Tracker(o.Live)
	// Where the unit's own name is not known, its marks are copied from the live object, and only their absence tells.
	isFirst := len(tool.Describe().Keeps) > 0 && byOwnTool.Name == "" && !slices.Contains(o.Owners.Managers(), o.Unit.FieldManager)
	if (len(gained) == 0 && !isFirst) || !tool.Records(o.Object.Object) {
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

// takeovers exist because the units of one tool share its manager's name, so that the server takes them for one.
func takeovers(o *observation) []hazard {
	return seq.Map(rivalsOf(o), func(id kube.Key) hazard {
		found := warn(o, api.HazardShared, nil, message.TakesFromUnit.With(message.Evidence{Name: id.String()}), told(message.Remedy{Action: message.KeepInOneUnit}))
		found.With = &api.Unit{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
		return found
	})
}

// wiped finds the removal of fields that this deploy did not set, although they are recorded under its manager's name.
func wiped(o *observation) (lost []fields.Path, isUncertain bool) {
	lost = seq.Where(released(o), func(path fields.Path) bool {
		stored := o.redactor.storedPath(path)
		return !isEmpty(o.Live.Object, stored) && !fields.Has(o.outcome.Object, stored) && !known.IsMark(path) && !o.states(fields.Named("stringData", fields.Name(path, 1)))
	})
	if len(lost) == 0 || !isOutcomeExact(o) {
		return nil, false
	}
	notIn := func(manifest map[string]any) []fields.Path {
		return seq.Where(lost, func(path fields.Path) bool {
			isFolded := o.redactor.secret && fields.Has(manifest, fields.Named("stringData", fields.Name(path, 1)))
			return !fields.Has(manifest, path) && !isFolded
		})
	}
	switch before := o.change.before(o); {
	case len(rivalsOf(o)) > 0:
	case o.treatment.FromRecord && o.treatment.Previous != nil:
		lost = notIn(o.treatment.Previous)
	case len(known.Trackers(o.Live)) > 0 || o.treatment.FromRecord: // the marks came with the last apply, so all of that was this unit's
		return nil, false
	case before != nil:
		lost = notIn(before.Object)
	case o.change.hasBase(): // the object is new to this deploy
	case sharesNothing(o, lost):
		isUncertain = true
	default:
		return nil, false
	}
	return lost, isUncertain
}

func wipes(o *observation) []hazard {
	lost, isUncertain := wiped(o)
	lost = slices.DeleteFunc(lost, func(path fields.Path) bool {
		return slices.ContainsFunc(o.displaced, func(displaced fields.Path) bool { return fields.HasPrefix(path, displaced) })
	})
	if len(lost) == 0 {
		return nil
	}
	lost = fields.Outermost(seq.Map(lost, func(path fields.Path) fields.Path { return fields.ItemOr(o.outcome.Object, path) }))
	evidence := message.Evidence{Manager: o.Unit.FieldManager, Names: seq.Map(lost, fields.Path.String), Might: isUncertain}
	return []hazard{warn(o, api.HazardWiped, lost[0], message.Wipes.With(evidence), told(message.Remedy{Action: message.NameEachPipeline}))}
}

// sharesNothing reports whether the manifest looks like another than the last: it keeps none of its fields, and is no mere rename or removal of one.
func sharesNothing(o *observation, lost []fields.Path) bool {
	if slices.ContainsFunc(lastSent(o), o.states) {
		return false
	}
	stated := seq.Where(applied(o).Leaves(), func(path fields.Path) bool { return o.states(path) && !isEmpty(o.body, path) && !isNoise(path) })
	isRenamed := func(old fields.Path) bool {
		return slices.ContainsFunc(stated, func(path fields.Path) bool { return fields.Equal(fields.At(o.Live, old), fields.At(o.outcome, path)) })
	}
	return len(slices.DeleteFunc(slices.Clone(lost), isRenamed)) > 1-min(len(stated), 1)
}

// recreation leaves out hooks, which are meant to be, unless they hold data.
func recreation(o *observation) []hazard {
	if !o.recreated || o.Live == nil || (known.IsHook(o.Manifest) && !kube.HoldsData(kube.KeyOf(o.Manifest).GroupKind)) {
		return nil
	}
	evidence := o.evidence()
	evidence.Field, evidence.Might, evidence.Unseen = o.treatment.RecreatesBy, !o.treatment.Recreate, o.status.Status == api.StatusRejected
	return []hazard{warn(o, api.HazardRecreated, nil, message.Recreates.With(evidence), told(message.AvoidRecreation.With(evidence)))}
}
