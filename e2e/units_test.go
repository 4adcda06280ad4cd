package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// targets writes a config file. Each target is its name, which is also its one file's, and any further settings.
func (w *world) targets(targets ...string) (names []string) {
	config := "version: 1\nfieldManager: deployer\nnamespace: $NS\ntargets:"
	for _, target := range targets {
		name, settings, _ := strings.Cut(target, " ")
		names, config = append(names, name), config+fmt.Sprintf("\n- {name: %[1]s, paths: [%[1]s.yaml], %s}", name, settings)
	}
	w.write(".ssa-preflight.yaml", config)
	return names
}

// wantSoloAnswers holds each target's part of one run to what it gets by itself.
func (w *world) wantSoloAnswers(names []string, flags ...string) outcome {
	w.Helper()
	together := w.check(flags...)
	all := together.result()
	for index, name := range names {
		alone := w.check(append([]string{"--target", name}, flags...)...).result()
		objects := seq.Where(all.Objects, func(object api.ObjectResult) bool { return object.Target == name })
		for at := range objects { // which takes two
			objects[at].Hazards = slices.DeleteFunc(objects[at].Hazards, func(h api.Hazard) bool { return h.Code == api.HazardShared })
			objects[at].Fails = alone.Objects[at].Fails
		}
		equal(w.T, name+" among the others", w.json(all.Targets[index])+w.json(objects), w.json(alone.Targets[0])+w.json(alone.Objects))
	}
	return together
}

// dates differ between two runs, in a seed's time and in a suggested rule's expiry.
var dates = regexp.MustCompile(`\d{4}-\d\d-\d\d(T[\d:]+Z)?`)

func (w *world) json(value any) string {
	encoded, err := json.MarshalIndent(value, "", " ")
	w.ok(err)
	return dates.ReplaceAllString(string(encoded), "DATE")
}

func TestTargetsThatHoldOneObjectKeepTheirAnswers(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"live", "mirror", "snapshot"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			w.autoscaledWeb("deployer")
			w.write("pins.yaml", deployment("web", "web:2", 2))
			w.write("other.yaml", deployment("web", "web:3", 0))
			w.write("cedes.yaml", deployment("web", "web:2", 0))
			names, flags := w.targets("pins", "other fieldManager: second", "cedes"), []string{"--cluster", mode}
			if mode == "snapshot" {
				w.run("snapshot", "--output", "state.json").exits(0)
				flags = []string{"--state", "state.json"}
			}
			w.wantSoloAnswers(names, flags...).exits(1).finds(
				"Deployment web conflict", cedeReplicas, "! shared",
				"Deployment web conflict", "- "+imageField+" deployer blocks review", "! shared",
				"Deployment web configured", "! shared")
		})
	}
}

// A sandbox really takes a target's Namespaces and CRDs, and no other target may see them.
func TestOneTargetsFoundationsAreNotAnothers(t *testing.T) {
	noGolden(t, "the hint for an unknown kind names the CRDs that other tests have made")
	t.Parallel()
	for _, mode := range []string{"live", "mirror"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			const space, inside = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-new}}"
			thing := custom("Thing", "one", "size: 1")
			w.write("numbers.yaml", crd("Thing", "size: {type: integer}"), thing, space, inside)
			w.write("neither.yaml", thing, inside)
			w.write("words.yaml", crd("Thing", "size: {type: string}"), thing, space, inside)
			definition, created := w.expand("CustomResourceDefinition things.$NS.example.com created"), w.expand("Namespace $NS-new created")
			w.wantSoloAnswers(w.targets("numbers", "neither", "words"), "--cluster", mode).exits(1).finds(
				definition, "Thing one created", created, "ConfigMap a created",
				"Thing one rejected unknown-kind", "ConfigMap a rejected namespace-missing",
				definition, "Thing one rejected invalid", created, "ConfigMap a created")
		})
	}
}

func TestFoundationsThatOnlySeemAlike(t *testing.T) {
	w := newWorld(t)
	const inside = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-new}}"
	for name, label := range map[string]string{"Valid": "yes-it-is", "Invalid": "no, it is not"} {
		space := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new, labels: {valid: %q}}}", label)
		definition := strings.Replace(crd(name, ""), "names: {", "names: {shortNames: [same], ", 1)
		w.write(name+"-space.yaml", space, inside)
		w.write(name+"-kind.yaml", definition, custom(name, "one", ""))
	}
	w.wantSoloAnswers(w.targets("Valid-kind", "Invalid-kind")).exits(0)

	// A Namespace that is not checked can still be refused, and must then leave its own target's objects unchecked.
	names := w.targets("Valid-space", "Invalid-space")
	w.write(".ssa-preflight.yaml", w.read(".ssa-preflight.yaml")+"\nrules: [{action: exclude, kind: Namespace, reason: not ours}]")
	excluded := w.expand("Namespace $NS-new skipped excluded")
	w.wantSoloAnswers(names).exits(2).finds(excluded, "ConfigMap a created", excluded, "ConfigMap a unchecked needs-namespace")
}

func TestOwnApprovalOutlivesANewSandbox(t *testing.T) {
	w := newWorld(t)
	w.apply("kubectl-edit", configMap("settings", "a: live"))
	w.write("first.yaml", crd("Thing", "size: {type: integer}"), custom("Thing", "one", ""))
	w.write("second.yaml", crd("Thing", "size: {type: string}"), custom("Thing", "one", ""), configMap("settings", "a: git"))
	w.targets("first", "second")
	config := w.read(w.write("base/.ssa-preflight.yaml", w.read(".ssa-preflight.yaml")))
	w.write(".ssa-preflight.yaml", config+"\nrules: [{action: force, name: settings, reason: mine, expires: 2999-01-01}]")
	w.check("--cluster", "mirror", "--base", "base", "--fail-on=blocks").exits(0).says("it passes only because of a rule that this change itself adds")
}

// Inference asks for the sandbox first, and must not leave a half-loaded one to the check, in which objects would seem new.
func TestStateThatDoesNotLoadNeverPasses(t *testing.T) {
	w := newWorld(t)
	// An object that breaks its schema makes the sandbox create a CRD of this name, which the state has taken.
	taken := strings.ReplaceAll(crd("Barrier", ""), "$NS.example.com", "n1.ssa-preflight.invalid")
	const owned = "managedFields: [{manager: other, operation: Apply, apiVersion: $NS.example.com/v1, fieldsType: FieldsV1, fieldsV1: {'f:spec': {'f:size': {}}}}]"
	w.write("state.yaml", crd("Thing", "size: {type: integer, maximum: 10}"), taken, custom("Thing", "one, namespace: $NS, "+owned, "size: 50"))
	w.write("k8s.yaml", custom("Thing", "one, namespace: $NS", "size: 5"), "{apiVersion: n1.ssa-preflight.invalid/v1, kind: Barrier, metadata: {name: b}}")
	for _, flags := range [][]string{{"--deployer", "kubectl"}, nil} {
		w.check(append(flags, "k8s.yaml", "--state", "state.yaml")...).exits(2).says("cannot load the state into the sandbox")
	}
}

func TestSeedsFollowEachTargetsNamespace(t *testing.T) {
	w := newWorld(t)
	w.write("seed.yaml", configMap("settings", "a: one"))
	w.write("north.yaml", configMap("settings", "a: two"))
	w.write("south.yaml", configMap("settings", "a: one"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: north}, data: {a: two}}")
	w.wantSoloAnswers(w.targets("north namespace: north", "south namespace: south"), "--seed", "kubectl-edit=seed.yaml").exits(1).finds(
		"ConfigMap settings conflict", "- .data.a kubectl-edit blocks force proven", "ConfigMap settings unchanged", "ConfigMap settings created")
}

func TestTargetsShareOneConnection(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"live", "mirror"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			w.autoscaledWeb("deployer")
			var names []string
			for index := range 12 {
				name := fmt.Sprint("app-", index)
				names = append(names, name)
				w.write(name+".yaml", deployment("web", "web:1", 0), configMap(name, "a: one"))
			}
			w.targets(names...)

			traffic := w.watchTraffic()
			equal(t, "the number of objects", len(w.check("--cluster", mode, "--concurrency", "2").exits(0).result().Objects), 24)
			requests, most := traffic()
			reads := seq.Pick(requests, func(request string) (string, bool) { return strings.CutPrefix(request, "GET ") })
			if repeats := len(reads) - len(seq.Set(reads)); repeats > 0 || most > 2 {
				t.Errorf("%d requests at once, and %d repeats among the reads %v", most, repeats, reads)
			}
			contains(t, strings.Join(reads, " "), "/version", "/deployments/web", "/horizontalpodautoscalers")
		})
	}
}

func TestInferredDeployerGivesTheNamedOnesAnswer(t *testing.T) {
	w := newWorld(t)
	w.apply("kustomize-controller", deployment("web", "web:1", 2))
	w.write("web.yaml", deployment("web", "${IMAGE:=web:1}", 2))
	named := w.check("web.yaml", "--deployer", "flux").exits(0).finds("Deployment web unchanged")
	inferred := w.check("web.yaml").exits(0).says("Assumed the deployer `flux`")
	equal(t, "the objects", w.json(inferred.result().Objects), w.json(named.result().Objects))
}

func TestBaseThatFailsToRenderIsReported(t *testing.T) {
	t.Parallel()
	const chart, counted = "{apiVersion: v2, name: app, version: 1.0.0}", "so every finding is counted as this change's"
	web := deployment("web", "web:1", 2)
	for name, each := range map[string]struct {
		head, base map[string]string
		want       string
	}{
		"a chart": {
			map[string]string{"Chart.yaml": chart, "templates/web.yaml": web},
			map[string]string{"templates/web.yaml": web + `{{ fail "hunter2" }}`},
			"The base fails to render, at `app/Chart.yaml`, " + counted,
		},
		"a chart that does not load": {
			map[string]string{"Chart.yaml": chart, "templates/web.yaml": web},
			map[string]string{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: gone, version: 1.0.0}]}"},
			"The base cannot be read, " + counted,
		},
		"a kustomization": {
			map[string]string{"kustomization.yaml": "resources: [web.yaml]", "web.yaml": web},
			map[string]string{"kustomization.yaml": "resources: [web.yaml, gone.yaml]"},
			"The base fails to render, at `app/kustomization.yaml`, " + counted,
		},
		"one file of several": {
			map[string]string{"settings.yaml": configMap("settings", ""), "web.yaml": web},
			map[string]string{"web.yaml": web + "\tbroken: hunter2"},
			"Part of the base fails to render, at `app/web.yaml`, so every finding on the objects from there is counted as this change's",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.autoscaledWeb("deployer")
			for file, text := range each.head {
				w.write("app/"+file, text)
				w.write("base/app/"+file, cmp.Or(each.base[file], text))
			}
			for _, format := range []string{"json", "text", "markdown"} {
				ended := w.run("check", "app", "--base", "base", "--field-manager", "deployer", "--format", format).exits(1).says(each.want)
				lacks(t, ended.stdout+ended.stderr, "hunter2", `"existing": true`)
			}
		})
	}
}

func TestFaultThatTheBaseSharesIsNoGap(t *testing.T) {
	w := newWorld(t)
	for folder, value := range map[string]string{"base/app": "one", "app": "two"} {
		w.write(folder+"/settings.yaml", configMap("settings", "a: "+value))
		w.write(folder+"/broken.yaml", "apiVersion: v1\nkind: [")
	}
	lacks(t, w.check("app", "--base", "base", "--field-manager", "deployer").exits(0).says(`"existing": true`).stdout, "fails to render")
}
