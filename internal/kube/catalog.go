package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Resource is one kind at one version, as a server offers it.
type Resource struct {
	Group      string `json:"group,omitempty"`
	Version    string `json:"version"`
	Kind       string `json:"kind"`
	Plural     string `json:"resource"`
	Namespaced bool   `json:"namespaced,omitempty"`
	// Scalable is set when it has the scale subresource.
	Scalable bool `json:"scalable,omitempty"`
	// Virtual is set for a review or a metric, which can be asked for and is not stored.
	Virtual bool `json:"virtual,omitempty"`
}

// GroupKind identifies the kind across versions.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// APIVersion is the value that manifests carry.
func (r Resource) APIVersion() string {
	return schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
}

// FullName is the name that kubectl, RBAC messages and a CRD use, such as "deployments.apps".
func (r Resource) FullName() string { return r.GroupResource().String() }

// GroupResource identifies the resource across versions.
func (r Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Plural}
}

// Ref addresses an object, or a collection when name is empty. A cluster-scoped kind drops the namespace.
func (r Resource) Ref(namespace, name string) Ref {
	if !r.Namespaced {
		namespace = ""
	}
	return Ref{Resource: r, Namespace: namespace, Name: name}
}

// Ref is the address of an object or a collection.
type Ref struct {
	Resource
	Namespace, Name string
}

// Key drops the version.
func (r Ref) Key() Key { return Key{r.GroupKind(), r.Namespace, r.Name} }

// Collection drops the name.
func (r Ref) Collection() Ref { return r.Ref(r.Namespace, "") }

// Catalog is what a server offers.
type Catalog struct {
	ServerVersion string `json:"serverVersion"`
	// Emulates is the older version, such as "1.34", that the server behaves as.
	Emulates string `json:"emulates,omitempty"`
	// Resources lists the most stable version of each kind first.
	Resources []Resource `json:"resources"`
	// Unavailable lists the group versions whose aggregated server did not answer.
	Unavailable []string `json:"unavailable,omitempty"`
}

// Minor is the minor number of the version that the server behaves as, or 0 if it is not known.
func (c *Catalog) Minor() uint {
	parsed, _ := utilversion.ParseGeneric(cmp.Or(c.Emulates, c.ServerVersion))
	return cmp.Or(parsed, utilversion.MajorMinor(0, 0)).Minor()
}

// Find looks up a kind. An empty version gives the most stable one.
func (c *Catalog) Find(kind schema.GroupVersionKind) (Resource, bool) {
	found := seq.First(c.Resources, func(resource Resource) bool {
		versionFits := kind.Version == "" || resource.Version == kind.Version
		return resource.Kind == kind.Kind && resource.Group == kind.Group && versionFits
	})
	return found, found != Resource{}
}

// Refs addresses the named manifests whose kind the catalog has.
func (c *Catalog) Refs(manifests []*unstructured.Unstructured, namespace string) []Ref {
	return seq.Pick(manifests, func(manifest *unstructured.Unstructured) (Ref, bool) {
		kind := manifest.GroupVersionKind()
		resource, served := c.Find(kind)
		if !served { // the same change may add this version to a kind that has objects already
			resource, served = c.Find(kind.GroupKind().WithVersion(""))
		}
		ref := resource.Ref(cmp.Or(manifest.GetNamespace(), namespace), manifest.GetName())
		return ref, served && manifest.GetName() != ""
	})
}

// With returns the catalog as it would be with the CRDs among the objects.
func (c *Catalog) With(objects []*unstructured.Unstructured) *Catalog {
	return &Catalog{ServerVersion: c.ServerVersion, Resources: slices.Concat(c.Resources, seq.Flat(objects, Defined))}
}

// DefinesAny reports whether the object is the CRD of one of the kinds.
func DefinesAny(object *unstructured.Unstructured, kinds map[schema.GroupKind]bool) bool {
	return slices.ContainsFunc(Defined(object), func(resource Resource) bool { return kinds[resource.GroupKind()] })
}

// Defined lists the resources that a CRD serves. Any other object defines none.
func Defined(crd *unstructured.Unstructured) []Resource {
	if crd == nil || crd.GroupVersionKind().GroupKind() != CRD {
		return nil
	}
	spec := crd.Object["spec"]
	return seq.Pick(fields.Or[[]any](spec, nil, "versions"), func(version any) (Resource, bool) {
		return Resource{
			Group:      fields.Or(spec, "", "group"),
			Version:    fields.Or(version, "", "name"),
			Kind:       fields.Or(spec, "", "names", "kind"),
			Plural:     fields.Or(spec, "", "names", "plural"),
			Namespaced: fields.Or(spec, "", "scope") != "Cluster",
			Scalable:   fields.Has(version, fields.Named("subresources", "scale")),
		}, fields.Or(version, false, "served")
	})
}

// Discover asks the server what it offers. A dead aggregated API is recorded, not an error.
func (c *Client) Discover(ctx context.Context) (*Catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	discover := sync.OnceValues(func() ([]*metav1.APIResourceList, error) {
		_, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
		return lists, err
	})
	go func() { _, _ = discover() }() // beside the version, which saves a round trip
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	catalog := &Catalog{ServerVersion: version.GitVersion}
	if version.EmulationMinor != "" && version.EmulationMinor != strings.TrimSuffix(version.Minor, "+") {
		catalog.Emulates = version.EmulationMajor + "." + version.EmulationMinor
	}

	lists, err := discover()
	if partial, isPartial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); isPartial {
		catalog.Unavailable = seq.Set(seq.Map(slices.Collect(maps.Keys(partial.Groups)), schema.GroupVersion.String))
	} else if err != nil {
		return nil, err
	}
	for _, list := range lists {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion) // discovery has just formatted it
		for _, offered := range list.APIResources {
			if strings.Contains(offered.Name, "/") { // a subresource
				continue
			}
			isItsScale := func(other metav1.APIResource) bool { return other.Name == offered.Name+"/scale" }
			catalog.Resources = append(catalog.Resources, Resource{
				Group:      groupVersion.Group,
				Version:    groupVersion.Version,
				Kind:       offered.Kind,
				Plural:     offered.Name,
				Namespaced: offered.Namespaced,
				Virtual:    !slices.Contains(offered.Verbs, "list") || !slices.Contains(offered.Verbs, "delete"),
				Scalable:   slices.ContainsFunc(list.APIResources, isItsScale),
			})
		}
	}
	slices.SortStableFunc(catalog.Resources, func(a, b Resource) int {
		mostStableFirst := -kubeversion.CompareKubeAwareVersionStrings(a.Version, b.Version)
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), mostStableFirst)
	})
	return catalog, nil
}

// AutoscalersOf lists the collections in which the autoscalers of the given objects would be.
func (c *Catalog) AutoscalersOf(refs []Ref) []Ref {
	namespaces := seq.Pick(refs, func(ref Ref) (string, bool) {
		return ref.Namespace, ref.Scalable && ref.Namespace != ""
	})
	resources := seq.Pick(Autoscalers, func(kind schema.GroupKind) (Resource, bool) {
		return c.Find(kind.WithVersion(""))
	})
	return seq.Flat(seq.Set(namespaces), func(namespace string) []Ref {
		return seq.Map(resources, func(resource Resource) Ref { return resource.Ref(namespace, "") })
	})
}

// Address gives a manifest its resource, and guesses that of a kind which the catalog lacks in every version.
// The namespace is for a manifest that names none.
func (c *Catalog) Address(manifest *unstructured.Unstructured, namespace string) Ref {
	kind := manifest.GroupVersionKind()
	resource, served := c.Find(kind)
	if !served {
		resource, served = c.Find(kind.GroupKind().WithVersion(""))
		resource.Version = kind.Version
	}
	if !served {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		resource.Group, resource.Kind, resource.Plural = kind.Group, kind.Kind, plural.Resource
		resource.Namespaced = manifest.GetNamespace() != ""
	}
	name := cmp.Or(manifest.GetName(), manifest.GetGenerateName())
	return resource.Ref(cmp.Or(manifest.GetNamespace(), namespace), name)
}

// Serves reports whether the catalog has the resource in its very version.
func (c *Catalog) Serves(resource Resource) bool {
	_, served := c.Find(resource.GroupKind().WithVersion(resource.Version))
	return served && resource.Version != ""
}
