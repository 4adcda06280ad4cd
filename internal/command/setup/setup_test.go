package setup

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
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
		"overlays, of which the safest is checked": {
			map[string]string{
				"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest,
				"overlays/prod/kustomization.yaml":    "resources: [../../base]",
				"overlays/staging/kustomization.yaml": "resources: [../../base]",
			},
			"[{name: staging, paths: [overlays/staging]}]",
		},
		"a chart with values for each environment, and a library": {
			map[string]string{
				"web/Chart.yaml": chart, "web/values-prod.yaml": "", "web/values-dev.yaml": "",
				"common/Chart.yaml": chart + "type: library\n",
			},
			"[{name: web-dev, paths: [web], deployer: helm, values: [web/values-dev.yaml]}]",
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
		"helmfile.yaml deep/helmfile.yaml atmos.yaml": " --helmfile helmfile.yaml",
		"prod/helmfile.yaml staging/helmfile.yaml":    " --helmfile staging/helmfile.yaml",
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
		if err := yaml.UnmarshalStrict([]byte(proposal.Workflow("example/action@v1")), &workflow); err != nil {
			t.Errorf("%s: the workflow: %v", files, err)
		}
	}
}

func TestNothingToDeployIsAnError(t *testing.T) {
	if proposal, err := propose(t, map[string]string{"settings.yaml": "a: b", "testdata/a.yaml": manifest}); err == nil {
		t.Errorf("it has found %q", proposal.Found)
	}
}
