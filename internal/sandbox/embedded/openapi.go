package embedded

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"

	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	extensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/openapi"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/spec3"
	openapiutil "k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// withSchemas is a client whose server seems to publish OpenAPI, which a mutating policy needs for its patches.
// A check's sandbox does not: that would slow its start, and lag seconds behind each CRD.
type withSchemas struct {
	kubernetes.Interface
	schemas *schemaSource
}

func (c withSchemas) Discovery() discovery.DiscoveryInterfaces { return c.schemas }

// schemaSource builds the schemas of a group version when they are first asked for.
type schemaSource struct {
	discovery.DiscoveryInterfaces
	running context.Context
	builtIn *common.OpenAPIV3Config
	custom  extensions.Interface
}

func (s *schemaSource) OpenAPIV3() openapi.Client { return s }

func (s *schemaSource) Paths() (map[string]openapi.GroupVersion, error) {
	groups, err := s.ServerGroupsWithContext(s.running)
	if err != nil {
		return nil, err
	}
	paths := map[string]openapi.GroupVersion{}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			paths["apis/"+version.GroupVersion] = document(sync.OnceValues(func() ([]byte, error) {
				return s.build(schema.GroupVersion{Group: group.Name, Version: version.Version})
			}))
		}
	}
	return paths, nil
}

func (s *schemaSource) build(version schema.GroupVersion) ([]byte, error) {
	resources, err := s.ServerResourcesForGroupVersionWithContext(s.running, version.String())
	if err != nil {
		return nil, err
	}
	schemas := map[string]*spec.Schema{}
	isMainResource := func(resource metav1.APIResource) bool { return !strings.Contains(resource.Name, "/") }
	for _, resource := range seq.Where(resources.APIResources, isMainResource) {
		own, err := s.describe(version.WithKind(resource.Kind), resource.Name)
		if err != nil {
			return nil, err
		}
		maps.Copy(schemas, own)
	}
	return json.Marshal(&spec3.OpenAPI{Components: &spec3.Components{Schemas: schemas}})
}

func (s *schemaSource) describe(kind schema.GroupVersionKind, plural string) (map[string]*spec.Schema, error) {
	for _, scheme := range []*runtime.Scheme{legacyscheme.Scheme, extensionsserver.Scheme, aggregatorscheme.Scheme} {
		if sample, unknown := scheme.New(kind); unknown == nil {
			return builder3.BuildOpenAPIDefinitionsForResources(s.builtIn, openapiutil.GetCanonicalTypeName(sample))
		}
	}
	crds := s.custom.ApiextensionsV1().CustomResourceDefinitions()
	crd, err := crds.Get(s.running, plural+"."+kind.Group, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	built, err := crdbuilder.BuildOpenAPIV3(crd, kind.Version, crdbuilder.Options{})
	if err != nil {
		return nil, err
	}
	return built.Components.Schemas, nil
}

// document never changes, since the plugins start afresh after each load.
type document func() ([]byte, error)

func (d document) Schema(string) ([]byte, error) { return d() }

func (document) ServerRelativeURL() string { return "" }
