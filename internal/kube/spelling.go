package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// KindsNamed resolves a comma-separated list of kinds as kubectl does. It takes categories, and plurals, singulars and
// short names, with or without a version and a group.
func (c *Client) KindsNamed(catalog *Catalog, list string) (resources []Resource, err error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(client)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		members, isCategory := restmapper.NewDiscoveryCategoryExpander(cached).Expand(word)
		names := []string{word}
		if isCategory {
			names = seq.Map(members, schema.GroupResource.String)
		}
		for _, name := range names {
			kind, err := kindOf(mapper, name)
			resource, served := catalog.Find(kind)
			if err != nil && !meta.IsNoMatchError(err) && name != "" {
				return nil, err
			} else if !served {
				return nil, NoSuchKind(name)
			}
			resources = append(resources, resource)
		}
	}
	return seq.Unique(resources, Resource.GroupKind), nil
}

// kindOf first takes the second of three parts for a version, as kubectl does.
func kindOf(mapper meta.RESTMapper, name string) (schema.GroupVersionKind, error) {
	versioned, unversioned := schema.ParseResourceArg(name)
	if versioned != nil {
		if kind, err := mapper.KindFor(*versioned); err == nil {
			return kind, nil
		}
	}
	return mapper.KindFor(unversioned.WithVersion(""))
}

// NoSuchKind is the error for a name that stands for none of the cluster's kinds.
type NoSuchKind string

func (name NoSuchKind) Error() string {
	return fmt.Sprintf("the cluster has no kind %q; `kubectl api-resources` lists those that it has", string(name))
}
