package audit

import (
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func disputed(manager string, effect api.Effect, decision api.Decision) api.ObjectResult {
	return api.ObjectResult{Status: api.StatusConflict, Conflicts: []api.Conflict{{Field: ".spec.replicas", Manager: manager, Effect: effect, Decision: decision}}}
}

func TestReadiness(t *testing.T) {
	toMove, moved := state.Tally{ClientSide: map[string]int{"helm": 1}, ServerSide: 1}, state.Tally{ServerSide: 1, NoRecord: map[string]int{"Secret": 1}}
	refused := func(cause api.Cause, steps ...api.Step) api.ObjectResult {
		return api.ObjectResult{Status: api.StatusRejected, Cause: cause, Steps: steps}
	}
	approved := func(effect api.Effect) api.ObjectResult {
		object := disputed("a", effect, api.DecisionForce)
		object.Conflicts[0].ApprovedUntil = "2999-01-01"
		return object
	}
	for name, each := range map[string]struct {
		tally  state.Tally
		object api.ObjectResult
		want   api.Readiness
	}{
		"nothing in the way":          {toMove, api.ObjectResult{}, api.ReadinessReady},
		"what the deployer handles":   {toMove, disputed("helm", api.EffectHandled, api.DecisionForce), api.ReadinessReady},
		"a hazard":                    {toMove, api.ObjectResult{Hazards: []api.Hazard{{}}}, api.ReadinessReady},
		"a hazard that the gate has":  {toMove, api.ObjectResult{Hazards: []api.Hazard{{}}, Fails: true}, api.ReadinessAfterPlan},
		"an approved overwrite":       {toMove, approved(api.EffectOverwrites), api.ReadinessReady},
		"an approved force":           {toMove, approved(api.EffectBlocks), api.ReadinessAfterPlan},
		"a cede":                      {toMove, disputed("a", api.EffectOverwrites, api.DecisionCede), api.ReadinessAfterPlan},
		"a review":                    {toMove, disputed("a", api.EffectBlocks, api.DecisionReview), api.ReadinessNeedsDecision},
		"a repeated item":             {toMove, refused(api.CauseInvalid), api.ReadinessAfterPlan},
		"a clash with a command":      {toMove, refused(api.CauseClash, api.Step{When: api.WhenBeforeMerge, Trial: api.TrialSandbox}), api.ReadinessAfterPlan},
		"a clash without one":         {toMove, refused(api.CauseClash, api.Step{When: api.WhenBeforeMerge}), api.ReadinessNeedsDecision},
		"a policy":                    {toMove, refused(api.CauseAdmission), api.ReadinessNeedsDecision},
		"an unchecked object":         {toMove, api.ObjectResult{Status: api.StatusUnchecked}, api.ReadinessUnknown},
		"moved":                       {moved, api.ObjectResult{}, api.ReadinessMoved},
		"moved, and hot-fixed since":  {moved, disputed("a", api.EffectBlocks, api.DecisionForce), api.ReadinessAfterPlan},
		"only objects with no record": {state.Tally{NoRecord: moved.NoRecord}, api.ObjectResult{}, api.ReadinessNoRecord},
	} {
		if got := assess("shop", each.tally, []api.ObjectResult{each.object}, false).Readiness; got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}

func TestSummary(t *testing.T) {
	result := &api.Result{Command: api.CommandAudit}
	tallies := map[string]state.Tally{"idle": {ClientSide: map[string]int{"kubectl": 1}}}
	add := func(namespace string, object api.ObjectResult) {
		object.Target, object.Kind, object.Name = fmt.Sprint(len(result.Targets)), "Deployment", fmt.Sprint(len(result.Targets))
		result.Targets, result.Objects = append(result.Targets, api.Target{Name: object.Target, Root: namespace}), append(result.Objects, object)
	}
	summary := func() string {
		result.Plan = nil
		Summarize(result, tallies)
		namespaces := seq.Map(result.Audit.Namespaces, func(each api.AuditedNamespace) string { return each.Name + ":" + string(each.Readiness) })
		return fmt.Sprint(namespaces, result.Audit.Obstacles, len(result.Plan))
	}
	add("a", disputed("edit", api.EffectBlocks, api.DecisionForce))
	add("a", disputed("scaler", api.EffectBlocks, api.DecisionCede))
	add("b", disputed("scaler", api.EffectBlocks, api.DecisionReview))
	const obstacles = " [{scaler  2 [a b] [replicas] [cede review]} {edit  1 [a] [replicas] [force]}] "
	if got := summary(); got != "[b:needs-decision a:ready-after-plan idle:ready]"+obstacles+"1" {
		t.Errorf("got %s", got)
	}
	add(everything, api.ObjectResult{Status: api.StatusUnchecked})
	if got := summary(); got != "[b:needs-decision a:unknown idle:unknown]"+obstacles+"0" {
		t.Errorf("with a kind that is unread everywhere, got %s", got)
	}
}
