package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var operatorKinds = []string{
	"fluxcd.controlplane.io/v1/ResourceSet/resourcesets", "fluxcd.controlplane.io/v1/ResourceSetInputProvider/resourcesetinputproviders",
	"fluxcd.controlplane.io/v1/FluxInstance/fluxinstances",
}

// TestRealLayouts has the ways in which teams lay out a repository, beyond a bootstrap's folder.
func TestRealLayouts(t *testing.T) {
	t.Parallel()
	c := newController(t, "kubectl", false, slices.Concat(fluxKinds, argoKinds, operatorKinds)...)
	worldOn(t, c.server).apply("flux", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	for name, test := range map[string]func(*world){
		"a root that overlays patch": testPatchedRoot, "a FluxInstance": testFluxInstance, "an artifact of this repository": testOwnArtifact,
		"a Kustomization that only the cluster has": testLiveKustomization, "an Application that only the cluster has": testLiveApplication,
		"an app of apps for each environment": testEnvironments, "samples and tests": testSamples, "units when nothing renders": testNothingRenders,
		"removing a unit that does not render": testRemovingTheUnknown,
		"a ResourceSet":                        testResourceSet, "sets that wait for each other": testSetDependencies, "a ResourceSet's providers": testInputProviders, "declared plugins": testDeclaredPlugins,
		"a folder for each cluster": testFolderForEachCluster, "values that helm-secrets decrypts": testHelmSecrets,
		"another tool's file in a chart": testForeignFileInChart, "variables that only a cluster has": testVariablesNotInGit,
		"a remote resource": testRemoteResource, "a submodule": testSubmodule, "a submodule under plain paths": testSubmoduleOfPaths, "the job's token": testJobsToken,
		"an index that names a registry": testIndexNamesRegistry, "a repository's type": testRepositoryType, "an artifact's layers": testLayers,
	} {
		t.Run(name, func(t *testing.T) {
			w := checkoutOn(t, c.server)
			w.git(".", "init -qb main", "remote add origin "+ownAddress)
			test(w)
		})
	}
}

// changed holds the ConfigMaps that are created, changed or refused to the given lines.
func (o outcome) changed(want ...string) {
	o.Helper()
	found := seq.Where(o.result().Objects, func(object api.ObjectResult) bool {
		return object.Kind == "ConfigMap" && object.Status != api.StatusSkipped && object.Status != api.StatusUnchanged
	})
	equal(o.T, "the ConfigMaps", digest(found), strings.Join(want, "\n"))
}

func testPatchedRoot(w *world) {
	w.write("flux/kustomization.yaml", "resources: [root.yaml, ../apps]")
	w.write("flux/root.yaml", "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux-system, namespace: flux-system},"+
		" spec: {path: './stages/${STAGE}', sourceRef: {kind: GitRepository, name: flux-system}}}")
	w.write("apps/kustomization.yaml", "resources: [web.yaml]")
	w.write("apps/web.yaml", strings.Replace(app("web", ""), "./web", "./web/${STAGE}", 1))
	for _, stage := range []string{"test", "live"} {
		w.write("stages/"+stage+"/kustomization.yaml", "{resources: [../../flux], patches: [{target: {name: flux-system}, "+
			"patch: '- {op: add, path: /spec/postBuild, value: {substitute: {STAGE: "+stage+"}}}'}]}")
		w.write("web/"+stage+"/a.yaml", configMap(stage, ""))
	}
	w.write("stages/prod/README.md", "so that test is an environment")
	w.run("render").exits(0).says("name: test\n", "name: live\n")
}

func testFluxInstance(w *world) {
	w.write("k8s/main/instance.yaml", "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system},"+
		" spec: {sync: {kind: GitRepository, url: '"+ownAddress+"', ref: refs/heads/main, path: k8s/main}}}")
	w.write("k8s/main/settings.yaml", configMap("settings\n  namespace: $NS", ""))
	base := w.commit()
	w.write("k8s/main/settings.yaml", configMap("settings\n  namespace: $NS", "'not a key': a"))
	w.check(base).exits(1).changed("ConfigMap settings rejected invalid")

	w.write("k8s/main/settings.yaml", configMap("settings\n  namespace: $NS", ""))
	w.write("k8s/main/root.yaml", "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux-system, namespace: flux-system},"+
		" spec: {interval: 1h, prune: true, path: k8s/main, sourceRef: {kind: GitRepository, name: flux-system}}}")
	base = w.commit()
	w.remove("k8s/main/instance.yaml")
	w.run("check", base, "--cluster=embedded").exits(2).says("FluxInstance flux-system/flux", "may then delete all that it has deployed")
}

func testOwnArtifact(w *world) {
	w.write(".github/workflows/push.yml", "jobs: {push: {steps: [{run: 'flux push artifact oci://registry.example.com/deploy:latest --path=./k8s --source=a'}]}}")
	w.write("k8s/clusters/prod/apps.yaml", fluxSource("OCIRepository", "own", "url: oci://registry.example.com/deploy"), fromSource(app("web", ""), "OCIRepository", "own"))
	w.write("k8s/web/a.yaml", configMap("a", ""))
	base := w.commit()
	w.write("k8s/web/a.yaml", configMap("a", "'not a key': a"))
	w.check(base, "--offline").exits(1).changed("ConfigMap a rejected invalid")
}

// startsFromTheCluster holds a check to a root that no file declares, on the cluster and from a snapshot of it.
func (w *world) startsFromTheCluster(base string) {
	w.Helper()
	w.run("snapshot", "--output=../snapshot.json").exits(0)
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=../snapshot.json"} {
		w.check(base, mode).exits(1).changed("ConfigMap web-blue rejected invalid")
	}
}

func testLiveKustomization(w *world) {
	w.apply("terraform", fluxSource("GitRepository", "own", "url: '"+ownAddress+"', ref: {branch: main}"),
		fromSource(app("web", "postBuild: {substitute: {COLOUR: blue}}"), "GitRepository", "own"))
	w.write("web/a.yaml", configMap("web-${COLOUR}", ""))
	w.run("init")
	contains(w.T, w.read(".ssa-preflight.yaml"), "targets:")
	w.run("init", "--connect").exits(0).says(w.expand("in the cluster, Kustomization $NS/web"), "Rendered 1 object")
	base := w.commit()
	w.write("web/a.yaml", configMap("web-${COLOUR}", "'not a key': a"))
	w.startsFromTheCluster(base)
}

// appOfApps writes a chart of one Application, which deploys the folder of its colour.
func (w *world) appOfApps(colours ...string) {
	w.write("apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
	w.write("apps/values.yaml", "colour: ''")
	w.write("apps/templates/web.yaml", "{{ with .Values.colour }}\n"+application("web", from("'web/{{ . }}'", ""))+"{{ end }}")
	for _, colour := range colours {
		w.write("web/"+colour+"/a.yaml", configMap("web-"+colour, ""))
	}
}

func testLiveApplication(w *world) {
	w.appOfApps("blue", "green")
	w.apply("terraform", application("apps", from("apps", "helm: {valuesObject: {colour: blue}}")))
	base := w.commit()
	w.write("web/blue/a.yaml", configMap("web-blue", "'not a key': a"))
	w.startsFromTheCluster(base)
}

func testEnvironments(w *world) {
	w.appOfApps("blue", "green")
	w.write("apps/values-staging.yaml", "colour: blue")
	w.write("apps/values-production.yaml", "colour: green")
	w.run("init").exits(0).says("with values for production and staging", "Rendered 4 objects")
	base := w.commit()
	w.write("web/green/a.yaml", configMap("web-green", "'not a key': a"))
	w.check(base, "--cluster=embedded").exits(1).changed("ConfigMap web-green rejected invalid")

	w.write("web/green/a.yaml", configMap("web-green", ""))
	w.write("apps/values-production.yaml", "colour: ''")
	contains(w.T, verdictOf(w.run("check", base, "--cluster=embedded").exits(0)), "Validated")

	w.ok(os.Rename(w.dir+"/apps/values-production.yaml", w.dir+"/apps/values-prod.yaml"))
	w.run("check", base, "--cluster=embedded").exits(1).says("values file `apps/values-production.yaml`")
}

func testSamples(w *world) {
	for _, folder := range []string{"apps/web", "apps/docs", "examples/basic", "apps/web/tests"} {
		w.write(folder+"/app.yaml", application(filepath.Base(folder), from("plain", "")))
	}
	w.write("plain/a.yaml", configMap("a", ""))
	listed := w.run("units").exits(0).says(w.expand("Application/$NS/web"), w.expand("Application/$NS/docs")).stdout
	lacks(w.T, listed, "basic", "tests")
}

func testNothingRenders(w *world) {
	w.write("apps/web.yaml", application("web", ""))
	w.write("web/kustomization.yaml", "resources: [absent.yaml]")
	w.run("units").exits(2).says("absent.yaml")
	w.run("init").exits(2).says("Wrote .ssa-preflight.yaml", "the workflow was not written", "absent.yaml")
	_, err := os.Stat(filepath.Join(w.dir, workflowPath))
	equal(w.T, "the workflow is absent", os.IsNotExist(err), true)
}

// resourceSet makes a Kustomization for each tenant, and a ConfigMap of its own.
func resourceSet(inputs string) string {
	return "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: tenants, namespace: $NS}\nspec:\n  " + inputs +
		"\n  resourcesTemplate: |\n    " + strings.ReplaceAll(app("<< inputs.tenant >>", ""), "\n", "\n    ") +
		"\n  resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: 'about-<< inputs.tenant | slugify >>', namespace: $NS}}]\n"
}

func testResourceSet(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("clusters/prod/tenants.yaml", resourceSet("inputs: [{tenant: shop}]"))
	for _, name := range []string{"a", "shop", "search"} {
		w.write(name+"/a.yaml", configMap(name, ""))
	}
	base := w.commit()
	w.write("shop/a.yaml", configMap("shop", "'not a key': a"))
	w.check(base).exits(1).deploys("shop", "ConfigMap shop rejected invalid")

	w.write("shop/a.yaml", configMap("shop", ""))
	w.write("clusters/prod/tenants.yaml", resourceSet("inputs: [{tenant: shop}, {tenant: search}]"))
	w.check(base, "--cluster=embedded").exits(0).changed("ConfigMap about-search created", "ConfigMap search created")

	w.write("clusters/prod/tenants.yaml", resourceSet("inputs: [{name: shop}]"))
	w.run("check", base).exits(1).says("ResourceSet", "tenant")

	w.write("clusters/prod/tenants.yaml", resourceSet("inputs: [{tenant: shop}]\n  dependsOn: [{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, name: absent}]"))
	w.run("check", base).exits(1).says(w.expand("ResourceSet $NS/absent"))
}

func testSetDependencies(w *world) {
	set := func(name, other, ready string) string {
		return "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: " + name + ", namespace: $NS}, spec: {" +
			"dependsOn: [{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, name: " + other + ", ready: " + ready + "}], " +
			"resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS}}]}}"
	}
	w.write("clusters/prod/sets.yaml", set("a", "b", "true"), set("b", "a", "false"))
	w.check().exits(0).changed("ConfigMap a created", "ConfigMap b created")

	w.write("clusters/prod/sets.yaml", set("a", "b", "true"), set("b", "a", "true"))
	w.run("check").exits(1).says("→")

	w.write("shop/a.yaml", configMap("shop", ""))
	w.write("clusters/prod/sets.yaml", resourceSet("inputs: [{tenant: shop}]\n  dependsOn: [{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: shop}]"))
	w.run("check").exits(1).says("until this very unit is deployed")
}

func testRemovingTheUnknown(w *world) {
	remove := func(file string, code int, documents ...string) {
		w.write(file, documents...)
		base := w.commit()
		w.remove(file)
		w.run("check", base, "--cluster=embedded", "--offline").exits(code)
	}
	w.write("a/a.yaml", configMap("a", ""))
	w.write("clusters/prod/apps.yaml", app("a", required),
		fluxSource("GitRepository", "far", "interval: 1h, url: 'https://git.example.com/far'"), fluxSource("HelmRepository", "charts", "url: 'https://charts.example.com'"))
	remove("clusters/prod/far.yaml", 2, fromSource(app("far", required), "GitRepository", "far"))
	remove("clusters/prod/far.yaml", 0, fromSource(app("far", "interval: 1h\nprune: false"), "GitRepository", "far"))
	remove("clusters/prod/far.yaml", 2, helmRelease("far", fromIndex("1.x")))

	w.write("root.yaml", application("apps", "syncPolicy: {automated: {prune: true}}"))
	w.write("apps/near.yaml", application("near", ""))
	w.write("near/a.yaml", configMap("near", ""))
	far := application("far", "source: {repoURL: 'https://charts.example.com', chart: far, targetRevision: 1.0.0}")
	remove("apps/far.yaml", 0, far)
	remove("apps/far.yaml", 2, strings.Replace(far, "{name: far,", "{name: far, finalizers: [resources-finalizer.argocd.argoproj.io],", 1))
}

func testInputProviders(w *world) {
	provider := func(kind string) string {
		return "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSetInputProvider, metadata: {name: tenants, namespace: $NS}," +
			" spec: {type: " + kind + ", defaultValues: {tenant: shop}}}"
	}
	set := resourceSet("inputsFrom: [{kind: ResourceSetInputProvider, name: tenants}]")
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/a.yaml", configMap("a", ""))
	breakShop := func(kind string) outcome {
		w.write("clusters/prod/tenants.yaml", provider(kind), set)
		w.write("shop/a.yaml", configMap("shop", ""))
		base := w.commit()
		w.write("shop/a.yaml", configMap("shop", "'not a key': a"))
		return w.check(base)
	}
	breakShop("Static").exits(1).deploys("shop", "ConfigMap shop rejected invalid")
	breakShop("GitHubBranch").exits(2)

	const labels = "{name: shop, labels: {resourceset.fluxcd.controlplane.io/name: tenants, resourceset.fluxcd.controlplane.io/namespace: $NS},"
	w.apply("flux-operator", strings.Replace(app("shop", ""), "{name: shop,", labels, 1))
	breakShop("GitHubBranch").exits(1).deploys("shop", "ConfigMap shop rejected invalid")

	// A change to a provider is a change to its set.
	w.write("search/a.yaml", configMap("search", ""))
	for kind, code := range map[string]int{"Static": 0, "GitHubBranch": 2} {
		w.write("shop/a.yaml", configMap("shop", ""))
		w.write("clusters/prod/tenants.yaml", provider(kind), set)
		base := w.commit()
		w.write("clusters/prod/tenants.yaml", strings.Replace(provider(kind), "tenant: shop", "tenant: search", 1), set)
		w.run("check", base, "--cluster=embedded").exits(code)
	}
}

func testDeclaredPlugins(w *world) {
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
	w.write("chart/templates/a.yaml", configMap("{{ .Release.Name }}-{{ .Values.colour }}", ""))
	w.write("chart/blue.yaml", "colour: blue")
	w.write("shared.yaml", configMap("shared", ""))
	w.write("web/kustomization.yaml", "resources: [../shared.yaml]")
	w.write("apps/all.yaml", application("web", from("web", "plugin: {name: builder}")),
		application("chart", from("chart", "plugin: {name: templater, env: [{name: COLOUR, value: blue}]}")))
	w.check().exits(2).syncs("web", "Application web unchecked needs-plugin")

	const helm = "{name: templater, helm: {values: [$ARGOCD_ENV_COLOUR.yaml]}}"
	w.write(".ssa-preflight.yaml", "{version: 1, plugins: [{name: builder, kustomize: {loadRestrictionsNone: true}}, "+helm+"]}")
	w.check().exits(0).syncs("web", "ConfigMap shared created").syncs("chart", "ConfigMap chart-blue created")
	w.write(".ssa-preflight.yaml", "{version: 1, plugins: [{name: builder, kustomize: {}}, "+helm+"]}")
	w.run("check").exits(1).says("shared.yaml")
	w.write(".ssa-preflight.yaml", "{version: 1, plugins: [{name: builder}]}")
	w.run("check").exits(2).says(".ssa-preflight.yaml", "exactly one of kustomize and helm")
}

// Each folder has a root of one name. One of them deploys from a fork, so nothing here deploys its other declaration.
func testFolderForEachCluster(w *world) {
	w.write("clusters/prod/apps.yaml", application("root", from("clusters/prod", "")), application("web", ""))
	w.write("clusters/trial/apps.yaml", application("root", "source: {repoURL: 'https://git.example.com/fork.git', path: a}"), application("trial", from("other", "")))
	w.write("web/a.yaml", configMap("a", ""))
	w.write("other/b.yaml", configMap("b", ""))
	base := w.commit()
	w.write("web/a.yaml", configMap("a", "a: b"))
	ran := w.run("check", base, "--cluster=embedded", "--offline").exits(0).says("Validated")
	lacks(w.T, ran.stdout, "Left out", "trial")
}

func testHelmSecrets(w *world) {
	w.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("web/templates/a.yaml", secret("login", "data: {password: {{ .Values.password | b64enc }} }"), configMap("a", " {{ .Values.key }}: a"))
	w.write("secrets/web.yaml", "{password: 'ENC[AES256_GCM,data:abc,type:str]', sops: {version: 3.9.0}}")
	for _, scheme := range []string{"secrets://", "secrets+age-import:///keys/age.txt?"} {
		w.write("apps/web.yaml", application("web", from("web", "helm: {valuesObject: {key: 'not a key'}, valueFiles: ['"+scheme+"../secrets/web.yaml']}")))
		w.check().exits(1).syncs("web", "Secret login created", "ConfigMap a rejected invalid")
	}
}

func testForeignFileInChart(w *world) {
	w.write("apps/web.yaml", application("web", ""))
	w.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("web/values.yaml", "colour: blue")
	w.write("web/prod.yaml", "colour: green")
	w.write("web/secrets.yaml", "API_KEY:\n  description: what a script asks for")
	w.write("web/templates/a.yaml", configMap("a", ""))
	base := w.commit()
	w.write("web/templates/a.yaml", configMap("a", "a: b"))
	lacks(w.T, w.run("check", base).exits(0).says("web/prod.yaml").stdout, "secrets.yaml")
}

func testVariablesNotInGit(w *world) {
	w.write("clusters/prod/apps.yaml", app("web", required+"postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}"))
	w.write("web/a.yaml", configMap("${NAME}", ""))
	w.run("check").exits(2).says("the cluster does not have")
	w.run("check", "--cluster=embedded").exits(2).says("which is not in the repository", "`substitute`")
	w.write(".ssa-preflight.yaml", "{version: 1, substitute: {NAME: blue}}")
	w.check("--cluster=embedded").exits(0).deploys("web", "ConfigMap blue created")
}
