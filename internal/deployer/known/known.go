// Package known lists the deployers, and answers the questions that involve all of them.
package known

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/argocd"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/atmos"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helmfile"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kix"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// all is every deployer. If two share a field manager, inference prefers the earlier one.
var all = []deployer.Deployer{
	kubectl.ServerSide, kubectl.ClientSide, helm.Deployer, argocd.Application,
	flux.Kustomization, flux.HelmRelease, kix.Deployer, atmos.Helm, atmos.Kubernetes, flux.ResourceSet,
}

var profiles = seq.Map(all, deployer.Deployer.Describe)

// Names lists the values of --deployer.
var Names = seq.Pick(profiles, func(profile deployer.Profile) (string, bool) {
	return profile.Name, !profile.OnlyDeclared
})

// Find returns the deployer with the name. Without one, it is a plain server-side apply.
func Find(name string) deployer.Deployer {
	hasName := func(profile deployer.Profile) bool { return profile.Name == name }
	if index := slices.IndexFunc(profiles, hasName); index >= 0 {
		return all[index]
	}
	return kubectl.Unnamed
}

// IsHook reports whether any deployer runs the object as a hook.
func IsHook(manifest *unstructured.Unstructured) bool {
	return slices.ContainsFunc(profiles, func(profile deployer.Profile) bool { return profile.Hook.On(manifest) != "" })
}

// IsTest reports whether only `helm test` creates the object. Many have a new name in each render.
func IsTest(manifest *unstructured.Unstructured) bool {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	isOtherEvent := func(event string) bool { return !strings.HasPrefix(event, "test") }
	events := strings.FieldsFunc(helm.Deployer.Describe().Hook.On(manifest), isSeparator)
	return len(events) > 0 && !slices.ContainsFunc(events, isOtherEvent)
}

// Signals are the annotations that only ask some deployer to act.
var Signals = seq.Flat(profiles, func(profile deployer.Profile) []string { return profile.Signals })

// The tools whose objects are followed, and the two ways to find where they start.
var (
	Follower = deployer.Followers{flux.Follower{}, argocd.Follower{}, helmfile.Follower, atmos.Follower}

	RootFinder        deployer.RootFinder        = flux.Follower{}
	DeclarationFinder deployer.DeclarationFinder = argocd.Follower{}
)

// Tracker finds a reconciling tool whose telling mark is on the object, and whose manager has written to it.
func Tracker(live *unstructured.Unstructured, owners managedfields.Entries) (tracker deployer.Profile, mark string) {
	for _, profile := range profiles {
		isMarked := len(profile.Marks) > 0 && profile.Marks[0].On(live) != ""
		if profile.Forces && isMarked && slices.Contains(owners.Managers(), profile.Manager) {
			return profile, profile.Marks[0].On(live)
		}
	}
	return tracker, ""
}

func hasChart(spec model.Spec) bool {
	return spec.Chart != nil || slices.ContainsFunc(spec.Objects, func(object model.Object) bool {
		return object.Manifest != nil && object.Source.Renderer == api.RendererHelm
	})
}

// For returns the deployer that renders a spec.
// Where the spec leaves the deployer to inference, For returns the one that renders a first draft.
func For(spec model.Spec) deployer.Deployer {
	tool := Find(spec.Deployer)
	switch {
	case spec.Deployer+spec.FieldManager == "" && (hasChart(spec) || spec.Release.Name != ""):
		return helm.Deployer
	case tool.Describe().ForCharts != nil && hasChart(spec):
		return tool.Describe().ForCharts
	}
	return tool
}

// Infer names the one deployer that owns a draft's live objects, or else the usual one for its sources, and says why.
func Infer(draft *model.Unit, live deployer.Survey) (name string, assumption message.Reason, err error) {
	var owners, managers []string
	for _, profile := range profiles {
		// Under a tool that only applies, an update is a scale or a rollout undo, and no deploy.
		updates := (profile.ClientSide || profile.Switchable) && live.Wrote(profile.Manager, managedfields.Update)
		deploys := updates ||
			live.Wrote(profile.Manager, managedfields.Apply) ||
			live.Wrote(profile.Managers, managedfields.Apply)
		if !deploys || profile.OnlyDeclared {
			continue
		}
		if !slices.Contains(managers, profile.Manager) {
			owners = append(owners, profile.Name)
			managers = append(managers, profile.Manager)
		}
		if name == "" && canDeploy(profile, draft) {
			name, assumption.Code = profile.Name, message.AssumedSoleOwner
		}
	}
	usual := kubectl.ServerSide.Name
	// A release that is left with nothing, as when its chart turns into a library, is still Helm's to upgrade.
	if hasChart(draft.Spec) || (draft.Release.Name != "" && len(draft.Objects) == 0) {
		usual = helm.Deployer.Describe().Name
	}
	hasManagedFields := func(object deployer.Metadata) bool { return len(object.ManagedFields) > 0 }
	switch {
	case len(owners) > 1:
		slices.Sort(owners)
		return "", message.Reason{}, fmt.Errorf("several deployers own these objects (%s); "+
			"say which one runs this deploy with --deployer", strings.Join(owners, ", "))
	case name == "" && len(owners) == 1:
		assumption.Code = message.AssumedForSource
	case name == "" && slices.ContainsFunc(live, hasManagedFields):
		assumption.Code = message.AssumedDefault
	}
	name = cmp.Or(name, usual)
	return name, assumption.Code.With(message.Evidence{Name: name, Names: owners}), nil
}

func canDeploy(profile deployer.Profile, draft *model.Unit) bool {
	// Files saved from `helm template` say as little about their deployer as a pipe does.
	saved := slices.ContainsFunc(draft.Objects, func(object model.Object) bool {
		return object.Manifest != nil && helm.IsSavedOutput(object)
	})
	return len(profile.Renderers) == 0 || !slices.ContainsFunc(draft.Objects, func(object model.Object) bool {
		renderer := object.Source.Renderer
		isPipedOrSaved := renderer == api.RendererStdin || (renderer == "" && saved)
		telling := (object.Manifest != nil || draft.Chart != nil) && !isPipedOrSaved
		return telling && !slices.Contains(profile.Renderers, renderer)
	})
}

// Validate refuses settings that cannot work together. It sends no request.
func Validate(spec model.Spec) error {
	tool := Find(spec.Deployer)
	profile := tool.Describe()
	inferred := spec.Deployer+spec.FieldManager == ""
	if profile.Name != spec.Deployer || profile.OnlyDeclared {
		return fmt.Errorf("there is no deployer %q; choose one of %s", spec.Deployer, strings.Join(Names, ", "))
	}
	if len(spec.FieldManager) > 128 {
		return errors.New("the field manager is longer than the 128 bytes that the API server allows; " +
			"use the deployer's real name")
	}
	for _, settings := range []model.ApplySettings{spec.Apply, *cmp.Or(spec.Install, &spec.Apply)} {
		mode := cmp.Or(settings.ServerSide, api.ApplyAuto)
		fixedClientSide := profile.ClientSide && !profile.Switchable
		differsFromFixed := mode != api.ApplyAuto && (mode == api.ApplyClientSide) != fixedClientSide
		switch {
		case mode != api.ApplyAuto && mode != api.ApplyServerSide && mode != api.ApplyClientSide:
			return fmt.Errorf("server-side is %q; use auto, true or false", mode)
		case (mode == api.ApplyClientSide || fixedClientSide) && (settings.Force || spec.ForcePreview):
			return errors.New("forcing conflicts needs server-side apply, which is off; " +
				"turn server-side on, or do not force")
		case !inferred && !profile.Switchable && differsFromFixed:
			return fmt.Errorf("server-side %s does not apply to this deployer; "+
				"for kubectl, choose the deployer kubectl or kubectl-client-side", mode)
		}
	}
	if resource := spec.Resource; resource != nil {
		if resource.GetKind() != profile.Resource.Kind {
			return fmt.Errorf("the %s %q does not configure this deployer; "+
				"an Application needs the deployer argocd, and a Kustomization flux",
				resource.GetKind(), resource.GetName())
		}
		if err := tool.Validate(resource); err != nil {
			return fmt.Errorf("the %s %q has an invalid setting (%w); compare it with the deployer's reference",
				resource.GetKind(), resource.GetName(), err)
		}
	}
	for index, rule := range spec.Rules {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("rule %d: %w", index+1, err)
		}
	}
	for index, manager := range spec.Managers {
		if err := manager.Validate(); err != nil {
			return fmt.Errorf("manager %d: %w", index+1, err)
		}
	}
	return nil
}
