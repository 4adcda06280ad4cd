package model

import (
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file has the questions about a Change's owners that more than one stage asks.

// Identify says who is behind an owner of the object.
func (c *Change) Identify(owner managedfields.Owner) managedfields.Manager {
	manager := c.Unit.Managers.Identify(owner)
	if manager.Afterwards != "" && c.IsHotFix(owner) {
		manager.Class, manager.Description = managedfields.Person, manager.Afterwards
	}
	return manager
}

// IsHotFix reports whether an owner that would pass for a predecessor has applied on top of the last deploy.
func (c *Change) IsHotFix(owner managedfields.Owner) bool {
	entry, deployer := c.Owners.Find(owner), c.Unit.FieldManager
	hasApplied := owner.Operation == managedfields.Apply || entry.Fields().Has(kube.LastAppliedPath)
	return owner.Manager != deployer && owner.Subresource == "" && hasApplied && c.Owners.WroteSince(entry, deployer)
}

// IsMigrated reports whether the deployer, after its first server-side apply, folds the owner into its own entry.
// kubectl does that with a client-side apply:
// https://github.com/kubernetes/kubectl/blob/v0.34.0/pkg/cmd/apply/apply.go (migrateToSSAIfNecessary)
func (c *Change) IsMigrated(owner *managedfields.Entry) bool {
	isClientSide := owner.Operation == managedfields.Update && owner.Subresource == ""
	return c.Treatment.Migrates && isClientSide && owner.Fields().Has(kube.LastAppliedPath)
}

// IsReverted reports whether the deployer removes what the owner adds, although its manifest says nothing of that.
func (c *Change) IsReverted(owner *managedfields.Entry) bool {
	pattern := c.Treatment.Reverts
	return pattern != "" && owner != nil && owner.Subresource == "" && fields.MatchName(pattern, owner.Manager)
}

// OthersIn are those of the Others that own the field, or anything in it.
func (c *Change) OthersIn(path fields.Path) managedfields.Entries {
	return seq.Where(c.Others, func(owner *managedfields.Entry) bool { return owner.Touches(path) })
}

// HoldersOf is like OthersIn, but has the owners that the deployer would absorb too.
func (c *Change) HoldersOf(path fields.Path) managedfields.Entries {
	return seq.Where(c.Owners, func(owner *managedfields.Entry) bool {
		return owner != c.AppliedBefore() && owner.Touches(path)
	})
}

// HeldBlockers gives each of the Blockers with each of its holders. A default has none.
func (c *Change) HeldBlockers() (blockers []api.Blocker) {
	for _, path := range c.Blockers {
		field, holders := c.Sensitive.Field(path).String(), c.HoldersOf(path)
		if len(holders) == 0 {
			blockers = append(blockers, api.Blocker{Field: field})
		}
		for _, holder := range holders {
			who := c.Identify(holder.Owner).Description
			blockers = append(blockers, api.Blocker{Field: field, Manager: holder.Manager, Owner: who})
		}
	}
	return blockers
}
