package fields

import (
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Differences lists the values in which two forms of an object differ. Either may be nil.
//
// Only a schema says which lists have keys, and the owners' records reflect it. So the items of a list are matched by
// the keys that recorded has for that list, in whatever order, and any other list is one value.
// recorded is called only at a list.
func Differences(before, after map[string]any, recorded func() *fieldpath.Set) []Path {
	return differences(before, after, nil, recorded)
}

// Leaves lists all the values of an object, spelled as in Differences.
func Leaves(object map[string]any, recorded func() *fieldpath.Set) []Path {
	return Differences(nil, object, recorded)
}

func differences(before, after any, at Path, recorded func() *fieldpath.Set) (found []Path) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	var steps []fieldpath.PathElement
	switch {
	case areMaps(before, after):
		steps = keysOfBoth(before, after)
	case areLists(before, after):
		steps = itemsOfBoth(before, after, itemNamer(recorded(), at))
	}
	if len(steps) == 0 && !Equal(before, after) {
		return []Path{at}
	}
	for _, step := range steps {
		was, _ := Get(before, Path{step})
		is, _ := Get(after, Path{step})
		found = append(found, differences(was, is, append(at.Copy(), step), recorded)...)
	}
	return found
}

func areMaps(a, b any) bool { return (a == nil || IsMap(a)) && (b == nil || IsMap(b)) }

func areLists(a, b any) bool {
	_, firstIsList := a.([]any)
	_, secondIsList := b.([]any)
	return (a == nil || firstIsList) && (b == nil || secondIsList)
}

func keysOfBoth(a, b any) []fieldpath.PathElement {
	first, _ := a.(map[string]any)
	second, _ := b.(map[string]any)
	return Named(seq.Set(slices.Concat(slices.Collect(maps.Keys(first)), slices.Collect(maps.Keys(second))))...)
}

// namer gives the step that leads to a list item. It is false for an item that has none of the list's keys.
type namer func(item any) (fieldpath.PathElement, bool)

// itemsOfBoth is empty unless every item has a name.
func itemsOfBoth(a, b any, name namer) (steps []fieldpath.PathElement) {
	if name == nil {
		return nil
	}
	for _, item := range slices.Concat(Items(a), Items(b)) {
		step, isNamed := name(item)
		if !isNamed {
			return nil
		}
		steps = append(steps, step)
	}
	return seq.Unique(steps, fieldpath.PathElement.String)
}

// itemNamer names the items of a list as its recorded items are named. It is nil if none is recorded.
func itemNamer(recorded *fieldpath.Set, list Path) namer {
	for _, step := range list {
		recorded = recorded.WithPrefix(step)
	}
	samples := slices.AppendSeq(slices.Collect(recorded.Members.All()), recorded.Children.All())
	for _, sample := range samples {
		switch {
		case sample.Value != nil:
			return func(item any) (fieldpath.PathElement, bool) {
				return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}, true
			}
		case sample.Key != nil:
			return func(item any) (fieldpath.PathElement, bool) { return keyedLike(*sample.Key, item) }
		}
	}
	return nil
}

func keyedLike(sample value.FieldList, item any) (fieldpath.PathElement, bool) {
	entries, _ := item.(map[string]any)
	var keys value.FieldList
	for _, key := range sample {
		if stated, isStated := entries[key.Name]; isStated {
			keys = append(keys, value.Field{Name: key.Name, Value: value.NewValueInterface(stated)})
		}
	}
	return fieldpath.PathElement{Key: &keys}, len(keys) > 0
}

// WithoutZeros is a value as a Go struct with omitempty fields would write it back: without the map entries that hold
// a zero, a false, or an empty text, list or map. It is nil if nothing is left.
func WithoutZeros(original any) any {
	switch original := original.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, entry := range original {
			if entry := WithoutZeros(entry); entry != nil {
				kept[name] = entry
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		if len(original) > 0 {
			return seq.Map(original, func(item any) any {
				if IsScalar(item) {
					return item
				}
				return WithoutZeros(item)
			})
		}
	default:
		if original != nil && !reflect.ValueOf(original).IsZero() {
			return original
		}
	}
	return nil
}

// Overlaps reports whether the set has the field, a field that contains it, or one in it.
func Overlaps(set *fieldpath.Set, path Path) bool {
	for _, step := range path {
		if set.Members.Has(step) {
			return true
		}
		set = set.WithPrefix(step)
	}
	return !set.Empty()
}
