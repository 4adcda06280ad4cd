package deployer

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// ManifestsIn gives a unit's objects and its own declaration, each in its namespace.
func ManifestsIn(u *model.Unit) []*unstructured.Unstructured {
	manifests := seq.Pick(u.Objects, func(object model.Object) (*unstructured.Unstructured, bool) {
		return Previewed(object, u.Namespace).Manifest, object.Manifest != nil
	})
	if declared := u.Declaration(); declared != nil {
		manifests = append(manifests, declared)
	}
	return manifests
}
