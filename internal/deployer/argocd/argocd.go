// Package argocd makes units of Argo CD's Applications and ApplicationSets,
// and models how Argo CD renders, syncs and prunes their objects. Argo CD cannot be imported, but the libraries of
// kubectl with which it writes can.
package argocd

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Application is the deployer.
var Application = application{deployer.Plain{
	Name: "argocd", Title: "Argo CD", Manager: "argocd-controller",
	ClientSide: true, Switchable: true, Forces: true,
	Switch: message.SwitchArgoCD,
	Marks:  []kube.MetadataKey{trackingID, kube.Label(instanceLabel)},
	Signals: []string{
		"argocd.argoproj.io/refresh", "argocd.argoproj.io/application-set-refresh", "argocd.argoproj.io/hydrate",
	},
	Hook:     ownHook,
	Resource: applicationKind,
	Overrides: []string{
		"spec.sources", "spec.source.kustomize", "spec.source.plugin",
		"spec.source.helm.valueFiles", "spec.source.helm.values", "spec.source.helm.valuesObject",
		"spec.source.helm.parameters",
	},
	Keeps: []schema.GroupKind{applicationKind, setKind}, Folder: "spec.source.path",
	Recorded: map[schema.GroupKind][]string{
		applicationKind: {
			"spec.syncPolicy.automated", "spec.syncPolicy.syncOptions", "spec.destination", "status.resources",
		},
		setKind: {"spec.syncPolicy"},
	},
	Markers: []kube.MetadataKey{syncOptions, ownLabel, syncWave, hookWeight},
}}

const (
	syncOptionsKey = "argocd.argoproj.io/sync-options"
	migratesKey    = "argocd.argoproj.io/client-side-apply-migration-manager"
	instanceLabel  = "app.kubernetes.io/instance"
	// program is the name of the controller's program, which the server records for a write that names no manager.
	program = "argocd-application-controller"
)

var (
	syncOptions = kube.Annotation(syncOptionsKey)
	migrates    = kube.Annotation(migratesKey)
	trackingID  = kube.Annotation("argocd.argoproj.io/tracking-id")
)

type application struct{ deployer.Plain }

func (application) Validate(resource *unstructured.Unstructured) error {
	settings, err := deployer.SettingsIn[spec](resource)
	return cmp.Or(err, checkExpressions(settings.IgnoreDifferences))
}

// Render names the hooks that have only a generateName, as a sync does.
func (a application) Render(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	a.Plain.Render(ctx, u, cluster)
	u.Objects = seq.Map(u.Objects, withHookName)
	if u.Command() != api.CommandCheck {
		u.Account = ""
	}
}

func (application) Settle(u *model.Unit, live func() deployer.Survey) error {
	settings, _ := deployer.SpecOf[spec](u)
	u.ServerSide = settings.has("ServerSideApply=true") ||
		(u.Resource == nil && live().Wrote(u.FieldManager, managedfields.Apply))
	return nil
}

// handling is how a sync writes one object, by the options of the Application, the manifest and the live object.
type handling struct {
	serverSide, replace bool
	// force is kubectl's --force. Among the Application's own options, Force=true does nothing.
	force bool
	// migrated is the manager whose fields an apply takes over first, or empty.
	migrated string
}

// handlingOf follows applyObject in
// https://github.com/argoproj/argo-cd/blob/v3.5.1/gitops-engine/pkg/sync/sync_context.go
func handlingOf(object deployer.Object, settings spec) handling {
	inGit := func(option string) bool { return syncOptions.Lists(object.Manifest, option) }
	onObject := func(option string) bool { return inGit(option) || syncOptions.Lists(object.Live, option) }
	h := handling{replace: onObject("Replace=true") || settings.has("Replace=true"), force: onObject("Force=true")}
	asksServerSide := (object.Unit.ServerSide || inGit("ServerSideApply=true")) && !inGit("ServerSideApply=false")
	h.serverSide = asksServerSide && !h.replace
	if asksServerSide && !settings.has("ClientSideApplyMigration=false") {
		h.migrated = cmp.Or(migrates.On(object.Unit.Resource), kubectl.ClientSideManager)
	}
	return h
}

func (application) Treat(object deployer.Object, treatment *model.Treatment) {
	settings, _ := deployer.SpecOf[spec](object.Unit)
	h := handlingOf(object, settings)
	treatment.ServerSide, treatment.Replace = h.serverSide, h.replace
	if h.force {
		treatment.RecreatesBy = "Force=true"
	} else if isHook(object.Manifest) {
		treatment.RecreatesBy = "BeforeHookCreation"
	}
	if !h.serverSide {
		treatment.Absorb(program)
	}
	if !settings.has("ClientSideApplyMigration=false") {
		treatment.Absorb(cmp.Or(migrates.On(object.Unit.Resource), kubectl.ClientSideManager))
	}
}

// Stalls is true of a kind that a sync's dry run looks up. Any other failure lets the rest of its wave be applied.
func (application) Stalls(u *model.Unit, manifest *unstructured.Unstructured, lacking schema.GroupKind) bool {
	const skips = "SkipDryRunOnMissingResource=true"
	return lacking == kube.CRD && !syncOptions.Lists(manifest, skips) && !settingsOf(u.Resource).has(skips)
}
