package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func wantLeftOut(t *testing.T, sources *Sources, want string) {
	t.Helper()
	got := seq.Map(sources.FileUse.Unused, func(file model.UnusedFile) string { return fmt.Sprint(file.Cause, " ", file.File) })
	if strings.Join(got, ", ") != want {
		t.Errorf("left out %q, want %q", got, want)
	}
}

const (
	application = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	component   = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
)

func TestNoManifestVanishes(t *testing.T) {
	manifest := configMap("a")
	for name, each := range map[string]struct {
		files map[string]string
		want  string
	}{
		"below a kustomization": {
			map[string]string{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": manifest, "web/b.yaml": manifest, "web/c.json": `{"apiVersion": "v1", "kind": "Pod"}`, "values.yaml": "a: b"},
			"unread k/web/b.yaml, unread k/web/c.json",
		},
		"a kustomization and a chart below one": {
			map[string]string{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": manifest, "web/Kustomization": "configMapGenerator: [{name: a}]", "db/Chart.yaml": application},
			"unread k/db/Chart.yaml, unread k/web/Kustomization",
		},
		"all read, as resources, a patch and data": {
			map[string]string{
				"kustomization.yaml":     "resources: [web]\npatches: [{path: p.yaml}]\nconfigMapGenerator: [{name: b, files: [d.yaml]}]",
				"web/kustomization.yaml": "resources: [a.yaml]", "web/a.yaml": manifest, "p.yaml": manifest, "d.yaml": manifest,
			}, "",
		},
		"a stray Kustomization": {map[string]string{"Kustomization": "configMapGenerator: [{name: b}]", "a.yaml": manifest}, "unread k/a.yaml"},
		"a component that nothing includes": {
			map[string]string{"Kustomization": component + "resources: [a.yaml]", "a.yaml": manifest, "b.yaml": manifest}, "unread k/Kustomization, unread k/a.yaml, unread k/b.yaml",
		},
		"a component that is included": {
			map[string]string{"part/kustomization.yaml": component + "resources: [a.yaml]", "part/a.yaml": manifest, "prod/kustomization.yaml": "components: [../part]"}, "",
		},
		"a stray Chart.yaml": {map[string]string{"Chart.yaml": application, "a.yaml": manifest, "templates/b.yaml": manifest, "crds/c.yaml": manifest}, "unread k/a.yaml"},
		"a library chart": {
			map[string]string{"Chart.yaml": application + "type: library", "a.yaml": manifest, "templates/b.yaml": manifest, "templates/_c.yaml": manifest}, "unread k/a.yaml, unread k/templates/b.yaml",
		},
		"a file that a template includes": {map[string]string{"Chart.yaml": application, "files/a.yaml": manifest, "templates/a.yaml": `{{ .Files.Get "files/a.yaml" }}`}, ""},
		"Jsonnet":                         {map[string]string{"app.jsonnet": "{}"}, "unread k/app.jsonnet"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"ok.yaml": configMap("ok")}
			for file, text := range each.files {
				files["k/"+file] = text
			}
			wantLeftOut(t, load(t, folder(t, files), "."), each.want)
		})
	}
}

func TestFileThatIsAlsoNamedIsNotLeftOut(t *testing.T) {
	options := folder(t, map[string]string{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("a"), "web/b.yaml": configMap("b")})
	sources := load(t, options, ".", "web")
	wantLines(t, sources.Objects, "a.yaml:1 ConfigMap a", "web/b.yaml:1 ConfigMap b")
	wantLeftOut(t, sources, "")
}

func TestListThatHidesItsItems(t *testing.T) {
	const list, item, refused = "apiVersion: v1\nkind: List\n", "{apiVersion: v1, kind: Pod, metadata: {name: a}}", "k.yaml:1 This List has no list under `items`"
	for body, want := range map[string]string{
		"items: [" + item + "]":             "k.yaml:3 Pod a",
		"items: []\nmetadata: {}":           "",
		"items:":                            "",
		"Items: [" + item + "]":             refused,
		"items: " + item:                    refused,
		"items: []\nitem: [" + item + "]":   refused,
		"metadata: {items: [" + item + "]}": refused,
		"items: [{apiVersion: v1, kind: List, itmes: [" + item + "]}]": "k.yaml:3 This List has no list",
	} {
		options := folder(t, map[string]string{"k.yaml": list + body})
		options.MayBeEmpty = true
		if got := describe(load(t, options, ".").Objects); !strings.HasPrefix(got, want) || (want == "" && got != "") {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}
