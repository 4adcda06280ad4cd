package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// replayDefinitions loads the fresh CRDs, and waits until every CRD in use is served. That includes CRDs that an
// earlier call loaded while they were unused.
func (s *Sandbox) replayDefinitions(
	ctx context.Context, fresh, all []*unstructured.Unstructured, kinds map[schema.GroupKind]bool,
) error {
	inUse := func(crd *unstructured.Unstructured) bool { return kinds == nil || kube.DefinesAny(crd, kinds) }
	fresh = s.store(fresh)
	s.wake(seq.Where(all, inUse))
	replicas := make([]replica, len(fresh))
	seq.Parallel(fresh, Workers, func(index int, crd *unstructured.Unstructured) {
		// A webhook is called only when one of the kind's objects is touched, so an unused CRD can stay exact.
		content := s.withoutConversion(crd)
		if !inUse(crd) {
			content = crd
		} else if content != crd {
			s.flaw(kube.KeyOf(crd), Flaw{Reason: message.ConversionOff.Reason()})
		}
		replicas[index] = s.create(ctx, crd, content)
		if replicas[index].stored == nil {
			s.finish(ctx, replicas[index])
		}
	})
	unneeded := func(crd *unstructured.Unstructured) bool { return !inUse(crd) || s.Flaws[kube.KeyOf(crd)].Lost }
	if err := s.awaitKinds(ctx, slices.DeleteFunc(all, unneeded)); err != nil {
		return err
	}
	each(replicas, func(created replica) {
		if created.stored != nil && inUse(created.original) {
			s.backdate(ctx, created.ref)
		}
		s.finish(ctx, created)
	})
	return nil
}

// backdate makes a CRD look long established, since the server delays each create under a new CRD by two seconds.
// A failure only costs that delay:
// https://github.com/kubernetes/apiextensions-apiserver/blob/v0.37.2/pkg/apiserver/customresource_handler.go
func (s *Sandbox) backdate(ctx context.Context, crd kube.Ref) {
	s.merge(ctx, crd, "status", map[string]any{"status": map[string]any{"conditions": longEstablished()}})
}

func longEstablished() []any {
	condition := func(name, reason string) map[string]any {
		return map[string]any{
			"type": name, "status": "True", "reason": reason, "lastTransitionTime": "2000-01-01T00:00:00Z",
		}
	}
	return []any{condition("NamesAccepted", "NoConflicts"), condition("Established", "InitialNamesAccepted")}
}

// replayOutdated loads custom resources of one kind that break their CRD's present schema. The cluster
// still holds and updates them, but they can be created only while the schema is lifted.
func (s *Sandbox) replayOutdated(ctx context.Context, objects []*unstructured.Unstructured) error {
	resource, _ := s.Catalog.Find(objects[0].GroupVersionKind())
	ref := definitions.Ref("", resource.FullName())
	crd, err := s.writer.Read(ctx, ref).Object(ref)
	if err != nil || crd == nil {
		return cmp.Or(err, errors.New("a CRD vanished from the sandbox; run the check again"))
	}
	setVersions := func(versions []any) error {
		if err := s.merge(ctx, ref, "", map[string]any{"spec": map[string]any{"versions": versions}}).Err; err != nil {
			return err
		}
		return s.awaitDefinitions(ctx)
	}
	loose, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range loose {
		version.(map[string]any)["schema"] = validation(crdschema.AnyObject())
		delete(version.(map[string]any), "selectableFields")
	}
	if err := setVersions(loose); err != nil {
		return err
	}
	replicas := seq.Map(objects, func(object *unstructured.Unstructured) replica {
		return s.create(ctx, object, object)
	})
	if err := setVersions(fields.Or[[]any](crd.Object, nil, "spec", "versions")); err != nil {
		return err
	}
	s.finish(ctx, replica{original: crd, stored: crd, ref: ref})
	each(replicas, func(created replica) { s.finish(ctx, created) })
	return nil
}
