package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const canary = "CANARY-OF-THE-RUNNER"

// quotingChart puts a file, or a value, into a ConfigMap that someone has edited, so that a report would show it.
func (w *world) quotingChart() {
	w.Helper()
	w.create("kubectl-edit", configMap("quote", "k: old"))
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("chart/templates/quote.yaml", configMap("quote", `k: {{ .Values.k | default (.Files.Get "f") | quote }} `))
}

func TestAPullRequestReadsNothingOutsideItsCheckout(t *testing.T) {
	link := func(target, name string) func(*world) {
		return func(w *world) { w.ok(os.Symlink(target, filepath.Join(w.dir, name))) }
	}
	writing := func(name, text string) func(*world) { return func(w *world) { w.write(name, text) } }
	for name, plant := range map[string]func(*world){
		"a link in a chart":        link("../../outside/file", "chart/f"),
		"a link to a folder":       link("../../outside", "chart/more"),
		"a link to Git's own file": link("../.git/config", "chart/f"),
		"a link to the kubeconfig": link("../kubeconfig", "chart/f"),
		"a config file as a link":  link("../outside/file", ".ssa-preflight.yaml"),
		"setFile":                  writing(".ssa-preflight.yaml", "version: 1\nsetFile: [k=../outside/file]"),
		"values":                   writing(".ssa-preflight.yaml", "version: 1\nvalues: [../outside/file]"),
		"a dependency": writing("chart/Chart.yaml",
			"{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: outside, version: 1.0.0, repository: 'file://../../outside'}]}"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("outside/file", "k: "+canary)
			w.write("outside/Chart.yaml", "{apiVersion: v2, name: outside, version: 1.0.0}")
			w.dir = filepath.Join(w.dir, "checkout")
			w.write(".git/config", "# "+canary)
			credential, err := os.ReadFile(w.kubeconfig)
			w.ok(err)
			w.kubeconfig = filepath.Join(w.dir, w.write("kubeconfig", "# "+canary+"\n"+string(credential)))
			w.quotingChart()
			plant(w)
			ran := w.run("check", "chart", "--deployer=helm", "--take-ownership").exits(2).says("leads ")
			lacks(t, ran.stdout+ran.stderr, canary)
		})
	}
}

func TestAllowPathOpensAFolder(t *testing.T) {
	w := newWorld(t)
	w.write("shared/kustomization.yaml", "resources: [a.yaml]")
	w.write("shared/a.yaml", configMap("a", ""))
	w.dir = filepath.Join(w.dir, "checkout")
	w.write(".git/config", "")
	w.write("k8s/kustomization.yaml", "resources: [../../shared]")
	w.check("k8s", "--deployer=kubectl").exits(1).says("leads outside the checkout", "--allow-path")
	w.check("k8s", "--deployer=kubectl", "--allow-path=../shared").exits(0).finds("ConfigMap a created")
}

// countingServer answers every request with the text.
func countingServer(t *testing.T, text string) (address string, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(response, text)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// A remote resource goes through the fetcher, which refuses loopback here.
func TestKustomizeNeverCallsOut(t *testing.T) {
	const patching = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: %s}"
	for name, files := range map[string]map[string]string{
		"a space":                {"kustomization.yaml": "configMapGenerator: [{name: a, files: ['k=$URL/my page']}]"},
		"a resource":             {"kustomization.yaml": "resources: ['$URL/a b.yaml']"},
		"a repository":           {"kustomization.yaml": "components: ['git::$URL/org/repo']"},
		"a schema":               {"kustomization.yaml": "openapi: {path: '$URL/a b'}"},
		"a linked kustomization": {"linked": "resources: ['$URL/org/repo//folder']"},
		"a plugin that an overlay patches": {
			"kustomization.yaml":        "transformers: [plugin]",
			"plugin/patch.yaml":         fmt.Sprintf(patching, "local.yaml"),
			"plugin/kustomization.yaml": `{resources: [patch.yaml], patches: [{target: {name: p}, patch: '[{"op": "replace", "path": "/path", "value": "$URL/p"}]'}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			address, requests := countingServer(t, canary)
			for file, text := range files {
				w.write("k8s/"+file, strings.ReplaceAll(text, "$URL", address))
			}
			if files["linked"] != "" {
				w.ok(os.Symlink("linked", w.dir+"/k8s/kustomization.yaml"))
			}
			if ran := w.check("k8s", "--deployer=kubectl"); strings.Contains(name, "schema") || strings.Contains(name, "plugin") {
				ran.exits(1).says("in a place where it is not fetched")
			} else {
				ran.exits(2).says("--allow-host")
			}
			equal(t, "the requests", requests.Load(), 0)
		})
	}
}

func TestAChartsSchemaGoesThroughTheFetcher(t *testing.T) {
	w := newWorld(t)
	address, requests := countingServer(t, `{"properties": {"size": {"type": "integer"}}}`)
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("chart/templates/a.yaml", configMap("a", ""))
	w.write("chart/values.yaml", "size: large")
	w.write("local.json", "false")
	for _, schema := range []string{`{"$schema": "%s/meta"}`, `{"\u0024ref": "%s/more"}`, `{"$ref": "file://` + w.dir + `/local.json#%.0s"}`} {
		w.write("chart/values.schema.json", fmt.Sprintf(schema, address))
		w.check("chart").exits(2).says("values were not validated")
	}
	equal(t, "the requests", requests.Load(), 0)

	w.write("chart/values.schema.json", fmt.Sprintf(`{"$ref": "%s/more"}`, address))
	w.check("chart", "--allow-host=127.0.0.1", "--offline").exits(2).says("not in the cache")
	w.check("chart", "--allow-host=127.0.0.1").exits(1).says("specifications of the schema")
	w.check("chart", "--allow-host=127.0.0.1", "--offline", "--set=size=1").exits(0)
	equal(t, "the requests", requests.Load(), 1)

	w.write("chart/values.schema.json", `{"$ref": "https://127.0.0.1:1/more"}`)
	w.check("chart", "--allow-host=127.0.0.1", "--source=https://127.0.0.1:1="+address).exits(1).says("specifications of the schema")
}
