package e2e

import (
	"strings"
	"testing"
)

// These tests hold that every edit which can deploy is checked, or makes the verdict Incomplete.

func TestAnEditThatNoUnitReadsIsIncomplete(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]int{
		"chart/values-prod.yaml": 2, "envs/prod.yaml": 2, "other/Chart.yaml": 2, "k8s/settings.yaml": 2,
		"README.md": 0, "chart/README.md": 0, ".github/workflows/deploy.yaml": 0, "examples/settings.yaml": 0,
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			w := checkoutOn(t, live)
			w.writeChart(nil)
			w.write("envs/staging.yaml", "tag: 1")
			w.write(".ssa-preflight.yaml", "version: 1\npaths: [chart]\nvalues: [envs/staging.yaml]")
			w.write(file, configMap("settings", ""))
			base := w.commit()
			w.write(file, configMap("settings", "a: new"))
			if code == 0 {
				equal(t, "the verdict", verdictOf(w.run("check", base).exits(0)), "Passed: no manifest changed")
			} else {
				equal(t, "the verdict", verdictOf(w.run("check", base).exits(2)), "Incomplete: `"+file+"` changed, and was not checked")
			}
		})
	}
}

func TestACommentInAnUnreadFileIsNoEdit(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.writeChart(map[string]string{"values-prod.yaml": "tag: 1"})
	base := w.commit()
	w.write("chart/values-prod.yaml", "# The release of today\ntag:   1\n")
	w.run("check", "chart", base).exits(0).says("Passed: no manifest changed")
	w.write("chart/values-prod.yaml", "tag: '1'")
	w.run("check", "chart", base).exits(2)
}

func TestAnEditThatReachesAnUncheckedEnvironmentWarns(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct{ edited, paths, other string }{
		"a base":                      {"base/a.yaml", "[staging]", "prod/kustomization.yaml"},
		"a base, with both overlays":  {"base/a.yaml", "[staging, prod]", ""},
		"one overlay":                 {"staging/b.yaml", "[staging]", ""},
		"a template":                  {"chart/templates/a.yaml", "[chart]", "chart/values-prod.yaml"},
		"a template, values far away": {"chart/templates/a.yaml", "[chart]\nvalues: [chart/values-prod.yaml, envs/staging.yaml]", "envs/prod.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := checkoutOn(t, live)
			w.writeChart(map[string]string{"templates/a.yaml": configMap("a", "a: one"), "values-prod.yaml": "tag: 2"})
			w.write("base/kustomization.yaml", "resources: [a.yaml]")
			w.write("base/a.yaml", configMap("a", "a: one"))
			for _, environment := range []string{"staging", "prod"} {
				w.write(environment+"/kustomization.yaml", "{namePrefix: "+environment+"-, resources: [../base, b.yaml]}")
				w.write(environment+"/b.yaml", configMap("b", "a: one"))
				w.write("envs/"+environment+".yaml", "tag: 3")
			}
			w.write(".ssa-preflight.yaml", "version: 1\npaths: "+each.paths)
			base := w.commit()
			w.write(each.edited, strings.Replace(w.read(each.edited), "one", "two", 1))
			line := verdictOf(w.run("check", base).exits(0))
			if each.other == "" {
				contains(t, line, "Passed: ")
			} else {
				contains(t, line, "Warning: ", "1 other environment that the edit reaches (`"+each.other+"`)")
			}
		})
	}
}

func TestAFileThatStopsAFoldersDeployIsIncomplete(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	w := checkoutOn(t, live)
	w.write("k8s/a.yaml", configMap("a", ""))
	base := w.commit()
	w.write("k8s/linter.yaml", "rules: {}")
	w.exec("", "kubectl", "apply", "-f", "k8s").exits(1)
	w.check("k8s", base, "--deployer=argocd").exits(0)
	w.wantWayToMerge(2, "k8s", base, "--deployer=kubectl")

	// A folder that has had such a file is not applied whole.
	w.commit()
	w.write("k8s/editor.yaml", "indent: 2")
	w.check("k8s", base).exits(0)
}

func TestAChartThatTurnsIntoALibraryLosesItsObjects(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	w.writeChart(map[string]string{"templates/data.yaml": claim("data", "")})
	w.helm("").exits(0)
	base := w.commit()
	w.write("chart/Chart.yaml", w.read("chart/Chart.yaml")+"type: library")
	w.check("chart", base, "--release=web").exits(1).deletes("data deleted data-loss, web deleted")
}

func TestAMovedSubmoduleIsIncomplete(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	pin := func(digit string) {
		w.git(".", "update-index --add --cacheinfo 160000,"+strings.Repeat(digit, 40)+",tenants")
	}
	w.write("k8s/a.yaml", configMap("a", ""))
	w.git(".", "init -qb main", "add .")
	pin("1")
	base := w.commit()
	w.run("check", "k8s", base).exits(0).says("Passed: no manifest changed")
	pin("2")
	contains(t, verdictOf(w.run("check", "k8s", base).exits(2)), "Incomplete", "`tenants`")
	w.wantWayToMerge(2, "k8s", base, "--deployer=kubectl")
}

func TestValuesFromFlagsAreAlwaysChecked(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	w.writeChart(map[string]string{"templates/data.yaml": "{{ if .Values.persist }}\n" + claim("data", "") + "\n{{ end }}"})
	w.helm("--set persist=true").exits(0)
	base := w.commit()
	w.check("chart", base, "--set=persist=true").exits(0)
	w.check("chart", base, "--set=persist=false").exits(1).deletes("data deleted data-loss")

	// The role that init recommends cannot read Helm's record, and the base has no flags.
	w.kubeconfig = w.kubeconfigFor(w.become("reader", "chart", "--set=persist=true", "--cluster=mirror"))
	w.check("chart", base, "--set=persist=true", "--cluster=mirror").exits(0)
	w.check("chart", base, "--set=persist=false", "--cluster=mirror").exits(2).says(w.expand("`PersistentVolumeClaim $NS/data`"))
}

// Helm keeps no test hook in the release, so one with a random name never leaves it.
func TestAChartsTestsAreNoDeletions(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.writeChart(map[string]string{"templates/test.yaml": note("probe-{{ randAlpha 5 | lower }}", "annotations: {helm.sh/hook: test}")})
	base := w.commit()
	w.write("chart/values.yaml", "tag: 2")
	equal(t, "what is left out", len(w.check("chart", base).exits(0).result().LeftOut), 0)
}

func testSecondCluster(w *world) {
	w.write("clusters/staging/apps.yaml", app("a", ""))
	w.write("clusters/prod/apps.yaml", app("b", ""))
	w.write("a/a.yaml", configMap("a", ""))
	w.write("b/b.yaml", configMap("b", ""))
	w.run("snapshot", "--output=../prod.json").exits(0)
	base := w.commit()
	w.write("a/a.yaml", configMap("a", "'not a key': a"))
	w.check(base).exits(1)
	w.check(base, "--cluster-state=prod=../prod.json").exits(1).says(`"cause": "invalid"`)
}

func testDecryptionKey(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", "decryption: {provider: sops, secretRef: {name: opens-all}}"))
	w.write("a/secrets.yaml", secret("opens-all", "stringData: {a: b}"), secret("ordinary", "stringData: {a: b}"))
	w.apply("kustomize-controller", secret("opens-all", "stringData: {a: b}"), secret("ordinary", "stringData: {a: b}"))
	w.kubeconfig = w.kubeconfigFor(w.become("reader", "--broad"))
	w.eventually("the role", func() bool { return w.check("--cluster=mirror").code == 0 })
	w.check("--cluster=mirror").deploys("a", "Secret opens-all skipped encrypted", "Secret ordinary configured")
}

// Nothing declares the root Application, so one is assumed for each environment's values.
func testAppOfAppsValues(w *world) {
	w.write("apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
	w.write("apps/values.yaml", "names: [web]")
	w.write("apps/values-prod.yaml", "names: [web]")
	w.write("apps/templates/all.yaml", "{{ range .Values.names }}\n---\n"+application("{{ . }} ", "")+"{{ end }}")
	w.write("web/a.yaml", configMap("a", ""))
	base := w.commit()
	w.write("apps/values-prod.yaml", "names: [web, absent]")
	contains(w.T, verdictOf(w.run("check", base).exits(1)), w.expand("Failed: the deploy will fail on `Application $NS/absent`"))
}

func testCleanSyncByHand(w *world) {
	w.write("apps/all.yaml", application("web", "syncPolicy: {}"), application("other", "syncPolicy: {}"))
	w.write("web/a.yaml", configMap("a", "a: one"))
	w.write("other/b.yaml", configMap("b", ""))
	w.clientSide("argocd-controller", configMap("a", "a: one"), configMap("b", ""))
	base := w.commit()
	w.write("web/a.yaml", configMap("a", "a: two"))
	equal(w.T, "the verdict", verdictOf(w.run("check", base).exits(0)), w.expand("Passed: this change updates `ConfigMap $NS/a`"))
}
