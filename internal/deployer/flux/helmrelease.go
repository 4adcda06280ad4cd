package flux

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	releaseName, releaseNamespace = deployer.Label("helm.toolkit.fluxcd.io/name"), deployer.Label("helm.toolkit.fluxcd.io/namespace")

	// HelmRelease is helm-controller.
	HelmRelease = helmRelease{helm.As(deployer.Plain{
		Name: "flux-helm", Title: "Flux", Manager: "helm-controller", Forces: true, Substitutes: true, Marks: []deployer.Mark{releaseName, releaseNamespace},
	}, storageNamespace)}
)

// helmRelease also reads a Kustomization, which a user may give together with a chart.
type helmRelease struct{ deployer.Deployer }

// storageNamespace follows the object's labels to its HelmRelease, whose own namespace is the default.
func storageNamespace(ctx context.Context, cluster deployer.Cluster, live *unstructured.Unstructured) string {
	key := kube.Key{GroupKind: schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}, Namespace: releaseNamespace.On(live), Name: releaseName.On(live)}
	if key.Name == "" || key.Namespace == "" {
		return ""
	}
	release, _ := cluster.Find(ctx, key) // it may well not be readable
	stated, _ := fields.At(release, fields.Named("spec", "storageNamespace")).(string)
	return cmp.Or(stated, key.Namespace)
}

func (helmRelease) Configure(u *unit.Unit) error { return Kustomization.Configure(u) }

func (r helmRelease) Render(ctx context.Context, u *unit.Unit, cluster deployer.Cluster) {
	r.Deployer.Render(ctx, u, cluster)
	if settings, _ := deployer.SpecOf[spec](u); len(u.Variables) > 0 {
		u.Objects = Substitute(u.Objects, labels.Merge(settings.PostBuild.Substitute, u.Variables), false)
	}
}

// Treat differs from Helm's for crds/, which goes first on an upgrade too.
func (r helmRelease) Treat(object deployer.Object, treatment *deployer.Treatment) {
	r.Deployer.Treat(object, treatment)
	switch {
	case !object.Source.ChartCRD:
	case object.Key.GroupKind != kube.CRD:
		treatment.Skip = message.NoCRDInCRDs.Problem()
	case object.Live != nil && !object.Unit.ServerSide:
		treatment.Skip = message.CRDExists.Problem()
	default:
		treatment.Skip = nil
	}
}

func (r helmRelease) LacksCRD(u *unit.Unit, object, crd api.Source) *api.Problem {
	if crd.ChartCRD {
		return nil
	}
	return r.Deployer.LacksCRD(u, object, crd)
}
