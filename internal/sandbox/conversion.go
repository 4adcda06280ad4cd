package sandbox

import (
	"crypto/x509"
	"encoding/base64"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func convertsByWebhook(object *unstructured.Unstructured) bool {
	strategy := fields.Or(object.Object, "", "spec", "conversion", "strategy")
	return strategy == "Webhook" && kindOf(object) == kube.CRD
}

// StopsConversion reports whether a CRD must lose its conversion webhook before any of its objects is touched.
// A sealed server answers such calls itself, but like any other it refuses a placeholder for a CA bundle.
func (s *Sandbox) StopsConversion(object *unstructured.Unstructured) bool {
	encoded := fields.Or(object.Object, "", "spec", "conversion", "webhook", "clientConfig", "caBundle")
	bundle, _ := base64.StdEncoding.DecodeString(encoded)
	if !convertsByWebhook(object) {
		return false
	}
	return !s.Sealed || (encoded != "" && !x509.NewCertPool().AppendCertsFromPEM(bundle))
}

// withoutConversion gives the object itself, or a copy of a CRD that the server can use without calling out.
func (s *Sandbox) withoutConversion(object *unstructured.Unstructured) *unstructured.Unstructured {
	if defined := kube.Defined(object); len(defined) > 0 && convertsByWebhook(object) {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.unconverted[defined[0].GroupKind()] = object
	}
	if s.StopsConversion(object) {
		object = object.DeepCopy()
		unstructured.RemoveNestedField(object.Object, "spec", "conversion")
	}
	return object
}

// Conversion says whether the cluster would call a webhook to get from one API version of a kind to another,
// and whether their schemas differ, so that the webhook has more to do than the sandbox can.
func (s *Sandbox) Conversion(kind schema.GroupKind, from, to string) (byWebhook, reshapes bool) {
	s.lock.Lock()
	defer s.lock.Unlock()
	crd := s.unconverted[kind]
	if crd == nil || from == to {
		return false, false
	}
	schemaOf := func(apiVersion string) map[string]any {
		versions := fields.Or[[]any](crd.Object, nil, "spec", "versions")
		isWanted := func(version any) bool { return kind.Group+"/"+fields.Or(version, "", "name") == apiVersion }
		return fields.Or[map[string]any](seq.First(versions, isWanted), nil, "schema")
	}
	// A version that the CRD has lost fails here as it does in the cluster.
	return true, schemaOf(from) != nil && schemaOf(to) != nil && !reflect.DeepEqual(schemaOf(from), schemaOf(to))
}
