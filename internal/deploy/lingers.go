package deploy

import (
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// failedRemovals finds removals that do less than the author expects, or more.
func failedRemovals(o *observation) (hazards []hazard) {
	for _, path := range dropped(o) {
		touching := seq.Where(o.others, func(owner *managedfields.Entry) bool { return owner.Touches(path) })
		owners, stored := message.Evidence{Names: touching.Managers()}, o.redactor.storedPath(path)
		switch stays := fields.Has(o.outcome.Object, stored); {
		case stays && !stored.Equals(path) && !fields.Has(o.body, stored):
			hazards = append(hazards, warn(o, api.HazardLingers, path, message.KeyLingers.Reason()))
		case stays && len(touching) > 0 && !isEmpty(o.outcome.Object, path) && !meantToStay(o, path, touching) && heldValue(o, path):
			hazards = append(hazards, warn(o, api.HazardLingers, path, message.FieldLingers.With(owners)))
		case !stays && len(touching) > 0 && fields.Name(path, -1) == "":
			hazards = append(hazards, warn(o, api.HazardCollateral, path, message.Collateral.With(owners)))
		}
	}
	isSaid := func(path fields.Path) bool {
		return slices.ContainsFunc(dropped(o), func(own fields.Path) bool { return fields.HasPrefix(path, own) })
	}
	for _, path := range slices.DeleteFunc(heldByOthers(o), isSaid) {
		owners := seq.Where(o.others, func(owner *managedfields.Entry) bool { return owner.Touches(path) })
		hazards = append(hazards, warn(o, api.HazardLingers, path, message.FieldLingers.With(message.Evidence{Names: owners.Managers()})))
	}
	for _, path := range unexplained(o) {
		if o.fresh != nil && !o.keeps(o.fresh, path) {
			hazards = append(hazards, warn(o, api.HazardLingers, path, message.ValueLingers.Reason()))
		}
	}
	return seq.Unique(append(hazards, renamedItems(o)...), func(h hazard) string { return h.Field })
}

// heldValue is false for an empty map that we applied, whose content was always someone else's.
func heldValue(o *observation, path fields.Path) bool {
	_, isMap := fields.At(o.Live, path).(map[string]any)
	beneath := func(owner *managedfields.Entry) bool { return owner.OwnsBeneath(path) }
	return !isMap || fields.Name(path, -1) == "" || beneath(o.Owners.Applied(o.Unit.FieldManager)) || !slices.ContainsFunc(o.Owners, beneath)
}

func meantToStay(o *observation, path fields.Path, owners managedfields.Entries) bool {
	return isDelegated(o, path) || o.leftToOthers(path) ||
		slices.ContainsFunc(owners, func(owner *managedfields.Entry) bool { return fields.Covered(path, identify(o, owner.Owner).Fields...) })
}

// earlierManifests are the known forms that the deploy has sent before.
func earlierManifests(o *observation) (manifests []map[string]any) {
	if o.treatment.Previous != nil {
		manifests = append(manifests, o.treatment.Previous)
	}
	if before := o.change.before(o); before != nil {
		manifests = append(manifests, before.Object)
	}
	return manifests
}

func (o *observation) states(path fields.Path) bool {
	return fields.Has(o.body, path) || fields.Has(o.Manifest.Object, path)
}

// isOutcomeExact is false where an apply stands in for a patch, and so shows no removal.
func isOutcomeExact(o *observation) bool { return o.treatment.ServerSide || o.patched != nil }

// heldByOthers lists what an earlier manifest had and this one drops, where another owner keeps the very value.
func heldByOthers(o *observation) []fields.Path {
	manifests := earlierManifests(o)
	if len(manifests) == 0 || !isOutcomeExact(o) {
		return nil
	}
	holders := seq.Where(o.others, func(owner *managedfields.Entry) bool {
		isReverted := o.treatment.Reverts != "" && fields.MatchName(o.treatment.Reverts, owner.Manager)
		return owner.Subresource == "" && owner.APIVersion == o.ref.APIVersion() && !isReverted && !migrated(o, owner)
	})
	return fields.Outermost(seq.Flat(holders, func(owner *managedfields.Entry) []fields.Path {
		return seq.Pick(owner.Leaves(), func(path fields.Path) (fields.Path, bool) {
			wasStated := func(manifest map[string]any) bool {
				value, _ := fields.Get(manifest, path)
				return !isEmpty(manifest, path) && fields.Equal(value, fields.At(o.outcome, path))
			}
			isDropped := !o.states(path) && slices.ContainsFunc(manifests, wasStated) && !isNoise(path)
			return fields.ItemOr(o.body, path), isDropped && !meantToStay(o, path, managedfields.Entries{owner})
		})
	}))
}

// isNoise is true of the fields that are no part of what a manifest asks for.
func isNoise(path fields.Path) bool {
	return fields.Name(path, 0) == "status" || slices.Contains(bookkeeping, fields.Name(path, -1))
}

// unexplained lists the values that the deploy drops, that nobody else holds, and that stay. Most are defaults, which only a new object shows.
func unexplained(o *observation) []fields.Path {
	if o.outcome == nil || o.Live == nil || o.redactor.secret || !isOutcomeExact(o) {
		return nil
	}
	return seq.Where(released(o), func(path fields.Path) bool {
		isHeld := slices.ContainsFunc(o.others, func(owner *managedfields.Entry) bool { return owner.Touches(path) })
		return !isEmpty(o.outcome.Object, path) && o.keeps(o.outcome, path) && !isHeld && !o.leftToOthers(path) && !isMap(fields.At(o.outcome, path))
	})
}

func isMap(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// renamedItems finds a container that stays beside the one that replaces it. A rollback leaves that, and no manifest at hand need show it.
func renamedItems(o *observation) (hazards []hazard) {
	if !isOutcomeExact(o) {
		return nil
	}
	program := func(item fields.Path) string {
		image, _ := fields.At(o.outcome, append(slices.Clone(item), fields.Named("image")...)).(string)
		name, _, _ := strings.Cut(path.Base(image), ":")
		return path.Join(path.Dir(image), name)
	}
	var added []fields.Path
	if own := applied(o); !own.SameFields(o.Owners.Applied(o.Unit.FieldManager)) {
		added = seq.Where(imageItems(own), func(item fields.Path) bool { return !fields.Has(o.Live.Object, item) })
	}
	for _, item := range added {
		for _, owner := range seq.Where(o.others, func(owner *managedfields.Entry) bool {
			return identify(o, owner.Owner).Class != managedfields.Controller
		}) {
			for _, old := range imageItems(owner) {
				if old[:len(old)-1].Equals(item[:len(item)-1]) && !o.states(old) && fields.Has(o.outcome.Object, old) && program(old) == program(item) {
					evidence := message.Evidence{Names: []string{owner.Manager}, Field: item[len(item)-2:].String()}
					hazards = append(hazards, warn(o, api.HazardLingers, old, message.ItemLingers.With(evidence)))
				}
			}
		}
	}
	return hazards
}

// imageItems are the list items whose image the owner has set.
func imageItems(owner *managedfields.Entry) []fields.Path {
	return seq.Pick(owner.Leaves(), func(leaf fields.Path) (fields.Path, bool) {
		return leaf[:len(leaf)-1], len(leaf) > 2 && fields.Name(leaf, -1) == "image" && fields.Name(leaf, -2) == ""
	})
}
