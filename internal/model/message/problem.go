package message

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Problem is why an object is rejected, skipped or unchecked.
type Problem struct {
	Status api.Status
	Cause  api.Cause
	Reason Reason
}

// Reasons gives the problem as the evidence of another. The problem may be nil.
func (p *Problem) Reasons() []Reason {
	if p == nil {
		return nil
	}
	return Given(p.Reason)
}

// Is reports whether the problem is that obstacle. The problem may be nil.
func (p *Problem) Is(obstacle Obstacle) bool { return p != nil && p.Reason.Code == obstacle.Code }

// Obstacle is a code for a Problem.
type Obstacle struct {
	Status api.Status
	Cause  api.Cause
	Code   Code
}

func rejected(cause api.Cause, code Code) Obstacle { return Obstacle{api.StatusRejected, cause, code} }
func skipped(cause api.Cause, code Code) Obstacle  { return Obstacle{api.StatusSkipped, cause, code} }
func unchecked(cause api.Cause, code Code) Obstacle {
	return Obstacle{api.StatusUnchecked, cause, code}
}

// With gives the problem that the obstacle is, with this evidence.
func (o Obstacle) With(evidence Evidence) *Problem {
	return &Problem{Status: o.Status, Cause: o.Cause, Reason: o.Code.With(evidence)}
}

// Problem is With for an obstacle that needs no evidence.
func (o Obstacle) Problem() *Problem { return o.With(Evidence{}) }

// Stored is a problem as a snapshot keeps it, where it has to be a sentence.
type Stored struct {
	Cause   api.Cause `json:"cause,omitempty"`
	Message string    `json:"message,omitempty"`
	// reason stands in for Message until the snapshot is written.
	reason *Reason
}

// Store gives the zero Stored for a nil problem.
func Store(problem *Problem) Stored {
	if problem == nil {
		return Stored{}
	}
	return Stored{Cause: problem.Cause, reason: &problem.Reason}
}

// Problem is nil for the zero Stored.
func (s Stored) Problem() *Problem {
	if s.Cause == "" {
		return nil
	}
	reason := cmp.Or(s.reason, new(Verbatim.With(Evidence{Detail: s.Message})))
	return &Problem{Status: api.StatusUnchecked, Cause: s.Cause, Reason: *reason}
}

// Worded is the problem with its Message, ready to be written.
func (s Stored) Worded(say func(Reason) string) Stored {
	if s.reason == nil {
		return s
	}
	return Stored{Cause: s.Cause, Message: say(*s.reason)}
}

// Error is a reason that ends a command. Wrap it with %w: wording.Explain puts its sentence in the place of its text.
type Error struct{ Reason Reason }

func (e *Error) Error() string { return "<" + string(e.Reason.Code) + ">" }

// Err gives the problem as an Error.
func (p *Problem) Err() error { return &Error{p.Reason} }

// IsFailure is false of nil, and of what is passed over on purpose.
func (p *Problem) IsFailure() bool { return p != nil && p.Status != api.StatusSkipped }
