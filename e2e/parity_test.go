package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// agree holds our prediction to what the real program then did on the same cluster.
func agree(t *testing.T, predicted, actual outcome, wantFailure bool) {
	t.Helper()
	if (actual.code != 0) != wantFailure {
		t.Fatalf("the real program exited %d, so the situation is not the one meant\n%s%s", actual.code, actual.stdout, actual.stderr)
	}
	if predicted.code != min(actual.code, 1) {
		t.Errorf("we exited %d and the real program %d\n%s%s\n%s", predicted.code, actual.code, predicted.stdout, predicted.stderr, actual.stderr)
	}
}

// stopsTheDeploy is the gate that asks only whether the deploy fails.
const stopsTheDeploy = "--fail-on=blocks,rejected,unchecked"

func TestKubectlParity(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	old, bumped := deployment("web", "web:1", 2), deployment("web", "web:2", 2)
	ports := func(list string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [" + list + "]}}"
	}
	const serverSide, clientSide, hotfix = "apply --server-side -f -", "apply -f -", "set image deployment/web app=web:hotfix"
	for _, each := range []struct {
		name    string
		history []string
		// before is what the history deploys, if not the usual Deployment.
		before, manifest string
		flags            string
		fails            bool
		// hazard and replicas are checked when set.
		hazard   string
		replicas int64
	}{
		{name: "a new object", manifest: old},
		{name: "an image bump", history: []string{serverSide}, manifest: bumped},
		{name: "a hot-fix", history: []string{serverSide, hotfix}, manifest: bumped, fails: true},
		{name: "a hot-fix, forced", history: []string{serverSide, hotfix}, manifest: bumped, flags: "--force-conflicts"},
		{name: "a hot-fix copied into Git", history: []string{serverSide, hotfix}, manifest: deployment("web", "web:hotfix", 2)},
		{name: "a manual scale", history: []string{serverSide, "scale deployment/web --replicas=4"}, manifest: bumped, fails: true},
		{name: "a restart", history: []string{serverSide, "rollout restart deployment/web"}, manifest: bumped},
		{name: "the migration", history: []string{clientSide}, manifest: bumped},
		{name: "the migration after a hot-fix", history: []string{clientSide, hotfix}, manifest: bumped, fails: true},
		{name: "the migration under another name", history: []string{clientSide}, manifest: bumped, flags: "--field-manager=ci", fails: true},
		{name: "the migration prunes", history: []string{clientSide}, manifest: deployment("web", "web:2", 0), hazard: "! pruned .spec.replicas", replicas: 1},
		{name: "the migration spares a scaled count", history: []string{clientSide, "scale deployment/web --replicas=4"}, manifest: deployment("web", "web:2", 0), replicas: 4},
		{name: "an object from kubectl create", history: []string{"create -f -"}, manifest: bumped, fails: true},
		{name: "an immutable field", history: []string{serverSide}, manifest: strings.ReplaceAll(old, "app: web", "app: www"), fails: true},
		{name: "a force that is refused", history: []string{"create -f -"}, manifest: strings.ReplaceAll(old, "app: web", "app: www"), flags: "--force-conflicts", fails: true},
		{name: "an unknown field", manifest: old + "          imagePolicy: Always\n", fails: true},
		{name: "an unquoted yes", manifest: configMap("a", "enabled: yes"), fails: true},
		{name: "merge keys", manifest: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: &shared {a: b, c: d}}\ndata: {<<: *shared, c: e}\n"},
		{name: "another namespace than the flag's", manifest: strings.Replace(old, "metadata:\n", "metadata:\n  namespace: $NS\n", 1), flags: "--namespace=default", fails: true},
		{name: "client-side over a hot-fix", history: []string{clientSide, hotfix}, manifest: bumped, flags: "client-side"},
		{name: "client-side with room for its copy", manifest: configMap("a", "a: "+strings.Repeat("x", 261_900)), flags: "client-side"},
		{name: "client-side with no room for its copy", manifest: configMap("a", "a: "+strings.Repeat("x", 262_100)), flags: "client-side", fails: true},
		{name: "client-side outgrows its copy", history: []string{clientSide}, manifest: old + "          args: ['" + strings.Repeat("<", 50_000) + "']\n", flags: "client-side", fails: true},
		{name: "server-side keeps no copy", manifest: configMap("a", "a: "+strings.Repeat("x", 300_000))},
		{name: "client-side with an unknown field", manifest: old + "          imagePolicy: Always\n", flags: "client-side", fails: true},
		{name: "client-side removes a volume in use", history: []string{clientSide}, before: mounting("settings"), manifest: mounting("other"), flags: "client-side", fails: true},
		{name: "client-side removes a volume and its mount", history: []string{clientSide}, before: mounting("settings"), manifest: old, flags: "client-side"},
		{
			name: "client-side removes an immutable field", history: []string{clientSide}, flags: "client-side", fails: true,
			before: secret("key", "type: example.com/key"), manifest: secret("key", ""),
		},
		{
			name: "client-side cannot patch one port under two protocols", history: []string{clientSide}, flags: "client-side", fails: true,
			before:   ports("{name: a, port: 53}, {name: b, port: 53, protocol: UDP}"),
			manifest: ports("{name: tcp, port: 53}, {name: metrics, port: 9153}, {name: udp, port: 53, protocol: UDP}"),
		},
		{name: "client-side with a repeated variable", history: []string{clientSide}, manifest: old + "          env: [{name: A, value: a}, {name: A, value: b}]\n", flags: "client-side"},
	} {
		t.Run(each.name, func(t *testing.T) {
			w := newWorld(t)
			for _, step := range each.history {
				w.exec(cmp.Or(each.before, old), "kubectl", strings.Fields(step)...).exits(0)
			}
			file, flags := w.write("k8s.yaml", each.manifest), strings.Fields(each.flags)
			ours, theirs := append(flags, "--deployer=kubectl"), append(slices.Clone(flags), "--server-side")
			if each.flags == "client-side" {
				ours, theirs = []string{"--deployer=kubectl-client-side"}, nil
			}
			predicted := w.check(append(ours, file, stopsTheDeploy)...)
			agree(t, predicted, w.exec("", "kubectl", append([]string{"apply", "-f", file}, theirs...)...), each.fails)
			_, hazard, _ := strings.Cut(digest(predicted.result().Objects), "\n!")
			equal(t, "the hazard", strings.TrimSpace(hazard), strings.TrimPrefix(each.hazard, "! "))
			if each.replicas > 0 {
				equal(t, "the real replicas", w.value(old, ".spec.replicas"), any(each.replicas))
			}
		})
	}
}

func TestOrderOfOneKubectlCommand(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}"
	inside := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-new}}"
	for name, each := range map[string]struct {
		documents []string
		fails     bool
	}{
		"a Namespace first":      {[]string{namespace, inside}, false},
		"a Namespace last":       {[]string{inside, namespace}, true},
		"a CRD with its objects": {[]string{crd("Widget", ""), custom("Widget", "one", "")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			file := w.write("k8s.yaml", each.documents...)
			agree(t, w.check(file, "--deployer=kubectl"), w.exec("", "kubectl", "apply", "--server-side", "-f", file), each.fails)
		})
	}
	w := worldOn(t, live)
	w.write("k8s/widget.yaml", custom("Widget", "one", ""))
	w.write("k8s/setup/crd.yaml", crd("Widget", ""))
	w.check("k8s", "--deployer=kubectl", "--fail-on=order").exits(0)
}

func (w *world) writeChart(files map[string]string) {
	w.write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")
	w.write("chart/templates/web.yaml", deployment("web", "web:{{ .Values.tag | default 1 }}", 2))
	for name, text := range files {
		w.write("chart/"+name, text)
	}
}

func (w *world) helm(flags string) outcome {
	return w.exec("", "helm", append([]string{"upgrade", "--install", "web", "./chart"}, strings.Fields(flags)...)...)
}

func TestHelmParity(t *testing.T) {
	t.Parallel()
	needHelm(t)
	type step = func(*world)
	helm := func(flags string) step { return func(w *world) { w.helm(flags).exits(0) } }
	install, clientSide := helm(""), helm("--server-side=false")
	hotfix := func(w *world) { w.setImage("kubectl-edit", "web", "web:hotfix") }
	foreign := func(w *world) { w.clientSide("kubectl-client-side-apply", deployment("web", "web:0", 2)) }
	hook := func(annotations, data string) map[string]string {
		return map[string]string{"templates/hook.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {" + annotations + "}}, data: {" + data + "}}"}
	}
	const always, kept = `helm.sh/hook: "pre-install,pre-upgrade"`, `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-failed`
	editHook := func(w *world) { w.patch("kubectl-edit", configMap("hook", "a: edited")) }
	widgets, widget := crd("Widget", "size: {type: integer}"), custom("Widget", "one", "size: 1")
	crds := map[string]string{"crds/widget.yaml": widgets, "templates/widget.yaml": widget}
	rivalCRD := func(w *world) { w.force("platform", crd("Widget", "size: {type: integer}, colour: {type: string}")) }
	unknown := map[string]string{"templates/other.yaml": deployment("other", "a:1", 1) + "          colour: red\n"}
	cutOff := func(w *world) { // no Pod ever starts here, so Helm waits until it is killed
		upgrade := w.command(w.Context(), "helm", "upgrade", "web", "./chart", "--wait", "--set", "tag=3")
		w.ok(upgrade.Start())
		w.eventually("the upgrade", func() bool { return w.value(deployment("web", "", 0), imageField) == "web:3" })
		_, _ = upgrade.Process.Kill(), upgrade.Wait()
	}
	template := func(documents ...string) map[string]string {
		return map[string]string{"templates/more.yaml": strings.Join(documents, "\n---\n")}
	}
	renameVolume := func(w *world) { w.write("chart/templates/web.yaml", mounting("other")) }
	volumes := map[string]string{"templates/web.yaml": mounting("settings")}
	newNamespace := "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}"
	noise := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	retireWidgets := func(w *world) {
		w.delete(widgets)
		w.eventually("the CRD's end", func() bool { return !strings.Contains(w.exec("", "kubectl", "api-versions").stdout, w.namespace+".") })
		w.write("chart/templates/widget.yaml", "")
	}
	invalidOnUpgrade := map[string]string{"templates/map.yaml": configMap("phase", "a: {{ if .Release.IsUpgrade }}1{{ else }}one{{ end }} ")}

	for _, each := range []struct {
		name    string
		files   map[string]string
		history []step
		flags   string
		fails   bool
		says    string
	}{
		{name: "an install"},
		{name: "an upgrade", history: []step{install}},
		{name: "a hot-fix", history: []step{install, hotfix}, fails: true, says: "--server-side=true --force-conflicts"},
		{name: "a hot-fix, forced", history: []step{install, hotfix}, flags: "--server-side=true --force-conflicts"},
		{name: "a client-side release", history: []step{clientSide}, says: `"status": "configured"`},
		{name: "a client-side release overwrites", history: []step{clientSide, hotfix}, says: `"effect": "overwrites"`},
		{name: "a client-side release cannot force", history: []step{clientSide, hotfix}, flags: "--force-conflicts", fails: true},
		{name: "the switch", history: []step{clientSide}, flags: "--server-side=true", says: `"status": "configured"`},
		{name: "the switch after a hot-fix", history: []step{clientSide, hotfix}, flags: "--server-side=true", fails: true},
		{name: "after the switch", history: []step{clientSide, helm("--server-side=true"), hotfix}, fails: true},
		{name: "its own name by Update", history: []step{install, func(w *world) { w.setImage("helm", "web", "web:x") }}, fails: true},
		{name: "a foreign object", history: []step{foreign}, fails: true, says: "not-adoptable"},
		{name: "taking ownership does not force", history: []step{foreign}, flags: "--take-ownership", fails: true, says: `"effect": "blocks"`},
		{name: "taking ownership with force", history: []step{foreign}, flags: "--take-ownership --force-conflicts"},
		{name: "a hook is recreated", files: hook(always, "a: one"), history: []step{install, editHook}},
		{name: "a kept hook conflicts", files: hook(kept, "a: one"), history: []step{install, editHook}, fails: true},
		{name: "a kept hook is never forced", files: hook(kept, "a: one"), history: []step{install, editHook}, flags: "--force-conflicts", fails: true},
		{name: "an invalid hook", files: hook(always, "a: 1"), fails: true},
		{name: "a test hook does not run", files: hook("helm.sh/hook: test", "a: 1"), says: `"cause": "hook"`},
		{name: "crds on install", files: crds},
		{name: "crds on upgrade are left alone", files: crds, history: []step{install, rivalCRD}, says: "helm-crds"},
		{name: "crds on install meet another owner", files: crds, history: []step{rivalCRD}, fails: true},
		{name: "a templated CRD comes too late", files: map[string]string{"templates/widget.yaml": widgets + "---\n" + widget}, fails: true},
		{name: "an upgrade renders as one", files: invalidOnUpgrade, history: []step{install}, fails: true},
		{name: "a random immutable value", files: map[string]string{"templates/key.yaml": secret("key", "immutable: true\nstringData: {a: x{{ randAlpha 9 }} }")}, history: []step{install}, fails: true},
		{name: "an unknown field", files: unknown, fails: true},
		{name: "an unknown field, client-side", files: unknown, flags: "--server-side=false", says: `unknown field \"spec.template.spec.containers[0].colour`},
		{name: "an unknown field in a client-side release", files: unknown, history: []step{clientSide, hotfix}, says: `"effect": "overwrites"`},
		{name: "client-side keeps no copy", files: map[string]string{"templates/large.yaml": configMap("a", "a: "+strings.Repeat("x", 300_000))}, flags: "--server-side=false"},
		{name: "a pending revision", history: []step{install, cutOff}, fails: true, says: "release-pending"},
		{name: "client-side removes a volume in use", files: volumes, history: []step{clientSide, renameVolume}, fails: true, says: "Not found"},
		{name: "so does the switch", files: volumes, history: []step{clientSide, renameVolume}, flags: "--server-side=true", fails: true, says: "Not found"},
		{name: "labels that are no map", files: template("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: 'app:web'}}"), fails: true},
		{name: "a test hook that Helm cannot read", files: hook("helm.sh/hook: test, a: {b: c}", ""), fails: true},
		{name: "an object twice", files: template(configMap("a", ""), configMap("a", ""))},
		{name: "an object twice, client-side", files: template(configMap("a", ""), configMap("a", "")), flags: "--server-side=false", fails: true},
		{name: "an object that is a hook too", files: template(hook(always, "")["templates/hook.yaml"], configMap("hook", "")), flags: "--server-side=false", fails: true},
		{name: "a kept hook runs twice", files: hook(`helm.sh/hook: "pre-install,post-install", helm.sh/hook-delete-policy: hook-failed`, ""), flags: "--server-side=false", fails: true},
		{name: "the last revision has a kind that is gone", files: crds, history: []step{install, retireWidgets}, fails: true, says: "no longer serves"},
		{name: "a record that fits", files: map[string]string{"logo.png": string(noise[:700_000])}},
		{name: "a record that does not", files: map[string]string{"logo.png": string(noise)}, fails: true, says: ".helmignore"},
		{name: "the chart has its own namespace", files: template(newNamespace), flags: "--namespace=$NS-new", fails: true, says: "stores the release there"},
		{name: "the chart has another namespace", files: template(newNamespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-new}}")},
		{
			name: "a hook comes before its namespace", fails: true, says: "before it creates the namespace",
			files: template(newNamespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-new, annotations: {"+always+"}}}"),
		},
		{name: "an invalid hook", files: hook(always, "a: 1"), fails: true},
		{name: "an invalid hook that does not run", files: hook(always, "a: 1"), flags: "--no-hooks"},
		{name: "skipped CRDs", files: map[string]string{"crds/widget.yaml": widgets}, flags: "--skip-crds", says: "This deploy skips"},
		{name: "skipped CRDs that the chart needs", files: crds, flags: "--skip-crds", fails: true, says: "which this deploy skips"},
		{name: "a missing namespace", flags: "--namespace=$NS-new", fails: true},
		{name: "a created namespace", flags: "--namespace=$NS-new --create-namespace"},
	} {
		t.Run(each.name, func(t *testing.T) {
			w := newWorld(t)
			w.writeChart(each.files)
			for _, step := range each.history {
				step(w)
			}
			flags := "--set tag=2 " + each.flags
			predicted := w.check(append(strings.Fields(flags), "chart", "--deployer=helm", "--release=web", stopsTheDeploy)...).says(each.says)
			if each.name == "a hot-fix" {
				w.helm(flags + " --dry-run=server").exits(0) // Helm's own dry run misses it
			}
			agree(t, predicted, w.helm(flags), each.fails)
		})
	}
}

func TestHelmRefusesBeforeItApplies(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.writeChart(map[string]string{"templates/widget.yaml": crd("Widget", "") + "---\n" + custom("Widget", "one", "")})
	w.exec(w.exec("", "helm", "template", "web", "./chart").exits(0).stdout, binary, "check", "-", "--deployer=helm").exits(1).says("installs one in time only from `crds/`")
	w.run("check", "chart", "--release=Web-1").exits(2).says("one that Helm refuses")
	w.exec("", "helm", "install", "Web-1", "./chart").exits(1)
}

func TestHelmReleaseInEveryMode(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.writeChart(map[string]string{
		"templates/more.yaml": secret("key", "stringData: {key: {{ randAlphaNum 16 }} }") + "---\n" + configMap("facts", `at: {{ now | date "2006" | quote }}, found: {{ lookup "v1" "Pod" "none" "none" | len | quote }}`),
	})
	w.helm("--server-side=false").exits(0)
	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.run("snapshot", "chart", "--deployer=helm", "--output=snapshot.json").exits(0)
	lacks(t, w.read("snapshot.json"), fmt.Sprint(w.value(secret("key", ""), ".data.key")), "helm.sh/release.v1")
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=snapshot.json"} {
		ended := w.check("chart", "--deployer=helm", "-n", "$NS", mode).exits(1).says(`"serverSide": "false"`, `"effect": "overwrites"`)
		lacks(t, ended.stdout, "was not read")
	}
	// What differs between two renders is not drift.
	w.patch("kubectl-edit", configMap("facts", `at: "1999"`))
	drift := digest(w.run("drift", "chart", "--deployer=helm", "--format=json").exits(1).result().Objects)
	equal(t, "the number of changes in\n"+drift, strings.Count(drift, "~"), 1)
}

func TestHelmRecordInAConfigMap(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.env = []string{"HELM_DRIVER=configmap"}
	w.writeChart(map[string]string{"templates/more.yaml": secret("key", "stringData: {key: {{ .Values.key }} }") + "---\n" + configMap("settings", "")})
	w.helm("--server-side=false --set key=hunter2xy").exits(0)
	w.run("snapshot", "chart", "--set=key=hunter2xy", "--output=snapshot.json").exits(0)
	lacks(t, w.read("snapshot.json"), "sh.helm.release", "hunter2xy", "H4sI")
	for _, mode := range []string{"--cluster=live", "--state=snapshot.json"} {
		lacks(t, w.check("chart", "-n", "$NS", "--set=key=a", mode).exits(0).says(`"serverSide": "false"`).stdout, "was not read")
	}
}

func TestPrintedUpgradeKeepsEveryValue(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.writeChart(map[string]string{"templates/map.yaml": configMap("map", "a: {{ .Values.storage.class }} ")})
	w.helm("--set tag=1,storage.class=fast").exits(0)
	w.setImage("kubectl-edit", "web", "web:hotfix")
	steps := w.check("chart", "--set", "tag=2,storage.class=fast").exits(1).result().Objects[1].Conflicts[0].Steps
	w.exec("", "sh", "-ec", strings.ReplaceAll(steps[len(steps)-1].Code, "VALUE", "filled")).exits(0)
	equal(t, "the second value", w.value(configMap("map", ""), ".data.a"), any("filled"))
}

// Client-side, Helm patches a custom resource from the old manifest to the new.
func TestDriftOnACustomResourceOutlivesHelm(t *testing.T) {
	t.Parallel()
	for program, each := range map[string]struct{ version, flags string }{"helm3": {"v3.", ""}, "helm": {"v4.", "--server-side=false"}} {
		t.Run(program, func(t *testing.T) {
			w := newWorld(t)
			need(t, program, each.version, "version", "--short")
			widget := custom("Widget", "one", "size: {{ .Values.size }}, colour: {{ .Values.colour }}, shape: round")
			w.writeChart(map[string]string{"templates/web.yaml": widget, "crds/widget.yaml": crd("Widget", "size: {type: integer}, colour: {type: string}, shape: {type: string}")})
			upgrade := func(set string) {
				w.exec("", program, append([]string{"upgrade", "--install", "web", "./chart", "--set", set}, strings.Fields(each.flags)...)...).exits(0)
			}
			spec := func() string { return fmt.Sprint(w.value(custom("Widget", "one", ""), ".spec")) }
			upgrade("size=1,colour=red")
			w.patch("kubectl-edit", custom("Widget", "one", "size: 9, shape: null"))

			const skipped = "CustomResourceDefinition widgets.$NS.example.com skipped helm-crds"
			w.drift("chart", "--set=size=1,colour=red").exits(1).finds(w.expand(skipped), "Widget one unchanged",
				"- .spec.size kubectl-edit handled cede proven", "~ removed .spec.shape keeps new", "~ changed .spec.size kubectl-edit keeps new")
			w.check("chart", "--set=size=1,colour=blue").exits(0)
			upgrade("size=1,colour=blue")
			equal(t, "the real spec", spec(), "map[colour:blue size:9]")

			w.check("chart", "--set=size=2,colour=blue").exits(1).says(`"effect": "overwrites"`)
			// Where the record cannot be read, the base stands in for it.
			w.write("main/chart/values.yaml", "{size: 1, colour: blue}")
			w.ok(os.CopyFS(filepath.Join(w.dir, "main/chart"), os.DirFS(filepath.Join(w.dir, "chart"))))
			w.write("chart/values.yaml", "{size: 1, colour: green}")
			state := w.dump("state.yaml", w.read("chart/crds/widget.yaml"), custom("Widget", "one", ""))
			w.check("chart", "--base=main", "-n", "$NS", "--state", state).exits(0).says("was not read")
			upgrade("size=2,colour=blue")
			equal(t, "the real spec", spec(), "map[colour:blue size:2]")
		})
	}
}

func TestRenderingEqualsTheRealTools(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	need(t, "kustomize", "", "version")
	same := func(ours []model.Object, theirs outcome) {
		t.Helper()
		want := w.decode(theirs.exits(0).stdout)
		equal(t, "the number of objects", len(ours), len(want))
		for _, object := range ours {
			if object.Problem != nil || !slices.ContainsFunc(want, func(twin *unstructured.Unstructured) bool { return fields.Equal(twin.Object, object.Manifest.Object) }) {
				t.Errorf("the real tool has no such object: %v %v\n%s", object.Manifest, object.Problem, theirs.stdout)
			}
		}
	}
	overlay := filepath.Join(repository, "examples/kustomize/overlays/production")
	built, err := render.Load([]string{overlay}, render.Options{})
	w.ok(err)
	same(built.Objects, w.exec("", "kustomize", "build", overlay))

	// A second copy of the subchart, under an alias, and a packaged one with crds/.
	w.ok(os.CopyFS(filepath.Join(w.dir, "chart"), os.DirFS(filepath.Join(repository, "examples/chart"))))
	w.write("chart/Chart.yaml", w.read("chart/Chart.yaml")+"  - {name: cache, version: 1.0.0, alias: spare}\n  - {name: starter, version: 0.1.0}\n")
	w.exec("", "helm", "create", "starter").exits(0)
	w.write("starter/crds/widget.yaml", crd("Widget", ""))
	w.exec("", "helm", "package", "starter", "--destination", "chart/charts").exits(0)
	w.write("values.yaml", "starter: {autoscaling: {enabled: true}}\nspare: {size: 1Gi}\n")
	for chart, set := range map[string]string{filepath.Join(repository, "examples/chart"): "replicaCount=5", "chart": "cache.enabled=false,global.registry=example.org"} {
		sources, err := render.Load([]string{chart}, render.Options{Dir: w.dir, Values: []string{"values.yaml"}, Assignments: render.Assignments{Set: []string{set}}})
		w.ok(err)
		rendered := sources.Charts[0].Render(t.Context(), model.Installation{Release: "shop", Namespace: w.namespace}).Objects
		same(rendered, w.exec("", "helm", "template", "shop", chart, "--include-crds", "--values", "values.yaml", "--set", set))
	}
}

func TestRealAutoscaler(t *testing.T) {
	t.Parallel()
	need(t, "kube-controller-manager", "v1.", "--version")
	w := worldOn(t, ownServer(t))
	w.apply("kubectl", deployment("web", "web:1", 2), hpa("web", 4))
	controllers := w.command(t.Context(), "kube-controller-manager", "--kubeconfig", w.kubeconfig, "--controllers=horizontalpodautoscaling",
		"--leader-elect=false", "--secure-port=0", "--horizontal-pod-autoscaler-sync-period=1s")
	w.ok(controllers.Start())
	t.Cleanup(func() { _ = controllers.Wait() })
	file := deployment("web", "web:2", 2)
	w.eventually("the autoscaler", func() bool { return w.value(file, ".spec.replicas") == int64(4) })

	w.check(w.write("web.yaml", file)).exits(1).finds("Deployment web conflict", cedeReplicas).says(w.expand("HorizontalPodAutoscaler $NS/web (4 to 10 replicas)"))
	w.run("fix", "web.yaml").exits(0)
	w.ok(w.send(kube.Apply("kubectl", nil, false), w.read("web.yaml")))
	equal(t, "the replicas", w.value(file, ".spec.replicas"), any(int64(4)))
}

// The commands in our advice are run as a reader would paste them.
func TestAdviceCanBePasted(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	w.apply("kubectl", deployment("web", "web:1", 5), hpa("web", 2))
	file := w.write("my web.yaml", deployment("web", "web:1", 5))
	steps := w.check(file).exits(0).finds("Deployment web unchanged", "! autoscaled .spec.replicas").result().Objects[0].Hazards[0].Steps
	w.exec("", "sh", "-ec", steps[0].Code).exits(0)
	w.exec(steps[1].Code+"\n", "git", "apply").exits(0)
	w.check(file).exits(0).finds("Deployment web unchanged")

	w.setImage("kubectl-edit", "web", "web:hotfix")
	conflict := w.check(file).exits(1).result().Objects[0].Conflicts[0]
	w.check(file, "--config", w.write("rule.yaml", "version: 1\nrules:\n"+conflict.SuggestedRule)).exits(0)
	w.exec("", "sh", "-ec", conflict.Steps[len(conflict.Steps)-1].Code).exits(0)
	w.check(file).exits(0).finds("Deployment web unchanged")
	equal(t, "the replicas", w.value(w.read(file), ".spec.replicas"), any(int64(5)))
}
