package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const fluxData = "testdata/flux/"

var fluxKinds = []string{
	"kustomize.toolkit.fluxcd.io/v1/Kustomization/kustomizations", "helm.toolkit.fluxcd.io/v2/HelmRelease/helmreleases",
	fluxSources + "/GitRepository/gitrepositories", fluxSources + "/OCIRepository/ocirepositories", fluxSources + "/HelmRepository/helmrepositories",
	fluxSources + "/HelmChart/helmcharts", fluxSources + "/Bucket/buckets", fluxSources + "/ExternalArtifact/externalartifacts",
}

// answers are what the real kustomize-controller did with repository.txtar, and then with change.txtar.
type answers struct {
	// Before and After are the inventories, by Kustomization.
	Before, After map[string][]string
	// Outcomes say of each object of After whether it was created, configured or unchanged.
	Outcomes map[string]string
	// Values are those of the fields that were hot-fixed in between, after the change.
	Values map[string]string
}

var hotFixes = []struct{ manager, name, patch, field string }{
	{"kubectl-set", "prod-web-eu", "template: {spec: {containers: [{name: app, image: hotfix}]}}", imageField},
	{"autoscaler", "prod-web-eu", "replicas: 7", ".spec.replicas"},
	{"kubectl-edit", "worker", "replicas: 9", ".spec.replicas"},
}

func inShop(name, spec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + ", namespace: shop}, spec: {" + spec + "}}"
}

// unpack writes archives of the test data into a folder, one over the other.
func (w *world) unpack(folder string, archives ...string) {
	w.Helper()
	for _, name := range archives {
		archive, err := txtar.ParseFile(fluxData + name)
		w.ok(err)
		for _, file := range archive.Files {
			w.write(path.Join(folder, file.Name), string(file.Data))
		}
	}
}

func inventoryID(apiVersion, kind, namespace, name string) string {
	return strings.Join([]string{namespace, strings.ReplaceAll(name, ":", "__"), schema.FromAPIVersionAndKind(apiVersion, kind).Group, kind}, "_")
}

// inventories gives a result's objects as the controller lists them.
func inventories(result *api.Result) map[string][]string {
	found := map[string][]string{}
	for _, target := range result.Targets {
		found[target.Unit.Name] = seq.Set(seq.Pick(result.Objects, func(o api.ObjectResult) (string, bool) {
			return inventoryID(o.APIVersion, o.Kind, o.Namespace, o.Name), o.Target == target.Name && o.Cause != api.CauseSuspended
		}))
	}
	return found
}

func kustomization(name, spec string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system}, " +
		"spec: {sourceRef: {kind: GitRepository, name: flux-system}, " + spec + "}}"
}

// deployRepository has the controller deploy the archives. It gives the inventories, and their objects by id.
func (w *world) deployRepository(units int, archives ...string) (listed map[string][]string, objects map[string]*unstructured.Unstructured) {
	w.Helper()
	w.unpack("source", archives...)
	w.ok(os.Remove(filepath.Join(w.dir, "source/platform/next.draft.yaml"))) // as source-controller would
	artifact, revision := w.publish("source", "")
	w.apply("source-controller", "{apiVersion: "+fluxSources+", kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, status: {artifact: "+artifact+"}}")
	collection := w.ref(w.decode(kustomization("any", ""))[0].GroupVersionKind(), "flux-system", "")
	var all []*unstructured.Unstructured
	w.eventually("every Kustomization", func() bool {
		all, _ = w.writer.List(w.Context(), collection, "")
		return len(all) == units && !slices.ContainsFunc(all, func(each *unstructured.Unstructured) bool {
			status := each.Object["status"]
			done := fields.Or(status, "", "lastAppliedRevision") == revision && fields.Or[int64](status, 0, "observedGeneration") == each.GetGeneration()
			return !done && !fields.Or(each.Object, false, "spec", "suspend")
		})
	})
	listed, objects = map[string][]string{}, map[string]*unstructured.Unstructured{}
	for _, each := range all {
		listed[each.GetName()] = seq.Set(seq.Map(fields.Or[[]any](each.Object, nil, "status", "inventory", "entries"), func(entry any) string {
			id := fields.Or(entry, "", "id")
			parts := strings.Split(strings.ReplaceAll(id, "shop__read", "shop:read"), "_")
			objects[id] = w.get(fmt.Sprintf("{apiVersion: %q, kind: %s, metadata: {name: %q, namespace: %q}}", path.Join(parts[2], fields.Or(entry, "", "v")), parts[3], parts[1], parts[0]))
			return id
		}))
	}
	return listed, objects
}

// playRepository deploys, hot-fixes and deploys again. It also gives the cluster as it was before the change.
func playRepository(w *world) (observed answers, state string) {
	w.background("kustomize-controller", append(fluxFlags, "--no-remote-bases", "--requeue-dependency=200ms")...)
	w.apply("platform", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}", w.read("main/outside.yaml"))
	w.apply("flux", kustomization("flux-system", "interval: 1h, prune: true, path: ./clusters/prod"))
	var before, after map[string]*unstructured.Unstructured
	observed.Before, before = w.deployRepository(6, "repository.txtar")
	w.dir = filepath.Join(w.dir, "main")
	clean := w.run("drift", "--format=json").exits(0).result()
	equal(w.T, "the units and objects in the live cluster", fmt.Sprint(inventories(clean)), fmt.Sprint(observed.Before))
	lacks(w.T, digest(clean.Objects), "~")
	w.dir = filepath.Dir(w.dir)

	for _, fix := range hotFixes {
		w.patch(fix.manager, inShop(fix.name, fix.patch))
	}
	documents := []string{w.read("main/outside.yaml"), "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}"}
	for _, name := range []string{"kustomizations.kustomize.toolkit.fluxcd.io", "gitrepositories.source.toolkit.fluxcd.io"} {
		documents = append(documents, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "+name+"}}")
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		encoded, err := before[id].MarshalJSON()
		w.ok(err)
		documents, before[id] = append(documents, string(encoded)), w.get(string(encoded))
	}
	state = strings.Join(seq.Map(w.decode(w.read(w.dump("dump.yaml", documents...))), func(object *unstructured.Unstructured) string {
		encoded, _ := object.MarshalJSON()
		return string(encoded)
	}), "---\n")

	observed.After, after = w.deployRepository(8, "repository.txtar", "change.txtar")
	observed.Values = map[string]string{}
	content := func(object *unstructured.Unstructured) string {
		return fmt.Sprint(object.Object["spec"], object.Object["data"], object.GetLabels(), object.GetAnnotations())
	}
	observed.Outcomes = outcomesOf(before, after, content)
	for _, fix := range hotFixes {
		observed.Values[fix.name+fix.field] = fmt.Sprint(w.value(inShop(fix.name, ""), fix.field))
	}
	return observed, state
}

// UPDATE_FLUX=1 records the controller's answers again.
func TestFluxRepositoryIsAsTheControllerDeploysIt(t *testing.T) {
	t.Parallel()
	c := newController(t, "kustomize-controller", true, fluxKinds...)
	w := worldOn(t, c.server)
	w.unpack("main", "repository.txtar")
	w.unpack("next", "repository.txtar", "change.txtar")
	var observed answers
	if c.real {
		var state string
		if observed, state = playRepository(w); os.Getenv("UPDATE_FLUX") != "" {
			encoded, err := json.MarshalIndent(observed, "", "  ")
			w.ok(errors.Join(err, os.WriteFile(fluxData+"answers.json", append(encoded, '\n'), 0o644), os.WriteFile(fluxData+"state.yaml", []byte(state), 0o644)))
		}
	}
	var recorded answers
	encoded, err := os.ReadFile(fluxData + "answers.json")
	w.ok(errors.Join(err, json.Unmarshal(encoded, &recorded)))
	if c.real {
		equal(t, "the controller's answers", fmt.Sprint(observed), fmt.Sprint(recorded))
	}
	state := "--state=" + filepath.Join(repository, "e2e", fluxData, "state.yaml")

	w.dir = filepath.Join(w.dir, "main")
	drifted := w.run("drift", state, "--format=json").exits(1).result()
	equal(t, "the units and objects", fmt.Sprint(inventories(drifted)), fmt.Sprint(recorded.Before))
	changes := seq.Flat(drifted.Objects, func(o api.ObjectResult) []string {
		return seq.Map(o.Changes, func(change api.Change) string { return o.Name + change.Field })
	})
	equal(t, "the drift", strings.Join(changes, " "), "prod-web-eu"+imageField+" worker.spec.replicas")
	equal(t, "what is left out", fmt.Sprint(seq.Map(drifted.LeftOut, func(o api.Omission) string { return o.File })), "[platform/notes.json platform/rbac/unlisted.yaml]")

	w.dir = filepath.Join(w.dir, "../next")
	ran := w.check(state, "--base=../main").exits(1).says("Its keys, their owners and its metadata were checked")
	lacks(t, ran.stdout, "tr0ub4dor")
	w.wantSharesAsOneRun(state, "--base=../main")
	predicted := ran.result()
	values, places := map[string]string{}, map[string]string{}
	for _, o := range predicted.Objects {
		for _, conflict := range o.Conflicts {
			values[o.Name+conflict.Field] = fmt.Sprint(conflict.Live)
			if conflict.Effect == api.EffectOverwrites {
				values[o.Name+conflict.Field] = fmt.Sprint(conflict.Proposed)
				places[o.Name] = strings.TrimSpace(strings.Split(w.read(o.File), "\n")[conflict.Line-1])
			}
		}
		outcome := cmp.Or(map[string]string{"conflict": "configured", "skipped": "unchanged"}[string(o.Status)], string(o.Status))
		id := inventoryID(o.APIVersion, o.Kind, o.Namespace, o.Name)
		if o.Cause != api.CauseSuspended && !strings.Contains(o.InexactReason, "SOPS") {
			equal(t, "the outcome of "+id, outcome, recorded.Outcomes[id])
		}
	}
	equal(t, "the units and objects after the change", fmt.Sprint(inventories(predicted)), fmt.Sprint(recorded.After))
	equal(t, "the hot-fixed fields", fmt.Sprint(values), fmt.Sprint(recorded.Values))
	equal(t, "the lines to edit", fmt.Sprint(places), `map[prod-web-eu:newTag: "2.0" worker:replicas: ${WORKERS}]`)
	unchecked := seq.Pick(predicted.Targets, func(target api.Target) (string, bool) { return target.Unit.Name, target.Cluster == "" })
	equal(t, "the units that were not dry-run", fmt.Sprint(unchecked), "[later docs]")
}

// outcomesOf says what a real deploy did to each object, going by its content.
func outcomesOf(before, after map[string]*unstructured.Unstructured, content func(*unstructured.Unstructured) string) map[string]string {
	outcomes := map[string]string{}
	for id, object := range after {
		if outcomes[id] = "configured"; before[id] == nil {
			outcomes[id] = "created"
		} else if content(object) == content(before[id]) {
			outcomes[id] = "unchanged"
		}
	}
	return outcomes
}
