package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

// releases is also the number of Kustomizations below the root, and of charts.
const releases = 100

const (
	kustomizationTemplate = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: NAME, namespace: flux-system}
spec:
  interval: 1h
  prune: true
  path: ./apps/NAME
  targetNamespace: SPACE
  components: [../../components/alerts]
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild:
    substitute: {APP: NAME}
    substituteFrom: [{kind: ConfigMap, name: settings}]
`
	releaseTemplate = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: NAME, namespace: SPACE}
spec:
  interval: 1h
  chart: {spec: {chart: NAME, version: 1.x, sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}}}
  values: {tag: 'TAG', region: '${REGION}'}
`
	sharedTemplate = "{apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: settings, namespace: flux-system}, data: {REGION: north}}\n" +
		"---\n" +
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, " +
		"metadata: {name: charts, namespace: flux-system}, spec: {url: '%s'}}\n"
	crdTemplate = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s.toolkit.fluxcd.io}
spec:
  group: %[1]s.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, ` +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]\n"
	alertsTemplate = "{apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: '${APP}-alerts', namespace: SPACE}, data: {severity: page}}\n"
	alertsComponent = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [alerts.yaml]}"
	scaledTemplate  = "---\n{apiVersion: apps/v1, kind: Deployment, " +
		"metadata: {name: NAME, namespace: SPACE}, spec: {replicas: 7}}\n"
)

func appOf(index int) (name, namespace string) {
	return fmt.Sprint("app-", index), fmt.Sprint("flux-", index/appsPerNamespace)
}

func filled(template string, index int, tag string) string {
	name, namespace := appOf(index)
	return strings.NewReplacer("NAME", name, "SPACE", namespace, "TAG", tag).Replace(template)
}

// serveCharts is a Helm repository with a chart for each app.
func serveCharts() *httptest.Server {
	files, index := map[string][]byte{}, "apiVersion: v1\nentries:\n"
	for app := range releases {
		name, _ := appOf(app)
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		entries := tar.NewWriter(zipped)
		template := manifest(name, "{{ .Release.Namespace }}", "{{ .Values.tag }}")
		for file, text := range map[string]string{
			"Chart.yaml":         "{apiVersion: v2, version: 1.0.0, name: " + name + "}",
			"templates/app.yaml": strings.Replace(template, "north", "{{ .Values.region }}", 1),
		} {
			must(entries.WriteHeader(&tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(text))}))
			_, err := entries.Write([]byte(text))
			must(err)
		}
		must(errors.Join(entries.Close(), zipped.Close()))
		files["/"+name+".tgz"] = archive.Bytes()
		digest := sha256.Sum256(archive.Bytes())
		index += fmt.Sprintf("  %s:\n  - version: 1.0.0\n    digest: '%x'\n    urls: [%[1]s.tgz]\n", name, digest)
	}
	files["/index.yaml"] = []byte(index)
	return httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		_, _ = response.Write(files[request.URL.Path])
	}))
}

// writeRepository gives the first app the tag.
func writeRepository(top, charts, tag string) {
	files := map[string]string{
		"clusters/prod/shared.yaml":            fmt.Sprintf(sharedTemplate, charts),
		"components/alerts/kustomization.yaml": alertsComponent,
		"components/alerts/alerts.yaml":        alertsTemplate,
	}
	for app := range releases {
		files[filled("clusters/prod/NAME.yaml", app, "")] = filled(kustomizationTemplate, app, "")
		files[filled("apps/NAME/kustomization.yaml", app, "")] = "resources: [release.yaml]"
		files[filled("apps/NAME/release.yaml", app, "")], tag = filled(releaseTemplate, app, tag), "1"
	}
	for name, text := range files {
		must(os.MkdirAll(filepath.Join(top, filepath.Dir(name)), 0o755))
		must(os.WriteFile(filepath.Join(top, name), []byte(text), 0o644))
	}
}

// deployRepository applies what Flux's controllers would, under their names.
func (b *bench) deployRepository(charts string) {
	first := "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}\n" +
		fmt.Sprintf(crdTemplate, "kustomize", "v1", "Kustomization", "kustomizations") +
		fmt.Sprintf(crdTemplate, "helm", "v2", "HelmRelease", "helmreleases") +
		fmt.Sprintf(crdTemplate, "source", "v1", "HelmRepository", "helmrepositories")
	declared, installed, scaled := fmt.Sprintf(sharedTemplate, charts), "", ""
	for app := range releases {
		name, namespace := appOf(app)
		first += filled("---\n{apiVersion: v1, kind: Namespace, metadata: {name: SPACE}}\n", app, "")
		variables := strings.NewReplacer("${APP}", name, "${REGION}", "north")
		substituted := variables.Replace("---\n" + releaseTemplate + "---\n" + alertsTemplate)
		declared += "---\n" + filled(kustomizationTemplate, app, "") + filled(substituted, app, "1")
		installed += "---\n" + manifest(name, namespace, "1")
		if app%scaledEvery == 0 {
			scaled += filled(scaledTemplate, app, "")
		}
	}
	kubectl := []string{"kubectl", "--kubeconfig", b.near, "--cache-dir", b.dir}
	apply := func(manager, text string) {
		command := append(kubectl, "apply", "--server-side", "--force-conflicts", "--field-manager", manager, "-f", "-")
		run("---\n"+text, command...)
	}
	apply("platform", first)
	apply("helm-controller", installed)
	apply("autoscaler", scaled)
	apply("kustomize-controller", declared)
}

func expectUnits(checked, overwrites int) func(stdout []byte) error {
	return func(stdout []byte) error {
		var result api.Result
		if err := json.Unmarshal(stdout, &result); err != nil {
			return err
		}
		sent := 0
		for _, target := range result.Targets {
			sent += min(len(target.Cluster), 1)
		}
		counts := report.Count(&result)
		units := len(result.Targets)
		unexpected := counts.Blocks + counts.Unchecked + counts.Rejected + counts.Inexact
		if units != 2*releases+1 || sent != checked || counts.Overwrites != overwrites || unexpected > 0 {
			return fmt.Errorf("got %+v in %d of %d units, want only %d overwrites in %d",
				counts, sent, units, overwrites, checked)
		}
		return nil
	}
}

func (b *bench) flux() {
	charts := serveCharts()
	defer charts.Close()
	next := filepath.Join(b.dir, "flux", "next")
	writeRepository(filepath.Join(next, "../main"), charts.URL, "1")
	writeRepository(next, charts.URL, "2")
	b.deployRepository(charts.URL)
	check := func(verify func([]byte) error, flags ...string) measurement {
		return measure(next, verify, append([]string{
			*binary, "check", "--format", "json", "--kubeconfig", b.near,
			"--cache-dir", filepath.Join(b.dir, "charts"),
			"--allow-host", charts.Listener.Addr().String(),
		}, flags...)...)
	}
	all := expectUnits(2*releases+1, releases/scaledEvery)
	check(all) // which fills the cache
	example := shopExample()
	for _, mode := range []string{"live", "mirror"} {
		one := check(expectUnits(2, 1), "--cluster", mode, "--base", "../main")
		longer("Flux, `"+mode+"`, one release of 100 changes", one, "the shop example", example, 3)
		whole := check(all, "--cluster", mode)
		row("Flux, `"+mode+"`, all 201 units", whole, "", "", "under 1 GB", whole.megabytes < 1000)
	}
}
