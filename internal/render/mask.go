package render

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// WithMask ties an object to its render with placeholders, which is nil if that failed. One whose very name differs is given up.
func WithMask(object model.Object, masked *unstructured.Unstructured, guard *redact.Guard) model.Object {
	key := kube.KeyOf(object.Manifest)
	switch {
	case masked == nil && !guard.Holds(key.Namespace+"/"+key.Name):
		object.Masked = redact.AllMasked(object.Manifest)
	case masked == nil || kube.KeyOf(masked) != key:
		return model.Object{Source: object.Source, Problem: message.NameFromSecret.Problem()}
	case !reflect.DeepEqual(masked, object.Manifest):
		object.Masked = masked
	}
	return object
}

// PairMasked does that for a whole render.
func PairMasked(objects, masked []model.Object, guard *redact.Guard) []model.Object {
	byKey, failed := map[kube.Key]*unstructured.Unstructured{}, len(masked) == 0 || FirstProblem(masked) != nil
	for _, manifest := range model.Manifests(masked) {
		byKey[kube.KeyOf(manifest)] = manifest
	}
	return seq.Map(objects, func(object model.Object) model.Object {
		if object.Manifest == nil {
			return object
		}
		twin := byKey[kube.KeyOf(object.Manifest)]
		if twin == nil && !failed {
			twin = &unstructured.Unstructured{}
		}
		return WithMask(object, twin, guard)
	})
}
