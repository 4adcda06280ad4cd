package atmos

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// world has only what a component asks for.
type world struct {
	deployer.World
	repository *render.Repository
}

func (w world) Repository() *render.Repository     { return w.repository }
func (world) Purpose() (checking deployer.Purpose) { return checking }

func project(t *testing.T) *render.Repository {
	t.Helper()
	t.Chdir(t.TempDir())
	configMap := func(name string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n")}
	}
	err := os.CopyFS(".", fstest.MapFS{
		"components/helm/web/Chart.yaml":       {Data: []byte("apiVersion: v2\nname: web\nversion: 1.0.0\n")},
		"components/helm/web/values.yaml":      {Data: []byte("name: chart")},
		"components/helm/web/stack.yaml":       {Data: []byte("name: file")},
		"components/helm/web/templates/a.yaml": configMap("{{ .Release.Name }}-{{ .Values.name }}"),
		"components/kubernetes/web/a.yaml":     configMap("a"),
		"components/kubernetes/web/deep/b.yml": configMap("b"),
		"components/kubernetes/web/README.md":  {Data: []byte("No manifest.")},
	})
	repository, openErr := render.Options{Cache: &render.Cache{}}.OpenWorkingDir()
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	return repository
}

func list(t *testing.T, repository *render.Repository, stack, stacks string) ([]deployer.Standalone, error) {
	t.Helper()
	output, err := yaml.YAMLToJSON([]byte(stacks))
	if err != nil {
		t.Fatal(err)
	}
	return Program{Stack: stack}.List(repository, string(output))
}

func TestList(t *testing.T) {
	const two = "{dev: {components: {helm: {a: {}}}}, prod: {components: {kubernetes: {b: {}}}}}"
	repository := project(t)
	for _, test := range []struct{ stack, stacks, want string }{
		{"prod", two, "[prod/b in components/kubernetes/b]"},
		{"", two, "it has the stacks dev and prod"},
		{"test", two, "it has the stacks dev and prod"},
		{"", "{}", "it has no stack"},
		{"", "dev: {components: {helm: {a: {chart: 1}}}}", "chart has the wrong type"},
		{"", "dev: {components: {helm: {a: {metadata: {type: abstract}}, b: {metadata: {enabled: false}}}, terraform: {c: {}}}}", "[]"},
		{"", "dev: {components: {helm: {a: {metadata: {component: web}}}}}", "[dev/a in components/helm/web]"},
		{"", "dev: {components: {helm: {a: {component_info: {component_path: charts/a}}}}}", "[dev/a in charts/a]"},
	} {
		listed, err := list(t, repository, test.stack, test.stacks)
		got := fmt.Sprint(seq.Map(listed, func(each deployer.Standalone) string {
			return each.Manifest.GetNamespace() + "/" + each.Manifest.GetName() + " in " + each.Name
		}))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.stacks, got, test.want)
		}
	}
}

func follow(t *testing.T, kind, settings string) (deployer.Rendered, *message.Problem) {
	t.Helper()
	repository := project(t)
	listed, err := list(t, repository, "", fmt.Sprintf("dev: {components: {%s: {web: {%s}}}}", kind, settings))
	if err != nil {
		t.Fatal(err)
	}
	plan := followers[kind].Follow(t.Context(), world{repository: repository}, listed[0].Object)
	if plan.Problem != nil {
		return deployer.Rendered{}, plan.Problem
	}
	rendered := plan.Render(t.Context(), fetch.New(t.TempDir(), true, nil))
	return rendered, rendered.Problem
}

func TestWhatAComponentDeploys(t *testing.T) {
	const inline = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
	for _, test := range []struct{ kind, settings, want string }{
		{"helm", "chart: .", "[web-chart default]"}, // an install creates its namespace
		{"helm", "chart: ., create_namespace: false", "[web-chart]"},
		{"helm", "chart: ., name: front, namespace: shop, values_files: [stack.yaml]", "[front-file shop]"},
		{"helm", "chart: ., values_files: [stack.yaml], values: {name: inline}", "[web-inline default]"},
		{"helm", "chart: ., values_files: [absent.yaml]", "a problem"},
		{"helm", "chart: ., component_info: {component_path: ../outside}", "a problem"},
		{"kubernetes", "", "[a b]"},
		{"kubernetes", "paths: [deep]", "[b]"},
		{"kubernetes", "paths: [absent.yaml]", "a problem"},
		{"kubernetes", fmt.Sprintf("manifests: ["+inline+", '"+inline+"']", "object", "text"), "[object text]"},
		{"kubernetes", "provision: {default: repo, targets: {repo: {kind: git}}}", "[]"},
	} {
		rendered, problem := follow(t, test.kind, test.settings)
		got := fmt.Sprint(seq.Map(model.Manifests(rendered.Preview), (*unstructured.Unstructured).GetName))
		if problem != nil {
			got = "a problem"
		}
		if got != test.want {
			t.Errorf("%s {%s}: got %s, want %s: %v", test.kind, test.settings, got, test.want, problem)
		}
	}
}

func TestAPhaseOverridesTheRelease(t *testing.T) {
	for release, want := range map[string]string{
		"": "install {auto false}, upgrade {auto false}",
		"server_side_apply: true, install: {server_side_apply: false}": "install {false false}, upgrade {true false}",
		"force_conflicts: true, upgrade: {force_conflicts: false}":     "install {auto true}, upgrade {auto false}",
	} {
		rendered, problem := follow(t, "helm", "chart: ., release: {"+release+"}")
		if problem != nil {
			t.Fatal(problem)
		}
		if got := fmt.Sprintf("install %v, upgrade %v", *rendered.Spec.Install, rendered.Spec.Apply); got != want {
			t.Errorf("%s: got %s, want %s", release, got, want)
		}
	}
}
