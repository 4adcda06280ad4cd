package render

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func folder(t *testing.T, files map[string]string) Options {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatalf("cannot write %s", path)
		}
	}
	return Options{Dir: dir}
}

func describe(objects []model.Object) string {
	var lines []string
	for _, object := range objects {
		what := ""
		if object.Problem != nil {
			what = wording.Say(object.Problem.Reason)
		} else {
			what = object.Manifest.GetKind() + " " + object.Manifest.GetName()
		}
		lines = append(lines, fmt.Sprintf("%s:%d %s", object.Source.File, object.Source.Line, what))
	}
	return strings.Join(lines, "\n")
}

func load(t *testing.T, options Options, paths ...string) *Sources {
	t.Helper()
	sources, err := Load(paths, options)
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

// outcomeOf loads the files, and renders a chart among them. There is no guard, so no value is known.
func outcomeOf(t *testing.T, files map[string]string) string {
	t.Helper()
	sources, err := Load([]string{"."}, folder(t, files))
	if err != nil {
		return err.Error()
	} else if len(sources.Charts) > 0 {
		return describe(sources.Charts[0].Render(t.Context(), model.Installation{Release: "web"}).Objects)
	}
	return describe(sources.Objects)
}

func wantLines(t *testing.T, objects []model.Object, prefixes ...string) {
	t.Helper()
	lines := strings.Split(describe(objects), "\n")
	for index, prefix := range prefixes {
		if len(lines) != len(prefixes) || !strings.HasPrefix(lines[index], prefix) {
			t.Fatalf("got:\n%s\nwant:\n%s", describe(objects), strings.Join(prefixes, "\n"))
		}
	}
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func TestFolder(t *testing.T) {
	options := folder(t, map[string]string{
		"a.yaml":                    "# first\n" + configMap("a") + "---\n---\nbroken: [\n---\ndata: {stray: half}\n---\n" + configMap("b"),
		"déjà vu/list.YML":          "apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: Secret, metadata: {name: c}}\n  - 7\n",
		"nearly.yaml":               "apiversion: v1\nkind: ConfigMap\nmetadata: {name: x}\n",
		"typed.json":                `{"apiVersion": "v1", "kind": "ServiceList", "items": [{"metadata": {"name": "d"}}]}`,
		".github/workflows/ci.yaml": "on: push\n",
		"values.yaml":               "kind: DaemonSet\n",
		"kubeconfig.yaml":           "apiVersion: v1\nkind: Config\n",
		"tsconfig.json":             "{\n// a comment\n\"a\": [}",
		"README.md":                 configMap("not-read"),
	})
	sources := load(t, options, ".", "a.yaml")
	wantLines(t, sources.Objects, "a.yaml:2 ConfigMap a", "a.yaml:8 Invalid YAML", "a.yaml:10 This document has no `kind`", "a.yaml:12 ConfigMap b",
		"déjà vu/list.YML:4 Secret c", "déjà vu/list.YML:5 This is not a Kubernetes object", "nearly.yaml:1 This document has no valid `apiVersion`", "typed.json:1 Service d")
	wantLeftOut(t, sources, "not-manifest .github/workflows/ci.yaml, not-manifest kubeconfig.yaml, not-manifest tsconfig.json, not-manifest values.yaml")
	wantLines(t, load(t, options, "values.yaml").Objects, "values.yaml:1 This document has no valid `apiVersion`")
	wantLines(t, load(t, options, "**/*.json").Objects, "typed.json:1 Service d")
	if _, err := Load([]string{"a.yaml", "*.nope"}, options); err == nil {
		t.Error("a glob that matches nothing was accepted")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := configMap("a") + "data:\n  text: |\n    é\n    two\n---\n" + configMap("b")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"CRLF": windows, "CR": strings.ReplaceAll(clean, "\n", "\r"), "BOM": "\ufeff" + clean, "UTF-16": powerShell, "no last newline": strings.TrimSpace(clean), "trailing": clean + "--- \n# end\n...\n"} {
		objects := load(t, folder(t, map[string]string{"k.yaml": text}), ".").Objects
		wantLines(t, objects, "k.yaml:1 ConfigMap a", "k.yaml:10 ConfigMap b")
		if got := fmt.Sprint(objects[0].Manifest.Object["data"]); got != "map[text:é\ntwo\n]" {
			t.Errorf("%s gives %q", name, got)
		}
	}
}

func TestKustomize(t *testing.T) {
	options := folder(t, map[string]string{
		"base/kustomization.yaml":      "resources: [maps.yaml]",
		"base/maps.yaml":               configMap("one") + "---\n" + configMap("two"),
		"prod/kustomization.yaml":      "resources: [../base]\nnamePrefix: p-\ncomponents: [../part]\nconfigMapGenerator: [{name: made, options: {disableNameSuffixHash: true}, literals: ['url=https://example.com']}]",
		"part/kustomization.yaml":      "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: [{path: patch.yaml}]",
		"part/patch.yaml":              configMap("one") + "data: {a: b}",
		"remote/kustomization.yaml":    "resources: ['https://127.0.0.1:1/org/repo//path']",
		"with-exec/kustomization.yaml": "generators: [run.yaml]",
		"with-exec/run.yaml":           "apiVersion: example.com/v1\nkind: Run\nmetadata:\n  name: run\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: ./absent}'",
	})
	objects := load(t, options, ".").Objects
	wantLines(t, objects, "prod/kustomization.yaml:0 ConfigMap p-made", "base/maps.yaml:1 ConfigMap p-one", "base/maps.yaml:6 ConfigMap p-two",
		"remote:0 Kustomize cannot build it: remote/kustomization.yaml refers to a remote resource", "with-exec/kustomization.yaml:0 Kustomize cannot build it")
	if named := load(t, options, "base", "prod"); len(named.Objects) != 5 || fmt.Sprint(load(t, options, ".").Bases) != "[base]" {
		t.Errorf("a base that is named is built too, and one that is not is listed; got:\n%s", describe(named.Objects))
	}
	if annotations := objects[1].Manifest.GetAnnotations(); annotations != nil {
		t.Errorf("our origin annotation is left: %v", annotations)
	}
}

func TestKustomizationsThatIncludeEachOther(t *testing.T) {
	options := folder(t, map[string]string{"a/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../a]"})
	wantLines(t, load(t, options, ".").Objects, "a/kustomization.yaml:0 Kustomize cannot build it", "b/kustomization.yaml:0 Kustomize cannot build it")
}

func TestChart(t *testing.T) {
	const chart = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	options := folder(t, map[string]string{
		"web/Chart.yaml":           chart,
		"web/templates/NOTES.txt":  "not: [yaml",
		"web/templates/fixed.yaml": configMap("{{ .Values.name }}-r{{ .Release.Revision }}") + "---\n" + configMap("fixed"),
		"web/templates/twice.yaml": configMap("first") + "  name: last",
		"web/crds/crd.yaml":        configMap("crd"),
		"prod.yaml":                "name: from-file",
		"needy/Chart.yaml":         chart + "dependencies: [{name: db, version: 1.0.0}]",
	})
	options.Values, options.Assignments.Set = []string{"prod.yaml"}, []string{"name=from-set"}
	objects := load(t, options, "web/**/*.yaml").Charts[0].Render(t.Context(), model.Installation{Release: "web", Revision: 3}).Objects
	wantLines(t, objects, "web/crds/crd.yaml:1 ConfigMap crd", "web/templates/fixed.yaml:0 ConfigMap from-set-r4", "web/templates/fixed.yaml:6 ConfigMap fixed", "web/templates/twice.yaml:1 ConfigMap last")
	if _, err := Load([]string{"needy"}, options); err == nil || !strings.Contains(err.Error(), "helm dependency build") {
		t.Errorf("a missing dependency gives %v", err)
	}
}
