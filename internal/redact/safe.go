package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// IsSafe is true of the values that are hardly ever a credential.
func IsSafe(path fields.Path, value any) bool {
	switch value := value.(type) {
	case nil, bool, int64, float64:
		return true
	case string:
		// A ConfigMap may have a key called image, and a PIN parses as a quantity, so the place decides.
		_, err := resource.ParseQuantity(value)
		quantityMaps := []string{"limits", "requests", "capacity", "hard"}
		isQuantity := err == nil && slices.Contains(quantityMaps, fields.Name(path, -2))
		return fields.Name(path, 0) == "spec" && (fields.Name(path, -1) == "image" || isQuantity)
	}
	return false
}

// isIdentity is true of the fields by which a report names the object anyway.
func isIdentity(path fields.Path) bool {
	return slices.ContainsFunc(identityFields, path.Equals)
}

var identityFields = []fields.Path{
	fields.Named("apiVersion"), fields.Named("kind"),
	fields.Named("metadata", "name"), fields.Named("metadata", "namespace"),
}

var hashLabel = regexp.MustCompile(`(?i)hash|checksum|digest|sha\d`)

// IsPublicInSecret is true of the fields of a Secret that say nothing of its values.
func IsPublicInSecret(path fields.Path) bool {
	switch section, key := fields.Name(path, 1), fields.Name(path, 2); {
	case fields.Name(path, 0) != "metadata":
		return slices.Contains([]string{"apiVersion", "kind", "type", "immutable"}, fields.Name(path, 0))
	case section == "annotations":
		return IsPublicAnnotation(key)
	case section == "labels":
		return key != "" && !hashLabel.MatchString(key)
	}
	return len(path) > 1
}

// NamesCredential is true of a text under a key, or in a variable, that is named like a password.
// It is also true of a map or a list that holds such a text.
func NamesCredential(object *unstructured.Unstructured, path fields.Path, value any) (names bool) {
	var visit func(node any, key string)
	visit = func(node any, key string) {
		switch node := node.(type) {
		case string:
			names = names || isCredentialKey(key)
		case []any:
			for index, item := range node {
				visit(item, keyOfItem(node, index, key))
			}
		case map[string]any:
			for key, child := range node {
				visit(child, keyIn(node, key))
			}
		}
	}
	parent, _ := fields.Get(object.Object, path[:max(len(path)-1, 0)])
	key := keyIn(parent, fields.Name(path, -1))
	if list, isItem := parent.([]any); isItem && len(path) > 0 && path[len(path)-1].Index != nil {
		key = keyOfItem(list, *path[len(path)-1].Index, key)
	}
	visit(value, key)
	return names
}

// keyIn gives a variable's value the variable's name.
func keyIn(parent any, key string) string {
	if key == "value" {
		return fields.Or(parent, key, "name")
	}
	return key
}

var copyKey = regexp.MustCompile(`(?i)applied|original|last-handled`)

// CopiesManifest is true of an annotation in which a tool may keep a whole manifest, as JSON or packed.
func CopiesManifest(path fields.Path, value any) bool {
	text, _ := value.(string)
	isAnnotation := fields.Name(path, -2) == "annotations"
	return isAnnotation && (strings.HasPrefix(text, "{") || copyKey.MatchString(fields.Name(path, -1)))
}
