package flux

import (
	"cmp"
	"context"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const releaseNameKey, releaseNamespaceKey = "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"

var (
	releaseName, releaseNamespace = kube.Label(releaseNameKey), kube.Label(releaseNamespaceKey)

	// HelmRelease is helm-controller.
	HelmRelease = helmRelease{helm.As(deployer.Plain{
		Name: "flux-helm", Title: "Flux", Manager: "helm-controller",
		Forces: true, Substitutes: true,
		Marks: []kube.MetadataKey{releaseName, releaseNamespace},
		Keeps: []schema.GroupKind{releaseKind}, Values: "spec.values", Switch: message.SwitchFlux,
		Recorded: map[schema.GroupKind][]string{releaseKind: {
			"spec.suspend", "spec.kubeConfig", "spec.releaseName", "spec.targetNamespace", "spec.storageNamespace",
			"status.storageNamespace", "status.history", "status.inventory",
		}},
	}, storageNamespace)}
)

type helmRelease struct{ deployer.Deployer }

// storageNamespace follows the object's labels to its HelmRelease, whose own namespace is the default.
func storageNamespace(ctx context.Context, cluster deployer.Cluster, live *unstructured.Unstructured) string {
	key := kube.Key{GroupKind: releaseKind, Namespace: releaseNamespace.On(live), Name: releaseName.On(live)}
	if key.Name == "" || key.Namespace == "" {
		return ""
	}
	release, _ := cluster.Find(ctx, key) // it may well not be readable
	stated, _ := fields.At(release, fields.Named("spec", "storageNamespace")).(string)
	return cmp.Or(stated, key.Namespace)
}

func (r helmRelease) Render(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	// Only a HelmRelease can say that its hooks go through Kustomize too.
	u.Helm.Kustomized = cmp.Or(u.Helm.Kustomized, model.KustomizedButHooks)
	r.Deployer.Render(ctx, u, cluster)
	if u.IsDeclared() {
		consultLive(ctx, u, cluster)
	}
	if len(u.Variables) > 0 {
		u.Objects = SubstituteIn(u, u.Variables, false)
	}
}

// phase is what a HelmRelease sets for the action that comes next: its install, or its upgrade.
func phase(u *model.Unit) map[string]any {
	name := "install"
	if u.Installed.Exists {
		name = "upgrade"
	}
	settings, _ := fields.At(u.Resource, fields.Named("spec", name)).(map[string]any)
	return settings
}

func (r helmRelease) Settle(u *model.Unit, live func() deployer.Survey) error {
	err := r.Deployer.Settle(u, live)
	u.Release.TakeOwnership = u.Release.TakeOwnership && phase(u)["disableTakeOwnership"] != true
	return err
}

func skipsCRDs(u *model.Unit) bool {
	return phase(u)["crds"] == string(helmv2.Skip) || (phase(u)["crds"] == nil && phase(u)["skipCRDs"] == true)
}

// Ignores follows spec.driftDetection.ignore. Those rules hold only for drift correction, and not for an upgrade.
func (helmRelease) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	settings, _ := deployer.SpecOf[struct {
		DriftDetection spec `json:"driftDetection"`
	}](object.Unit)
	corrects := object.Unit.Drift || (object.Unit.Origin != nil && object.Unit.Origin.OnlyCorrects)
	return corrects && covers(settings.DriftDetection.Ignore, object, path), ""
}

// Treat differs from Helm's for crds/, which helm-controller applies first on an upgrade too.
func (r helmRelease) Treat(object deployer.Object, treatment *model.Treatment) {
	r.Deployer.Treat(object, treatment)
	switch {
	case phase(object.Unit)["disableHooks"] == true && r.Describe().Hook.On(object.Manifest) != "":
		treatment.Skip = message.HooksDisabled.Problem()
	case !object.Source.ChartCRD:
	case skipsCRDs(object.Unit):
		treatment.Skip = message.CRDsSkipped.Problem()
	case object.Key.GroupKind != kube.CRD:
		treatment.Skip = message.NoCRDInCRDs.Problem()
	case object.Live != nil && !object.Unit.ServerSide && phase(object.Unit)["crds"] != string(helmv2.CreateReplace):
		treatment.Skip = message.CRDExists.Problem()
	default:
		treatment.Skip = nil
	}
}

func (r helmRelease) LacksCRD(u *model.Unit, object, crd api.Source) *message.Problem {
	if crd.ChartCRD && skipsCRDs(u) {
		return message.CRDNeverInstalled.Problem()
	} else if crd.ChartCRD {
		return nil
	}
	return r.Deployer.LacksCRD(u, object, crd)
}
