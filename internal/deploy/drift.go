package deploy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func missing(source api.Source) []api.Change {
	return []api.Change{{Type: api.ChangeMissing, Line: source.Line, NextDeploy: api.DeployApplies}}
}

// driftOf compares the live object with the outcome of a forced dry run. Both have been through
// the server, so defaults, respelled quantities and webhooks' changes cancel out.
func driftOf(o *observation, conflicts []*conflict, additions []addition) []api.Change {
	if o.status.Status == api.StatusMissing {
		return missing(o.Source)
	}
	changes := slices.Concat(disputedChanges(o, conflicts), undisputedChanges(o, conflicts))
	for _, added := range additions {
		change := api.Change{Type: api.ChangeAdded, Field: added.path.String(), Line: o.Source.Line, NextDeploy: api.DeployKeeps}
		change.Values = o.redactor.values(added.path, fields.At(o.Live, added.path), nil)
		if o.outcome == nil {
			change.NextDeploy = api.DeployFails
		} else if isCleanedUp(o, added) || !fields.Has(o.outcome.Object, added.path) {
			change.NextDeploy = api.DeployReverts
		}
		if added.owner == nil {
			change.Type = api.ChangeChanged
		} else {
			change = madeBy(o, change, added.owner)
		}
		changes = append(changes, change)
	}
	slices.SortStableFunc(changes, func(a, b api.Change) int { return cmp.Compare(a.Field, b.Field) })
	return slices.CompactFunc(changes, func(a, b api.Change) bool { return a.Field == b.Field })
}

func madeBy(o *observation, change api.Change, owner *managedfields.Entry) api.Change {
	change.Manager, change.Time, change.Owner = owner.Manager, owner.Time, identify(o, owner.Owner).Description
	return change
}

// expectedToDiffer covers the fields whose live value is by design not the one in Git.
func expectedToDiffer(o *observation, path fields.Path) bool {
	name := fields.Name(path, -1)
	volatile := o.Rerendered != nil && !fields.Equal(fields.At(o.Manifest, path), fields.At(o.Rerendered, path))
	redacted := o.change.copy.SecretsRedacted && o.redactor.comesFromSecret(path)
	resumed := name == "suspend" && fields.At(o.Live, path) == false && !fields.Has(o.body, path)
	isSignal := name == kube.RestartedAt || known.IsSignal(name) || slices.Contains(bookkeeping, name)
	return fields.Name(path, 0) == "status" || isSignal || volatile || redacted || resumed || o.leftToOthers(path)
}

// isControllersOwn reports whether a controller has only scaled, filled in or added to what Git says.
func isControllersOwn(o *observation, c *conflict) bool {
	wanted, _ := fields.Get(o.body, c.path)
	scaled := c.manager.Autoscales || c.path.Equals(fields.Replicas)
	decision := c.Decision
	if c.leftAlone { // which says what the deployer does, and not whose the field is
		decision = adviceOn(o, c, gatherClues(o, c)).decision
	}
	return decision == api.DecisionCede && (scaled || isDelegated(o, c.path) || isBlank(o, c.path) || extends(fields.At(o.Live, c.path), wanted))
}

// extends reports whether a map or list has all the entries of another.
func extends(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		entries, _ := whole.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(part)), func(name string) bool {
			return !fields.Equal(entries[name], part[name]) && !extends(entries[name], part[name])
		})
	case []any:
		items, _ := whole.([]any)
		return !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return fields.Equal(item, wanted) })
		})
	}
	return false
}

func disputedChanges(o *observation, conflicts []*conflict) (changes []api.Change) {
	for _, c := range conflicts {
		change := api.Change{
			Type: api.ChangeChanged, Field: c.Field, Line: c.Line, Values: c.Values,
			Manager: c.Manager, Owner: c.Owner, Time: c.Time, NextDeploy: api.DeployReverts,
		}
		switch {
		case c.OwnershipOnly || isControllersOwn(o, c) || expectedToDiffer(o, c.path),
			redact.IsReplaced(o.Live, c.path):
			continue
		case o.treatment.Absorbed(c.owner) && c.Manager == o.Unit.FieldManager:
			change.Type, change.NextDeploy = api.ChangePending, api.DeployApplies
		case c.leftAlone:
			change.NextDeploy = api.DeployKeeps
		case c.Effect == api.EffectBlocks || o.outcome == nil:
			change.NextDeploy = api.DeployFails
		}
		changes = append(changes, change)
	}
	return changes
}

func undisputedChanges(o *observation, conflicts []*conflict) (changes []api.Change) {
	if o.outcome == nil {
		return nil
	}
	var unowned []api.Change
	previous := o.treatment.Previous
	for _, path := range slices.Concat(applied(o).Leaves(), dropped(o), removedByPatch(o)) {
		stored, owned := o.redactor.storedPath(path), len(o.Owners.Owning(path)) > 0
		if o.keeps(o.outcome, path) || expectedToDiffer(o, path) || (o.redactor.placeholders && fields.Has(o.Live.Object, stored)) ||
			slices.ContainsFunc(conflicts, func(c *conflict) bool { return c.path != nil && fields.HasPrefix(path, c.path) }) {
			continue
		}
		if redact.IsReplaced(o.Live, stored) {
			continue
		}
		if item := fields.MissingItem(o.Live.Object, stored); item != nil {
			path, stored = item, item
		}
		change := api.Change{Type: api.ChangePending, Field: path.String(), Line: o.text.LineOrObject(path), NextDeploy: api.DeployApplies}
		change.Values = o.redactor.values(stored, fields.At(o.Live, stored), fields.At(o.outcome, stored))
		switch writers := twinOwners(o, path); {
		case len(writers) > 0:
			change.Type, change.NextDeploy = api.ChangeChanged, api.DeployReverts
			change = madeBy(o, change, writers[0])
		case owned:
		case patchPassesOver(o, path):
			change.Type, change.NextDeploy = api.ChangeRemoved, api.DeployKeeps
		case o.stranded && path.Equals(fields.Replicas): // no deploy leaves a count without an owner
			change.Type, change.NextDeploy = api.ChangeChanged, api.DeployReverts
		case previous == nil || fields.Has(previous, path):
			unowned = append(unowned, change)
			continue
		}
		changes = append(changes, change)
	}

	// Deleting a field also deletes the record of its owner, so it looks just like a field that is
	// new in Git. Without the previous manifest, other pending changes are the only sign of the latter.
	deployIsBehind := previous == nil && slices.ContainsFunc(changes, func(c api.Change) bool { return c.Type == api.ChangePending })
	for _, change := range unowned {
		change.Uncertain = previous == nil
		if !deployIsBehind {
			change.Type, change.NextDeploy = api.ChangeRemoved, api.DeployReverts
			if change.Live != nil {
				change.Type = api.ChangeChanged
			}
		}
		changes = append(changes, change)
	}
	return changes
}

// addition is a field, or a whole list item, that a person added.
type addition struct {
	path   fields.Path
	isItem bool
	// owner is nil for a scale to zero, of which the server keeps no record.
	owner *managedfields.Entry
}

// additionsTo finds what people added. That gives neither a conflict nor a diff; only the owners show it.
func additionsTo(o *observation) (additions []addition) {
	compared := o.outcome != nil || len(o.conflicts) > 0 || o.status.Status == api.StatusRejected
	unrecorded := o.stranded && len(o.Owners.Owning(fields.Replicas)) == 0
	if compared && unrecorded && !fields.Has(o.body, fields.Replicas) && !expectedToDiffer(o, fields.Replicas) {
		additions = append(additions, addition{path: fields.Replicas})
	}
	for _, owner := range o.others {
		manager := identify(o, owner.Owner)
		if !compared || manager.Class != managedfields.Person || manager.Creates || owner.APIVersion != o.ref.APIVersion() {
			continue
		}
		for _, path := range owner.Leaves() {
			inGit := fields.Has(o.body, path) || (o.redactor.secret && fields.Has(o.body, fields.Named("stringData", fields.Name(path, 1))))
			shared := slices.ContainsFunc(o.Owners, func(other *managedfields.Entry) bool { return other != owner && other.Touches(path) })
			if inGit || shared || expectedToDiffer(o, path) || isEmpty(o.Live.Object, path) {
				continue
			}
			if item := fields.MissingItem(o.body, path); item != nil && owner.Fields().Has(item) {
				additions = append(additions, addition{item, true, owner})
			} else {
				additions = append(additions, addition{path, false, owner})
			}
		}
	}
	return additions
}
