package flux

import (
	"reflect"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
)

var specTypes = map[schema.GroupVersionKind]reflect.Type{
	kustomizationKind.WithVersion(kustomizev1.GroupVersion.Version): reflect.TypeFor[kustomizev1.KustomizationSpec](),
	releaseKind.WithVersion(helmv2.GroupVersion.Version):            reflect.TypeFor[helmv2.HelmReleaseSpec](),

	sourcev1.GroupVersion.WithKind(sourcev1.BucketKind):         reflect.TypeFor[sourcev1.BucketSpec](),
	sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind):  reflect.TypeFor[sourcev1.GitRepositorySpec](),
	sourcev1.GroupVersion.WithKind(sourcev1.HelmChartKind):      reflect.TypeFor[sourcev1.HelmChartSpec](),
	sourcev1.GroupVersion.WithKind(sourcev1.HelmRepositoryKind): reflect.TypeFor[sourcev1.HelmRepositorySpec](),
	sourcev1.GroupVersion.WithKind(sourcev1.OCIRepositoryKind):  reflect.TypeFor[sourcev1.OCIRepositorySpec](),
}

// typeMarkers follow the CRDs in config/crd/bases of each controller.
var typeMarkers = crdschema.Markers{
	Defaulted: []string{
		"version", "reconcileStrategy", "deletionPropagation", "provider", "timeout", "mode", "force", "optional",
	},
	Required: []string{"CrossNamespaceObjectReference.kind", "Decryption.provider", "BucketSTSSpec.provider"},
}

// SchemaOf makes the schema of one of Flux's kinds from Flux's own Go type.
func SchemaOf(kind schema.GroupVersionKind) (_ crdschema.Schema, isKnown bool) {
	spec, isKnown := specTypes[kind]
	if !isKnown {
		return crdschema.Schema{}, false
	}
	return crdschema.WithSpec(typeMarkers.OfType(spec)), true
}
