package e2e

import (
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func (w *world) drift(arguments ...string) outcome {
	w.Helper()
	return w.run(append([]string{"drift", "--format", "json"}, arguments...)...)
}

func TestDrift(t *testing.T) {
	w := newWorld(t)
	quiet := deployment("quiet", "web:1", 2) + "          resources: {limits: {cpu: 1000m}}\n"
	documents := []string{
		quiet, hpa("quiet", 2), deployment("edited", "web:1", 2), configMap("emptied", "a: one, b: two"), configMap("deleted", ""),
		secret("login", "stringData: {password: one}"), configMap("tuned", "size: small"),
	}
	w.apply("deployer", append(documents, configMap("behind", "a: old, gone: soon"))...)
	file := w.write("k8s.yaml", append(documents, configMap("behind", "a: new, b: added"))...)
	w.write(".ssa-preflight.yaml", "version: 1\nfieldManager: deployer\nrules: [{action: cede, name: tuned, field: .data.size, reason: Tuned}]")
	w.drift(file).exits(0).says(`"type": "pending"`)

	// None of this is drift.
	w.scale("kube-controller-manager", "quiet", 7)
	w.patch("kubectl-rollout", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: quiet}, spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}")
	w.patch("sidecar-injector", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: quiet, labels: {injected: 'true'}}}")
	w.patch("tuner", configMap("tuned", "size: large"))
	w.drift(file).exits(0)

	w.setImage("kubectl-edit", "edited", "web:hotfix")
	w.patch("kubectl-set", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: edited}, spec: {template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: '1'}]}]}}}}")
	w.patch("kubectl-edit", configMap("emptied", "b: null"), secret("login", "data: {password: dHdv}"))
	w.delete(configMap("deleted", ""))
	want := []string{
		"Deployment quiet conflict", "- .spec.replicas kube-controller-manager blocks cede", "HorizontalPodAutoscaler quiet unchanged",
		"Deployment edited conflict", "- " + imageField + " kubectl-edit blocks force",
		`~ added .spec.template.spec.containers[name="app"].env[name="DEBUG"] kubectl-set keeps new`, "~ changed " + imageField + " kubectl-edit fails new",
		"ConfigMap emptied configured", "~ removed .data.b reverts new", "ConfigMap deleted missing", "~ missing applies new",
		"Secret login configured", "~ changed .stringData.password kubectl-edit reverts new", "ConfigMap tuned conflict", "- .data.size tuner blocks cede",
		"ConfigMap behind configured", "~ pending .data.a applies", "~ pending .data.b applies", "~ pending .data.gone applies",
	}
	w.drift(file, "--cluster", "mirror").exits(1).finds(want...)
	w.drift(file, "--state", w.dump("dump.yaml", append(documents, configMap("behind", ""))...), "-n", "$NS").exits(1).finds(want...)
	today := w.drift(file).exits(1).finds(want...)
	image := today.result().Objects[2].Changes[1]
	equal(t, "both values and the time", image.Live == "web:hotfix" && image.Proposed == "web:1" && image.Time != "", true)
	w.drift(file, "--fail-on", "none").exits(0)

	w.force("deployer", documents[2])
	second := w.drift(file, "--previous", w.write("first.json", today.stdout)).exits(1).says(`"trend": "ongoing"`, `"trend": "resolved"`)
	w.setImage("kubectl-edit", "edited", "web:hotfix")
	w.run("drift", file, "--previous", w.write("second.json", second.stdout)).exits(1).
		says("recurring: two managers may be fighting", "ongoing since "+time.Now().UTC().Format("2006-"))
	w.drift(file, "--previous", file).exits(2).says("is not a whole drift report")
}

func TestDriftLeavesOutWhatNobodyChose(t *testing.T) {
	w := newWorld(t)
	service := "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}"
	probed := deployment("probed", "a:1", 1) + "          readinessProbe: {httpGet: {port: 80}}\n          env: [{name: A, value: a}]\n"
	documents := []string{service, secret("blank", `data: {key: "", crt: Cg==}`), probed, deployment("canary", "a:1", 2)}
	w.apply("kubectl", documents...)
	file := w.write("k8s.yaml", documents...)
	w.patch("rollouts-controller", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {hash: abc}}}")
	w.patch("rotator", secret("blank", "data: {key: YQ==, crt: Yg==}"))
	w.patch("flagger", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: canary}, spec: {replicas: 0}}")
	w.drift(file).exits(0)

	w.patch("kubectl-patch", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: probed}, spec: {template: {spec: {containers: [{name: app, readinessProbe: {httpGet: null, tcpSocket: {port: 80}}}]}}}}")
	found := digest(w.drift(file).exits(1).result().Objects)
	contains(t, found, "~ added .spec.type kubectl-patch keeps", "readinessProbe.tcpSocket.port kubectl-patch fails")
	lacks(t, found, "externalTrafficPolicy")
}

func TestFourNights(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	documents := []string{deployment("web", "web:1", 2), configMap("settings", "a: one")}
	w.write("k8s/all.yaml", documents...)
	w.apply("deployer", documents...)
	night := func(code int, settings ...string) {
		t.Helper()
		w.action(h, "schedule", append(settings, "command=drift")...).exits(code)
	}
	issueIs := func(state string, comments int, texts ...string) {
		t.Helper()
		if len(h.issues) != 1 {
			t.Fatalf("there are %d issues, want 1", len(h.issues))
		}
		equal(t, "the issue", h.issues[0].GetState(), state)
		equal(t, "its comments", len(h.comments[100]), comments)
		contains(t, h.issues[0].GetBody(), texts...)
	}

	night(0)
	equal(t, "the issues after a clean night", len(h.issues), 0)

	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.delete(documents[1])
	night(1, "cluster=mirror")
	issueIs("open", 0, "`kubectl-edit`", "`web:hotfix`", "**missing**", "fails on it")

	night(1)
	issueIs("open", 0, "ongoing since")

	w.force("deployer", documents...)
	night(2, "timeout=3s", "kubeconfig="+w.kubeconfigFor(&rest.Config{Host: "https://127.0.0.1:1"}))
	issueIs("open", 0, "`web:hotfix`")
	w.action(h, "workflow_dispatch", "command=drift", "GITHUB_REF_NAME=experiment").exits(0)
	issueIs("open", 0, "`web:hotfix`")
	night(0)
	issueIs("closed", 0, "Resolved: no drift")

	// The closed issue still carries the history.
	w.setImage("kubectl-edit", "web", "web:hotfix")
	night(1)
	issueIs("open", 1, "recurring")
	equal(t, "the news", strings.Count(h.comments[100][0].GetBody(), "by `kubectl-edit` (again"), 1)
}
