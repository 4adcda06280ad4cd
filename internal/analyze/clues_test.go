package analyze

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestDecisionsFromEvidence(t *testing.T) {
	values := func(name, inGit, live, owner string) situation {
		return situation{Manifest: "spec: {" + name + ": " + inGit + "}", Live: "spec: {" + name + ": " + live + "}", Owners: owner + " .spec." + name, Disputed: ".spec." + name}
	}
	key := func(inGit, owner string) situation {
		return situation{Kind: "Secret", Manifest: "data: {token: " + inGit + "}", Live: "data: {token: cmVhbA==}", Owners: owner + " .data.token", Disputed: ".data.token"}
	}
	sized := func(owner, more string) situation {
		const field = ".spec.limits.cpu"
		return situation{Manifest: "spec: {limits: {cpu: 1}" + more + "}", Live: "spec: {limits: {cpu: 2}}", Owners: owner + " " + field, Disputed: field}
	}
	base := func(manifest string) func(*situation) { return func(s *situation) { s.Base = manifest } }
	marked := func(metadata string) func(*situation) {
		return func(s *situation) { s.Manifest += ", metadata: {" + metadata + "}" }
	}
	// The deploy was a day ago, and the other owner wrote that long after it.
	wrote := func(manager string, after time.Duration) func(*situation) {
		return func(s *situation) {
			deployed := deploytest.Today.AddDate(0, 0, -1)
			s.Owners, s.Times = "us; "+s.Owners, map[string]time.Time{"us": deployed, manager: deployed.Add(after)}
		}
	}
	const patch, edit, longAgo = "kubectl-patch/Update", "kubectl-edit/Update", -100 * 24 * time.Hour
	nightly := kube.Key{GroupKind: schema.GroupKind{Group: "batch", Kind: "CronJob"}, Name: "nightly"}
	canary := kube.Key{GroupKind: schema.GroupKind{Group: "shifter.example.com", Kind: "Canary"}, Name: "web"}
	addOn := situation{
		Manifest: "spec: {paused: 2}", Live: "metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}, spec: {paused: 5}",
		Owners: "installer .spec.paused .metadata.labels.addonmanager.kubernetes.io/mode", Disputed: ".spec.paused",
	}
	const version = ".metadata.labels.app.kubernetes.io/version"
	relabelled := situation{
		Manifest: "metadata: {labels: {app.kubernetes.io/version: b}}", Live: "metadata: {labels: {app.kubernetes.io/version: a}}", Owners: "kapp " + version, Disputed: version,
	}
	cede, force, review := api.DecisionCede, api.DecisionForce, api.DecisionReview

	for name, each := range map[string]struct {
		situation
		by       kube.Key
		siblings int
		decision api.Decision
		reason   message.Code
	}{
		"a program fills a blank":          {situation: values("pools", "[]", "[a]", "stranger"), decision: cede, reason: message.FilledBlank},
		"the change empties it on purpose": {situation: values("pools", "[]", "[a]", "stranger").With(base("spec: {pools: [b]}")), decision: review, reason: message.UnknownManager},
		"a person fills a blank":           {situation: values("pools", "[]", "[a]", edit), decision: force, reason: message.OneOff},
		"a person fills a placeholder":     {situation: values("host", "CHANGE_ME", "db", edit), decision: cede, reason: message.FilledBlank},
		"an encoded placeholder":           {situation: key("Y2hhbmdlbWU=", patch), decision: cede, reason: message.FilledBlank},
		"only history has the value":       {situation: key(`""`, "ancestor/Update"), decision: review, reason: message.OnlyLiveHasValue},

		"a patched CA bundle":             {situation: values("caBundle", "b2xk", "bmV3", patch), decision: cede, reason: message.GitCannotKnow},
		"an edited CA bundle":             {situation: values("caBundle", "b2xk", "bmV3", edit), decision: review, reason: message.MayBeRotated},
		"our own earlier CA bundle":       {situation: values("caBundle", "b2xk", "bmV3", "us/Update"), decision: force, reason: message.EarlierSelf},
		"a certificate under any name":    {situation: values("trust", "old", `"-----BEGIN CERTIFICATE-----"`, "stranger"), decision: cede, reason: message.GitCannotKnow},
		"a credential that was applied":   {situation: key("b2xk", "kubectl-client-side-apply/Update"), decision: review, reason: message.MayBeRotated},
		"a patched credential":            {situation: key("b2xk", patch), decision: review, reason: message.MayBeRotated},
		"the change sets a new one":       {situation: key("b2xk", patch).With(base("data: {token: b2xkZXI=}")), decision: force, reason: message.OneOff},
		"a build over a floating tag":     {situation: values("image", "web", "web:1.2", patch), decision: review, reason: message.PipelinePins},
		"a commit over a version":         {situation: values("image", "web:1.2", "web:sha-8d41e07", patch), decision: review, reason: message.PipelinePins},
		"a later version":                 {situation: values("image", "r:5000/web:1.9", "r:5000/web:v1.10", patch), decision: review, reason: message.Downgrades},
		"a hot-fix that the change beats": {situation: values("image", "web:1.3", "web:1.2-hotfix", patch), decision: force, reason: message.OneOff},
		"a digest that Git had too":       {situation: values("image", "web:2", "web@sha256:ab", patch).With(base("spec: {image: 'web@sha256:ab'}")), decision: force, reason: message.NothingLost},

		"a job scales it":          {situation: deploytest.Dispute("replicas", "kubectl/Update/scale"), by: nightly, decision: cede, reason: message.ScriptSets},
		"a job patches it":         {situation: deploytest.Dispute("paused", patch), by: nightly, decision: review, reason: message.ScriptWrites},
		"a patch after the deploy": {situation: deploytest.Dispute("paused", patch).With(wrote("kubectl-patch", 4*time.Second)), decision: review, reason: message.FollowsDeploy},
		"a patch an hour later":    {situation: deploytest.Dispute("paused", patch).With(wrote("kubectl-patch", time.Hour)), decision: force, reason: message.OneOff},
		"an edit after the deploy": {situation: deploytest.Dispute("paused", edit).With(wrote("kubectl-edit", 4*time.Second)), decision: force, reason: message.OneOff},
		"commands tried out just now": {
			situation: deploytest.Dispute("paused", patch).With(wrote("kubectl-patch", time.Second)).With(func(s *situation) { s.Copy.Time = s.Times["us"].Add(time.Minute) }),
			decision:  force, reason: message.OneOff,
		},

		"a sidecar":                    {situation: sized("nanny", ", template: {spec: {containers: [{name: side, command: [/bin/nanny]}]}}"), decision: cede, reason: message.TiedToField},
		"a program that is invited":    {situation: sized("acme-agent", "").With(marked("annotations: {acme.io/tune: cpu}")), decision: cede, reason: message.TiedToField},
		"a common word invites nobody": {situation: sized("app-controller", "").With(marked("labels: {app.kubernetes.io/name: web}")), decision: review, reason: message.UnknownManager},
		"an object that points at it":  {situation: deploytest.Dispute("paused", "shifter/Update"), by: canary, decision: cede, reason: message.TiedToField},
		"a scaler by name":             {situation: deploytest.Dispute("replicas", "night-downscaler/Update"), decision: cede, reason: message.TiedToField},
		"a scaler on another field":    {situation: deploytest.Dispute("paused", "night-downscaler/Update"), decision: review, reason: message.UnknownManager},
		"it sizes the siblings too":    {situation: sized("stranger/Update", ""), siblings: 2, decision: cede, reason: message.TiedToField},
		"the change edits its field":   {situation: deploytest.Dispute("replicas", "night-downscaler/Update").With(base("spec: {replicas: 1}")), decision: review, reason: message.BothWantIt},
		"it reports the status":        {situation: deploytest.Dispute("paused", "stranger/Update").With(func(s *situation) { s.Owners += "; stranger/Update/status" }), decision: review, reason: message.NotControllersOwn},

		"the platform's own object":      {situation: addOn, decision: cede, reason: message.PlatformInstalls},
		"one that we deploy as well":     {situation: addOn.With(func(s *situation) { s.Owners += "; us" }), decision: review, reason: message.RivalDeploys},
		"a tool that has long left":      {situation: deploytest.Dispute("paused", "kapp/Update").With(wrote("kapp", longAgo)).With(base("spec: {paused: 5}")), decision: force, reason: message.LeftOver},
		"only a deployer's record moves": {situation: values("paused", "2", "2", "kapp/Update"), decision: force, reason: message.OnlyRecordMoves},
		"a restore":                      {situation: deploytest.Dispute("paused", "acme-backup/Update"), decision: force, reason: message.OnlyCreated},
		"a backup tool's edit":           {situation: deploytest.Dispute("paused", "acme-backup/Update").With(func(s *situation) { s.Owners += "; us" }), decision: review, reason: message.UnknownManager},
		"a program's counter":            {situation: values("runs", "0", "7", "stranger"), decision: cede, reason: message.FilledBlank},
		"an adoption":                    {situation: relabelled, decision: force, reason: message.ChangesHands},
		"but not a second time":          {situation: relabelled.With(func(s *situation) { s.Owners += "; us" }), decision: review, reason: message.OtherPipeline},
		"but with a value of its own":    {situation: deploytest.Dispute("paused", "kapp/Update").With(wrote("kapp", longAgo)), decision: review, reason: message.OtherPipeline},
	} {
		t.Run(name, func(t *testing.T) {
			change := each.Change(t)
			conflict := &change.Conflicts[0]
			conflict.Siblings, conflict.Witness = each.siblings, each.by
			conflict.WitnessIsScript = each.by.Name != "" && witness.Witness{By: each.by}.IsScript()
			wantDecision(t, change, each.decision, each.reason)
		})
	}
}
