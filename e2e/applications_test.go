package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const argoData = "testdata/argocd/"

// meddling is what others do to an object between two syncs, and the field that shows whether it lasts.
var meddling = []struct{ manager, object, patch, field string }{
	{"kubectl-set", "apps/v1 Deployment shop prod-web-eu", "spec: {template: {spec: {containers: [{name: app, image: hotfix}]}}}", imageField},
	{"autoscaler", "apps/v1 Deployment shop worker", "spec: {replicas: 7}", ".spec.replicas"},
	{"rollouts", "v1 Service shop prod-web-eu", "spec: {selector: {hash: abc}}", ".spec.selector"},
	{"kubectl-edit", "example.com/v1 Route plain web", "spec: {backends: [{name: stable, weight: 1}, {name: canary, weight: 1}]}", `.spec.backends[name="canary"]`},
	{"kubectl-edit", "v1 ConfigMap plain settings", "data: {retired: edited}", ".data.retired"},
	{"kubectl-edit", "v1 ConfigMap sets cart", "data: {a: edited}", ".data.a"},
}

// manifestOf reads "APIVERSION KIND NAMESPACE NAME".
func manifestOf(object, body string) string {
	words := strings.Split(object, " ")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}, %s}", words[0], words[1], words[2], words[3], body)
}

// syncs are what a real Argo CD did with repository.txtar, and then with change.txtar.
type syncs struct {
	// Before and After are the objects of each Application and ApplicationSet in its own cluster, and Outcomes what became of each.
	Before, After map[string][]string
	Outcomes      map[string]string
	// Lost are the fields that were meddled with, and that the change did not leave alone.
	Lost []string
}

// argoRepository is that repository in a test's folder, with a server for its charts.
type argoRepository struct {
	*world
	top          string
	charts       *host
	placeholders []string
}

func newArgoRepository(w *world, mode string) argoRepository {
	r := argoRepository{world: w, top: w.dir, charts: w.newHost()}
	r.placeholders = []string{"<repo>", "file://" + filepath.Join(w.dir, "next"), "<charts>", r.charts.URL, "<mode>", mode}
	r.unpack("main", "repository.txtar")
	r.unpack("next", "repository.txtar")
	r.charts.put("/echo-1.0.0.tgz", w.pack("main/charts/echo", "echo"))
	r.charts.put("/index.yaml", []byte("{apiVersion: v1, entries: {echo: [{apiVersion: v2, name: echo, version: 1.0.0, urls: [echo-1.0.0.tgz]}]}}"))
	r.charts.put("/values.yaml", []byte("from: an address"))
	w.git("next", "init -qb main", "add .", "commit -qm first", "tag v1")
	w.dir = filepath.Join(w.dir, "next")
	return r
}

func (r argoRepository) unpack(folder, name string) {
	archive, err := txtar.ParseFile(argoData + name)
	r.ok(err)
	for _, file := range archive.Files {
		r.write(filepath.Join(folder, file.Name), strings.NewReplacer(r.placeholders...).Replace(string(file.Data)))
	}
}

func (r argoRepository) list(kind string) []*unstructured.Unstructured {
	all, err := r.writer.List(r.Context(), r.ref(schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: kind}, "argocd", ""), "")
	r.ok(err)
	return all
}

// synced waits until Argo CD has dealt with the last commit, and gives each unit's objects.
func (r argoRepository) synced(applications int) (units map[string][]string, objects map[string]*unstructured.Unstructured) {
	commit := strings.TrimSpace(r.exec("", "git", "rev-parse", "HEAD").stdout)
	var all, behind []*unstructured.Unstructured
	defer func() {
		for _, each := range behind {
			status := each.Object["status"]
			r.Logf("%s is behind: %v %v", each.GetName(), fields.Or[[]any](status, nil, "conditions"), fields.Or(status, "", "operationState", "message"))
		}
	}()
	r.eventually("every Application", func() bool {
		time.Sleep(time.Second) // the controllers need both cores
		all = seq.Where(r.list("Application"), func(each *unstructured.Unstructured) bool { return each.GetName() != "on-edge" })
		behind = seq.Where(all, func(each *unstructured.Unstructured) bool {
			status := fmt.Sprint(fields.At(each, fields.Named("status", "sync")))
			isDone := each.Object["operation"] == nil && strings.Contains(status, "status:Synced")
			return !isDone || (!strings.Contains(status, commit) && each.GetName() != "pinned")
		})
		return len(all) == applications && len(behind) == 0
	})
	units, objects = map[string][]string{}, map[string]*unstructured.Unstructured{}
	for _, each := range append(all, r.list("ApplicationSet")...) {
		listed := seq.Where(fields.Or[[]any](each.Object, nil, "status", "resources"), func(entry any) bool {
			return !fields.Or(entry, false, "hook") && fields.Or(entry, "", "name") != "never"
		})
		units[each.GetKind()+"/argocd/"+each.GetName()] = seq.Set(seq.Map(listed, func(entry any) string {
			version := schema.GroupVersion{Group: fields.Or(entry, "", "group"), Version: fields.Or(entry, "", "version")}
			id := strings.Join([]string{version.String(), fields.Or(entry, "", "kind"), fields.Or(entry, "", "namespace"), fields.Or(entry, "", "name")}, " ")
			objects[id] = r.get(manifestOf(id, ""))
			return id
		}))
	}
	return units, objects
}

func idOf(o api.ObjectResult) string {
	return strings.Join([]string{o.APIVersion, o.Kind, o.Namespace, o.Name}, " ")
}

// isListed is false of what is not compared with Argo CD's status: hooks, excluded kinds, and the Namespace that a sync makes.
func isListed(o api.ObjectResult) bool {
	return !slices.Contains([]string{"before", "limits", "never"}, o.Name) && o.Kind != "Namespace"
}

func unitsIn(result *api.Result) map[string][]string {
	units := map[string][]string{}
	for _, target := range result.Targets {
		units[target.Name] = seq.Set(seq.Pick(result.Objects, func(o api.ObjectResult) (string, bool) {
			if o.Cause == api.CauseSameAsBase && o.Namespace == "" { // it was not looked up, so it has only what its file says
				o.Namespace = target.Unit.Name
			}
			return idOf(o), o.Target == target.Name && isListed(o)
		}))
	}
	return units
}

// play syncs, meddles and syncs the change. It also gives the cluster as it was before the change.
func (r argoRepository) play() (observed syncs, state string) {
	r.apply("platform", "{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}")
	r.namespace = "argocd"
	r.kubeconfig = r.kubeconfigFor(r.server.config)
	startArgoCD(r.world)
	r.apply("platform", r.read("bootstrap.yaml"))
	var before, after map[string]*unstructured.Unstructured
	observed.Before, before = r.synced(24)
	clean := r.run("drift", "--format=json", r.charts.allowed()).result()
	lacks(r.T, digest(clean.Objects), "~", "rejected", "unchecked")
	equal(r.T, "the units and objects in the live cluster", fmt.Sprint(unitsIn(clean)), fmt.Sprint(observed.Before))
	for _, o := range seq.Where(r.check(r.charts.allowed()).exits(0).result().Objects, isListed) {
		equal(r.T, "whether "+idOf(o)+" is as it was synced", o.Status == api.StatusUnchanged || o.Cause == api.CauseGenerated, o.Name != "team-echo")
	}

	values := map[string]any{}
	for _, each := range meddling {
		r.patch(each.manager, manifestOf(each.object, each.patch))
		values[each.object] = r.value(manifestOf(each.object, ""), each.field)
	}
	documents := []string{r.read("bootstrap.yaml")}
	for _, name := range []string{"applications", "applicationsets"} {
		documents = append(documents, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "+name+".argoproj.io}}")
	}
	for _, name := range seq.Set(seq.Pick(slices.Collect(maps.Values(before)), func(o *unstructured.Unstructured) (string, bool) { return o.GetNamespace(), o.GetNamespace() != "" })) {
		documents = append(documents, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		documents, before[id] = append(documents, manifestOf(id, "")), r.get(manifestOf(id, ""))
	}
	for _, object := range r.decode(r.read(r.dump("../dump.yaml", documents...))) {
		if object.GroupVersionKind().Group == "argoproj.io" { // whose status is long, and names this machine's folders
			delete(object.Object, "status")
			object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
				return strings.Contains(entry.FieldsV1.String(), `"f:status"`)
			}))
		}
		encoded, _ := object.MarshalJSON()
		state += string(encoded) + "---\n"
	}

	r.unpack(".", "change.txtar")
	r.git(".", "add .", "commit -qm second")
	observed.After, after = r.synced(26)
	content := func(object *unstructured.Unstructured) string {
		annotations := object.GetAnnotations()
		delete(annotations, kube.LastApplied)
		return fmt.Sprint(object.Object["spec"], object.Object["data"], object.Object["rules"], object.GetLabels(), annotations)
	}
	observed.Outcomes = outcomesOf(before, after, content)
	for _, each := range meddling {
		if !fields.Equal(values[each.object], r.value(manifestOf(each.object, ""), each.field)) {
			observed.Lost = append(observed.Lost, each.object+" "+each.field)
		}
	}
	slices.Sort(observed.Lost)
	return observed, strings.NewReplacer(r.placeholders[1], r.placeholders[0], r.placeholders[3], r.placeholders[2]).Replace(state)
}

// UPDATE_ARGOCD=1 records Argo CD's answers again.
func TestArgoCDRepositoryIsAsArgoCDSyncsIt(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"client-side": "Validate=true", "server-side": "ServerSideApply=true"} {
		t.Run(name, func(t *testing.T) {
			c := newArgoCD(t)
			r := newArgoRepository(worldOn(t, c.server), mode)
			var observed, recorded syncs
			if c.real {
				var state string
				if observed, state = r.play(); os.Getenv("UPDATE_ARGOCD") != "" {
					encoded, err := json.MarshalIndent(observed, "", "  ")
					r.ok(errors.Join(err, os.WriteFile(argoData+name+".json", append(encoded, '\n'), 0o644), os.WriteFile(argoData+name+".yaml", []byte(state), 0o644)))
				}
			}
			encoded, err := os.ReadFile(argoData + name + ".json")
			state, stateErr := os.ReadFile(argoData + name + ".yaml")
			r.ok(errors.Join(err, stateErr, json.Unmarshal(encoded, &recorded)))
			if c.real {
				equal(t, "Argo CD's answers", fmt.Sprint(observed), fmt.Sprint(recorded))
			}
			r.write("../state.yaml", strings.NewReplacer(r.placeholders...).Replace(string(state)))
			r.predict(recorded)
		})
	}
}

func (r argoRepository) predict(recorded syncs) {
	r.unpack(".", "change.txtar")
	ran := r.check("--state=../state.yaml", "--base=../main", r.charts.allowed()).exits(1).says("It deploys to the cluster `edge`")
	lacks(r.T, ran.stdout, "tr0ub4dor")
	predicted := ran.result()
	equal(r.T, "the units and objects after the change", fmt.Sprint(unitsIn(predicted)), fmt.Sprint(recorded.After))
	var lost []string
	for _, o := range seq.Where(predicted.Objects, isListed) {
		for _, conflict := range seq.Where(o.Conflicts, func(c api.Conflict) bool { return c.Effect == api.EffectOverwrites }) {
			lost = append(lost, idOf(o)+" "+conflict.Field)
			equal(r.T, "whether "+idOf(o)+" fails the gate", o.Fails, true)
			if conflict.Field == imageField {
				equal(r.T, "the line to edit", strings.TrimSpace(strings.Split(r.read(o.File), "\n")[conflict.Line-1]), "- web=mirror.example.com:5000/web:2.0")
			}
		}
		if outcome := cmp.Or(map[string]string{"conflict": "configured"}[string(o.Status)], string(o.Status)); o.Status != api.StatusSkipped {
			equal(r.T, "the outcome of "+idOf(o), outcome, recorded.Outcomes[idOf(o)])
		}
	}
	equal(r.T, "the fields that others lose", strings.Join(seq.Set(lost), "\n"), strings.Join(recorded.Lost, "\n"))
	unchecked := seq.Pick(predicted.Targets, func(target api.Target) (string, bool) {
		return target.Unit.Name, target.Cluster == "" && target.Unit.Kind == "Application"
	})
	equal(r.T, "the Applications that were not dry-run", fmt.Sprint(unchecked), "[healing pinned]")
}
