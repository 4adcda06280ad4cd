package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file has what a deploy asks of the cluster before any sandbox is loaded.

// Metadata reads at least the metadata of the unit's live objects. A seed of one gives an entry of its own.
func (c *Connection) Metadata(ctx context.Context, u *model.Unit, refs []kube.Ref) (reads []kube.Read) {
	add := func(metadata any) {
		body, err := json.Marshal(map[string]any{"metadata": metadata})
		reads = append(reads, kube.Read{Body: body, Err: err})
	}
	if c.Live != nil {
		ctx, cancel := sparingTime(ctx)
		defer cancel()
		reads = c.Live.ReadAll(ctx, refs)
	} else {
		for _, ref := range refs {
			if saved := c.state.Find(ref.Key()); saved != nil {
				add(saved.Object["metadata"])
			}
		}
	}

	wanted := sets.New(seq.Map(refs, kube.Ref.Key)...)
	seeds, _, _ := renderSeeds(ctx, c.Deployers, c.Seeds, u.Release.Name, u.Namespace) // Stage reports a failure
	for _, seed := range seeds {
		for _, manifest := range model.Manifests(seed.Objects) {
			if ref := c.Kinds().Address(manifest, u.Namespace); wanted.Has(ref.Key()) {
				applied := metav1.ManagedFieldsEntry{
					Manager: seed.Manager, Operation: metav1.ManagedFieldsOperationApply,
				}
				add(metav1.ObjectMeta{
					Namespace: ref.Namespace, Name: ref.Name, Annotations: manifest.GetAnnotations(),
					ManagedFields: []metav1.ManagedFieldsEntry{applied},
				})
			}
		}
	}
	return reads
}

// Workers is how many objects are worth having in flight.
func (c *Connection) Workers() int {
	if c.Mode == Live {
		return c.Live.Concurrency
	}
	return sandbox.Workers
}

// Kinds are the Capabilities, with the kinds that the seeds or the base define. It is never nil.
func (c *Connection) Kinds() *kube.Catalog {
	catalog := cmp.Or(c.known(), &kube.Catalog{})
	if len(c.Seeds) == 0 {
		return catalog
	}
	return catalog.With(c.seeded(kube.Key{GroupKind: kube.CRD}))
}

// Bearings knows how writes of the objects affect each other, under the rules of the cluster and of the change.
// A policy or a quota that may not be listed is left out, and QuotasAreUnread tells of the latter.
func (c *Connection) Bearings(
	ctx context.Context, refs []kube.Ref, manifests []*unstructured.Unstructured,
) *admission.Bearings {
	var rules []*unstructured.Unstructured
	if c.Live == nil {
		rules = c.state.Objects
	} else {
		catalog := c.Live.Catalog
		collections := slices.Concat(admission.Linking(catalog, refs), admission.GuardCollections(catalog))
		rules = c.listRules(ctx, seq.Unique(collections, kube.Ref.Key))
	}
	return admission.NewBearings(c.Kinds().With(manifests), slices.Concat(rules, manifests))
}

// listRules leaves out the collections that may not be listed.
func (c *Connection) listRules(ctx context.Context, collections []kube.Ref) []*unstructured.Unstructured {
	ctx, cancel := sparingTime(ctx)
	defer cancel()
	lists := make([][]*unstructured.Unstructured, len(collections))
	seq.Parallel(collections, c.Live.Concurrency, func(index int, collection kube.Ref) {
		lists[index], _ = c.Live.List(ctx, collection, "")
	})
	return slices.Concat(lists...)
}

// QuotasAreUnread reports whether the user's cluster refuses to list the quotas of a namespace.
func (c *Connection) QuotasAreUnread(ctx context.Context, namespace string) bool {
	resource, _ := c.Live.Catalog.Find(kube.Quota.WithVersion(""))
	_, err := c.Live.List(ctx, resource.Ref(namespace, ""), "")
	return err != nil
}

// RightsOf lists the collections that say what the unit's service account may do. A unit without one has none.
func RightsOf(catalog *kube.Catalog, u *model.Unit) []kube.Ref {
	if u.Account == "" {
		return nil
	}
	withOwn := catalog.With(model.Manifests(slices.Concat(u.Objects, u.Related)))
	refs := withOwn.Refs(model.Manifests(u.Objects), u.Namespace)
	namespaces := seq.Map(refs, func(ref kube.Ref) string { return ref.Namespace })
	return admission.Rights(catalog, seq.Set(append(namespaces, u.Storage)))
}

// CopyRights copies the roles of the units' service accounts, so that KnowsRights can answer.
func (c *Connection) CopyRights(ctx context.Context, units []*model.Unit) {
	collections := seq.Flat(units, func(u *model.Unit) []kube.Ref { return RightsOf(c.Kinds(), u) })
	if c.Live != nil && len(collections) > 0 {
		ctx, cancel := sparingTime(ctx)
		defer cancel()
		c.state.Copy(ctx, c.Live, collections, state.Objects)
	}
}

// KnowsRights reports whether a sandbox can say what the unit's service account may do.
func (c *Connection) KnowsRights(u *model.Unit) bool {
	isUnknown := func(collection kube.Ref) bool { return !c.state.Knows(collection.Key()) }
	return u.Account != "" && c.Mode != Kind && !slices.ContainsFunc(RightsOf(c.Kinds(), u), isUnknown)
}
