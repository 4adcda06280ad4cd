package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Placeholder is a value of the same form that differs in every letter and digit, and in its length, so that
// whatever a template makes of the two differs too.
// The value can be worked out from the placeholder, so that is only for comparing, and is never shown or stored.
func Placeholder(value string) string {
	shifted := strings.Map(func(r rune) rune {
		switch {
		case r == 'z' || r == 'Z':
			return r - 25
		case r == '9':
			return '1'
		case r > unicode.MaxASCII:
			return 'x'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r + 1
		}
		return r
	}, value)
	last := strings.LastIndexFunc(shifted, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	if last < 0 && value != "" {
		return "x" + value
	} else if last < 0 {
		return ""
	}
	return shifted[:last+1] + shifted[last:]
}

// Placeholders copies a tree with a Placeholder for each text and number, except those to keep.
// Booleans and zero stay too, since templates branch on them.
func Placeholders(node any, key string, keep func(key, text string) bool) any {
	switch node := node.(type) {
	case map[string]any:
		masked := map[string]any{}
		for name, child := range node {
			masked[name] = Placeholders(child, name, keep)
		}
		return masked
	case []any:
		masked := make([]any, len(node))
		for index, item := range node {
			masked[index] = Placeholders(item, key, keep)
		}
		return masked
	case string:
		if !keep(key, node) {
			return Placeholder(node)
		}
	case float64:
		if !keep(key, strconv.FormatFloat(node, 'f', -1, 64)) {
			return node * 11
		}
	case int64:
		if !keep(key, strconv.FormatInt(node, 10)) {
			return node * 11
		}
	}
	return node
}

// AllMasked stands in for a render with placeholders that failed: every value but the names counts as a Secret's.
func AllMasked(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	content, _ := Placeholders(manifest.Object, "", func(key, _ string) bool {
		return slices.Contains([]string{"apiVersion", "kind", "name", "namespace"}, key)
	}).(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

// atomsOf gives a tree's keys and values as texts.
func atomsOf(node any) sets.Set[string] {
	atoms := sets.New[string]()
	var visit func(node any)
	visit = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				atoms.Insert(key)
				visit(child)
			}
		case []any:
			for _, item := range node {
				visit(item)
			}
		default:
			atoms.Insert(fmt.Sprint(node))
		}
	}
	visit(node)
	return atoms
}

// eachScalar visits a tree's texts, numbers and booleans. The key of a variable's value is the variable's name.
func eachScalar(node any, path fields.Path, key string, visit func(path fields.Path, key string, value any)) {
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			eachScalar(child, below(path, name), keyIn(node, name), visit)
		}
	case []any:
		for index, item := range node {
			eachScalar(item, atIndex(path, index), keyOfItem(node, index, key), visit)
		}
	default:
		visit(path, key, node)
	}
}

func below(path fields.Path, name string) fields.Path {
	return append(slices.Clip(path), fieldpath.PathElement{FieldName: &name})
}

func atIndex(path fields.Path, index int) fields.Path {
	return append(slices.Clip(path), fieldpath.PathElement{Index: &index})
}

var publicAnnotations = regexp.MustCompile(`^(kubernetes\.io/service-account\.|meta\.helm\.sh/|helm\.sh/|` +
	`argocd\.argoproj\.io/|kustomize\.toolkit\.fluxcd\.io/(ssa|reconcile|prune|force)$|cert-manager\.io/)`)

// IsPublicAnnotation is true of the annotations that identify a Secret or steer its deployer.
// Any other annotation may be a tool's copy, or a hash, of the Secret's values.
func IsPublicAnnotation(key string) bool { return publicAnnotations.MatchString(key) }

// Redacted stands in a snapshot for a Secret's annotation. Older snapshots have it for any text that was withheld.
const Redacted = "redacted"
