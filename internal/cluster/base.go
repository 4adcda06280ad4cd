package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file is about a run with no cluster, in which a deploy of the base stands in for one.
// Nothing else may be using the connection while one of its methods changes it.

// standIn is what a connection with no cluster has learned from the repository.
type standIn struct {
	hasBase bool
	// assumed are the manifests of the units that the change leaves alone. They can be looked up, and are not loaded.
	assumed []*unstructured.Unstructured
	// trusted are the base's manifests of the other units.
	trusted []*unstructured.Unstructured
	// brought are the Namespaces and CRDs that only the change has. All else that the base lacks, a cluster may have.
	brought []*unstructured.Unstructured
	// undefined are the kinds that are served by a CRD of our own, and kinds all that the state's CRDs add.
	undefined sets.Set[schema.GroupKind]
	kinds     *kube.Catalog
	// unserved are the built-in kinds that the base uses and the sandbox lacks, such as a beta that a flag turns on.
	unserved sets.Set[schema.GroupVersionKind]
}

// IsEmpty is true of a sandbox that is given no cluster, no state and no seed.
func (c *Connection) IsEmpty() bool { return c.HasNoState() && len(c.Seeds) == 0 }

// HasBase reports whether the state is what a deploy of the base has left.
func (c *Connection) HasBase() bool { return c.learned.hasBase }

// Assume takes the manifests to be deployed, for whatever looks them up.
func (c *Connection) Assume(manifests []*unstructured.Unstructured) { c.learned.assumed = manifests }

// Trust takes the cluster to serve the built-in kinds that the base's manifests have, and their fields of custom kinds.
func (c *Connection) Trust(manifests []*unstructured.Unstructured) {
	c.learned.trusted = manifests
	c.learned.unserved = sets.New[schema.GroupVersionKind]()
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		if _, served := c.Kinds().Find(kind); !served && !kube.MayBeCustom(kind.Group) {
			c.learned.unserved.Insert(kind)
		}
	}
}

// TakeBase makes the outcome of the base's deploy the state. brought are the Namespaces and CRDs that the change adds.
func (c *Connection) TakeBase(objects, brought []*unstructured.Unstructured, releases []state.Release) {
	c.state.Put(seq.Pick(objects, asControllersLeaveIt)...)
	c.state.Releases = releases
	c.learned.hasBase, c.learned.kinds = true, nil

	// The change may put into Git what the base has relied on.
	namespaces, kinds := map[string]bool{}, map[schema.GroupKind]bool{}
	for _, key := range seq.Map(slices.Concat(objects, c.learned.assumed), kube.KeyOf) {
		namespaces[key.Namespace], kinds[key.GroupKind] = true, true
	}
	c.learned.brought = seq.Where(brought, func(manifest *unstructured.Unstructured) bool {
		return !namespaces[manifest.GetName()] && !kube.DefinesAny(manifest, kinds)
	})
	c.learnKinds()
}

// asControllersLeaveIt does to an object what a cluster's controllers soon would, where that decides the next deploy.
// It is false of one that they delete.
func asControllersLeaveIt(object *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
	spec := object.Object["spec"]
	switch kube.KeyOf(object).GroupKind {
	case kube.Claim: // only a bound claim can grow
		requests := fields.Or[map[string]any](spec, nil, "resources", "requests")
		object.Object["status"] = map[string]any{"phase": "Bound", "capacity": requests}
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		return object, !fields.Has(spec, fields.Named("ttlSecondsAfterFinished"))
	}
	return object, true
}

func (c *Connection) learnKinds() {
	if offered := c.Capabilities(); offered != nil {
		c.learned.kinds = offered.With(c.state.Objects)
	}
}

func (s standIn) brings(key kube.Key) bool {
	return slices.Contains(seq.Map(s.brought, kube.KeyOf), key)
}

func (s standIn) bringsKind(kind schema.GroupKind) bool {
	return slices.ContainsFunc(s.brought, func(manifest *unstructured.Unstructured) bool {
		return kube.DefinesAny(manifest, map[schema.GroupKind]bool{kind: true})
	})
}

// known is what can be looked up. The Capabilities do not grow with the state, so that charts render alike throughout.
func (c *Connection) known() *kube.Catalog {
	if c.learned.kinds != nil {
		return c.learned.kinds
	}
	return c.Capabilities()
}

// Outlines is the connection as the search for deletions reads it.
func (c *Connection) Outlines() outline.Reader { return outliner{c} }

type outliner struct{ *Connection }

func (o outliner) Capabilities() *kube.Catalog { return o.known() }
