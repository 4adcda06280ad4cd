package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// fixes holds `fix` to leaving the file with that text, and a check to passing afterwards.
func (w *world) fixes(file, want string, arguments ...string) {
	w.Helper()
	w.run(append([]string{"fix"}, arguments...)...).exits(0).says("Ceded ")
	equal(w.T, file, w.read(file), w.expand(want))
	w.check(arguments...).exits(0)
}

func (w *world) wantReplicas(count int64) {
	w.Helper()
	equal(w.T, "the live count", w.value(deployment("web", "", 0), ".spec.replicas"), any(count))
}

const removeReplicas = "  - target:\n      kind: Deployment\n      name: web\n    patch: |-\n      - op: remove\n        path: /spec/replicas\n"

func TestFixEditsTheOverlay(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	const overlay = "# Production.\nresources:\n- ../base\n"
	const other = "patches:\n  - path: more.yaml # keep\n"
	for name, each := range map[string]struct {
		inBase        int
		before, after string
	}{
		"with a patch":             {2, overlay, overlay + "patches:\n" + removeReplicas},
		"after its own patches":    {2, other + overlay, other + removeReplicas + overlay},
		"as Windows saves it":      {2, "\ufeffresources: [../base]\r\nnameSuffix: ''", "\ufeffresources: [../base]\r\nnameSuffix: ''\r\n" + strings.ReplaceAll("patches:\n"+strings.TrimSuffix(removeReplicas, "\n"), "\n", "\r\n")},
		"where it sets the count":  {0, overlay + "replicas:\n- name: web\n  count: 2\n", overlay},
		"where both set the count": {1, overlay + "replicas:\n- name: web\n  count: 2\n", overlay + "patches:\n" + removeReplicas},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.autoscaledWeb("kubectl")
			w.write("base/web.yaml", deployment("web", "web:2", each.inBase))
			w.write("base/kustomization.yaml", "resources: [web.yaml]")
			w.write("prod/more.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 3}}")
			w.fixes(w.write("prod/kustomization.yaml", each.before), each.after, "prod")
			equal(t, "the base", w.read("base/web.yaml"), deployment("web", "web:2", each.inBase))
			w.exec("", "kubectl", "apply", "--server-side", "-k", "prod").exits(0)
			w.wantReplicas(5)
		})
	}
}

// scalableChart renders web, with the lines in place of its count.
func (w *world) scalableChart(folder, count, more string) {
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write(folder+"/values.yaml", "replicaCount: 2\nautoscaling: {enabled: false}\ntag: '1'\n")
	w.write(folder+"/templates/web.yaml", strings.Replace(deployment("web", "web:{{ .Values.tag }}", 2), "  replicas: 2\n", count, 1)+more)
}

const (
	fixedCount    = "  replicas: {{ .Values.replicaCount }}\n"
	switchedCount = "  {{- if not .Values.autoscaling.enabled }}\n" + fixedCount + "  {{- end }}\n"
	optionalCount = "  {{- with .Values.replicaCount }}\n  replicas: {{ . }}\n  {{- end }}\n"
)

func TestFixGivesAChartTheValueThatCedes(t *testing.T) {
	needHelm(t)
	w := newWorld(t)
	w.scalableChart("chart", switchedCount, "")
	w.helm("-f " + w.write("prod.yaml", "tag: '1'\n")).exits(0)
	w.apply("platform", hpa("web", 2))
	w.scale("kube-controller-manager", "web", 5)
	w.write("prod.yaml", "tag: '2' # the release\n")
	w.check("chart", "--release=web", "--set=autoscaling.enabled=false").exits(1).says("Give the chart these values")
	w.scalableChart("other", switchedCount, "{{- if .Values.autoscaling.enabled }}\n---\n"+hpa("second", 1)+"{{- end }}\n")
	w.check("other", "--release=web").exits(1).says("`autoscaling.enabled=true` does, but it also adds or changes a `HorizontalPodAutoscaler`", "post-renderer")
	lacks(t, w.check("chart", "--release=web", "--values="+w.write("login.yaml", "db:\n  pin: x7q\n")).exits(1).says("+autoscaling:").stdout, "x7q")
	w.fixes("prod.yaml", "tag: '2' # the release\nautoscaling:\n  enabled: true\n", "chart", "--release=web", "--values=prod.yaml")
	w.helm("-f prod.yaml").exits(0)
	w.wantReplicas(5)
}

// testFixedRelease has the real helm-controller, where there is one, deploy what `fix` wrote.
func testFixedRelease(isInstalled bool, count, more, added string) func(*world) {
	return func(w *world) {
		w.scalableChart("charts/web", count, more)
		release := func(tag string) string {
			return helmRelease("web", inThisRepository("")+"install: {disableWait: true}\nupgrade: {disableWait: true}\nvalues:\n  tag: '"+tag+"'")
		}
		deploy := func(text, tag string) {
			served := strings.Replace(text, strings.TrimSpace(inThisRepository("")), "chartRef: {kind: OCIRepository, name: web}", 1)
			w.force("kustomize-controller", served)
			w.eventually("the release", func() bool {
				return w.get(deployment("web", "", 0)) != nil && w.value(deployment("web", "", 0), imageField) == "web:"+tag && w.value(served, ".status.history[0].status") == "deployed"
			})
		}
		if isInstalled {
			w.serveChart("charts/web")
			deploy(release("1"), "1")
		} else {
			w.apply("helm-controller", deployment("web", "web:1", 2))
		}
		w.apply("platform", hpa("web", 2))
		w.scale("kube-controller-manager", "web", 5)
		w.fixes(w.write("apps/web.yaml", release("2")), release("2")+added)
		if isInstalled {
			deploy(w.read("apps/web.yaml"), "2")
			w.wantReplicas(5)
		}
	}
}

// serveChart plays source-controller for the OCIRepository web.
func (w *world) serveChart(folder string) {
	artifact, _ := w.publish(folder, "web")
	artifact = revisionIn.ReplaceAllString(artifact, `revision: "1.0.0@`+digestOf(w.pack(folder, "web"))+`"`)
	w.apply("source-controller", strings.Replace(fluxSource("OCIRepository", "web", "url: 'oci://example.com/web'"), "spec:",
		`status: {observedGeneration: 1, artifact: `+artifact+`, conditions: [{type: Ready, status: "True", reason: Done, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}, spec:`, 1))
}

var revisionIn = regexp.MustCompile(`revision: "\d+"`)

// releaseFixes are for TestCharts.
func releaseFixes(isInstalled bool) map[string]func(*world) {
	const ownAutoscaler = "{{- if .Values.autoscaling.enabled }}\n---\n%s{{- end }}\n"
	postRenderer := "  postRenderers:\n    - kustomize:\n        patches:\n" + strings.Join(seq.Map(strings.SplitAfter(strings.TrimSuffix(removeReplicas, "\n"), "\n"), func(line string) string { return "        " + line }), "") + "\n"
	return map[string]func(*world){
		"fix turns a switch":                testFixedRelease(isInstalled, switchedCount, "", "    autoscaling:\n      enabled: true\n"),
		"fix unsets a value":                testFixedRelease(isInstalled, optionalCount, "", "    replicaCount: null\n"),
		"fix adds a post-renderer":          testFixedRelease(isInstalled, fixedCount, "", postRenderer),
		"fix adds no second autoscaler":     testFixedRelease(isInstalled, switchedCount, fmt.Sprintf(ownAutoscaler, hpa("second", 1)), postRenderer),
		"fix leaves a shared release alone": testSharedRelease,
	}
}

func testSharedRelease(w *world) {
	w.scalableChart("charts/web", switchedCount, "")
	w.autoscaledWeb("helm-controller")
	shared := helmRelease("web", inThisRepository("")+"values: {tag: '2'}")
	w.write("base/web.yaml", shared)
	w.write("base/kustomization.yaml", "resources: [web.yaml]")
	w.write("clusters/prod/apps.yaml", app("prod", ""))
	w.apply("helm-controller", deployment("own", "web:1", 2), hpa("own", 2))
	w.scale("kube-controller-manager", "own", 5)
	w.write("charts/web/templates/web.yaml", strings.ReplaceAll(w.read("charts/web/templates/web.yaml"), ": web}", ": {{ .Release.Name }} }"))
	w.write("charts/web/templates/web.yaml", strings.Replace(w.read("charts/web/templates/web.yaml"), "name: web", "name: {{ .Release.Name }}", 1))
	w.write("prod/own.yaml", helmRelease("own", inThisRepository("")))
	const overlay = "resources: [../base, own.yaml]\n"
	w.fixes(w.write("prod/kustomization.yaml", overlay), overlay+"patches:\n  - target:\n      kind: HelmRelease\n      name: web\n    patch: |-\n"+
		"      - op: add\n        path: /spec/values/autoscaling\n        value: {\"enabled\":true}\n")
	equal(w.T, "the base", w.read("base/web.yaml"), w.expand(shared))
}

const ignoresReplicas = "  ignoreDifferences:\n    - group: apps\n      kind: Deployment\n      name: web\n      jsonPointers:\n        - /spec/replicas\n"

func testFixedApplication(w *world) {
	w.clientSide("argocd-controller", deployment("web", "web:1", 2))
	w.apply("platform", hpa("web", 2))
	w.scale("kube-controller-manager", "web", 5)
	w.write("root.yaml", application("root", from("apps", "")))
	w.write("web/web.yaml", deployment("web", "web:2", 2))
	synced := func(automated string) string { return application("web", "syncPolicy:\n  automated: {"+automated+"}") }
	const respects = "    syncOptions:\n      - RespectIgnoreDifferences=true\n"

	w.force("argocd-controller", synced("selfHeal: true"))
	w.write("apps/web.yaml", synced("selfHeal: true"))
	w.fixes("apps/web.yaml", synced("selfHeal: true")+respects+ignoresReplicas)
	equal(w.T, "the manifest", w.read("web/web.yaml"), deployment("web", "web:2", 2))

	// Without selfHeal the rule comes too late for this merge, so Git gets the live count too.
	w.delete(synced(""))
	w.create("argocd-controller", synced(""))
	w.write("apps/web.yaml", synced(""))
	w.fixes("web/web.yaml", deployment("web", "web:2", 5))
	equal(w.T, "the Application", w.read("apps/web.yaml"), w.expand(synced("")+respects+ignoresReplicas))

	// An override in the Application would hide that count.
	w.write("web/web.yaml", deployment("web", "web:2", 2))
	w.write("web/kustomization.yaml", "resources: [web.yaml]")
	w.write("apps/web.yaml", application("web", from("web", "kustomize: {replicas: [{name: web, count: 2}]}")+"\nsyncPolicy: {automated: {}}"))
	w.run("fix").exits(0).says("Ceded 0 conflicts")

	// Applications that a person applies may share a file.
	w.ok(errors.Join(os.RemoveAll(filepath.Join(w.dir, "apps")), os.Remove(filepath.Join(w.dir, "web/kustomization.yaml"))))
	w.delete(synced(""))
	w.write("other/a.yaml", configMap("a", ""))
	neighbour := "\n---\n" + application("other", "")
	w.fixes(w.write("root.yaml", synced("selfHeal: true")+neighbour), synced("selfHeal: true")+respects+ignoresReplicas+neighbour)

	w.fixes(w.write("given.yaml", synced("")), synced("")+respects+ignoresReplicas, "web", "--application=given.yaml")
}

func TestSuggestionEditsTheOverlay(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	w.autoscaledWeb("deployer")
	w.write("base/web.yaml", deployment("web", "web:1", 2))
	w.write("base/kustomization.yaml", "resources: [web.yaml]")
	h.changed(w, w.write("k8s/kustomization.yaml", "resources:\n- ../base\n"), 1, 2)
	w.action(h, "pull_request").exits(1)
	equal(t, "the suggestions", len(h.suggestions), 1)
	contains(t, w.json(h.suggestions), `k8s/kustomization.yaml`, `suggestion\n- ../base\npatches:\n`)
}
