package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

var fluxFlags = lab.FluxFlags

const fluxSources = "source.toolkit.fluxcd.io/v1"

func TestFluxParity(t *testing.T) {
	t.Parallel()
	c := newController(t, "kustomize-controller", true, "kustomize.toolkit.fluxcd.io/v1/Kustomization/kustomizations", fluxSources+"/GitRepository/gitrepositories",
		fluxSources+"/OCIRepository/ocirepositories", fluxSources+"/Bucket/buckets", fluxSources+"/ExternalArtifact/externalartifacts")
	if c.real {
		worldOn(t, c.server).background("kustomize-controller", append(fluxFlags, "--no-remote-bases")...)
	}
	const target = "targetNamespace: $NS"
	web, bumped := deployment("web", "web:1", 2), deployment("web", "web:2", 2)
	overwritten := func(field, manager string) string {
		return "Deployment web conflict\n- " + field + " " + manager + " overwrites force proven"
	}
	service := func(address string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: " + address + ", ports: [{port: 80}]}}"
	}
	for _, each := range []scenario{
		{name: "no default namespace", change: web, fails: "namespace not specified", finds: "Deployment web rejected namespace-missing"},
		{name: "an image bump", settings: target, deployed: web, change: bumped, finds: "Deployment web configured"},
		{name: "a target namespace replaces another", settings: target, change: strings.Replace(web, "metadata:\n", "metadata:\n  namespace: ${UNSET}\n", 1), finds: "Deployment web created"},
		{name: "a target namespace renames a Namespace", settings: target, change: "{apiVersion: v1, kind: Namespace, metadata: {name: other}}", finds: "Namespace $NS configured"},
		{
			name: "a target namespace cannot hold two Namespaces", settings: target, fails: "conflict",
			change: "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: b}}",
		},
		{
			name: "a target namespace reaches a binding's subject", settings: target, meddle: func(w *world) { w.create("platform", binding("view", "name: other, namespace: $NS")) },
			change: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: a}}\n---\n" + binding("view", "name: web, namespace: a"),
			says:   `"name": "web",` + "\n" + `              "namespace": "$NS"`, after: map[string]string{".subjects[0].namespace": "$NS"},
		},
		{
			name: "stringData is sent as data", settings: target, meddle: func(w *world) { w.create("vault-sync", secret("login", "data: {a: b25l}")) },
			change: secret("login", "stringData: {a: two}"), finds: "Secret login conflict\n- .data.a vault-sync overwrites review", after: map[string]string{".data.a": "dHdv"},
		},
		{name: "an unknown field is dropped", settings: target, change: web + "          colour: red\n", says: `Flux drops an unknown field \"spec.template.spec.containers[0].colour`},
		{name: "but not from a Role", settings: target, change: "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, colour: red}", fails: "not declared in schema"},
		{
			name: "every $$ becomes $", settings: target + ", postBuild: {substitute: {A: b}}", meddle: func(w *world) { w.create("platform", configMap("script", "a: x")) },
			change: configMap("script", "a: 'echo $$HOME $$$$'"), says: `"proposed": "echo $HOME $$"`, after: map[string]string{".data.a": "echo $HOME $$"},
		},
		{
			name: "no variables, no substitution", settings: target + ", postBuild: {}", meddle: func(w *world) { w.create("platform", configMap("script", "a: x")) },
			change: configMap("script", "a: '$$ ${A:=b} ${C}'"), says: `"proposed": "$$ ${A:=b} ${C}"`, after: map[string]string{".data.a": "$$ ${A:=b} ${C}"},
		},
		{name: "a default is then no number", settings: target + ", postBuild: {}", change: strings.Replace(web, "replicas: 2", "replicas: ${N:=2}", 1), fails: "expected numeric"},
		{name: "a malformed variable", settings: target + ", postBuild: {substitute: {A: b}}", change: configMap("script", "a: '${A'"), fails: "closing brace"},
		{
			name: "an ignored field is still dry-run", settings: target + ", ignore: [{paths: [/spec/clusterIP]}]", fails: "may not change",
			meddle: func(w *world) { w.create("platform", service("10.96.9.1")) }, change: service("10.96.9.2"),
		},
		{
			name: "a hot-fix by kubectl apply", settings: target, deployed: web, change: bumped, finds: overwritten(imageField, "kubectl-client-side-apply"), after: map[string]string{imageField: "web:2"},
			meddle: func(w *world) {
				w.patch("kubectl-client-side-apply", strings.Replace(deployment("web", "web:hotfix", 2), "metadata:\n", "metadata:\n  annotations: {"+kube.LastApplied+": '{}'}\n", 1))
			},
		},
		{
			name: "a hot-fix that only adds", settings: target, deployed: web, change: bumped, after: map[string]string{".spec.minReadySeconds": "<nil>"},
			meddle: func(w *world) {
				w.patch("kubectl-edit", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 9}}")
			},
			finds: overwritten(".spec.minReadySeconds", "kubectl-edit"), says: "Flux removes what was added by hand",
		},
		{name: "an object twice", change: strings.Repeat("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}}\n---\n", 2), fails: "already registered"},
		{
			name: "a takeover removes a volume in use", settings: target, change: mounting("other"), fails: "Not found",
			meddle: func(w *world) { w.clientSide("kubectl-client-side-apply", mounting("settings")) },
		},
		{
			name: "so does one from a server-side kubectl", settings: target, change: mounting("other"), fails: "Not found",
			meddle: func(w *world) { w.apply("kubectl", mounting("settings")) },
		},
		{
			name: "a takeover removes a volume and its mount", settings: target, change: web, after: map[string]string{".spec.template.spec.volumes": "<nil>"},
			meddle: func(w *world) { w.clientSide("kubectl-client-side-apply", mounting("settings")) },
		},
		{
			name: "the dry run comes before the takeover", settings: target, change: web + "          livenessProbe: {httpGet: {port: 80}}\n", fails: "more than 1 handler",
			meddle: func(w *world) {
				w.clientSide("kubectl-client-side-apply", web+"          livenessProbe: {tcpSocket: {port: 80}}\n")
			}, says: "tcpSocket`, set by",
		},
		{name: "a force recreates", settings: target + ", force: true", deployed: batchJob("old", ""), change: batchJob("new", ""), finds: "Job migrate created\n! recreated"},
	} {
		t.Run(each.name, func(t *testing.T) {
			w := worldOn(t, c.server)
			kustomization := "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, namespace: $NS}, " +
				"spec: {interval: 1h, prune: false, sourceRef: {kind: GitRepository, name: app}, " + each.settings + "}}"
			c.play(w, each, "kustomize-controller", func() (bool, string) {
				artifact, revision := w.publish("k8s", "")
				w.apply("platform", "{apiVersion: "+fluxSources+", kind: GitRepository, metadata: {name: app}, status: {artifact: "+artifact+"}}")
				// The controller's cache may lag behind, and show it the source before.
				for attempt := 0; ; attempt++ {
					ready, message := w.reconciled(kustomization, fmt.Sprint(revision, "-", attempt))
					if w.value(kustomization, ".status.lastAttemptedRevision") == revision || attempt == 100 {
						return ready, message
					}
				}
			}, "--kustomization", w.write("sync.yaml", kustomization))
		})
	}
}

func TestFluxNamespaceWithoutItsKustomization(t *testing.T) {
	w := newWorld(t)
	file := w.write("k8s/web.yaml", deployment("web", "web:2", 2))
	w.check(file, "--deployer=flux").exits(1).finds("Deployment web rejected namespace-missing")
	w.check(file, "--deployer=flux", "-n", "$NS").exits(0)

	// Flux has deployed it, so something gave it a namespace. That may have been the line that this change deletes.
	w.apply("kustomize-controller", deployment("web", "web:1", 2))
	contains(t, verdictOf(w.run("check", file).exits(0).says("taken to have the `targetNamespace`")), "left out: 1 setting")
	w.write("main/k8s/web.yaml", strings.Replace(deployment("web", "web:1", 2), "metadata:\n", "metadata:\n  namespace: $NS\n", 1))
	w.check(file, "--base=main").exits(1).finds("Deployment web rejected namespace-missing")
}

func TestHelmControllerParity(t *testing.T) {
	t.Parallel()
	c := newController(t, "helm-controller", true, "helm.toolkit.fluxcd.io/v2/HelmRelease/helmreleases", fluxSources+"/HelmChart/helmcharts",
		fluxSources+"/OCIRepository/ocirepositories", fluxSources+"/ExternalArtifact/externalartifacts")
	if !c.real {
		t.Skip("only the controller can make the release's history")
	}
	worldOn(t, c.server).background("helm-controller", fluxFlags...)
	for name, each := range map[string]struct {
		settings, storage string
		serverSide        bool
	}{
		"server-side, stored beside the HelmRelease": {serverSide: true},
		"client-side, stored in a third namespace":   {settings: ", serverSideApply: false", storage: "kube-public"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldOn(t, c.server)
			release := "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: $NS, namespace: default}, spec: {interval: 1h, chartRef: {kind: HelmChart, name: $NS}, " +
				"releaseName: $NS, targetNamespace: $NS, storageNamespace: '" + each.storage + "', install: {disableWait: true" + each.settings + "}, upgrade: {disableWait: true}}}"
			deploy := func(version string) {
				w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
				artifact, revision := w.publish("chart", "web")
				w.apply("platform", "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: $NS, namespace: default}, spec: {chart: web}, status: {artifact: "+artifact+"}}")
				w.patch("platform", fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: $NS, namespace: default}, status: {observedGeneration: %[1]d, conditions: `+
					`[{type: Ready, status: "True", reason: Done, message: "", observedGeneration: %[1]d, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`,
					w.get("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: $NS, namespace: default}}").GetGeneration()+1))
				w.eventually("the release of "+version, func() bool {
					ready, _ := w.reconciled(release, fmt.Sprint(revision, time.Now().UnixNano()))
					return ready && w.value(release, ".status.history[0].chartVersion") == version
				})
			}
			w.writeChart(map[string]string{
				"crds/widget.yaml":   crd("Widget", "size: {type: integer}"),
				"templates/map.yaml": configMap("phase", "revision: r{{ .Release.Revision }} "),
			})
			deploy("1.0.0")

			// A new CRD comes with its first object, an old one gains a field, and something that is no CRD lies among them.
			w.write("chart/crds/widget.yaml", crd("Widget", "size: {type: integer}, colour: {type: string}"))
			w.write("chart/crds/gadget.yaml", crd("Gadget", "size: {type: integer}"), configMap("stray", "a: 1"))
			w.write("chart/templates/gadget.yaml", custom("Gadget", "one", "size: 1"))
			w.patch("kubectl-edit", configMap("phase", "revision: edited"))
			widgets := map[bool]string{true: "configured", false: "skipped helm-crds"}[each.serverSide]
			predicted := w.check("chart", "--deployer=flux", "--release=$NS", "-n", "$NS", stopsTheDeploy).exits(0).finds(strings.Split(w.expand(
				"CustomResourceDefinition gadgets.$NS.example.com created\nConfigMap stray skipped helm-crds\nCustomResourceDefinition widgets.$NS.example.com "+widgets+
					"\nGadget one created\nConfigMap phase conflict\n- .data.revision kubectl-edit overwrites force proven\nDeployment web unchanged"), "\n")...).
				says(`"proposed": "r2"`, fmt.Sprintf(`"serverSide": "%t"`, each.serverSide))
			lacks(t, predicted.stdout, "was not read")

			deploy("2.0.0")
			equal(t, "the real revision", w.value(configMap("phase", ""), ".data.revision"), any("r2"))
			equal(t, "the new object exists", w.get(custom("Gadget", "one", "")) != nil, true)
			equal(t, "the old CRD is updated", strings.Contains(fmt.Sprint(w.get(crd("Widget", "")).Object["spec"]), "colour"), each.serverSide)
		})
	}
}
