package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	defaultFailOn = []string{"blocks", "overwrites", "rejected", "unchecked", "drift"}
	hazardCodes   = []HazardCode{
		HazardAutoscaled, HazardReset, HazardSilentOverwrite, HazardLingers, HazardCollateral,
		HazardDuplicate, HazardCeded, HazardPruned, HazardFight, HazardNeedlessForce, HazardOrder,
		HazardDataLoss, HazardInUse, HazardShared, HazardWiped, HazardRecreated, HazardStaleOwner,
	}
)

// Gate decides which findings fail. The zero Gate fails on blocks, overwrites, rejected, unchecked and drift.
type Gate struct{ failOn []string }

// ParseGate reads the value of --fail-on. The empty string gives the zero Gate.
func ParseGate(list string) (Gate, error) {
	allowed := slices.Concat(defaultFailOn, []string{"hazards"}, seq.Map(hazardCodes, func(code HazardCode) string { return string(code) }))
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	for _, name := range names {
		if !slices.Contains(allowed, name) && (name != "none" || len(names) > 1) {
			return Gate{}, fmt.Errorf("cannot fail on %q; use none by itself, or a comma list of %s", name, strings.Join(allowed, ", "))
		}
	}
	return Gate{names}, nil
}

// String is the value of --fail-on that gives the gate.
func (g Gate) String() string { return strings.Join(seq.Set(g.failOn), ",") }

func (g Gate) has(name string) bool {
	return slices.Contains(g.failOn, name) || (len(g.failOn) == 0 && slices.Contains(defaultFailOn, name))
}

// Judge sets the result's Verdict and ValidatedOnly, and each object's and each deletion's Fails.
func (g Gate) Judge(result *Result) {
	var failed, incomplete bool
	targets, checked := map[string]Target{}, map[string]bool{}
	for _, target := range result.Targets {
		targets[target.Name] = target
	}
	for _, object := range result.Objects {
		if target, isKnown := targets[object.Target]; isKnown && object.Examined() {
			checked[target.Group()] = true
		}
	}
	for index := range result.Objects {
		object := &result.Objects[index]
		target, isKnown := targets[object.Target]
		if !isKnown {
			continue
		}
		waived := checked[target.Group()] && (!g.has("unchecked") || object.IsOld(object.Existing)) && (object.Cause != CauseHalted || g.has("none"))
		unfinished := object.Status == "" || object.Cause.IsFault() || (object.Status == StatusUnchecked && !waived)
		fails := g.fails(result.Command, target, *object)
		object.Fails, failed, incomplete = fails || unfinished, failed || fails, incomplete || unfinished
	}

	for index, deletion := range result.Deletions {
		fails := slices.ContainsFunc(deletion.Hazards, func(hazard Hazard) bool { return g.failsOn(hazard) && !hazard.Existing })
		result.Deletions[index].Fails, failed = fails, failed || fails
	}

	result.ValidatedOnly = OnlyValidates(result.Objects)
	result.Verdict = VerdictPass
	if failed {
		result.Verdict = VerdictFail
	} else if incomplete {
		result.Verdict = VerdictIncomplete
	}
}

// OnlyValidates reports whether some of the objects would be created, and none exists.
func OnlyValidates(objects []ObjectResult) bool {
	creates := slices.ContainsFunc(objects, func(object ObjectResult) bool { return object.Status == StatusCreated })
	return creates && !slices.ContainsFunc(objects, func(object ObjectResult) bool { return object.InCluster })
}

func (g Gate) fails(command Command, target Target, object ObjectResult) bool {
	if (object.Status == StatusRejected || (object.Cause == CauseForceRefused && command != CommandDrift)) && g.has("rejected") && !object.IsOld(object.Existing) {
		return true
	}
	if command == CommandDrift {
		return g.has("drift") && slices.ContainsFunc(object.Changes, func(change Change) bool { return change.Type != ChangePending })
	}
	for _, conflict := range object.Conflicts {
		previewed := target.ForcePreview && conflict.Effect == EffectOverwrites && !slices.Contains(g.failOn, "overwrites")
		// A force that the server refused, or never answered, is neither a preview nor approved.
		excused := object.Cause == "" && (previewed || conflict.ApprovedUntil != "")
		if g.has(string(conflict.Effect)) && !excused && !object.IsOld(conflict.Existing) {
			return true
		}
	}
	return slices.ContainsFunc(object.Hazards, func(hazard Hazard) bool { return g.failsOn(hazard) && !object.IsOld(hazard.Existing) })
}

func (g Gate) failsOn(hazard Hazard) bool { return g.has("hazards") || g.has(string(hazard.Code)) }

// Halt reports every object after the first failure as unchecked, as Options.HaltOnError does.
// It is for a caller that has merged several results.
func Halt(objects []ObjectResult) {
	first := slices.IndexFunc(objects, ObjectResult.Halts)
	if first < 0 {
		return
	}
	for index, later := range objects[first+1:] {
		objects[first+1+index] = ObjectResult{
			Target: later.Target, APIVersion: later.APIVersion, Kind: later.Kind, Namespace: later.Namespace, Name: later.Name,
			File: later.File, Line: later.Line, Status: StatusUnchecked, Cause: CauseHalted,
			Message: "The check stopped at the first failure. Use `--on-error continue` to check the rest.",
		}
	}
}

// Halts reports whether the object would stop a deploy, or could not be checked.
func (o ObjectResult) Halts() bool {
	blocked := slices.ContainsFunc(o.Conflicts, func(c Conflict) bool { return c.Effect == EffectBlocks && c.ApprovedUntil == "" })
	refused := o.Status == StatusRejected || (o.Status == StatusConflict && o.Cause != "")
	return !o.IsOld(o.Existing) && (blocked || refused || (o.Status == StatusUnchecked && !o.Cause.NeedsSandbox()))
}
