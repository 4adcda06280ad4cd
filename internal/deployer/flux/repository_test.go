package flux

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

type files map[string]string

func (f files) open(t *testing.T) *render.Repository {
	t.Helper()
	top := t.TempDir()
	for name, text := range f {
		if err := os.MkdirAll(filepath.Join(top, filepath.Dir(name)), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(filepath.Join(top, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	repository, err := render.Options{Dir: top, Cache: &render.Cache{}}.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	return repository
}

func deploying(name, folder string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system}, " +
		"spec: {path: " + folder + ", sourceRef: {kind: GitRepository, name: flux-system}}}\n"
}

func TestRoots(t *testing.T) {
	const (
		plain   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
		release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}"
	)
	apps := deploying("apps", "./apps")
	two := files{"clusters/prod/apps.yaml": apps, "clusters/dev/more/apps.yaml": apps, "apps/a.yaml": deploying("a", "./a"), "a/a.yaml": plain}
	for name, test := range map[string]struct {
		files
		under, want string
	}{
		"a bootstrap":            {files{"live/flux-system/gotk-sync.yaml": deploying("flux-system", "./live"), "live/a.yaml": plain, "old/apps.yaml": apps}, ".", "live old"},
		"its empty placeholder":  {files{"a/live/flux-system/gotk-sync.yaml": "# flux bootstrap fills this", "examples/apps.yaml": apps}, ".", "a/live"},
		"the operator":           {files{"setup/flux.yaml": "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux}, spec: {sync: {path: k8s/root}}}", "k8s/root/a.yaml": plain}, ".", "k8s/root"},
		"folders of clusters":    {two, ".", "clusters/dev clusters/prod"},
		"their parent, named":    {two, "clusters", "clusters/dev clusters/prod"},
		"one of them, named":     {two, "clusters/prod", "clusters/prod"},
		"a unit's folder, named": {two, "a", ""},
		"overlays of one base":   {files{"base/kustomization.yaml": "resources: [apps.yaml]", "base/apps.yaml": apps, "eu/kustomization.yaml": "resources: [../base]", "us/kustomization.yaml": "resources: [../base]"}, ".", "eu us"},
		"only releases":          {files{"releases/a.yaml": release, "releases/more/b.yaml": release}, ".", "releases"},
		"ignored and hidden":     {files{".sourceignore": "old/", "old/apps.yaml": apps, ".archive/apps.yaml": apps, "chart/templates/apps.yaml": apps, "root/apps.yaml": apps}, ".", "root"},
		"no Flux":                {files{"k8s/a.yaml": plain}, ".", ""},
	} {
		if got := strings.Join(Follower{}.Roots(test.open(t), test.under), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhatSourceControllerPacks(t *testing.T) {
	library := files{"base/c.yaml": "", "other.yaml": ""}.open(t).Tree
	include := sourcev1.GitRepositoryInclude{FromPath: "./base", ToPath: "a/lib"}
	for name, test := range map[string]struct {
		files
		spec sourcev1.GitRepositorySpec
		want string
	}{
		"the defaults":           {files{"a.yaml": "", ".sops.yaml": "", ".github/ci.yaml": "", "logo.png": "", ".gitignore": ""}, sourcev1.GitRepositorySpec{}, "a.yaml"},
		"a pattern ends them":    {files{"a.yaml": "", "b.yaml": "", "logo.png": "", ".gitignore": ""}, sourcev1.GitRepositorySpec{Ignore: new("b.yaml")}, "a.yaml logo.png"},
		"a nested file":          {files{"x.yaml": "", "a/x.yaml": "", "a/y.yaml": "", "a/.sourceignore": "\ufeff*\r\n!y.yaml\r\n"}, sourcev1.GitRepositorySpec{}, "a/y.yaml x.yaml"},
		"the spec has last word": {files{".sourceignore": "/*", "a/a.yaml": "", "b.yaml": ""}, sourcev1.GitRepositorySpec{Ignore: new("!/a")}, "a/a.yaml"},
		"a sparse checkout":      {files{"a/a.yaml": "", "ab/b.yaml": ""}, sourcev1.GitRepositorySpec{SparseCheckout: []string{"./a"}}, "a/a.yaml"},
		"an include":             {files{"a/a.yaml": ""}, sourcev1.GitRepositorySpec{Include: []sourcev1.GitRepositoryInclude{include}}, "a/a.yaml a/lib/c.yaml"},
	} {
		if got := strings.Join(packed(test.open(t).Tree, []*render.Tree{library}, test.spec).Under("."), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhatAGeneratorCopies(t *testing.T) {
	tree := files{"apps/a.yaml": "", "apps/base/b.yaml": "", "apps/README.md": "", "c.yaml": ""}.open(t).Tree
	for want, step := range map[string]copyStep{
		"README.md a.yaml base/b.yaml": {From: "@repo/apps/**", To: "@artifact/"},
		"in/a.yaml in/base/b.yaml":     {From: "@repo/apps/**", To: "@artifact/in/", Exclude: []string{"*.md"}},
		"in/base/b.yaml":               {From: "@repo/apps/base/", To: "@artifact/in/"},
		"in/c.yaml":                    {From: "@repo/c.yaml", To: "@artifact/in/"},
		"renamed.yaml":                 {From: "@repo/c.yaml", To: "@artifact/renamed.yaml"},
		"apps/a.yaml":                  {From: "@repo/apps/*.yaml", To: "@artifact/"},
	} {
		if got := strings.Join(render.NewTree(copied([]*render.Tree{tree}, []copyStep{step})).Under("."), " "); got != want {
			t.Errorf("%+v: got %q, want %q", step, got, want)
		}
	}
}

func TestWhichReferencesAMergeMoves(t *testing.T) {
	for _, test := range []struct {
		branches  []string
		reference sourcev1.GitRepositoryRef
		want      string
	}{
		{[]string{"main"}, sourcev1.GitRepositoryRef{Branch: "main"}, ""},
		{[]string{"main"}, sourcev1.GitRepositoryRef{Name: "refs/heads/main", Tag: "v1"}, ""},
		{[]string{"main"}, sourcev1.GitRepositoryRef{Branch: "prod"}, "prod"},
		{[]string{"main"}, sourcev1.GitRepositoryRef{Branch: "main", Commit: "abc"}, "abc"},
		{[]string{"main"}, sourcev1.GitRepositoryRef{Branch: "main", SemVer: "1.x"}, "1.x"},
		{nil, sourcev1.GitRepositoryRef{Branch: "prod"}, ""},
		{nil, sourcev1.GitRepositoryRef{Name: "refs/tags/v1"}, "refs/tags/v1"},
	} {
		p := &planner{repository: &render.Repository{Branches: test.branches}}
		if got := p.pinOf(bootstrapSource, &test.reference); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
