package fields

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Pattern matches field paths, and everything beneath a match.
// It is written as the server prints paths; `*` stands for any text and `[*]` for any list item.
// The leading dot and the quotes around list keys are optional.
type Pattern struct{ expression *regexp.Regexp }

// ParsePattern compiles a pattern.
func ParsePattern(text string) (Pattern, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "." || !utf8.ValidString(text):
		return Pattern{}, fmt.Errorf("the field %q is empty or not text; write a path such as .spec.replicas", text)
	case text[0] == '/':
		return Pattern{}, fmt.Errorf("the field %q is a JSON Pointer; write it as the report does, such as .spec.replicas", text)
	case strings.LastIndex(text, "[") > strings.LastIndex(text, "]"):
		return Pattern{}, fmt.Errorf("the field %q has a [ without its ]; write list items as [name=\"web\"] or [*]", text)
	case text[0] != '.' && text[0] != '*':
		text = "." + text
	}
	expression, err := regexp.Compile(globExpression(strings.ReplaceAll(text, `"`, "")))
	return Pattern{expression}, err
}

// Covers reports whether the pattern matches the path or one of its parents.
func (p Pattern) Covers(path Path) bool {
	printed := ""
	for _, element := range path {
		printed += strings.ReplaceAll(element.String(), `"`, "")
		if p.expression.MatchString(printed) {
			return true
		}
	}
	return false
}

// Covered reports whether any of the patterns covers the path. A malformed one covers nothing.
func Covered(path Path, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(text string) bool {
		pattern, err := ParsePattern(text)
		return err == nil && pattern.Covers(path)
	})
}

// MatchName matches a name against a pattern in which `*` stands for any text. An empty pattern matches all.
func MatchName(pattern, name string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == "" || pattern == name
	}
	matched, _ := regexp.MatchString(globExpression(pattern), name)
	return matched
}

func globExpression(pattern string) string {
	return `(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`
}
