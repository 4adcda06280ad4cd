package seq

import (
	"fmt"
	"strings"
	"testing"
)

func TestOrderIsKept(t *testing.T) {
	words, length := []string{"two", "a", "one", "b", "a"}, func(word string) int { return len(word) }
	isShort := func(word string) bool { return len(word) == 1 }
	for want, got := range map[string]string{
		"[3 1 3 1 1]":           fmt.Sprint(Map(words, length)),
		"[t w o a]":             fmt.Sprint(Flat(words[:2], func(word string) []string { return strings.Split(word, "") })),
		"[a b a]":               fmt.Sprint(Where(words, isShort)),
		"a, and nothing":        First(words, isShort) + ", and nothing" + First(words[:1], isShort),
		"[[two one] [a b a]]":   fmt.Sprint(Group(words, length)),
		"[two a]":               fmt.Sprint(Unique(words, length)),
		"[a b one two]":         fmt.Sprint(Set(words)),
		"[]string(nil) as none": fmt.Sprintf("%#v as none", Where(words[:1], isShort)),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
