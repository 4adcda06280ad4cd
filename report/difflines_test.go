package report

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestLinesOfAChangedField(t *testing.T) {
	changed := func(field string, before, after any) api.FieldDiff {
		return api.FieldDiff{Field: field, Type: api.DiffChanged, Before: before, After: after}
	}
	for want, diff := range map[string]api.FieldDiff{
		"- containers[app].tty: false|+ containers[app].tty: true": changed(`.spec.template.spec.containers[name="app"].tty`, false, true),
		`- a: 1|+ a: "1"`:                    changed(".a", 1, "1"),
		"! a: changes (hidden)":              {Field: ".a", Type: api.DiffChanged, Hidden: true},
		"  a:|    …|    2|    3|-   4|+   5": changed(".a", "0\n1\n2\n3\n4\n", "0\n1\n2\n3\n5\n"),
		`  a:|    1|-   2\n|+   2`:           changed(".a", "1\n2\n", "1\n2"),
		`  a:|-   1\r\n|+   1\n|    2`:       changed(".a", "1\r\n2", "1\n2"),
	} {
		if got := strings.Join(linesOf(diff), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := linesOf(changed(".a\nb", 1, 2)); strings.Contains(got[0], "\n") {
		t.Errorf("a key breaks its line: %q", got)
	}
}
