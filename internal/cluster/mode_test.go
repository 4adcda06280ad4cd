package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func TestALargeRunIsReviewedInEachKindAndNamespace(t *testing.T) {
	var writes []admission.Write
	for namespace := range 10 {
		for kind := range 10 {
			resource := kube.Resource{Kind: fmt.Sprint(kind), Plural: fmt.Sprint(kind), Namespaced: true}
			writes = append(writes, admission.Write{Ref: resource.Ref(fmt.Sprint(namespace), "a")})
		}
	}
	collections := toReview(writes)
	if len(collections) != maxReviewed {
		t.Errorf("%d collections are reviewed, want %d", len(collections), maxReviewed)
	}
	for _, write := range writes {
		hasKind := func(each *reviewed) bool { return each.writes[0].Kind == write.Kind }
		hasNamespace := func(each *reviewed) bool { return each.writes[0].Namespace == write.Namespace }
		if !slices.ContainsFunc(collections, hasKind) || !slices.ContainsFunc(collections, hasNamespace) {
			t.Errorf("nothing is asked about the kind or the namespace of %s", write.Key())
		}
	}
}
