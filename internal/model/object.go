package model

import (
	"cmp"
	"path"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Object is one manifest to check. Only Manifest is required.
type Object struct {
	// Manifest is never modified. It may be nil when Problem is set.
	Manifest *unstructured.Unstructured
	Source   api.Source
	// Problem settles the object without a request, as for a document that does not parse.
	Problem *message.Problem
	// Inexact says how the cluster's copy of this object differs from the original, if it does.
	Inexact *message.Reason
	// Rerendered is a second render of the same source.
	// Fields in which it differs are not drift, and may not be what is deployed.
	Rerendered *unstructured.Unstructured
	// Masked is a render with placeholders for what came from a Secret.
	// Fields in which it differs are never shown or stored.
	Masked *unstructured.Unstructured
	// Encrypted is set when the real values are in a form that only the deployer can read.
	Encrypted bool
	// IsListItem is set when the deployer gets the object inside a List.
	IsListItem bool
	// From is the unit that brings a neighbour of another unit.
	From *Provider
}

// Folder is what one command would be given for the object: its kustomization, its chart or the folder of its file.
func (o Object) Folder() string { return cmp.Or(o.Source.Root, path.Dir(o.Source.File)) }

// Manifests are those of the objects that have no problem.
func Manifests(objects []Object) []*unstructured.Unstructured {
	return seq.Pick(objects, func(object Object) (*unstructured.Unstructured, bool) {
		return object.Manifest, object.Problem == nil
	})
}

// SameObjects reports whether two lists have exactly the same objects.
func SameObjects(objects, before []Object) bool {
	return len(objects) == len(before) && !slices.Contains(Untouched(objects, before), false)
}

// Untouched says, for each object, whether the earlier ones have it exactly as it is.
func Untouched(objects, before []Object) []bool {
	// A document that does not parse has no identity but its text.
	identify := func(object Object) kube.Key {
		if object.Manifest == nil {
			return kube.Key{Namespace: object.Source.File, Name: object.Source.Text}
		}
		return kube.KeyOf(object.Manifest)
	}
	unmatched := map[kube.Key][]Object{}
	for _, object := range before {
		unmatched[identify(object)] = append(unmatched[identify(object)], object)
	}
	untouched := make([]bool, len(objects))
	for index, object := range objects {
		key := identify(object)
		twin := slices.IndexFunc(unmatched[key], func(old Object) bool {
			// A chart's crds/ is applied in another way than its templates.
			return old.Source.ChartCRD == object.Source.ChartCRD &&
				old.Unfilled() == object.Unfilled() &&
				reflect.DeepEqual(old.Manifest, object.Manifest)
		})
		if twin >= 0 && (object.Manifest != nil || object.Source.Text != "") {
			untouched[index], unmatched[key] = true, slices.Delete(unmatched[key], twin, twin+1)
		}
	}
	return untouched
}

// Unfilled is why the object's variables were not filled. Equal texts say nothing if that differs.
func (o Object) Unfilled() string {
	problem := o.Problem
	if problem != nil && (problem.Cause == api.CauseValueUnknown || problem.Cause == api.CauseUnfilledVariable) {
		return problem.Reason.Identity()
	}
	return ""
}

// FoundationsIn picks the Namespaces and CRDs, which other objects need before they can be applied.
func FoundationsIn(objects []Object) []Object {
	return seq.Where(objects, func(object Object) bool {
		return object.Manifest != nil && kube.IsFoundation(kube.KeyOf(object.Manifest).GroupKind)
	})
}
