package model

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Treatment is what a deployer does with one object.
type Treatment struct {
	// Deployer is the tool's title. AlwaysForces is set for a tool that never fails on ownership.
	Deployer     string
	AlwaysForces bool
	// Ignores, if set, reports whether a setting leaves the field to others. The caveat explains a near miss.
	Ignores func(path fields.Path) (ignored bool, caveat message.Code)
	// Signals are the annotations by which a person asks some deployer to act. They are no drift.
	Signals []string
	// Skip passes the object over, and Refuse fails on it.
	// Misuse fails on the unit's settings, and so in a drift scan too.
	Skip, Refuse, Misuse *message.Problem
	ServerSide, Force    bool
	// ForcesBack is set when the tool forces this object only to undo drift.
	// The tool does not force it if an owner that matches the pattern YieldsTo is in the way.
	ForcesBack bool
	YieldsTo   string
	// Recreate is set when the old object is deleted first.
	// RecreateIfRefused is set when it is deleted only after an update that the server finds invalid.
	Recreate, RecreateIfRefused bool
	// RecreatesBy is the setting behind either, if there is one.
	RecreatesBy string
	// Replace is set when the whole object is overwritten, so that what the manifest lacks is lost.
	Replace bool
	// Metadata is added to the manifest.
	Metadata map[kube.MetadataKey]string
	// Normalize, if set, rewrites the body and gives the unknown fields that it drops.
	// It may replace the body's sections, but must not change one in place.
	Normalize func(body map[string]any) (dropped []string)
	// Respects, if set, gives the body with the live values of the fields that the tool leaves to others.
	Respects func(body map[string]any) map[string]any
	// DropsUnknown is set when the tool lets the server drop the fields that it does not know.
	DropsUnknown bool
	// KeepsLastApplied is set when the tool stores the manifest in an annotation, which must have room for it.
	KeepsLastApplied bool
	// DryRunsFirst is set when the tool fails on a refusal of its full manifest, before it drops what it ignores
	// or absorbs any owner.
	DryRunsFirst bool
	// Absorbs lists the owners whose fields the tool makes its own before it applies.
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
