package known

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/argocd"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
)

// SchemaOf makes a schema for one of the deployers' own kinds, since a repository seldom has their CRDs.
func SchemaOf(kind schema.GroupVersionKind) (_ crdschema.Schema, isKnown bool) {
	if made, isKnown := flux.SchemaOf(kind); isKnown {
		return made, true
	}
	return argocd.SchemaOf(kind)
}
