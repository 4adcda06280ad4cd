package fields

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Operation is one of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value *any   `json:"value,omitempty"`
}

// Test fails the patch unless the value is there. A nil value stands for a field that is absent.
func Test(pointer string, value any) Operation { return Operation{"test", pointer, &value} }

// Add sets a field, or inserts an item.
func Add(pointer string, value any) Operation { return Operation{"add", pointer, &value} }

// Remove fails the patch if there is nothing to remove.
func Remove(pointer string) Operation { return Operation{Op: "remove", Path: pointer} }

// Escape spells a key as one step of a JSON Pointer.
var Escape = strings.NewReplacer("~", "~0", "/", "~1").Replace

// JSON spells a decoded value on one line.
func JSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was JSON before
	return strings.TrimSpace(text.String())
}

// KeyTests make a patch fail if the list items on the way to a field are no longer where the object has them.
func KeyTests(object any, path Path) (tests []Operation) {
	for index, element := range path {
		if element.Key == nil {
			continue
		}
		for _, key := range *element.Key {
			if pointer := Pointer(object, append(path[:index+1].Copy(), Named(key.Name)...)); pointer != "" {
				tests = append(tests, Test(pointer, key.Value.Unstructured()))
			}
		}
	}
	return tests
}

// Graft is the object with a field or an item that it lacks, and with the maps and the keyed items on the way to it.
func Graft(object map[string]any, path Path, value any) map[string]any {
	parent := Position(object, path)
	if len(parent) == len(path) {
		return object
	}
	missing := path[len(parent):]
	for index, element := range slices.Backward(missing) {
		if element.FieldName != nil {
			value = map[string]any{*element.FieldName: value}
			continue
		}
		if item, isMap := value.(map[string]any); isMap && element.Key != nil && index < len(missing)-1 {
			for _, key := range *element.Key {
				item[key.Name] = key.Value.Unstructured()
			}
		}
		value = []any{value}
	}
	around, _ := Get(object, parent)
	if added, isMap := value.(map[string]any); isMap {
		existing, _ := around.(map[string]any)
		maps.Copy(added, existing)
		return With(object, parent, added)
	}
	return With(object, parent, slices.Concat(Items(around), Items(value)))
}
