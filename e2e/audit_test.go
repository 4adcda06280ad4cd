package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// migrant is one client-side deploy, in a namespace of its name, and what has happened to it since.
type migrant struct {
	name     string
	manifest string
	since    func(w *world)
	// edited is the manifest once the plan's edit is made, and rule its answer to a question.
	edited, rule string
	// helm and kubectl are the readiness under each, where it is not "ready".
	helm, kubectl api.Readiness
}

const (
	afterPlan     = api.ReadinessAfterPlan
	needsDecision = api.ReadinessNeedsDecision
)

func migrants() []migrant {
	web := deployment("web", "web:1", 2)
	withEnv := func(variables string) string { return web + "          env: [" + variables + "]\n" }
	hook := func(variables string) string {
		return strings.Replace(withEnv(variables), "spec:", "  annotations: {helm.sh/hook: pre-upgrade}\nspec:", 1) + "---\n" + configMap("settings", "a: one")
	}
	exported := func(line string) string { return strings.Replace(web, "spec:", "  "+line+"\nspec:", 1) }
	return []migrant{
		{name: "quiet", manifest: web + "---\n" + configMap("settings", "a: one") + "---\n" + secret("login", "stringData: {password: first-passw0rd}")},
		{name: "additions", manifest: web, since: func(w *world) {
			w.exec("", "sh", "-ec", "kubectl set env deploy/web EXTRA=1; kubectl rollout restart deploy/web; kubectl label deploy/web team=a").exits(0)
		}},
		{name: "hotfix", manifest: web, since: func(w *world) { w.setImage("kubectl-edit", "web", "web:hotfix") }, helm: afterPlan, kubectl: afterPlan},
		{name: "reverted", manifest: web, since: func(w *world) {
			w.setImage("kubectl-edit", "web", "web:hotfix")
			w.setImage("kubectl-edit", "web", "web:1")
		}},
		{name: "scaled", manifest: web, since: func(w *world) { w.exec("", "kubectl", "scale", "deploy/web", "--replicas=4").exits(0) }, helm: afterPlan, kubectl: afterPlan},
		{name: "autoscaled", manifest: web, edited: deployment("web", "web:1", 0), helm: afterPlan, kubectl: afterPlan, since: func(w *world) {
			w.apply("platform", hpa("web", 2))
			w.scale("kube-controller-manager", "web", 5)
		}},
		// The server stores 1, which kubectl's waiver takes for another value.
		{name: "normalised", manifest: web + "          resources: {requests: {cpu: 1000m}}\n", kubectl: afterPlan},
		{name: "wrapped", manifest: secret("login", `data: {password: "Zmlyc3QtcGFzc3cwcmQ=\n"}`), kubectl: afterPlan},
		{name: "copied", manifest: secret("login", "data: {password: Zmlyc3QtcGFzc3cwcmQ=}") + "---\n" + configMap("database", "url: 'pg://u:first-passw0rd@one'"), helm: afterPlan, kubectl: afterPlan,
			since: func(w *world) { w.patch("kubectl-patch", configMap("database", "url: 'pg://u:first-passw0rd@two'")) }},
		{name: "repeated", manifest: withEnv("{name: A, value: a}, {name: A, value: b}"), edited: withEnv("{name: A, value: b}"), helm: afterPlan, kubectl: afterPlan},
		// The schema's refusal hides the hot-fix.
		{name: "misfits", manifest: withEnv("{name: A, value: a}, {name: A, value: b}, {name: A, value: c}") + "          colour: red\n          flavour: mild\n",
			edited: withEnv("{name: A, value: c}"), since: func(w *world) { w.setImage("kubectl-edit", "web", "web:hotfix") }, helm: afterPlan, kubectl: afterPlan},
		{name: "hooked", manifest: hook("{name: A, value: a}, {name: A, value: b}"), edited: hook("{name: A, value: b}"), helm: afterPlan, kubectl: afterPlan},
		{name: "versioned", manifest: exported("resourceVersion: '1234567'"), edited: web, helm: afterPlan, kubectl: afterPlan,
			since: func(w *world) { w.setImage("kubectl-edit", "web", "web:hotfix") }},
		{name: "foreign", manifest: exported("uid: 5e1f0c3a-7b1d-4c58-9a40-2d6f8e9b0c11"), edited: web, helm: afterPlan, kubectl: afterPlan},
		{name: "dumped", manifest: exported("managedFields: []"), edited: web, helm: afterPlan, kubectl: afterPlan},
		{name: "blank", manifest: exported("resourceVersion: ''\n  creationTimestamp: null")},
		{name: "rotated", manifest: secret("login", "data: {password: Zmlyc3QtcGFzc3cwcmQ=}"), helm: needsDecision, kubectl: needsDecision,
			since: func(w *world) { w.patch("rotator", secret("login", "stringData: {password: second-passw0rd}")) },
			rule:  "- {action: force, kind: Secret, manager: rotator, reason: Agreed, expires: '2999-01-01'}"},
	}
}

// readiness gives a line for each namespace that has a record.
func (o outcome) readiness() string {
	o.Helper()
	return strings.Join(seq.Set(seq.Pick(o.result().Audit.Namespaces, func(each api.AuditedNamespace) (string, bool) {
		return fmt.Sprint(each.Name, " ", each.Readiness), each.Readiness != api.ReadinessNoRecord
	})), "\n")
}

func (w *world) audit(arguments ...string) outcome {
	w.Helper()
	ran := w.run(append([]string{"audit", "--format", "json"}, arguments...)...)
	lacks(w.T, ran.stdout+ran.stderr, "passw0rd", "Zmlyc3Qt", "withheld-value")
	return ran
}

// in is the world with another namespace, which it creates.
func (w *world) in(namespace string) *world {
	other := *w
	other.namespace = namespace
	other.kubeconfig = other.kubeconfigFor(w.server.config)
	other.create("test", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	return &other
}

// deploy runs the real tool on a manifest, client-side or not.
func (w *world) deploy(tool, manifest string, serverSide bool) outcome {
	w.Helper()
	folder := w.namespace
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	file, mode := w.write(folder+"/templates/all.yaml", manifest), fmt.Sprint("--server-side=", serverSide)
	if tool == "helm" {
		return w.exec("", "helm", "upgrade", "--install", "web", "./"+folder, mode, "--timeout=5s")
	}
	return w.exec("", "kubectl", "apply", "-f", file, mode, "--validate=warn")
}

func TestAuditAgreesWithTheRealMove(t *testing.T) {
	noGolden(t, "of an object's several faults, the server names other ones each time")
	t.Parallel()
	needKubectl(t)
	needHelm(t)
	cluster := worldOn(t, ownServer(t))
	type deploy struct {
		migrant
		*world
		tool string
		want api.Readiness
	}
	var deploys []deploy
	var want, rules []string
	for _, each := range migrants() {
		for tool, readiness := range map[string]api.Readiness{"helm": each.helm, "kubectl": each.kubectl} {
			readiness = cmp.Or(readiness, api.ReadinessReady)
			w := cluster.in(tool + "-" + each.name)
			if w.deploy(tool, each.manifest, false).exits(0); each.since != nil {
				each.since(w)
			}
			deploys, want = append(deploys, deploy{each, w, tool, readiness}), append(want, fmt.Sprint(w.namespace, " ", readiness))
		}
		rules = append(rules, each.rule)
	}

	cluster.run("snapshot", "--for=audit", "-A", "--output=cluster.json").exits(0)
	lacks(t, cluster.read("cluster.json"), "passw0rd", "Zmlyc3Qt", "c2Vjb25k")
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=cluster.json"} {
		wanted := strings.Join(seq.Set(want), "\n")
		if strings.HasPrefix(mode, "--state") { // which does not know that the two spellings are one value
			wanted = strings.Replace(wanted, "kubectl-wrapped ready-after-plan", "kubectl-wrapped needs-decision", 1)
		}
		equal(t, "the readiness under "+mode, cluster.audit("-A", mode).exits(1).readiness(), wanted)
	}
	for _, each := range deploys {
		equal(t, "that the move of "+each.namespace+" passes", each.deploy(each.tool, each.manifest, true).code == 0, each.want == api.ReadinessReady)
	}

	// The failed moves have left Helm's entries converted, and its last revisions server-side.
	planned := cluster.audit("-A", "--config", cluster.write("rules.yaml", "version: 1\nrules:\n"+strings.Join(rules, "\n"))).exits(1)
	lacks(t, planned.says("colour`, which its kind", "flavour`, which its kind").readiness(), string(needsDecision))
	cluster.paste(planned.commandsOf(api.WhenBeforeMerge))
	for _, each := range seq.Where(deploys, func(each deploy) bool { return each.want != api.ReadinessReady }) {
		each.deploy(each.tool, cmp.Or(each.edited, each.manifest), true).exits(0)
		if each.name == "autoscaled" {
			equal(t, "the replicas", each.value(each.manifest, ".spec.replicas"), any(int64(5)))
		}
	}
	moved := cluster.audit("-A").exits(0)
	equal(t, "the namespaces that have moved", strings.Count(moved.readiness(), " moved"), len(deploys))
}

func TestAuditDropsStaleOwners(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	probed := deployment("web", "web:1", 2) + "          readinessProbe: {httpGet: {port: 80}}\n          env: [{name: A, value: a}]\n"
	w.create("kubectl-create", probed, configMap("settings", "a: one, b: two, own: three"), configMap("loose", "a: one"))
	w.apply("platform", hpa("web", 2))
	w.deploy("kubectl", probed+"---\n"+configMap("settings", "a: one, b: two"), false).exits(0)
	w.scale("kube-controller-manager", "web", 3)

	found := w.audit().exits(1).finds("ConfigMap settings unchanged", "! stale-owner", "Deployment web conflict", cedeReplicas, "! stale-owner")
	audit := found.result().Audit
	equal(t, "the audit", fmt.Sprint(audit.Stale, audit.Namespaces[0].NoRecordByKind), w.expand("[{kubectl-create a manual kubectl create 2 [$NS] [] []}] map[ConfigMap:1 HorizontalPodAutoscaler:1]"))
	w.run("audit", "--format=markdown").says("2 objects with no record", "What the move would leave behind", "(`kube-controller-manager`)")
	w.paste(found.commandsOf(api.WhenBeforeMerge))
	w.deploy("kubectl", strings.Replace(probed, "  replicas: 2\n", "", 1)+"---\n"+configMap("settings", "a: one, b: two"), true).exits(0)
	w.audit().exits(0).finds("ConfigMap settings unchanged", "Deployment web unchanged")

	w.deploy("kubectl", deployment("web", "web:1", 0)+"---\n"+"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}", true).exits(0)
	lacks(t, w.exact(w.get(probed)), "readinessProbe", `"env"`)
	equal(t, "what Git never had", fmt.Sprint(w.value(configMap("settings", ""), ".data")), "map[own:three]")
	equal(t, "the replicas", w.value(probed, ".spec.replicas"), any(int64(3)))
}

func TestAuditKeepsTheCountThatAStaleOwnerHolds(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	w.create("kubectl-create", deployment("web", "web:1", 4))
	w.apply("platform", hpa("web", 2))
	w.deploy("kubectl", deployment("web", "web:1", 4), false).exits(0)
	w.paste(w.audit().exits(0).finds("Deployment web unchanged", "! stale-owner", "! autoscaled .spec.replicas").commandsOf(api.WhenBeforeMerge))
	w.deploy("kubectl", deployment("web", "web:1", 0), true).exits(0)
	equal(t, "the replicas", w.value(deployment("web", "", 0), ".spec.replicas"), any(int64(4)))
}

func TestAuditOfArgoCD(t *testing.T) {
	t.Parallel()
	w := worldOn(t, newController(t, "argocd", false, "argoproj.io/v1alpha1/Application/applications").server)
	tracked := func(name string) string {
		mark := fmt.Sprintf("  annotations: {argocd.argoproj.io/tracking-id: '%[1]s:apps/Deployment:$NS/%[1]s'}\nspec:", name)
		return strings.Replace(deployment(name, "web:1", 2), "spec:", mark, 1)
	}
	w.clientSide("argocd-controller", tracked("ignoring"), tracked("plain"))
	w.apply("argocd-controller", tracked("moved"))
	w.apply("platform", hpa("ignoring", 2), hpa("plain", 2), "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: ignoring}, spec: {"+
		"source: {helm: {values: 'token: inline-passw0rd'}}, ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}], syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}}}")
	w.scale("kube-controller-manager", "ignoring", 5)
	w.scale("kube-controller-manager", "plain", 5)
	w.run("snapshot", "--for=audit", "-o", "state.json").exits(0)
	lacks(t, w.read("state.json"), "passw0rd")
	for _, mode := range []string{"--cluster=live", "--state=state.json"} {
		w.audit(mode).exits(1).says("ServerSideApply=true", "ignoreDifferences", "Application was not found").finds(
			"Deployment ignoring unchanged", "- .spec.replicas kube-controller-manager handled cede proven",
			"Deployment plain conflict", "- .spec.replicas kube-controller-manager overwrites cede proven", "! fight .spec.replicas")
	}
}

func TestAuditWithItsRole(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.deploy("helm", deployment("web", "web:1", 2)+"---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 7}", false).exits(0)
	admin := w.kubeconfig
	for account, mode := range map[string]string{"reader": "mirror", "runner": "live"} {
		w.kubeconfig = admin
		w.kubeconfig = w.kubeconfigFor(w.become(account, "--for=audit", "--cluster", mode))
		// Other tests add kinds meanwhile.
		w.eventually("the role", func() bool {
			return strings.Contains(digest(w.audit("--cluster", mode, "--fail-on=blocks").result().Objects), "PriorityClass "+w.namespace+" unchanged\nDeployment web unchanged")
		})
	}
	for _, request := range w.requestsBy("reader") {
		if verb, _, _ := strings.Cut(request, " "); verb != "get" && verb != "list" {
			t.Errorf("the mirror sent %s", request)
		}
	}
	if writes := seq.Where(w.requestsBy("runner"), func(request string) bool { return strings.HasPrefix(request, "patch") }); len(writes) == 0 ||
		slices.ContainsFunc(writes, func(request string) bool { return !strings.Contains(request, "dryRun=All") }) {
		t.Errorf("the live audit sent %v", writes)
	}

	// Without Helm's records, nothing is ready.
	w.kubeconfig = admin
	w.kubeconfig = w.kubeconfigFor(w.become("blind", "--for=owners"))
	w.eventually("the role", func() bool { return w.run("owners", "deploy/web").code == 0 })
	equal(t, "the readiness", w.audit("--cluster=mirror").exits(2).says("`list` `secrets`").readiness(), w.namespace+" unknown")
	for _, format := range []string{"text", "markdown"} {
		w.run("audit", "-A", "--cluster=mirror", "--format", format).exits(2).says("Incomplete: ", "action: exclude")
	}
}

func TestAuditSaysWhatItCannotSee(t *testing.T) {
	w := newWorld(t)
	w.run("audit").exits(0).says("Warning: nothing has a record to audit from")
	w.run("audit", "-n", "$NS-typo").exits(2).says("there is no namespace")
	w.run("audit", "k8s").exits(2).says("paths are only for a check")
	w.run("audit", "--cluster=embedded").exits(2).says("nothing to audit")

	web := deployment("web", "web:1", 2)
	w.clientSide("kubectl-client-side-apply", web)
	// An operator has copied its owner's annotations.
	w.create("operator", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, annotations: {kubectl.kubernetes.io/last-applied-configuration: '"+
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"}}`+"'}}}")
	w.apply("ops", configMap("by-hand", "a: one"))
	w.apply("kustomize-controller", configMap("by-flux", "a: one"))
	w.audit().exits(0).finds("Deployment web unchanged").says(`"noRecord": 2`, `"serverSide": 1`)
	w.audit("--field-manager=ops").exits(0).says(`"noRecord": 1`, `"serverSide": 2`)
	w.run("audit").says("1 server-side object, whose next deploy only `check` can tell")
	w.run("audit", "--state", w.dump("dump.yaml", web)).exits(0).says("is ready to switch; left out: whatever the state file lacks")
	w.run("audit", "--state=dump.yaml", "-n", "typo").exits(2).says("has nothing of the namespace")
	w.run("snapshot", "--for=audit", "-o", "one.json").exits(0)
	w.run("audit", "-A", "--state=one.json").exits(2).says("has only the namespace")

	w.create("helm", "{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: torn}, "+
		"metadata: {name: sh.helm.release.v1.api.v1, labels: {owner: helm, name: api, version: '1', status: deployed}}}")
	equal(t, "the readiness", w.audit().exits(2).says("helm get manifest api").readiness(), w.namespace+" unknown")
	w.audit("--config", w.write("rules.yaml", "{version: 1, rules: [{action: exclude, kind: Release, name: api, reason: Torn}]}")).exits(0)
}

func TestAuditKeepsOneIssue(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	h, web := w.newHub(), deployment("web", "web:1", 2)
	night := func(code int, state string, settings ...string) string {
		t.Helper()
		ran := w.action(h, "schedule", append([]string{"command=audit", "paths=", "field-manager=", "namespace=$NS"}, settings...)...)
		if ran.exits(code); len(h.issues) != 1 {
			t.Fatalf("there are %d issues, want 1", len(h.issues))
		}
		equal(t, "the issue", h.issues[0].GetState(), state)
		return h.issues[0].GetBody()
	}
	w.deploy("kubectl", web, false).exits(0)
	w.setImage("kubectl-edit", "web", "web:hotfix")
	first := night(1, "open")
	contains(t, first, "0 of 1 object are applied server-side", "ready after the plan", "kubectl patch", "| 1 | 0 | 0 | 1 | 0 | 0 |")
	equal(t, "the issue after a broken night", night(2, "open", "timeout=3s", "kubeconfig="+w.kubeconfigFor(&rest.Config{Host: "https://127.0.0.1:1"})), first)
	equal(t, "the rows after a night without news", strings.Count(night(1, "open"), "| 1 | 0 | 0 | 1 | 0 | 0 |"), 1)

	w.paste(w.audit().commandsOf(api.WhenBeforeMerge))
	w.deploy("kubectl", web, true).exits(0)
	contains(t, night(0, "closed"), "1 of 1 object", "| 0 | 1 | 0 | 0 | 0 | 0 |", "| 1 | 0 | 0 | 1 | 0 | 0 |")
	w.deploy("kubectl", deployment("web", "web:2", 2), false).exits(0)
	fallen := night(0, "open")
	contains(t, fallen, "0 of 1 object")
	w.delete(web)
	equal(t, "the issue after a night with nothing to audit", night(0, "open"), fallen)
}

func TestAuditAfterAFailedUpgrade(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.deploy("helm", deployment("web", "web:1", 2), false).exits(0)
	next := deployment("web", "web:2", 2)
	w.deploy("helm", next+"---\n"+deployment("worker", "web:2", 1)+"  minReadySeconds: -1\n", false).exits(1)
	w.setImage("kubectl-set", "web", "web:1")
	w.run("snapshot", "--for=audit", "-o", "state.json").exits(0)
	for _, mode := range []string{"--cluster=live", "--state=state.json"} {
		found := w.audit(mode).exits(1).says("The last upgrade of `web` failed")
		contains(t, digest(found.result().Objects), "Deployment worker rejected invalid", imageField+" kubectl-set blocks force proven")
	}
}

func TestAuditOfRolesThatItMayNotGrant(t *testing.T) {
	w := newWorld(t)
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, "
	binding := rbac + "kind: RoleBinding, metadata: {name: web}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gone}, subjects: [{kind: ServiceAccount, name: %s}]}"
	aggregated := rbac + "kind: ClusterRole, metadata: {name: $NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: $NS}}]}, rules: []}"
	needHelm(t)
	w.deploy("helm", fmt.Sprintf(binding, "web")+"\n---\n"+aggregated, false).exits(0)
	w.patch("kubectl-edit", fmt.Sprintf(binding, "debug"))
	w.force("clusterrole-aggregation-controller", rbac+"kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}")
	asAdmin := digest(w.audit().exits(1).result().Objects)
	contains(t, asAdmin, ".rules clusterrole-aggregation-controller blocks cede proven", ".subjects kubectl-edit blocks force proven")
	w.kubeconfig = w.kubeconfigFor(w.become("runner", "--for=audit"))
	w.eventually("the admin's answer", func() bool { return strings.HasPrefix(digest(w.audit().result().Objects), asAdmin) })
}

func TestAuditCedesAFieldThatCannotChange(t *testing.T) {
	w := newWorld(t)
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: %q}}"
	w.clientSide("kubectl-client-side-apply", fmt.Sprintf(claim, ""))
	w.patch("kube-controller-manager", fmt.Sprintf(claim, "volume-1"))
	lacks(t, w.audit().exits(1).says("Remove `.spec.volumeName`", `"ready-after-plan"`).stdout, "under a new name")
}

// testAuditOfHelmRelease is for TestCharts. The record is not in the release's own namespace.
func testAuditOfHelmRelease(w *world) {
	target := w.in(w.namespace + "-target")
	w.writeChart(nil)
	w.serveChart("chart")
	deploy := func(tag, mode string) {
		release := helmRelease("web", fmt.Sprintf("chartRef: {kind: OCIRepository, name: web}\ntargetNamespace: $NS-target\nvalues: {tag: '%s'}\n"+
			"install: {disableWait: true, serverSideApply: false}\nupgrade: {disableWait: true, serverSideApply: %s}", tag, mode))
		w.force("kustomize-controller", release)
		w.eventually("the release", func() bool {
			return fmt.Sprint(w.value(release, ".status.history[0].version"), " ", w.value(release, ".status.history[0].status")) == tag+" deployed"
		})
	}
	deploy("1", "auto")
	target.setImage("kubectl-edit", "web", "web:hotfix")
	target.run("snapshot", "--for=audit", "-o", "state.json").exits(0)
	for _, mode := range []string{"--cluster=live", "--state=state.json"} {
		target.audit(mode).exits(1).says("spec.upgrade.serverSideApply: enabled").finds("Deployment web conflict", "- "+imageField+" kubectl-edit overwrites force proven")
	}
	deploy("2", "enabled")
	equal(w.T, "the readiness", target.audit().exits(0).readiness(), target.namespace+" moved")
}

func TestAuditHidesWhatIsCalledAPassword(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 2) + "          env: [{name: DB_PASSWORD, value: %s-passw0rd}]\n"
	// A Secret that names the cluster must not cost the plan its commands.
	w.clientSide("kubectl-client-side-apply", fmt.Sprintf(web, "first"), secret("cluster", "stringData: {name: ssa-preflight-sandbox}"))
	w.patch("kubectl-set", fmt.Sprintf(web, "second"))
	w.audit().exits(1).says(`"valueState": "redacted"`).commandsOf(api.WhenBeforeMerge)
}

func TestAuditOfAnExportFromAnotherRelease(t *testing.T) {
	w := newWorld(t)
	w.clientSide("kubectl-client-side-apply", "{apiVersion: v1, kind: ConfigMap, data: {a: one}, metadata: {name: copy, "+
		"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: staging}}}")
	w.patch("kubectl-patch", configMap("copy", "a: two"))
	w.audit().exits(1).finds("ConfigMap copy conflict", "- .data.a kubectl-patch blocks force proven")
}
