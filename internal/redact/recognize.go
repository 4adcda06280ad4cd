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

// Recognizes reports whether a field's value has a Secret's value in it, however short or common that is.
// Holds cannot go so far, since it also cuts values out of sentences, where `true` would take every other word.
func (g *Guard) Recognizes(value any) bool {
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
			if len(spelling) >= shortest || replaceWord(text, spelling) != text {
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

// replaceWord puts Mark wherever the text has the word with no letter or digit beside it.
func replaceWord(text, word string) string {
	if word == "" || !strings.Contains(text, word) {
		return text
	}
	isInWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	parts := strings.Split(text, word)
	replaced := parts[0]
	for _, after := range parts[1:] {
		last, _ := utf8.DecodeLastRuneInString(replaced)
		next, _ := utf8.DecodeRuneInString(after)
		if isInWord(last) || isInWord(next) {
			replaced += word + after
		} else {
			replaced += Mark + after
		}
	}
	return replaced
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
