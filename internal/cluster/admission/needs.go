// Package admission says which of a cluster's admission rules bear on an object, and which objects those rules read.
// It applies no rule: only an API server does.
package admission

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// rule is a kind that a server reads when it admits an object, with the kinds for which it does. None means all.
type rule struct {
	kind schema.GroupKind
	by   []schema.GroupKind
}

var consulted = []rule{
	{kind: kube.ValidatingPolicy},
	{kind: kube.ValidatingBinding},
	{kind: kube.MutatingPolicy},
	{kind: kube.MutatingBinding},
	{kind: kube.Quota},
	{kube.LimitRange, []schema.GroupKind{kube.Pod, kube.Claim}},
	{kube.ServiceAccount, []schema.GroupKind{kube.Pod}},
	{kube.PriorityClass, []schema.GroupKind{kube.Pod, kube.PriorityClass}},
	{kube.RuntimeClass, []schema.GroupKind{kube.Pod}},
	{kube.StorageClass, []schema.GroupKind{kube.Claim}},
	{kube.IngressClass, []schema.GroupKind{kube.Ingress}},
	{kube.ServiceRange, []schema.GroupKind{kube.Service}},
}

// IsRule reports whether a sandbox may need all the objects of a kind.
func IsRule(kind schema.GroupKind) bool {
	isConsulted := slices.ContainsFunc(consulted, func(each rule) bool { return each.kind == kind })
	return kind.Group == kube.AdmissionGroup || isConsulted
}

// Rights lists where the roles and the bindings are that say what an account may do in the namespaces.
func Rights(catalog *kube.Catalog, namespaces []string) (collections []kube.Ref) {
	for _, kind := range kube.RightsKinds {
		resource, served := catalog.Find(kind.WithVersion(""))
		for _, namespace := range namespaces {
			if served && (namespace != "" || !resource.Namespaced) {
				collections = append(collections, resource.Ref(namespace, ""))
			}
		}
	}
	return seq.Unique(collections, kube.Ref.Key)
}

// Collections lists where the rules for the objects are, as far as the catalog has their kinds.
func Collections(catalog *kube.Catalog, refs []kube.Ref) (collections []kube.Ref) {
	places := seq.Unique(seq.Map(refs, kube.Ref.Collection), kube.Ref.Key)
	for _, each := range consulted {
		resource, served := catalog.Find(each.kind.WithVersion(""))
		collections = append(collections, seq.Pick(places, func(place kube.Ref) (kube.Ref, bool) {
			applies := each.by == nil || slices.Contains(each.by, place.GroupKind())
			isAddressable := place.Namespace != "" || !resource.Namespaced
			return resource.Ref(place.Namespace, ""), served && applies && isAddressable
		})...)
	}
	return seq.Unique(collections, kube.Ref.Key)
}

// WebhookCollections lists where the webhooks are configured.
func WebhookCollections(catalog *kube.Catalog) []kube.Ref {
	return collectionsOf(catalog, kube.ValidatingWebhook, kube.MutatingWebhook)
}

// GuardCollections lists where the policies are that may refuse a delete.
func GuardCollections(catalog *kube.Catalog) []kube.Ref {
	return collectionsOf(catalog, kube.ValidatingPolicy, kube.ValidatingBinding)
}

func collectionsOf(catalog *kube.Catalog, kinds ...schema.GroupKind) []kube.Ref {
	return seq.Pick(kinds, func(kind schema.GroupKind) (kube.Ref, bool) {
		resource, served := catalog.Find(kind.WithVersion(""))
		return resource.Ref("", ""), served
	})
}

// Linking lists where the rules are through which one of the objects can bear on another, whatever their kinds:
// policies, which may take any object for a parameter, and quotas.
func Linking(catalog *kube.Catalog, refs []kube.Ref) []kube.Ref {
	counts := map[string]int{"": len(refs)}
	for _, ref := range refs {
		counts[ref.Namespace]++
	}
	return seq.Where(Collections(catalog, refs), func(rules kube.Ref) bool {
		links := rules.Group == kube.AdmissionGroup || rules.GroupKind() == kube.Quota
		return links && len(refs) > 1 && counts[rules.Namespace] > 1
	})
}
