package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// Admission turns a server's admission plugins on and off. Webhooks are never among them.
type Admission interface {
	// Enforce applies the rules that are stored by now, without the named plugins.
	Enforce(ctx context.Context, without []string) error
	// Assume lets the rules that are enforced take an object to exist, unless one of its name does.
	Assume(object *unstructured.Unstructured)
	Lift()
}

// plugins are those that would refuse or miss a change for want of a kind's objects.
var plugins = map[schema.GroupKind][]string{
	kube.ServiceAccount: {"ServiceAccount"}, kube.PriorityClass: {"Priority"}, kube.RuntimeClass: {"RuntimeClass"},
	kube.StorageClass:      {"DefaultStorageClass", "PersistentVolumeClaimResize"},
	kube.ValidatingBinding: {"ValidatingAdmissionPolicy"}, kube.MutatingBinding: {"MutatingAdmissionPolicy"},
}

// rules is what a sandbox enforces.
type rules struct {
	schemas kube.Schemas
	without []string
	// isCurrent is set from Enforce until the next write. written has the kinds of all writes.
	isCurrent atomic.Bool
	written   sync.Map
}

// willChange drops the cached reads before a write, and lifts admission, since no rule applies to a load.
func (s *Sandbox) willChange(kind schema.GroupKind) {
	s.server.Store(nil)
	s.rules.written.Store(kind, true)
	s.rules.isCurrent.Store(false)
	if s.Admission != nil {
		s.Admission.Lift()
	}
}

// Enforce makes the rules that were loaded apply until the next load, but for those that rest on the lacking kinds.
// A field that the schemas do not have is then refused, although the server knows it.
func (s *Sandbox) Enforce(ctx context.Context, schemas kube.Schemas, lacking []schema.GroupKind) error {
	if len(schemas) != len(s.rules.schemas) {
		s.server.Store(nil)
		s.rules.schemas = maps.Clone(schemas)
	}
	var without []string
	for kind, names := range plugins {
		// A policy plugin takes a tenth of a second to start.
		_, hasAny := s.rules.written.Load(kind)
		if slices.Contains(lacking, kind) || (kind.Group == kube.ValidatingBinding.Group && !hasAny) {
			without = append(without, names...)
		}
	}
	slices.Sort(without)
	if s.Admission == nil || (s.rules.isCurrent.Load() && slices.Equal(without, s.rules.without)) {
		return nil
	}
	err := s.Admission.Enforce(ctx, without)
	s.rules.without = without
	s.rules.isCurrent.Store(err == nil)
	return err
}
