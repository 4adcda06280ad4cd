// Package escape keeps untrusted text inert in sentences, shells, terminals and runner logs.
package escape

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Code marks a name inside a sentence. Reports show text between backticks as code.
func Code(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r == '`' || !unicode.IsPrint(r) }) || name == "" {
		name = strings.ReplaceAll(strconv.Quote(name), "`", `\x60`)
	}
	return "`" + name + "`"
}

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
