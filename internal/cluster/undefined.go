package cluster

import (
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// usage is what the manifests of a kind say about it.
type usage struct {
	versions sets.Set[string]
	// lacksNamespace is set when a manifest names none, and its unit gives it none.
	lacksNamespace bool
}

// Schemas gives a schema for some of the kinds whose CRDs are not at hand.
type Schemas func(kind schema.GroupVersionKind) (_ crdschema.Schema, isKnown bool)

// DefineMissingKinds gives an empty sandbox a CRD for each custom kind that the units use and that none of them
// defines. The real deployer can then run. With no schema for its kind, the server stores an object as it is written.
// later are further manifests, whose CRDs and versions count too.
func (c *Connection) DefineMissingKinds(units []*model.Unit, later []*unstructured.Unstructured, schemas Schemas) {
	all := slices.Concat(later, seq.Flat(units, func(u *model.Unit) []*unstructured.Unstructured {
		return model.Manifests(slices.Concat(u.Objects, u.Related, u.TooLate))
	}))
	defined := sets.New(seq.Map(c.Kinds().With(all).Resources, kube.Resource.GroupKind)...)
	missing := map[schema.GroupKind]*usage{}
	for _, u := range units {
		for _, manifest := range model.Manifests(u.Objects) {
			kind := manifest.GroupVersionKind()
			isKnown := defined.Has(kind.GroupKind()) && !c.LacksCRD(kind.GroupKind())
			if isKnown || !kube.MayBeCustom(kind.Group) {
				continue
			}
			if missing[kind.GroupKind()] == nil {
				missing[kind.GroupKind()] = &usage{versions: sets.New[string]()}
			}
			used := missing[kind.GroupKind()]
			used.versions.Insert(kind.Version)
			isPlaced := manifest.GetNamespace() != "" || u.EnforceNamespace || u.Chart != nil
			used.lacksNamespace = used.lacksNamespace || !isPlaced
		}
	}

	for _, kind := range slices.SortedFunc(maps.Keys(missing), compareKinds) {
		c.define(kind, missing[kind], schemas)
	}
	c.learnKinds()
}

func compareKinds(a, b schema.GroupKind) int {
	return kube.CompareKeys(kube.Key{GroupKind: a}, kube.Key{GroupKind: b})
}

// clusterWide is how most projects name a kind that has no namespace, such as ClusterIssuer.
var clusterWide = regexp.MustCompile(`^Cluster[A-Z]`)

// define adds the kind's CRD to the state. A kind that the base has used already keeps its scope and its versions.
func (c *Connection) define(kind schema.GroupKind, used *usage, schemas Schemas) {
	plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	resource := kube.Resource{
		Group: kind.Group, Kind: kind.Kind, Plural: plural.Resource,
		Namespaced: !used.lacksNamespace && !clusterWide.MatchString(kind.Kind),
	}
	earlier := kube.Defined(c.state.Find(kube.Key{GroupKind: kube.CRD, Name: resource.FullName()}))
	versions := seq.Map(earlier, func(each kube.Resource) string { return each.Version })
	if len(earlier) > 0 {
		resource.Namespaced = earlier[0].Namespaced
	}
	if added := sets.List(used.versions.Delete(versions...)); len(added) > 0 {
		c.state.Put(sandbox.Definition(resource, c.withSchemas(kind, append(versions, added...), schemas)...))
		if len(earlier) > 0 {
			c.Close() // the running sandbox has loaded the CRD as it was
		}
	}
	c.learned.undefined = c.learned.undefined.Union(sets.New(kind))
}

// withSchemas puts the versions that have no schema first. One of those is then stored, which drops no field.
// A schema takes all that the base has, since the cluster may run another release of the kind's controller.
func (c *Connection) withSchemas(kind schema.GroupKind, versions []string, schemas Schemas) []sandbox.Version {
	var unknown, known []sandbox.Version
	for _, version := range versions {
		made, isKnown := schemas(kind.WithVersion(version))
		if !isKnown {
			unknown = append(unknown, sandbox.Version{Name: version, Schema: crdschema.AnyObject()})
			continue
		}
		for _, manifest := range slices.Concat(c.learned.trusted, c.learned.assumed) {
			if manifest.GroupVersionKind() == kind.WithVersion(version) {
				crdschema.Widen(&made, manifest.Object)
			}
		}
		known = append(known, sandbox.Version{Name: version, Schema: made})
	}
	return append(unknown, known...)
}

// LacksCRD is true of a kind that is served only by a CRD of our own.
func (c *Connection) LacksCRD(kind schema.GroupKind) bool { return c.learned.undefined.Has(kind) }
