package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The tests of deletions deploy one repository with many cases, each named for what it shows, and then change it all at once.

func named(kind, name, metadata, rest string) string {
	version := cmp.Or(map[string]string{"Ingress": "networking.k8s.io/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1"}[kind], "v1")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, %s}, %s}", version, kind, name, metadata, rest)
}

// note is a ConfigMap, which may have more metadata.
func note(name string, metadata ...string) string {
	return named("ConfigMap", name, strings.Join(metadata, ", "), "data: {a: b}")
}

func claim(name, volume string) string {
	return named("PersistentVolumeClaim", name, "", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: '"+volume+"'}")
}

func volume(name, policy string) string {
	return named("PersistentVolume", name, "", "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}, persistentVolumeReclaimPolicy: "+policy+"}")
}

func workload(name, pod string) string {
	return named("Deployment", name, "", fmt.Sprintf("spec: {selector: {matchLabels: {a: %[1]s}}, template: {metadata: {labels: {a: %[1]s}}, spec: {containers: [{name: a, image: a}], %s}}}", name, pod))
}

func mounts(configMap string) string {
	return "volumes: [{name: a, configMap: {name: " + configMap + "}}]"
}

// objectsChart renders its values' objects.
func (w *world) objectsChart(folder string) {
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: "+path.Base(folder)+", version: 1.0.0}")
	w.write(folder+"/templates/all.yaml", "{{ range .Values.objects }}", "{{ toYaml . }}\n{{ end }}")
}

func objects(documents ...string) string { return "{objects: [" + strings.Join(documents, ", ") + "]}" }

func (w *world) remove(names ...string) {
	for _, name := range names {
		w.ok(os.RemoveAll(filepath.Join(w.dir, name)))
	}
}

// fates gives a sorted line for each deletion.
func fates(result *api.Result) string {
	return strings.Join(seq.Set(seq.Map(result.Deletions, func(d api.Deletion) string {
		words := append([]string{d.Name, string(d.Fate)}, seq.Set(seq.Map(d.Hazards, func(h api.Hazard) string { return string(h.Code) }))...)
		if d.Existing {
			words = append(words, "existing")
		}
		return strings.Join(words, " ")
	})), "\n")
}

func (o outcome) deletes(want ...string) outcome {
	o.Helper()
	got, wanted := strings.Split(fates(o.result()), "\n"), seq.Set(seq.Flat(want, func(lines string) []string { return strings.Split(lines, ", ") }))
	if missing, extra := sets.New(wanted...).Delete(got...), sets.New(got...).Delete(append(wanted, "")...); len(missing)+len(extra) > 0 {
		o.Errorf("the deletions lack %q, and have %q too many", sets.List(missing), sets.List(extra))
	}
	return o
}

func (o outcome) deletion(name string) api.Deletion {
	return seq.First(o.result().Deletions, func(d api.Deletion) bool { return d.Name == name })
}

// census has the uid of each object that is not being deleted.
type census map[kube.Key]types.UID

func (w *world) everything(namespaces ...string) (all []*unstructured.Unstructured) {
	catalog, err := w.writer.Discover(w.Context())
	w.ok(err)
	for _, resource := range seq.Unique(catalog.Resources, kube.Resource.GroupKind) {
		if resource.Virtual || outline.IsTransient(resource.GroupKind()) || (!resource.Namespaced && !kube.IsFoundation(resource.GroupKind()) && resource.GroupKind() != kube.Volume) {
			continue
		}
		found, _ := w.writer.List(w.Context(), resource.Ref("", ""), "") // its CRD may just have gone
		all = append(all, seq.Where(found, func(object *unstructured.Unstructured) bool {
			isOurs := func(name string) bool { return strings.Contains(object.GetNamespace()+"/"+object.GetName(), name) }
			return slices.ContainsFunc(namespaces, isOurs) && object.GetDeletionTimestamp() == nil && !state.IsReleaseRecord(object)
		})...)
	}
	return all
}

func (w *world) census() census {
	counted := census{}
	for _, object := range w.everything(w.namespace) {
		counted[kube.KeyOf(object)] = object.GetUID()
	}
	return counted
}

// gone names what a later census lacks, or has as another object.
func (c census) gone(later census) (names []string) {
	for key, uid := range c {
		if later[key] != uid {
			names = append(names, key.Name)
		}
	}
	return seq.Set(names)
}

// wantGone holds a prediction to what the real deployer deleted. It passes over what only a race decides.
func wantGone(t *testing.T, predicted *api.Result, gone []string, unlisted ...string) {
	t.Helper()
	races := seq.Pick(predicted.Deletions, func(d api.Deletion) (string, bool) {
		return d.Name, d.Fate == api.FateMoved && len(d.Hazards) > 0
	})
	deleted := seq.Pick(predicted.Deletions, func(d api.Deletion) (string, bool) { return d.Name, d.Fate == api.FateDeleted })
	for _, object := range predicted.Objects {
		if slices.ContainsFunc(object.Hazards, func(h api.Hazard) bool { return h.Code == api.HazardRecreated }) {
			deleted = append(deleted, object.Name)
		}
	}
	equal(t, "what the real deployer deleted", fmt.Sprint(sets.List(sets.New(gone...).Delete(races...).Delete(unlisted...))), fmt.Sprint(seq.Set(deleted)))
}

// inEveryMode checks a change that loses data live, and requires the same deletions and hazards of a mirror under the least role, and of a snapshot of the base.
func (w *world) inEveryMode(arguments ...string) outcome {
	w.Helper()
	based := append([]string{"--base=../main"}, arguments...)
	answer := func(ran outcome) string {
		result := ran.exits(1).result()
		hazards := seq.Flat(result.Objects, func(o api.ObjectResult) []api.Hazard { return o.Hazards })
		encoded, err := json.MarshalIndent([]any{result.Deletions, hazards}, "", " ")
		w.ok(err)
		return string(encoded)
	}
	direct, admin, next := w.check(based...), w.kubeconfig, w.dir
	w.dir = filepath.Join(next, "../main")
	scope := "--scope=namespaces"
	if w.server == live { // which has every test's CRDs and Namespaces
		scope = "--scope=objects"
	}
	w.run(append([]string{"snapshot", scope, "--output=../state.json"}, arguments...)...).exits(0)
	reader := w.kubeconfigFor(w.become("reader", append([]string{"--cluster=mirror", "--all-secrets"}, arguments...)...))
	w.dir, w.kubeconfig = next, reader
	for _, mode := range []string{"--state=../state.json", "--cluster=mirror"} {
		ran := w.check(append(based, mode)...)
		if difference := diff.Diff("live", []byte(answer(direct)), mode, []byte(answer(ran))); difference != nil {
			w.Errorf("%s", difference)
		}
		lacks(w.T, ran.stdout, `"cause": "deletion"`, `"cause": "inventory"`)
	}
	w.kubeconfig = admin
	return direct
}

// follow runs a hazard's first command as it is printed.
func (w *world) follow(hazard api.Hazard) {
	w.Helper()
	w.exec("", "sh", "-ec", hazard.Steps[0].Code).exits(0)
}

const keep = "annotations: {helm.sh/resource-policy: keep}"

func TestHelmDeletes(t *testing.T) {
	t.Parallel()
	needHelm(t)
	needKubectl(t)
	w := checkoutOn(t, ownServer(t)) // a Namespace's contents are of every kind, and other tests add kinds
	release := func(name, values string, flags ...string) {
		w.exec("", "helm", append([]string{"upgrade", "--install", name, "./chart", "--values", w.write("values.yaml", values)}, flags...)...).exits(0)
	}
	const hook = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"
	web := workload("web", "serviceAccountName: web, volumes: [{name: a, configMap: {name: adopted}}, {name: b, configMap: {name: optional, optional: true}}]")
	pool := func(kind string) string { return strings.ReplaceAll(crd(kind, ""), "\n", "") }
	w.objectsChart("chart")
	w.write("chart/crds/gadget.yaml", crd("Gadget", ""))
	w.apply("platform", volume("$NS-scratch", "Delete"), volume("$NS-archive", "Retain"), workload("outsider", "imagePullSecrets: [{name: pull}]"),
		named("Ingress", "front", "", "spec: {defaultBackend: {service: {name: backend, port: {number: 80}}}}"))
	release("app", objects(
		web, note("plain"), note("optional"), note("adopted"), note("kept", keep), note("kept-live"), note("no-longer-kept", keep), note("hook", hook), note("becomes-hook"),
		note("old-name"), workload("renamer", mounts("old-name")), claim("scratch", "$NS-scratch"), claim("archive", "$NS-archive"), claim("spared", ""),
		named("ServiceAccount", "web", "", ""), named("Secret", "pull", "", "stringData: {a: tr0ub4dor}"), named("Service", "backend", "", "spec: {ports: [{port: 80}]}"),
		pool("Pool"), pool("Unused"), pool("Moved"), named("Namespace", "$NS-full", "", ""), named("Namespace", "$NS-empty", "", ""), note("inside", "namespace: $NS-empty"),
	))
	w.commit()
	release("other", objects(note("adopted")), "--take-ownership", "--skip-crds")
	w.apply("team", custom("Pool", "main", ""), note("theirs", "namespace: $NS-full"))
	w.patch("kubectl-annotate", note("kept-live", keep), note("no-longer-kept", "annotations: {helm.sh/resource-policy: null}"))

	w.remove("chart/crds")
	w.write("chart/crds/moved.yaml", crd("Moved", ""))
	next := objects(web, note("becomes-hook", hook), note("new-name"), workload("renamer", mounts("new-name")))
	flags := []string{"chart", "--release=app", "--namespace=$NS", "--values=" + w.write("values.yaml", next)}
	w.follow(w.check(flags...).exits(1).deletion("spared").Hazards[0])
	want := []string{
		"plain deleted, optional deleted, old-name deleted, becomes-hook deleted, no-longer-kept deleted, inside deleted, hook orphaned, kept orphaned, kept-live orphaned, spared orphaned",
		"adopted deleted in-use shared, web deleted in-use, pull deleted in-use, backend deleted in-use, scratch deleted data-loss, archive deleted",
		w.expand("$NS-full deleted data-loss, $NS-empty deleted, pools.$NS.example.com deleted data-loss, unuseds.$NS.example.com deleted, moveds.$NS.example.com deleted"),
	}
	w.check(flags...).exits(1).deletes(want...)
	predicted := w.inEveryMode(flags...).deletes(append(want, w.expand("gadgets.$NS.example.com orphaned"))...)
	predicted.says(w.expand("`Pool $NS/main`"), w.expand("`ConfigMap $NS-full/theirs`"), w.expand("`Deployment $NS/outsider` still needs it"), "Its data stays")
	lacks(t, predicted.stdout+w.read("../state.json"), "tr0ub4dor")
	w.run(append([]string{"check", "--format=markdown"}, flags...)...).exits(1).says("### ❌ Failed: the deploy destroys the data in", "🗑️ Deleted")

	h := w.newHub()
	step := w.action(h, "pull_request", "paths=chart", "field-manager=", "release=app", "values=values.yaml")
	step.exits(1)
	equal(t, "the output", step.outputs["deletions"], "17")
	contains(t, h.comment(w), "### ❌ Failed: the deploy destroys the data in", "**Data is destroyed:**", "code: data-loss")
	w.wantWayToMerge(1, flags...)

	before := w.census()
	release("app", next)
	// These two go with their CRD and their Namespace, in their own time.
	wantGone(t, predicted.result(), before.gone(w.census()), "main", "theirs")
	w.drift(flags...).exits(0).deletes("kept orphaned, kept-live orphaned, spared orphaned")
}

func TestPlainApplyLeavesOrphans(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	w := checkoutOn(t, live)
	w.apply("kubectl", note("stays"), note("left"), claim("data", ""))
	w.write("k8s/all.yaml", note("stays"), note("left"), note("never-deployed"), claim("data", ""))
	base := w.commit()
	w.write("k8s/all.yaml", note("stays"))
	ran := w.check("k8s", base, "--changed-only", "--fail-on=hazards").exits(0).deletes("left orphaned, data orphaned").says("never-deployed`, which the cluster does not have")
	contains(t, ran.deletion("data").Steps[0].Text, "with all that it holds")
	w.exec("", "sh", "-ec", ran.deletion("left").Steps[0].Code).exits(0)
	equal(t, "the orphan exists after its command", w.get(note("left")) != nil, false)

	h := w.newHub()
	h.base = map[string]string{"k8s/all.yaml": w.read("../main/k8s/all.yaml")}
	equal(t, "the output", w.action(h, "pull_request", "field-manager=kubectl").outputs["deletions"], "0")
	contains(t, h.comment(w), w.expand("✅ Passed: this change leaves `PersistentVolumeClaim $NS/data` behind in the cluster"), "kubectl delete persistentvolumeclaims/data")

	w.write("k8s/all.yaml", "# nothing is left")
	w.check("k8s", base).exits(0).deletes("stays orphaned, data orphaned")
	w.run("check", "k8s").exits(2).says("found no Kubernetes manifests")
}

func TestDeletionsThatCannotBeJudged(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, ownServer(t))
	w.objectsChart("chart")
	w.write("chart/values.yaml", objects(note("stays"), note("goes"), claim("data", "$NS-data"), named("Namespace", "$NS-own", "", "")))
	w.apply("platform", volume("$NS-data", "Retain"))
	w.exec("", "helm", "install", "chart", "./chart").exits(0)
	base := w.commit()
	w.run("snapshot", "chart", "--output=../state.json").exits(0)
	w.write("chart/values.yaml", objects(note("stays")))
	known := w.expand("goes deleted, data deleted, $NS-own deleted")
	w.check("chart").exits(0).deletes(known)

	var snapshot map[string]any
	w.ok(json.Unmarshal([]byte(w.read("../state.json")), &snapshot))
	delete(snapshot, "outlines")
	released, err := json.Marshal(snapshot)
	w.ok(err)
	feared := w.expand("goes deleted, data deleted data-loss, $NS-own deleted data-loss")
	old := "--state=" + w.write("../released.json", string(released))
	w.check("chart", "-n", "$NS", old).exits(1).deletes(feared).says("too old to tell")

	// The role is for what is left, so it has neither the record nor the volume.
	w.kubeconfig = w.kubeconfigFor(w.become("reader", w.write("../left.yaml", note("stays")), "--deployer=kubectl", "--cluster=mirror"))
	contains(t, verdictOf(w.run("check", "chart", "--cluster=mirror").exits(2).says("rbac --all-secrets")), "Incomplete: what is deleted by")
	w.check("chart", "--cluster=mirror", base).exits(1).deletes(feared).says("was taken from the base", "The right to `get` `persistentvolumeclaims`")
	w.write(".ssa-preflight.yaml", "{version: 1, rules: [{action: exclude, kind: Namespace, reason: Meant}, {action: exclude, name: data, reason: Meant}]}")
	w.check("chart", "--cluster=mirror", base, "--fail-on=data-loss").exits(0).deletes(known).says("passes only because of a rule")

	w.remove(".ssa-preflight.yaml")
	w.kubeconfig = w.kubeconfigFor(w.server.config)
	w.check("chart", w.commit()).exits(0) // nothing changed
	w.write("chart/values.yaml", objects(note("stays"), note("more")))
	w.check("chart", base).exits(0).deletes(strings.ReplaceAll(known, "deleted", "deleted existing"))
}

// A user name is often a part of the names around it.
func TestDeletedNameHasASecretsValue(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	login := named("Secret", "login", "", "stringData: {user: shopkeep}")
	w.objectsChart("chart")
	w.write("chart/values.yaml", objects(login, claim("shopkeeper-data", "")))
	w.exec("", "helm", "install", "chart", "./chart").exits(0)
	w.commit()
	w.write("chart/values.yaml", objects(login))
	w.inEveryMode("chart", "--namespace=$NS").deletes("shopkeeper-data deleted data-loss").says("persistentvolumeclaims/shopkeeper-data")
	w.check("chart", "--namespace=$NS", "--state=../state.json", "--fail-on=data-loss").exits(1)
}

func TestHookThatHoldsData(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	values := func(events string) string {
		hook := "annotations: {helm.sh/hook: '" + events + "'}"
		return objects(note("stays"), note("routine", hook), strings.Replace(claim("data", ""), "name: data, ", "name: data, "+hook, 1))
	}
	w.objectsChart("chart")
	w.write("chart/values.yaml", values("pre-install"))
	w.exec("", "helm", "install", "chart", "./chart").exits(0)
	w.check("chart", "--fail-on=hazards").exits(0)
	w.write("chart/values.yaml", values("pre-install,pre-upgrade"))
	found := digest(w.check("chart", "--fail-on=data-loss").exits(1).result().Objects)
	contains(t, found, "PersistentVolumeClaim data created\n! recreated\n! data-loss")
	equal(t, "the hazards", strings.Count(found, "!"), 2)
}

func TestReleaseInAnotherNamespaceDeletesNothing(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	w.objectsChart("chart")
	w.write("chart/values.yaml", objects(claim("data", "")))
	w.exec("", "helm", "install", "web", "./chart").exits(0)
	w.apply("platform", named("Namespace", "$NS-next", "", ""))
	const config = "{version: 1, targets: [{name: web, paths: [chart], deployer: helm, release: web, namespace: %s}]}"
	w.write(".ssa-preflight.yaml", fmt.Sprintf(config, "$NS"))
	base := w.commit()
	w.write(".ssa-preflight.yaml", fmt.Sprintf(config, "$NS-next"))
	w.check(base, "--fail-on=data-loss").exits(0).deletes("data orphaned")
}

func TestSnapshotOutlastsAKindThatCannotBeListed(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, ownServer(t))
	const open = "schema: {openAPIV3Schema: {type: object}}"
	definition := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: twins.example.com}, spec: {group: example.com, scope: Namespaced, names: {kind: Twin, plural: twins}, " +
		"versions: [{name: v1, served: true, storage: true, " + open + "}%s}}"
	w.apply("operator", fmt.Sprintf(definition, "]"), "{apiVersion: example.com/v1, kind: Twin, metadata: {name: one}}")
	w.apply("operator", fmt.Sprintf(definition, ", {name: v2, served: true, storage: false, "+open+"}], "+
		"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://"+freeAddress(w)+"'}}}"))
	w.write("k8s/all.yaml", named("Namespace", "$NS", "", ""))
	w.eventually("the new version", func() bool {
		return strings.Contains(w.run("snapshot", "k8s", "--deployer=flux", "--output=../state.json").exits(0).stderr, "failed to list the kind `Twin`")
	})
}
