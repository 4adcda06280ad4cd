package parity

import (
	"fmt"
	"slices"
)

// This file has the parts of a generated case that depend on the deployer: its settings, annotations and hooks.

const (
	argoOptions = "argocd.argoproj.io/sync-options"
	argoWave    = "argocd.argoproj.io/sync-wave"
	fluxPrefix  = "kustomize.toolkit.fluxcd.io/"
)

func (g *generator) uses(program tool) bool { return g.deployer.tool == program }

func (g *generator) usesHelm() bool { return g.uses(helm{}) || g.uses(helmController{}) }

// sometimes gives one of the texts, or else nothing.
func (g *generator) sometimes(percent int, texts ...string) string {
	if g.chance(percent) {
		return oneOf(g, texts...)
	}
	return ""
}

func (g *generator) chooseSettings(hasSecondNamespace bool) {
	hasBothKinds := g.deployer.isServerSide && !g.uses(kustomizeController{})
	g.settings.ClientSideBase = hasBothKinds && !g.isInstall && g.chance(25)
	g.omitsNamespace = !g.uses(kubectl{}) && g.chance(50)
	const commonMetadata = "commonMetadata: {labels: {tier: common}, annotations: {example.com/owner: shop}}"

	switch g.deployer.tool.(type) {
	case helm:
		g.settings.TakeOwnership = g.chance(50)
		g.settings.NoHooks = g.chance(5)
	case helmController:
		both := g.sometimes(5, "disableHooks: true")
		g.settings.HelmRelease = fromYAML(mapping(
			g.sometimes(20, commonMetadata),
			g.sometimes(15, "postRenderers: [{kustomize: {images: [{name: proxy, newTag: pinned}]}}]"),
			"install: "+mapping(both, g.sometimes(25, "serverSideApply: false")),
			"upgrade: "+mapping(both, g.sometimes(40, "crds: Create", "crds: CreateReplace", "crds: Skip")),
		))
	case kustomizeController:
		// A targetNamespace would also rename the second Namespace.
		g.omitsNamespace = g.omitsNamespace && !hasSecondNamespace
		g.settings.Kustomization = fromYAML(mapping(
			g.sometimes(20, commonMetadata),
			g.sometimes(15, "force: true"),
			g.sometimes(10, "prune: false"),
			g.sometimes(10, "images: [{name: proxy, newTag: pinned}]"),
			g.sometimes(25,
				"ignore: [{paths: [/spec/replicas]}]",
				"ignore: [{paths: [/data/a, /metadata/labels/tier], target: {kind: ConfigMap}}]",
				"ignore: [{paths: [/spec/template/spec/containers/0/image], target: {kind: Deployment}}]"),
		))
		if g.omitsNamespace {
			g.settings.Kustomization["targetNamespace"] = "$NS"
		}
	case argoCD:
		g.chooseSyncOptions()
	}
}

func (g *generator) chooseSyncOptions() {
	options := []string{
		g.sometimes(15, "PruneLast=true"),
		g.sometimes(10, "ApplyOutOfSyncOnly=true"),
		g.sometimes(5, "Replace=true"),
		g.sometimes(5, "Validate=false"),
	}
	if g.chance(30) {
		g.settings.Application = fromYAML("ignoreDifferences: " + list(
			"{group: apps, kind: '*', jsonPointers: [/spec/replicas]}",
			g.sometimes(50, "{kind: ConfigMap, jsonPointers: [/data/a]}"),
			g.sometimes(30, "{group: '*', kind: '*', managedFieldsManagers: [operator]}"),
		))
		options = append(options, g.sometimes(70, "RespectIgnoreDifferences=true"))
	}
	g.settings.SyncOptions = slices.DeleteFunc(options, func(option string) bool { return option == "" })
}

// addMarks gives some objects the annotations that their deployer obeys: in the base, in the head or in both.
func (g *generator) addMarks() {
	var marks [][2]string
	switch g.deployer.tool.(type) {
	case helm, helmController:
		marks = [][2]string{{"helm.sh/resource-policy", "keep"}}
	case kustomizeController:
		marks = [][2]string{
			{fluxPrefix + "prune", "disabled"}, {fluxPrefix + "force", "enabled"},
			{fluxPrefix + "reconcile", "disabled"},
			{fluxPrefix + "ssa", "Merge"}, {fluxPrefix + "ssa", "IfNotPresent"}, {fluxPrefix + "ssa", "Ignore"},
		}
	case argoCD:
		marks = [][2]string{
			{argoOptions, "Prune=false"}, {argoOptions, "PruneLast=true"}, {argoOptions, "Replace=true"},
			{argoOptions, "Force=true,Replace=true"}, {argoOptions, "ServerSideApply=true"},
			{argoOptions, "ServerSideApply=false"},
		}
	default:
		return
	}
	for _, s := range g.plainObjects() {
		if g.uses(argoCD{}) && g.chance(30) {
			wave := oneOf(g, "1", "2")
			if s.kind.kind != widgetKind.kind { // a Widget may not come before its CRD, or the base would not deploy
				wave = oneOf(g, "-1", wave)
			}
			s.edit(func(manifest map[string]any) { annotate(manifest, argoWave, wave) })
		}
		if !g.chance(20) {
			continue
		}
		mark := oneOf(g, marks...)
		// Flux waits for a ClusterRole to appear even if it has skipped it. That deploy fails only after a minute.
		if s.kind.kind == clusterRoleKind.kind && (mark[1] == "Ignore" || mark[0] == fluxPrefix+"reconcile") {
			continue
		}
		for _, manifest := range []map[string]any{s.base, s.head} {
			if manifest != nil && g.chance(75) {
				annotate(manifest, mark[0], mark[1])
			}
		}
	}
}

// isDeployedByBase is false of an object that the base does not have, or tells Flux to skip.
func (s *subject) isDeployedByBase() bool {
	if s.base == nil {
		return false
	}
	annotations, _ := s.base["metadata"].(map[string]any)["annotations"].(map[string]any)
	return annotations[fluxPrefix+"ssa"] != "Ignore" && annotations[fluxPrefix+"reconcile"] != "disabled"
}

func (g *generator) addHooks() {
	if (!g.usesHelm() && !g.uses(argoCD{})) || !g.chance(40) {
		return
	}
	for index := range 1 + g.random.IntN(2) {
		k := oneOf(g, configMapKind, secretKind, accountKind, jobKind, jobKind, podKind)
		hook := g.add(k.named(fmt.Sprint("hook-", index)))
		if k.immutable != "" && g.chance(40) { // only a hook that is deleted first can take this
			overlay(hook.head, fromYAML(k.immutable))
		}
		if g.chance(20) {
			hook.base = nil
		} else if g.chance(10) && !g.isInstall {
			hook.head = nil
		}
		annotations := g.hookAnnotations()
		hook.edit(func(manifest map[string]any) {
			overlay(manifest, fromYAML("metadata: {annotations: "+annotations+"}"))
		})
	}
}

func (g *generator) hookAnnotations() string {
	if g.uses(argoCD{}) {
		const policy = "argocd.argoproj.io/hook-delete-policy: "
		return mapping(
			argoHook+": "+oneOf(g, "PreSync", "PreSync", "Sync", "PostSync", "SyncFail", "Skip"),
			g.sometimes(40, argoWave+": '-1'", argoWave+": '1'"),
			g.sometimes(60, policy+"BeforeHookCreation", policy+"HookSucceeded", policy+"HookFailed"),
		)
	}
	const policy = "helm.sh/hook-delete-policy: "
	events := oneOf(g,
		"'pre-install,pre-upgrade'", "'pre-install,pre-upgrade'", "'post-install,post-upgrade'",
		"pre-install", "pre-upgrade", "post-upgrade", "test")
	return mapping(
		helmHook+": "+events,
		g.sometimes(50, "helm.sh/hook-weight: '-5'", "helm.sh/hook-weight: '5'"),
		g.sometimes(70,
			policy+"before-hook-creation", policy+"hook-succeeded", policy+"hook-succeeded",
			policy+"'before-hook-creation,hook-succeeded'", policy+"hook-failed"),
	)
}
