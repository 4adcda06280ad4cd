package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (o outcome) checkedUnits() string {
	return fmt.Sprint(seq.Pick(o.result().Targets, func(target api.Target) (string, bool) { return target.Unit.Name, target.Cluster != "" }))
}

func TestHelmfile(t *testing.T) {
	t.Parallel()
	needHelm(t)
	need(t, "helmfile", "v1.", "--version")
	w := checkoutOn(t, live)
	h := w.newHost()
	w.echoChart("../upstream", "web", "1.0.0", "{}")
	h.push("1.0.0", w.pack("../upstream", "web"))
	w.echoChart("deploy/charts/echo", "echo", "1.0.0", "{own: default}")
	w.write("deploy/motd.txt", "hello")
	w.write("deploy/first.yaml.gotmpl", "{place: {{ .Environment.Name }}, size: {{ .Values.size }} }")
	w.write("deploy/team/helmfile.yaml", "environments: {staging: {}}", "releases: [{name: third, namespace: $NS-team, chart: ../charts/echo, reuseValues: true, values: [{kept: 1}]}]")
	helmfile := func(size int, more string) {
		w.write("deploy/helmfile.yaml", fmt.Sprintf("environments: {staging: {values: [{size: %d, extra: {enabled: false}}]}}", size), `repositories: [{name: upstream, url: '`+h.URL+`'}]
helmfiles: [team/helmfile.yaml]
releases:
  - name: first
    chart: ./charts/echo
    values: [first.yaml.gotmpl, {inline: [1]}]
    set: [{name: a.b, value: "x,y"}, {name: list, values: [a, b]}, {name: motd, file: motd.txt}]
    setString: [{name: text, value: "1"}]
  - {name: second, namespace: $NS, chart: upstream/web, version: ^1}
  - {name: retired, chart: ./charts/echo, installed: false}
  - {name: optional, chart: ./charts/echo, condition: extra.enabled}
`+more)
	}
	const run = "helmfile --file=deploy/helmfile.yaml --environment=staging "
	flags := []string{"--helmfile=deploy/helmfile.yaml", "--helmfile-environment=staging", h.allowed()}
	helmfile(1, "")
	w.check(flags...).exits(0).finds("ConfigMap third-echo created", "ConfigMap first-echo created", "ConfigMap second-web created")
	w.exec("", "sh", "-ec", run+"sync").exits(0)
	w.run(append([]string{"drift"}, flags...)...).exits(0)
	base := w.commit()
	helmfile(2, "")
	equal(t, "the releases that the change touches", w.check(append(flags, base)...).exits(0).checkedUnits(), "[first]")

	w.write("deploy/team/helmfile.yaml", strings.Replace(w.read("deploy/team/helmfile.yaml"), "kept: 1", "added: 1", 1))
	third := configMap("third-echo\n  namespace: $NS-team", "echo: edited")
	w.patch("kubectl-edit", third)
	var ran outcome
	w.predictsEchoes([]string{"first-echo", "second-web"}, func() outcome {
		ran = w.check(flags...)
		w.exec("", "sh", "-ec", run+"build --embed-values >../built.yaml").exits(0)
		equal(t, "the answer from its output", digest(w.check("--helmfile-output=../built.yaml", h.allowed()).says("--environment=ENVIRONMENT").result().Objects), digest(ran.result().Objects))
		return ran
	}, func() outcome {
		w.exec("", "sh", "-ec", run+"sync").exits(1).says("conflict")
		commands := seq.Map(ran.result().Objects, func(o api.ObjectResult) string { return o.Conflicts[0].Steps[len(o.Conflicts[0].Steps)-1].Code })
		return w.exec("", "sh", "-ec", strings.Join(commands, "\n"))
	})
	equal(t, "the prediction for the third", ran.proposed()["third-echo"], w.value(third, ".data.echo"))

	helmfile(2, "  - {name: patched, chart: ./charts/echo, postRenderer: tidy}\n  - {name: far, chart: ./charts/echo, kubeContext: prod}\n")
	w.run(append([]string{"check"}, flags...)...).exits(2).says("It has `postRenderer`", "--cluster-context prod=CONTEXT")

	flags = []string{"check", "--helmfile=helmfile.yaml"}
	w.write("helmfile.yaml", "environments: {default: {kubeContext: prod}}", "releases: [{name: first, chart: deploy/charts/echo}]")
	w.run(flags...).exits(2).says("--cluster-context prod=CONTEXT")
	w.write("helmfile.yaml", "helmDefaults: {force: true}\nreleases: [{name: first, chart: deploy/charts/echo}]")
	agree(t, w.run(flags...), w.exec("", "helmfile", "sync"), true)

	// A sync builds the dependencies again, so a package from the last one does not count.
	w.write("top/Chart.yaml", "{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: echo, version: 1.0.0, repository: 'file://../deploy/charts/echo'}]}")
	w.write("helmfile.yaml", "releases: [{name: top, chart: ./top, forceConflicts: true}]")
	w.exec("", "helmfile", "sync").exits(0)
	w.write("deploy/charts/echo/values.yaml", "own: changed")
	w.predictsEchoes([]string{"top-echo"}, func() outcome { return w.check(flags[1:]...) }, func() outcome { return w.exec("", "helmfile", "sync") })
}

func TestHelmfileDeletes(t *testing.T) {
	t.Parallel()
	needHelm(t)
	need(t, "helmfile", "v1.", "--version")
	w := checkoutOn(t, live)
	w.objectsChart("chart")
	release := func(name, settings string, documents ...string) string {
		return "{name: " + name + ", namespace: $NS, chart: ./chart, values: [" + objects(documents...) + "], " + settings + "}"
	}
	retired := []string{claim("data", ""), note("kept", keep)}
	w.write("helmfile.yaml", "releases: ["+release("stays", "", note("stays"), note("goes"))+", "+release("retired", "", retired...)+", "+release("dropped", "", note("left"))+"]")
	w.exec("", "helmfile", "sync").exits(0)
	base := w.commit()
	w.write("helmfile.yaml", "releases: ["+release("stays", "", note("stays"))+", "+release("retired", "installed: false", retired...)+"]")
	predicted := w.check("--helmfile=helmfile.yaml", base).exits(1).deletes("goes deleted, data deleted data-loss, kept orphaned, left orphaned")

	before := w.census()
	w.exec("", "helmfile", "sync").exits(0)
	wantGone(t, predicted.result(), before.gone(w.census()))
	w.exec("", "sh", "-ec", predicted.deletion("left").Steps[0].Code).exits(0)
	equal(t, "the dropped release's object exists after its command", w.get(note("left")) != nil, false)
}

func TestProgramsRunOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	w.echoChart("chart", "echo", "1.0.0", "{}")
	w.write("helmfile.yaml.gotmpl", `# {{ exec "touch" (list "ran") }}`+"\nreleases: [{name: web, chart: ./chart}]")
	w.run("check").exits(2).says("--helmfile")
	w.run("init").exits(0).says("the helmfile helmfile.yaml.gotmpl")
	w.write(".ssa-preflight.yaml", "{version: 1, helmfile: helmfile.yaml.gotmpl}")
	w.run("check").exits(2).says(`the key "helmfile" is unknown`)
	w.write(".ssa-preflight.yaml", "version: 1")
	if _, err := os.Stat(filepath.Join(w.dir, "ran")); err == nil {
		t.Error("the helmfile's command ran")
	}
	w.env = []string{"PATH=" + w.tmp}
	w.run("check", "--helmfile=helmfile.yaml.gotmpl").exits(2).says("helmfile is not installed here", "--helmfile-output")
	w.run("check", "--atmos=staging").exits(2).says("atmos describe stacks --stack=staging", "--atmos-output")
	w.run("check", "--helmfile-output=chart/Chart.yaml").exits(2).says("chart/Chart.yaml: it has no helmfile")
}

func TestEncryptedHelmfileValues(t *testing.T) {
	w := newWorld(t)
	w.writeChart(map[string]string{"templates/login.yaml": configMap("login", "password: {{ .Values.password }} ")})
	w.write("built.yaml", "---\n#  Source: /elsewhere/helmfile.yaml\nfilepath: helmfile.yaml\nreleases: [{name: web, chart: ./chart, secrets: [{password: 'ENC[AES256_GCM,data:x,type:str]', sops: {}}]}]")
	objects := w.check("--helmfile-output=built.yaml").exits(0).result().Objects
	equal(t, "which objects are inexact", fmt.Sprint(seq.Map(objects, func(o api.ObjectResult) bool { return o.Inexact })), "[true false]")
}

// Atmos itself is not run. This output has the form that its source gives it.
func TestAtmosStack(t *testing.T) {
	w := newWorld(t)
	w.echoChart("components/helm/web", "echo", "1.0.0", "{}")
	w.write("components/helm/web/big.yaml", "{size: big, colour: red}")
	w.write("components/kubernetes/tools/kustomization.yaml", "{namePrefix: tools-, resources: [map.yaml]}")
	w.write("components/kubernetes/tools/map.yaml", configMap("settings", "a: git"))
	w.write("stacks.json", `{"prod": {}, "staging": {"components": {"terraform": {"vpc": {"values": 1}}, "helm": {
  "apps/shop": {"chart": ".", "namespace": "$NS", "values_files": ["big.yaml"], "values": {"colour": "blue"}, "component_info": {"component_path": "components/helm/web"}},
  "defaults": {"metadata": {"type": "abstract"}}, "off": {"metadata": {"enabled": false}}},
 "kubernetes": {
  "tools": {"provider": "kustomize", "paths": ["."], "manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inline"}}]},
  "exported": {"provision": {"default": "repo", "targets": {"repo": {"kind": "git"}}}}}}}}`)
	w.run("check", "--atmos-output=stacks.json").exits(2).says("the stacks prod and staging; choose one with --atmos")
	w.apply("atmos", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-echo, labels: {app.kubernetes.io/managed-by: Helm}, "+
		"annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: $NS}}}", configMap("tools-settings", ""))
	w.patch("kubectl-edit", configMap("shop-echo", "echo: edited"), configMap("tools-settings", "a: edited"))
	ran := w.check("--atmos-output=stacks.json", "--atmos=staging").exits(1).says("atmos helm apply apps/shop -s staging", "commits it to a Git repository").finds(
		"ConfigMap shop-echo conflict", "- .data.echo kubectl-edit blocks force proven",
		"ConfigMap inline created", "ConfigMap tools-settings conflict", "- .data.a kubectl-edit overwrites force proven")
	equal(t, "the values", ran.proposed()["shop-echo"], any(`["1.0.0",{"colour":"blue","size":"big"}]`))
}

func TestHelmfileValuesInUTF16(t *testing.T) {
	t.Parallel()
	needHelm(t)
	need(t, "helmfile", "v1.", "--version")
	w := checkoutOn(t, live)
	w.echoChart("chart", "echo", "1.0.0", "{}")
	w.write("helmfile.yaml", "releases: [{name: web, namespace: $NS, chart: ./chart, values: [values.yaml]}]")
	w.ok(os.WriteFile(filepath.Join(w.dir, "values.yaml"), []byte("\xff\xfea\x00:\x00 \x001\x00\r\x00\n\x00"), 0o644))
	w.exec("", "helmfile", "template").exits(1)
	w.check("--helmfile=helmfile.yaml").exits(1).says("values.yaml is saved as UTF-16")
	w.write("values.yaml", "a: 1")
	w.check("--helmfile=helmfile.yaml").exits(0)
}
