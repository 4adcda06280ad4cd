package flux

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/normalize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

const ciphertext = "ENC[AES256_GCM,"

// decrypted imitates SOPS decryption as far as that is possible without the key.
func decrypted(objects []model.Object, decrypts bool) []model.Object {
	objects = slices.Clone(objects)
	for index, object := range objects {
		if object.Problem != nil {
			continue
		}
		isSecret := kube.KeyOf(object.Manifest).GroupKind == kube.Secret
		isWhole := fields.Has(object.Manifest.Object, fields.Named("sops", "mac"))
		switch {
		case isWhole && Kustomization.option(object.Manifest, "decrypt") == "disabled":
		case isWhole && isSecret && !decrypts:
			objects[index].Encrypted, objects[index].Problem = true, message.NoDecryption.Problem()
		case isWhole:
			objects[index] = withStandIns(object)
		case isSecret && decrypts && holdsCiphertext(object.Manifest):
			// Flux decrypts a generator's files first, so even the keys and the name's hash may be others.
			objects[index].Encrypted, objects[index].Problem = true, message.Encrypted.Problem()
			if hashed := object.Manifest.GetName(); object.Source.Text == "" && hashSuffix.MatchString(hashed) {
				markUsers(objects, hashed)
			}
		}
	}
	return objects
}

func holdsCiphertext(secret *unstructured.Unstructured) bool {
	values := slices.Collect(maps.Values(dataOf(secret)))
	return strings.Contains(strings.Join(values, ""), ciphertext)
}

var hashSuffix = regexp.MustCompile(`-[a-z0-9]{10}$`)

func markUsers(objects []model.Object, hashed string) {
	for index, user := range objects {
		if user.Problem != nil {
			continue
		}
		text, _ := cmp.Or(user.Rerendered, user.Manifest).MarshalJSON() // it was JSON before
		if !bytes.Contains(text, []byte(hashed)) {
			continue
		}
		renamed := bytes.ReplaceAll(text, []byte(hashed), []byte(hashed+"0"))
		other := &unstructured.Unstructured{}
		if other.UnmarshalJSON(renamed) == nil {
			objects[index].Rerendered = other
			objects[index].Inexact = new(message.NameNotKnown.Reason())
		}
	}
}

// withStandIns lets the server judge a Secret or a ConfigMap of which only the values are encrypted.
// Any other object stays skipped.
func withStandIns(object model.Object) model.Object {
	standIn := func(salt string) *unstructured.Unstructured {
		manifest := object.Manifest.DeepCopy()
		delete(manifest.Object, "sops")
		for _, section := range []string{"data", "stringData", "binaryData"} {
			values := fields.Or[map[string]any](manifest.Object, nil, section)
			for key, value := range values {
				if text, _ := value.(string); strings.HasPrefix(text, ciphertext) {
					// The stand-in is JSON, which the Docker Secret types demand. It changes only with the ciphertext.
					text = fmt.Sprintf(`{"encrypted":"%.8x"}`, sha256.Sum256([]byte(salt+text)))
					if section == "binaryData" || (section == "data" && manifest.GetKind() == kube.Secret.Kind) {
						text = base64.StdEncoding.EncodeToString([]byte(text))
					}
					values[key] = text
				}
			}
		}
		if manifest.GetKind() == kube.Secret.Kind {
			// It is compared as it is sent, with stringData in data. The deploy reports one that does not fit its type.
			_ = normalize.UnstructuredList([]*unstructured.Unstructured{manifest})
		}
		return manifest
	}
	object.Encrypted = true
	kind, manifest := kube.KeyOf(object.Manifest).GroupKind, standIn("")
	text, _ := manifest.MarshalJSON()
	if (kind == kube.Secret || kind == kube.ConfigMap) && !bytes.Contains(text, []byte(ciphertext)) {
		other := standIn("again")
		object.Manifest = manifest
		object.Rerendered, object.Masked = other, other
		object.Inexact = new(message.OnlyKeysChecked.Reason())
	}
	return object
}
