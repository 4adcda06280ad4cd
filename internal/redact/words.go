package redact

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:generate sh -c "go run ../../hack/vocabulary >vocabulary.txt"
//go:embed vocabulary.txt
var libraryText string

// vocabulary is the words that the renderers have in their own messages.
var vocabulary = sync.OnceValue(func() Words { return Words{}.Add(libraryText) })

// Words is a set of words.
type Words map[string]bool

var word = regexp.MustCompile(`[\pL\pN_][\pL\pN_-]*`)

// Add takes every word of the texts.
func (w Words) Add(texts ...string) Words {
	for _, text := range texts {
		for _, each := range word.FindAllString(text, -1) {
			w[each] = true
		}
	}
	return w
}

// Explain reports whether a name or a text is put together from the words, as `web-db-0` is from `web` and `db`.
func (w Words) Explain(text string) bool {
	for _, part := range wordPart.FindAllString(text, -1) {
		if !w[part] && !ordinal.MatchString(part) {
			return false
		}
	}
	return true
}

// AddFound adds those parts of the names that the text has as words. It is for a text that is too long to split.
func (w Words) AddFound(text string, names []string) {
	for _, name := range names {
		for _, part := range wordPart.FindAllString(name, -1) {
			if !w[part] && hasWord(text, part) {
				w[part] = true
			}
		}
	}
}

// WithParts adds what lies between the dashes and the underscores of each word, which Explain goes by.
func (w Words) WithParts() Words {
	for _, whole := range slices.Collect(maps.Keys(w)) {
		w.Add(wordPart.FindAllString(whole, -1)...)
	}
	return w
}

var (
	wordPart = regexp.MustCompile(`[\pL\pN]+`)
	ordinal  = regexp.MustCompile(`^\d{1,2}$`)
)

var (
	// token is what stays or goes whole: a run of text, with any spaces that it has inside quotes or brackets.
	token = regexp.MustCompile(`line \d+:?|(?:"(?:\\.|[^"\\])*"|` + "`[^`]*`" + `|\[[^\]]+\]|\{[^}]+\}|\S)+`)
	// Brackets and quotes are how a library shows its input, so its own words prove nothing inside them.
	enclosed = regexp.MustCompile(`^[("]*map\[|^\(?["\[{` + "`]")
	position = regexp.MustCompile(`^line \d+:?$|(\.(?:ya?ml|tpl|txt|json|jsonnet|libsonnet)|gotpl)(?::\d+)+(?:-\d+)?`)
	gaps     = regexp.MustCompile(`…(?: …)+`)
)

// Error gives a renderer's error with only the words that cannot be a value: the library's own, the
// names that the input is known to have, and positions. Each gap shows as an ellipsis.
func (g *Guard) Error(text string, names Words) string {
	const standIn = "\x00" // for a value that we know, so that the rest of its phrase goes too
	kept := token.FindAllString(strings.ReplaceAll(g.Quote(text), Mark, standIn), -1)
	for index, each := range kept {
		words, quoted := word.FindAllString(position.ReplaceAllString(each, "$1"), -1), enclosed.MatchString(each)
		unknown := slices.ContainsFunc(words, func(word string) bool {
			return !names[word] && (quoted || !vocabulary()[word])
		})
		onlySymbols := !word.MatchString(each) && len(each) > 4
		if unknown || onlySymbols || strings.Contains(each, standIn) {
			kept[index] = "…"
		}
	}
	text = strings.Join(strings.Fields(gaps.ReplaceAllString(strings.Join(kept, " "), "…")), " ")
	return strings.ReplaceAll(text, "`", "'")
}
