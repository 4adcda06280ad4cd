package argocd

import (
	_ "embed"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
)

//go:embed schema.yaml
var outlineText []byte

// outlines has the outline of each kind's spec, by the kind's name.
var outlines = sync.OnceValue(func() (byKind map[string]any) {
	if err := yaml.Unmarshal(outlineText, &byKind); err != nil {
		panic(err) // the file is part of the program
	}
	return byKind
})

// SchemaOf makes the schema of one of Argo CD's kinds.
func SchemaOf(kind schema.GroupVersionKind) (_ crdschema.Schema, isKnown bool) {
	if kind.Group != applicationKind.Group || kind.Version != "v1alpha1" || outlines()[kind.Kind] == nil {
		return crdschema.Schema{}, false
	}
	return crdschema.WithSpec(crdschema.OfOutline(outlines()[kind.Kind]), "operation"), true
}
