package yamledit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func TestSplitKeepsLines(t *testing.T) {
	for text, want := range map[string]string{
		"# top\n---\n\na: 1\n--- # next\n# only this\n---\r\nb: |\r\n  ---\r\n": "[4 8]",
		"{\"a\": 1}\n\n{\"b\":\n2} {}":                                          "[1 3 4]",
		"{a: 1}\n---\n{b: 2}":                                                   "[1 3]",
	} {
		var lines []int
		for _, each := range Split(text) {
			lines = append(lines, each.FirstLine())
			if !strings.HasPrefix(text[each.Offset:], each.Text) {
				t.Errorf("%q is not at its offset", each.Text)
			}
		}
		if fmt.Sprint(lines) != want {
			t.Errorf("%q has documents at %v, want %s", text, lines, want)
		}
	}
}

func TestDecodeAsKubectlDoes(t *testing.T) {
	for text, want := range map[string]string{
		"{a: yes, b: 'on', c: 010, d: 1e3, e: 2026-01-02, 5: x}":      `map[string]interface {}{"5":"x", "a":true, "b":"on", "c":8, "d":1000, "e":"2026-01-02"}`,
		"base: &b {x: 1}\nuse: {<<: *b, x: 2}":                        `map[string]interface {}{"base":map[string]interface {}{"x":1}, "use":map[string]interface {}{"x":2}}`,
		"{\n\t\"a\": \"\\/\\ud83d\\ude00\", \"b\": 9007199254740993}": `map[string]interface {}{"a":"/😀", "b":9007199254740993}`,
	} {
		if value, err := Split(text)[0].Decode(); err != nil || fmt.Sprintf("%#v", value) != want {
			t.Errorf("%q gives %#v, %v", text, value, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for level := 1; level < 40; level++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", level, level-1)
	}
	for text, want := range map[string]string{
		"a: 1\nb:\n  c: 1\n  c: 2":                    "line 5: the key `c` is already set on line 4",
		"{\"a\": 1,\n\"a\": 2}":                       "line 3: the key `a` is already set",
		"a: 1\nb:\n\tc: 1":                            "line 4: this line has a tab",
		"a: 1\nb:\u00a01\nc: 1":                       "line 3: this line has a tab or a no-break space",
		"a:\n  b: 1\n c: 2\nd: 3":                     "line 4: invalid YAML",
		"a: 1\nb: {{ .Values.b }}":                    "line 3: this is an unrendered template",
		"a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}": "line 3: this is an unrendered template",
		"a: 1\nb: *password":                          "line 3: a value starts with `*`",
		"a: .inf":                                     "line 2: a value is `.inf`",
		"a: caf\xe9":                                  "Save the file as UTF-8",
		"--- a: 1":                                    "line 2: text follows the `---`",
		"a: &a [*a]":                                  "aliases expand past the limit",
		laughs:                                        "aliases expand past the limit",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]": "aliases expand past the limit",
		"a: " + strings.Repeat("[", 20_000):                                                 "nested deeper than the limit",
	} {
		if _, err := Split("---\n" + text)[0].Decode(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %s", text, err, want)
		}
	}
	if _, err := Read(strings.NewReader(strings.Repeat("x", 2<<20)), 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MB") {
		t.Errorf("an oversized input gives %v", err)
	}
}

// remove deletes the printed fields. It reports false if the editor declines.
func remove(text string, printed ...string) (string, bool) {
	whole := Document{Text: text, Line: 1}
	value, _ := whole.Decode()
	object, _ := value.(map[string]any)
	var paths []fields.Path
	for _, each := range printed {
		paths = append(paths, fields.Locate(each, object)...)
	}
	_, positions := fields.Without(object, paths)
	spans := whole.Parse().Deletions(positions)
	return Cut(text, spans), spans != nil
}

var edits = []struct{ before, fields, after string }{
	{"a:\n  # why\n  b: 1 # note\n\n  # about c\n  c: 2\n", ".a.b", "a:\n  # why\n\n  # about c\n  c: 2\n"},
	{"a: 1\r\nb: 2\r\nc: 3", ".b", "a: 1\r\nc: 3"},
	{"a: 1\nb: 2", ".b", "a: 1\n"},
	{"a: |\n  one\n\n  # text\nb: 2\n", ".a", "b: 2\n"},
	{"a:\n- 1\n# between\n- 2\nb: 2\n", ".a", "b: 2\n"},
	{"k: 1\ndata:\n  x: 1\n  z: 2\n", ".data.x .data.z", "k: 1\n"},
	{"l:\n  - é: 1\n    name: a\n", ".l[0].é", "l:\n  - name: a\n"},
	{"l:\n- name: a\n  v: 1\n- name: b\n", `.l[name="a"]`, "l:\n- name: b\n"},
	{"é: {a: 'x,''}', b: [1, {c: 2}], c: 3} # end\n", ".é.b", "é: {a: 'x,''}', c: 3} # end\n"},
	{"m: { a: 1, b: 2, c: 3 }\n", ".m.b .m.c", "m: { a: 1 }\n"},
	{"{\n  \"a\": 1,\n  \"b\": \"\\\"}\",\n  \"c\": 3\n}\n", ".b", "{\n  \"a\": 1,\n  \"c\": 3\n}\n"},
	{"{\n  \"a\": 1,\n  \"b\": {\n    \"c\": 2\n  }\n}\n", ".b", "{\n  \"a\": 1\n}\n"},
	{`{"a":"\/\ud83d\ude00\\","b":2}`, ".b", `{"a":"\/\ud83d\ude00\\"}`},
	{`{"a":1,"b":2}`, ".a", `{"b":2}`},
}

func TestDeletionsLeaveEveryOtherByte(t *testing.T) {
	for _, each := range edits {
		if got, ok := remove(each.before, strings.Fields(each.fields)...); !ok || got != each.after {
			t.Errorf("%q less %s is %q, want %q", each.before, each.fields, got, each.after)
		}
	}
	for text, field := range map[string]string{"a: &s {x: 1, z: 2}\nb: *s\n": ".a.x", "a: &s {x: 1}\nb: {<<: *s, z: 2}\n": ".b.x", "a: &n 1\nb: *n\n": ".a"} {
		if got, ok := remove(text, field); ok {
			t.Errorf("%s is shared by an anchor, yet %q became %q", field, text, got)
		}
	}
}

// An edit that is made at all removes the field and nothing else, and keeps JSON valid.
func FuzzDeletions(f *testing.F) {
	for _, each := range edits {
		f.Add(each.before, strings.Fields(each.fields)[0])
	}
	f.Fuzz(func(t *testing.T, text, field string) {
		edited, ok := remove(text, field)
		if !ok {
			return
		}
		before, _ := Document{Text: text}.Decode()
		want, _ := fields.Without(before.(map[string]any), fields.Locate(field, before))
		if got, err := (Document{Text: edited}).Decode(); err != nil || !fields.Equal(got, want) {
			t.Errorf("%q less %s is %q", text, field, edited)
		}
		if json.Valid([]byte(text)) && !json.Valid([]byte(edited)) {
			t.Errorf("%q less %s is %q, which is no longer JSON", text, field, edited)
		}
	})
}
