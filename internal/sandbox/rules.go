package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// Admission is a server's admission plugins, and its authorizer for service accounts. Webhooks are never among them.
type Admission interface {
	// Enforce applies the rules that are stored by now, without the named plugins.
	Enforce(ctx context.Context, without []string) error
	// Usage is what an object counts for under a quota.
	Usage(limits *corev1.ResourceQuota, resource kube.Resource, object *unstructured.Unstructured) corev1.ResourceList
}

// RightsPlugin stands for the authorizer among the names of plugins.
const RightsPlugin = "RBAC"

// plugins are those that would refuse or miss a change for want of a kind's objects.
var plugins = map[schema.GroupKind][]string{
	kube.ServiceAccount: {"ServiceAccount"}, kube.PriorityClass: {"Priority"}, kube.RuntimeClass: {"RuntimeClass"},
	kube.StorageClass:      {"DefaultStorageClass", "PersistentVolumeClaimResize"},
	kube.ValidatingBinding: {"ValidatingAdmissionPolicy"}, kube.MutatingBinding: {"MutatingAdmissionPolicy"},
}

// rules is what a sandbox enforces.
type rules struct {
	schemas kube.Schemas
	// lacking are the kinds of which the sandbox may not have all the objects.
	lacking []schema.GroupKind
	// hasAccounts is set when some deploy runs as a service account. written has the kinds of all writes.
	hasAccounts bool
	written     sync.Map
}

// willChange drops the cached reads before a write.
func (s *Sandbox) willChange(kind schema.GroupKind) {
	s.server.Store(nil)
	s.rules.written.Store(kind, true)
}

// Enforce makes the rules that were loaded apply to a deploy, but for those that rest on the lacking kinds.
// A field that the schemas do not have is then refused, although the server knows it.
func (s *Sandbox) Enforce(
	ctx context.Context, schemas kube.Schemas, lacking []schema.GroupKind, hasAccounts bool,
) error {
	s.server.Store(nil)
	s.rules.schemas, s.rules.lacking, s.rules.hasAccounts = maps.Clone(schemas), lacking, hasAccounts
	return s.enforce(ctx)
}

func (s *Sandbox) enforce(ctx context.Context) error {
	if s.Admission == nil {
		return nil
	}
	var without []string
	for kind, names := range plugins {
		// A policy plugin takes a tenth of a second to start.
		_, hasAny := s.rules.written.Load(kind)
		if slices.Contains(s.rules.lacking, kind) || (kind.Group == kube.AdmissionGroup && !hasAny) {
			without = append(without, names...)
		}
	}
	if !s.rules.hasAccounts {
		without = append(without, RightsPlugin)
	}
	return s.Admission.Enforce(ctx, without)
}
