// Package crdschema makes the schema of a custom kind whose CRD is not at hand.
// Such a schema has the names and the types of the fields, and none of the CRD's other rules or its defaults.
package crdschema

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Schema is the OpenAPI schema of an object, or of one of its fields.
type Schema = apiextensionsv1.JSONSchemaProps

// Any takes every value.
func Any() Schema { return Schema{XPreserveUnknownFields: new(true)} }

// AnyObject is the schema of a kind of which nothing is known.
func AnyObject() Schema { return Schema{Type: "object", XPreserveUnknownFields: new(true)} }

// WithSpec is the schema of a kind whose spec is known. The others are its further fields at the top.
func WithSpec(spec Schema, others ...string) Schema {
	fields := map[string]Schema{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"},
		"spec": spec, "status": AnyObject(),
	}
	for _, name := range others {
		fields[name] = Any()
	}
	return Schema{Type: "object", Properties: fields}
}

func listOf(item Schema) Schema {
	return Schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func mapOf(value Schema) Schema {
	values := &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &value}
	return Schema{Type: "object", AdditionalProperties: values}
}

// Widen makes the schema take the fields that the value has, and do without those that it lacks.
// An object that is deployed already shows in that way which version of the CRD its cluster has.
func Widen(schema *Schema, value any) {
	switch value := value.(type) {
	case nil:
		schema.Nullable = true
	case []any:
		if schema.Items != nil {
			for _, item := range value {
				Widen(schema.Items.Schema, item)
			}
		}
	case map[string]any:
		if len(schema.Properties) > 0 {
			widenFields(schema, value)
		}
	}
}

func widenFields(schema *Schema, fields map[string]any) {
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return fields[name] == nil })
	for name, value := range fields {
		field, isKnown := schema.Properties[name]
		if !isKnown {
			field = Any()
		}
		Widen(&field, value)
		schema.Properties[name] = field
	}
}
