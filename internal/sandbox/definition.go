package sandbox

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Definition is a CRD whose versions all have one schema. It stores the first version.
func Definition(resource kube.Resource, versions []string, schema crdschema.Schema) *unstructured.Unstructured {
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
			"versions": seq.Map(versions, func(name string) any {
				isStored := name == versions[0]
				return map[string]any{"name": name, "served": true, "storage": isStored, "schema": validation(schema)}
			}),
		},
	}}
}

func validation(schema crdschema.Schema) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&schema) // any schema converts
	return map[string]any{"openAPIV3Schema": content}
}
