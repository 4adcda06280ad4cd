package phrase

import (
	"strings"
	"testing"
)

func TestList(t *testing.T) {
	for names, want := range map[string]string{
		"":            "",
		"a":           "a",
		"a b":         "a and b",
		"a b c d":     "a, b, c and d",
		"a b c d e":   "a, b, c and 2 more",
		"a b c d e f": "a, b, c and 3 more",
	} {
		if got := List(strings.Fields(names)); got != want {
			t.Errorf("%q: got %q, want %q", names, got, want)
		}
	}
}

func TestCount(t *testing.T) {
	for number, want := range []string{"0 conflicts", "1 conflict", "2 conflicts"} {
		if got := Count(number, "conflict"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCutsCountCharacters(t *testing.T) {
	for _, test := range []struct{ text, shortened, abridged string }{
		{"", "", ""},
		{"abcdef", "abcdef", "abcdef"},
		{"abcdefg", "abcde…", "ab…efg"},
		{"äöüäöü", "äöüäöü", "äöüäöü"},
		{"一二三四五六七", "一二三四五…", "一二…五六七"},
	} {
		if got := Shorten(test.text, 6); got != test.shortened {
			t.Errorf("%q is shortened to %q, want %q", test.text, got, test.shortened)
		}
		if got := Abridge(test.text, 6); got != test.abridged {
			t.Errorf("%q is abridged to %q, want %q", test.text, got, test.abridged)
		}
	}
}
