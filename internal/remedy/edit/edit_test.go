package edit

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 2\n  paused: true\n"

func TestWhereAnOverlayCedesItsReplicas(t *testing.T) {
	const (
		overlay = "prod/kustomization.yaml"
		counted = "replicas:\n  - name: web\n    count: 5\n"
	)
	unscaled := strings.Replace(deployment, "  replicas: 2\n", "", 1)
	for name, test := range map[string]struct {
		kustomization, resource, manifest string
		// shared is a file that another target reads too.
		shared string
		// edited is the one file that changes, and patches is set if it gets a patch.
		edited  string
		patches bool
	}{
		"its own resource":          {"resources: [web.yaml]\n", "prod/web.yaml", deployment, "", "prod/web.yaml", false},
		"one that another reads":    {"resources: [web.yaml]\n", "prod/web.yaml", deployment, "prod/web.yaml", overlay, true},
		"a base's resource":         {"resources: [../base]\n", "base/web.yaml", deployment, "", overlay, true},
		"its own count":             {"resources: [../base]\n" + counted, "base/web.yaml", unscaled, "", overlay, false},
		"its count over the base's": {"resources: [../base]\n" + counted, "base/web.yaml", deployment, "", overlay, true},
		"an overlay that is shared": {"resources: [../base]\n", "base/web.yaml", deployment, overlay, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			files := fstest.MapFS{
				overlay:                   {Data: []byte(test.kustomization)},
				test.resource:             {Data: []byte(test.manifest)},
				"base/kustomization.yaml": {Data: []byte("resources: [web.yaml]\n")},
			}
			if err := os.CopyFS(".", files); err != nil {
				t.Fatal(err)
			}
			rewrites := rewritesFor(t, "prod", test.shared)
			edited := map[string]string{}
			for _, each := range slices.Backward(rewrites) {
				text := cmp.Or(edited[each.File], string(files[each.File].Data))
				edited[each.File] = text[:each.Offset] + each.Text + text[each.Offset+each.Length:]
			}
			if got := strings.Join(slices.Collect(maps.Keys(edited)), " "); got != test.edited {
				t.Fatalf("it edits %q, want %q", edited, test.edited)
			}
			if got := strings.Contains(edited[test.edited], "patches:"); got != test.patches {
				t.Errorf("it has a patch: %t, in\n%s", got, edited[test.edited])
			}
			for name, file := range files {
				if got, _ := os.ReadFile(name); !bytes.Equal(got, file.Data) {
					t.Errorf("advice has changed %s", name)
				}
			}
			if test.edited == "" {
				return
			}
			if err := os.WriteFile(test.edited, []byte(edited[test.edited]), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := fields.JSON(built(t, "prod").Manifest.Object["spec"]); got != `{"paused":true}` {
				t.Errorf("after the edit, the spec is %s", got)
			}
		})
	}
}

func built(t *testing.T, folder string) model.Object {
	t.Helper()
	sources, err := render.Load([]string{folder}, render.Options{})
	if err != nil || len(model.Manifests(sources.Objects)) != 1 {
		t.Fatalf("got %+v and %v", sources, err)
	}
	return sources.Objects[0]
}

// rewritesFor cedes the replicas of the folder's one object.
func rewritesFor(t *testing.T, folder, shared string) []api.Rewrite {
	t.Helper()
	repository := Repository{Options: render.Options{Cache: &render.Cache{}}, Readers: func() discover.Readers {
		return discover.Readers{All: map[discover.FileID][]string{discover.Identify(shared): {"another"}}}
	}}
	conflict := &finding.Finding{Sort: finding.SortConflict, Code: string(api.EffectBlocks)}
	run := finding.Run{
		Objects: []finding.Object{{Findings: []*finding.Finding{conflict}}},
		Advice:  map[*finding.Finding]finding.Advice{conflict: {Decision: api.DecisionCede}},
	}
	need := &Need{
		Cede: &Cede{Object: built(t, folder), Paths: []fields.Path{fields.Replicas}, Omittable: true},
		Unit: &model.Unit{Spec: model.Spec{Name: folder, Deployer: "kubectl"}},
	}
	return repository.Advise(t.Context(), run, map[int]*Need{0: need})[conflict].Edits.Elsewhere
}

func TestAdditions(t *testing.T) {
	content := decode("spec: {ignore: [a], values: {tag: 1}}")
	for added, want := range map[string]string{
		"spec: {values: {tag: 2}}":    "[{op: add, path: /spec/values/tag, value: 2}]",
		"spec: {ignore: [b]}":         "[{op: add, path: /spec/ignore/-, value: b}]",
		"spec: {ignore: [a]}":         "null",
		"spec: {drift: {mode: warn}}": "[{op: add, path: /spec/drift, value: {mode: warn}}]",
		"spec: {a/b~c: 1}":            "[{op: add, path: /spec/a~1b~0c, value: 1}]",
	} {
		if got := asYAML(additions(content, decode(added), "")); got != asYAML(decode("patch: " + want)["patch"]) {
			t.Errorf("%s: got\n%s\nwant %s", added, got, want)
		}
	}
}
