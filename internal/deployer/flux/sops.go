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

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

const ciphertext = "ENC[AES256_GCM,"

// decrypted does to each object what can be done without its key.
func decrypted(objects []model.Object, decrypts bool) []model.Object {
	objects = slices.Clone(objects)
	for index, object := range objects {
		if object.Problem != nil {
			continue
		}
		isSecret, isWhole := kube.KeyOf(object.Manifest).GroupKind == kube.Secret, fields.Has(object.Manifest.Object, fields.Named("sops", "mac"))
		switch {
		case isWhole && option(object.Manifest, "decrypt") == "disabled":
		case isWhole && isSecret && !decrypts:
			objects[index].Encrypted, objects[index].Problem = true, message.NoDecryption.Problem()
		case isWhole:
			objects[index] = withStandIns(object)
		case isSecret && decrypts && strings.Contains(strings.Join(slices.Collect(maps.Values(dataOf(object.Manifest))), ""), ciphertext):
			// Flux decrypts a generator's files first, so even the keys and the name's hash may be others.
			objects[index].Encrypted, objects[index].Problem = true, message.Encrypted.Problem()
			if hashed := object.Manifest.GetName(); object.Source.Text == "" && hashSuffix.MatchString(hashed) {
				markUsers(objects, hashed)
			}
		}
	}
	return objects
}

var hashSuffix = regexp.MustCompile(`-[a-z0-9]{10}$`)

func markUsers(objects []model.Object, hashed string) {
	for index, user := range objects {
		if user.Problem != nil {
			continue
		}
		text, _ := cmp.Or(user.Rerendered, user.Manifest).MarshalJSON() // it was JSON before
		other := &unstructured.Unstructured{}
		if bytes.Contains(text, []byte(hashed)) && other.UnmarshalJSON(bytes.ReplaceAll(text, []byte(hashed), []byte(hashed+"0"))) == nil {
			objects[index].Rerendered, objects[index].Inexact = other, new(message.NameNotKnown.Reason())
		}
	}
}

// withStandIns lets the server judge a Secret or a ConfigMap of which only the values are encrypted. Any other object stays skipped.
func withStandIns(object model.Object) model.Object {
	standIn := func(salt string) *unstructured.Unstructured {
		manifest := object.Manifest.DeepCopy()
		delete(manifest.Object, "sops")
		for _, section := range []string{"data", "stringData", "binaryData"} {
			values := fields.Or[map[string]any](manifest.Object, nil, section)
			for key, value := range values {
				if text, _ := value.(string); strings.HasPrefix(text, ciphertext) {
					// It is JSON because the Docker types demand it, and changes only when the ciphertext does.
					text = fmt.Sprintf(`{"encrypted":"%.8x"}`, sha256.Sum256([]byte(salt+text)))
					if section == "binaryData" || (section == "data" && manifest.GetKind() == kube.Secret.Kind) {
						text = base64.StdEncoding.EncodeToString([]byte(text))
					}
					values[key] = text
				}
			}
		}
		if manifest.GetKind() == kube.Secret.Kind {
			normalized(manifest.Object) // as it is sent, with stringData in data
		}
		return manifest
	}
	object.Encrypted = true
	kind, manifest := kube.KeyOf(object.Manifest).GroupKind, standIn("")
	if text, _ := manifest.MarshalJSON(); (kind == kube.Secret || kind == kube.ConfigMap) && !bytes.Contains(text, []byte(ciphertext)) {
		other := standIn("again")
		object.Manifest, object.Rerendered, object.Masked, object.Inexact = manifest, other, other, new(message.OnlyKeysChecked.Reason())
	}
	return object
}
