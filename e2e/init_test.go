package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const workflowPath = ".github/workflows/ssa-preflight.yml"

func TestInit(t *testing.T) {
	t.Parallel()
	need(t, "actionlint", "1.", "-version")
	c := newController(t, "kubectl", false, append([]string{"argoproj.io/v1alpha1/Application/applications"}, fluxKinds...)...)
	web := deployment("web", "web:1", 2)
	for name, each := range map[string]struct {
		files map[string]string
		// says is part of what init prints, config part of its file, and checks each target and object of the first check.
		says, config, checks string
	}{
		"plain files": {
			files: map[string]string{
				"deploy/k8s/web.yaml": web, "extra.yaml": configMap("extra", ""), "examples/a.yaml": "{apiVersion: v1, kind: Nonsense}", "compose.yaml": "services: {}",
				"deploy.sh": "# kubectl apply -f deploy\nkubectl apply --server-side --field-manager=ci \\\n  -f deploy/k8s/",
			},
			says: "2 manifest files in deploy and extra.yaml", config: "fieldManager: ci\n", checks: "[manifests web manifests extra]",
		},
		"overlays": {
			files: map[string]string{
				"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web, "part/kustomization.yaml": "kind: Component",
				"overlays/prod/kustomization.yaml": "{namePrefix: prod-, resources: [../../base]}", "overlays/staging/kustomization.yaml": "{namePrefix: staging-, resources: [../../base]}",
			},
			says: "Only staging is checked", config: "  # - name: prod\n  #   cluster: prod\n", checks: "[staging staging-web]",
		},
		"a chart": {
			files: map[string]string{
				"charts/web/Chart.yaml":       "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: common, version: 1.0.0, repository: 'file://../common'}]}",
				"charts/web/templates/a.yaml": configMap("{{ .Values.name }}", ""), "charts/web/values-dev.yaml": "name: dev", "charts/web/values-prod.yaml": "name: prod",
				"charts/common/Chart.yaml": "{apiVersion: v2, name: common, version: 1.0.0}",
			},
			says: "Give the target web-dev the release", checks: "[web-dev dev]",
		},
		"a chart with its pipeline": {
			files: map[string]string{
				"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "chart/templates/a.yaml": configMap("{{ .Release.Name }}-{{ .Values.a }}{{ .Values.b }}", ""),
				"live.yaml": "a: no", "qa.yaml": "a: one",
				".github/workflows/deploy.yml": `jobs: {deploy: {steps: [{working-directory: chart, run: "helm upgrade --install --no-hooks shop . -n $NS --timeout 5m
  -f ../${{ inputs.stage }}.yaml --set-string 'b=two' --set tag=${{ github.sha }}"}]}}`,
			},
			says: "The deploy of shop-qa has more under set,", config: "    noHooks: true\n", checks: "[shop-qa shop-onetwo]",
		},
		"Flux": {
			files: map[string]string{"clusters/prod/apps.yaml": app("web", ""), "web/web.yaml": web},
			says:  "a Flux repository, deployed from clusters/prod", config: "is found and followed", checks: "[Kustomization/flux-system/flux-system web Kustomization/$NS/web web]",
		},
		"Argo CD": {
			files: map[string]string{"apps/web.yaml": application("web", ""), "web/web.yaml": web},
			says:  "1 declaration for Argo CD, such as in apps/web.yaml", config: "is found and followed", checks: "[Application/$NS/web web]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldOn(t, c.server)
			for name, text := range each.files {
				w.write(name, text)
			}
			w.run("init").exits(0).says(each.says, "Wrote .ssa-preflight.yaml", "rbac --broad")
			contains(t, w.read(".ssa-preflight.yaml"), each.config)
			lacks(t, w.read(".ssa-preflight.yaml")+w.read(workflowPath), "failOn", "fail-on")
			w.exec("", "actionlint", workflowPath).exits(0)
			checked := seq.Map(w.check("--cluster=mirror").exits(0).result().Objects, func(o api.ObjectResult) string { return o.Target + " " + o.Name })
			equal(t, "what is checked", fmt.Sprint(checked), w.expand(each.checks))
		})
	}
}

func TestInitOverwritesNothingUnasked(t *testing.T) {
	w := newWorld(t)
	w.run("init").exits(2).says("found no manifest")
	w.write("k8s/web.yaml", configMap("a", ""))
	w.write(workflowPath, "mine")
	w.run("init").exits(0).says("Wrote .ssa-preflight.yaml", "Kept "+workflowPath)
	equal(t, "the workflow", w.read(workflowPath), "mine")
	w.run("init", "--force", "--action=shop/preflight@v1").exits(0).says(".ssa-preflight.yaml is up to date", "Wrote "+workflowPath)
	contains(t, w.read(workflowPath), "uses: shop/preflight@v1\n")

	w.ok(os.Mkdir(filepath.Join(w.dir, ".git"), 0o755))
	w.dir = filepath.Join(w.dir, "k8s")
	w.run("init").exits(2).says("run init there")
}

func TestBroadRoleLasts(t *testing.T) {
	w := newWorld(t)
	w.apply("platform", secret("other", "stringData: {a: b}"), crd("Widget", ""), custom("Widget", "one", ""))
	w.write("k8s/today.yaml", configMap("a", ""), secret("own", ""))
	printed := w.run("rbac", "k8s", "--broad").exits(0).says("every object but Secrets", w.expand("the values of 1 Secret: $NS/own"), "It can write nothing").stdout
	lacks(t, printed, "- patch", "- create", "pods/", "nodes/", "apiGroups:\n  - '*'")
	admin := w.kubeconfig
	become := func(account string, flags ...string) {
		w.kubeconfig = admin
		w.kubeconfig = w.kubeconfigFor(w.become(account, append(flags, "k8s/today.yaml")...))
	}
	w.write("k8s/tomorrow.yaml", deployment("web", "web:1", 1), custom("Widget", "one", ""), "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {ports: [{port: 80}]}}")
	become("least", "--cluster=mirror")
	w.check("k8s", "--cluster=mirror", "--deployer=kubectl").exits(2)
	become("broad", "--broad")
	w.eventually("the role", func() bool { return w.check("k8s", "--cluster=mirror", "--deployer=kubectl").code == 0 })
	w.write("k8s/secret.yaml", secret("other", ""))
	w.check("k8s", "--cluster=mirror", "--deployer=kubectl").exits(2).says("forbidden")
	become("trusted", "--broad", "--all-secrets")
	w.eventually("the role", func() bool { return w.check("k8s", "--cluster=mirror", "--deployer=kubectl").code == 0 })
}

func TestRolesOfTwoDeploysDoNotCollide(t *testing.T) {
	w := newWorld(t)
	w.write("a/a.yaml", configMap("a", ""))
	w.write("b/b.yaml", deployment("web", "web:1", 1))
	names := func(arguments ...string) (names string) {
		for _, role := range w.decode(w.run(append([]string{"rbac", "--cluster=mirror"}, arguments...)...).exits(0).stdout)[1:] {
			names += role.GetName() + " "
		}
		return names
	}
	first := names("a")
	lacks(t, names("b"), strings.Fields(first)...)
	w.write("a/more.yaml", secret("a", ""))
	equal(t, "the names in a second run", names("./a/"), first)
	equal(t, "the names under one --name", names("a", "--name=shop"), names("b", "--name=shop"))
}
