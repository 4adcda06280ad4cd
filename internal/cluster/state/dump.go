package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

func decodeDump(path, text string) (*State, error) {
	if len(yamledit.Split(text)) == 0 {
		return nil, fmt.Errorf("the state file %s is empty; check the step that wrote it", path)
	}
	objects, err := render.Decode(path, text, false)
	if err != nil {
		return nil, fmt.Errorf("the state file is damaged, cut short, "+
			"or several dumps with no `---` between them. %w", err)
	}
	hasOwners := func(object *unstructured.Unstructured) bool { return len(managedfields.EntriesOf(object)) > 0 }
	if len(objects) > 0 && !slices.ContainsFunc(objects, hasOwners) {
		return nil, fmt.Errorf("no object in %s has managedFields, so it says nothing about ownership; "+
			"dump it again with `kubectl get --show-managed-fields`, "+
			"or if you did, save it with `ssa-preflight snapshot`", path)
	}
	for _, object := range objects {
		if err := checkDumped(object); err != nil {
			return nil, fmt.Errorf("%s gives %w, which no cluster writes; "+
				"save the state again, and do not edit it", path, err)
		}
	}
	return &State{Objects: objects, Releases: releasesIn(objects)}, nil
}

// checkDumped refuses an object that would seem absent or unowned, so that its conflicts would go unseen.
func checkDumped(object *unstructured.Unstructured) error {
	if isMisspelled(object.GroupVersionKind()) {
		return fmt.Errorf("%q the kind %q", object.GetName(), object.GetKind())
	} else if object.GetName() == "" {
		return fmt.Errorf("a %s no `metadata.name`", object.GetKind())
	}
	// YAML and RFC 3339 allow a space for the T of a time, and the server does not.
	for _, item := range fields.Or[[]any](object.Object, nil, "metadata", "managedFields") {
		entry, _ := item.(map[string]any)
		if written, stated := entry["time"].(string); stated {
			respelled := strings.Replace(written, " ", "T", 1)
			if _, err := time.Parse(time.RFC3339, respelled); err != nil {
				return fmt.Errorf("%q the time %q in its managedFields", object.GetName(), written)
			}
			entry["time"] = respelled
		}
	}
	return nil
}

// isMisspelled lets a kind that is merely unknown pass, since it may be custom, newer or retired.
func isMisspelled(kind schema.GroupVersionKind) bool {
	builtIn := slices.Collect(maps.Keys(scheme.Scheme.KnownTypes(kind.GroupVersion())))
	alike := slices.ContainsFunc(builtIn, func(name string) bool { return strings.EqualFold(name, kind.Kind) })
	return !scheme.Scheme.Recognizes(kind) && (alike || len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0)
}
