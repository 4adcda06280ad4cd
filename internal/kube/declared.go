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
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		object = &customResource{}
	}
	declared := make([]bool, len(path))
	current := reflect.TypeOf(object)
	for index, step := range path {
		if current.Kind() == reflect.Pointer {
			current = current.Elem()
		}
		switch {
		case current.Kind() == reflect.Map || current.Kind() == reflect.Slice:
			current = current.Elem()
		case current.Kind() == reflect.Struct && step.FieldName != nil:
			if current, _, _, err = forkedjson.LookupPatchMetadataForStruct(current, *step.FieldName); err != nil {
				return declared
			}
			declared[index] = true
		default:
			return declared
		}
	}
	return declared
}

// customResource is as much as all kinds have in common.
type customResource struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         any `json:"spec"`
	Status                       any `json:"status"`
}
