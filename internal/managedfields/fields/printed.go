package fields

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Locate finds the fields of an object that the server would print as the given text.
func Locate(printed string, object any) []Path { return locate(printed, object, nil) }

func locate(rest string, node any, at Path) (found []Path) {
	if rest == "" {
		return []Path{at.Copy()}
	}
	if entries, isMap := node.(map[string]any); isMap {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if after, matches := strings.CutPrefix(rest, "."+name); matches {
				child := append(at.Copy(), fieldpath.PathElement{FieldName: &name})
				found = append(found, locate(after, entries[name], child)...)
			}
		}
		return found
	}
	items, _ := node.([]any)
	if element, after, ok := parseItem(rest); ok {
		if index := findItem(items, element); index >= 0 {
			return locate(after, items[index], append(at.Copy(), element))
		}
	}
	return nil
}

// parseItem reads a leading [name="a",port=80], [="a"] or [0].
func parseItem(text string) (element fieldpath.PathElement, rest string, ok bool) {
	if inside, rest, closed := strings.Cut(text, "]"); closed && strings.HasPrefix(inside, "[") {
		if index, err := strconv.Atoi(inside[1:]); err == nil && index >= 0 {
			return fieldpath.PathElement{Index: &index}, rest, true
		}
	}
	var keys value.FieldList
	for opener := "["; strings.HasPrefix(text, opener); opener = "," {
		name, after, found := strings.Cut(text[1:], "=")
		if !found {
			return element, "", false
		}
		var scalar any
		scalar, text, ok = parseScalar(after)
		if !ok {
			return element, "", false
		}
		keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(scalar)})
	}
	rest, ok = strings.CutPrefix(text, "]")
	if !ok || len(keys) == 0 {
		return element, "", false
	}
	if keys[0].Name == "" {
		return fieldpath.PathElement{Value: &keys[0].Value}, rest, len(keys) == 1
	}
	return fieldpath.PathElement{Key: &keys}, rest, true
}

func parseScalar(text string) (scalar any, rest string, ok bool) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && quoted[0] == '"' {
		unquoted, err := strconv.Unquote(quoted)
		return unquoted, text[len(quoted):], err == nil
	}
	end := strings.IndexAny(text, ",]")
	if end < 0 {
		return nil, "", false
	}
	err := utiljson.Unmarshal([]byte(text[:end]), &scalar)
	return scalar, text[end:], err == nil && scalar != nil
}

// ParsePattern compiles a pattern for field paths. It is written as the server prints paths, with `*` for any text
// and `[*]` for any list item. The leading dot and the quotes around list keys are optional.
func ParsePattern(text string) (*regexp.Regexp, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "." || !utf8.ValidString(text):
		return nil, fmt.Errorf("the field %q is empty or not text; write a path such as .spec.replicas", text)
	case text[0] == '/':
		return nil, fmt.Errorf("the field %q is a JSON Pointer; "+
			"write it as the report does, such as .spec.replicas", text)
	case strings.LastIndex(text, "[") > strings.LastIndex(text, "]"):
		return nil, fmt.Errorf("the field %q has a [ without its ]; write list items as [name=\"web\"] or [*]", text)
	case text[0] != '.' && text[0] != '*':
		text = "." + text
	}
	return compileGlob(strings.ReplaceAll(text, `"`, ""))
}

// Covered reports whether any of the patterns matches the path or one of its parents. A malformed one matches nothing.
func Covered(path Path, patterns ...string) bool {
	parents := make([]string, len(path))
	for end := range path {
		parents[end] = strings.ReplaceAll(path[:end+1].String(), `"`, "")
	}
	return slices.ContainsFunc(patterns, func(text string) bool {
		pattern, err := ParsePattern(text)
		return err == nil && slices.ContainsFunc(parents, pattern.MatchString)
	})
}

// CoversPrinted is Covered for a field that is spelled as in a report.
func CoversPrinted(pattern, printed string) bool {
	compiled, err := ParsePattern(pattern)
	printed = strings.ReplaceAll(printed, `"`, "")
	for end := 1; end <= len(printed) && err == nil; end++ {
		isParent := end == len(printed) || printed[end] == '.' || printed[end] == '['
		if isParent && compiled.MatchString(printed[:end]) {
			return true
		}
	}
	return false
}

// MatchName matches a name against a pattern in which `*` stands for any text. An empty pattern matches all.
func MatchName(pattern, name string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == "" || pattern == name
	}
	compiled, err := compileGlob(pattern) // only bytes that are no UTF-8 fail
	return err == nil && compiled.MatchString(name)
}

// compiledGlobs has each pattern once, since the same rules and managers are matched against every field and owner.
var compiledGlobs sync.Map

// compileGlob takes `*` for any text, and every other character for itself.
func compileGlob(pattern string) (*regexp.Regexp, error) {
	type outcome struct {
		compiled *regexp.Regexp
		err      error
	}
	found := seq.Once(&compiledGlobs, pattern, func() outcome {
		compiled, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		return outcome{compiled, err}
	})
	return found.compiled, found.err
}

// Label is the end of a path, which is enough to name the field in a sentence about one object.
func Label(path Path) string {
	if name := Name(path, -1); name != "" || len(path) < 2 {
		return name
	}
	return Name(path, -2) + path[len(path)-1:].String()
}

// Labels gives each of the paths' labels once, sorted.
func Labels(paths []Path) []string { return seq.Set(seq.Map(paths, Label)) }

var printedPrefix = regexp.MustCompile(`^\.metadata\.(labels|annotations)\.|^\.(data|stringData)\.|` +
	`^.*]\.|^\.spec\.template\.spec\.|^\.spec\.|^\.`)

// LabelOf shortens a printed field for a list. Its dots may be a key's own, so only known beginnings go.
func LabelOf(printed string) string { return printedPrefix.ReplaceAllString(printed, "") }
