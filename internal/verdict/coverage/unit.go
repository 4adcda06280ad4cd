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

func (t Unit) isEdited() bool { return t.Spec.IsEdited() }

// showsEdit reports whether the unit's objects or its declaration differ from the base's, or may.
// That is the evidence that an edited file, which the render only may have read, went into it.
func (t Unit) showsEdit() bool {
	switch {
	case !t.HasBase(), t.Spec.IsDeclared() && t.Spec.Comparison.Redeclared:
		return true
	case t.Made == nil: // it was not rendered in full here, and if it is edited, the result says why
		return t.isEdited() && t.Spec.IsDeclared()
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
