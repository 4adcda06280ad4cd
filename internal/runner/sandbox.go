package runner

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	sandboxes "github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	states "github.com/ssa-preflight/ssa-preflight/internal/state"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// fill loads the sandbox with the live state of the manifests.
func (s *site) fill(ctx context.Context, manifests []*unstructured.Unstructured, namespace string) (*sandboxes.Sandbox, error) {
	s.start(ctx)
	if s.client != nil {
		s.runner.Status("copying from the cluster")
		reading, cancel := leavingTime(ctx)
		defer cancel()
		s.state = states.Copy(reading, s.client, s.catalog, refs(s.catalog, manifests, namespace), states.Objects)
	}
	s.runner.Status("starting the sandbox")
	sandbox, err := s.sandbox()
	if err != nil {
		return nil, err
	}
	return sandbox, s.replay(ctx, sandbox, manifests, namespace)
}

// leavingTime keeps a quarter of the time back, so that a cluster that hangs still gives a partial report.
func leavingTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		return context.WithTimeout(ctx, time.Until(deadline)*3/4)
	}
	return context.WithCancel(ctx)
}

func (s *site) replay(ctx context.Context, sandbox *sandboxes.Sandbox, manifests []*unstructured.Unstructured, namespace string) error {
	s.runner.Status("loading the sandbox")
	var keys []kube.Key
	kinds, stated := map[schema.GroupKind]bool{}, map[string]bool{}
	for _, manifest := range manifests {
		key := keyIn(manifest, namespace)
		if keys, kinds[key.GroupKind] = append(keys, key), true; key.GroupKind == kube.Namespace {
			stated[key.Name] = true
		}
	}
	if err := sandbox.Replay(ctx, s.state.Needed(keys), kinds); err != nil {
		return fmt.Errorf("cannot load the state into the sandbox: %w", err)
	}
	// A namespace that the state cannot speak for is taken to exist.
	var assumed []string
	for _, key := range keys {
		space := kube.Key{GroupKind: kube.Namespace, Name: key.Namespace}
		if !stated[key.Namespace] && s.state.Find(space) == nil && (s.state.Catalog == nil || s.state.Gap(space) != nil) {
			assumed = append(assumed, key.Namespace)
		}
	}
	sandbox.EnsureNamespaces(ctx, assumed)
	return nil
}

// checkInSandbox runs the engine on a filled sandbox, after marking what the copy cannot answer for.
func (s *site) checkInSandbox(ctx context.Context, sandbox *sandboxes.Sandbox, objects []api.Object, options preflight.Options) (*api.Result, error) {
	defined := &kube.Catalog{}
	for _, manifest := range manifestsOf(slices.Concat(objects, options.Related)) {
		if kube.KeyOf(manifest).GroupKind == kube.CRD {
			defined.Resources = append(defined.Resources, kube.Defined(manifest)...)
		}
	}
	objects = slices.Clone(objects)
	for index := range objects {
		if object := &objects[index]; object.Problem == nil && object.Manifest.GetName() != "" {
			_, definedInChange := defined.Find(object.Manifest.GroupVersionKind())
			object.Problem, object.Inexact = s.limits(sandbox, object.Manifest, options, definedInChange)
		}
	}
	options.Copy = s.state.Copy(refs(cmp.Or(s.catalog, sandbox.Catalog), manifestsOf(objects), options.Namespace))
	options.Copy.Partial = options.Copy.Partial && s.State != ""
	options.Concurrency = 4 * runtime.GOMAXPROCS(0) // with no network to wait for, more only queues
	s.runner.Status("checking")
	return preflight.Check(ctx, sandbox.Config, objects, options)
}

// limits says why the sandbox cannot stand in for the cluster for a manifest, or in what way it falls short.
func (s *site) limits(sandbox *sandboxes.Sandbox, manifest *unstructured.Unstructured, options preflight.Options, definedInChange bool) (problem *api.Problem, inexact string) {
	unchecked := func(cause api.Cause, format string, arguments ...any) (*api.Problem, string) {
		return &api.Problem{Status: api.StatusUnchecked, Cause: cause, Message: fmt.Sprintf(format, arguments...)}, ""
	}
	kind, key := manifest.GroupVersionKind(), keyIn(manifest, options.Namespace)
	name := plain.Code(manifest.GetAPIVersion() + " " + kind.Kind)
	_, servedHere := sandbox.Catalog.Find(kind)
	if s.catalog != nil {
		resource, served := s.catalog.Find(kind)
		switch {
		case slices.Contains(s.catalog.Unavailable, manifest.GetAPIVersion()):
			return unchecked(api.CauseAPIUnavailable, "The server behind %s does not answer. See `kubectl get apiservices`.", plain.Code(manifest.GetAPIVersion()))
		case !served && servedHere && !kube.MayBeCustom(kind.Group):
			return &api.Problem{Status: api.StatusRejected, Cause: api.CauseUnknownKind, Message: fmt.Sprintf("The cluster does not serve %s. Use a version that it has.", name)}, ""
		case !served && !definedInChange:
			return nil, "" // the engine rejects it, as it would live
		case served:
			if gap := s.state.Gap(resource.Ref(key.Namespace, key.Name).Key()); gap != nil {
				return gap, ""
			}
			if gap := s.state.Gap(kube.Key{GroupKind: kube.CRD, Name: resource.FullName()}); !servedHere && !definedInChange && gap != nil {
				return unchecked(gap.Cause, "Its CRD could not be copied. %s", gap.Message)
			}
		}
	}
	if !servedHere && definedInChange {
		return nil, "" // the second pass installs the CRD
	}
	if _, knownHere := sandbox.Catalog.Find(kind.GroupKind().WithVersion("")); !servedHere && (s.catalog != nil || (!knownHere && kube.MayBeCustom(kind.Group))) {
		return unchecked(api.CauseNotInState, "The sandbox does not serve %s. Add its CRD to the state or the manifests, or use `--cluster live`.", name)
	}

	original := s.state.Find(key)
	if original == nil {
		original = manifest // a seed may have failed to load
	}
	flaw := sandbox.Flaws()[kube.KeyOf(original)]
	space := s.state.Find(kube.Key{GroupKind: kube.Namespace, Name: manifest.GetNamespace()})
	switch {
	case flaw.Lost:
		return unchecked(api.CauseNotReplayed, "%s", flaw.Reason)
	case space != nil && space.GetDeletionTimestamp() != nil:
		return nil, "Its namespace is being deleted, so the cluster may refuse what the sandbox accepts."
	case key.Kind == "PersistentVolumeClaim" && key.Group == "" && storageOf(original) != storageOf(manifest):
		return nil, "The sandbox does not know whether the claim's StorageClass allows it to be resized."
	case sandbox.Unconverted(key.GroupKind) && original.GetAPIVersion() != manifest.GetAPIVersion():
		return nil, "The live object was read at another API version, and the sandbox does not call the conversion webhook."
	}
	return nil, flaw.Reason
}

func storageOf(claim *unstructured.Unstructured) int64 {
	size, _, _ := unstructured.NestedFieldNoCopy(claim.Object, "spec", "resources", "requests", "storage")
	quantity, _ := resource.ParseQuantity(fmt.Sprint(size)) // the server reports a bad one
	return quantity.Value()
}
