package cluster

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file is about the rules that come into force only through the change itself.

func namespacesOf(loads []Load) map[string]*unstructured.Unstructured {
	namespaces := map[string]*unstructured.Unstructured{}
	for _, manifest := range manifestsOf(loads) {
		if key := kube.KeyOf(manifest); key.GroupKind == kube.Namespace {
			namespaces[key.Name] = manifest
		}
	}
	return namespaces
}

// newlyCounted lists the collections of the objects that a quota of the loads starts to count, in a namespace that
// exists. A sandbox needs all that is in them, to know how much is used.
func newlyCounted(from *state.State, loads []Load, governed []kube.Ref) []kube.Ref {
	added := map[string][]string{}
	for _, load := range loads {
		for _, manifest := range load.manifests {
			key := kube.KeyIn(manifest, load.Unit.Namespace)
			if key.GroupKind != kube.Quota || from.Find(kube.NamespaceKey(key.Namespace)) == nil {
				continue
			}
			live := from.Find(key)
			for name := range maps.Keys(fields.Or[map[string]any](manifest.Object, nil, "spec", "hard")) {
				if fields.At(live, fields.Named("status", "used", name)) == nil {
					added[key.Namespace] = append(added[key.Namespace], name)
				}
			}
		}
	}
	return seq.Unique(seq.Pick(governed, func(ref kube.Ref) (kube.Ref, bool) {
		return ref.Collection(), admission.MayCount(added[ref.Namespace], ref.Resource, false)
	}), kube.Ref.Key)
}

// doubtsFromChange is like doubts, for what the cluster's own answer does not settle either.
func (b *rulebook) doubtsFromChange(
	manifest *unstructured.Unstructured, key kube.Key,
) (reasons []message.Reason, missed []api.AdmissionCheck) {
	if hooks := b.webhooksTurnedOn(manifest, key); len(hooks) > 0 {
		evidence := message.Evidence{Names: hooks, Namespace: key.Namespace}
		reasons = append(reasons, message.WebhooksTurnedOn.With(evidence))
		missed = seq.Map(hooks, func(name string) api.AdmissionCheck {
			return api.AdmissionCheck{Cause: api.CauseWebhook, Name: name}
		})
	}
	isCounted := slices.Contains(seq.Map(b.counted, kube.Ref.Key), key.Collection())
	if isCounted && b.from.Catalog != nil && b.from.Find(key) == nil && !b.from.Knows(key.Collection()) {
		reasons = append(reasons, message.QuotaUncounted.Reason())
	}
	return reasons, missed
}

// webhooksTurnedOn names those that see the object only because of a label that the change gives its namespace.
func (b *rulebook) webhooksTurnedOn(manifest *unstructured.Unstructured, key kube.Key) []string {
	stated, live := b.namespaces[key.Namespace], b.from.Find(kube.NamespaceKey(key.Namespace))
	resource, served := b.catalog.Find(key.WithVersion(""))
	if stated == nil || live == nil || !served {
		return nil
	}
	merged := &unstructured.Unstructured{}
	merged.SetLabels(labels.Merge(live.GetLabels(), stated.GetLabels()))
	sees := func(hook admission.Webhook, space *unstructured.Unstructured) bool {
		ref := resource.Ref(key.Namespace, key.Name)
		return hook.Sees(admission.Write{Ref: ref, Manifest: manifest, Live: b.from.Find(key), Space: space})
	}
	return seq.Set(seq.Pick(b.Webhooks, func(hook admission.Webhook) (string, bool) {
		return hook.Name, sees(hook, merged) && !sees(hook, live)
	}))
}
