package analyze

import (
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// failedRemovals finds removals that do less than the author expects, or more.
func failedRemovals(c *model.Change) []*finding.Finding {
	dropped := c.Dropped()
	found := seq.Pick(dropped, func(path fields.Path) (*finding.Finding, bool) {
		failure := failedRemoval(c, path)
		return failure, failure != nil
	})
	for _, path := range heldByOthers(c) {
		isSaid := slices.ContainsFunc(dropped, func(own fields.Path) bool { return fields.HasPrefix(path, own) })
		if !isSaid {
			owners := message.Evidence{Names: c.OthersIn(path).Managers()}
			found = append(found, hazard(c, api.HazardLingers, path, message.FieldLingers.With(owners)))
		}
	}
	for _, path := range c.Unexplained() {
		if c.AsNew != nil && !c.SameIn(c.AsNew, path) {
			found = append(found, hazard(c, api.HazardLingers, path, message.ValueLingers.Reason()))
		}
	}
	return seq.Unique(append(found, renamedContainers(c)...), func(each *finding.Finding) string {
		return each.Field.String()
	})
}

// failedRemoval judges one field that the deployer applied last time, and no longer does. It is nil if all is well.
func failedRemoval(c *model.Change, path fields.Path) *finding.Finding {
	others, stored := c.OthersIn(path), c.StoredPath(path)
	owners := message.Evidence{Names: others.Managers()}
	stays := fields.Has(c.After.Object, stored)
	switch {
	case stays && !stored.Equals(path) && !fields.Has(c.Sent, stored):
		return hazard(c, api.HazardLingers, path, message.KeyLingers.Reason())
	case len(others) == 0:
	case stays && !fields.IsEmpty(c.After.Object, path) && !isMeantToStay(c, path, others) && heldValue(c, path):
		return hazard(c, api.HazardLingers, path, message.FieldLingers.With(owners))
	case !stays && isListItem(path):
		return hazard(c, api.HazardCollateral, path, message.Collateral.With(owners))
	}
	return nil
}

func isListItem(path fields.Path) bool { return fields.Name(path, -1) == "" }

// heldValue is false for an empty map that the deployer applied, whose content was always someone else's.
func heldValue(c *model.Change, path fields.Path) bool {
	if !fields.IsMap(fields.At(c.Before, path)) || isListItem(path) {
		return true
	}
	ownsContent := func(owner *managedfields.Entry) bool { return owner.OwnsBeneath(path) }
	return ownsContent(c.AppliedBefore()) || !slices.ContainsFunc(c.Owners, ownsContent)
}

func isMeantToStay(c *model.Change, path fields.Path, owners managedfields.Entries) bool {
	managesIt := func(owner *managedfields.Entry) bool {
		return fields.Covered(path, c.Identify(owner.Owner).Fields...)
	}
	return IsDelegated(c, path) || c.IsLeftToOthers(path) || slices.ContainsFunc(owners, managesIt)
}

// heldByOthers lists what an earlier manifest had and this one drops, where another owner keeps the very value.
func heldByOthers(c *model.Change) []fields.Path {
	var earlier []map[string]any
	if c.Treatment.Previous != nil {
		earlier = append(earlier, c.Treatment.Previous)
	}
	if c.Base != nil {
		earlier = append(earlier, c.Base.Object)
	}
	if len(earlier) == 0 {
		return nil
	}
	wasStated := func(path fields.Path) bool {
		return slices.ContainsFunc(earlier, func(manifest map[string]any) bool {
			value, _ := fields.Get(manifest, path)
			return !fields.IsEmpty(manifest, path) && fields.Equal(value, fields.At(c.After, path))
		})
	}
	var held []fields.Path
	for _, owner := range c.Others {
		isOtherView := owner.Subresource != "" || owner.APIVersion != c.Ref.APIVersion()
		if isOtherView || c.IsReverted(owner) || c.IsMigrated(owner) {
			continue
		}
		for _, path := range owner.Leaves() {
			isDropped := !c.States(path) && wasStated(path) && !kube.IsBookkeeping(path)
			if isDropped && !isMeantToStay(c, path, managedfields.Entries{owner}) {
				held = append(held, fields.ItemOr(c.Sent, path))
			}
		}
	}
	return fields.Outermost(held)
}

// renamedContainers finds a container that stays beside the one that replaces it.
// A rollback can leave such a container behind, so it may be in none of the manifests that we have.
func renamedContainers(c *model.Change) (found []*finding.Finding) {
	if len(c.Others) == 0 {
		return nil
	}
	isNew := func(item fields.Path) bool { return !fields.Has(c.Before.Object, item) }
	added := seq.Where(containersAmong(c.Differences), isNew)
	for _, item := range added {
		for _, owner := range c.Others {
			if c.Identify(owner.Owner).Class == managedfields.Controller {
				continue
			}
			isReplaced := func(old fields.Path) bool { return replaces(c, item, old) }
			replaced := seq.Where(containersAmong(owner.Leaves()), isReplaced)
			for _, old := range replaced {
				name := item[len(item)-2:].String()
				if c.Sensitive.HidesAny(item) {
					name = redact.Mark
				}
				evidence := message.Evidence{Names: []string{owner.Manager}, Field: name}
				found = append(found, hazard(c, api.HazardLingers, old, message.ItemLingers.With(evidence)))
			}
		}
	}
	return found
}

// replaces reports whether a new container runs the same program as an old one of its list, which stays unasked.
func replaces(c *model.Change, added, old fields.Path) bool {
	programOf := func(container fields.Path) string {
		image, _ := fields.At(c.After, slices.Concat(container, fields.Named("image"))).(string)
		name, _, _ := strings.Cut(path.Base(image), ":")
		return path.Join(path.Dir(image), name)
	}
	isSameList := old[:len(old)-1].Equals(added[:len(added)-1])
	return isSameList && !c.States(old) && fields.Has(c.After.Object, old) && programOf(old) == programOf(added)
}

// containersAmong gives the list items whose image is among the values.
func containersAmong(values []fields.Path) []fields.Path {
	return seq.Pick(values, func(leaf fields.Path) (fields.Path, bool) {
		item := leaf[:len(leaf)-1]
		return item, len(leaf) > 2 && fields.Name(leaf, -1) == "image" && isListItem(item)
	})
}
