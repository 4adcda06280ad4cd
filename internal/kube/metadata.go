package kube

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// MetadataKey is a label or an annotation.
type MetadataKey struct{ Section, Key string }

// Label names a label.
func Label(key string) MetadataKey { return MetadataKey{"labels", key} }

// Annotation names an annotation.
func Annotation(key string) MetadataKey { return MetadataKey{"annotations", key} }

// Path is where an object has the label or annotation.
func (m MetadataKey) Path() fields.Path { return fields.Named("metadata", m.Section, m.Key) }

// On reads the label or annotation from an object, which may be nil.
func (m MetadataKey) On(object *unstructured.Unstructured) string {
	value, _ := fields.At(object, m.Path()).(string)
	return value
}

// Lists reports whether the label or annotation is a comma-separated list that has exactly this entry.
func (m MetadataKey) Lists(object *unstructured.Unstructured, entry string) bool {
	return slices.Contains(seq.Map(strings.Split(m.On(object), ","), strings.TrimSpace), entry)
}

// Words reads a label or annotation that holds a list, in lower case.
func (m MetadataKey) Words(object *unstructured.Unstructured) []string {
	return strings.FieldsFunc(strings.ToLower(m.On(object)), func(r rune) bool { return r == ',' || r == ' ' })
}

// Bookkeeping are the annotations that change with any write.
var Bookkeeping = []string{LastApplied, "deprecated.daemonset.template.generation"}

// IsBookkeeping is true of the Bookkeeping annotations and of the status. A manifest asks for neither.
func IsBookkeeping(path fields.Path) bool {
	return fields.Name(path, 0) == "status" || slices.Contains(Bookkeeping, fields.Name(path, -1))
}

// SameContent reports whether two forms of an object differ only in their status and in what any write changes.
func SameContent(a, b *unstructured.Unstructured) bool {
	return fields.Equal(Content(a), Content(b))
}

// Content is the object without its status, without what any write changes, and without what a copy of it would not
// have alike. It shares the object's values.
func Content(object *unstructured.Unstructured) map[string]any {
	without := func(entries map[string]any, names ...string) map[string]any {
		kept := map[string]any{}
		for name, value := range entries {
			if !slices.Contains(names, name) {
				kept[name] = value
			}
		}
		return kept
	}
	content := without(object.Object, "status")
	metadata := fields.Or[map[string]any](content, nil, "metadata")
	annotations := without(fields.Or[map[string]any](metadata, nil, "annotations"), Bookkeeping...)
	metadata = without(metadata, "managedFields", "generation", "resourceVersion", "uid", "creationTimestamp")
	metadata["annotations"] = annotations
	content["metadata"] = metadata
	return content
}

// WithoutSOPS is a shallow copy of a manifest, without what SOPS notes about a file that it has encrypted.
func WithoutSOPS(manifest map[string]any) map[string]any {
	content := maps.Clone(manifest)
	if fields.Has(content, fields.Named("sops", "mac")) {
		delete(content, "sops")
	}
	return content
}
