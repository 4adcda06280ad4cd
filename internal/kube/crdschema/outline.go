package crdschema

import (
	"slices"
	"strings"
)

// OfOutline reads a decoded YAML value in which each field has the name of its type:
// string, boolean, integer, any, or map for strings under any keys. A list has one item, which stands for all.
// The name of a required field ends in "!".
func OfOutline(outline any) Schema {
	switch outline := outline.(type) {
	case []any:
		return listOf(OfOutline(outline[0]))
	case map[string]any:
		schema := Schema{Type: "object", Properties: map[string]Schema{}}
		for key, field := range outline {
			name, isRequired := strings.CutSuffix(key, "!")
			schema.Properties[name] = OfOutline(field)
			if isRequired {
				schema.Required = append(schema.Required, name)
			}
		}
		slices.Sort(schema.Required)
		return schema
	}
	switch name := outline.(string); name {
	case "any":
		return Any()
	case "map":
		return mapOf(Schema{Type: "string"})
	default:
		return Schema{Type: name}
	}
}
