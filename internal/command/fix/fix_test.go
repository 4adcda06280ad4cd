package fix

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const manifest = "name: é\nreplicas: 2\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cedesIn is what a check leaves that has read the manifest in each file, and cedes its second line.
func cedesIn(files ...string) (*api.Result, *render.Cache) {
	result, cache := &api.Result{}, &render.Cache{}
	for _, file := range files {
		cache.Remember(file, manifest)
		result.Objects = append(result.Objects, api.ObjectResult{
			File: file, Edits: []api.Edit{{Offset: len("name: é\n"), Length: len("replicas: 2\n")}},
		})
	}
	return result, cache
}

func expectContent(t *testing.T, file, want string) {
	t.Helper()
	if got, err := os.ReadFile(file); err != nil || string(got) != want {
		t.Errorf("%s has %q, want %q: %v", file, got, want, err)
	}
}

func TestAFileKeepsItsEncoding(t *testing.T) {
	utf16 := func(mark string, spell func(character byte) []byte) func(string) string {
		return func(text string) string {
			encoded := []byte(mark)
			for _, character := range text {
				encoded = append(encoded, spell(byte(character))...)
			}
			return string(encoded)
		}
	}
	for name, encode := range map[string]func(string) string{
		"UTF-8":             func(text string) string { return text },
		"UTF-8 with a mark": func(text string) string { return "\xef\xbb\xbf" + text },
		"UTF-16LE":          utf16("\xff\xfe", func(character byte) []byte { return []byte{character, 0} }),
		"UTF-16BE":          utf16("\xfe\xff", func(character byte) []byte { return []byte{0, character} }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile("web.yaml", []byte(encode(manifest)), 0o600))
			prepared, err := Prepare(cedesIn("web.yaml"))
			must(t, err)
			expectContent(t, "web.yaml", encode(manifest))
			must(t, prepared.Save())
			expectContent(t, "web.yaml", encode("name: é\n"))
		})
	}
}

func TestALinkStaysALink(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("web.yaml", []byte(manifest), 0o600), os.Symlink("web.yaml", "link.yaml")))
	prepared, err := Prepare(cedesIn("link.yaml", "web.yaml"))
	must(t, err)
	must(t, prepared.Save())
	expectContent(t, "web.yaml", "name: é\n")
	if target, err := os.Readlink("link.yaml"); target != "web.yaml" || prepared.Files() != 1 {
		t.Errorf("the link leads to %q, and %d files are counted: %v", target, prepared.Files(), err)
	}
}

func TestOneChangedFileLeavesAllAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("a.yaml", []byte(manifest), 0o600), os.WriteFile("b.yaml", []byte(manifest), 0o600)))
	result, cache := cedesIn("a.yaml", "b.yaml")
	prepared, err := Prepare(result, cache)
	must(t, err)
	const edited = "# a person's edit\n" + manifest
	must(t, os.WriteFile("b.yaml", []byte(edited), 0o600))

	_, prepareErr := Prepare(result, cache)
	for _, err := range []error{prepareErr, prepared.Save()} {
		if !strings.Contains(fmt.Sprint(err), "b.yaml changed during the check") {
			t.Errorf("got %v", err)
		}
	}
	expectContent(t, "a.yaml", manifest)
	expectContent(t, "b.yaml", edited)
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("the folder has %v", entries)
	}
}
