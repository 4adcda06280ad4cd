package e2e

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func namedApplication(source string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {destination: " +
		"{name: far-away, namespace: $NS}, source: {repoURL: 'https://git.invalid/a', path: k8s, " + source + "}}}"
}

func namedKustomization(settings string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a, namespace: $NS}, " +
		"spec: {sourceRef: {kind: GitRepository, name: unknown}, path: k8s, targetNamespace: $NS, " + settings + "}}"
}

// deploysOnly expects one target, under its usual name, with the named objects.
func (o outcome) deploysOnly(t *testing.T, names string) {
	t.Helper()
	result := o.result()
	targets := seq.Map(result.Targets, func(target api.Target) string { return target.Name })
	objects := seq.Map(result.Objects, func(object api.ObjectResult) string { return object.Name })
	equal(t, "the targets", strings.Join(targets, " "), api.DefaultTarget)
	equal(t, "the objects", strings.Join(objects, " "), names)
}

func TestNamedKustomizationAppliesItsSettings(t *testing.T) {
	w := newWorld(t)
	w.apply("platform", configMap("vars", "NAME: filled"))
	const variables = "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"
	w.write("sync.yaml", namedKustomization("namePrefix: p-, "+variables))
	w.write("k8s/a.yaml", configMap("'${NAME}'", ""))
	for _, path := range []string{"k8s", "k8s/a.yaml"} {
		w.check(path, "--kustomization=sync.yaml").exits(0).deploysOnly(t, "p-filled")
	}
	w.check("k8s", "--kustomization=sync.yaml", "--substitute=NAME=flag").exits(0).deploysOnly(t, "p-flag")

	// `flux build kustomization` has applied the settings, and has put its labels on each object.
	w.write("built.yaml", "{apiVersion: v1, kind: ConfigMap, data: {script: '${HOME}'}, "+
		"metadata: {name: p-filled, namespace: $NS, labels: {kustomize.toolkit.fluxcd.io/name: a}}}")
	w.check("built.yaml", "--kustomization=sync.yaml").exits(0).deploysOnly(t, "p-filled")
}

func TestNamedApplicationAppliesItsSettings(t *testing.T) {
	w := newWorld(t)
	w.write("app.yaml", namedApplication("kustomize: {namePrefix: p-}"))
	w.write("k8s/a.yaml", configMap("a", ""))
	w.write("k8s/kustomization.yaml", "resources: [a.yaml]")
	for _, path := range []string{"k8s", "k8s/a.yaml"} {
		w.check(path, "--application=app.yaml").exits(0).deploysOnly(t, "p-a")
	}
	// A file outside the source may have its prefix already, or may not.
	w.check(w.write("built.yaml", configMap("p-a", "")), "--application=app.yaml").exits(2).
		says("`spec.source.kustomize`").deploysOnly(t, "p-a")

	w.writeChart(map[string]string{
		"templates/a.yaml": configMap("'{{ .Release.Name }}-{{ .Values.first }}-{{ .Values.second }}'", ""),
		"prod.yaml":        "{first: file, second: file}",
	})
	w.write("app.yaml", namedApplication("helm: {releaseName: named, valueFiles: [prod.yaml]}"))
	w.check("chart", "--application=app.yaml").exits(0).deploysOnly(t, "named-file-file web")
	w.check("chart", "--application=app.yaml", "--release=other", "--set=second=flag").exits(0).
		deploysOnly(t, "other-file-flag web")
}

func TestEditOfANamedDeclarationIsChecked(t *testing.T) {
	w := newWorld(t)
	for _, folder := range []string{"main/", "./"} {
		w.write(folder+"k8s/a.yaml", configMap("a", ""))
		w.write(folder+"sync.yaml", namedKustomization("interval: 1h"))
	}
	flags := []string{"k8s/a.yaml", "--kustomization=sync.yaml", "--base=main"}
	w.write("sync.yaml", "# Only a comment.\n"+namedKustomization("interval: 1h"))
	w.check(flags...).exits(0).finds("ConfigMap a skipped same-as-base")
	w.write("sync.yaml", namedKustomization("namePrefix: Invalid_"))
	w.check(flags...).exits(1).finds("ConfigMap Invalid_a rejected invalid")

	// A flag may have had another value in the base, although only the Kustomization uses its variable.
	for _, folder := range []string{"main/", "./"} {
		w.write(folder+"sync.yaml", namedKustomization("namePrefix: '${STAGE}-'"))
	}
	w.check(append(flags, "--substitute=STAGE=prod")...).exits(0).finds("ConfigMap prod-a created")
}
