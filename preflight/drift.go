package preflight

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// findDrift compares the live object with the outcome of a forced dry run. Both have been through
// the server, so defaults, respelled quantities and webhooks' changes cancel out.
func (i *inspection) findDrift(ctx context.Context) {
	changes := i.disputedChanges()
	if i.outcome != nil {
		changes = append(changes, i.undisputedChanges()...)
	}
	changes = append(changes, i.additions(ctx)...)
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Field, b.Field) })
	i.result.Changes = slices.CompactFunc(changes, func(a, b Change) bool { return a.Field == b.Field })
}

// expectedToDiffer covers the fields whose live value is by design not the one in Git.
func (i *inspection) expectedToDiffer(path fields.Path) bool {
	name := fields.Name(path, -1)
	if fields.Name(path, 0) == "status" || name == "kubectl.kubernetes.io/restartedAt" || slices.Contains(bookkeeping, name) {
		return true
	}
	if i.Rerendered != nil && path != nil && !fields.Equal(fields.At(i.Manifest, path), fields.At(i.Rerendered, path)) {
		return true
	}
	ignored, _ := i.ignored(path)
	return ignored || i.cededByRule(path) || (path.Equals(fields.Replicas) && i.autoscaler() != "")
}

// isControllersOwn reports whether a controller has only scaled, filled in or added to what Git says.
func (i *inspection) isControllersOwn(d *dispute) bool {
	controller, _ := i.delegation(d.path)
	wanted, _ := fields.Get(i.body, d.path)
	scaled := d.manager.Autoscales || d.path.Equals(fields.Replicas)
	return d.Decision == DecisionCede && (scaled || controller != "" || i.isBlank(d.path) || extends(fields.At(i.live, d.path), wanted))
}

// extends reports whether a map or list has all the entries of another.
func extends(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		entries, _ := whole.(map[string]any)
		for name, value := range part {
			if !fields.Equal(entries[name], value) && !extends(entries[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return fields.Equal(item, wanted) })
		})
	}
	return false
}

func (i *inspection) disputedChanges() []Change {
	var changes []Change
	for _, d := range i.disputes {
		if d.OwnershipOnly || i.isControllersOwn(d) || i.expectedToDiffer(d.path) {
			continue
		}
		change := Change{Type: ChangeChanged, Field: d.Field, Line: d.Line, Values: d.Values, Manager: d.Manager, Owner: d.Owner, Time: d.Time, NextDeploy: DeployReverts}
		switch {
		case i.treatment.Absorbed(d.owner) && d.Manager == i.run.FieldManager:
			change.Type, change.NextDeploy = ChangePending, DeployApplies
		case d.leftAlone:
			change.NextDeploy = DeployKeeps
		case d.Effect == EffectBlocks || i.outcome == nil:
			change.NextDeploy = DeployFails
		}
		changes = append(changes, change)
	}
	return changes
}

func (i *inspection) undisputedChanges() []Change {
	applied := ownership.EntriesOf(i.outcome).Applied(i.run.FieldManager)
	var changes, unowned []Change
	for _, path := range slices.Concat(fields.Paths(applied.Fields().Leaves()), fields.Outermost(i.dropped())) {
		stored := i.storedPath(path)
		if fields.Equal(fields.At(i.live, stored), fields.At(i.outcome, stored)) || i.expectedToDiffer(path) ||
			(i.valuesUnknown() && fields.Has(i.live.Object, stored)) ||
			slices.ContainsFunc(i.disputes, func(d *dispute) bool { return d.path != nil && fields.HasPrefix(path, d.path) }) {
			continue
		}
		owners := i.owners.Owning(path)
		if item := fields.MissingItem(i.live.Object, stored); item != nil {
			path, stored = item, item
		}
		change := Change{
			Type: ChangePending, Field: path.String(), Line: i.source.LineOrObject(path), NextDeploy: DeployApplies,
			Values: i.values(stored, fields.At(i.live, stored), fields.At(i.outcome, stored)),
		}
		if writers := i.foreignSecretOwners(path); len(writers) > 0 {
			change.Type, change.NextDeploy = ChangeChanged, DeployReverts
			changes = append(changes, i.blame(change, writers[0]))
		} else if len(owners) > 0 || (i.treatment.Previous != nil && !fields.Has(i.treatment.Previous, path)) {
			changes = append(changes, change)
		} else {
			unowned = append(unowned, change)
		}
	}

	// Deleting a field also deletes the record of its owner, so it looks just like a field that is
	// new in Git. Without the previous manifest, other pending changes are the only sign of the latter.
	deployIsBehind := i.treatment.Previous == nil && slices.ContainsFunc(changes, func(c Change) bool { return c.Type == ChangePending })
	for _, change := range unowned {
		if change.Uncertain = i.treatment.Previous == nil; !deployIsBehind {
			change.Type, change.NextDeploy = ChangeRemoved, DeployReverts
			if change.Live != nil {
				change.Type = ChangeChanged
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func (i *inspection) blame(change Change, owner *ownership.Entry) Change {
	change.Manager, change.Time = owner.Manager, owner.Time
	change.Owner = ownership.Identify(owner.Owner, i.managers).Description
	return change
}

// additions finds what people added. That gives neither a conflict nor a diff; only the owners show it.
func (i *inspection) additions(ctx context.Context) []Change {
	var changes []Change
	for _, owner := range i.others() {
		if manager := ownership.Identify(owner.Owner, i.managers); manager.Class != ownership.Person || manager.Creates || owner.APIVersion != i.ref.APIVersion() {
			continue
		}
		var added []fields.Path
		for _, path := range fields.Paths(owner.Fields().Leaves()) {
			inGit := fields.Has(i.body, path) || (i.isSecret() && fields.Has(i.body, fields.Named("stringData", fields.Name(path, 1))))
			shared := slices.ContainsFunc(i.owners, func(other *ownership.Entry) bool { return other != owner && other.Touches(path) })
			if inGit || shared || i.expectedToDiffer(path) || isEmpty(i.live.Object, path) {
				continue
			}
			if item := fields.MissingItem(i.body, path); item != nil && owner.Fields().Has(item) {
				added = append(added, item)
			} else if !i.isDefault(ctx, path) {
				added = append(added, path)
			}
		}
		for _, path := range fields.Outermost(added) {
			change := Change{Type: ChangeAdded, Field: path.String(), Line: i.Source.Line, Values: i.values(path, fields.At(i.live, path), nil), NextDeploy: DeployKeeps}
			cleanedUp := i.treatment.Reverts != "" && owner.Subresource == "" && fields.MatchName(i.treatment.Reverts, owner.Manager)
			if i.outcome == nil {
				change.NextDeploy = DeployFails
			} else if cleanedUp || !fields.Has(i.outcome.Object, path) {
				change.NextDeploy = DeployReverts
			}
			changes = append(changes, i.blame(change, owner))
		}
	}
	return changes
}

// isDefault asks whether the server would put the same value back. An edit owns the defaults that it brought about.
func (i *inspection) isDefault(ctx context.Context, path fields.Path) bool {
	if fields.Name(path, 0) != "spec" {
		return false
	}
	removal := []map[string]string{{"op": "remove", "path": fields.Pointer(i.live.Object, path)}}
	without, _ := i.ref.Decode(i.client.DryRun(ctx, i.ref, kube.Write{Manager: i.run.FieldManager, Patch: types.JSONPatchType, Body: removal}).Body)
	return fields.Equal(fields.At(without, path), fields.At(i.live, path))
}
