package e2e

import "fmt"

// These tests are about units that deploy as a service account.

// tenantRole lets the account tenant use the verbs on the resources of the test's namespace.
func tenantRole(resources, verbs string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant-%[1]s}, rules: [{apiGroups: [""], resources: [%[1]s], verbs: [%[2]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant-%[1]s}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant-%[1]s},
 subjects: [{kind: ServiceAccount, name: tenant, namespace: $NS}]}`, resources, verbs)
}

const anotherKind = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}"

func testKustomizationAccount(w *world) {
	w.apply("platform", tenantRole("configmaps", "'*'"))
	w.write("clusters/prod/apps.yaml", app("web", "interval: 1h\nserviceAccountName: tenant"))
	w.write("web/all.yaml", note("a"), anotherKind)
	w.run("snapshot", "--output=../state.json").exits(0)
	admin, reader := w.kubeconfig, w.kubeconfigFor(w.become("reader", "--cluster=mirror"))
	for _, mode := range []string{"--cluster=live", "--state=../state.json", "--cluster=mirror"} {
		if mode == "--cluster=mirror" {
			w.kubeconfig = reader
		}
		ran := w.check(mode).exits(1).says("`serviceaccounts`")
		equal(w.T, mode, ran.unitDigest("Kustomization", "web"), "ConfigMap a created\nServiceAccount b rejected account-forbidden")
	}

	// The right may come with the change, from a unit that deploys first.
	w.kubeconfig = admin
	w.write("clusters/prod/rights/kustomization.yaml", "{namespace: $NS, resources: [role.yaml]}")
	w.write("clusters/prod/rights/role.yaml", tenantRole("serviceaccounts", "'*'"))
	w.check().exits(0)
}

func testReleaseAccount(w *world) {
	w.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("web/templates/a.yaml", note("a"))
	w.write("apps/web.yaml", helmRelease("web", "serviceAccountName: tenant\nchart: {spec: {chart: web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}"))
	for _, each := range []struct{ configMaps, secrets, lacks string }{
		{"create, patch", "'*'", "`get` `configmaps`"},
		{"'*'", "get, create, update", "`list` `secrets`"},
		{"'*'", "get, create, list", "`update` `secrets`"},
	} {
		w.force("platform", tenantRole("configmaps", each.configMaps), tenantRole("secrets", each.secrets))
		w.check().exits(1).says("account-forbidden", each.lacks)
	}
	w.force("platform", tenantRole("secrets", "'*'"))
	w.check().exits(0)
}

func testProjectAccount(w *world) {
	project := func(accounts string) string {
		return appProject("team", anySource+", destinations: [{name: in-cluster, namespace: $NS}], destinationServiceAccounts: ["+accounts+"]")
	}
	w.apply("platform", project(""), tenantRole("configmaps", "'*'"))
	w.write("apps/web.yaml", application("web", "project: team"))
	w.write("web/all.yaml", note("a"), anotherKind)
	w.check().exits(0)

	w.apply("platform", configMap("argocd-cm", `application.sync.impersonation.enabled: "true"`))
	w.check().exits(1).says("destinationServiceAccounts")
	w.apply("platform", project("{server: '*', namespace: $NS, defaultServiceAccount: tenant}"))
	w.check().exits(1).syncs("web", "ConfigMap a created", "ServiceAccount b rejected account-forbidden")
}
