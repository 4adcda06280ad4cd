package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// commitBase makes the world's files the base commit's.
func (w *world) commitBase(h *hub) {
	h.base = map[string]string{}
	w.ok(fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			h.base[name] = w.read(name)
		}
		return err
	}))
}

func TestArchiveThatLacksFilesHidesNothing(t *testing.T) {
	t.Parallel()
	for _, unlisted := range []bool{false, true} {
		t.Run(fmt.Sprint("unlisted ", unlisted), func(t *testing.T) {
			w := newWorld(t)
			h := w.newHub()
			w.apply("deployer", configMap("settings", "a: one"))
			w.patch("kubectl-edit", configMap("settings", "a: hotfix"))
			w.write(".gitattributes", ".* export-ignore\n**/patch.yaml export-ignore")
			w.write(".ssa-preflight.yaml", "version: 1\nfieldManager: deployer")
			w.write("k8s/settings.yaml", configMap("settings", "a: one"))
			w.writeChart(map[string]string{"templates/web.yaml": configMap("settings", `a: {{ (.Files.Get "patch.yaml" | fromYaml).a | default "one" }} `), "patch.yaml": "a: hotfix"})
			w.commitBase(h)
			h.unexported, h.unlisted = []string{".gitattributes", ".ssa-preflight.yaml", "chart/patch.yaml"}, unlisted
			chart := []string{"field-manager=", "paths=chart"}
			unrelated := w.action(h, "pull_request", chart...).exits(0)
			unrelated.says(map[bool]string{false: "no manifest changed", true: "marked export-ignore"}[unlisted])

			// Without the file, the base would render just as this change does.
			w.ok(os.Remove(filepath.Join(w.dir, ".gitattributes")))
			w.write("chart/patch.yaml", "{}")
			w.action(h, "pull_request", chart...).exits(1).says("Failed: the deploy will fail on `ConfigMap ")

			w.write("k8s/settings.yaml", configMap("settings", "a: two"))
			w.write(".ssa-preflight.yaml", "version: 1\ndeployer: kubectl-client-side\nfieldManager: kubectl-edit")
			w.action(h, "pull_request", "field-manager=").exits(1).says("as applied by `deployer`")
		})
	}
}

func TestBaseBorrowsOnlyDependenciesThatAreTheSame(t *testing.T) {
	t.Parallel()
	needHelm(t)
	for name, each := range map[string]struct {
		repository string
		change     func(w *world, h *hub)
		want       int
	}{
		"a remote one":                {"https://charts.example.com", nil, 0},
		"a local one":                 {"file://../db", nil, 0},
		"a local one that changes":    {"file://../db", func(w *world, _ *hub) { w.write("db/templates/db.yaml", configMap("db", "a: two")) }, 1},
		"one that the change commits": {"https://charts.example.com", func(_ *world, h *hub) { h.committed = []string{"chart/charts/db-1.0.0.tgz"} }, 1},
		"one under a new lock":        {"https://charts.example.com", func(w *world, _ *hub) { w.write("chart/Chart.lock", "digest: new") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			h := w.newHub()
			w.create("kubectl-edit", configMap("db", "a: hotfix"))
			w.write("db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
			w.write("db/templates/db.yaml", configMap("db", "a: one"))
			w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: '"+each.repository+"'}]}")
			w.write("chart/Chart.lock", "digest: old")
			w.commitBase(h)
			if each.change != nil {
				each.change(w, h)
			}
			w.exec("", "helm", "package", "db", "--destination", "chart/charts").exits(0)
			w.action(h, "pull_request", "paths=chart", "offline=true").exits(each.want)
		})
	}
}

func TestUnchangedIsDecidedFromTheRealChecksRender(t *testing.T) {
	t.Parallel()
	const branch = `{{ if CONDITION }}VALUE{{ else }}one{{ end }} `
	for name, each := range map[string]struct{ condition, flags string }{
		"the context's namespace":    {condition: `eq .Release.Namespace "$NS"`},
		"an Application's namespace": {condition: `eq .Release.Namespace "kube-public"`, flags: "--application=app.yaml"},
		"an Application's release":   {condition: `eq .Release.Name "named"`, flags: "--application=app.yaml"},
		"capabilities":               {condition: `.Capabilities.APIVersions.Has "apps/v1/Deployment"`},
		"capabilities by index":      {condition: `(index . (print "Capa" "bilities")).APIVersions.Has "apps/v1/Deployment"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for folder, value := range map[string]string{"main/": "two", "./": "[invalid]"} {
				w.write(folder+"app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {destination: {namespace: kube-public}, source: {helm: {releaseName: named}}}}")
				w.write(folder+"chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
				w.write(folder+"chart/templates/a.yaml", "{{ tpl .Values.extra . }}")
				w.write(folder+"chart/values.yaml", fmt.Sprintf("extra: %q", configMap("$NS", "a: "+strings.NewReplacer("CONDITION", each.condition, "VALUE", value).Replace(branch))))
			}
			w.check(append(strings.Fields(each.flags), "chart", "--base", "main")...).exits(1).says(`"cause": "invalid"`)
		})
	}
}

func TestChartEditThatRendersTheSameNeedsNoCluster(t *testing.T) {
	w := newWorld(t)
	w.writeChart(map[string]string{"templates/a.yaml": configMap("a", "a: {{ .Release.Name }}-{{ .Release.Namespace }} ")})
	w.ok(os.CopyFS(filepath.Join(w.dir, "main/chart"), os.DirFS(filepath.Join(w.dir, "chart"))))
	w.write("chart/README.md", "Its Capabilities, and each Revision.")
	w.kubeconfig = w.kubeconfigFor(&rest.Config{Host: "https://127.0.0.1:1"})
	w.run("check", "chart", "--base", "main").exits(0).says("no manifest changed")
	w.kubeconfig = "" // and so the namespace is unknown
	w.run("check", "chart", "--base", "main").exits(2).says("no kubeconfig")
}

func TestUnchangedChartMeetsAChangedCRD(t *testing.T) {
	w := newWorld(t)
	for folder, size := range map[string]string{"main/": "{type: integer}", "./": "{type: integer, maximum: 2}"} {
		w.write(folder+"k8s/crd.yaml", crd("Gadget", "size: "+size))
		w.write(folder+"k8s/chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
		w.write(folder+"k8s/chart/templates/a.yaml", custom("Gadget", "one", "size: 5"))
	}
	w.check("k8s", "--base", "main").exits(1)
}

func TestChangedOnlySendsTheObjectsOfAChangedCRD(t *testing.T) {
	w := newWorld(t)
	before, widget := crd("Widget", "size: {type: integer}, colour: {type: string}"), custom("Widget", "one", "colour: red")
	w.apply("deployer", before)
	w.apply("deployer", widget)
	w.write("main/k8s/all.yaml", before, widget, configMap("a", ""))
	w.write("k8s/all.yaml", crd("Widget", "size: {type: integer}"), widget, configMap("a", ""))
	w.check("k8s", "--base=main", "--changed-only", "--field-manager=deployer").exits(1).says(`"cause": "unknown-field"`, `"cause": "same-as-base"`)
}
