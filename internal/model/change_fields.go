package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file has the questions about a Change's fields that more than one stage asks.

// StoredPath is where the server keeps a field. It folds a Secret's stringData into data.
func (c *Change) StoredPath(path fields.Path) fields.Path {
	if c.IsSecret() && fields.Name(path, 0) == "stringData" {
		return append(fields.Named("data"), path[1:]...)
	}
	return path
}

// States reports whether the manifest has the field, as it is written or as it is sent.
func (c *Change) States(path fields.Path) bool {
	return fields.Has(c.Sent, path) || fields.Has(c.Manifest.Object, path)
}

// SameIn reports whether another form of the object has the live value of the field.
func (c *Change) SameIn(other *unstructured.Unstructured, path fields.Path) bool {
	stored := c.StoredPath(path)
	return fields.Equal(fields.At(c.Before, stored), fields.At(other, stored))
}

// Keeps reports whether the deploy leaves the field's value as it is.
func (c *Change) Keeps(path fields.Path) bool { return c.SameIn(c.After, path) }

// IsDisputed reports whether an open conflict is about the field.
func (c *Change) IsDisputed(path fields.Path) bool {
	return slices.ContainsFunc(c.Conflicts, func(each Conflict) bool { return each.IsOpen() && each.Path.Equals(path) })
}

// Ignores reports whether a setting of the deployer leaves the field to others. The caveat explains a near miss.
func (c *Change) Ignores(path fields.Path) (ignored bool, caveat message.Code) {
	if path == nil || c.Treatment.Ignores == nil {
		return false, ""
	}
	return c.Treatment.Ignores(path)
}

// IsIgnored is Ignores without the caveat.
func (c *Change) IsIgnored(path fields.Path) bool {
	ignored, _ := c.Ignores(path)
	return ignored
}

// IsCededByRule reports whether the config file cedes the field.
func (c *Change) IsCededByRule(path fields.Path) bool {
	_, number := c.Unit.Rule(api.ActionCede, c.Key(), path)
	return number > 0
}

// IsAutoscaled is true of the replica count, where an autoscaler targets the object.
func (c *Change) IsAutoscaled(path fields.Path) bool {
	return path.Equals(fields.Replicas) && c.Autoscaler != ""
}

// IsLeftToOthers reports whether a setting, a rule or an autoscaler makes the field someone else's.
func (c *Change) IsLeftToOthers(path fields.Path) bool {
	return c.IsIgnored(path) || c.IsCededByRule(path) || (c.IsAutoscaled(path) && !c.IsStopped)
}

// IsSignal is true of an annotation by which a person asks for something to be done once.
func (c *Change) IsSignal(path fields.Path) bool {
	name := fields.Name(path, -1)
	return name == kube.RestartedAt || slices.Contains(c.Treatment.Signals, name)
}

// IsDroppedZero reports whether a live value is the wanted one as a controller has written it back: from a Go struct,
// which omits zeros and empty lists. A built-in kind is always stored that way, so there a missing value is real.
func (c *Change) IsDroppedZero(live, wanted any) bool {
	isController := func(owner *managedfields.Entry) bool {
		return owner.Operation == managedfields.Update && c.Identify(owner.Owner).Class != managedfields.Person
	}
	if !kube.MayBeCustom(c.Ref.Group) || wanted == nil || !slices.ContainsFunc(c.Others, isController) {
		return false
	}
	isAbsentOrWhole := live == nil || !fields.IsScalar(live)
	return isAbsentOrWhole && fields.Equal(fields.WithoutZeros(live), fields.WithoutZeros(wanted))
}

// Stated lists the values that the deployer sends. Only after an apply has the server a record of just those.
func (c *Change) Stated() []fields.Path {
	if c.Treatment.ServerSide {
		return c.AppliedAfter().Leaves()
	}
	return fields.Leaves(c.Sent, managedfields.Recorded(c.Before, c.After))
}

// PassedOver lists the values that Git has and the live object lacks, and that a patch does not bring back.
func (c *Change) PassedOver() []fields.Path {
	if !c.Treatment.KeepsDrift || !c.IsUpdate() {
		return nil
	}
	return seq.Where(c.Stated(), func(path fields.Path) bool {
		return !fields.Has(c.After.Object, path) && c.PatchPassesOver(path)
	})
}

// IsExpectedToDiffer is true of the fields whose live value is by design not the one in Git.
func (c *Change) IsExpectedToDiffer(path fields.Path) bool {
	name := fields.Name(path, -1)
	isRandom := c.Rerendered != nil && !fields.Equal(fields.At(c.Manifest, path), fields.At(c.Rerendered, path))
	isRedacted := c.StateIsRedacted && c.Sensitive.ComesFromSecret(path)
	isResumed := name == "suspend" && fields.At(c.Before, path) == false && !fields.Has(c.Sent, path)
	return kube.IsBookkeeping(path) || c.IsSignal(path) || isRandom || isRedacted || isResumed || c.IsLeftToOthers(path)
}

// AppliedBefore is the entry of the deployer's own applies in the live object, or nil.
func (c *Change) AppliedBefore() *managedfields.Entry { return c.Owners.Applied(c.Unit.FieldManager) }

// AppliedAfter is that entry once the deploy has run.
func (c *Change) AppliedAfter() *managedfields.Entry {
	return managedfields.EntriesOf(c.After).Applied(c.Unit.FieldManager)
}

// Dropped lists the fields that the deployer applied last time, and no longer does.
func (c *Change) Dropped() []fields.Path {
	before, after := c.AppliedBefore(), c.AppliedAfter()
	if before == nil || before.SameFields(after) || before.APIVersion != c.Ref.APIVersion() || !c.Treatment.ServerSide {
		return nil
	}
	gone := fields.Paths(before.Fields().Difference(after.Fields()))
	return fields.Outermost(slices.DeleteFunc(gone, c.States))
}

// LastSent lists the values that the last deploy under this manager's name stated.
func (c *Change) LastSent() (paths []fields.Path) {
	for _, owner := range c.Owners {
		isOwn := owner.Manager == c.Unit.FieldManager && owner.Subresource == ""
		isSameMode := (owner.Operation == managedfields.Apply) == c.Treatment.ServerSide
		if isOwn && isSameMode && owner.APIVersion == c.Ref.APIVersion() {
			paths = append(paths, owner.Leaves()...)
		}
	}
	return seq.Where(paths, func(path fields.Path) bool {
		return !kube.IsBookkeeping(path) && (c.Treatment.ServerSide || fields.Has(c.Treatment.Previous, path))
	})
}

// NoLongerSent lists those of LastSent that the manifest no longer has.
func (c *Change) NoLongerSent() []fields.Path {
	if c.Treatment.ServerSide && c.AppliedBefore().SameFields(c.AppliedAfter()) {
		return nil
	}
	return slices.DeleteFunc(c.LastSent(), c.States)
}

// Unexplained lists the values that the deploy drops, that nobody else holds, and that stay.
// Most are defaults, which only a new object shows.
func (c *Change) Unexplained() []fields.Path {
	if !c.IsUpdate() || c.IsSecret() {
		return nil
	}
	return seq.Where(c.NoLongerSent(), func(path fields.Path) bool {
		stays := !fields.IsEmpty(c.After.Object, path) && c.Keeps(path) && !fields.IsMap(fields.At(c.After, path))
		return stays && len(c.OthersIn(path)) == 0 && !c.IsLeftToOthers(path)
	})
}

// IsLostIfOmitted reports whether a deploy without the field would take its live value away.
func (c *Change) IsLostIfOmitted(path fields.Path) bool {
	if c.Treatment.Replace {
		return c.Before != nil
	}
	if !c.Treatment.ServerSide && c.Treatment.Previous != nil {
		return fields.Has(c.Treatment.Previous, path) // a patch deletes it whoever owns it
	}
	return len(c.Owners.Owning(path)) > 0 && len(c.Others.Owning(path)) == 0
}

// PatchPassesOver reports whether the deploy patches only what changed in Git, and the field did not.
func (c *Change) PatchPassesOver(path fields.Path) bool {
	previous, wasStated := fields.Get(c.Treatment.Previous, path)
	wanted, _ := fields.Get(c.Sent, path)
	return c.Treatment.KeepsDrift && wasStated && fields.Equal(previous, wanted)
}
