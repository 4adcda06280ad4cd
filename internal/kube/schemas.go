package kube

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Schemas are the fields that a cluster's built-in types have, each with its own type where that has fields too.
// A kind goes by its apiVersion and name, as "apps/v1 Deployment". A map of a type has the one field "*".
type Schemas map[string]map[string]string

// Has reports whether the kind is among them.
func (s Schemas) Has(resource Resource) bool { return s[typeName(resource)] != nil }

func typeName(resource Resource) string { return resource.APIVersion() + " " + resource.Kind }

// openAPISchema is the little of a schema that says which fields there are.
type openAPISchema struct {
	Ref                         string `json:"$ref"`
	AllOf                       []openAPISchema
	Items, AdditionalProperties *openAPISchema
	Properties                  map[string]openAPISchema
	Kinds                       []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// ReadSchemas fetches the schemas of the resources, which must share one API version. Every identity may read them.
func (c *Client) ReadSchemas(ctx context.Context, resources []Resource) (Schemas, error) {
	first := resources[0]
	root := dynamic.LegacyAPIPathResolverFunc(first.GroupKind().WithVersion(first.Version))
	answer := send(ctx, c.rest.Get().MaxRetries(0).AbsPath("/openapi/v3", root, first.APIVersion()))
	if answer.Err != nil {
		return nil, answer.Err
	}
	var document struct {
		Components struct{ Schemas map[string]openAPISchema }
	}
	if json.Unmarshal(answer.Body, &document) != nil {
		return nil, ForeignAnswer{"no OpenAPI document"}
	}
	return schemasOf(document.Components.Schemas, resources), nil
}

func schemasOf(defined map[string]openAPISchema, resources []Resource) Schemas {
	schemas := Schemas{}
	var typeOf func(openAPISchema) string
	add := func(name string, properties map[string]openAPISchema) string {
		if len(properties) == 0 {
			return ""
		} else if schemas[name] == nil {
			schemas[name] = map[string]string{}
			for field, property := range properties {
				schemas[name][field] = typeOf(property)
			}
		}
		return name
	}
	typeOf = func(schema openAPISchema) string {
		switch name := path.Base(schema.Ref); {
		case len(schema.AllOf) == 1:
			return typeOf(schema.AllOf[0])
		case schema.Items != nil:
			return typeOf(*schema.Items)
		case schema.AdditionalProperties != nil && typeOf(*schema.AdditionalProperties) != "":
			values := *schema.AdditionalProperties
			return add("map of "+typeOf(values), map[string]openAPISchema{"*": values})
		default:
			return add(strings.TrimPrefix(name, "io.k8s."), defined[name].Properties)
		}
	}
	for _, schema := range defined {
		for _, resource := range resources {
			kind := metav1.GroupVersionKind{Group: resource.Group, Version: resource.Version, Kind: resource.Kind}
			if slices.Contains(schema.Kinds, kind) {
				add(typeName(resource), schema.Properties)
			}
		}
	}
	return schemas
}

// Within gives a client whose server treats a field that the schemas lack as one that it does not know.
// A server that emulates an older version still knows the newer fields, and would drop them without a word.
func (c *Client) Within(schemas Schemas) *Client {
	within := *c
	within.schemas = schemas
	return &within
}

// newer is put after the name of a field that the older cluster lacks. The server then refuses the field, or drops it
// and warns, just as that cluster would.
const newer = "-is-newer-than-the-cluster"

func (s Schemas) disguise(ref Ref, body any) any {
	if !s.Has(ref.Resource) {
		return body
	}
	if patch, isEncoded := body.(json.RawMessage); isEncoded {
		var decoded any
		_ = utiljson.Unmarshal(patch, &decoded) // we made it
		body = decoded
	}
	disguised, _ := s.renamed(body, typeName(ref.Resource))
	return disguised
}

// renamed copies only what it changes.
func (s Schemas) renamed(value any, typeName string) (_ any, changed bool) {
	known := s[typeName]
	if known == nil {
		return value, false
	}
	switch original := value.(type) {
	case []any:
		items := seq.Map(original, func(item any) any {
			item, itemChanged := s.renamed(item, typeName)
			changed = changed || itemChanged
			return item
		})
		if changed {
			return items, true
		}
	case map[string]any:
		var entries map[string]any
		for name, child := range original {
			if newName, child, differs := s.renamedField(known, name, child); differs {
				if entries == nil {
					entries = maps.Clone(original)
				}
				delete(entries, name)
				entries[newName] = child
			}
		}
		if entries != nil {
			return entries, true
		}
	}
	return value, false
}

func (s Schemas) renamedField(known map[string]string, name string, value any) (string, any, bool) {
	field := name
	if strings.HasPrefix(name, "$") && known[name] == "" { // a directive of a patch, which may be about a field
		_, field, _ = strings.Cut(name, "/")
		if field == "" {
			return name, value, false
		}
	}
	typeName, isKnown := known["*"]
	if !isKnown {
		typeName, isKnown = known[field]
	}
	if !isKnown {
		return name + newer, value, true
	}
	value, changed := s.renamed(value, typeName)
	return name, value, changed
}

// reveal gives the fields their names back.
func (s Schemas) reveal(answer Answer) Answer {
	if s == nil {
		return answer
	}
	plain := func(text string) string { return strings.ReplaceAll(text, newer, "") }
	answer.Warnings = seq.Map(answer.Warnings, plain)
	if status := StatusOf(answer.Err); strings.Contains(status.Message, newer) {
		status.Message = plain(status.Message)
		for index, cause := range CausesOf(answer.Err) {
			status.Details.Causes[index].Message = plain(cause.Message)
		}
		answer.Err = &apierrors.StatusError{ErrStatus: status}
	}
	return answer
}
