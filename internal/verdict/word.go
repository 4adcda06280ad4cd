package verdict

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Word is the first word of a report.
type Word string

// The words. The first three are a pass.
const (
	// Passed means that all that the change edits ran against its cluster, and nothing was found.
	Passed Word = "Passed"
	// Validated is the same, but some unit has no cluster or state.
	Validated Word = "Validated"
	// Warning means that there are findings, and none of them fails.
	Warning    Word = "Warning"
	Failed     Word = "Failed"
	Incomplete Word = "Incomplete"
)

// IsGreen is true of a pass that leaves nothing to look at.
func (w Word) IsGreen() bool { return w == Passed || w == Validated }

// WordOf reads a result that has been judged.
func WordOf(result *api.Result) Word {
	switch {
	case result.Verdict == api.VerdictFail:
		return Failed
	case result.Verdict != api.VerdictPass:
		return Incomplete
	case slices.ContainsFunc(read(result).entries(), entry.warns) || auditsNothing(result):
		return Warning
	case len(Stateless(result)) > 0:
		return Validated
	}
	return Passed
}

// warns is false of an object that could not be checked, and that the change does not touch.
func (e entry) warns() bool { return e.isKnown() || !e.isOlder }

// auditsNothing is true of an audit that found no object to speak for.
func auditsNothing(result *api.Result) bool {
	return result.Audit != nil && !slices.ContainsFunc(result.Audit.Namespaces, func(each api.AuditedNamespace) bool {
		return each.ClientSide+each.ServerSide > 0
	})
}

// Stateless are the targets that were checked on an empty sandbox.
func Stateless(result *api.Result) []api.Target {
	return seq.Where(result.Targets, func(target api.Target) bool {
		return target.Cluster != "" && target.Cluster != "live" && target.Cluster != "mirror" && !target.Copied
	})
}

// IsQuiet is true of a pass that tells the change's author nothing new, so that it needs no comment.
// A finding that the base has too needs no comment, and neither does one that a rule has accepted for good.
func IsQuiet(result *api.Result) bool {
	s := read(result)
	isNews := func(e entry) bool {
		isSettled := e.isLasting && (s.AcceptedBy[e.found] > 0 || e.isApproved)
		return !e.isOlder && !isSettled
	}
	return result.Verdict == api.VerdictPass && len(result.Remarks) == 0 && !slices.ContainsFunc(s.entries(), isNews)
}
