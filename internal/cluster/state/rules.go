package state

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	baseversion "k8s.io/component-base/version"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Rules is what a cluster's refusals depend on, beyond the policies, quotas and classes among the Objects.
type Rules struct {
	Webhooks []admission.Webhook `json:"webhooks,omitempty"`
	// NodePorts and ClusterIPs are those that any Service holds.
	ClusterIPs []string     `json:"clusterIPs,omitempty"`
	NodePorts  []int64      `json:"nodePorts,omitempty"`
	Schemas    kube.Schemas `json:"schemas,omitempty"`
	// Lists has each collection that was listed for these, or for a policy's parameters.
	// Unlike Covers, none shows that an object is absent.
	Lists []Listing `json:"lists"`
}

// Listing is a collection, or the part of it that a label selector picks, that a copy tried to read.
type Listing struct {
	Coverage
	Selector string `json:"selector,omitempty"`
}

func (l Listing) is(collection kube.Key, selector string) bool {
	return l.key() == collection && l.Selector == selector
}

// Asked says which of the rules that are costly to read a copy takes.
type Asked struct {
	// Allocations takes a list of every Service.
	// Without Schemas, they are taken only from a cluster that is older than the sandbox.
	Allocations, Schemas bool
}

// AskedBy gives what a check of the manifests needs.
func AskedBy(manifests []*unstructured.Unstructured) Asked {
	return Asked{Allocations: slices.ContainsFunc(manifests, func(manifest *unstructured.Unstructured) bool {
		return len(kube.NodePortsOf(manifest))+len(kube.ClusterIPsOf(manifest))+len(kube.FamiliesOf(manifest)) > 0
	})}
}

// NeedsSchemas reports whether the sandbox knows fields that the cluster may not.
func (s *State) NeedsSchemas() bool {
	if s.Catalog == nil {
		return false
	}
	cluster, _ := version.ParseGeneric(s.Catalog.ServerVersion)
	return cluster != nil && cluster.LessThan(version.MustParse(baseversion.DefaultKubeBinaryVersion))
}

// Listed says why a collection, or its selected part, was not read for the Rules. It is nil if it was.
func (s *State) Listed(collection kube.Key, selector string) *message.Problem {
	lists := cmp.Or(s.Rules, &Rules{}).Lists
	listing := seq.First(lists, func(each Listing) bool { return each.is(collection, selector) })
	if listing.Kind == "" {
		return s.Gap(collection)
	} else if listing.Cause != "" {
		return listing.Problem()
	}
	return nil
}

// CopyWithRules is Copy, with the cluster's rules for the governed objects.
// Those may be of kinds that the cluster does not have yet.
func (s *State) CopyWithRules(
	ctx context.Context, server *apiserver.Server, refs, governed []kube.Ref, scope Scope, asked Asked,
) {
	s.Rules = cmp.Or(s.Rules, &Rules{Schemas: kube.Schemas{}, Lists: []Listing{}})
	var reading sync.WaitGroup
	reading.Go(func() { s.Copy(ctx, server, refs, scope) })
	reading.Go(func() { s.copyPolicies(ctx, server, governed) })
	for _, collection := range admission.WebhookCollections(s.Catalog) {
		reading.Go(func() {
			s.list(ctx, server, collection, "", func(configuration *unstructured.Unstructured) {
				s.Rules.Webhooks = append(s.Rules.Webhooks, admission.WebhooksOf(configuration)...)
			})
		})
	}
	if services, served := s.Catalog.Find(kube.Service.WithVersion("")); served && asked.Allocations {
		reading.Go(func() {
			s.list(ctx, server, services.Ref("", ""), "", func(service *unstructured.Unstructured) {
				s.Rules.NodePorts = append(s.Rules.NodePorts, kube.NodePortsOf(service)...)
				s.Rules.ClusterIPs = append(s.Rules.ClusterIPs, kube.ClusterIPsOf(service)...)
			})
		})
	}
	if asked.Schemas || s.NeedsSchemas() {
		s.copySchemas(ctx, server, refs)
	}
	reading.Wait()
	s.Rules.NodePorts, s.Rules.ClusterIPs = seq.Set(s.Rules.NodePorts), seq.Set(s.Rules.ClusterIPs)
	slices.SortStableFunc(s.Rules.Webhooks, func(a, b admission.Webhook) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Rules.Lists, func(a, b Listing) int {
		return cmp.Or(kube.CompareKeys(a.key(), b.key()), strings.Compare(a.Selector, b.Selector))
	})
}

// CopyForLater is CopyWithRules for a snapshot, which another change and another release will read.
func (s *State) CopyForLater(ctx context.Context, server *apiserver.Server, refs, governed []kube.Ref, scope Scope) {
	hasServices := slices.ContainsFunc(governed, func(ref kube.Ref) bool { return ref.GroupKind() == kube.Service })
	if scope != Objects { // any of the kinds may come to any of the namespaces
		_, collections := needs(s.Catalog, governed, scope)
		governed = slices.Concat(governed, collections)
	}
	s.CopyWithRules(ctx, server, refs, governed, scope, Asked{Allocations: hasServices, Schemas: true})
}

func (s *State) copyPolicies(ctx context.Context, server *apiserver.Server, governed []kube.Ref) {
	s.read(ctx, server, nil, admission.Collections(s.Catalog, governed))
	params := s.params(governed)
	named, selected := seq.Split(params, func(param admission.Param) bool { return param.Name != "" })
	seq.Parallel(selected, server.Concurrency, func(_ int, param admission.Param) {
		s.list(ctx, server, param.Ref, param.Selector, s.add)
	})
	addresses := func(params []admission.Param) []kube.Ref {
		return seq.Map(params, func(param admission.Param) kube.Ref { return param.Ref })
	}
	s.read(ctx, server, append(addresses(named), definitionsOf(s.Catalog, addresses(params))...), nil)
}

// params lists the parameters that are copied for the state's policies to judge the objects.
func (s *State) params(governed []kube.Ref) []admission.Param {
	s.lock.Lock()
	defer s.lock.Unlock()
	params := seq.Flat(admission.Bind(s.Objects), func(bound admission.Bound) []admission.Param {
		return bound.Params(s.Catalog, governed)
	})
	copied := seq.Where(params, admission.Param.IsCopied)
	return seq.Unique(copied, func(param admission.Param) admission.Param { return param })
}

// list visits, with the state locked, the objects of a collection that it has not listed yet.
func (s *State) list(
	ctx context.Context, server *apiserver.Server, collection kube.Ref, selector string,
	visit func(*unstructured.Unstructured),
) {
	s.lock.Lock()
	s.asked = append(s.asked, collection)
	tried := slices.ContainsFunc(s.Rules.Lists, func(each Listing) bool { return each.is(collection.Key(), selector) })
	s.lock.Unlock()
	if tried {
		return
	}
	objects, err := server.Client.List(ctx, collection, selector) // unlike server.List, it caches nothing
	s.lock.Lock()
	defer s.lock.Unlock()
	s.Rules.Lists = append(s.Rules.Lists, Listing{coverageOf(ctx, collection, err), selector})
	for _, object := range objects {
		visit(object)
	}
}

// copySchemas leaves out those that cannot be had. A cluster before 1.27 may publish none.
func (s *State) copySchemas(ctx context.Context, server *apiserver.Server, refs []kube.Ref) {
	onePerResource := seq.Unique(refs, func(ref kube.Ref) kube.Resource { return ref.Resource })
	resources := seq.Pick(onePerResource, func(ref kube.Ref) (kube.Resource, bool) {
		return ref.Resource, !kube.MayBeCustom(ref.Group) && !s.Rules.Schemas.Has(ref.Resource)
	})
	byVersion := seq.Group(resources, kube.Resource.APIVersion)
	seq.Parallel(byVersion, server.Concurrency, func(_ int, ofOneVersion []kube.Resource) {
		schemas, _ := server.ReadSchemas(ctx, ofOneVersion)
		s.lock.Lock()
		defer s.lock.Unlock()
		maps.Copy(s.Rules.Schemas, schemas)
	})
}

// Fault is the problem of the first read that broke down, as against one that was not allowed. It is nil if none did.
func (s *State) Fault() *message.Problem {
	lists := seq.Map(cmp.Or(s.Rules, &Rules{}).Lists, func(listing Listing) Coverage { return listing.Coverage })
	isFault := func(covered Coverage) bool { return covered.Cause.IsFault() }
	return seq.First(slices.Concat(s.Covers, lists), isFault).Problem()
}
