package sandbox

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// changes is what has happened to a sandbox since its Mark.
type changes struct {
	// settling is held by whatever loads objects, or changes the Catalog, while a deploy runs.
	settling sync.RWMutex
	// counting is held while a quota's count is corrected.
	counting sync.Mutex

	// revision and catalog are those at the Mark. catalog is nil before the first.
	revision int64
	catalog  *kube.Catalog
	// inUse has the names of the CRDs whose kinds the deploy uses. definitions are those of them that await CatchUp.
	inUse       sets.Set[string]
	definitions []*unstructured.Unstructured
	loadedLate  []*unstructured.Unstructured
	// originals has each object that was written, as it was before. Only a sandbox with no Storage needs the object.
	originals map[kube.Ref]kube.Read
}

// Mark ends the loading of a cluster's objects. Rewind takes back all that follows.
// The refs are those of the objects that will be deployed.
func (s *Sandbox) Mark(refs []kube.Ref) {
	s.changes.catalog = s.Catalog
	s.changes.inUse = sets.New(seq.Map(refs, kube.Ref.FullName)...)
	s.changes.definitions, s.changes.loadedLate = nil, nil
	s.changes.originals = map[kube.Ref]kube.Read{}
	if s.Storage == nil {
		return
	}
	s.changes.revision = s.Storage.Revision()
	for _, ref := range refs {
		if ref.GroupKind() == kube.CRD {
			s.Storage.SetDormant(ref.Name, !s.changes.inUse.Has(ref.Name))
		}
	}
}

// remember goes before each write that Rewind must take back.
func (s *Sandbox) remember(ctx context.Context, ref kube.Ref) {
	s.willChange(ref.GroupKind())
	var original kube.Read
	if s.Storage == nil {
		original = s.writer.Read(ctx, ref)
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if _, isKnown := s.changes.originals[ref]; !isKnown && s.changes.originals != nil {
		s.changes.originals[ref] = original
	}
}

// Rewind brings the sandbox back to its Mark, if it has one.
func (s *Sandbox) Rewind(ctx context.Context) error {
	originals := s.changes.originals
	if s.changes.catalog == nil {
		return nil
	}
	s.changes.originals = nil
	if s.Storage != nil {
		if err := s.Storage.Rewind(ctx, s.changes.revision); err != nil {
			return err
		}
	}

	written := sets.New[schema.GroupKind]()
	for ref, original := range originals {
		written.Insert(ref.GroupKind())
		if s.Storage == nil {
			if err := s.Restore(ctx, ref, original); err != nil {
				return err
			}
		}
	}
	for _, object := range s.changes.loadedLate {
		delete(s.loaded, kube.KeyOf(object))
	}
	if written.Has(kube.Service) {
		s.reloadNodePorts(ctx)
	}
	var err error
	if written.Has(kube.CRD) {
		err = s.awaitDefinitions(ctx)
	}
	s.Catalog, s.changes.catalog = s.changes.catalog, nil
	return err
}

// reloadNodePorts makes the server read its record of node ports again, which it does only to allocate one:
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/registry/core/service/allocator/storage/storage.go
func (s *Sandbox) reloadNodePorts(ctx context.Context) {
	services, _ := s.Catalog.Find(kube.Service.WithVersion("v1"))
	ref := services.Ref("default", loader)
	body := ref.Key().Stub("v1")
	body.Object["spec"] = map[string]any{"type": "NodePort", "ports": []any{map[string]any{"port": 1}}}
	s.write(ctx, ref, kube.Write{Manager: loader, Body: body.Object})
	s.remove(ctx, ref)
}

// Restore brings one object back to what it was, which may be nothing.
func (s *Sandbox) Restore(ctx context.Context, ref kube.Ref, original kube.Read) error {
	object, err := original.Object(ref)
	if err != nil {
		return err
	}
	s.remember(ctx, ref)
	return s.recounting(ctx, ref, func() error { return s.restore(ctx, ref, object) })
}

func (s *Sandbox) restore(ctx context.Context, ref kube.Ref, object *unstructured.Unstructured) error {
	// An update cannot undo all that a deploy can do, but a Namespace or a CRD would take its objects with it.
	// Only a delete frees the ports and the addresses of a Service.
	isOverwritten := s.Storage != nil && ref.GroupKind() != kube.Service
	if object == nil || (!isOverwritten && !kube.IsFoundation(ref.GroupKind())) {
		s.remove(ctx, ref)
	}
	if object == nil {
		return ctx.Err()
	}

	s.changes.settling.Lock()
	defer s.changes.settling.Unlock()
	delete(s.loaded, ref.Key())
	flaw, isFlawed := s.Flaws[ref.Key()]
	err := s.Replay(ctx, []*unstructured.Unstructured{object}, s.kinds)
	for _, port := range kube.NodePortsOf(object) {
		s.holdNodePort(ctx, port)
	}
	if isFlawed { // the original may be the sandbox's own copy, which is no better for loading well
		s.flaw(ref.Key(), flaw)
	}
	return err
}
