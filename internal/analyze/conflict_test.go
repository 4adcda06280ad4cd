package analyze

import (
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestEffects(t *testing.T) {
	edit := deploytest.Dispute("paused", "human/Update")
	sameValue := edit.With(func(s *situation) { s.Live = s.Manifest })
	patchesFrom := func(previous int64) func(*situation) {
		return func(s *situation) {
			if previous == 2 { // which Git still has
				s.After = s.Live
			}
			s.ClientSide, s.Tool.Adjust = true, func(treatment *model.Treatment) {
				treatment.KeepsDrift, treatment.Previous = true, map[string]any{"spec": map[string]any{"paused": previous}}
			}
		}
	}
	absorbed := edit.With(func(s *situation) { s.Tool.Adjust = func(t *model.Treatment) { t.Absorb("human") } })
	for name, each := range map[string]struct {
		situation
		effect api.Effect
		reason message.Code
	}{
		"a plain apply":             {edit, api.EffectBlocks, message.OneOff},
		"a forced apply":            {edit.With(func(s *situation) { s.Forced = true }), api.EffectOverwrites, message.OneOff},
		"a tool that always forces": {edit.With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), api.EffectOverwrites, message.OneOff},
		"a client-side patch":       {edit.With(func(s *situation) { s.ClientSide = true }), api.EffectOverwrites, message.OneOff},

		"an ignored field": {edit.With(func(s *situation) { s.Tool.Ignored, s.After = ".spec.paused", s.Live }), api.EffectHandled, message.LeftAlone},
		"an ignored field that the deploy writes all the same": {edit.With(func(s *situation) { s.Tool.Ignored = ".spec.paused" }), api.EffectBlocks, message.OneOff},
		"another field is ignored":                             {edit.With(func(s *situation) { s.Tool.Ignored = ".spec.other" }), api.EffectBlocks, message.OneOff},

		"an absorbed owner, under a forced apply":        {absorbed.With(func(s *situation) { s.Forced = true }), api.EffectHandled, message.TakenOver},
		"an absorbed owner that the server still raises": {absorbed, api.EffectBlocks, message.OneOff},
		"its own patches, under a tool that forces": {
			deploytest.Dispute("paused", "us/Update").With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), api.EffectHandled, message.TakenOver,
		},
		"its own patches, under a plain apply": {deploytest.Dispute("paused", "us/Update"), api.EffectBlocks, message.EarlierSelf},
		"its own scale is no patch to absorb": {
			deploytest.Dispute("replicas", "us/Update/scale").With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), api.EffectOverwrites, message.UnknownManager,
		},

		"a patch that leaves the field out": {edit.With(patchesFrom(2)), api.EffectHandled, message.PatchKeepsDrift},
		"a patch that changes the field":    {edit.With(patchesFrom(1)), api.EffectOverwrites, message.OneOff},

		"the same value, under a tool that forces": {sameValue.With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), api.EffectHandled, message.SameValue},
		"the same value, client-side":              {sameValue.With(func(s *situation) { s.ClientSide = true }), api.EffectHandled, message.SameValue},
		"the same value, under a plain apply":      {sameValue, api.EffectBlocks, message.NothingLost},
	} {
		t.Run(name, func(t *testing.T) {
			found := Conflicts(each.Change(t))[0]
			if reason := found.Reasons[0].Code; found.Code != string(each.effect) || reason != each.reason {
				t.Errorf("got %s for %s, want %s for %s", found.Code, reason, each.effect, each.reason)
			}
		})
	}
}

func TestDecisions(t *testing.T) {
	const controlled = "metadata: {ownerReferences: [{apiVersion: v1, kind: Shop, name: main, uid: u, controller: true}]}, "
	ownedBy := func(owners string) situation {
		return situation{Manifest: "spec: {paused: 2}", Live: controlled + "spec: {paused: 5}", Owners: owners, Disputed: ".spec.paused"}
	}
	bundle := func(metadata, value, owner string) situation {
		return situation{
			Manifest: metadata + "spec: {caBundle: " + value + "}", Live: "spec: {caBundle: cmVhbA==}",
			Owners: owner + " .spec.caBundle", Disputed: ".spec.caBundle",
		}
	}
	injects := func(value string) string {
		return "metadata: {annotations: {cert-manager.io/inject-ca-from: " + value + "}}, "
	}
	scaled, edit := deploytest.Dispute("replicas", "kube-controller-manager/Update/scale"), deploytest.Dispute("paused", "human/Update")
	autoscaled := func(s *situation) { s.Autoscaler = "an autoscaler" }
	under := func(rules ...[]api.Rule) func(*situation) {
		return func(s *situation) { s.Rules = slices.Concat(rules...) }
	}

	for name, each := range map[string]struct {
		situation
		decision api.Decision
		reason   message.Code
	}{
		"an autoscaler's count":                {scaled.With(autoscaled), api.DecisionCede, message.AutoscalerDecides},
		"a person's count under an autoscaler": {deploytest.Dispute("replicas", "human/Update").With(autoscaled), api.DecisionCede, message.AutoscalerDecides},
		"another field under an autoscaler":    {edit.With(autoscaled), api.DecisionForce, message.OneOff},
		"an autoscaler that is gone":           {scaled, api.DecisionForce, message.AutoscalerGone},
		"an autoscaler that a dump may lack":   {scaled.With(func(s *situation) { s.Copy.Partial = true }), api.DecisionReview, message.AutoscalerUnseen},
		"autoscalers that may not be listed":   {scaled.With(func(s *situation) { s.UnreadAutoscalers = []string{"shop"} }), api.DecisionCede, message.ManagesField},

		"a field that the manifest delegates": {bundle(injects("shop/ca"), "b2xk", "stranger"), api.DecisionCede, message.Delegated},
		"delegation turned off":               {bundle(injects(`"false"`), "b2xk", "stranger"), api.DecisionCede, message.GitCannotKnow},
		"a blank that was filled":             {bundle("", `""`, "stranger"), api.DecisionCede, message.FilledBlank},
		"a stand-in that was filled":          {bundle("", "Cg==", "stranger"), api.DecisionCede, message.FilledBlank},
		"a blank that a pipeline filled":      {bundle("", "Cg==", "pipeline"), api.DecisionReview, message.OtherPipeline},

		"a controller's own field":     {deploytest.Dispute("tuned", "robot"), api.DecisionCede, message.ManagesField},
		"a controller's other field":   {deploytest.Dispute("paused", "robot"), api.DecisionReview, message.NotControllersOwn},
		"the object's controller":      {ownedBy("stranger .spec.paused .metadata.ownerReferences"), api.DecisionCede, message.ControllerWrites},
		"a stranger beside it":         {ownedBy("stranger .spec.paused"), api.DecisionReview, message.ControllerMayWrite},
		"a person beside it":           {ownedBy("human .spec.paused .metadata.ownerReferences"), api.DecisionReview, message.ControllerMayWrite},
		"a pipeline that set an owner": {ownedBy("pipeline .spec.paused .metadata.ownerReferences"), api.DecisionReview, message.OtherPipeline},

		"a person":       {edit, api.DecisionForce, message.OneOff},
		"a predecessor":  {deploytest.Dispute("paused", "ancestor/Update"), api.DecisionForce, message.Predecessor},
		"our other name": {deploytest.Dispute("paused", "us-linux-amd64"), api.DecisionForce, message.EarlierSelf},
		"a pipeline":     {deploytest.Dispute("paused", "pipeline"), api.DecisionReview, message.OtherPipeline},
		"a stranger":     {deploytest.Dispute("paused", "stranger"), api.DecisionReview, message.UnknownManager},
		"a rival that reconciles the object": {
			edit.With(func(s *situation) { s.Live += ", metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}" }), api.DecisionReview, message.RivalDeploys,
		},

		"a cede rule":             {edit.With(under(deploytest.Rules(api.ActionCede, ".spec", ""))), api.DecisionCede, message.RuleCedes},
		"a rule on another field": {edit.With(under(deploytest.Rules(api.ActionCede, ".spec.other", ""))), api.DecisionForce, message.OneOff},
		"a force rule's last day": {deploytest.Dispute("tuned", "robot").With(under(deploytest.Rules(api.ActionForce, ".spec", "2026-06-01"))), api.DecisionForce, message.RuleApproves},
		"an expired force rule":   {deploytest.Dispute("tuned", "robot").With(under(deploytest.Rules(api.ActionForce, ".spec", "2026-05-31"))), api.DecisionCede, message.ManagesField},
		"both rules": {
			edit.With(under(deploytest.Rules(api.ActionForce, ".spec", "2026-07-01"), deploytest.Rules(api.ActionCede, ".spec", ""))), api.DecisionCede, message.RuleCedes,
		},

		"a person beside a controller": {deploytest.Dispute("tuned", "human", "robot"), api.DecisionCede, message.CoOwnerDecides},
		"a person beside a stranger":   {deploytest.Dispute("paused", "human", "stranger"), api.DecisionReview, message.CoOwnerDecides},
	} {
		t.Run(name, func(t *testing.T) {
			wantDecision(t, each.Change(t), each.decision, each.reason)
		})
	}
}

func wantDecision(t *testing.T, change *model.Change, decision api.Decision, reason message.Code) {
	t.Helper()
	found := Conflicts(change)[0]
	if got := found.Conflict.Decision; got != decision || found.Reasons[0].Code != reason {
		t.Errorf("got %s for %s, want %s for %s", got, found.Reasons[0].Code, decision, reason)
	}
}

func TestOwnDescriptionOverridesTheTable(t *testing.T) {
	change := deploytest.Dispute("paused", "k9s/Update").Change(t)
	owner := change.Conflicts[0].Owner
	if got := change.Identify(owner); got.Class != "person" || got.Custom {
		t.Errorf("the table gives %+v", got)
	}
	change.Unit.Managers = []api.Manager{
		{Name: "k9s", Operation: "Apply", Class: "deployer"}, {Name: "k*", Class: "controller"},
	}
	if got := change.Identify(owner); got.Class != "controller" || !got.Custom {
		t.Errorf("the unit's descriptions give %+v", got)
	}
}

func TestKeyThatNoRenderExplainsIsHiddenUnderSecretInput(t *testing.T) {
	former := situation{
		Manifest: "spec: {}", Live: "metadata: {labels: {zq7x9: a}}, spec: {}", After: "spec: {}",
		Owners: "us .metadata.labels.zq7x9", Drift: true,
	}
	for readsSecret, want := range map[bool]string{false: ".metadata.labels.zq7x9", true: ".metadata.labels.(hidden)"} {
		former.HasSecretInput = readsSecret
		if got := Change(former.Change(t)).Findings[0].Field.String(); got != want {
			t.Errorf("with secret input %t, the field is %s", readsSecret, got)
		}
	}
}
