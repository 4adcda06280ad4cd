package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func pruning(name, spec string) string { return app(name, "interval: 1h\n"+spec) }

// releaseOf is a HelmRelease of a chart that renders the objects.
func releaseOf(name, settings string, documents ...string) string {
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: " + name + ", namespace: $NS}, spec: {interval: 1h, chartRef: {kind: HelmChart, name: objects}, " +
		"install: {disableWait: true}, upgrade: {disableWait: true}, uninstall: {disableWait: true}, values: " + objects(documents...) + ", " + settings + "}}"
}

// settleFlux has the controllers deploy the folder, and waits until they rest.
func (w *world) settleFlux() {
	w.Helper()
	artifact, revision := w.publish(".", "")
	w.apply("source-controller", "{apiVersion: "+fluxSources+", kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, status: {artifact: "+artifact+"}}")
	list := func(document string) []*unstructured.Unstructured {
		collection := w.ref(w.decode(document)[0].GroupVersionKind(), "", "")
		collection.Namespace = ""
		all, err := w.writer.List(w.Context(), collection, "")
		w.ok(err)
		return all
	}
	isBusy := func(each *unstructured.Unstructured) bool {
		status := each.Object["status"]
		isDone := fields.Or[int64](status, 0, "observedGeneration") == each.GetGeneration() && (each.GetKind() == "HelmRelease" || fields.Or(status, "", "lastAppliedRevision") == revision)
		return each.GetDeletionTimestamp() != nil || (!isDone && !fields.Or(each.Object, false, "spec", "suspend"))
	}
	// A list is of one moment, and the Kustomizations have made and deleted the HelmReleases by then.
	w.eventually("the Kustomizations", func() bool { return !slices.ContainsFunc(list(kustomization("any", "")), isBusy) })
	w.eventually("the HelmReleases", func() bool { return !slices.ContainsFunc(list(releaseOf("any", "")), isBusy) })
}

func TestFluxDeletes(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	c := newController(t, "kustomize-controller", true, fluxKinds...)
	if _, err := exec.LookPath("helm-controller"); err != nil || !c.real {
		t.Skip("only the controllers can make their lists")
	}
	w := checkoutOn(t, c.server)
	w.background("kustomize-controller", append(fluxFlags, "--no-remote-bases", "--requeue-dependency=200ms")...)
	w.background("helm-controller", fluxFlags...)

	const on, marker = "prune: true", "kustomize.toolkit.fluxcd.io/"
	staying := []string{
		pruning("markers", on), pruning("unpruned", "prune: false"), pruning("emptied", on), pruning("releases", on), pruning("racer", on), pruning("taker", on),
		pruning("waiter", on+"\ndependsOn: [{name: taker}]"), pruning("latecomer", on+"\ndependsOn: [{name: racer}]"), pruning("generated", on), pruning("forced", on+"\nforce: true"),
	}
	leaving := map[string]string{
		"mirrored": on, "mirrored-off": "prune: false", "orphaning": on + "\ndeletionPolicy: Orphan", "deleting": "prune: false\ndeletionPolicy: Delete",
		"paused": on, "parent": on, "old-name": on,
	}
	units := slices.Clone(staying)
	for name, spec := range leaving {
		units = append(units, pruning(name, spec))
		w.write(name+"/all.yaml", note("in-"+name))
	}
	w.write("clusters/prod/units.yaml", units...)
	w.write("mirrored/more.yaml", note("marked-in-mirrored", "annotations: {"+marker+"prune: disabled}"), claim("data-in-mirrored", ""))
	w.write("parent/more.yaml", pruning("child", on), releaseOf("grandchild", "", note("in-grandchild")))
	w.write("child/all.yaml", note("in-child"))
	w.write("old-name/more.yaml", claim("data-in-old-name", ""))
	w.write("markers/all.yaml", note("stays"), note("plain"), note("annotated", "annotations: {"+marker+"prune: Disabled}"), note("labelled", "labels: {"+marker+"prune: disabled}"),
		note("unreconciled"), note("ignored"), note("helm-kept", keep), note("relabelled"), claim("spared", ""))
	w.write("unpruned/all.yaml", note("stays-unpruned"), note("in-unpruned"))
	w.write("emptied/all.yaml", note("in-emptied"))
	w.write("racer/all.yaml", note("stays-in-racer"), note("racing"), note("moved-late"))
	w.write("waiter/all.yaml", note("stays-in-waiter"), claim("moved-safely", ""))
	w.write("taker/all.yaml", note("stays-in-taker"))
	w.write("latecomer/token.yaml", named("Secret", "nested-token", "", ""))
	w.write("latecomer/all.yaml", note("stays-in-latecomer"))
	w.write("forced/all.yaml", batchJob("old", ""), claim("resized", ""))
	w.write("generated/web.yaml", workload("web", mounts("settings")))
	w.write("generated/kustomization.yaml", "{resources: [web.yaml], configMapGenerator: [{name: settings, literals: [a=1]}]}")
	w.write("releases/all.yaml", releaseOf("upgraded", "", note("stays-in-upgraded"), note("in-upgraded"), note("kept-in-upgraded", keep)),
		releaseOf("uninstalled", "", note("in-uninstalled"), note("kept-in-uninstalled", keep), note("kept-too-late")),
		releaseOf("renamed", "", claim("data-in-renamed", ""), note("left-in-renamed")), releaseOf("resting", "", note("in-resting")))
	w.objectsChart("charts/objects")
	chart, _ := w.publish("charts/objects", "objects")
	w.apply("platform", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}", kustomization("flux-system", "interval: 1h, prune: true, path: ./clusters/prod"),
		"{apiVersion: "+fluxSources+", kind: HelmChart, metadata: {name: objects}, spec: {chart: charts/objects, sourceRef: {kind: GitRepository, name: own}}, status: {artifact: "+chart+
			`, observedGeneration: 1, conditions: [{type: Ready, status: "True", reason: Done, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`)
	w.settleFlux()
	w.commit()
	w.patch("flux-client-side-apply", note("unreconciled", "annotations: {"+marker+"reconcile: disabled}"), note("ignored", "annotations: {"+marker+"ssa: Ignore}"),
		note("relabelled", "labels: {"+marker+"name: elsewhere}"), note("kept-too-late", keep), pruning("paused", "suspend: true"), releaseOf("resting", "suspend: true", note("in-resting")))

	w.write("clusters/prod/units.yaml", append(staying, pruning("new-name", on))...)
	w.ok(os.Rename(filepath.Join(w.dir, "old-name"), filepath.Join(w.dir, "new-name")))
	w.remove(append(slices.Collect(maps.Keys(leaving)), "child", "emptied/all.yaml")...)
	w.write("emptied/README.md", "nothing is left")
	w.write("markers/all.yaml", note("stays"))
	w.write("unpruned/all.yaml", note("stays-unpruned"))
	w.write("racer/all.yaml", note("stays-in-racer"))
	w.write("waiter/all.yaml", note("stays-in-waiter"))
	w.write("taker/more.yaml", note("racing"), claim("moved-safely", ""), note("stays-in-upgraded"))
	w.write("latecomer/more.yaml", note("moved-late"), note("stays"))
	w.write("forced/all.yaml", batchJob("new", ""), claim("resized", ""))
	w.write("generated/kustomization.yaml", "{resources: [web.yaml], configMapGenerator: [{name: settings, literals: [a=2]}]}")
	w.write("releases/all.yaml", releaseOf("upgraded", "", note("stays-in-upgraded")), releaseOf("renamed", "releaseName: other", note("in-renamed")))
	source := "--source=GitRepository/$NS/own=."
	w.follow(w.check(source).deletion("spared").Hazards[0])
	want := []string{
		"plain deleted, helm-kept deleted, annotated orphaned, labelled orphaned, unreconciled orphaned, ignored orphaned, relabelled orphaned, spared orphaned",
		"in-unpruned orphaned, in-emptied deleted, settings-h29d89cmmt deleted",
		"racing moved shared, moved-safely moved, moved-late deleted shared",
		"mirrored deleted, in-mirrored deleted, marked-in-mirrored orphaned, data-in-mirrored deleted data-loss, mirrored-off deleted, in-mirrored-off orphaned",
		"orphaning deleted, in-orphaning orphaned, deleting deleted, in-deleting deleted, paused deleted, in-paused orphaned",
		"parent deleted, in-parent deleted, child deleted, in-child deleted, grandchild deleted, in-grandchild deleted",
		"old-name deleted, in-old-name moved shared, data-in-old-name moved data-loss shared",
		"in-upgraded deleted, kept-in-upgraded orphaned, uninstalled deleted, in-uninstalled deleted, kept-in-uninstalled orphaned, kept-too-late deleted",
		"data-in-renamed deleted data-loss, left-in-renamed deleted, resting deleted, in-resting orphaned",
	}
	predicted := w.inEveryMode(source).deletes(want...)
	predicted.deploys("forced", "Job migrate created", "! recreated", "PersistentVolumeClaim resized unchanged")
	contains(t, predicted.unitDigest("Kustomization", "latecomer"), "ConfigMap stays configured\n! shared")
	contains(t, predicted.unitDigest("Kustomization", "taker"), "ConfigMap racing configured\nPersistentVolumeClaim moved-safely configured\nConfigMap", "ConfigMap stays-in-upgraded configured\n! shared")
	w.wantSharesAsOneRun(source, "--base=../main")
	w.check(source).deletes(want...) // the controllers' lists need no base

	lacks(t, w.run("rbac", "clusters/prod", "--deployer=flux", "--cluster=mirror", "--follow=false").exits(0).stdout, "nested-token")

	// Without Helm's records, the HelmReleases' own lists and the base stand in.
	admin := w.kubeconfig
	w.kubeconfig = w.kubeconfigFor(w.become("broad", "--broad", source))
	w.check(source, "--cluster=mirror", "--base=../main").deletes(want...)
	w.kubeconfig = admin

	before := w.census()
	w.settleFlux()
	wantGone(t, predicted.result(), before.gone(w.census()))
	leftovers := fates(w.drift(source).result())
	contains(t, leftovers, "annotated orphaned", "in-unpruned orphaned", "kept-in-upgraded orphaned", "spared orphaned")
	lacks(t, leftovers, "deleted", "stays")
}

// list applies a Flux object, with the inventory that its controller would give it.
func (w *world) list(document string, ids ...string) {
	w.apply("kustomize-controller", document)
	entries := seq.Map(ids, func(id string) string { return "{id: '" + id + "', v: v1}" })
	w.ok(w.send(kube.Write{Patch: types.MergePatchType, Manager: "status", Subresource: "status"}, document+"\nstatus: {inventory: {entries: ["+strings.Join(entries, ", ")+"]}}"))
}

func markedClaim(name, unit string) string {
	return strings.Replace(claim(name, ""), "name: "+name+", ", "name: "+name+", labels: {kustomize.toolkit.fluxcd.io/name: "+unit+", kustomize.toolkit.fluxcd.io/namespace: $NS}", 1)
}

func testDeletedSecretName(w *world) {
	unit := pruning("a", "prune: true\npostBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
	w.apply("vault", secret("vars", "stringData: {PIN: zq7}"))
	w.list(unit, "$NS_data-zq7__PersistentVolumeClaim")
	w.apply("kustomize-controller", markedClaim("data-zq7", "a"))
	w.write("clusters/prod/apps.yaml", unit, app("b", ""))
	w.write("a/all.yaml", note("stays"), claim("'data-${PIN}'", ""))
	w.write("b/all.yaml", note("other"))
	base := w.commit()
	w.write("a/all.yaml", note("stays"))
	lacks(w.T, w.check(base, "--fail-on=data-loss").exits(1).deletes("(hidden) deleted data-loss").stdout, "zq7")
	w.write("clusters/prod/apps.yaml", app("b", ""))
	lacks(w.T, w.check(base, "--fail-on=data-loss").exits(1).deletes("a deleted, (hidden) deleted data-loss").stdout, "zq7")
}

func testLateSuspension(w *world) {
	w.list(pruning("a", "prune: true"), "$NS_data__PersistentVolumeClaim")
	w.apply("kustomize-controller", markedClaim("data", "a"))
	w.write("clusters/prod/apps.yaml", pruning("a", "prune: true\nsuspend: true"))
	w.write("a/all.yaml", note("stays"))
	w.check("--fail-on=data-loss").exits(1).deletes("data deleted data-loss")
	w.patch("kustomize-controller", pruning("a", "suspend: true"))
	w.check("--fail-on=data-loss").exits(0).deletes()
}

// inGit is a HelmRelease of the repository's folder `chart`.
const inGit = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: $NS}\n" +
	"spec: {interval: 1h, chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}}"

func testHeldBackRemoval(w *world) {
	needHelm(w.T)
	w.objectsChart("chart")
	w.write("chart/values.yaml", objects(note("stays"), claim("data", "")))
	w.exec("", "helm", "install", "web", "./chart").exits(0)
	w.apply("kustomize-controller", inGit)
	w.write("clusters/prod/web.yaml", inGit)
	w.write("chart/values.yaml", objects(note("stays")))
	base := w.commit()
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.1}")
	w.check(base, "--fail-on=data-loss").exits(1).deletes("data deleted data-loss")
}

func testDemotedCRD(w *world) {
	needHelm(w.T)
	// The role covers this namespace only if it exists, which would otherwise depend on the order of the tests.
	w.objectsChart("chart")
	w.write("chart/templates/pool.yaml", crd("Pool", ""))
	w.write("chart/crds/gadget.yaml", crd("Gadget", ""))
	w.exec("", "helm", "install", "web", "./chart").exits(0)
	const kind = ".$NS.example.com_apiextensions.k8s.io_CustomResourceDefinition"
	w.list(inGit, "_pools"+kind, "_gadgets"+kind)
	w.apply("kustomize-controller", custom("Pool", "main", ""))
	w.write("clusters/prod/web.yaml", inGit)
	base := w.commit()
	w.kubeconfig = w.kubeconfigFor(w.become("reader", "--cluster=mirror"))
	w.ok(os.Rename(filepath.Join(w.dir, "chart/templates/pool.yaml"), filepath.Join(w.dir, "chart/crds/pool.yaml")))
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.1}")
	want := w.expand("pools.$NS.example.com deleted data-loss")
	w.eventually("the roles", func() bool { return fates(w.check("--cluster=mirror").result()) == want })
	w.check("--cluster=mirror", base).deletes(want)
}

func testRootRemovesItself(w *world) {
	w.write("clusters/prod/flux-system/sync.yaml", kustomization("flux-system", "interval: 1h, prune: true, path: ./clusters/prod"),
		"{apiVersion: "+fluxSources+", kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, spec: {url: 'https://git.example.com/fleet'}}")
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/all.yaml", note("stays"))
	base := w.commit()
	w.remove("clusters/prod/flux-system")
	ran := w.check("clusters/prod", "--follow", "--deployer=flux", base, "--cluster=embedded", "--offline")
	lacks(w.T, ran.stdout, "keep changing")
	contains(w.T, fates(ran.result()), "flux-system deleted")
}
