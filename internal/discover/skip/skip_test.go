package skip

import (
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestCompare(t *testing.T) {
	skipped := model.Comparison{Status: model.Unchanged, Skipped: true}
	checked := func(status model.Status) model.Comparison { return model.Comparison{Status: status} }
	edited, affected, other := checked(model.Edited), checked(model.Affected), DigestOf("other")
	for name, each := range map[string]struct {
		change func(u *Unit)
		want   model.Comparison
	}{
		"all equal":               {func(*Unit) {}, skipped},
		"no base":                 {func(u *Unit) { u.HasBase = false }, checked(model.NoBase)},
		"new":                     {func(u *Unit) { u.Base = Digests{} }, edited},
		"another declaration":     {func(u *Unit) { u.Head.Declaration = other }, edited},
		"other inputs":            {func(u *Unit) { u.Head.Inputs = other }, edited},
		"other output":            {func(u *Unit) { u.Head.Output = other }, edited},
		"unknown inputs":          {func(u *Unit) { u.Head.Inputs = Digest{} }, edited},
		"unknown in both commits": {func(u *Unit) { u.Head.Output, u.Base.Output = Digest{}, Digest{} }, edited},
		"fed by a flag":           {func(u *Unit) { u.TakesFlagValues = true }, edited},
		"may read more":           {func(u *Unit) { u.MayReadMore = true }, affected},
		"applied on every commit": {func(u *Unit) { u.Reapplied = true }, affected},
		"under an edited CRD":     {func(u *Unit) { u.Governed = true }, affected},
		"edited and reapplied":    {func(u *Unit) { u.Head.Output, u.Reapplied = other, true }, edited},
		"awaited":                 {func(u *Unit) { u.Awaited = true }, checked(model.Unchanged)},
		"under an edited config":  {func(u *Unit) { u.ConfigEdited = true }, checked(model.Unchanged)},
	} {
		same := Digests{Declaration: DigestOf("declaration"), Inputs: DigestOf("inputs"), Output: DigestOf("output")}
		unit := Unit{HasBase: true, Head: same, Base: same}
		each.change(&unit)
		if got := unit.Compare(); got != each.want {
			t.Errorf("%s: got %+v, want %+v", name, got, each.want)
		}
	}
}

func TestDigestOfObjects(t *testing.T) {
	const a, b = "{apiVersion: v1, kind: A, metadata: {name: a}}\n", "{apiVersion: v1, kind: B, metadata: {name: b}}\n"
	digest := func(text string) Digest {
		return DigestOfObjects(render.Options{Cache: &render.Cache{}}.Documents(render.Written{Text: text}))
	}
	for text, want := range map[string]bool{
		"# A comment.\n" + a + "---\n" + b: true,
		b + "---\n" + a:                    true,
		a:                                  false,
		a + "---\n" + a:                    false,
		a + "---\n" + b + "---\n" + b:      false,
		a + "---\n{":                       false,
	} {
		if got := digest(text).equals(digest(a + "---\n" + b)); got != want {
			t.Errorf("%q: got %t, want %t", text, got, want)
		}
	}
	if failed := DigestOfObjects([]model.Object{{}}); failed.equals(failed) {
		t.Error("the output of a render that failed is known")
	}
}

func TestDigestOf(t *testing.T) {
	type hidden struct{ value *string }
	for name, each := range map[string]struct {
		first, second any
		want          bool
	}{
		"equal behind pointers": {hidden{new("a")}, hidden{new("a")}, true},
		"an unexported field":   {hidden{new("a")}, hidden{new("b")}, false},
		"a map in any order":    {map[string]int{"a": 1, "b": 2}, map[string]int{"b": 2, "a": 1}, true},
		"where a text ends":     {[]string{"a b", "c"}, []string{"a", "b c"}, false},
		"a number and a text":   {1, "1", false},
	} {
		if got := DigestOf(each.first).equals(DigestOf(each.second)); got != each.want {
			t.Errorf("%s: got %t, want %t", name, got, each.want)
		}
	}
}
