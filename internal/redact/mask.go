package redact

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Placeholder is a value of the same form that differs in every letter and digit, and in its length, so that whatever a template
// makes of the two differs too. The value can be worked out from it: it is only for comparing, and is never shown or stored.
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

// Redact takes out of a stored form of an object all in which its manifest differs from the masked one.
func Redact(stored, manifest, masked *unstructured.Unstructured) {
	overwrite(stored.Object, manifest.Object, masked.Object)
	entries, _, _ := unstructured.NestedFieldNoCopy(stored.Object, "metadata", "managedFields")
	disown(entries, atomsOf(manifest.Object).Difference(atomsOf(masked.Object)))
}

// Scrub replaces each text of a stored object in which the guard recognises a Secret's value, except what identifies the object.
// Given keys, it looks only at what lies below one of those.
func Scrub(stored *unstructured.Unstructured, guard *Guard, below ...string) {
	ScrubWith(func(string) string { return Redacted }, stored, guard, below...)
}

// StandIn starts the texts that Numbering gives.
const StandIn = "withheld-value-"

// Numbering gives one stand-in for each different text, so that texts still compare as they did.
func Numbering() func(text string) string {
	numbers := map[string]int{}
	return func(text string) string {
		numbers[text] = cmp.Or(numbers[text], len(numbers)+1)
		return StandIn + strconv.Itoa(numbers[text])
	}
}

// ScrubWith is Scrub with other replacements.
func ScrubWith(replace func(text string) string, stored *unstructured.Unstructured, guard *Guard, below ...string) {
	var scrub func(node any, key string, isOpen bool) any
	scrub = func(node any, key string, isOpen bool) any {
		isOpen = isOpen || slices.Contains(below, key)
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				node[key] = scrub(child, key, isOpen)
			}
		case []any:
			for index, item := range node {
				node[index] = scrub(item, key, isOpen)
			}
		case string:
			if isOpen && guard.Holds(node) {
				return replace(node)
			}
		}
		return node
	}
	for key, section := range stored.Object {
		if key == "metadata" {
			metadata, _ := section.(map[string]any)
			scrub(map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}, key, below == nil)
		} else if key != "apiVersion" && key != "kind" {
			stored.Object[key] = scrub(section, key, below == nil)
		}
	}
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

// disown drops the ownership that spells a secret: managedFields repeat a map's keys, and the values that identify a list's items.
func disown(node any, secrets sets.Set[string]) {
	list, _ := node.([]any)
	for _, item := range list {
		disown(item, secrets)
	}
	steps, _ := node.(map[string]any)
	for step, child := range steps {
		sort, text, _ := strings.Cut(step, ":")
		var spelled any = text
		if sort != "f" {
			_ = json.Unmarshal([]byte(text), &spelled) // what is no step spells nothing
		}
		if disown(child, secrets); text != "" && secrets.HasAny(atomsOf(spelled).UnsortedList()...) {
			delete(steps, step)
		}
	}
}

func overwrite(stored, manifest, masked any) any {
	switch stored := stored.(type) {
	case map[string]any:
		actual, _ := manifest.(map[string]any)
		fake, _ := masked.(map[string]any)
		for key, value := range actual {
			if _, isPublic := fake[key]; !isPublic {
				delete(stored, key)
			} else if child, has := stored[key]; has {
				stored[key] = overwrite(child, value, fake[key])
			}
		}
		return stored
	case []any:
		// The live list may be in another order, so each item is held against all.
		actual, _ := manifest.([]any)
		fake, _ := masked.([]any)
		fake = slices.Concat(fake, make([]any, len(actual)))
		for index := range stored {
			for position, item := range actual {
				if nameOf(item) == nameOf(stored[index]) {
					stored[index] = overwrite(stored[index], item, fake[position])
				}
			}
		}
		return stored
	}
	switch _, isText := stored.(string); {
	case reflect.DeepEqual(manifest, masked):
		return stored
	case isText:
		return Redacted
	case stored == true || stored == false:
		return false
	}
	return int64(1)
}

func nameOf(item any) string {
	entry, _ := item.(map[string]any)
	name, _ := entry["name"].(string)
	return name
}

var publicAnnotations = regexp.MustCompile(`^(kubernetes\.io/service-account\.|meta\.helm\.sh/|helm\.sh/|argocd\.argoproj\.io/|kustomize\.toolkit\.fluxcd\.io/(ssa|reconcile|prune|force)$|cert-manager\.io/)`)

// IsPublicAnnotation is true of those that identify a Secret or steer its deployer. Any other may be a tool's copy, or a hash, of the values.
func IsPublicAnnotation(key string) bool { return publicAnnotations.MatchString(key) }

// Redacted stands in a stored object for a text that is withheld.
const Redacted = "redacted"
