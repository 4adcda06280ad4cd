package runner

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// manifestsIn gives a unit's objects and its own declaration, each in its namespace.
func manifestsIn(u *model.Unit) []*unstructured.Unstructured {
	manifests := seq.Pick(u.Objects, func(object model.Object) (*unstructured.Unstructured, bool) {
		return deployer.Previewed(object, u.Namespace).Manifest, object.Manifest != nil
	})
	if declared := u.Declaration(); declared != nil {
		manifests = append(manifests, declared)
	}
	return manifests
}

// decryptionKeys also asks the cluster, since another repository's Kustomization may decrypt with a Secret of this one.
func (i inventory) decryptionKeys(ctx context.Context, secrets []kube.Ref) sets.Set[kube.Key] {
	objects := seq.Flat(i.drafts, manifestsIn)
	objects = append(objects, seq.Map(i.followed, func(spec model.Spec) *unstructured.Unstructured { return spec.Declaration() })...)
	if live := i.connection.Live; live != nil {
		kustomizations := known.Bootstrapper.RootKey().WithVersion("")
		objects = append(objects, i.connection.Look(ctx, kustomizations, "", "", "").Objects...)
		for index, read := range live.ReadAll(ctx, secrets) {
			if secret, _ := read.Object(secrets[index]); secret != nil { // one that cannot be read goes by its manifest
				objects = append(objects, secret)
			}
		}
	}
	return known.DecryptionKeys(objects)
}

// passOverKeys skips the decryption keys that the identity may not read, as is right for a pull request's.
func passOverKeys(tasks []*task) {
	keys := sync.OnceValue(func() sets.Set[kube.Key] {
		return known.DecryptionKeys(seq.Flat(tasks, func(t *task) []*unstructured.Unstructured { return manifestsIn(t.rendered()) }))
	})
	for _, t := range tasks {
		for index, object := range t.result.Objects {
			key := kube.Key{GroupKind: kube.Secret, Namespace: object.Namespace, Name: object.Name}
			if object.Cause == api.CauseForbidden && object.Kind == key.Kind && keys().Has(key) {
				message.Settle(&t.result.Objects[index], message.KeyNotRead.Problem())
			}
		}
	}
}
