package verdict

import (
	"slices"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Halt is --on-error halt. It gives the run's objects with every one after the first failure unchecked.
func Halt(run finding.Run, rules []api.Rule, now time.Time) []finding.Object {
	accepted := Accept(run, rules, now)
	first := slices.IndexFunc(run.Objects, func(object finding.Object) bool { return accepted.Halts(run, object) })
	if first < 0 {
		return run.Objects
	}
	halted := seq.Map(run.Objects[first+1:], func(later finding.Object) finding.Object {
		return finding.Settled(later.Place, message.Halted.Problem())
	})
	return slices.Concat(run.Objects[:first+1], halted)
}

// Halts reports whether the object would stop a deploy, or could not be checked.
func (j Judgement) Halts(run finding.Run, object finding.Object) bool {
	if object.Untouched && HasOnlyOlder(run, object) {
		return false
	}
	isBlocked := slices.ContainsFunc(object.Findings, func(found *finding.Finding) bool {
		isAllowed := run.Advice[found].ApprovedUntil != "" || j.AcceptedBy[found] != 0
		return found.IsOpen() && found.Code == onBlocks && !isAllowed
	})
	isRefused := object.Status == api.StatusRejected || (object.Status == api.StatusConflict && object.Cause != "")
	isUnchecked := object.Status == api.StatusUnchecked && !object.Cause.NeedsSandbox() && !object.Examined()
	return isBlocked || ((isRefused || isUnchecked) && j.AcceptedBy[object.Problem()] == 0)
}
