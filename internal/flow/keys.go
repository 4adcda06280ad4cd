package flow

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// passOverKeys skips the decryption keys that the identity may not read, as is right for a pull request's.
func passOverKeys(tasks []*task) {
	keys := sync.OnceValue(func() sets.Set[kube.Key] {
		return known.DecryptionKeys(seq.Flat(tasks, func(t *task) []*unstructured.Unstructured { return deployer.ManifestsIn(t.Rendered()) }))
	})
	for _, t := range tasks {
		for index, object := range t.result.Objects {
			key := kube.Key{GroupKind: kube.Secret, Namespace: object.Namespace, Name: object.Name}
			if object.Cause == api.CauseForbidden && object.Kind == key.Kind && keys().Has(key) {
				wording.Settle(&t.result.Objects[index], message.KeyNotRead.Problem())
			}
		}
	}
}
