package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are about what an object meets of the deploy's earlier writes.

func labelledNamespace(labels string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {" + labels + "}}}"
}

func configMapQuota(most int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {configmaps: %d}}}", most)
}

// limitConfigMaps plays the quota controller.
func (w *world) limitConfigMaps(most, used int) {
	w.apply("platform", configMapQuota(most))
	w.setStatus("ResourceQuota", "few", map[string]any{
		"hard": map[string]any{"configmaps": fmt.Sprint(most)}, "used": map[string]any{"configmaps": fmt.Sprint(used)},
	})
}

func testQuotaOfSeveral(w *world) {
	w.limitConfigMaps(1, 0)
	file := w.write("k8s.yaml", note("first"), note("second"))
	for _, ran := range w.liveAndCopied(file) {
		ran.exits(1).finds("ConfigMap first created", "ConfigMap second rejected admission").says("exceeded quota")
	}

	roles := w.run("rbac", file, "--service-account=$NS/narrow").stdout
	narrow := w.kubeconfigFor(w.become("narrow", file))
	w.force("admin", strings.ReplaceAll(roles, "resourcequotas", "nothing"))
	w.kubeconfig = narrow
	w.eventually("the warning", func() bool {
		ran := w.run("check", file, "--field-manager=deployer", "--cluster=live")
		return ran.code == 0 && strings.Contains(ran.stdout, "Warning") && strings.Contains(ran.stdout, "could not be listed")
	})
}

func testNewQuotaCountsWhatExists(w *world) {
	w.apply("someone", note("old"))
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", note("early"), configMapQuota(3), note("fits"), note("over"))) {
		ran.exits(1).finds("ConfigMap early created", "ResourceQuota few created", "ConfigMap fits created", "ConfigMap over rejected admission")
	}
}

func testDeleteFreesQuota(w *world) {
	frozen := func(value string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {argocd.argoproj.io/hook: PreSync}}, immutable: true, data: {a: ` + value + `}}`
	}
	w.apply("argocd-controller", frozen("one"))
	w.limitConfigMaps(1, 1)
	w.awaitRefusal(note("probe"), "exceeded quota")
	for _, mode := range []string{"--cluster=live", "--cluster=mirror"} {
		w.check(w.write("k8s.yaml", frozen("two")), "--deployer=argocd", "-n", "$NS", mode).exits(0).finds("ConfigMap a created")
	}
}

func testLabelInTheSameChange(w *world) {
	const level = "pod-security.kubernetes.io/enforce: "
	host := pod("host", "hostPID: true,")
	w.apply("deployer", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", labelledNamespace(level+"baseline"), host)) {
		ran.exits(1).finds(w.expand("Namespace $NS configured"), "Pod host rejected admission")
	}
	w.apply("deployer", labelledNamespace(level+"baseline"))
	w.awaitRefusal(host, "violates PodSecurity")
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", labelledNamespace(level+"privileged"), host)) {
		ran.exits(0).finds(w.expand("Namespace $NS configured"), "Pod host created")
	}
}

func testLabelTurnsAWebhookOn(w *world) {
	w.apply("platform", `{`+admissionV1+`, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: $NS.example.com, sideEffects: None,
 namespaceSelector: {matchLabels: {guarded: $NS}}, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1"},
 rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`)
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", labelledNamespace("guarded: $NS"), note("seen"))) {
		ran.exits(2).finds(w.expand("Namespace $NS configured"), "ConfigMap seen unchecked webhook").says("merge the label first")
	}
}

// testPluginOutlastsEarlierWrites needs a cluster with the plugin DenyServiceExternalIPs, which no sandbox has.
func testPluginOutlastsEarlierWrites(w *world) {
	exposed := "{apiVersion: v1, kind: Service, metadata: {name: exposed}, spec: {externalIPs: [192.0.2.1], ports: [{port: 80}]}}"
	w.check(w.write("k8s.yaml", labelledNamespace("team: shop"), exposed), "--field-manager=deployer", "-n", "$NS", "--cluster=live").
		exits(1).finds(w.expand("Namespace $NS configured"), "Service exposed rejected admission")
}

func TestNamelessHookIsValidated(t *testing.T) {
	w := newWorld(t)
	hook := func(data string) string {
		return w.write("hook.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: run-, annotations: {argocd.argoproj.io/hook: PreSync}}, data: {"+data+"}}")
	}
	contains(t, digest(w.check(hook("a: b"), "--field-manager=deployer").result().Objects), "skipped hook")
	contains(t, digest(w.check(hook("'a b': c"), "--field-manager=deployer").exits(1).result().Objects), "rejected invalid")
}

func TestReorderedListIsAChange(t *testing.T) {
	w := newWorld(t)
	with := func(env string) string { return deployment("web", "web:1", 1) + "          env: [" + env + "]\n" }
	w.apply("deployer", with("{name: A}, {name: B}"))
	w.check(w.write("web.yaml", with("{name: B}, {name: A}")), "--field-manager=deployer").exits(0).finds("Deployment web configured")
}
