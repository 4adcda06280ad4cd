package message

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Action is a code for something that the reader can do.
type Action struct {
	Code Code
	// When is empty for an action that is only ever an aside to the plan.
	When api.When
}

// These make an Action, and give it its place in the plan: before the merge, as an edit in this change, or at the
// deploy. An aside is shown with its finding, and is no step of the plan.

func aside(code Code) Action       { return Action{Code: code} }
func beforeMerge(code Code) Action { return Action{code, api.WhenBeforeMerge} }
func inChange(code Code) Action    { return Action{code, api.WhenInThisChange} }
func atDeploy(code Code) Action    { return Action{code, api.WhenAtDeploy} }
func afterDeploy(code Code) Action { return Action{code, api.WhenAfterDeploy} }

// With gives the action its evidence.
func (a Action) With(evidence Evidence) Remedy { return Remedy{Action: a, Evidence: evidence} }

// Remedy is an action with its evidence.
type Remedy struct {
	Action   Action
	Evidence Evidence
	// Alternative is set when the remedy can replace those before it, and Aside when one after it is the plan's.
	Alternative, Aside bool
	// When, if set, replaces the action's own.
	When api.When
	// Trial is empty for one that was not tried.
	Trial api.Trial
}

// InPlan is the remedy's place in the plan. It is empty for one that is only an alternative to the plan.
func (r Remedy) InPlan() api.When {
	if r.Alternative || r.Aside {
		return ""
	}
	return cmp.Or(r.When, r.Action.When)
}
