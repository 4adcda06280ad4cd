package redact

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Value is a value of an object, or text that may quote one, in the only form that can be printed.
// Only this package can make one, and a hidden Value does not hold what it hides. The zero Value is unknown.
type Value struct {
	content any
	state   api.ValueState
}

var hidden = Value{state: api.ValueRedacted}

func shown(content any) Value { return Value{content, api.ValueKnown} }

// State says whether the value is shown, hidden or unknown.
func (v Value) State() api.ValueState { return cmp.Or(v.state, api.ValueUnknown) }

// IsShown is false of a value that is hidden or unknown.
func (v Value) IsShown() bool { return v.state == api.ValueKnown }

// Content is nil unless the value is shown. It is nil too for a field that is not set.
func (v Value) Content() any { return v.content }

// String gives text as it is, any other value as JSON, and Mark for a hidden one.
func (v Value) String() string {
	text, isText := v.content.(string)
	switch {
	case v.state == api.ValueRedacted:
		return Mark
	case isText || v.state == "":
		return text
	}
	return fields.JSON(v.content)
}

// Values are a field's value now and after the deploy. Both are shown, or neither is.
type Values struct{ Live, Proposed Value }

// Field is a field's path, in the only form that can be printed.
// A map's key and the name of a list's item are parts of a path, and may come from a Secret.
type Field struct {
	path     fields.Path
	printed  string
	isHidden bool
}

// String spells the path as the server does. It ends in Mark where a part is hidden.
func (f Field) String() string { return f.printed }

// Label is the path's short form.
func (f Field) Label() string {
	if f.isHidden {
		return f.printed
	}
	return cmp.Or(fields.Label(f.path), f.printed)
}

// IsHidden reports whether a part of the path is. No command or snippet may then be made from it.
func (f Field) IsHidden() bool { return f.isHidden }

// Path finds the field in an object. It has the hidden parts too, so the linter keeps it from all that prints.
func (f Field) Path() fields.Path { return f.path }

// Reported is a field as a stored report spells it, so it has been through this package before.
func Reported(printed string) Field { return Field{printed: printed} }

// Name gives a name that is no field's path, such as a container's, or Mark if it may come from a Secret.
func (s Sensitive) Name(name string) string {
	if s.origin.HasSecretInput && !s.isExplained(name) {
		return Mark
	}
	return name
}
