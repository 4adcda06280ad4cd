package deployer

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// Lister is a tool whose files only its own program can resolve.
// Those files can run commands, so the program runs only when a flag asks for it.
type Lister interface {
	// Command prints the resolved settings. OutputFlag takes what it printed, where it is not to be run.
	Command() []string
	OutputFlag() string
	// List gives a declaration for each unit in that output.
	List(repository *render.Repository, output string) ([]Standalone, error)
}

// Entries is the kind of the objects that stand for the entries of a Lister's output. A Follower of them embeds it.
type Entries string

func (e Entries) kind() schema.GroupKind {
	return schema.GroupKind{Group: "ssa-preflight.invalid", Kind: string(e)}
}

// Declares is true of that kind.
func (e Entries) Declares(kind schema.GroupKind) bool { return kind == e.kind() }

// Consults is false, since no unit renders one.
func (Entries) Consults(schema.GroupKind) bool { return false }

// Agree reports whether the two objects are equal in every field.
func (Entries) Agree(first, second *unstructured.Unstructured) bool {
	return reflect.DeepEqual(first, second)
}

// Declare makes such an object, with the settings as its spec.
func (e Entries) Declare(namespace, name string, settings any) *unstructured.Unstructured {
	var spec map[string]any
	encoded, _ := json.Marshal(settings) // it was JSON before
	_ = json.Unmarshal(encoded, &spec)
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(e.kind().WithVersion("v1"))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// SettingsIn decodes an object's spec. For a nil one it gives the zero settings.
func SettingsIn[Settings any](object *unstructured.Unstructured) (settings Settings, err error) {
	encoded, _ := json.Marshal(fields.At(object, fields.Named("spec"))) // it was JSON before
	err = json.Unmarshal(encoded, &settings)
	return settings, err
}
