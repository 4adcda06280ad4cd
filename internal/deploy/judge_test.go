package deploy

import (
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestEffects(t *testing.T) {
	edit := over("paused", "human/Update")
	sameValue := edit.with(func(s *situation) { s.live = s.manifest })
	patchesFrom := func(previous int64) func(*situation) {
		return func(s *situation) {
			s.clientSide, s.tool.treat = true, func(treatment *model.Treatment) {
				treatment.KeepsDrift, treatment.Previous = true, map[string]any{"spec": map[string]any{"paused": previous}}
			}
		}
	}
	for name, each := range map[string]struct {
		situation
		effect api.Effect
		reason message.Code
	}{
		"a plain apply":             {edit, api.EffectBlocks, message.OneOff},
		"a forced apply":            {edit.with(func(s *situation) { s.forced = true }), api.EffectOverwrites, message.OneOff},
		"a tool that always forces": {edit.with(func(s *situation) { s.tool = alwaysForces }), api.EffectOverwrites, message.OneOff},
		"a client-side patch":       {edit.with(func(s *situation) { s.clientSide = true }), api.EffectOverwrites, message.OneOff},

		"an ignored field":         {edit.with(func(s *situation) { s.tool.ignores = ".spec.paused" }), api.EffectHandled, message.LeftAlone},
		"another field is ignored": {edit.with(func(s *situation) { s.tool.ignores = ".spec.other" }), api.EffectBlocks, message.OneOff},

		"an absorbed owner": {
			edit.with(func(s *situation) { s.tool.treat = func(t *model.Treatment) { t.Absorb("human") } }), api.EffectHandled, message.TakenOver,
		},
		"its own patches, under a tool that forces": {
			over("paused", "us/Update").with(func(s *situation) { s.tool = alwaysForces }), api.EffectHandled, message.TakenOver,
		},
		"its own patches, under a plain apply": {over("paused", "us/Update"), api.EffectBlocks, message.EarlierSelf},
		"its own scale is no patch to absorb": {
			over("replicas", "us/Update/scale").with(func(s *situation) { s.tool = alwaysForces }), api.EffectOverwrites, message.UnknownManager,
		},

		"a patch that leaves the field out": {edit.with(patchesFrom(2)), api.EffectHandled, message.PatchKeepsDrift},
		"a patch that changes the field":    {edit.with(patchesFrom(1)), api.EffectOverwrites, message.OneOff},

		"the same value, under a tool that forces": {sameValue.with(func(s *situation) { s.tool = alwaysForces }), api.EffectHandled, message.SameValue},
		"the same value, client-side":              {sameValue.with(func(s *situation) { s.clientSide = true }), api.EffectHandled, message.SameValue},
		"the same value, under a plain apply":      {sameValue, api.EffectBlocks, message.NothingLost},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			if c := judge(o)[0]; c.Effect != each.effect || c.reasons[0].Code != each.reason {
				t.Errorf("%s: %s\nwant %s: %s", c.Effect, c.worded(o).Reason, each.effect, each.reason)
			}
		})
	}
}

func TestAdvice(t *testing.T) {
	const controlled = "metadata: {ownerReferences: [{apiVersion: v1, kind: Shop, name: main, uid: u, controller: true}]}, "
	ownedBy := func(owners string) situation {
		return situation{manifest: "spec: {paused: 2}", live: controlled + "spec: {paused: 5}", owners: owners, disputed: ".spec.paused"}
	}
	bundle := func(metadata, value, owner string) situation {
		return situation{
			manifest: metadata + "spec: {caBundle: " + value + "}", live: "spec: {caBundle: cmVhbA==}",
			owners: owner + " .spec.caBundle", disputed: ".spec.caBundle",
		}
	}
	injects := func(value string) string {
		return "metadata: {annotations: {cert-manager.io/inject-ca-from: " + value + "}}, "
	}
	scaled, edit := over("replicas", "kube-controller-manager/Update/scale"), over("paused", "human/Update")
	autoscaled := func(s *situation) { s.autoscaler = "an autoscaler" }
	under := func(rules ...[]api.Rule) func(*situation) {
		return func(s *situation) { s.rules = slices.Concat(rules...) }
	}

	for name, each := range map[string]struct {
		situation
		decision api.Decision
		reason   message.Code
	}{
		"an autoscaler's count":                {scaled.with(autoscaled), api.DecisionCede, message.AutoscalerDecides},
		"a person's count under an autoscaler": {over("replicas", "human/Update").with(autoscaled), api.DecisionCede, message.AutoscalerDecides},
		"another field under an autoscaler":    {edit.with(autoscaled), api.DecisionForce, message.OneOff},
		"an autoscaler that is gone":           {scaled, api.DecisionForce, message.AutoscalerGone},
		"an autoscaler that a dump may lack":   {scaled.with(func(s *situation) { s.copy.Partial = true }), api.DecisionReview, message.AutoscalerUnseen},
		"autoscalers that may not be listed":   {scaled.with(func(s *situation) { s.unreadable = []string{"shop"} }), api.DecisionCede, message.ManagesField},

		"a field that the manifest delegates": {bundle(injects("shop/ca"), "b2xk", "stranger"), api.DecisionCede, message.Delegated},
		"delegation turned off":               {bundle(injects(`"false"`), "b2xk", "stranger"), api.DecisionCede, message.GitCannotKnow},
		"a blank that was filled":             {bundle("", `""`, "stranger"), api.DecisionCede, message.FilledBlank},
		"a stand-in that was filled":          {bundle("", "Cg==", "stranger"), api.DecisionCede, message.FilledBlank},
		"a blank that a pipeline filled":      {bundle("", "Cg==", "pipeline"), api.DecisionReview, message.OtherPipeline},

		"a controller's own field":     {over("tuned", "robot"), api.DecisionCede, message.ManagesField},
		"a controller's other field":   {over("paused", "robot"), api.DecisionReview, message.NotControllersOwn},
		"the object's controller":      {ownedBy("stranger .spec.paused .metadata.ownerReferences"), api.DecisionCede, message.ControllerWrites},
		"a stranger beside it":         {ownedBy("stranger .spec.paused"), api.DecisionReview, message.ControllerMayWrite},
		"a person beside it":           {ownedBy("human .spec.paused .metadata.ownerReferences"), api.DecisionReview, message.ControllerMayWrite},
		"a pipeline that set an owner": {ownedBy("pipeline .spec.paused .metadata.ownerReferences"), api.DecisionReview, message.OtherPipeline},

		"a person":       {edit, api.DecisionForce, message.OneOff},
		"a predecessor":  {over("paused", "ancestor/Update"), api.DecisionForce, message.Predecessor},
		"our other name": {over("paused", "us-linux-amd64"), api.DecisionForce, message.EarlierSelf},
		"a pipeline":     {over("paused", "pipeline"), api.DecisionReview, message.OtherPipeline},
		"a stranger":     {over("paused", "stranger"), api.DecisionReview, message.UnknownManager},
		"a rival that reconciles the object": {
			edit.with(func(s *situation) { s.live += ", metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}" }), api.DecisionReview, message.RivalDeploys,
		},

		"a cede rule":             {edit.with(under(rule(api.ActionCede, ".spec", ""))), api.DecisionCede, message.RuleCedes},
		"a rule on another field": {edit.with(under(rule(api.ActionCede, ".spec.other", ""))), api.DecisionForce, message.OneOff},
		"a force rule's last day": {over("tuned", "robot").with(under(rule(api.ActionForce, ".spec", "2026-06-01"))), api.DecisionForce, message.RuleApproves},
		"an expired force rule":   {over("tuned", "robot").with(under(rule(api.ActionForce, ".spec", "2026-05-31"))), api.DecisionCede, message.ManagesField},
		"both rules": {
			edit.with(under(rule(api.ActionForce, ".spec", "2026-07-01"), rule(api.ActionCede, ".spec", ""))), api.DecisionCede, message.RuleCedes,
		},

		"a person beside a controller": {over("tuned", "human", "robot"), api.DecisionCede, message.CoOwnerDecides},
		"a person beside a stranger":   {over("paused", "human", "stranger"), api.DecisionReview, message.CoOwnerDecides},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			if c := judge(o)[0]; c.Decision != each.decision || c.reasons[0].Code != each.reason {
				t.Errorf("%s: %s\nwant %s: %s", c.Decision, c.worded(o).Reason, each.decision, each.reason)
			}
			if observed := o.conflicts[0]; observed.Decision != "" || observed.Effect != "" {
				t.Errorf("judging changed the observation to %+v", observed.Conflict)
			}
		})
	}
}

func TestOwnDescriptionOverridesTheTable(t *testing.T) {
	o := over("paused", "k9s/Update").observe(t)
	owner := o.conflicts[0].owner
	if got := identify(o, owner); got.Class != "person" || got.Custom {
		t.Errorf("the table gives %+v", got)
	}
	o.Unit.Managers = []api.Manager{{Name: "k9s", Operation: "Apply", Class: "deployer"}, {Name: "k*", Class: "controller"}}
	if got := identify(o, owner); got.Class != "controller" || !got.Custom {
		t.Errorf("the unit's descriptions give %+v", got)
	}
}

func TestTrialsOfACede(t *testing.T) {
	tuned, withSetting := over("tuned", "robot"), func(s *situation) { s.tool.hasSetting = true }
	selector := situation{
		manifest: "spec: {selector: {app: shop}}", live: "spec: {selector: {app: web, hash: a}}",
		owners: "rollouts-controller/Update .spec.selector", disputed: ".spec.selector",
	}
	for name, each := range map[string]struct {
		situation
		// without is the object after a deploy that lacks the field.
		without string
		trial
		withdrawn message.Code
		omittable bool
	}{
		"the value stays":                 {situation: tuned, without: tuned.live, omittable: true},
		"the server refuses":              {situation: tuned, trial: trial{failure: message.FailsWithoutField.Reason()}, withdrawn: message.FailsWithoutField},
		"the conflict remains":            {situation: tuned, without: tuned.live, trial: trial{remaining: []claim{{field: ".spec.tuned"}}}, withdrawn: message.ConflictRemains},
		"another conflict remains":        {situation: tuned, without: tuned.live, trial: trial{remaining: []claim{{field: ".spec.other"}}}, omittable: true},
		"the value goes":                  {situation: tuned, without: "spec: {}", withdrawn: message.ValueLost},
		"a new object needs it":           {situation: tuned, without: tuned.live, trial: trial{cannotCreate: "required"}, withdrawn: message.CannotCreate},
		"but a setting can cede it":       {situation: tuned.with(withSetting), without: tuned.live, trial: trial{cannotCreate: "required"}},
		"it holds the author's content":   {situation: selector, without: selector.live, withdrawn: message.HoldsOwnContent},
		"the owner only adds to it":       {situation: selector.with(func(s *situation) { s.manifest = "spec: {selector: {app: web}}" }), without: selector.live},
		"but a setting can cede that too": {situation: selector.with(withSetting), without: selector.live},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			conflicts := judge(o)
			each.outcome = each.object(t, each.without, "")
			weighCedes(o, conflicts, each.trial)
			c, holds := conflicts[0], each.withdrawn == ""
			if (c.Decision == api.DecisionCede) != holds || c.Proven != holds || c.omittable != each.omittable || (!holds && c.reasons[1].Code != each.withdrawn) {
				t.Errorf("%s, proven %t, omittable %t: %s", c.Decision, c.Proven, c.omittable, c.worded(o).Reason)
			}
		})
	}
}

func TestRemedies(t *testing.T) {
	tuned, edit := over("tuned", "robot"), over("paused", "human/Update")
	for name, each := range map[string]struct {
		situation
		want []message.Action
	}{
		"a cede":                   {tuned, []message.Action{message.DeleteByHand}},
		"a cede with a setting":    {tuned.with(func(s *situation) { s.tool.hasSetting = true }), []message.Action{message.IgnoreDifferences, message.DeleteByHand}},
		"a cede in generated text": {tuned.with(func(s *situation) { s.tool.hasSetting, s.tool.Generates = true, true }), []message.Action{message.IgnoreDifferences}},
		"a cede that a patch would undo": {
			tuned.with(func(s *situation) {
				s.clientSide, s.tool.treat = true, func(t *model.Treatment) { t.Previous = map[string]any{"spec": map[string]any{"tuned": 2}} }
			}),
			[]message.Action{message.EditLastApplied, message.DeleteByHand},
		},
		"a hot-fix":                  {edit, []message.Action{message.SetInGit, message.Release, message.ForceOnce}},
		"a hot-fix that gets forced": {edit.with(func(s *situation) { s.tool = alwaysForces }), []message.Action{message.SetInGit, message.AcceptTakeover}},
		"a hot-fix in a Secret": {
			situation{kind: "Secret", manifest: "data: {a: b25l}", live: "data: {a: dHdv}", owners: "human .data.a", disputed: ".data.a"},
			[]message.Action{message.CopyIntoGit, message.Release, message.ForceOnce},
		},
		"a predecessor": {over("paused", "ancestor"), []message.Action{message.Release, message.ForceOnce}},
		"a stranger":    {over("paused", "stranger"), []message.Action{message.FindWriter, message.ShowOwners}},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			conflicts := judge(o)
			weighCedes(o, decided(conflicts, api.DecisionCede), trial{outcome: o.Live})
			plan(o, conflicts, release(o, conflicts, nil))
			if got := seq.Map(conflicts[0].remedies, func(r remedy) message.Action { return r.Action }); !slices.Equal(got, each.want) {
				t.Errorf("the remedies are:\n%s", conflicts[0].worded(o).Fix)
			}
		})
	}
}
