// Package verdict decides whether a run passes, and no other package does. Gate.Judge decides it for a check, a scan
// or an audit. stored.go applies the same rules to stored reports, and joins their verdicts.
//
// It reads a run as a list of entries, one for each thing that could keep it from being a plain pass. An accept rule
// may let an entry through, and the gate says which of the others fail.
package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The names that --fail-on takes, beside each hazard's code.
const (
	onBlocks     = string(api.EffectBlocks)
	onOverwrites = string(api.EffectOverwrites)
	onRejected   = "rejected"
	onUnchecked  = "unchecked"
	onDrift      = "drift"
	onHarm       = "harm"
	onHazards    = "hazards"
	onNothing    = "none"
)

var defaultFailOn = []string{onBlocks, onOverwrites, onRejected, onUnchecked, onDrift, onHarm}

// Gate decides which findings fail. The zero Gate fails on all that stops the deploy, overwrites, does harm,
// has drifted or could not be checked.
type Gate struct{ failOn []string }

// ParseGate reads the value of --fail-on. The empty string gives the zero Gate.
func ParseGate(list string) (Gate, error) {
	allowed := append(slices.Clone(defaultFailOn), onHazards)
	for _, code := range slices.Concat(api.HarmCodes, api.AdviceCodes) {
		allowed = append(allowed, string(code))
	}
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	for _, name := range names {
		if !slices.Contains(allowed, name) && (name != onNothing || len(names) > 1) {
			choices := strings.Join(allowed, ", ")
			return Gate{}, fmt.Errorf("cannot fail on %q; use none by itself, or a comma list of %s", name, choices)
		}
	}
	return Gate{failOn: names}, nil
}

// String is the value of --fail-on that gives the gate.
func (g Gate) String() string { return strings.Join(seq.Set(g.failOn), ",") }

func (g Gate) has(name string) bool {
	if len(g.failOn) == 0 {
		return slices.Contains(defaultFailOn, name)
	}
	return slices.Contains(g.failOn, name)
}

// Judgement is the verdict on a run, with what led to it. Objects and deletions go by their positions in the run.
type Judgement struct {
	Verdict api.Verdict
	// ValidatedOnly is set when none of the checked objects exists, so no ownership was at stake.
	ValidatedOnly bool
	// AcceptedBy has the number, from 1, of the accept rule that lets a finding pass.
	AcceptedBy map[*finding.Finding]int

	Failing                          sets.Set[*finding.Finding]
	FailingObjects, FailingDeletions sets.Set[int]
	// HoldingUp are the untouched objects whose older findings keep this change's own edits from being deployed.
	HoldingUp sets.Set[int]
	// SuggestedRules are the narrowest with which the run would pass.
	SuggestedRules []message.Reason
}

// Judge says whether the run passes, under the config file's rules as they stand at that time.
func (g Gate) Judge(run finding.Run, rules []api.Rule, now time.Time) Judgement {
	return g.judge(run, Accept(run, rules, now).AcceptedBy, now)
}

func (g Gate) judge(run finding.Run, acceptedBy map[*finding.Finding]int, now time.Time) Judgement {
	j := Judgement{
		AcceptedBy: acceptedBy, HoldingUp: holdingUp(run),
		Failing: sets.New[*finding.Finding](), FailingObjects: sets.New[int](), FailingDeletions: sets.New[int](),
	}
	fails := func(e entry) bool { return g.isFailure(e, acceptedBy[e.found] > 0) }
	failing := seq.Where(entriesOf(run, j.HoldingUp), fails)
	for _, e := range failing {
		j.Failing.Insert(e.found)
		j.FailingObjects.Insert(e.object...)
		j.FailingDeletions.Insert(e.deletion...)
	}

	switch {
	case lacksReport(run): // the missing job might have found anything
		j.Verdict = api.VerdictIncomplete
	case slices.ContainsFunc(failing, entry.isKnown):
		j.Verdict = api.VerdictFail
	case len(failing) > 0:
		j.Verdict = api.VerdictIncomplete
	default:
		j.Verdict = api.VerdictPass
	}
	j.SuggestedRules = suggest(failing, run.Command, now)
	j.ValidatedOnly = createsOnly(run, j)
	return j
}

func (g Gate) isFailure(e entry, isAccepted bool) bool {
	switch {
	case e.isBreakdown:
		return true
	case isAccepted || e.isApproved:
		return false
	case e.isAlone:
		return true
	case e.isOlder:
		return false
	case e.isPreview:
		return slices.Contains(g.failOn, onOverwrites)
	case e.code == string(api.CauseHalted):
		return !g.has(onNothing)
	}
	return slices.ContainsFunc(e.gateNames, g.has)
}

// Unanswered is the first webhook or policy whose answer the object lacks, and that no rule does without.
// The object then counts as unchecked, unless it has a conflict to report. It is nil if there is none.
func (j Judgement) Unanswered(object finding.Object) *finding.Finding {
	if object.Status == api.StatusConflict {
		return nil
	}
	return seq.First(object.Of(finding.SortAdmission), func(check *finding.Finding) bool {
		return j.AcceptedBy[check] == 0
	})
}

// Abandoned is the judgement of a run that has nothing to speak for.
func (j Judgement) Abandoned() Judgement {
	j.Verdict = api.VerdictIncomplete
	return j
}

func lacksReport(run finding.Run) bool {
	return slices.ContainsFunc(run.Objects, func(o finding.Object) bool { return o.Cause == api.CauseNoReport })
}

func createsOnly(run finding.Run, j Judgement) bool {
	isCreated := func(object finding.Object) bool {
		return object.Status == api.StatusCreated && j.Unanswered(object) == nil
	}
	exists := func(object finding.Object) bool { return object.InCluster }
	return slices.ContainsFunc(run.Objects, isCreated) && !slices.ContainsFunc(run.Objects, exists)
}
