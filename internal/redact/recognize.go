package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Recognizes reports whether a field's value has a Secret's value in it, however short or common that is.
// Holds cannot go so far, since it also cuts values out of sentences, where `true` would take every other word.
func (g *Guard) Recognizes(value any) bool {
	if g == nil {
		return false
	}
	var texts []string
	eachValue(value, "", func(key, text string) { texts = append(texts, strings.ToLower(key), strings.ToLower(text)) })
	g.lock.Lock()
	defer g.lock.Unlock()
	for spelling := range g.exact {
		if slices.ContainsFunc(texts, func(text string) bool { return hasSpelling(text, spelling) }) {
			return true
		}
	}
	return false
}

// hasSpelling asks more of the place as the spelling gets shorter, since any text has a digit or two.
func hasSpelling(text, spelling string) bool {
	switch {
	case len(spelling) < shortestWord:
		return text == spelling
	case len(spelling) < shortest:
		return strings.Contains(text, spelling) && replaceWord(text, spelling) != text
	}
	return strings.Contains(text, spelling)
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
