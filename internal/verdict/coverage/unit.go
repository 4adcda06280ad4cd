// Package coverage finds what a change edits, and no unit of the run has read.
package coverage

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Unit is a unit that was found, and perhaps checked.
type Unit struct {
	discover.Found
	// Made is nil unless it was checked.
	Made *model.Unit
}

// Rendered is the unit as it was checked, or else as far as its spec has it.
func (t Unit) Rendered() *model.Unit {
	if t.Made != nil {
		return t.Made
	}
	return &model.Unit{Spec: t.Spec}
}

// HasBase is false where the run has no base, or the base cannot hold the unit.
func (t Unit) HasBase() bool { return t.Spec.Before != nil }

// IsEdited reports whether there is a base, and the change alters what goes into the unit.
func (t Unit) IsEdited() bool {
	spec := t.Spec
	switch {
	case !t.HasBase():
		return false
	case spec.IsDeclared():
		return spec.Origin.Edited
	case spec.TakesFlagValues || spec.Namespace != spec.Before.Namespace:
		return true
	case spec.Chart != nil:
		return spec.Chart.Digest != spec.Before.Chart.Digest
	}
	return !model.SameObjects(spec.Objects, spec.Before.Objects)
}

// RendersOtherwise reports whether the unit's objects or its declaration differ from the base's, or may.
func (t Unit) RendersOtherwise() bool {
	switch {
	case !t.HasBase(), t.Spec.IsDeclared() && t.Spec.Origin.Redeclared:
		return true
	case t.Made == nil: // it was not Rendered in full here, and if it is edited, the result says why
		return t.IsEdited() && t.Spec.IsDeclared()
	}
	return t.Made.Base == nil || !model.SameObjects(t.Made.Objects, t.Made.Base.Objects)
}

// Alters reports whether the change edits the object itself. One that is only applied again is not Untouched either.
func (t Unit) Alters(kind, name string) bool {
	named := func(u *model.Unit) []model.Object {
		return seq.Where(u.Objects, func(each model.Object) bool {
			return each.Manifest != nil && each.Manifest.GetKind() == kind && each.Manifest.GetName() == name
		})
	}
	u := t.Rendered()
	return !model.SameObjects(named(u), named(cmp.Or(u.Base, &model.Unit{Spec: *u.Before})))
}
