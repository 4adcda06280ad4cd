package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// released gives a manifest the marks of the Helm release web.
func released(document string) string {
	return strings.Replace(document, "metadata:\n", "metadata:\n  labels: {app.kubernetes.io/managed-by: Helm}\n"+
		"  annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: $NS}\n", 1)
}

func TestImageBumpPassesUnderEveryDeployer(t *testing.T) {
	t.Parallel()
	type history = func(w *world, manager string, documents ...string)
	serverSide, clientSide, created := (*world).apply, (*world).clientSide, (*world).create
	for _, each := range []struct {
		flags, manager string
		wrote          history
	}{
		{"kubectl", "kubectl", serverSide},
		{"kubectl", "kubectl-client-side-apply", clientSide},
		{"kubectl-client-side", "kubectl-client-side-apply", clientSide},
		{"helm", "helm", serverSide},
		{"helm", "helm", created},
		{"helm --server-side true", "helm", created},
		{"helm --server-side false", "helm", created},
		{"argocd", "argocd-controller", clientSide},
		{"argocd", "argocd-controller", serverSide},
		{"argocd --server-side true", "argocd-controller", clientSide},
		{"flux -n $NS", "kustomize-controller", serverSide},
		{"flux -n $NS", "kubectl-client-side-apply", clientSide},
		{"flux-helm", "helm-controller", serverSide},
		{"flux-helm", "helm-controller", created},
		{"kix", "kix", serverSide},
		{"atmos", "atmos", serverSide},
		{"atmos", "atmos", created},
		{"atmos --server-side true", "atmos", created},
		{"atmos-kubernetes", "atmos", serverSide},
	} {
		t.Run(each.flags, func(t *testing.T) {
			w := newWorld(t)
			each.wrote(w, each.manager, released(deployment("web", "web:1", 2)))
			file := w.write("web.yaml", released(deployment("web", "web:2", 2)))
			arguments := append([]string{"check", file, "--fail-on", "blocks,overwrites,rejected,unchecked,hazards", "--format", "markdown", "--deployer"}, strings.Fields(each.flags)...)
			passed := w.run(arguments...).exits(0).says(w.expand("Passed: this change updates and restarts `Deployment $NS/web`"), "1 configured")
			lacks(t, passed.stdout, "What to do")
		})
	}
}

// snippet is the first code that the first conflict's fix offers.
func snippet(result *api.Result) string { return result.Objects[0].Conflicts[0].Steps[0].Code }

func TestArgoCD(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("argocd-controller")
	file := w.write("web.yaml", deployment("web", "web:2", 2))
	first := w.check(file, "--deployer", "argocd").exits(1).
		finds("Deployment web conflict", "- .spec.replicas kube-controller-manager overwrites cede proven", "! fight .spec.replicas").says("2/P writes")
	lacks(t, first.stdout, "Force=true", "--force-conflicts")
	w.check(file, "--deployer", "argocd", "--fail-on", "blocks").exits(0)

	application := "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: $NS}\n" + snippet(first.result())
	handled := []string{"Deployment web configured", "- .spec.replicas kube-controller-manager handled cede proven"}
	w.check(file, "--application", w.write("app.yaml", application)).exits(0).finds(handled...)

	half, _, _ := strings.Cut(application, "  syncPolicy:")
	w.check(file, "--application", w.write("half.yaml", half)).exits(1).says("only hides the diff")

	w.apply("platform", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: applications.argoproj.io},
 spec: {group: argoproj.io, scope: Namespaced, names: {kind: Application, plural: applications},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, application)
	w.check(file, "--application", "$NS/$NS").exits(0).finds(handled...)
	w.check(file, "--application", "$NS/other").exits(2).says("neither a file nor in the cluster")

	byManager := strings.Replace(application, "jsonPointers:\n        - /spec/replicas", "managedFieldsManagers: [kube-controller-manager]", 1)
	w.check(file, "--application", w.write("manager.yaml", byManager)).exits(0).finds(handled...)
}

// A required field cannot leave the manifest, but a deployer's own setting can cede it.
func TestOwnCedeSettingsInKeyedLists(t *testing.T) {
	t.Parallel()
	for deployer, manager := range map[string]string{"argocd": "argocd-controller", "flux": "kustomize-controller", "kix": "kix"} {
		t.Run(deployer, func(t *testing.T) {
			w := newWorld(t)
			w.apply(manager, deployment("web", "web:1", 2))
			w.setImage("image-updater", "web", "web:9")
			w.write(".ssa-preflight.yaml", "version: 1\nmanagers: [{name: image-updater, class: controller, fields: ['*.image']}]")
			text := deployment("web", "web:1", 3)
			arguments := []string{w.write("web.yaml", text), "--deployer", deployer, "-n", "$NS"}
			first := w.check(arguments...).exits(1).result()
			equal(t, "the edits", len(first.Objects[0].Edits), 0)

			switch code := snippet(first); deployer {
			case "argocd":
				arguments = append(arguments, "--application", w.write("app.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\n"+code))
			case "flux":
				lacks(t, code, "force")
				arguments = append(arguments, "--kustomization", w.write("app.yaml", "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n"+code))
			case "kix": // which turns the list into this annotation
				path := strings.TrimSuffix(strings.TrimPrefix(code, "ownership.cede = [ "), " ];")
				w.write("web.yaml", strings.Replace(text, "metadata:\n", "metadata:\n  annotations: {kix.run/cede-fields: "+path+"}\n", 1))
			}
			w.check(arguments...).exits(0).finds("Deployment web configured", "- "+imageField+" image-updater handled cede proven")

			w.scale("kubectl", "web", 7)
			effect := map[bool]string{true: "blocks", false: "overwrites"}[deployer == "kix"]
			w.check(arguments...).exits(1).finds("Deployment web conflict", "- .spec.replicas kubectl "+effect+" force proven", "- "+imageField+" image-updater handled cede proven")
		})
	}
}

func TestFlux(t *testing.T) {
	w := newWorld(t)
	w.write(".ssa-preflight.yaml", "version: 1\nnamespace: $NS")
	option := func(name, annotation string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {kustomize.toolkit.fluxcd.io/%s}}, data: {a: '${UNSET}'}}", name, annotation)
	}
	w.apply("kustomize-controller", configMap("once", "a: one"), deployment("web", "web:1", 1))
	w.setImage("kubectl-edit", "web", "web:hotfix")
	file := w.write("k8s.yaml", strings.Replace(deployment("web", "web:${TAG:=2}", 1), "replicas: 1", "replicas: ${COUNT}", 1), option("literal", "substitute: disabled"))
	w.check(file, "--deployer", "flux").exits(2).finds("Deployment web unchecked unfilled-variable", "ConfigMap literal created")
	w.check(file).exits(2).finds("Deployment web unchecked unfilled-variable", "ConfigMap literal created").says("Assumed the deployer `flux`")
	filled := w.check(file, "--deployer", "flux", "--substitute", "COUNT=3").exits(1).
		finds("Deployment web conflict", "- "+imageField+" kubectl-edit overwrites force proven", "ConfigMap literal created")
	equal(t, "the proposed image", filled.result().Objects[0].Conflicts[0].Proposed, any("web:2"))
	lacks(t, filled.stdout, "spec.force")

	quoted := configMap("port", `a: "${PORT}"`)
	w.check(w.write("quoted.yaml", quoted), "--deployer", "flux", "--substitute", "PORT=80").exits(1).
		finds("ConfigMap port rejected invalid").says("${quote}${NAME}${quote}")
	advised := w.write("advised.yaml", strings.Replace(quoted, "${PORT}", "${quote}${PORT}${quote}", 1))
	w.check(advised, "--deployer", "flux", "--substitute", "PORT=80", "--substitute", `quote="`).exits(0).finds("ConfigMap port created")

	file = w.write("options.yaml", option("once", "ssa: IfNotPresent"), option("absent", "ssa: IfNotPresent"), option("never", "ssa: ignore"), option("paused", "reconcile: disabled"))
	w.check(file, "--deployer", "flux", "--substitute", "UNSET=x").exits(0).
		finds("ConfigMap once skipped flux-ignored", "ConfigMap absent created", "ConfigMap never skipped flux-ignored", "ConfigMap paused skipped flux-ignored")

	chart := w.check(repository+"/examples/chart", "--deployer", "flux", "--release", "other").exits(0).result()
	equal(t, "a HelmRelease's manager", chart.Targets[0].FieldManager, "helm-controller")
}

func TestDeployerInference(t *testing.T) {
	w := newWorld(t)
	w.clientSide("argocd-controller", configMap("argo", "a: one"))
	w.apply("kix", configMap("kix", "a: one"))
	w.apply("helm", released(configMap("helm", "a: one")))
	inferred := func(documents ...string) outcome { return w.check(w.write("k8s.yaml", documents...)) }

	argo := inferred(configMap("argo", "a: two")).exits(0).says("Assumed the deployer `argocd`", "never fails on ownership, it overwrites.\"").result()
	equal(t, "the mode", argo.Targets[0].ServerSide, api.ApplyClientSide)
	equal(t, "the default", inferred(configMap("new", "")).exits(0).result().Targets[0].Deployer, "kubectl")
	inferred(configMap("argo", ""), configMap("kix", "")).exits(2).says("argocd, kix", "--deployer")
	inferred(configMap("helm", "a: one")).exits(0).says("`helm` owns the live objects, but does not deploy sources like these")

	piped := w.exec("---\n# Source: web/templates/map.yaml\n"+configMap("helm", "a: two"), binary, "check", "-", "--format", "json").exits(0).
		says("The record of the release", "Assumed that it is server-side").result()
	equal(t, "the piped source", piped.Objects[0].File+" "+piped.Targets[0].Deployer, "web/templates/map.yaml helm")
}

func TestStandingForce(t *testing.T) {
	w := newWorld(t)
	w.apply("atmos", released(deployment("web", "web:1", 2)))
	file := w.write("web.yaml", deployment("web", "web:2", 2))
	w.write(".ssa-preflight.yaml", "version: 1\ndeployer: atmos\nforceConflicts: false\nupgrade: {forceConflicts: true}")
	w.check(file).exits(0).finds("Deployment web configured", "! needless-force")

	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.check(file).exits(1).finds("Deployment web conflict", "- "+imageField+" kubectl-edit overwrites force proven")
	w.check(file, "--force-conflicts").exits(0)
	w.check(file, "--force-conflicts=false").exits(1).says(`"effect": "blocks"`, "atmos helm apply")
	w.check(file, "--server-side", "false").exits(2).says("needs server-side apply")
}

func TestClientSideRemovals(t *testing.T) {
	w := newWorld(t)
	probed := func(handler string) string {
		return deployment("probed", "a:1", 0) + "          readinessProbe: {" + handler + ": {port: 80}}\n"
	}
	w.clientSide("kubectl-client-side-apply", probed("httpGet"), deployment("web", "web:1", 2), hpa("web", 2))
	w.scale("kube-controller-manager", "web", 5)

	// A patch swaps one handler for another, which an apply could not.
	swapped := w.check(w.write("probe.yaml", probed("tcpSocket")), "--deployer", "kubectl-client-side").exits(0).result()
	equal(t, "the status", swapped.Objects[0].Status, api.StatusConfigured)

	// A repeated variable, which only a patch accepts, hides no overwrite.
	w.setImage("kubectl-edit", "probed", "a:hotfix")
	w.check(w.write("probe.yaml", probed("httpGet")+"          env: [{name: A, value: a}, {name: A, value: b}]"), "--deployer", "kubectl-client-side").exits(1).
		finds("Deployment probed conflict", "- "+imageField+" kubectl-edit overwrites force proven")

	// A patch deletes a field that leaves the manifest, whoever owns it.
	pinned := w.check(w.write("web.yaml", deployment("web", "web:1", 2)), "--deployer", "kubectl-client-side").exits(1).says("set-last-applied").result()
	equal(t, "fix would edit", slices.ContainsFunc(pinned.Objects, func(o api.ObjectResult) bool { return len(o.Edits) > 0 }), false)
	w.check(w.write("web.yaml", deployment("web", "web:1", 0)), "--deployer", "kubectl-client-side").exits(1).finds("Deployment web configured", "! reset .spec.replicas")
}

func TestKustomizePatchCedes(t *testing.T) {
	w := newWorld(t)
	w.write("base/web.yaml", strings.Replace(deployment("web", "web:1", 2), "name: web", "name: eb", 1))
	w.write("base/kustomization.yaml", "resources: [web.yaml]")
	const overlay = "resources: [../base]\nnamePrefix: w\n"
	w.write("prod/kustomization.yaml", overlay)
	w.autoscaledWeb("kubectl")
	w.write("prod/kustomization.yaml", overlay+snippet(w.check("prod").exits(1).result()))
	w.check("prod").exits(0).finds("Deployment web unchanged")
}

func TestDeployersThatRecreateOrReplace(t *testing.T) {
	w := newWorld(t)
	w.apply("kustomize-controller", batchJob("old", ""))
	w.check(w.write("job.yaml", batchJob("new", "")), "--deployer", "flux").exits(1).finds("Job migrate rejected immutable")
	w.check(w.write("job.yaml", batchJob("new", "kustomize.toolkit.fluxcd.io/force: enabled")), "--deployer", "flux").exits(0).finds("Job migrate created", "! recreated")
	w.check(w.write("job.yaml", batchJob("new", `argocd.argoproj.io/sync-options: "Force=true,Replace=true"`)), "--deployer", "argocd").exits(0).finds("Job migrate created", "! recreated")

	w.autoscaledWeb("argocd-controller")
	application := func(spec string) string {
		return w.write("app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {"+spec+"}}")
	}
	w.check(w.write("web.yaml", deployment("web", "web:1", 0)), "--application", application("syncPolicy: {syncOptions: [Replace=true]}")).exits(1).
		finds("Deployment web configured", "! reset .spec.replicas").says("ignoreDifferences")
	w.run("check", "web.yaml", "--application", "app.yaml").exits(1).says(w.expand("Failed: replicas drop to 1 (`Deployment $NS/web`)"))
	w.check("web.yaml", "--application", application("ignoreDifferences: [{jqPathExpressions: ['.spec.[[']}]")).exits(2).says(".spec.[[")
	w.check(repository+"/examples/chart", "--application", application("source: {helm: {releaseName: named, valueFiles: [prod.yaml]}}")).exits(1).
		says("prod.yaml")
}

func TestChartAsASeed(t *testing.T) {
	w := newWorld(t)
	w.writeChart(nil)
	w.check("chart", "--seed", "helm=chart", "--set", "tag=2").exits(0).finds("Deployment web configured")
}

func TestKustomizeOverlay(t *testing.T) {
	w := newWorld(t)
	w.dir = repository
	result := w.check("examples/kustomize", "--state", "examples/shop/state.yaml").exits(1).result()
	equal(t, "the number of objects, with no base or patch among them", len(result.Objects), 2)
	web := result.Objects[1]
	equal(t, "the place", fmt.Sprint(web.File, ":", web.Conflicts[0].Line), "examples/kustomize/base/web.yaml:6")
	contains(t, web.Conflicts[0].Fix, "examples/kustomize/overlays/production", "op: remove\n        path: /spec/replicas")
}

func TestAtmosInstallCreatesTheNamespace(t *testing.T) {
	w := newWorld(t)
	w.writeChart(nil)
	w.check("chart", "--deployer=atmos", "-n", "$NS-new").exits(0).finds("Deployment web created")
	w.check("chart", "--deployer=atmos", "-n", "$NS-new", "--create-namespace=false").exits(1).finds("Deployment web rejected namespace-missing")
}
