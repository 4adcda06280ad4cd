package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func helmRelease(name, spec string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: " + name + ", namespace: $NS}\nspec:\n  interval: 1h\n  " + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

func fluxSource(kind, name, spec string) string {
	return "{apiVersion: " + fluxSources + ", kind: " + kind + ", metadata: {name: " + name + ", namespace: $NS}, spec: {" + spec + "}}\n"
}

func fromIndex(version string) string {
	return "chart: {spec: {chart: web, version: '" + version + "', sourceRef: {kind: HelmRepository, name: charts}}}"
}

// unitDigest is the digest of the objects of the unit with the name.
func (o outcome) unitDigest(kind, name string) string {
	o.Helper()
	return digest(seq.Where(o.result().Objects, func(object api.ObjectResult) bool {
		return strings.Contains(object.Target, kind+"/") && strings.HasSuffix(object.Target, "/"+name)
	}))
}

func (o outcome) release(name string, want ...string) outcome {
	o.Helper()
	equal(o.T, "the release "+name, o.unitDigest("HelmRelease", name), strings.Join(want, "\n"))
	return o
}

// edits gives the line that the first open conflict of an object points at.
func (w *world) edits(ran outcome, name string) string {
	w.Helper()
	object := seq.First(ran.result().Objects, func(o api.ObjectResult) bool { return o.Name == name && o.Status == api.StatusConflict })
	if len(object.Conflicts) == 0 || object.Conflicts[0].Line == 0 {
		return object.File
	}
	return object.File + ": " + strings.TrimSpace(strings.Split(w.read(object.File), "\n")[object.Conflicts[0].Line-1])
}

func TestCharts(t *testing.T) {
	t.Parallel()
	c := newController(t, "helm-controller", true, fluxKinds...)
	if c.real {
		worldOn(t, c.server).background("helm-controller", fluxFlags...)
	}
	tests := map[string]func(*world){
		"a range picks the highest stable version": testRanges, "an upgrade overwrites a hot-fix": testUpgrade, "a chart in this repository": testGitChart,
		"values from a Secret": testSecretValues, "credentials": testCredentials, "hosts": testHosts, "settings": testReleaseSettings,
		"an account": testReleaseAccount, "what applies a release again": testReapplied, "a release among other units": testReleaseAmongOthers,
		"as the real controller deploys it": func(w *world) { testRealRelease(w, c.real) },
	}
	if maps.Copy(tests, releaseFixes(c.real)); c.real {
		tests["an audit finds its record"] = testAuditOfHelmRelease
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(checkoutOn(t, c.server)) })
	}
}

func testRanges(w *world) {
	h := w.newHost()
	for _, version := range []string{"1.2.0", "1.10.0", "1.11.0-rc.1", "2.0.0"} {
		w.pushWeb(h, version)
	}
	w.apply("someone", configMap("about", "version: other"))
	for source, reference := range map[string]string{
		fluxSource("HelmRepository", "charts", "url: '"+h.URL+"'"):                                           fromIndex("1.x"),
		fluxSource("HelmRepository", "charts", "type: oci, url: 'oci://"+h.address()+"/charts'"):             fromIndex(">=1.0.0 <2.0.0"),
		fluxSource("OCIRepository", "web", "url: 'oci://"+h.address()+"/charts/web', ref: {semver: '^1.0'}"): "chartRef: {kind: OCIRepository, name: web}",
	} {
		w.write("apps/web.yaml", source, helmRelease("web", reference))
		cache := "--cache-dir=" + w.TempDir()
		w.check(cache, "--offline").exits(2).release("web", "HelmRelease web unchecked source-unavailable").says("not in the cache")
		equal(w.T, "the requests while offline", h.asked(), "")
		first := w.check(cache, h.allowed()).exits(1).says(`"proposed": "1.10.0`)
		h.asked()
		equal(w.T, "the second run", w.check(cache, "--offline").exits(1).stdout, first.stdout)
		equal(w.T, "the requests of the second run", h.asked(), "")
	}
}

func testUpgrade(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	write := func(folder, motto, tag string) {
		w.write(folder+"/apps/sources.yaml", fluxSource("HelmRepository", "charts", "url: '"+h.URL+"'"), fluxSource("HelmRepository", "gone", "url: '"+h.URL+"/gone'"))
		w.write(folder+"/apps/other.yaml", helmRelease("other", strings.Replace(fromIndex("*"), "charts", "gone", 1)))
		w.write(folder+"/apps/web.yaml", helmRelease("web", fromIndex("1.0.0")+"\nvalues:\n  motto: "+motto+"\n  image:\n    name: web\n    tag: '"+tag+"'\n  port: "+tag))
	}
	w.apply("helm-controller", deployment("web", "web:1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	write("../main", "old", "1")
	write(".", "old", "1")
	w.run("check", "--base=../main", h.allowed()).exits(0).says("no manifest changed", "3 not touched by this change")
	equal(w.T, "the requests for no change", h.asked(), "")

	// The Deployment renders as before, but only an upgrade applies it again.
	overwritten := "- " + imageField + " kubectl-set overwrites force proven"
	write(".", "new", "1")
	w.check("--base=../main", h.allowed()).exits(1).release("web", "ConfigMap about created", "Deployment web conflict", overwritten+" existing").
		release("other", "HelmRelease other skipped same-as-base")
	lacks(w.T, h.asked(), "/gone")
	write(".", "old", "7")
	equal(w.T, "the line", w.edits(w.check("--base=../main", h.allowed()).exits(1), "web"), "apps/web.yaml: tag: '7'")

	// A chart that cannot be had takes no other with it, and never passes because the base's cannot be had either.
	w.check(h.allowed()).exits(1).release("other", "HelmRelease other unchecked source-unavailable").release("web", "ConfigMap about created", "Deployment web conflict", overwritten)
	write(".", "old", "1")
	w.write("apps/other.yaml", w.read("apps/other.yaml")+"  values: {a: b}\n")
	w.check("--base=../main", h.allowed()).exits(2).says("404")
}

func testGitChart(w *world) {
	write := func(folder, version, strategy string) {
		w.webChart(folder+"/charts/web", version)
		w.write(folder+"/charts/web/prod.yaml", "replicas: 4\n")
		w.write(folder+"/apps/web.yaml", helmRelease("web", "chart: {spec: {chart: ./charts/web, valuesFiles: [charts/web/values.yaml, charts/web/prod.yaml], "+
			"reconcileStrategy: "+strategy+", sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}"))
	}
	w.apply("helm-controller", deployment("web", "web:1", 4))
	w.scale("kubectl", "web", 9)
	edited := func(version, strategy string) outcome {
		write("../main", "1.0.0", strategy)
		write(".", version, strategy)
		w.write("charts/web/templates/new.yaml", configMap("new", ""))
		return w.check("--base=../main")
	}
	edited("1.0.0", "ChartVersion").exits(0).release("web", "HelmRelease web skipped same-as-base").says("deploys nothing, since its version stays `1.0.0`", `"changed": true`)
	w.run("check", "--base=../main").exits(0).says("1 skipped")
	contains(w.T, edited("1.0.0", "Revision").exits(1).unitDigest("HelmRelease", "web"), "ConfigMap new created")
	equal(w.T, "the line", w.edits(edited("1.0.1", "ChartVersion").exits(1), "web"), "charts/web/prod.yaml: replicas: 4")
}

func inThisRepository(chartSettings string) string {
	return "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}, " + chartSettings + "}}\n"
}

func testReapplied(w *world) {
	w.webChart("charts/web", "1.0.0")
	w.apply("helm-controller", deployment("web", "web:1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	const upgraded, watched = "values: {motto: new}\n", "driftDetection: {mode: enabled}\n"
	const exempt = "commonMetadata: {annotations: {helm.toolkit.fluxcd.io/driftDetection: disabled}}\n"
	ignoring := func(paths string) string {
		return "driftDetection: {mode: enabled, ignore: [{paths: [" + paths + "]}]}\n"
	}
	const image = "/spec/template/spec/containers/0/image"
	for name, test := range map[string]struct {
		before, after string
		exit          int
	}{
		"an upgrade of what is put back anyway": {watched, watched + upgraded, 0},
		"an upgrade of an ignored field":        {ignoring(image), ignoring(image) + upgraded, 1},
		"an upgrade of an exempt object":        {watched + exempt, watched + exempt + upgraded, 1},
		"detection is turned on":                {"", watched, 1},
		"it is turned on, but not for this":     {"", ignoring(image), 0},
		"it is turned on, but not for that":     {exempt, watched + exempt, 0},
		"it is turned off":                      {watched, "", 0},
		"a rule goes":                           {ignoring(image), watched, 1},
		"a rule grows":                          {ignoring("/a"), ignoring("/a, /b"), 0},
	} {
		w.write("apps/web.yaml", helmRelease("web", inThisRepository("")+test.before))
		base := w.commit()
		w.write("apps/web.yaml", helmRelease("web", inThisRepository("")+test.after))
		equal(w.T, name, w.check(base).code, test.exit)
	}
	w.write("apps/web.yaml", helmRelease("web", inThisRepository("")))
	base := w.commit()
	w.write("apps/web.yaml", strings.Replace(w.read("apps/web.yaml"), "name: web,", "name: web, annotations: {reconcile.fluxcd.io/forceAt: now},", 1))
	w.check(base).exits(1)
	w.write("apps/web.yaml", helmRelease("web", inThisRepository("reconcileStrategy: Revision")))
	w.check(w.commit()).exits(1).says("every merge upgrades it")
}

func testReleaseAmongOthers(w *world) {
	w.webChart("charts/web", "1.0.0")
	w.write("charts/web/templates/more.yaml", custom("Widget", "one", "size: 1"), configMap("vars", "COUNT: '{{ .Values.count }}'"), secret("made", "stringData: {PIN: '{{ randAlpha 9 }}'}"))
	w.apply("kustomize-controller", crd("Widget", "size: {type: integer}"))
	write := func(count, limit string) {
		w.write("clusters/prod/apps.yaml", app("a", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"), app("b", "postBuild: {substituteFrom: [{kind: Secret, name: made}]}"),
			crd("Widget", "size: {type: integer"+limit+"}"), helmRelease("web", inThisRepository("")+"values: {count: "+count+"}"))
	}
	w.write("a/a.yaml", strings.Replace(deployment("a", "a:1", 2), "replicas: 2", "replicas: ${COUNT}", 1))
	w.write("b/b.yaml", configMap("b", "pin: '${PIN}'"))
	write("1", "")
	w.check().exits(2).deploys("a", "Deployment a created").deploys("b", "ConfigMap b unchecked value-unknown")
	base := w.commit()
	write("-5", "")
	w.check(base).exits(1).deploys("a", "Deployment a rejected invalid").deploys("b", "ConfigMap b skipped same-as-base")

	w.write("clusters/prod/remote.yaml", fluxSource("HelmRepository", "charts", "url: https://charts.example.com"), helmRelease("remote", fromIndex("1.0.0")))
	write("1", "")
	w.commit()
	write("1", ", minimum: 2")
	contains(w.T, w.check(base, "--offline").exits(1).says("Its chart is not in the cache").unitDigest("HelmRelease", "web"), "Widget one rejected invalid")
	write("1", "")
	w.write("clusters/prod/scaler.yaml", "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS}, "+
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}")
	w.check(base, "--offline", "--fail-on=autoscaled").exits(1)
}

func testSecretValues(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	w.apply("someone", configMap("about", "login: b2xkLXBhc3N3b3Jk, motto: theirs"))
	w.write("apps/web.yaml", fluxSource("HelmRepository", "charts", "url: '"+h.URL+"'"),
		helmRelease("web", fromIndex("1.0.0")+"\nvaluesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: login, valuesKey: pin, targetPath: password}]"))
	w.write("apps/values.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: $NS}\ndata:\n  values.yaml: |\n    motto: ours\n")
	w.check(h.allowed()).exits(2).release("web", "HelmRelease web unchecked value-unknown").says(w.expand("`Secret $NS/login`"))

	// The value is too short to be recognised, and the chart encodes it.
	w.apply("vault", secret("login", "stringData: {pin: x7q}"))
	ran := w.check(h.allowed()).exits(1).says(`"valueState": "redacted"`)
	lacks(w.T, ran.stdout, "x7q", "eDdx", "b2xkLXBhc3N3b3Jk")
	w.force("helm-controller", configMap("about", "login: eDdx"))
	equal(w.T, "the line", w.edits(w.check(h.allowed()), "about"), "apps/values.yaml: motto: ours")

	w.run("snapshot", h.allowed(), "-o", "../state.json").exits(0)
	lacks(w.T, w.read("../state.json"), "x7q", "eDdx")
	w.check("--state=../state.json", "--offline").exits(2).says("a snapshot holds without its values")

	w.webChart("charts/web", "1.0.0")
	w.write("apps/web.yaml", helmRelease("web", "chart: {spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}"+
		"\nvaluesFrom: [{kind: Secret, name: login, valuesKey: pin, targetPath: password}]"))
	unknown := func(field string) outcome {
		w.write("charts/web/templates/about.yaml", configMap("about", "pin: '{{ .Values.password }}'")+"\n"+field+": 1\n")
		return w.check().exits(1)
	}
	unknown("dtaa").says(".dtaa: field not declared")
	lacks(w.T, unknown("{{ .Values.password }}").stdout, "x7q")
}

func testCredentials(w *world) {
	h, mirror := w.newHost(), w.newHost()
	w.pushWeb(h, "1.0.0")
	w.pushWeb(mirror, "1.0.0")
	h.password = "correct-horse"
	h.put("/web-1.0.0.tgz", []byte(mirror.URL+"/web-1.0.0.tgz"))
	w.write("apps/web.yaml", fluxSource("HelmRepository", "charts", "url: '"+h.URL+"'"), helmRelease("web", fromIndex("1.0.0")),
		fluxSource("OCIRepository", "web", "url: 'oci://"+h.address()+"/charts/web', ref: {tag: 1.0.0}"), helmRelease("oci", "chartRef: {kind: OCIRepository, name: web}"))
	w.check(h.allowed(), mirror.allowed()).exits(2).says("sign in first with helm repo add", "docker login")

	w.write("../docker/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "ci", "password": "correct-horse"}}}`, h.address()))
	w.write("../repositories.yaml", fmt.Sprintf("repositories: [{name: charts, url: %q, username: ci, password: correct-horse}]", h.URL))
	w.env = []string{"DOCKER_CONFIG=../docker", "HELM_REPOSITORY_CONFIG=../repositories.yaml"}
	w.check(h.allowed()).exits(2).says("--allow-host " + mirror.address())
	equal(w.T, "the requests after a redirect that is refused", mirror.asked(), "")
	lacks(w.T, w.check(h.allowed(), mirror.allowed(), "--fail-on=unchecked").exits(0).stdout, "correct-horse")
	equal(w.T, "the requests after a redirect", mirror.asked(), "/web-1.0.0.tgz ")
}

func testHosts(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	release := helmRelease("web", fromIndex("1.0.0"))
	for address, reason := range map[string]string{h.URL: "plain HTTP", "https://" + h.address(): "loopback", "oci://" + h.address() + "/charts": "loopback"} {
		w.write("apps/web.yaml", fluxSource("HelmRepository", "charts", "url: '"+address+"'"+map[bool]string{true: ", type: oci"}[strings.HasPrefix(address, "oci")]), release)
		w.check().exits(2).says(reason, "--allow-host")
	}
	equal(w.T, "the requests", h.asked(), "")
	w.write(".ssa-preflight.yaml", "version: 1\nallowHost: ['"+h.address()+"']")
	w.check().exits(2).says(`"allowHost" is unknown`)

	w.write(".ssa-preflight.yaml", "version: 1")
	w.write("apps/web.yaml", fluxSource("HelmRepository", "charts", "url: https://charts.example.com"), release)
	w.check("--source=https://charts.example.com="+h.URL, h.allowed()).exits(0).says("about")
	w.check("--source=HelmRepository/$NS/charts=../upstream", "--offline").exits(0).says("about")
}

func testReleaseSettings(w *world) {
	noGolden(w.T, "the hint for an unknown kind names the CRDs that other subtests have made")
	w.webChart("web", "1.0.0")
	w.write("web/crds/widget.yaml", crd("Widget", "size: {type: integer}"))
	w.write("web/templates/hook.yaml", batchJob("a", "helm.sh/hook: pre-install"))
	with := func(settings string) outcome {
		w.write("apps/web.yaml", helmRelease("web", "chart: {spec: {chart: web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}\n"+settings))
		return w.check()
	}
	with("").exits(0)
	// Flux applies the HelmRelease only together with the Widget, whose CRD the release would bring.
	w.write("apps/widget.yaml", custom("Widget", "one, namespace: $NS", "size: 1"))
	contains(w.T, with("").exits(1).unitDigest("Kustomization", "flux-system"), "Widget one rejected unknown-kind")
	w.ok(os.Remove(filepath.Join(w.dir, "apps/widget.yaml")))
	with("install: {crds: Skip, disableHooks: true}").says("skips `crds/`", "runs no hooks")
	with("targetNamespace: new-$NS").exits(1).says("namespace-missing")
	with("targetNamespace: new-$NS\ninstall: {createNamespace: true}").exits(0).says(w.expand(`"release": "new-$NS-web"`))
	with("postRenderers: [{kustomize: {patches: [{patch: 'no patch'}]}}]").exits(1).says("post-renderers fail")
	with("values: {replicas: 2}\nsuspend: yes please").exits(1).says("spec.suspend")
	w.apply("someone", configMap("about", "other: field"))
	with("install: {disableTakeOwnership: true}").exits(1).says("not-adoptable")
}

// testRealRelease has helm-controller install, and then upgrade over a hot-fix. The test plays source-controller.
func testRealRelease(w *world, isInstalled bool) {
	if !isInstalled {
		w.Skip("only the controller can make the release's history")
	}
	h := w.newHost()
	w.webChart("../upstream", "1.0.0")
	w.write("../upstream/crds/widget.yaml", crd("Widget", "size: {type: integer}"))
	revision := "1.0.0@" + w.pushWeb(h, "1.0.0")
	name := strings.Repeat("long-", 10) + "name"
	repository := fluxSource("OCIRepository", "web", "url: 'oci://"+h.address()+"/charts/web', ref: {semver: 1.x}")
	values := strings.Replace(configMap("values", "values.yaml: '{motto: ours, replicas: 5}'"), "name: values", "name: values\n  namespace: $NS", 1)
	release := func(tag string) string {
		return helmRelease(name, "chartRef: {kind: OCIRepository, name: web}\ntargetNamespace: $NS\nstorageNamespace: kube-public\ninstall: {disableWait: true}\nupgrade: {disableWait: true}\n"+
			"valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: login, valuesKey: pin, targetPath: password}]\nvalues: {replicas: 3, image: {tag: '"+tag+"'}}\n"+
			"commonMetadata: {labels: {tier: front}}\npostRenderers:\n  - kustomize:\n      images: [{name: web, newName: mirror/web}]\n"+
			"      patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/minReadySeconds, value: 4}'}]")
	}
	w.apply("kustomize-controller", repository, values, secret("login", "stringData: {pin: x7q}"))
	w.patch("source-controller", strings.Replace(repository, "spec:", fmt.Sprintf(`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Done, message: "", observedGeneration: 2, `+
		`lastTransitionTime: "2026-01-01T00:00:00Z"}], artifact: {url: %q, path: a.tgz, digest: %q, revision: %q, lastUpdateTime: "2026-01-01T00:00:00Z"}}, spec:`,
		h.URL+"/web-1.0.0.tgz", digestOf(w.pack("../upstream", "web")), revision), 1))
	deploy := func(tag string) {
		w.force("kustomize-controller", release(tag))
		w.eventually("the release", func() bool {
			return w.get(deployment("web", "", 0)) != nil && w.value(deployment("web", "", 0), imageField) == "mirror/web:"+tag && w.value(release(tag), ".status.history[0].status") == "deployed"
		})
	}
	deploy("1")
	w.write("apps/web.yaml", repository, values, release("1"))
	clean := w.run("drift", "--format=json", h.allowed()).exits(0).says(fmt.Sprintf(`"release": %q`, w.value(release("1"), ".status.history[0].name")))
	clean.release(name, w.expand("CustomResourceDefinition widgets.$NS.example.com unchanged"), "ConfigMap about unchanged", "Deployment web unchanged")
	lacks(w.T, clean.stdout, "was not read")

	w.setImage("kubectl-set", "web", "web:hotfix")
	w.write("../main/apps/web.yaml", w.read("apps/web.yaml"))
	w.write("apps/web.yaml", repository, values, release("2"))
	w.check("--base=../main", "--offline").exits(1).says(`"proposed": "mirror/web:2"`, `"effect": "overwrites"`)
	deploy("2")
}
