// Package phrase has the small parts of an English sentence: lists, counts and shortened text.
package phrase

import (
	"fmt"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Codes lists names as code.
func Codes(names []string) string { return List(seq.Map(names, escape.Code)) }

// UpperFirst makes a clause the start of a sentence.
func UpperFirst(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}

// Shorten cuts text to limit characters.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Abridge cuts text to limit characters in the middle, since a chain of errors ends on its cause.
func Abridge(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit/2-1]) + "…" + string(runes[len(runes)-limit/2:])
	}
	return text
}

// Count gives "1 conflict" or "2 conflicts".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", number, noun)
}

// LongestList is the most names that List gives in full.
const LongestList = 4

// List joins names for a sentence, and counts those past the first few.
func List(names []string) string {
	if len(names) > LongestList {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:LongestList-1], ", "), len(names)-LongestList+1)
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
