package analyze

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ProblemOf gives the object's status, given the deploy's failure or nil.
// The Cause is empty for an object that has no problem, and then there is no Reason.
func ProblemOf(c *model.Change, failure *message.Problem) *message.Problem {
	problem := message.Problem{Status: c.Status}
	if failure != nil {
		problem = *unlessBrought(c, failure)
	}
	if hasOpenConflict(c) {
		if problem.Status == api.StatusRejected {
			problem.Cause = api.CauseForceRefused
			problem.Reason = message.ForceRefused.With(message.Evidence{Because: problem.Reasons()})
		}
		problem.Status = api.StatusConflict
	}
	for _, correction := range slices.Backward(c.Corrected) {
		problem = refusedFirst(*correction.Problem, problem)
	}
	return &problem
}

func hasOpenConflict(c *model.Change) bool {
	return slices.ContainsFunc(c.Conflicts, model.Conflict.IsOpen)
}

// unlessBrought makes a missing kind or namespace unchecked, where a unit that could not be rendered may bring it.
func unlessBrought(c *model.Change, failure *message.Problem) *message.Problem {
	if c.Unit.Origin == nil || len(c.Unit.Origin.Unseen) == 0 || c.Manifest == nil {
		return failure
	}
	lacksKind := failure.Cause == api.CauseUnknownKind && kube.MayBeCustom(c.Ref.Group)
	lacksNamespace := failure.Cause == api.CauseNamespaceMissing && c.Manifest.GetNamespace() != ""
	if !lacksKind && !lacksNamespace {
		return failure
	}
	return message.MayBeBrought.With(message.Evidence{Because: failure.Reasons(), Names: c.Unit.Origin.Unseen})
}

// refusedFirst puts a refusal before what the corrected manifest meets.
func refusedFirst(first, next message.Problem) message.Problem {
	switch {
	case next.Status == api.StatusUnchecked:
		return next
	case next.Cause == "":
		return first
	}
	both := message.All(first.Reason, next.Reason)
	return message.Problem{Status: api.StatusRejected, Cause: next.Cause, Reason: *both}
}
