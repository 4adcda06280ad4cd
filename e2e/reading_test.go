package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// These tests hold what we refuse to read, and what we take, to the real deployer.

const listInList = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: inner}}]}]}"

func TestWhatHelmReads(t *testing.T) {
	t.Parallel()
	needHelm(t)
	wide := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("tag: 2\r\n")
		return text
	}
	for name, test := range map[string]struct {
		file, text, flag, says string
		isInstalled            bool
	}{
		"little-endian values":             {file: "v.yaml", text: wide(unicode.LittleEndian), flag: "--values=chart/v.yaml", says: "save it as UTF-8"},
		"big-endian values":                {file: "v.yaml", text: wide(unicode.BigEndian), flag: "--values=chart/v.yaml"},
		"comments in crds":                 {file: "crds/a.yaml", text: "# moved\n", says: "holds no object"},
		"comments in crds that is skipped": {file: "crds/a.yaml", text: "# moved\n", flag: "--skip-crds"},
		"comments in crds on an upgrade":   {file: "crds/a.yaml", text: "# moved\n", isInstalled: true},
		"a List in a List":                 {file: "templates/a.yaml", text: listInList, says: "another List"},
		"text after a separator":           {file: "templates/a.yaml", text: "---" + configMap("a", "")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.writeChart(nil)
			if test.isInstalled {
				w.exec("", "helm", "install", "web", "chart", "-n", "$NS").exits(0)
			}
			saveFile(t, w.dir+"/chart/"+test.file, test.text)
			arguments := strings.Fields("web chart -n $NS " + test.flag)
			predicted := w.run(append([]string{"check", "--deployer=helm", "--release"}, arguments...)...).says(test.says)
			predicted.code = min(predicted.code, 1) // values that cannot be read end the run
			agree(t, predicted, w.exec("", "helm", append([]string{"upgrade", "--install"}, arguments...)...), test.says != "")
		})
	}
}

func TestWhatKubectlReads(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	for name, test := range map[string]struct{ file, text, says string }{
		"a List in a List":      {"list.yaml", listInList, "another List"},
		"values":                {"values.yaml", "a: 1", "is no manifest"},
		"values in a subfolder": {"more/values.yaml", "a: 1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("k8s/a.yaml", configMap("a", ""))
			w.write("k8s/"+test.file, test.text)
			w.run("check", "k8s", "-n", "$NS").exits(0) // some other deployer may take it
			predicted := w.run("check", "k8s", "-n", "$NS", "--deployer=kubectl").says(test.says)
			predicted.code = min(predicted.code, 1) // a file that is no manifest makes the verdict Incomplete
			agree(t, predicted, w.exec("", "kubectl", "apply", "--server-side", "-n", "$NS", "-f", "k8s"), test.says != "")
		})
	}
}

func TestWhatHelmControllerReads(t *testing.T) {
	t.Parallel()
	c := newController(t, "helm-controller", true, fluxKinds...)
	if c.real {
		worldOn(t, c.server).background("helm-controller", fluxFlags...)
	}
	// The archives outlive each case, since retries for one that is gone would hold up all the controller's workers.
	publisher := worldOn(t, c.server)
	withMetadata := func(more string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, " + more + "}}"
	}
	hookAndTwin := withMetadata("annotations: {helm.sh/hook: pre-install}") + "\n---\n" + withMetadata("")
	const needsSize = `{"required": ["size"]}`
	// says is a part of our refusal, and fails a part of the controller's.
	for name, test := range map[string]struct{ file, text, settings, install, upgrade, says, fails string }{
		"a repeated key":           {text: withMetadata("labels: {app: one, app: one}"), says: "already defined", fails: "already defined"},
		"yes as text":              {text: configMap("a", "k: yes")},
		"yes as a boolean":         {text: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: yes}", says: "immutable", fails: "immutable"},
		"a number as a key":        {text: configMap("a", "8080: web"), says: "unsupported type", fails: "unsupported type"},
		"a List in a List":         {text: listInList},
		"a hook's twin":            {text: hookAndTwin, says: "also defined", fails: "already registered"},
		"a hook's twin, set apart": {text: hookAndTwin, settings: "postRenderStrategy: separate"},
		"comments in crds":         {file: "crds/a.yaml", text: "# moved"},
		"no schema on install":     {file: "values.schema.json", text: needsSize, install: "disableSchemaValidation: true"},
		"no schema on upgrade":     {file: "values.schema.json", text: needsSize, upgrade: "disableSchemaValidation: true", says: "size", fails: "size"},
	} {
		t.Run(name, func(t *testing.T) {
			w := checkoutOn(t, c.server)
			w.write("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
			w.write("charts/web/templates/other.yaml", configMap("other", ""))
			w.write("charts/web/"+cmp.Or(test.file, "templates/a.yaml"), test.text)
			settings := fmt.Sprintf("install: {disableWait: true, %s}\nupgrade: {%s}\n%s", test.install, test.upgrade, test.settings)
			w.write("apps/web.yaml", helmRelease("web", inThisRepository("")+settings))
			w.run("check").exits(min(len(test.says), 1)).says(test.says)
			if !c.real {
				return
			}
			publisher.dir = w.dir
			artifact, _ := publisher.publish("charts/web", "web")
			w.apply("platform", fluxSource("HelmChart", "web", "chart: web"))
			w.patch("source-controller", strings.Replace(fluxSource("HelmChart", "web", "chart: web"), "spec:", `status: {observedGeneration: 2, conditions: `+
				`[{type: Ready, status: "True", reason: Done, message: "", observedGeneration: 2, lastTransitionTime: "2026-01-01T00:00:00Z"}], artifact: `+artifact+`}, spec:`, 1))
			ready, message := w.reconciled(helmRelease("web", "chartRef: {kind: HelmChart, name: web}\n"+settings), "1")
			if ready != (test.fails == "") || !strings.Contains(message, test.fails) {
				t.Errorf("the real controller disagrees: %s", message)
			}
			if test.install != "" { // the next deploy is an upgrade, which has no such switch
				w.run("check").exits(1).says("size")
			}
		})
	}
}

func TestFluxAddsToAChartsVersion(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, newController(t, "kubectl", false, fluxKinds...).server)
	w.write("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("charts/web/more.yaml", "a: 1")
	for label, isValid := range map[string]bool{".Chart.Version": false, `.Chart.Version | replace "+" "_"`: true} {
		w.write("charts/web/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {chart: web-{{ "+label+" }} }}}")
		for setting, hasSuffix := range map[string]bool{"": false, "reconcileStrategy: Revision": true, "valuesFiles: [charts/web/more.yaml]": true} {
			w.write("apps/web.yaml", helmRelease("web", inThisRepository(setting)))
			equal(t, "a pass of "+label+" under "+setting, w.run("check").code == 0, isValid || !hasSuffix)
		}
	}
}
