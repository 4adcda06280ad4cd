package sandbox

import (
	"crypto/x509"
	"encoding/base64"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func convertsByWebhook(object *unstructured.Unstructured) bool {
	return fields.Or(object.Object, "", "spec", "conversion", "strategy") == "Webhook" && kube.KeyOf(object).GroupKind == kube.CRD
}

// StopsConversion reports whether a CRD must lose its conversion webhook before any of its objects is touched.
// A sealed server answers such calls itself, but like any other it refuses a placeholder for a CA bundle.
func (s *Sandbox) StopsConversion(object *unstructured.Unstructured) bool {
	encoded := fields.Or(object.Object, "", "spec", "conversion", "webhook", "clientConfig", "caBundle")
	bundle, _ := base64.StdEncoding.DecodeString(encoded)
	return convertsByWebhook(object) && (!s.Sealed || (encoded != "" && !x509.NewCertPool().AppendCertsFromPEM(bundle)))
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
		return fields.Or[map[string]any](seq.First(fields.Or[[]any](crd.Object, nil, "spec", "versions"), func(version any) bool {
			return kind.Group+"/"+fields.Or(version, "", "name") == apiVersion
		}), nil, "schema")
	}
	// A version that the CRD has lost fails here as it does in the cluster.
	return true, schemaOf(from) != nil && schemaOf(to) != nil && !reflect.DeepEqual(schemaOf(from), schemaOf(to))
}

// withUsableOwners gives the object with the owners that only a webhook could convert, restated under its own version.
// That is right for an owner whose fields are all in their places. Any other makes the object lost.
func (s *Sandbox) withUsableOwners(object *unstructured.Unstructured) (*unstructured.Unstructured, Flaw) {
	var flaw Flaw
	if !kube.MayBeCustom(kube.KeyOf(object).Group) {
		return object, flaw
	}
	var usable ownership.Entries
	restated := false
	for _, entry := range ownership.EntriesOf(object) {
		byWebhook, reshapes := s.Conversion(kube.KeyOf(object).GroupKind, entry.APIVersion, object.GetAPIVersion())
		if reshapes && entry.Subresource == "status" && !slices.ContainsFunc(entry.Leaves(), isOutsideStatus) {
			restated = true
			continue // no apply meets it
		}
		if reshapes && slices.ContainsFunc(entry.Leaves(), func(path fields.Path) bool { return !fields.Has(object.Object, path) }) {
			return object, Flaw{Lost: true, Reason: message.OwnersUnconverted.With(message.Evidence{Manager: entry.Manager, Name: entry.APIVersion})}
		}
		if byWebhook {
			flaw.Reason = message.OwnersElsewhere.Reason()
		}
		if reshapes {
			entry.APIVersion, restated = object.GetAPIVersion(), true
		}
		usable = append(usable, entry)
	}
	if restated {
		object = object.DeepCopy()
		object.SetManagedFields(seq.Map(seq.Group(usable, func(entry *ownership.Entry) ownership.Owner { return entry.Owner }), joined))
	}
	return object, flaw
}

func isOutsideStatus(path fields.Path) bool { return fields.Name(path, 0) != "status" }

// joined is the one entry that the server keeps for an owner.
func joined(alike []*ownership.Entry) metav1.ManagedFieldsEntry {
	first, owned := alike[0], fieldpath.NewSet()
	entry := metav1.ManagedFieldsEntry{
		Manager: first.Manager, Operation: metav1.ManagedFieldsOperationType(first.Operation), Subresource: first.Subresource,
		APIVersion: first.APIVersion, FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	for _, each := range alike {
		owned = owned.Union(each.Fields())
		if written, err := time.Parse(time.RFC3339, each.Time); err == nil {
			entry.Time = &metav1.Time{Time: written} // the server sorts the latest last
		}
	}
	encoded, _ := owned.ToJSON() // its paths came from JSON
	entry.FieldsV1.SetRawBytes(encoded)
	return entry
}
