package analyze

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// difference is one way in which the cluster differs from Git, before it is a finding.
type difference struct {
	change api.ChangeType
	finding.Drift
	field  redact.Field
	line   int
	values redact.Values
	owner  finding.Owner
}

// drift compares the live object with what a deploy of Git makes of it. Both have been through the server,
// so defaults, respelled quantities and webhooks' changes cancel out.
func drift(c *model.Change, conflicts []*finding.Finding) []*finding.Finding {
	if c.Status == api.StatusMissing {
		return []*finding.Finding{{
			Sort: finding.SortDrift, Code: string(api.ChangeMissing), Line: c.Source.Line,
			Drift: &finding.Drift{NextDeploy: api.DeployApplies},
		}}
	}
	all := slices.Concat(disputed(c, conflicts), undisputed(c), added(c))
	slices.SortStableFunc(all, func(a, b difference) int { return cmp.Compare(a.field.String(), b.field.String()) })
	all = slices.CompactFunc(all, func(a, b difference) bool { return a.field.String() == b.field.String() })
	return seq.Map(all, func(each difference) *finding.Finding {
		return &finding.Finding{
			Sort: finding.SortDrift, Code: string(each.change), Field: each.field, Line: each.line,
			Owner: each.owner, Values: &each.values, Drift: &each.Drift,
		}
	})
}

func (d difference) is(change api.ChangeType, next api.NextDeploy) difference {
	d.change, d.NextDeploy = change, next
	return d
}

func (d difference) madeBy(c *model.Change, entry *managedfields.Entry) difference {
	d.owner = finding.Owner{Owner: entry.Owner, Time: entry.Time, Description: c.Identify(entry.Owner).Description}
	return d
}

// disputed gives the fields that another manager has taken.
func disputed(c *model.Change, conflicts []*finding.Finding) (all []difference) {
	for index, conflict := range c.Conflicts {
		found := conflicts[index]
		each := difference{field: found.Field, line: found.Line, values: conflict.Values, owner: found.Owner}
		switch {
		case conflict.OwnershipOnly || isControllersOwn(c, conflict, found) || c.IsExpectedToDiffer(conflict.Path):
		case redact.IsReplaced(c.Before, conflict.Path):
		case c.Treatment.Absorbed(conflict.Owner) && conflict.Owner.Manager == c.Unit.FieldManager:
			all = append(all, each.is(api.ChangePending, api.DeployApplies))
		case conflict.LeftAlone:
			all = append(all, each.is(api.ChangeChanged, api.DeployKeeps))
		case conflict.Effect == api.EffectBlocks || c.After == nil:
			all = append(all, each.is(api.ChangeChanged, api.DeployFails))
		default:
			all = append(all, each.is(api.ChangeChanged, api.DeployReverts))
		}
	}
	return all
}

// isControllersOwn reports whether a controller has only scaled, filled in or added to what Git says.
func isControllersOwn(c *model.Change, conflict model.Conflict, found *finding.Finding) bool {
	whose := found.Conflict.Decision
	if conflict.LeftAlone { // LeftAlone says what the deployer does, and not whose the field is
		whose = decide(c, conflict, gatherClues(c, conflict, EvidenceOn(c, found))).Decision
	}
	path := conflict.Path
	wanted, _ := fields.Get(c.Sent, path)
	isScaled := conflict.Manager.Autoscales || path.Equals(fields.Replicas)
	isFilled := IsDelegated(c, path) || isBlank(c, path) || fields.Extends(fields.At(c.Before, path), wanted)
	return whose == api.DecisionCede && (isScaled || isFilled)
}

// undisputed gives the fields that the next deploy would change with no conflict.
func undisputed(c *model.Change) (all []difference) {
	if c.After == nil {
		return nil
	}
	var unowned []difference
	previous := c.Treatment.Previous
	for _, path := range slices.Concat(c.Stated(), c.Dropped(), removedByPatch(c)) {
		if !differs(c, path) {
			continue
		}
		stored, isOwned := c.StoredPath(path), len(c.Owners.Owning(path)) > 0
		if item := fields.MissingItem(c.Before.Object, stored); item != nil {
			path, stored = item, item
		}
		each := difference{field: c.Sensitive.Field(path), line: c.LineOf(path)}
		each = each.is(api.ChangePending, api.DeployApplies)
		each.values = c.Sensitive.Values(stored, fields.At(c.Before, stored), wanted(c, stored))
		switch writers := twinOwners(c, path); {
		case len(writers) > 0:
			all = append(all, each.is(api.ChangeChanged, api.DeployReverts).madeBy(c, writers[0]))
		case isOwned:
			all = append(all, each)
		case c.PatchPassesOver(path):
			all = append(all, each.is(api.ChangeRemoved, api.DeployKeeps))
		case c.IsStopped && path.Equals(fields.Replicas): // no deploy leaves a count without an owner
			all = append(all, each.is(api.ChangeChanged, api.DeployReverts))
		case previous != nil && !fields.Has(previous, path):
			all = append(all, each)
		case fields.At(c.Before, stored) == nil:
			unowned = append(unowned, each.is(api.ChangeRemoved, api.DeployReverts))
		default:
			unowned = append(unowned, each.is(api.ChangeChanged, api.DeployReverts))
		}
	}

	// Deleting a field also deletes the record of its owner, so it looks just like a field that is new in Git.
	// Without the previous manifest, other pending changes are the only sign of the latter.
	hasPending := slices.ContainsFunc(all, func(each difference) bool { return each.change == api.ChangePending })
	for _, each := range unowned {
		each.Uncertain = previous == nil
		if each.Uncertain && hasPending {
			each = each.is(api.ChangePending, api.DeployApplies)
		}
		all = append(all, each)
	}
	return all
}

// removedByPatch lists what a client-side deployer wrote last time, and now takes away.
func removedByPatch(c *model.Change) []fields.Path {
	if c.Treatment.ServerSide {
		return nil
	}
	return fields.Outermost(seq.Pick(c.Differences, func(path fields.Path) (fields.Path, bool) {
		return fields.ItemOr(c.After.Object, path), !c.States(path) && fields.Has(c.Treatment.Previous, path)
	}))
}

// wanted is the stored value that Git asks for. Only a new object shows one that a patch does not bring back.
func wanted(c *model.Change, stored fields.Path) any {
	if c.PatchPassesOver(stored) && !fields.Has(c.After.Object, stored) {
		return fields.At(c.AsNew, stored)
	}
	return fields.At(c.After, stored)
}

func differs(c *model.Change, path fields.Path) bool {
	stored := c.StoredPath(path)
	live, wanted := fields.At(c.Before, stored), wanted(c, stored)
	if fields.Equal(live, wanted) || c.IsDroppedZero(live, wanted) {
		return false
	}
	if c.IsExpectedToDiffer(path) || redact.IsReplaced(c.Before, stored) {
		return false
	}
	if c.HasPlaceholders() && fields.Has(c.Before.Object, c.StoredPath(path)) { // every value differs from those
		return false
	}
	return !slices.ContainsFunc(c.Conflicts, func(conflict model.Conflict) bool {
		return conflict.Path != nil && fields.HasPrefix(path, conflict.Path)
	})
}

// added gives what people added, and a scale to zero.
func added(c *model.Change) []difference {
	return seq.Map(c.Additions, func(addition model.Addition) difference {
		path, next := addition.Path, api.DeployKeeps
		if c.After == nil {
			next = api.DeployFails
		} else if c.IsReverted(addition.Owner) || !fields.Has(c.After.Object, path) {
			next = api.DeployReverts
		}
		each := difference{field: c.Sensitive.Field(path), line: c.Source.Line}
		each.values = c.Sensitive.Values(path, fields.At(c.Before, path), nil)
		if addition.Owner == nil {
			return each.is(api.ChangeChanged, next)
		}
		return each.is(api.ChangeAdded, next).madeBy(c, addition.Owner)
	})
}
