package known

import (
	"encoding/base64"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// DecryptionKeys are the Secrets that open a repository's encrypted files: those that a Kustomization among
// the objects decrypts with, and those among them that hold such a key. Whoever reads one reads all its Secrets.
func DecryptionKeys(objects []*unstructured.Unstructured) sets.Set[kube.Key] {
	keys := sets.New[kube.Key]()
	for _, object := range objects {
		key := kube.KeyOf(object)
		named := fields.Or(object.Object, "", "spec", "decryption", "secretRef", "name")
		switch {
		case key.GroupKind == RootFinder.RootKey().GroupKind && named != "":
			keys.Insert(kube.Key{GroupKind: kube.Secret, Namespace: key.Namespace, Name: named})
		case key.GroupKind == kube.Secret && holdsDecryptionKey(object):
			keys.Insert(key)
		}
	}
	return keys
}

var (
	// keyEntry has the names under which Flux, KSOPS and helm-secrets look for a key, or for the way to a key service.
	// https://fluxcd.io/flux/components/kustomize/kustomizations/#decryption
	keyEntry   = regexp.MustCompile(`\.agekey$|^sops\.|^(keys?|age-key|identity)\.(txt|asc)$`)
	privateKey = regexp.MustCompile(`AGE-SECRET-KEY-|BEGIN PGP PRIVATE KEY`)
)

func holdsDecryptionKey(secret *unstructured.Unstructured) bool {
	if secret.GetLabels()["sealedsecrets.bitnami.com/sealed-secrets-key"] != "" {
		return true
	}
	for _, section := range []string{"data", "stringData"} {
		entries, _, _ := unstructured.NestedStringMap(secret.Object, section)
		for name, value := range entries {
			decoded, _ := base64.StdEncoding.DecodeString(value) // one under stringData is not encoded
			if keyEntry.MatchString(name) || privateKey.MatchString(value) || privateKey.Match(decoded) {
				return true
			}
		}
	}
	return false
}
