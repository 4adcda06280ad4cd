// Package verdict decides whether a result passes. It is the only place that does.
//
// A result is read as a list of findings. Accept marks those that a rule lets through, Gate.Judge says which of the
// others fail, and WordOf gives the first word of a report.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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
type Gate struct {
	failOn []string
	// Now is when the rules that it suggests start. The default is the current time.
	Now time.Time
}

// ParseGate reads the value of --fail-on. The empty string gives the zero Gate.
func ParseGate(list string) (Gate, error) {
	allowed := append(slices.Clone(defaultFailOn), onHazards)
	for _, code := range slices.Concat(api.HarmCodes, api.AdviceCodes) {
		allowed = append(allowed, string(code))
	}
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	for _, name := range names {
		if !slices.Contains(allowed, name) && (name != onNothing || len(names) > 1) {
			return Gate{}, fmt.Errorf("cannot fail on %q; use none by itself, or a comma list of %s", name, strings.Join(allowed, ", "))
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

// Judge sets the result's Verdict, ValidatedOnly and SuggestedRules, and marks what fails.
func (g Gate) Judge(result *api.Result) {
	markHoldUps(result)
	all := findingsOf(result)
	for _, each := range all {
		each.mark(false)
	}
	failing := seq.Where(all, g.failsOn)
	for _, each := range failing {
		each.mark(true)
	}

	result.Verdict = api.VerdictPass
	if slices.ContainsFunc(failing, finding.isKnown) {
		result.Verdict = api.VerdictFail
	} else if len(failing) > 0 {
		result.Verdict = api.VerdictIncomplete
	}
	result.SuggestedRules = suggest(failing, result.Command, cmp.Or(g.Now, time.Now()))
	sumUp(result)
}

func (g Gate) failsOn(f finding) bool {
	switch {
	case f.isBreakdown:
		return true
	case *f.acceptedBy > 0 || f.isApproved:
		return false
	case f.isAlone:
		return true
	case f.isOlder:
		return false
	case f.isPreview:
		return slices.Contains(g.failOn, onOverwrites)
	case f.code == string(api.CauseHalted):
		return !g.has(onNothing)
	}
	return slices.ContainsFunc(f.failsOn, g.has)
}

// Join gives the verdict of a result that is made of several runs, each of which has been judged.
func Join(joined *api.Result, runs []*api.Result) {
	joined.Verdict = api.VerdictPass
	for _, run := range runs {
		if joined.Verdict != api.VerdictFail && run.Verdict != api.VerdictPass {
			joined.Verdict = run.Verdict
		}
		joined.SuggestedRules = append(joined.SuggestedRules, run.SuggestedRules...)
	}
	joined.SuggestedRules = seq.Unique(joined.SuggestedRules, strings.Clone)
	sumUp(joined)
}

// sumUp has what holds for any result, however its verdict came about.
func sumUp(result *api.Result) {
	var creates, exists bool
	for _, object := range result.Objects {
		creates, exists = creates || object.Status == api.StatusCreated, exists || object.InCluster
		// The missing job might have found anything, so the others' findings are not the whole answer.
		if object.Cause == api.CauseNoReport {
			result.Verdict = api.VerdictIncomplete
		}
	}
	result.ValidatedOnly = creates && !exists
}

// Abandon gives the verdict of a run that could not start or finish.
func Abandon(result *api.Result) { result.Verdict = api.VerdictIncomplete }

// JudgeFights fails a watch that has found a fight, even one that was cut short.
func JudgeFights(result *api.Result) {
	if len(result.Fights) > 0 {
		result.Verdict = api.VerdictFail
	}
}
