package sandbox

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Storage takes an object exactly as it is, with no request, and so with no validation, admission or new owner.
type Storage interface {
	// Put reports whether the object has fields that the server does not know.
	// A dormant CRD can be read and dry-run, and is not served.
	Put(ref kube.Ref, object *unstructured.Unstructured, dormant bool) (dropsFields bool, err error)
	// SetDormant says whether the CRD with that name is served once it is next written.
	SetDormant(name string, dormant bool)
	// Revision names the present content, and Rewind brings back the content that it names.
	Revision() int64
	Rewind(ctx context.Context, revision int64) error
}

// IsStorable reports whether the object can go straight into the Storage. An object that came from no server cannot,
// since it lacks what a create would add. Nor can an APIService, which the server would take for available.
func (s *Sandbox) IsStorable(object *unstructured.Unstructured) bool {
	resource, served := s.Catalog.Find(object.GroupVersionKind())
	isPlaced := served && resource.Namespaced == (object.GetNamespace() != "") && kube.IsAddressable(object)
	lacksConditions := resource.GroupKind() == kube.CRD &&
		!fields.Has(object.Object, fields.Named("status", "conditions"))
	isWhole := object.GetUID() != "" && !lacksConditions
	isAPIService := resource.GroupKind() == kube.APIService
	return s.Storage != nil && isWhole && isPlaced && !isAPIService && !s.StopsConversion(object)
}

// store puts those objects that it can, and gives the others. CRDs are left dormant.
func (s *Sandbox) store(objects []*unstructured.Unstructured) (others []*unstructured.Unstructured) {
	each(objects, func(object *unstructured.Unstructured) {
		isStored := s.IsStorable(object) && s.put(s.withoutConversion(object), true)
		s.lock.Lock()
		defer s.lock.Unlock()
		if key := kube.KeyOf(object); !isStored {
			others = append(others, object)
		} else if key.GroupKind == kube.CRD {
			s.dormant[key] = object
		}
	})
	return others
}

// wake serves those of the CRDs that are dormant.
func (s *Sandbox) wake(crds []*unstructured.Unstructured) {
	for _, key := range seq.Map(crds, kube.KeyOf) {
		if crd := s.dormant[key]; crd != nil {
			established := fields.With(crd.Object, fields.Named("status", "conditions"), longEstablished())
			s.put(&unstructured.Unstructured{Object: established}, false)
			delete(s.dormant, key)
		}
	}
}

// put reports whether the object was stored. One with a value of the wrong type is not, and is left to a create,
// which takes it or says why not.
func (s *Sandbox) put(object *unstructured.Unstructured, dormant bool) bool {
	resource, _ := s.Catalog.Find(object.GroupVersionKind())
	s.willChange(resource.GroupKind())
	dropsFields, err := s.Storage.Put(resource.Ref(object.GetNamespace(), object.GetName()), object, dormant)
	if dropsFields {
		s.flaw(kube.KeyOf(object), Flaw{Reason: message.FieldsDropped.Reason()})
	}
	return err == nil
}
