package model

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

// Comparison is how a unit stands to its base. Package skip makes it. The zero value has the unit checked.
type Comparison struct {
	Status Status
	// Skipped is set when the unit need not be checked. An Unchanged unit may still be checked for another's sake.
	Skipped bool
	// Redeclared is set when the change edits the unit's own object, even in a setting that deploys nothing.
	Redeclared bool
}

// Status is what a change does to a unit.
type Status int

// The statuses.
const (
	// NoBase is for a unit that has nothing to be compared with.
	NoBase Status = iota
	// Edited is for a unit that the change adds, or whose declaration, inputs or output it may alter.
	Edited
	// Affected is for a unit that is not edited, and whose deploy the merge may still start or alter.
	Affected
	// Unchanged is for a unit that the merge leaves as it was.
	Unchanged
)

// IsEdited reports whether there is a base, and the change may alter what goes into the unit.
func (s *Spec) IsEdited() bool { return s.Comparison.Status == Edited }

// IsUnchanged reports whether there is a base, and the merge leaves the unit as it was.
func (s *Spec) IsUnchanged() bool { return s.Comparison.Status == Unchanged }

// Skip is why none of the unit's objects is checked, or nil.
func (s *Spec) Skip() *message.Problem {
	switch {
	case s.Comparison.Skipped:
		return message.SameAsBase.Problem()
	case s.Origin != nil && s.Origin.Suspended:
		return message.Suspended.Problem()
	}
	return nil
}
