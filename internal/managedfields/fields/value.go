package fields

import (
	"slices"
)

// IsEmpty is true of a field that is absent or null, or that holds an empty text, map or list.
func IsEmpty(object map[string]any, path Path) bool {
	value, _ := Get(object, path)
	return value == nil || value == "" || Equal(value, map[string]any{}) || Equal(value, []any{})
}

// IsMap reports whether a value is a map.
func IsMap(value any) bool {
	_, isMap := value.(map[string]any)
	return isMap
}

// IsScalar is true of a text, a number and a boolean.
func IsScalar(value any) bool {
	switch value.(type) {
	case string, bool, int64, float64:
		return true
	}
	return false
}

// Extends reports whether a map or a list has all the entries of another.
func Extends(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		entries, _ := whole.(map[string]any)
		for name, wanted := range part {
			if !Equal(entries[name], wanted) && !Extends(entries[name], wanted) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		for _, wanted := range part {
			if !slices.ContainsFunc(items, func(item any) bool { return Equal(item, wanted) }) {
				return false
			}
		}
		return true
	}
	return false
}
