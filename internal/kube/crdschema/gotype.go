package crdschema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// durationPattern is what Flux's CRDs ask of a duration. It has no unit for days.
const durationPattern = `^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`

// OfType reads a Go type as controller-gen does, without the markers in its comments.
// So a field is required unless it may be omitted in JSON, or its name is among those that get a default.
func OfType(goType reflect.Type, defaulted ...string) Schema {
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		return OfType(goType.Elem(), defaulted...)
	case goType == reflect.TypeFor[metav1.Duration]():
		return Schema{Type: "string", Pattern: durationPattern}
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return Any()
	case kind == reflect.Struct:
		return ofStruct(goType, defaulted)
	case kind == reflect.Slice:
		return listOf(OfType(goType.Elem(), defaulted...))
	case kind == reflect.Map:
		return mapOf(OfType(goType.Elem(), defaulted...))
	case kind == reflect.String:
		return Schema{Type: "string"}
	case kind == reflect.Bool:
		return Schema{Type: "boolean"}
	case reflect.Zero(goType).CanInt():
		return Schema{Type: "integer"}
	}
	return Any()
}

func ofStruct(goType reflect.Type, defaulted []string) Schema {
	schema := Schema{Type: "object", Properties: map[string]Schema{}}
	for field := range goType.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		own := OfType(field.Type, defaulted...)
		if name == "" { // it is inlined
			maps.Copy(schema.Properties, own.Properties)
			schema.Required = append(schema.Required, own.Required...)
			continue
		}
		schema.Properties[name] = own
		if options == "" && !slices.Contains(defaulted, name) {
			schema.Required = append(schema.Required, name)
		}
	}
	return schema
}
