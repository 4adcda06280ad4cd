// Package fields finds, removes and matches the field paths that server-side apply speaks in.
//
// The server prints paths without escaping, so ".data.a.b" may be one key or two. Nothing here
// splits on dots: a printed path is matched against an object or an owner's recorded fields.
package fields

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Path addresses a field by map keys and list keys.
type Path = fieldpath.Path

// Step is one part of a Path.
type Step = fieldpath.PathElement

// Replicas is the field that autoscalers write.
var Replicas = Named("spec", "replicas")

// Named builds a path of map keys.
func Named(names ...string) Path {
	path := make(Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return path
}

// Name is the map key at a position of the path; negative positions count from the end.
// It is empty for a list item, and out of range.
func Name(path Path, position int) string {
	if position < 0 {
		position += len(path)
	}
	if position < 0 || position >= len(path) || path[position].FieldName == nil {
		return ""
	}
	return *path[position].FieldName
}

// HasPrefix reports whether path is prefix or lies beneath it.
func HasPrefix(path, prefix Path) bool {
	return len(path) >= len(prefix) && path[:len(prefix)].Equals(prefix)
}

// Get reads the value at a path.
func Get(object any, path Path) (any, bool) {
	found, position := follow(object, path)
	return found, len(position) == len(path)
}

// At is the value at a path, or nil. The object and the path may be nil.
func At(object *unstructured.Unstructured, path Path) any {
	if object == nil || path == nil {
		return nil
	}
	found, _ := Get(object.Object, path)
	return found
}

// Or is the value under the map keys, or the fallback if there is none of its type.
func Or[Value any](object any, fallback Value, names ...string) Value {
	found, _ := Get(object, Named(names...))
	if value, fits := found.(Value); fits {
		return value
	}
	return fallback
}

// Has reports whether the object states the field, even as null.
func Has(object any, path Path) bool { return len(Position(object, path)) == len(path) }

// Position spells a path with list indexes in place of list keys, as far as the object has it.
func Position(object any, path Path) Path {
	_, position := follow(object, path)
	return position
}

// MissingItem is the outermost list item on the path that the object lacks, or nil.
func MissingItem(object any, path Path) Path {
	for end := len(Position(object, path)); end < len(path); end++ {
		if path[end].FieldName == nil {
			return path[:end+1]
		}
	}
	return nil
}

// ItemOr is MissingItem, or else the path itself.
func ItemOr(object any, path Path) Path {
	if item := MissingItem(object, path); item != nil {
		return item
	}
	return path
}

// Pointer spells a path as a JSON Pointer into the object. It is empty if the object lacks the field.
func Pointer(object any, path Path) string {
	position := Position(object, path)
	if len(position) < len(path) {
		return ""
	}
	return strings.Join(seq.Map(position, func(element fieldpath.PathElement) string {
		if element.Index != nil {
			return "/" + strconv.Itoa(*element.Index)
		}
		return "/" + Escape(*element.FieldName)
	}), "")
}

func follow(current any, path Path) (any, Path) {
	position := make(Path, 0, len(path))
	for _, element := range path {
		if element.FieldName != nil {
			parent, _ := current.(map[string]any)
			child, found := parent[*element.FieldName]
			if !found {
				return nil, position
			}
			current, position = child, append(position, element)
			continue
		}
		items, _ := current.([]any)
		index := findItem(items, element)
		if index < 0 {
			return nil, position
		}
		current, position = items[index], append(position, fieldpath.PathElement{Index: &index})
	}
	return current, position
}

func findItem(items []any, element fieldpath.PathElement) int {
	switch {
	case element.Index != nil && *element.Index < len(items):
		return *element.Index
	case element.Index != nil:
		return -1
	case element.Value != nil:
		return slices.IndexFunc(items, func(item any) bool {
			return value.Equals(value.NewValueInterface(item), *element.Value)
		})
	}
	// A manifest may leave a key to its default, so an item that states every key is preferred.
	best, bestStated := -1, 0
	for index, item := range items {
		if stated := statedKeys(item, *element.Key); stated > bestStated {
			best, bestStated = index, stated
		}
	}
	return best
}

// statedKeys counts the keys that the item states, or is 0 if it contradicts any.
func statedKeys(item any, keys value.FieldList) (stated int) {
	entries, _ := item.(map[string]any)
	for _, key := range keys {
		actual, found := entries[key.Name]
		switch {
		case found && value.Equals(value.NewValueInterface(actual), key.Value):
			stated++
		case found, key.Name == "protocol" && key.Value.Unstructured() != "TCP":
			return 0
		}
	}
	return stated
}

// Without returns the object less the given fields, and the positions that went. The original is
// untouched. A map or list left empty goes too, because applying `data: {}` is a claim of its own.
func Without(object map[string]any, paths []Path) (map[string]any, []Path) {
	gone := fieldpath.NewSet()
	for _, path := range paths {
		if position := Position(object, path); len(position) == len(path) {
			gone.Insert(position)
		}
	}
	reduced, removed, _ := prune(object, nil, gone)
	return reduced.(map[string]any), removed
}

func prune(node any, at Path, gone *fieldpath.Set) (kept any, removed []Path, emptied bool) {
	keep := func(element fieldpath.PathElement, child any) (any, bool) {
		here := append(at.Copy(), element)
		if !gone.Members.Has(element) {
			beneath, affected := gone.Children.Get(element)
			if !affected {
				return child, true
			}
			if child, positions, empty := prune(child, here, beneath); !empty {
				removed = append(removed, positions...)
				return child, true
			}
		}
		removed = append(removed, here)
		return nil, false
	}

	if items, isList := node.([]any); isList {
		rest := []any{}
		for index, item := range items {
			if item, stays := keep(fieldpath.PathElement{Index: &index}, item); stays {
				rest = append(rest, item)
			}
		}
		return rest, removed, len(rest) == 0
	}
	entries, _ := node.(map[string]any)
	rest := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if child, stays := keep(fieldpath.PathElement{FieldName: &name}, entries[name]); stays {
			rest[name] = child
		}
	}
	return rest, removed, len(rest) == 0
}

// Outermost drops each path that lies beneath another, and repeats.
func Outermost(paths []Path) (outermost []Path) {
	for _, path := range slices.SortedFunc(slices.Values(paths), Path.Compare) {
		if len(outermost) == 0 || !HasPrefix(path, outermost[len(outermost)-1]) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}

// Equal compares two decoded values; 1 and 1.0 are equal.
func Equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// Paths copies a set into a slice.
func Paths(set *fieldpath.Set) (paths []Path) {
	for path := range set.All() {
		paths = append(paths, path.Copy())
	}
	return paths
}

// AtPointer reads a JSON Pointer as a position in the object. It is nil if that leads nowhere.
func AtPointer(object any, pointer string) (position Path) {
	for step := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		element := fieldpath.PathElement{FieldName: new(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))}
		if _, isList := object.([]any); isList {
			index, err := strconv.Atoi(step)
			if err != nil {
				return nil
			}
			element = fieldpath.PathElement{Index: &index}
		}
		var exists bool
		object, exists = Get(object, Path{element})
		if !exists {
			return nil
		}
		position = append(position, element)
	}
	return position
}

// With is the object with another value at a position that it has. It copies only what lies on the way.
func With(object map[string]any, position Path, value any) map[string]any {
	var replace func(node any, rest Path) any
	replace = func(node any, rest Path) any {
		if len(rest) == 0 {
			return value
		} else if items, isList := node.([]any); isList {
			items = slices.Clone(items)
			items[*rest[0].Index] = replace(items[*rest[0].Index], rest[1:])
			return items
		}
		entries := maps.Clone(node.(map[string]any))
		entries[*rest[0].FieldName] = replace(entries[*rest[0].FieldName], rest[1:])
		return entries
	}
	return replace(object, position).(map[string]any)
}

// SameShape reports whether two paths differ only in which list items they go through.
func SameShape(a, b Path) bool {
	return slices.EqualFunc(a, b, func(x, y fieldpath.PathElement) bool { return Name(Path{x}, 0) == Name(Path{y}, 0) })
}

// Apart is the object without the fields, and without any empty map.
// Two objects that differ only in those fields are then equal.
func Apart(object map[string]any, paths []Path) any {
	reduced, _ := Without(object, paths)
	return withoutEmptyMaps(reduced)
}

func withoutEmptyMaps(node any) any {
	switch node := node.(type) {
	case []any:
		return seq.Map(node, withoutEmptyMaps)
	case map[string]any:
		kept := map[string]any{}
		for name, child := range node {
			child = withoutEmptyMaps(child)
			if !Equal(child, map[string]any{}) {
				kept[name] = child
			}
		}
		return kept
	}
	return node
}

// Items are those of a list, and none of any other value.
func Items(value any) []any {
	items, _ := value.([]any)
	return items
}

// Nested is a map that has only the value, under the keys.
func Nested(keys []string, value any) map[string]any {
	for _, key := range slices.Backward(keys[1:]) {
		value = map[string]any{key: value}
	}
	return map[string]any{keys[0]: value}
}
