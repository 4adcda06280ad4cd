package sandbox

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Sender is how a deploy's request is made.
type Sender struct {
	// Account is the user name of a service account, or empty for one that may do anything.
	Account string
	DryRun  bool
	// ExemptFrom are the policies whose refusal does not stop a delete.
	ExemptFrom []string
}

// Send makes one of a deploy's writes, under the rules. It then does what a cluster's controllers would do at once.
// The server's own caches learn of the write only at the next CatchUp.
func (s *Sandbox) Send(ctx context.Context, ref kube.Ref, write kube.Write, sender Sender) kube.Answer {
	writer := kube.Writer{Client: s.deployer.Within(s.rules.schemas)}.As(sender.Account)
	if ref.GroupKind() == kube.Pod {
		s.addDefaultAccount(ctx, ref.Namespace)
	}
	// An APIService would take its whole group away from the sandbox, and has nothing there to answer for it.
	if sender.DryRun || ref.GroupKind() == kube.APIService {
		return writer.DryRun(ctx, ref, write)
	}

	s.remember(ctx, ref)
	answer := writer.Write(ctx, ref, write)
	if answer.Err != nil {
		return answer
	}
	switch ref.GroupKind() {
	case kube.CRD:
		s.noteDefinition(ctx, ref, answer)
	case kube.Quota:
		s.activateQuota(ctx, ref, answer)
	}
	return answer
}

// Delete makes one of a deploy's deletes. It is no error if the sandbox lacks the object, or its kind.
func (s *Sandbox) Delete(ctx context.Context, ref kube.Ref, sender Sender) error {
	err := s.deployer.As(sender.Account).DryRunDelete(ctx, ref)
	if slices.Contains(sender.ExemptFrom, kube.RefusingPolicy(err)) {
		err = nil
	}
	_, lacksKind := errors.AsType[kube.ForeignAnswer](err)
	switch {
	case apierrors.IsNotFound(err) || lacksKind:
		return nil
	case err != nil || sender.DryRun:
		return err
	}
	s.remember(ctx, ref)
	return s.recounting(ctx, ref, func() error {
		s.remove(ctx, ref)
		return nil
	})
}

// MayRead gives the refusal if the account may not get the object, or with no name list the collection.
func (s *Sandbox) MayRead(ctx context.Context, ref kube.Ref, account string) (err error) {
	if reader := s.deployer.As(account); ref.Name == "" {
		_, err = reader.List(ctx, ref, "")
	} else {
		err = reader.Read(ctx, ref).Err
	}
	if !kube.LacksRight(err) {
		return nil
	}
	return err
}

// remove deletes an object, and stands in for the controllers that its finalizers wait for.
// A failure shows on the next write of the object.
func (s *Sandbox) remove(ctx context.Context, ref kube.Ref) {
	_ = s.writer.Delete(ctx, ref)
	left, _ := s.writer.Read(ctx, ref).Object(ref)
	if left == nil {
		return
	}
	if ref.GroupKind() == kube.Namespace {
		left.SetFinalizers(nil)
		delete(left.Object, "spec")
		s.write(ctx, ref, kube.Write{Manager: loader, Replace: true, Subresource: "finalize", Body: left.Object})
	}
	s.merge(ctx, ref, "", map[string]any{"metadata": map[string]any{"finalizers": nil}})
}

var accounts = kube.Resource{Version: "v1", Kind: kube.ServiceAccount.Kind, Plural: "serviceaccounts", Namespaced: true}

// addDefaultAccount stands in for the controller that gives each namespace the account that Pods use by default.
func (s *Sandbox) addDefaultAccount(ctx context.Context, namespace string) {
	ref := accounts.Ref(namespace, "default")
	if s.Admission != nil { // it fails if the account exists, and a missing namespace is reported on the Pod
		s.write(ctx, ref, kube.Write{Manager: loader, Body: ref.Key().Stub("v1").Object})
	}
}

// IsUnusedDefinition is true of a CRD whose kind no object of the deploy has.
func (s *Sandbox) IsUnusedDefinition(ref kube.Ref) bool {
	return ref.GroupKind() == kube.CRD && !s.changes.inUse.Has(ref.Name)
}

// noteDefinition keeps a CRD that was written from calling out, and has the next CatchUp wait for it if it is in use.
func (s *Sandbox) noteDefinition(ctx context.Context, ref kube.Ref, written kube.Answer) {
	if s.Storage != nil && !s.changes.inUse.Has(ref.Name) {
		return // it is dormant
	}
	crd, _ := written.Object(ref)
	if crd == nil {
		return
	}
	if s.withoutConversion(crd) != crd {
		s.merge(ctx, ref, "", map[string]any{"spec": map[string]any{"conversion": nil}})
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.changes.inUse.Has(ref.Name) {
		s.changes.definitions = append(s.changes.definitions, crd)
	}
}

// CatchUp makes all that a deploy has written so far count for its next write: CRDs, namespaces, rules and roles.
func (s *Sandbox) CatchUp(ctx context.Context) error {
	s.changes.settling.Lock()
	defer s.changes.settling.Unlock()

	s.lock.Lock()
	crds := s.changes.definitions
	s.changes.definitions = nil
	s.lock.Unlock()
	if len(crds) > 0 {
		if err := s.serve(ctx, crds); err != nil {
			return err
		}
	}
	return s.enforce(ctx)
}

// serve waits for CRDs that a deploy has written, and loads the objects that could not be loaded without them.
func (s *Sandbox) serve(ctx context.Context, crds []*unstructured.Unstructured) error {
	slices.Reverse(crds)
	crds = seq.Unique(crds, kube.KeyOf) // the last write of each
	if err := s.awaitKinds(ctx, crds); err != nil {
		return err
	}
	each(crds, func(crd *unstructured.Unstructured) { s.backdate(ctx, definitions.Ref("", crd.GetName())) })
	if err := s.awaitDefinitions(ctx); err != nil {
		return err
	}
	return s.Replay(ctx, s.forgetUnserved(), s.kinds)
}

// forgetUnserved lets Replay try again the objects whose kind was not served, and gives them.
func (s *Sandbox) forgetUnserved() []*unstructured.Unstructured {
	waiting := s.unserved
	s.unserved = nil
	for _, object := range waiting {
		delete(s.loaded, kube.KeyOf(object))
	}
	s.changes.loadedLate = append(s.changes.loadedLate, waiting...)
	return waiting
}

// Inspect calls look while neither the Catalog nor the Flaws can change.
func (s *Sandbox) Inspect(look func()) {
	s.changes.settling.RLock()
	defer s.changes.settling.RUnlock()
	look()
}
