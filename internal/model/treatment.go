package model

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Treatment describes how a deployer handles one object. It explains what the deploy did, and decides nothing of it.
type Treatment struct {
	// Deployer is the tool's title. AlwaysForces is set for a tool that never fails on ownership.
	Deployer     string
	AlwaysForces bool
	// Ignores, if set, reports whether a setting leaves the field to others. The caveat explains a near miss.
	Ignores func(path fields.Path) (ignored bool, caveat message.Code)
	// Signals are the annotations by which a person asks some deployer to act. They are no drift.
	Signals           []string
	ServerSide, Force bool
	// LeavesAlone is set when the tool is told not to write the object once it exists.
	LeavesAlone bool
	// ForcesBack is set when the tool forces this object only to undo drift.
	// The tool does not force it if an owner that matches the pattern YieldsTo is in the way.
	ForcesBack bool
	YieldsTo   string
	// RecreatesBy is the setting by which the tool may delete the object and create it again, if there is one.
	RecreatesBy string
	// Replace is set when the whole object is overwritten, so that what the manifest lacks is lost.
	Replace bool

	// DryRunsFirst is set when the tool fails on a refusal of its full manifest, before it drops what it ignores
	// or absorbs any owner.
	DryRunsFirst bool
	// Absorbs lists the owners that are the tool's own past, and whose fields it makes its own.
	Absorbs []managedfields.Owner
	// Migrates is set when a second apply then takes over from client-side apply, and deletes what only that had set.
	Migrates bool
	// Reverts is a name pattern for owners whose additions the tool removes.
	Reverts string
	// Previous is the manifest that a client-side patch is computed against, if known.
	Previous map[string]any
	// FromRecord is set when Previous comes from a release's record and not from the object's annotation.
	// KeepsDrift is set when the patch holds only what changed since Previous.
	FromRecord, KeepsDrift bool
	// WrongType explains a value that does not fit the schema.
	WrongType message.Obstacle
}

// Absorb adds to Absorbs what the manager wrote by other means than an apply.
func (t *Treatment) Absorb(manager string) {
	t.Absorbs = append(t.Absorbs, managedfields.Owner{Manager: manager, Operation: managedfields.Update})
}

// Absorbed reports whether the tool takes over the owner's fields as a matter of course.
func (t *Treatment) Absorbed(owner managedfields.Owner) bool {
	owner.APIVersion = ""
	return slices.Contains(t.Absorbs, owner)
}
