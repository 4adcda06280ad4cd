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

// Markers stand for those in a Go type's comments, which reflection cannot read.
// Each entry is a field's name in JSON, or TYPE.NAME for that field of one type alone.
type Markers struct {
	// Defaulted fields may be left out or null, since the server fills them in.
	Defaulted []string
	// Required fields must be there, although their tag says omitempty.
	Required []string
}

// OfType reads a Go type as controller-gen does.
func (m Markers) OfType(goType reflect.Type) Schema {
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		return m.OfType(goType.Elem())
	case goType == reflect.TypeFor[metav1.Duration]():
		return Schema{Type: "string", Pattern: durationPattern}
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return Any()
	case kind == reflect.Struct:
		return m.ofStruct(goType)
	case kind == reflect.Slice:
		return listOf(m.OfType(goType.Elem()))
	case kind == reflect.Map:
		return mapOf(m.OfType(goType.Elem()))
	case kind == reflect.String:
		return Schema{Type: "string"}
	case kind == reflect.Bool:
		return Schema{Type: "boolean"}
	case reflect.Zero(goType).CanInt():
		return Schema{Type: "integer"}
	}
	return Any()
}

func (m Markers) ofStruct(goType reflect.Type) Schema {
	schema := Schema{Type: "object", Properties: map[string]Schema{}}
	for field := range goType.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		own := m.OfType(field.Type)
		isAmong := func(marked []string) bool {
			return slices.Contains(marked, name) || slices.Contains(marked, goType.Name()+"."+name)
		}
		switch {
		case name == "": // it is inlined
			maps.Copy(schema.Properties, own.Properties)
			schema.Required = append(schema.Required, own.Required...)
			continue
		case isAmong(m.Required):
			schema.Required = append(schema.Required, name)
		case isAmong(m.Defaulted):
			own.Nullable = true
		case options == "":
			schema.Required = append(schema.Required, name)
		}
		schema.Properties[name] = own
	}
	return schema
}
