package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// Problem is why an object is rejected, skipped or unchecked.
type Problem struct {
	Status  api.Status
	Cause   api.Cause
	Message string
}

// Settle gives the object the problem's status, cause and message.
func Settle(o *api.ObjectResult, problem *Problem) {
	o.Status, o.Cause, o.Message = problem.Status, problem.Cause, problem.Message
}
