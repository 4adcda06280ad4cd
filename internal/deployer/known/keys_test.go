package known

import (
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestDecryptionKeys(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: it, namespace: flux-system}\n"
	const kustomization = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps, namespace: flux-system}\n"
	for manifest, want := range map[string]bool{
		kustomization + "spec: {decryption: {provider: sops, secretRef: {name: it}}}": true,
		kustomization + "spec: {kubeConfig: {secretRef: {name: it}}}":                 false,
		secret + "stringData: {age.agekey: ENC}":                                      true,
		secret + "stringData: {sops.aws-kms: ENC}":                                    true,
		secret + "stringData: {any: AGE-SECRET-KEY-1TEST}":                            true,
		secret + "data: {any: QUdFLVNFQ1JFVC1LRVktMVRFU1Q=}":                          true,
		secret + "stringData: {password: hunter2}":                                    false,
	} {
		objects, err := render.Decode("test", manifest, false)
		got := DecryptionKeys(objects).Has(kube.Key{GroupKind: kube.Secret, Namespace: "flux-system", Name: "it"})
		if err != nil || got != want {
			t.Errorf("%s\ngot %t and %v, want %t", manifest, got, err, want)
		}
	}
}
