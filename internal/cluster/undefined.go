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

// DefineMissingKinds gives an empty sandbox a CRD with no schema for each custom kind that the units use and that
// none of them defines. The real deployer can then run, and the server stores such an object as it is written.
// later are further manifests, whose CRDs and versions count too.
func (c *Connection) DefineMissingKinds(units []*model.Unit, later []*unstructured.Unstructured) {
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
		c.define(kind, missing[kind])
	}
	c.learnKinds()
}

func compareKinds(a, b schema.GroupKind) int {
	return kube.CompareKeys(kube.Key{GroupKind: a}, kube.Key{GroupKind: b})
}

// clusterWide is how most projects name a kind that has no namespace, such as ClusterIssuer.
var clusterWide = regexp.MustCompile(`^Cluster[A-Z]`)

// define adds the kind's CRD to the state. A kind that the base has used already keeps its scope and its versions.
func (c *Connection) define(kind schema.GroupKind, used *usage) {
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
		c.state.Put(sandbox.Schemaless(resource, append(versions, added...)))
		if len(earlier) > 0 {
			c.Close() // the running sandbox has loaded the CRD as it was
		}
	}
	c.learned.undefined = c.learned.undefined.Union(sets.New(kind))
}

// LacksCRD is true of a kind that is served only by a CRD of our own.
func (c *Connection) LacksCRD(kind schema.GroupKind) bool { return c.learned.undefined.Has(kind) }
