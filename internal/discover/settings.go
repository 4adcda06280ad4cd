package discover

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/argocd"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// resourceOf gives the file or the live name of the Application or the Kustomization, and the deployer that it implies.
func resourceOf(s config.Settings) (reference string, tool deployer.Deployer) {
	switch {
	case s.Application != "":
		return s.Application, argocd.Application
	case s.Kustomization != "":
		return s.Kustomization, flux.Kustomization
	}
	return "", deployer.Plain{}
}

// DeployerOf is the deployer that the settings name, or else the one that their resource implies.
func DeployerOf(s config.Settings) string {
	_, implied := resourceOf(s)
	return cmp.Or(s.Deployer, implied.Describe().Name)
}

// specOf is what the settings say about each unit in their paths.
func specOf(s config.Settings) model.Spec {
	return model.Spec{
		Deployer: DeployerOf(s), FieldManager: s.FieldManager,
		Apply: s.Upgrade.Resolved(), Install: new(s.Install.Resolved()),
		Namespace: s.Namespace, EnforceNamespace: s.Namespace != "", CreateNamespace: s.CreateNamespace,
		Release: model.Release{Name: s.Release, TakeOwnership: config.IsSet(s.TakeOwnership), Arguments: s.Arguments()},
		Helm:    s.Flags(), Variables: s.Substitute,
	}
}

// FlagValuesOf is for the settings that the command line gives.
func FlagValuesOf(s config.Settings) model.FlagValues {
	return model.FlagValues{
		Assignments: slices.Concat(s.SetJSON, s.Set, s.SetString, s.SetLiteral),
		ForCharts:   len(s.Values)+assignmentsOf(s.Helm).Count() > 0,
		Variables:   slices.Sorted(maps.Keys(s.Substitute)),
	}
}

// assignmentsOf gives the five kinds of --set.
func assignmentsOf(h config.Helm) render.Assignments {
	return render.Assignments{JSON: h.SetJSON, Set: h.Set, String: h.SetString, File: h.SetFile, Literal: h.SetLiteral}
}
