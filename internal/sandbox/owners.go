package sandbox

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// withUsableOwners restates, under the object's own API version, the managedFields entries that only the cluster could
// convert. That is right if the object has each of the entry's fields at the same path. Otherwise the object is lost.
func (s *Sandbox) withUsableOwners(object *unstructured.Unstructured) (*unstructured.Unstructured, Flaw) {
	var flaw Flaw
	var usable managedfields.Entries
	restated := false
	for _, entry := range managedfields.EntriesOf(object) {
		isApproximate, reshapes := s.Conversion(kube.KeyOf(object).GroupKind, entry.APIVersion, object.GetAPIVersion())
		if s.isRetiredHere(schema.FromAPIVersionAndKind(entry.APIVersion, object.GetKind()), object) {
			isApproximate, reshapes = true, true
		}
		if reshapes && entry.Subresource == "status" && !slices.ContainsFunc(entry.Leaves(), isOutsideStatus) {
			restated = true
			continue // an apply never conflicts with an owner of the status alone
		}
		isMissing := func(path fields.Path) bool { return !fields.Has(object.Object, path) }
		if reshapes && slices.ContainsFunc(entry.Leaves(), isMissing) {
			evidence := message.Evidence{Manager: entry.Manager, Name: entry.APIVersion}
			return object, Flaw{Lost: true, Reason: message.OwnersUnconverted.With(evidence)}
		}
		if isApproximate {
			flaw.Reason = message.OwnersElsewhere.Reason()
		}
		if reshapes {
			entry.APIVersion = object.GetAPIVersion()
			restated = true
		}
		usable = append(usable, entry)
	}
	if restated {
		object = object.DeepCopy()
		byOwner := seq.Group(usable, func(entry *managedfields.Entry) managedfields.Owner { return entry.Owner })
		object.SetManagedFields(seq.Map(byOwner, joined))
	}
	return object, flaw
}

// isRetiredHere is true of a built-in version that the sandbox lacks and the cluster may have.
// A server drops the owners under a version that it lacks.
func (s *Sandbox) isRetiredHere(kind schema.GroupVersionKind, object *unstructured.Unstructured) bool {
	if kind == object.GroupVersionKind() || kube.MayBeCustom(kube.KeyOf(object).Group) {
		return false
	}
	_, here := s.Catalog.Find(kind)
	_, there := cmp.Or(s.cluster, &kube.Catalog{}).Find(kind)
	return !here && (there || s.cluster == nil)
}

func isOutsideStatus(path fields.Path) bool { return fields.Name(path, 0) != "status" }

// joined is the one entry that the server keeps for an owner.
func joined(alike []*managedfields.Entry) metav1.ManagedFieldsEntry {
	first, owned := alike[0], fieldpath.NewSet()
	entry := metav1.ManagedFieldsEntry{
		Manager:     first.Manager,
		Operation:   metav1.ManagedFieldsOperationType(first.Operation),
		Subresource: first.Subresource,
		APIVersion:  first.APIVersion,
		FieldsType:  "FieldsV1",
		FieldsV1:    &metav1.FieldsV1{},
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
