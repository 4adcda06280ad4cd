package flux

import (
	"cmp"
	"context"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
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
	u.Account = accountOf(u)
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

// Deploy runs Helm's actions as helm-controller does:
// https://github.com/fluxcd/helm-controller/blob/v1.6.3/internal/action/upgrade.go
func (helmRelease) Deploy(ctx context.Context, d deployer.Deploy) {
	u := d.Unit
	if !u.IsDeclared() {
		for _, item := range d.Items {
			item.KeepMarks(d.Live(item), []kube.MetadataKey{releaseName, releaseNamespace})
		}
	}
	settings := helm.SettingsOf(u)
	settings.IsController, settings.SkipCRDs = true, true
	settings.DisableHooks = settings.DisableHooks || phase(u)["disableHooks"] == true
	settings.ForceReplace = settings.ForceReplace || (phase(u)["force"] == true && !u.ServerSide)
	settings.Before = func(client helmkube.Interface, crds helmkube.ResourceList) { applyCRDs(d, client, crds) }
	helm.Deploy(ctx, d, settings)
}

// applyCRDs applies a chart's crds/ before the release, on an upgrade too. The client keeps each object's outcome.
// https://github.com/fluxcd/helm-controller/blob/v1.6.3/internal/action/crds.go
func applyCRDs(d deployer.Deploy, client helmkube.Interface, crds helmkube.ResourceList) {
	u := d.Unit
	if skipsCRDs(u) {
		return
	}
	for _, item := range d.Items {
		if item.Source.ChartCRD && item.Ref.GroupKind() != kube.CRD {
			d.Settle(item, message.NoCRDInCRDs.Problem())
		}
	}
	crds = crds.Filter(func(info *resource.Info) bool { return info.Mapping.GroupVersionKind.GroupKind() == kube.CRD })
	if phase(u)["crds"] != string(helmv2.CreateReplace) {
		_, _ = client.Create(crds, helmkube.ClientCreateOptionServerSideApply(u.ServerSide, u.ServerSide))
		return
	}
	_, _ = client.Update(crds, crds,
		helmkube.ClientUpdateOptionServerSideApply(u.ServerSide, u.ServerSide),
		helmkube.ClientUpdateOptionForceReplace(!u.ServerSide),
	)
}
