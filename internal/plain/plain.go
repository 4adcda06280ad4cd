// Package plain keeps untrusted text inert in sentences, shells, terminals and runner logs.
package plain

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Code marks a name inside a sentence. Reports show text between backticks as code.
func Code(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r == '`' || !unicode.IsPrint(r) }) || name == "" {
		name = strings.ReplaceAll(strconv.Quote(name), "`", `\x60`)
	}
	return "`" + name + "`"
}

// Codes lists names as code.
func Codes(names []string) string { return List(seq.Map(names, Code)) }

var shellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Shell quotes one word of a command that a reader will paste. The word stays on one line, whatever it holds.
func Shell(word string) string {
	if shellWord.MatchString(word) {
		return word
	}
	if Line(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// sh has no escapes of its own, so printf spells the word. A command's output loses the line breaks at its
	// end, so those come from IFS, which every sh starts as a space, a tab and a line break.
	body := strings.TrimRight(word, "\n")
	var format strings.Builder
	for _, b := range []byte(body) {
		if b < ' ' || b > '~' || b == '%' || b == '\\' || b == '\'' || b == '-' {
			_, _ = fmt.Fprintf(&format, `\%03o`, b)
		} else {
			format.WriteByte(b)
		}
	}
	return `"$(printf '` + format.String() + `')` + strings.Repeat("${IFS#??}", len(word)-len(body)) + `"`
}

var (
	yamlWord    = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// YAML quotes a string for a snippet that a reader will paste.
func YAML(text string) string {
	switch {
	case yamlWord.MatchString(text) && !yamlKeyword.MatchString(text):
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Line makes text one line, and spells out the characters that would steer a terminal or reorder text.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if r != '\t' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

var leadingCommand = regexp.MustCompile(`(?m)^([\s\v\pZ\x{85}]*):(:)`)

// Log breaks what a GitHub runner would take for a workflow command:
// "::" at the start of a line, "##[" anywhere, and a carriage return, which starts a line.
func Log(text string) string {
	text = strings.ReplaceAll(text, "\r", `\r`)
	text = strings.ReplaceAll(text, "##[", `##\[`)
	return leadingCommand.ReplaceAllString(text, `$1:\$2`)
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
