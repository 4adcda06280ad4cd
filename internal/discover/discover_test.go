package discover

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestSecretInput(t *testing.T) {
	withSpec := func(spec map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	}
	valuesFrom := func(kind string) *unstructured.Unstructured {
		return withSpec(map[string]any{"valuesFrom": []any{map[string]any{"kind": kind, "name": "values"}}})
	}
	deployedWith := func(key, value string) func(*model.Unit) {
		return func(u *model.Unit) { u.Release.Record = &model.ReleaseRecord{Values: map[string]any{key: value}} }
	}
	for name, test := range map[string]struct {
		change func(*model.Unit)
		want   bool
	}{
		"plain manifests":             {func(*model.Unit) {}, false},
		"values from a ConfigMap":     {func(u *model.Unit) { u.Resource = valuesFrom("ConfigMap") }, false},
		"values from a Secret":        {func(u *model.Unit) { u.Resource = valuesFrom("Secret") }, true},
		"a lookup of a Secret":        {func(u *model.Unit) { u.UsedSecret = true }, true},
		"an encrypted object":         {func(u *model.Unit) { u.Objects = []model.Object{{}, {Encrypted: true}} }, true},
		"a credential in a variable":  {func(u *model.Unit) { u.MaskedVariables = map[string]string{"TOKEN": "x"} }, true},
		"one that the change removes": {func(u *model.Unit) { u.Base.HasSecretInput = true }, true},
		"a release with a tag":        {deployedWith("tag", "stable"), false},
		"a release with a password":   {deployedWith("password", "correct-horse-battery"), true},
	} {
		u := &model.Unit{Base: &model.Unit{}}
		test.change(u)
		markSecretInput(u)
		if u.HasSecretInput != test.want || u.Base.HasSecretInput != test.want {
			t.Errorf("%s: got %t, and %t for the base", name, u.HasSecretInput, u.Base.HasSecretInput)
		}
	}
}

func TestANamedDeclaration(t *testing.T) {
	const application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\nspec: {}\n---\n"
	const other = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\n"
	t.Chdir(t.TempDir())
	files := fstest.MapFS{"one.yaml": {Data: []byte(other + application)}, "two.yaml": {Data: []byte(application + application)}}
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ application, kustomization, want string }{
		{"one.yaml", "", "Application /web, live false"},
		{"argocd/web", "", "Application argocd/web, live true"},
		{"", "flux-system/apps", "Kustomization flux-system/apps, live true"},
		{"apps/absent.yaml", "", "cannot read the Application"},
		{"two.yaml", "", "holds 2 objects"},
		{"", "one.yaml", "holds 0 objects"},
		{"one.yaml", "one.yaml", "keep the one"},
	} {
		// A listing asks no cluster, so a live declaration comes back with a problem.
		search, root := &Search{}, Root{Reading: render.Options{Cache: &render.Cache{}}}
		search.Purpose, root.Application, root.Kustomization = deployer.Listing, test.application, test.kustomization
		declared, err := search.declarationOf(t.Context(), root)
		got := fmt.Sprint(err)
		if err == nil {
			key := kube.KeyOf(declared.Manifest)
			got = fmt.Sprintf("%s %s/%s, live %t", key.Kind, key.Namespace, key.Name, declared.Problem.Is(message.NoCluster))
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%q %q: got %q, want %q", test.application, test.kustomization, got, test.want)
		}
	}
}

// program stands for helmfile or Atmos.
type program struct {
	deployer.Lister
	words []string
}

func (p program) Command() []string { return p.words }
func (program) OutputFlag() string  { return "program-output" }

func TestAProgramGetsNoCredentialAndQuotesNone(t *testing.T) {
	t.Setenv("INPUT_KUBECONFIG", "credential")
	t.Setenv("GITHUB_TOKEN", "credential")
	t.Setenv("STAGE", "staging")
	run := func(words ...string) (string, error) {
		return Listing{Lister: program{words: words}}.run(t.Context(), t.TempDir())
	}
	if got, err := run("sh", "-c", "echo $INPUT_KUBECONFIG$GITHUB_TOKEN$STAGE"); got != "staging\n" {
		t.Errorf("got %q and %v", got, err)
	}
	if got, err := run("sh", "-c", "echo $STAGE; echo $STAGE >&2; exit 1"); err == nil || strings.Contains(got+err.Error(), "staging") {
		t.Errorf("one that fails: got %q and %v", got, err)
	}
	if _, err := run("a-program-that-is-not-installed"); !strings.Contains(fmt.Sprint(err), "--program-output") {
		t.Errorf("one that is missing: got %v", err)
	}
}

func TestSelectsNone(t *testing.T) {
	omitted := Found{Spec: model.Spec{Origin: &model.Origin{Omitted: true}}}
	if err := (&Search{}).SelectsNone([]Found{omitted, {}}); err != nil {
		t.Errorf("with one that is selected: %v", err)
	}
	if err := (&Search{}).SelectsNone([]Found{omitted}); err == nil {
		t.Error("a run that checks nothing is no error")
	}
}
