package lab

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func TestPack(t *testing.T) {
	archive, err := Pack(fstest.MapFS{"Chart.yaml": {Data: []byte("name: web")}, "templates/empty.yaml": {}}, "web")
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	got, entries := map[string]string{}, tar.NewReader(unzipped)
	for header, err := entries.Next(); !errors.Is(err, io.EOF); header, err = entries.Next() {
		content, readErr := io.ReadAll(entries)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		got[header.Name] = string(content)
	}
	if want := map[string]string{"web/Chart.yaml": "name: web", "web/templates/empty.yaml": ""}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStandInCRD(t *testing.T) {
	want := []kube.Resource{{Group: "example.com", Version: "v2", Kind: "Widget", Plural: "widgets", Namespaced: true}}
	for _, hasStatus := range []bool{false, true} {
		crd := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(StandInCRD("example.com/v2/Widget/widgets", hasStatus)), &crd.Object); err != nil {
			t.Fatal(err)
		}
		if got := kube.Defined(crd); !slices.Equal(got, want) || crd.GetName() != "widgets.example.com" {
			t.Fatalf("%s defines %v, want %v", crd.GetName(), got, want)
		}
		version := fields.Or[[]any](crd.Object, nil, "spec", "versions")[0]
		if got := fields.Has(version, fields.Named("subresources", "status")); got != hasStatus {
			t.Errorf("it has a status: %t, want %t", got, hasStatus)
		}
	}
}

// outcome records how a test would have ended.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Fatalf(string, ...any) { o.ended = cmp.Or(o.ended, "fails") }
func (o *outcome) Skipf(string, ...any)  { o.ended = cmp.Or(o.ended, "skips") }

func TestAMissingProgramIsNoSkipWhereToolsAreRequired(t *testing.T) {
	for name, test := range map[string]struct{ script, required, want string }{
		"Helm 4":           {"echo v4.2.0", "1", ""},
		"Helm 3":           {"echo v3.19.0", "", "skips"},
		"Helm 3, required": {"echo v3.19.0", "1", "fails"},
		"one that fails":   {"echo v4.2.0; exit 1", "", "skips"},
		"none":             {"", "", "skips"},
		"none, required":   {"", "1", "fails"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			t.Setenv("E2E_REQUIRE_TOOLS", test.required)
			if test.script != "" {
				if err := os.WriteFile(filepath.Join(dir, "helm"), []byte("#!/bin/sh\n"+test.script), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			got := &outcome{TB: t}
			NeedHelm(got)
			if got.ended != test.want {
				t.Errorf("got %q, want %q", got.ended, test.want)
			}
		})
	}
}
