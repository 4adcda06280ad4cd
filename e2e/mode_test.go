package e2e

import (
	"strings"
	"testing"
)

func (o outcome) ranUnder(mode string) {
	o.Helper()
	equal(o.T, "the mode", o.result().Targets[0].Cluster, mode)
}

func TestModeFollowsRights(t *testing.T) {
	t.Parallel()
	w := worldOn(t, ownServer(t)) // a webhook is in every other test's copy
	w.clientSide("kubectl-client-side-apply", configMap("old", ""))
	w.apply("deployer", deployment("web", "web:1", 1), deployment("api", "api:1", 1), configMap("a", ""), secret("login", ""))
	apps := w.write("apps.yaml", deployment("web", "web:2", 1), deployment("api", "api:2", 1))
	settings, login := w.write("settings.yaml", configMap("a", "")), w.write("login.yaml", secret("login", ""))
	const manager = "--field-manager=deployer"
	reader := w.kubeconfigFor(w.become("reader", apps, settings, "--cluster=mirror"))
	auditor := w.kubeconfigFor(w.become("auditor", "--for=audit", "--cluster=mirror"))
	w.become("partial", settings, "--cluster=mirror")
	partial := w.kubeconfigFor(w.become("partial", apps))
	admin := w.kubeconfig
	w.check(apps, manager).exits(0).ranUnder("live")

	w.kubeconfig = reader
	w.check(apps, manager).exits(0).ranUnder("mirror")
	w.run("check", apps, manager).exits(0).says("a fresh copy of the live cluster")
	w.run("drift", settings, manager, "--format=json").exits(0).ranUnder("mirror")
	w.check(apps, manager, "--cluster=live").exits(2).ranUnder("live")
	w.write(".ssa-preflight.yaml", "version: 1\ntargets: [{name: shop, paths: [apps.yaml], fieldManager: deployer}]")
	w.check().exits(0).ranUnder("mirror")
	w.write(".ssa-preflight.yaml", "version: 1")
	w.kubeconfig = auditor
	w.run("audit", "--format=json").ranUnder("mirror")

	// This identity may dry-run Deployments, only read ConfigMaps, and do nothing to Secrets.
	w.kubeconfig = partial
	w.check(apps, manager).exits(0).ranUnder("live")
	w.check(apps, login, manager).exits(2).ranUnder("live")
	w.check(apps, settings, manager).exits(0).ranUnder("mirror")
	w.apply("platform", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: apps},
 webhooks: [{name: apps.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore,
  clientConfig: {service: {namespace: $NS, name: absent}}, matchConditions: [{name: never, expression: "false"}],
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]}]}`)
	w.check(apps, settings, manager).exits(2).ranUnder("live")

	w.kubeconfig = admin
	w.check(settings, manager, "--cluster=mirror").exits(0).ranUnder("mirror")
	for _, account := range []string{"reader", "auditor", "partial"} {
		for _, request := range w.requestsBy(account) {
			isRead := strings.HasPrefix(request, "get ") || strings.HasPrefix(request, "list ")
			if !isRead && !strings.Contains(request, "dryRun=All") {
				t.Errorf("%s sent %s", account, request)
			}
		}
	}
}
