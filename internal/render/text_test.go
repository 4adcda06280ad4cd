package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// An item is looked into by itself, and must give the edits that its whole List would.
func TestEditsInAList(t *testing.T) {
	const head = "apiVersion: v1\nkind: List\nitems:\n"
	block := func(name, more string) string {
		return "- apiVersion: v1\n  kind: Pod\n  metadata: {name: " + name + "}\n  spec:\n«    a: 1\n»    b: |\n      - text\n" + more
	}
	flow := func(name string) string {
		return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "` + name + `"}, "spec": {«"a": 1, »"b": "é}"}}`
	}
	for name, marked := range map[string]string{
		"blocks":              head + block("a", "# between\n\n") + block("b", "") + "metadata: {}\n",
		"CRLF":                strings.ReplaceAll(head+block("a", "")+block("b", ""), "\n", "\r\n"),
		"a dash on its line":  head + strings.Replace(block("a", ""), "- ", "-\n  ", 1) + block("b", ""),
		"flow items":          head + "  - " + flow("a") + " # note\n  - " + flow("b") + "\n",
		"one line of JSON":    `{"apiVersion": "v1", "kind": "List", "items": [` + flow("é") + ", " + flow("b") + "]}",
		"a later document":    configMap("first") + "---\n" + head + block("a", ""),
		"a List in a List":    head + "- apiVersion: v1\n  kind: List\n  items: [" + flow("a") + ", " + flow("b") + "]\n",
		"a shared anchor":     head + block("a", "    c: &c {d: 1}\n") + block("b", "    c: *c\n") + block("c", "    <<: *c\n"),
		"an item's own alias": head + block("a", "    c: &c {d: 1}\n    e: *c\n"),
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		var spans []yamledit.Span
		for _, object := range load(t, folder(t, map[string]string{"k.yaml": text}), ".").Objects {
			path := fields.Named("spec", "a")
			for _, edit := range TextOf(object).Edits([]fields.Path{path}) {
				spans = append(spans, yamledit.Span{Start: edit.Offset, End: edit.Offset + edit.Length})
				if got, want := TextOf(object).LineOf(path), strings.Count(text[:edit.Offset], "\n")+1; got != want {
					t.Errorf("%s: the field is on line %d, not %d", name, want, got)
				}
			}
		}
		if got, want := yamledit.Cut(text, spans), regexp.MustCompile(`(?s)«.*?»`).ReplaceAllString(marked, ""); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestFieldThatItemsShareIsNotEdited(t *testing.T) {
	const list = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: &s {a: 1, b: 2}}\n- {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: *s}\n"
	for _, object := range load(t, folder(t, map[string]string{"k.yaml": list}), ".").Objects {
		if edits := TextOf(object).Edits([]fields.Path{fields.Named("spec", "a")}); edits != nil {
			t.Errorf("%s gets the edits %v", object.Manifest.GetName(), edits)
		}
	}
}

func TestItemDoesNotCarryItsWholeList(t *testing.T) {
	list := "apiVersion: v1\nkind: List\nitems:\n" + strings.Repeat("- apiVersion: v1\n  kind: Pod\n  metadata: {name: a}\n", 50)
	for _, object := range load(t, folder(t, map[string]string{"k.yaml": list}), ".").Objects {
		if lines := strings.Count(object.Source.Text, "\n"); lines != 3 {
			t.Fatalf("each look into an item would parse %d lines", lines)
		}
	}
}
