package remedy

import (
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type situation = deploytest.Situation

func advisorOf(t *testing.T, s situation) (*advisor, finding.Object) {
	t.Helper()
	change := s.Change(t)
	object := analyze.Change(change)
	return newAdvisor(s.Tool, deploy.Probe{}, change, object), object
}

func TestTrialsOfACede(t *testing.T) {
	tuned, withSetting := deploytest.Dispute("tuned", "robot"), func(s *situation) { s.Tool.HasSetting = true }
	objection := message.Given(message.ServerSays.Reason())
	selector := situation{
		Manifest: "spec: {selector: {app: shop}}", Live: "spec: {selector: {app: web, hash: a}}",
		Owners: "rollouts-controller/Update .spec.selector", Disputed: ".spec.selector",
	}
	for name, each := range map[string]struct {
		situation
		// without is the object after a deploy that lacks the field.
		without string
		trial
		withdrawn message.Code
		omittable bool
	}{
		"the value stays":                 {situation: tuned, without: tuned.Live, omittable: true},
		"the server refuses":              {situation: tuned, trial: trial{failure: message.FailsWithoutField.Reason()}, withdrawn: message.FailsWithoutField},
		"the conflict remains":            {situation: tuned, without: tuned.Live, trial: trial{remaining: []managedfields.Claim{{Field: ".spec.tuned"}}}, withdrawn: message.ConflictRemains},
		"another conflict remains":        {situation: tuned, without: tuned.Live, trial: trial{remaining: []managedfields.Claim{{Field: ".spec.other"}}}, omittable: true},
		"the value goes":                  {situation: tuned, without: "spec: {}", withdrawn: message.ValueLost},
		"a new object needs it":           {situation: tuned, without: tuned.Live, trial: trial{cannotCreate: objection}, withdrawn: message.CannotCreate},
		"but a setting can cede it":       {situation: tuned.With(withSetting), without: tuned.Live, trial: trial{cannotCreate: objection}},
		"it holds the author's content":   {situation: selector, without: selector.Live, withdrawn: message.HoldsOwnContent},
		"the owner only adds to it":       {situation: selector.With(func(s *situation) { s.Manifest = "spec: {selector: {app: web}}" }), without: selector.Live},
		"but a setting can cede that too": {situation: selector.With(withSetting), without: selector.Live},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := advisorOf(t, each.situation)
			each.outcome = each.Object(t, each.without, "")
			a.weighCedes(a.disputes, each.trial)
			d, holds := a.disputes[0], each.withdrawn == ""
			if (d.decision == api.DecisionCede) != holds || d.proven != holds || d.omittable != each.omittable {
				t.Errorf("%s, proven %t, omittable %t", d.decision, d.proven, d.omittable)
			}
			if !holds && d.reasons[1].Code != each.withdrawn {
				t.Errorf("it is withdrawn for %s", d.reasons[1].Code)
			}
		})
	}
}

func TestRemedies(t *testing.T) {
	tuned, edit := deploytest.Dispute("tuned", "robot"), deploytest.Dispute("paused", "human/Update")
	for name, each := range map[string]struct {
		situation
		want []message.Action
	}{
		"a cede":                   {tuned, []message.Action{message.DeleteByHand}},
		"a cede with a setting":    {tuned.With(func(s *situation) { s.Tool.HasSetting = true }), []message.Action{message.IgnoreDifferences, message.DeleteByHand}},
		"a cede in generated text": {tuned.With(func(s *situation) { s.Tool.HasSetting, s.Tool.Generates = true, true }), []message.Action{message.IgnoreDifferences}},
		"a cede that a patch would undo": {
			tuned.With(func(s *situation) {
				s.ClientSide, s.Tool.Adjust = true, func(t *model.Treatment) { t.Previous = map[string]any{"spec": map[string]any{"tuned": 2}} }
			}),
			[]message.Action{message.EditLastApplied, message.DeleteByHand},
		},
		"a hot-fix":                  {edit, []message.Action{message.SetInGit, message.Release, message.ForceOnce}},
		"a hot-fix that gets forced": {edit.With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), []message.Action{message.SetInGit, message.AcceptTakeover}},
		"a hot-fix in a Secret": {
			situation{Kind: "Secret", Manifest: "data: {a: b25l}", Live: "data: {a: dHdv}", Owners: "human .data.a", Disputed: ".data.a"},
			[]message.Action{message.CopyIntoGit, message.Release, message.ForceOnce},
		},
		"a predecessor": {deploytest.Dispute("paused", "ancestor"), []message.Action{message.Release, message.ForceOnce}},
		"a stranger":    {deploytest.Dispute("paused", "stranger"), []message.Action{message.FindWriter, message.ShowOwners}},
	} {
		t.Run(name, func(t *testing.T) {
			a, object := advisorOf(t, each.situation)
			a.weighCedes(a.decided(api.DecisionCede), trial{outcome: a.Before})
			steps := a.advise(t.Context(), object).Advice[object.Findings[0]].Steps
			got := seq.Map(steps, func(step message.Remedy) message.Action { return step.Action })
			if !slices.Equal(got, each.want) {
				t.Errorf("the steps are %v", got)
			}
		})
	}
}
