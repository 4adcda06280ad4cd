package coverage

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  key: %s\n", name, value)
}

func checkout(t *testing.T, layers ...map[string]string) string {
	t.Helper()
	dir, files := t.TempDir(), fstest.MapFS{}
	for _, layer := range layers {
		for name, text := range layer {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	maps.DeleteFunc(files, func(_ string, file *fstest.MapFile) bool { return len(file.Data) == 0 })
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestUnreadEdits(t *testing.T) {
	base := map[string]string{
		"base/kustomization.yaml":    "resources: [web.yaml]\n",
		"base/web.yaml":              configMap("web", "old"),
		"staging/kustomization.yaml": "resources: [../base, own.yaml]\n",
		"staging/own.yaml":           configMap("own", "old"),
		"prod/kustomization.yaml":    "resources: [../base]\n",
		"jobs/job.yaml":              configMap("job", "old"),
		"examples/sample.yaml":       configMap("sample", "old"),
	}
	for name, test := range map[string]struct{ file, text, want string }{
		"a file that is read":      {"staging/own.yaml", configMap("own", "new"), ""},
		"one that is not":          {"jobs/job.yaml", configMap("job", "new"), "EditUnread jobs/job.yaml"},
		"its deletion":             {"jobs/job.yaml", "", "EditUnread jobs/job.yaml"},
		"a comment in it":          {"jobs/job.yaml", "# a comment\n" + configMap("job", "old"), ""},
		"one that is not listed":   {"staging/new.yaml", configMap("new", "new"), "EditUnread staging/new.yaml"},
		"a sample":                 {"examples/sample.yaml", configMap("sample", "new"), ""},
		"source code":              {"main.go", "package main\n", ""},
		"the base of two overlays": {"base/web.yaml", configMap("web", "new"), "OtherEnvironment prod/kustomization.yaml"},
		"a comment in that base":   {"base/web.yaml", "# a comment\n" + configMap("web", "old"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(checkout(t, base, map[string]string{test.file: test.text}))
			reading := render.Options{Cache: &render.Cache{}}
			root := discover.Root{File: &config.File{}, Reading: reading}
			root.Name, root.Paths = "staging", []string{"staging"}
			before := root
			before.Reading.Dir = checkout(t, base)
			root.Base = &before
			search := &discover.Search{
				Roots: []discover.Root{root}, Base: &discover.Base{Reading: before.Reading},
				Clusters: &cluster.Pool{Options: cluster.Options{Status: func(string) {}}},
			}
			search.Clusters.Targets = map[string]cluster.Address{"": {Mode: cluster.Embedded}}
			found, err := search.Find(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			units := seq.Map(found, func(each discover.Found) Unit { return Unit{Found: each} })
			got := seq.Map(Run{search}.UnreadEdits(t.Context(), units), func(gap message.Omission) string {
				return fmt.Sprint(gap.Reason.Code, " ", gap.File)
			})
			if strings.Join(got, ", ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAlters(t *testing.T) {
	specOf := func(manifests ...string) model.Spec {
		file := render.Written{Text: strings.Join(manifests, "---\n")}
		return model.Spec{Rendering: model.Rendering{Objects: render.Options{Cache: &render.Cache{}}.Documents(file)}}
	}
	spec := specOf(configMap("same", "old"), configMap("edited", "new"), configMap("added", "new"))
	spec.Before = new(specOf(configMap("removed", "old"), configMap("edited", "old"), configMap("same", "old")))
	unit := Unit{Found: discover.Found{Spec: spec}}
	for name, want := range map[string]bool{"same": false, "absent": false, "edited": true, "added": true, "removed": true} {
		if got := unit.Alters("ConfigMap", name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
