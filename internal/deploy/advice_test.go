package deploy

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestAdviceFromEvidence(t *testing.T) {
	values := func(name, inGit, live, owner string) situation {
		return situation{manifest: "spec: {" + name + ": " + inGit + "}", live: "spec: {" + name + ": " + live + "}", owners: owner + " .spec." + name, disputed: ".spec." + name}
	}
	key := func(inGit, owner string) situation {
		return situation{kind: "Secret", manifest: "data: {token: " + inGit + "}", live: "data: {token: cmVhbA==}", owners: owner + " .data.token", disputed: ".data.token"}
	}
	sized := func(owner, more string) situation {
		const field = ".spec.limits.cpu"
		return situation{manifest: "spec: {limits: {cpu: 1}" + more + "}", live: "spec: {limits: {cpu: 2}}", owners: owner + " " + field, disputed: field}
	}
	base := func(manifest string) func(*situation) { return func(s *situation) { s.base = manifest } }
	marked := func(metadata string) func(*situation) {
		return func(s *situation) { s.manifest += ", metadata: {" + metadata + "}" }
	}
	// The deploy was a day ago, and the other owner wrote that long after it.
	wrote := func(manager string, after time.Duration) func(*situation) {
		return func(s *situation) {
			deployed := today.AddDate(0, 0, -1)
			s.owners, s.times = "us; "+s.owners, map[string]time.Time{"us": deployed, manager: deployed.Add(after)}
		}
	}
	const patch, edit, longAgo = "kubectl-patch/Update", "kubectl-edit/Update", -100 * 24 * time.Hour
	nightly := kube.Key{GroupKind: schema.GroupKind{Group: "batch", Kind: "CronJob"}, Name: "nightly"}
	canary := kube.Key{GroupKind: schema.GroupKind{Group: "shifter.example.com", Kind: "Canary"}, Name: "web"}
	addOn := situation{
		manifest: "spec: {paused: 2}", live: "metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}, spec: {paused: 5}",
		owners: "installer .spec.paused .metadata.labels.addonmanager.kubernetes.io/mode", disputed: ".spec.paused",
	}
	const version = ".metadata.labels.app.kubernetes.io/version"
	relabelled := situation{
		manifest: "metadata: {labels: {app.kubernetes.io/version: b}}", live: "metadata: {labels: {app.kubernetes.io/version: a}}", owners: "kapp " + version, disputed: version,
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
		"the change empties it on purpose": {situation: values("pools", "[]", "[a]", "stranger").with(base("spec: {pools: [b]}")), decision: review, reason: message.UnknownManager},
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
		"the change sets a new one":       {situation: key("b2xk", patch).with(base("data: {token: b2xkZXI=}")), decision: force, reason: message.OneOff},
		"a build over a floating tag":     {situation: values("image", "web", "web:1.2", patch), decision: review, reason: message.PipelinePins},
		"a commit over a version":         {situation: values("image", "web:1.2", "web:sha-8d41e07", patch), decision: review, reason: message.PipelinePins},
		"a later version":                 {situation: values("image", "r:5000/web:1.9", "r:5000/web:v1.10", patch), decision: review, reason: message.Downgrades},
		"a hot-fix that the change beats": {situation: values("image", "web:1.3", "web:1.2-hotfix", patch), decision: force, reason: message.OneOff},
		"a digest that Git had too":       {situation: values("image", "web:2", "web@sha256:ab", patch).with(base("spec: {image: 'web@sha256:ab'}")), decision: force, reason: message.NothingLost},

		"a job scales it":          {situation: over("replicas", "kubectl/Update/scale"), by: nightly, decision: cede, reason: message.ScriptSets},
		"a job patches it":         {situation: over("paused", patch), by: nightly, decision: review, reason: message.ScriptWrites},
		"a patch after the deploy": {situation: over("paused", patch).with(wrote("kubectl-patch", 4*time.Second)), decision: review, reason: message.FollowsDeploy},
		"a patch an hour later":    {situation: over("paused", patch).with(wrote("kubectl-patch", time.Hour)), decision: force, reason: message.OneOff},
		"an edit after the deploy": {situation: over("paused", edit).with(wrote("kubectl-edit", 4*time.Second)), decision: force, reason: message.OneOff},
		"commands tried out just now": {
			situation: over("paused", patch).with(wrote("kubectl-patch", time.Second)).with(func(s *situation) { s.copy.Time = s.times["us"].Add(time.Minute) }),
			decision:  force, reason: message.OneOff,
		},

		"a sidecar":                    {situation: sized("nanny", ", template: {spec: {containers: [{name: side, command: [/bin/nanny]}]}}"), decision: cede, reason: message.TiedToField},
		"a program that is invited":    {situation: sized("acme-agent", "").with(marked("annotations: {acme.io/tune: cpu}")), decision: cede, reason: message.TiedToField},
		"a common word invites nobody": {situation: sized("app-controller", "").with(marked("labels: {app.kubernetes.io/name: web}")), decision: review, reason: message.UnknownManager},
		"an object that points at it":  {situation: over("paused", "shifter/Update"), by: canary, decision: cede, reason: message.TiedToField},
		"a scaler by name":             {situation: over("replicas", "night-downscaler/Update"), decision: cede, reason: message.TiedToField},
		"a scaler on another field":    {situation: over("paused", "night-downscaler/Update"), decision: review, reason: message.UnknownManager},
		"it sizes the siblings too":    {situation: sized("stranger/Update", ""), siblings: 2, decision: cede, reason: message.TiedToField},
		"the change edits its field":   {situation: over("replicas", "night-downscaler/Update").with(base("spec: {replicas: 1}")), decision: review, reason: message.BothWantIt},
		"it reports the status":        {situation: over("paused", "stranger/Update").with(func(s *situation) { s.owners += "; stranger/Update/status" }), decision: review, reason: message.NotControllersOwn},

		"the platform's own object":      {situation: addOn, decision: cede, reason: message.PlatformInstalls},
		"one that we deploy as well":     {situation: addOn.with(func(s *situation) { s.owners += "; us" }), decision: review, reason: message.RivalDeploys},
		"a tool that has long left":      {situation: over("paused", "kapp/Update").with(wrote("kapp", longAgo)).with(base("spec: {paused: 5}")), decision: force, reason: message.LeftOver},
		"only a deployer's record moves": {situation: values("paused", "2", "2", "kapp/Update"), decision: force, reason: message.OnlyRecordMoves},
		"a restore":                      {situation: over("paused", "acme-backup/Update"), decision: force, reason: message.OnlyCreated},
		"a backup tool's edit":           {situation: over("paused", "acme-backup/Update").with(func(s *situation) { s.owners += "; us" }), decision: review, reason: message.UnknownManager},
		"a program's counter":            {situation: values("runs", "0", "7", "stranger"), decision: cede, reason: message.FilledBlank},
		"an adoption":                    {situation: relabelled, decision: force, reason: message.ChangesHands},
		"but not a second time":          {situation: relabelled.with(func(s *situation) { s.owners += "; us" }), decision: review, reason: message.OtherPipeline},
		"but with a value of its own":    {situation: over("paused", "kapp/Update").with(wrote("kapp", longAgo)), decision: review, reason: message.OtherPipeline},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			observed := o.conflicts[0]
			o.siblings = map[claim]int{{observed.Field, observed.owner}: each.siblings}
			if each.by.Name != "" {
				o.witnesses = []witness.Witness{{Of: o.Key, Manager: observed.Manager, By: each.by}}
			}
			if c := judge(o)[0]; c.Decision != each.decision || c.reasons[0].Code != each.reason {
				t.Errorf("%s: %s\nwant %s: %s\n%q", c.Decision, c.worded(o).Reason, each.decision, each.reason, c.Evidence)
			}
		})
	}
}
