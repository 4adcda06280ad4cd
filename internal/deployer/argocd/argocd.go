// Package argocd is Argo CD's sync of an Application.
package argocd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
)

// Application is the deployer.
var Application = application{deployer.Plain{
	Name: "argocd", Title: "Argo CD", Manager: "argocd-controller", ClientSide: true, Switchable: true, Forces: true,
	Marks:    []deployer.Mark{deployer.Annotation("argocd.argoproj.io/tracking-id"), deployer.Label("app.kubernetes.io/instance")},
	Hook:     deployer.Annotation("argocd.argoproj.io/hook"),
	Resource: schema.GroupKind{Group: "argoproj.io", Kind: "Application"},
	Unread: []string{
		"spec.sources", "spec.source.kustomize", "spec.source.plugin",
		"spec.source.helm.valueFiles", "spec.source.helm.values", "spec.source.helm.valuesObject", "spec.source.helm.parameters",
	},
}}

var (
	syncOptions = deployer.Annotation("argocd.argoproj.io/sync-options")
	migrates    = deployer.Annotation("argocd.argoproj.io/client-side-apply-migration-manager")
	syncHooks   = []string{"presync", "sync", "postsync", "pre-install", "pre-upgrade", "post-install", "post-upgrade"}
)

type application struct{ deployer.Plain }

// spec is the part of an Application that bears on ownership.
type spec struct {
	Destination struct {
		Namespace string `json:"namespace"`
	} `json:"destination"`
	Source struct {
		Helm struct {
			ReleaseName string `json:"releaseName"`
		} `json:"helm"`
	} `json:"source"`
	IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
	SyncPolicy        struct {
		SyncOptions []string `json:"syncOptions"`
	} `json:"syncPolicy"`
}

func (s spec) has(option string) bool { return slices.Contains(s.SyncPolicy.SyncOptions, option) }

func (application) Configure(u *unit.Unit) error {
	settings, err := deployer.SpecOf[spec](u)
	u.Namespace = cmp.Or(u.Namespace, settings.Destination.Namespace)
	u.CreateNamespace = u.CreateNamespace || settings.has("CreateNamespace=true")
	u.Release.Name = cmp.Or(u.Release.Name, settings.Source.Helm.ReleaseName)
	if u.Resource != nil {
		u.AssumeRelease(u.Resource.GetName())
	}
	for _, rule := range settings.IgnoreDifferences {
		for _, expression := range rule.JQPathExpressions {
			if _, invalid := gojq.Parse(expression); invalid != nil && err == nil {
				return fmt.Errorf("the jq expression %q: %w", expression, invalid)
			}
		}
	}
	return err
}

func (application) Settle(u *unit.Unit, live func() deployer.Survey) {
	settings, _ := deployer.SpecOf[spec](u)
	u.ServerSide = settings.has("ServerSideApply=true") || (u.Resource == nil && live().Wrote(u.FieldManager, ownership.Apply))
}

func (a application) Treat(object deployer.Object, treatment *deployer.Treatment) {
	events := a.Hook.Words(object.Manifest)
	if len(events) == 0 {
		events = helm.Deployer.Describe().Hook.Words(object.Manifest)
	}
	if slices.ContainsFunc(events, func(event string) bool { return slices.Contains(syncHooks, event) }) {
		treatment.Recreate = true
	} else if len(events) > 0 && !slices.Contains(events, "crd-install") {
		treatment.Skip = message.HookNotSynced.Problem()
	}

	settings, _ := deployer.SpecOf[spec](object.Unit)
	own := syncOptions.Words(object.Manifest)
	treatment.Replace = slices.Contains(own, "replace=true") || settings.has("Replace=true")
	treatment.Recreate = treatment.Recreate || (treatment.Replace && (slices.Contains(own, "force=true") || settings.has("Force=true")))
	switch {
	case treatment.Replace, slices.Contains(own, "serversideapply=false"):
		treatment.ServerSide = false
	case slices.Contains(own, "serversideapply=true"):
		treatment.ServerSide = true
	}
	if !settings.has("ClientSideApplyMigration=false") {
		treatment.Absorb(cmp.Or(migrates.On(object.Unit.Resource), kubectl.ClientSideManager))
	}
}
