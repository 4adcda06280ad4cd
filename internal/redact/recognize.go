package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/sets"
)

// HoldsAnySecret reports whether a field's value has a Secret's value in it, however short or common that is.
// Text cannot go so far, since cutting a value such as `true` out of sentences would take every other word.
func (g *Guard) HoldsAnySecret(value any) bool {
	if g == nil {
		return false
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	recognized := false
	eachValue(value, "", func(key, text string) {
		recognized = recognized || g.hasSpellingIn(strings.ToLower(key)) || g.hasSpellingIn(strings.ToLower(text))
	})
	return recognized
}

// hasSpellingIn asks more of the place as the spelling gets shorter, since any text has a digit or two.
func (g *Guard) hasSpellingIn(text string) bool {
	if len(text) < shortestWord {
		return g.exact[text].Has(text)
	}
	for start := range len(text) - shortestWord + 1 {
		for spelling := range g.exact[text[start:start+shortestWord]] {
			if !strings.HasPrefix(text[start:], spelling) {
				continue
			}
			if len(spelling) >= shortest || hasWord(text, spelling) {
				return true
			}
		}
	}
	return false
}

// addSpelling files a spelling under its start, so that a search costs the same however many Secrets there are.
func (g *Guard) addSpelling(spelling string) {
	spelling = strings.ToLower(spelling)
	start := spelling[:min(len(spelling), shortestWord)]
	if g.exact[start] == nil {
		g.exact[start] = sets.New[string]()
	}
	g.exact[start].Insert(spelling)
}

// shortestWord is the length from which a value is looked for inside a text.
const shortestWord = 4

// indexOfWord finds the word, from an offset on, where it has no letter or digit beside it. It is -1 if there is none.
func indexOfWord(text, word string, from int) int {
	isInWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for word != "" {
		found := strings.Index(text[from:], word)
		if found < 0 {
			break
		}
		at := from + found
		last, _ := utf8.DecodeLastRuneInString(text[:at])
		next, _ := utf8.DecodeRuneInString(text[at+len(word):])
		if !isInWord(last) && !isInWord(next) {
			return at
		}
		from = at + 1
	}
	return -1
}

func hasWord(text, word string) bool { return indexOfWord(text, word, 0) >= 0 }

// replaceWord puts Mark wherever the text has the word.
func replaceWord(text, word string) string {
	for at := indexOfWord(text, word, 0); at >= 0; at = indexOfWord(text, word, at+len(Mark)) {
		text = text[:at] + Mark + text[at+len(word):]
	}
	return text
}

// encodings gives the forms in which people and templates copy a value.
func encodings(value string) []string {
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), hex.EncodeToString([]byte(value))}
	// Inside longer text, as in `user:password`, base64 has three forms. Their ends depend on the neighbours.
	for offset, skipped := range []int{0, 2, 3} {
		shifted := append(make([]byte, offset), value...)
		encoded := base64.RawStdEncoding.EncodeToString(shifted)[:len(shifted)*4/3]
		if len(encoded) >= skipped+shortest {
			forms = append(forms, encoded[skipped:])
		}
	}
	return append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
}
