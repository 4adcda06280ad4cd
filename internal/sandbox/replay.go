package sandbox

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Flaw is how an object's copy differs from its original.
type Flaw struct {
	// Lost is set when the object could not be loaded at all.
	Lost   bool
	Reason message.Reason
}

func (s *Sandbox) flaw(key kube.Key, flaw Flaw) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if _, flawed := s.Flaws[key]; flaw.Lost || !flawed {
		s.Flaws[key] = flaw
	}
}

// Replay loads the objects with their ownership, and records what differs as Flaws. An object that cannot be stored
// as it is, is created and verified. Objects that are already loaded are left alone.
// kinds are those that will be read or dry-run afterwards; nil means all.
func (s *Sandbox) Replay(
	ctx context.Context, objects []*unstructured.Unstructured, kinds map[schema.GroupKind]bool,
) error {
	var used []string
	s.kinds = kinds
	allCRDs, _ := ofKind(objects, kube.CRD)
	objects = slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		key := kube.KeyOf(object)
		seen := s.loaded[key]
		if !seen {
			delete(s.Flaws, key)
			s.loaded[key] = true
			used = append(used, key.Namespace)
		}
		return seen
	})
	spaces, rest := ofKind(objects, kube.Namespace)
	crds, rest := ofKind(rest, kube.CRD)
	each(s.store(spaces), func(namespace *unstructured.Unstructured) {
		s.finish(ctx, s.create(ctx, namespace, namespace))
	})
	isLoaded := func(namespace string) bool { return s.loaded[kube.NamespaceKey(namespace)] }
	s.EnsureNamespaces(ctx, slices.DeleteFunc(used, isLoaded))
	if err := s.replayDefinitions(ctx, crds, allCRDs, kinds); err != nil {
		return err
	}
	s.AdmitClusterIPs(ctx, rest)
	rest = seq.Pick(rest, func(object *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
		usable, flaw := s.withUsableOwners(object)
		if flaw.Reason.Code != "" {
			s.flaw(kube.KeyOf(object), flaw)
		}
		return usable, !flaw.Lost
	})

	var outdated []*unstructured.Unstructured
	load := func(object *unstructured.Unstructured) {
		created := s.create(ctx, object, object)
		if apierrors.IsInvalid(created.err) && kube.MayBeCustom(created.ref.Group) {
			s.lock.Lock()
			defer s.lock.Unlock()
			outdated = append(outdated, object)
			return
		}
		s.finish(ctx, created)
	}
	// A Service can keep its address only once the ServiceCIDR exists.
	ranges, rest := ofKind(s.store(rest), kube.ServiceRange)
	each(ranges, load)
	each(rest, load)
	for _, ofOneKind := range seq.Group(outdated, kindOf) {
		if err := s.replayOutdated(ctx, ofOneKind); err != nil {
			return err
		}
	}
	return ctx.Err()
}

type replica struct {
	original, stored *unstructured.Unstructured
	ref              kube.Ref
	err              error
}

// create loads content, which is the original or a harmless variant of it, without its ownership.
func (s *Sandbox) create(ctx context.Context, original, content *unstructured.Unstructured) replica {
	resource, served := s.Catalog.Find(original.GroupVersionKind())
	created := replica{original: original, ref: resource.Ref(original.GetNamespace(), original.GetName())}
	if !served {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.unserved = append(s.unserved, original)
	}
	if !served || s.wouldCallOut(original) {
		return created
	}
	body := forCreation(content)
	write := kube.Write{Manager: loader, Body: body.Object}
	answer := s.write(ctx, created.ref, write)
	if apierrors.IsBadRequest(answer.Err) && strings.Contains(answer.Err.Error(), "unknown field") {
		s.flaw(kube.KeyOf(original), Flaw{Reason: message.FieldsDropped.Reason()})
		write.Lenient = true
		answer = s.write(ctx, created.ref, write)
	}
	// The server has objects of its own. A Service that exists is refused for its address, not its name.
	isInvalidService := apierrors.IsInvalid(answer.Err) && resource.GroupKind() == kube.Service
	if apierrors.IsAlreadyExists(answer.Err) || isInvalidService {
		if existing, _ := s.writer.Read(ctx, created.ref).Object(created.ref); existing != nil {
			body.SetResourceVersion(existing.GetResourceVersion())
			answer = s.write(ctx, created.ref, kube.Write{Manager: loader, Replace: true, Body: body.Object})
		}
	}
	created.stored, created.err = answer.Object(created.ref)
	return created
}

func forCreation(object *unstructured.Unstructured) *unstructured.Unstructured {
	body := object.DeepCopy()
	setByServer := []string{
		"resourceVersion", "uid", "managedFields", "selfLink",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	}
	for _, name := range setByServer {
		unstructured.RemoveNestedField(body.Object, "metadata", name)
	}
	// What `kubectl debug` adds cannot be part of a new Pod, nor of any manifest.
	if kube.KeyOf(body).GroupKind == (schema.GroupKind{Kind: "Pod"}) {
		unstructured.RemoveNestedField(body.Object, "spec", "ephemeralContainers")
	}
	// A Job's generated selector carries its old uid.
	isJob := kindOf(body) == schema.GroupKind{Group: "batch", Kind: "Job"}
	if isJob && !fields.Or(body.Object, false, "spec", "manualSelector") {
		unstructured.RemoveNestedField(body.Object, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(body.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(body.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	return body
}

func (s *Sandbox) merge(ctx context.Context, ref kube.Ref, subresource string, patch map[string]any) kube.Answer {
	return s.write(ctx, ref, kube.Write{
		Manager: loader, Patch: types.MergePatchType, Subresource: subresource, Body: patch, Lenient: true,
	})
}

// finish restores the status and then, last, the ownership, and verifies the result:
// the server drops what it cannot use of managedFields, and still answers 200.
func (s *Sandbox) finish(ctx context.Context, created replica) {
	original, key := created.original, kube.KeyOf(created.original)
	if created.stored == nil {
		s.flaw(key, Flaw{Lost: true, Reason: s.whyLost(created)})
		return
	}
	if status := statusToRestore(original); status != nil && !fields.Equal(status, statusToRestore(created.stored)) {
		err := s.merge(ctx, created.ref, "status", map[string]any{"status": status}).Err
		if err != nil && !apierrors.IsNotFound(err) {
			s.flaw(key, Flaw{Reason: message.StatusLost.Reason()})
		}
	}

	owners := fields.At(original, fields.Named("metadata", "managedFields"))
	if len(managedfields.EntriesOf(original)) == 0 {
		owners = []any{map[string]any{}} // the only way to say "none"
	}
	ownership := map[string]any{"metadata": map[string]any{"managedFields": owners}}
	stored, err := s.merge(ctx, created.ref, "", ownership).Object(created.ref)
	if err != nil {
		s.flaw(key, Flaw{Lost: true, Reason: s.whyLost(replica{original: original, err: err})})
	} else if flaw := difference(original, stored); flaw.Reason.Code != "" {
		s.flaw(key, flaw)
	}
}

// statusToRestore leaves out what the server keeps itself. A live APIService would be called.
func statusToRestore(object *unstructured.Unstructured) any {
	switch kube.KeyOf(object).GroupKind {
	case kube.Namespace, kube.APIService:
		return nil
	case kube.CRD:
		// The server refuses to drop a version in which objects may still be stored.
		if versions := fields.Or[[]any](object.Object, nil, "status", "storedVersions"); len(versions) > 0 {
			return map[string]any{"storedVersions": versions}
		}
		return nil
	}
	return object.Object["status"]
}

func (s *Sandbox) whyLost(failed replica) message.Reason {
	switch {
	case s.wouldCallOut(failed.original):
		return message.WouldCallOut.Reason()
	case failed.err == nil:
		kind := failed.original.GetAPIVersion() + " " + failed.original.GetKind()
		return message.KindNotServed.With(message.Evidence{Kind: kind})
	case failed.ref.Namespaced && failed.ref.Namespace == "":
		return message.SavedNoNamespace.Reason()
	case apierrors.IsBadRequest(failed.err):
		return message.SavedWrongType.Reason()
	}
	// Only the reason and the field paths are kept, since the server's text would quote live values.
	places := seq.Map(kube.CausesOf(failed.err), func(cause metav1.StatusCause) string {
		return strings.Split(cause.Field, "[")[0]
	})
	reason := cmp.Or(string(apierrors.ReasonForError(failed.err)), "Error")
	detail := strings.TrimSpace(reason + " " + strings.Join(slices.Compact(places), " "))
	return message.LoadRefused.With(message.Evidence{Detail: detail})
}

func difference(original, stored *unstructured.Unstructured) Flaw {
	before, after := managedfields.EntriesOf(original), managedfields.EntriesOf(stored)
	lost := seq.Where(before, func(entry *managedfields.Entry) bool {
		twin := after.Find(entry.Owner)
		return twin == nil || (!entry.SameFields(twin) && !entry.Fields().Equals(twin.Fields()))
	})
	switch {
	case len(lost) > 0:
		managers := strings.Join(lost.Managers(), ", ")
		return Flaw{Lost: true, Reason: message.OwnersLost.With(message.Evidence{Manager: managers})}
	case original.GetDeletionTimestamp() != nil:
		return Flaw{Reason: message.BeingDeleted.Reason()}
	}
	was, is := forCreation(original).Object, forCreation(stored).Object
	for _, section := range slices.Sorted(maps.Keys(was)) {
		if section != "metadata" && section != "status" && !contains(is[section], was[section]) {
			return Flaw{Reason: message.ChangedOnLoad.With(message.Evidence{Field: section})}
		}
	}
	return Flaw{}
}

// contains allows for defaults, which a newer server adds, and for empty values, which it drops.
func contains(stored, original any) bool {
	switch original := original.(type) {
	case map[string]any:
		entries, _ := stored.(map[string]any)
		for name, value := range original {
			if !contains(entries[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, original, contains)
	}
	return original == nil || fields.Equal(stored, original) || (stored == nil && reflect.ValueOf(original).IsZero())
}
