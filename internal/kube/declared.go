package kube

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	forkedjson "k8s.io/apimachinery/third_party/forked/golang/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// DeclaredSteps says, for each step of a path, whether the kind's Go type fixes its name. It does not fix a map's
// keys, the names of a list's items, or anything in a custom resource's spec.
func DeclaredSteps(kind schema.GroupVersionKind, path fields.Path) []bool {
	declared, _ := followType(kind, path)
	return declared
}

// TypeAt is the Go type of a field, without any pointer. It is nil for a field that the kind's type does not describe.
func TypeAt(kind schema.GroupVersionKind, path fields.Path) reflect.Type {
	_, found := followType(kind, path)
	return found
}

func followType(kind schema.GroupVersionKind, path fields.Path) (declared []bool, current reflect.Type) {
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		object = &customResource{}
	}
	declared, current = make([]bool, len(path)), reflect.TypeOf(object).Elem()
	for index, step := range path {
		switch {
		case current.Kind() == reflect.Map:
			// A key of a named type is one of a fixed set, such as a resource's name.
			declared[index], current = current.Key().PkgPath() != "", current.Elem()
		case current.Kind() == reflect.Slice:
			current = current.Elem()
		case current.Kind() == reflect.Struct && step.FieldName != nil:
			if current, _, _, err = forkedjson.LookupPatchMetadataForStruct(current, *step.FieldName); err != nil {
				return declared, nil
			}
			declared[index] = true
		default:
			return declared, nil
		}
		if current.Kind() == reflect.Pointer {
			current = current.Elem()
		}
	}
	if current.Kind() == reflect.Interface {
		return declared, nil
	}
	return declared, current
}

// customResource is as much as all kinds have in common.
type customResource struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         any `json:"spec"`
	Status                       any `json:"status"`
}
