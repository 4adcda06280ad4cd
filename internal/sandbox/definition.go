package sandbox

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Version is one version of a custom kind.
type Version struct {
	Name   string
	Schema crdschema.Schema
}

// Definition is a CRD that serves the versions, and stores the first.
func Definition(resource kube.Resource, versions ...Version) *unstructured.Unstructured {
	scope := "Cluster"
	if resource.Namespaced {
		scope = "Namespaced"
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": definitions.APIVersion(),
		"kind":       definitions.Kind,
		"metadata": map[string]any{
			"name": resource.FullName(),
			// The server asks for this in a group under k8s.io, such as the Gateway API's.
			"annotations": map[string]any{"api-approved.kubernetes.io": "unapproved"},
		},
		"spec": map[string]any{
			"group": resource.Group, "scope": scope,
			"names": map[string]any{"kind": resource.Kind, "plural": resource.Plural},
			"versions": seq.Map(versions, func(version Version) any {
				return map[string]any{
					"name": version.Name, "served": true, "storage": version.Name == versions[0].Name,
					"schema": validation(version.Schema),
				}
			}),
		},
	}}
}

func validation(schema crdschema.Schema) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&schema) // any schema converts
	return map[string]any{"openAPIV3Schema": content}
}
