package kube

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Key is an object's identity, whatever its version.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// KeyOf reads the identity that an object states.
func KeyOf(object *unstructured.Unstructured) Key { return KeyIn(object, "") }

// KeyIn is KeyOf with a default namespace. Every object gets one, since its kind may not be known yet.
func KeyIn(object *unstructured.Unstructured, namespace string) Key {
	return Key{object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), namespace), object.GetName()}
}

// String gives "Deployment shop/web".
func (k Key) String() string {
	return k.Kind + " " + strings.TrimPrefix(k.Namespace+"/"+k.Name, "/")
}

// MarshalText gives "Deployment.apps/shop/web".
func (k Key) MarshalText() ([]byte, error) {
	return []byte(k.GroupKind.String() + "/" + k.Namespace + "/" + k.Name), nil
}

// UnmarshalText reads what MarshalText gives.
func (k *Key) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), "/", 3)
	if len(parts) != 3 {
		return fmt.Errorf("%q is not KIND/NAMESPACE/NAME", text)
	}
	*k = Key{schema.ParseGroupKind(parts[0]), parts[1], parts[2]}
	return nil
}

// Collection drops the name.
func (k Key) Collection() Key { return Key{GroupKind: k.GroupKind, Namespace: k.Namespace} }

// CompareKeys orders by group, kind, namespace and name.
func CompareKeys(a, b Key) int {
	return cmp.Or(
		cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

// Stub is an object that has only the identity. The version may be empty.
func (k Key) Stub(version string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.WithVersion(version))
	object.SetNamespace(k.Namespace)
	object.SetName(k.Name)
	return object
}
