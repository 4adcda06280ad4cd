// Package argocd makes units of Argo CD's Applications and ApplicationSets,
// and models how Argo CD renders, syncs and prunes their objects.
package argocd

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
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
	Hook:     kube.Annotation("argocd.argoproj.io/hook"),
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
	Markers: []kube.MetadataKey{syncOptions, ownLabel},
}}

const (
	syncOptionsKey = "argocd.argoproj.io/sync-options"
	migratesKey    = "argocd.argoproj.io/client-side-apply-migration-manager"
	instanceLabel  = "app.kubernetes.io/instance"
	// replacingManager is the name of the controller's program, which the server records for a replace.
	replacingManager = "argocd-application-controller"
)

var (
	syncOptions = kube.Annotation(syncOptionsKey)
	migrates    = kube.Annotation(migratesKey)
	trackingID  = kube.Annotation("argocd.argoproj.io/tracking-id")
	syncHooks   = []string{
		"presync", "sync", "postsync",
		"pre-install", "pre-upgrade", "post-install", "post-upgrade",
	}
	deletePolicies = []kube.MetadataKey{
		kube.Annotation("argocd.argoproj.io/hook-delete-policy"),
		kube.Annotation("helm.sh/hook-delete-policy"),
	}
)

type application struct{ deployer.Plain }

func (application) Validate(resource *unstructured.Unstructured) error {
	settings, err := deployer.SettingsIn[spec](resource)
	return cmp.Or(err, checkExpressions(settings.IgnoreDifferences))
}

func (application) Settle(u *model.Unit, live func() deployer.Survey) error {
	settings, _ := deployer.SpecOf[spec](u)
	u.ServerSide = settings.has("ServerSideApply=true") ||
		(u.Resource == nil && live().Wrote(u.FieldManager, managedfields.Apply))
	return nil
}

// eventsOf gives the occasions on which an object runs as a hook. Argo CD's own annotation overrides Helm's.
func eventsOf(manifest *unstructured.Unstructured) []string {
	if events := Application.Hook.Words(manifest); len(events) > 0 {
		return events
	}
	helmEvents := helm.Deployer.Describe().Hook.Words(manifest)
	return slices.DeleteFunc(helmEvents, func(event string) bool { return event == "crd-install" })
}

// isPassedOver is true of a hook that no ordinary sync runs.
func isPassedOver(manifest *unstructured.Unstructured) bool {
	events := eventsOf(manifest)
	runsInSync := func(event string) bool { return slices.Contains(syncHooks, event) }
	return len(events) > 0 && !slices.ContainsFunc(events, runsInSync)
}

func (application) Treat(object deployer.Object, treatment *model.Treatment) {
	if isPassedOver(object.Manifest) {
		treatment.Skip = message.HookNotSynced.Problem()
	} else if len(eventsOf(object.Manifest)) > 0 {
		policies := seq.Flat(deletePolicies, func(mark kube.MetadataKey) []string {
			return mark.Words(object.Manifest)
		})
		treatment.Recreate = len(policies) == 0 ||
			slices.Contains(policies, "beforehookcreation") ||
			slices.Contains(policies, "before-hook-creation")
		treatment.RecreatesBy = "BeforeHookCreation"
	}

	settings, _ := deployer.SpecOf[spec](object.Unit)
	if object.Unit.IsDeclared() && settings.Tracking != nil {
		treatment.Metadata = settings.Tracking.marks(object)
	}
	if object.Unit.IsDeclared() && settings.has("FailOnSharedResource=true") {
		method := cmp.Or(settings.Tracking, &tracking{Instance: object.Unit.Resource.GetName()})
		if rival := method.rival(object.Live); rival != "" {
			treatment.Refuse = message.SharedResource.With(message.Evidence{Name: rival})
		}
	}
	if object.Unit.IsDeclared() && object.LacksNamespace() {
		treatment.Refuse = message.NoDestination.Problem()
	}
	if settings.has(respectIgnores) && object.Live != nil {
		treatment.Respects = func(body map[string]any) map[string]any {
			return withLiveValues(body, object, settings.IgnoreDifferences)
		}
	}
	inGit := func(option string) bool { return syncOptions.Lists(object.Manifest, option) }
	onObject := func(option string) bool { return inGit(option) || syncOptions.Lists(object.Live, option) }
	treatment.Replace = onObject("Replace=true") || settings.has("Replace=true")
	switch {
	case treatment.Replace, inGit("ServerSideApply=false"):
		treatment.ServerSide = false
	case inGit("ServerSideApply=true"):
		treatment.ServerSide = true
	}
	treatment.DropsUnknown = !treatment.ServerSide
	if !treatment.ServerSide {
		treatment.Absorb(replacingManager)
	}

	// Force=true on an object is kubectl's --force. Among the Application's own options it does nothing.
	force := onObject("Force=true")
	if force {
		treatment.RecreatesBy = "Force=true"
	}
	switch {
	case treatment.Replace:
		treatment.Recreate = treatment.Recreate || (force && !kube.IsFoundation(object.Key.GroupKind))
	case treatment.ServerSide && force:
		treatment.Refuse = message.ForceServerSide.Problem()
	case !treatment.ServerSide:
		// `kubectl auth reconcile` runs first, and replaces a binding whose roleRef has changed.
		isBinding := object.Key.Group == rbacv1.GroupName && strings.HasSuffix(object.Key.Kind, "RoleBinding")
		treatment.RecreateIfRefused = force || isBinding
	}
	if !settings.has("ClientSideApplyMigration=false") {
		treatment.Absorb(cmp.Or(migrates.On(object.Unit.Resource), kubectl.ClientSideManager))
	}
}
