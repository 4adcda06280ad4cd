package setup

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
	chart    = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
)

func propose(t *testing.T, files map[string]string) (Proposal, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.CopyFS(".", fstest.MapFS{name: {Data: []byte(text)}}); err != nil {
			t.Fatal(err)
		}
	}
	repository, err := render.Options{Cache: &render.Cache{}}.OpenWorkingDir()
	if err != nil {
		t.Fatal(err)
	}
	return Propose(t.Context(), repository)
}

func TestProposedTargets(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"manifests, and samples": {
			map[string]string{"k8s/a.yaml": manifest, "k8s/more/b.yaml": manifest, "examples/c.yaml": manifest},
			"[{name: manifests, paths: [k8s]}]",
		},
		"overlays, of which the safest is for the cluster": {
			map[string]string{
				"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest,
				"overlays/prod/kustomization.yaml":    "resources: [../../base]",
				"overlays/staging/kustomization.yaml": "resources: [../../base]",
			},
			"[{name: prod, cluster: none, paths: [overlays/prod]}, {name: staging, paths: [overlays/staging]}]",
		},
		"a chart with values for each environment, and a library": {
			map[string]string{
				"web/Chart.yaml": chart, "web/values-prod.yaml": "", "web/values-dev.yaml": "",
				"common/Chart.yaml": chart + "type: library\n",
			},
			"[{name: web-dev, paths: [web], deployer: helm, values: [web/values-dev.yaml]}," +
				"{name: web-prod, cluster: none, paths: [web], deployer: helm, values: [web/values-prod.yaml]}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			proposal, err := propose(t, test.files)
			var got, want any
			err = errors.Join(err,
				yaml.Unmarshal([]byte(proposal.Config()), &got),
				yaml.Unmarshal([]byte("{version: 1, targets: "+test.want+"}"), &want))
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v and\n%swant %s", err, proposal.Config(), test.want)
			}
		})
	}
}

func TestAPipelinesUpgradeGivesTheRelease(t *testing.T) {
	proposal, err := propose(t, map[string]string{
		"charts/web/Chart.yaml": chart, "values.yaml": "",
		"deploy.sh": "# helm upgrade old charts/web\nhelm upgrade --install front charts/web \\\n  -n shop -f values.yaml --set tag=$TAG\n",
	})
	var file struct{ Targets []map[string]any }
	if err := errors.Join(err, yaml.Unmarshal([]byte(proposal.Config()), &file)); err != nil || len(file.Targets) != 1 {
		t.Fatalf("got %v and\n%s", err, proposal.Config())
	}
	delete(file.Targets[0], "name")
	const want = `{"deployer":"helm","namespace":"shop","paths":["charts/web"],"release":"front","values":["values.yaml"]}`
	if got := fields.JSON(file.Targets[0]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if doubts := strings.Join(proposal.Doubts, " "); !strings.Contains(doubts, "only its pipeline knows") {
		t.Errorf("the variable is not among the doubts: %s", doubts)
	}
}

func TestAToolThatKnowsTheDeployGoesFirst(t *testing.T) {
	for files, want := range map[string]string{
		"helmfile.yaml deep/helmfile.yaml atmos.yaml": " --helmfile helmfile.yaml --other-helmfile deep/helmfile.yaml",
		"prod/helmfile.yaml staging/helmfile.yaml":    " --helmfile staging/helmfile.yaml --other-helmfile prod/helmfile.yaml",
		"helmfile.d/a.yaml helmfile.d/b.yaml":         " --helmfile helmfile.d",
		"atmos.yaml examples/helmfile.yaml":           " --atmos STACK",
	} {
		all := map[string]string{"web/Chart.yaml": chart}
		for name := range strings.FieldsSeq(files) {
			all[name] = ""
		}
		proposal, err := propose(t, all)
		if err != nil || proposal.Flags != want || proposal.Config() != "version: 1\n" {
			t.Errorf("%s: got %q and %v, want %q and no targets in\n%s", files, proposal.Flags, err, want, proposal.Config())
		}
		var workflow any
		if err := yaml.UnmarshalStrict([]byte(proposal.Workflow("example/action@v1", nil)), &workflow); err != nil {
			t.Errorf("%s: the workflow: %v", files, err)
		}
	}
}

func TestNothingToDeployIsAnError(t *testing.T) {
	if proposal, err := propose(t, map[string]string{"settings.yaml": "a: b", "testdata/a.yaml": manifest}); err == nil {
		t.Errorf("it has found %q", proposal.Found)
	}
}

func TestAHelmfileIsFoundByItsContent(t *testing.T) {
	const releases = "releases:\n  - name: web\n    chart: ../web\n"
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"any name":           {map[string]string{"deploy/apps.yaml": releases}, " --helmfile deploy/apps.yaml"},
		"a template":         {map[string]string{"all.yaml.gotmpl": "{{ $a := 1 }}\nhelmfiles:\n  - a.yaml\n"}, " --helmfile all.yaml.gotmpl"},
		"the safest of them": {map[string]string{"a.yaml": "environments:\r\n  prod:\r\n  staging:\r\n" + releases}, " --helmfile a.yaml --helmfile-environment staging --other-helmfile a.yaml:prod"},
		"a chart's values":   {map[string]string{"web/values.yaml": releases}, ""},
		"an object":          {map[string]string{"a.yaml": manifest + releases}, ""},
		"a list of versions": {map[string]string{"news.yaml": "releases:\n  - version: 1\n"}, ""},
		"a sample":           {map[string]string{"examples/a.yaml": releases}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			test.files["web/Chart.yaml"] = chart
			if proposal, err := propose(t, test.files); err != nil || proposal.Flags != test.want {
				t.Errorf("got %q and %v, want %q", proposal.Flags, err, test.want)
			}
		})
	}
}

func TestWhatAProjectOffersToOthersIsNoTarget(t *testing.T) {
	pod := func(image string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n    - image: " + image + ":1\n"
	}
	proposal, err := propose(t, map[string]string{
		"deploy/staging/kustomization.yaml": "resources: [a.yaml]", "deploy/staging/a.yaml": pod("shop/web"),
		"kustomize/kustomization.yaml": "resources: [a.yaml]", "kustomize/a.yaml": pod("shop/web"),
		"charts/web/Chart.yaml": chart, "charts/web/values.yaml": "image:\n  repository: shop/web\n",
		"monitoring/kustomization.yaml": "resources: [a.yaml]", "monitoring/a.yaml": pod("other/agent"),
	})
	paths := func(targets []target) string {
		return strings.Join(seq.Set(seq.Flat(targets, func(each target) []string { return each.paths })), " ")
	}
	if err != nil || paths(proposal.targets) != "deploy/staging monitoring" || paths(proposal.copies) != "charts/web kustomize" {
		t.Errorf("got %v and\n%s", err, proposal.Config())
	}
}

func TestAPluginIsProposedOnlyIfItDoesNothingElse(t *testing.T) {
	for command, want := range map[string]string{
		"kustomize build --enable-helm":                            "{name: own, kustomize: {enableHelm: true}}",
		"kustomize build --load-restrictor LoadRestrictionsNone .": "{name: own, kustomize: {loadRestrictionsNone: true}}",
		"helm template . --include-crds -f $ARGOCD_ENV_FILE":       "{name: own, helm: {includeCrds: true, values: ['$ARGOCD_ENV_FILE']}}",
		"kustomize build . | envsubst":                             "",
		"jsonnet main.jsonnet":                                     "",
	} {
		proposal, err := propose(t, map[string]string{"a.yaml": manifest, "values.yaml": "own:\n  generate:\n    args: ['" + command + "']\n"})
		repository, openErr := render.Options{Cache: &render.Cache{}}.OpenWorkingDir()
		if err := errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		proposal.ProposePlugin(repository, "own")
		if got := strings.Join(proposal.plugins, ""); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestTheKubeconfigNamesItsProvider(t *testing.T) {
	for want, entry := range map[string]cluster.Entry{
		"eks shop eu-west-1 ":        {Server: "https://a.gr7.eu-west-1.eks.amazonaws.com", Plugin: []string{"aws", "eks", "get-token", "--cluster-name", "shop"}},
		"eks shop us-east-2 ":        {Server: "https://proxy.example.com", Cluster: "arn:aws:eks:us-east-2:123:cluster/shop"},
		"eks CLUSTER us-east-2 ":     {Server: "https://a.us-east-2.eks.amazonaws.com", Plugin: []string{"aws", "--cluster-name", "$(id)"}},
		"gke shop europe-west1 acme": {Server: "https://192.0.2.1", Cluster: "gke_acme_europe-west1_shop"},
		"aks shop  acme_rg":          {Server: "https://shop.hcp.westeurope.azmk8s.io:443", User: "clusterUser_acme_rg_shop", Plugin: []string{"/bin/kubelogin"}},
		"   ":                        {Server: "https://shop.hcp.westeurope.azmk8s.io:443", User: "clusterUser_acme_shop"},
	} {
		found := providerOf(entry)
		if got := strings.Join([]string{found.Provider, found.Name, found.Location, found.Group}, " "); got != want {
			t.Errorf("%+v: got %q, want %q", entry, got, want)
		}
		if asks := len(found.Doubts) > 0; asks != strings.Contains(want, "CLUSTER") {
			t.Errorf("%+v: its doubts are %q", entry, found.Doubts)
		}
	}
}

func TestEachHelmfileAndEnvironmentIsChecked(t *testing.T) {
	const releases = "releases:\n  - name: web\n    chart: ../web\n"
	for want, files := range map[string]map[string]string{
		"clusters/b.yaml:dev clusters/b.yaml:prod": {"clusters/a.yaml": releases, "clusters/b.yaml": "environments:\n  prod:\n  dev:\n" + releases},
		"": {"helmfile.yaml": "helmfiles: [web/helmfile.yaml]", "web/helmfile.yaml": releases},
	} {
		proposal, err := propose(t, files)
		keys := regexp.MustCompile(`--other-helmfile '?([\w./:]+)`).FindAllStringSubmatch(proposal.Flags, -1)
		if got := strings.Join(seq.Map(keys, func(match []string) string { return match[1] }), " "); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
