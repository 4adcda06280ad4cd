package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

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
			says: "the kustomization overlays/prod", config: "  - name: prod\n    cluster: none", checks: "[staging staging-web]",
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
			w.run("init").exits(0).says(each.says, "Rendered ", "Wrote .ssa-preflight.yaml", "init --connect")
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
	w.write(".ssa-preflight.yaml", strings.ReplaceAll(w.read(".ssa-preflight.yaml"), "\n", "\r\n"))
	w.run("init", "--force", "--action=shop/preflight@v1").exits(0).says(".ssa-preflight.yaml is up to date", "Wrote "+workflowPath)
	contains(t, w.read(workflowPath), "uses: shop/preflight/setup@v1\n")

	w.ok(os.Mkdir(filepath.Join(w.dir, ".git"), 0o755))
	w.dir = filepath.Join(w.dir, "k8s")
	w.run("init").exits(2).says("run init there")
}

func TestInitConnects(t *testing.T) {
	t.Parallel()
	need(t, "actionlint", "1.", "-version")
	s := ownServer(t)
	connect := func(w *world, name string) outcome {
		w.write("k8s/web.yaml", configMap("a", ""))
		w.run("init").exits(0)
		lacks(t, w.read(workflowPath), "secrets.")
		config, err := clientcmd.LoadFromFile(w.kubeconfig)
		w.ok(err)
		current := config.Contexts[config.CurrentContext]
		config.Clusters[name], current.Cluster = config.Clusters[current.Cluster], name
		w.ok(clientcmd.WriteToFile(*config, w.kubeconfig))
		ran := w.run("init", "--connect").exits(0).says("Wrote "+workflowPath, "rbac --broad", "dependabot")
		w.exec("", "actionlint", workflowPath).exits(0)
		return ran
	}
	for name, signIn := range map[string]string{
		"arn:aws:eks:eu-west-1:123:cluster/shop": "aws eks update-kubeconfig --name shop", "gke_acme_europe-west1_shop": "cluster_name: shop",
	} {
		w := worldOn(t, s)
		lacks(t, connect(w, name).stdout, "dry-run", "token\"")
		contains(t, w.read(workflowPath), signIn, "id-token: write")
	}

	w := worldOn(t, s)
	w.apply("platform", "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: "+
		"[{name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: 'https://127.0.0.1:1'}}]}")
	steps := connect(w, "own").says("1 admission webhook, such as guard.example.com").stdout
	lacks(t, w.read(workflowPath), "id-token")
	w.followsSteps(steps)
}

// followsSteps runs the printed commands that make the identity and its secret, and then checks with that secret.
func (w *world) followsSteps(steps string) {
	need(w.T, "kubectl", "Client Version", "version", "--client")
	_, steps, _ = strings.Cut(steps, "\n2. ")
	commands := seq.Where(strings.Split(steps, "\n\n"), regexp.MustCompile(`^   (ssa-preflight|echo) `).MatchString)
	w.write("bin/gh", "#!/bin/sh\ncat >\"$3.$5\"\n")
	w.ok(errors.Join(os.Chmod(w.dir+"/bin/gh", 0o755), os.Symlink(binary, w.dir+"/bin/ssa-preflight")))
	w.env = append(w.env, "PATH="+w.dir+"/bin:"+os.Getenv("PATH"))
	// No controller runs here, so the test fills the token in as one would.
	const fill = `kubectl patch -n default secret/ssa-preflight-token -p "{\"stringData\": {\"token\": \"$(kubectl create token -n default ssa-preflight)\"}}"`
	w.exec("", "bash", "-eo", "pipefail", "-c", strings.Replace(strings.Join(commands, "\n"), "kubectl wait", fill+"\nkubectl wait", 1)).exits(0)

	saved := w.read("STAGING_KUBECONFIG.actions")
	equal(w.T, "Dependabot's secret", w.read("STAGING_KUBECONFIG.dependabot"), saved)
	lacks(w.T, saved, "\n")
	w.kubeconfig = filepath.Join(w.dir, "STAGING_KUBECONFIG.actions")
	w.eventually("the roles", func() bool { return w.exec("", "kubectl", "create", "--dry-run=server", "-f", "k8s").code == 0 })
	w.check().exits(0).says(`"cluster": "live"`)
	w.exec("", "kubectl", "create", "-f", "k8s").exits(1)
}

func TestAMissingOrExpiredCredentialNamesItsCause(t *testing.T) {
	w := newWorld(t)
	w.write("k8s/web.yaml", configMap("a", ""))
	expired := rest.AnonymousClientConfig(w.server.config)
	expired.BearerToken = "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 1700000000}`)) + ".c2ln"
	w.kubeconfig = w.kubeconfigFor(expired)
	w.run("check", "k8s").exits(2).says("expired", "2023-11-14")

	w.kubeconfig = ""
	w.action(w.newHub(), "pull_request", "GITHUB_ACTOR=dependabot[bot]").exits(2).says("--app dependabot")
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
