package fields

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Locate finds the fields of an object that the server would print as the given text.
func Locate(printed string, object any) []Path {
	return locate(printed, object, nil)
}

func locate(rest string, node any, at Path) []Path {
	if rest == "" {
		return []Path{at.Copy()}
	}
	var found []Path
	if entries, isMap := node.(map[string]any); isMap {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if after, matches := strings.CutPrefix(rest, "."+name); matches {
				found = append(found, locate(after, entries[name], append(at.Copy(), fieldpath.PathElement{FieldName: &name}))...)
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
		if scalar, text, ok = parseScalar(after); !ok {
			return element, "", false
		}
		keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(scalar)})
	}
	if rest, ok = strings.CutPrefix(text, "]"); !ok || len(keys) == 0 {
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
	word, rest := text[:end], text[end:]
	if number, err := strconv.ParseInt(word, 10, 64); err == nil {
		return number, rest, true
	}
	if number, err := strconv.ParseFloat(word, 64); err == nil {
		return number, rest, true
	}
	return word == "true", rest, word == "true" || word == "false"
}
