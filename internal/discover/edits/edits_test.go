package edits

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

type files map[string]string

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, all ...files) string {
	t.Helper()
	folder := t.TempDir()
	for _, each := range all {
		for name, text := range each {
			path := filepath.Join(folder, name)
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return folder
}

func open(t *testing.T, folder string) *render.Repository {
	t.Helper()
	repository, err := render.Options{Dir: folder, Cache: &render.Cache{}}.OpenWorkingDir()
	must(t, err)
	return repository
}

// track makes the folder a checkout whose index has the names, and the submodules at their commits.
func track(t *testing.T, folder string, names []string, submodules map[string]string) {
	t.Helper()
	repository, err := git.PlainInit(folder, false)
	must(t, err)
	index, err := repository.Storer.Index()
	must(t, err)
	for _, name := range names {
		index.Add(name).Mode = filemode.Regular
	}
	for name, commit := range submodules {
		entry := index.Add(name)
		entry.Mode, entry.Hash = filemode.Submodule, plumbing.NewHash(commit)
	}
	must(t, repository.Storer.SetIndex(index))
}

func TestBetweenFindsEachEdit(t *testing.T) {
	base := files{"same.yaml": "a: 1\n", "crlf.yaml": "a: 1\n", "altered.yaml": "a: 1\n", "deleted.yaml": "a: 1\n", "main.go": "1"}
	head := files{"same.yaml": "a: 1\n", "crlf.yaml": "a: 1\r\n", "altered.yaml": "a: 2\n", "added.yaml": "a: 1\n", "main.go": "2"}
	change := Between(open(t, folderOf(t, head)), open(t, folderOf(t, base)), nil)

	got := seq.Map(change.Edits, func(edit Edit) Edit {
		return Edit{Name: edit.Name, IsAdded: edit.IsAdded, IsDeleted: edit.IsDeleted}
	})
	want := []Edit{{Name: "added.yaml", IsAdded: true}, {Name: "altered.yaml"}, {Name: "deleted.yaml", IsDeleted: true}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRoles(t *testing.T) {
	base := files{
		"apps/web.yaml":                configMap,
		"apps/kustomization.yaml":      "resources: [web.yaml]\nconfigMapGenerator: [{name: nginx, files: [nginx.conf, ../shared/motd]}]\n",
		"apps/nginx.conf":              "worker_processes 1;\n",
		"apps/README.md":               "# Apps\n",
		"chart/Chart.yaml":             "name: web\nversion: 1.0.0\n",
		"chart/templates/boards.yaml":  `{{ (.Files.Glob "boards/*").AsConfig }}`,
		"chart/templates/_helpers.tpl": "",
		"chart/boards/load.json":       "{}",
		"chart/prod.yaml":              "replicas: 3\n",
		"chart/ci/full-values.yaml":    "replicas: 3\n",
		"chart/README.md":              "# Chart\n",
		"chart/OWNERS":                 "approvers: []\n",
		"chart/artifacthub-repo.yml":   "owners: []\n",
		"chart/logo.svg":               "<svg/>",
		"envs/values-prod.yaml":        "replicas: 3\n",
		"helmfile.yaml.gotmpl":         "releases: []\n",
		"lib/web.libsonnet":            "{}",
		"skaffold.yaml":                "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: web}\n",
		"mkdocs.yml":                   "site_name: Web\n",
		"shared/motd":                  "Hello\n",
		"sets/teams.yaml": configMap + "generators: [{git: {files: [{path: teams/*/config.json}]}}]\ninclude: '*.yml'\n" +
			"valueFiles: ['$values/stages/{{ .stage }}.yaml']\n",
		"teams/search/config.json": "{}",
		"stages/prod.yaml":         "replicas: 3\n",
		"package.json":             "{}",
	}
	want := map[string]Role{
		"apps/web.yaml": Source, "apps/kustomization.yaml": Source, "apps/nginx.conf": Source, "lib/web.libsonnet": Source,
		"chart/Chart.yaml": Source, "chart/templates/boards.yaml": Source, "chart/templates/_helpers.tpl": Source,
		"chart/boards/load.json": Source, "shared/motd": Source, "sets/teams.yaml": Source,
		"teams/search/config.json": Settings, "stages/prod.yaml": Settings,
		"chart/prod.yaml": Settings, "envs/values-prod.yaml": Settings, "helmfile.yaml.gotmpl": Settings,
	}
	// A file keeps its role when the edit deletes it, or leaves it unrecognisable.
	for name := range base {
		deleted := maps.Clone(base)
		delete(deleted, name)
		for how, head := range map[string]string{"deleted": folderOf(t, deleted), "garbled": folderOf(t, base, files{name: "{{{ :"})} {
			change := Between(open(t, head), open(t, folderOf(t, base)), nil)
			if len(change.Edits) != 1 {
				t.Fatalf("%s, %s: the edits are %+v", name, how, change.Edits)
			}
			if got := change.RoleOf(change.Edits[0]); got != want[name] {
				t.Errorf("%s, %s: the role is %d, want %d", name, how, got, want[name])
			}
		}
	}
}

func TestSamples(t *testing.T) {
	tree := open(t, folderOf(t, files{"envs/prod/a.yaml": "", "envs/test/a.yaml": "", "operator/test/a.yaml": ""}))
	change := Between(tree, tree, nil)
	for _, each := range []struct {
		name, below string
		want        bool
	}{
		{"apps/web.yaml", ".", false},
		{".github/workflows/deploy.yaml", ".", true},
		{".argocd/web.yaml", ".", false},
		{"examples/shop/web.yaml", ".", true},
		{"examples/shop/web.yaml", "examples/shop", false},
		{"operator/test/a.yaml", ".", true},
		{"src/__tests__/values.yaml", ".", true},
		{"chart/values.example.yaml", ".", true},
		{"envs/test/a.yaml", ".", false},
	} {
		if got := change.IsSample(each.name, each.below); got != each.want {
			t.Errorf("%+v: got %t", each, got)
		}
	}
}

func TestAFileThatGitLacksIsStrayOnlyInANewPlace(t *testing.T) {
	base := files{"apps/web.yaml": configMap}
	head := folderOf(t, base, files{"apps/new.yaml": configMap, "team/new.yaml": configMap, "out/all.yaml": configMap, "state.yaml": configMap})
	track(t, head, []string{"apps/web.yaml", "team/new.yaml"}, nil)
	change := Between(open(t, head), open(t, folderOf(t, base)), nil)

	stray := seq.Map(seq.Where(change.Edits, change.IsStray), func(edit Edit) string { return edit.Name })
	if want := []string{"out/all.yaml", "state.yaml"}; !slices.Equal(stray, want) {
		t.Errorf("stray are %v, want %v", stray, want)
	}
	if !change.IsGenerated("out") || change.IsGenerated("apps") || change.IsGenerated("team") {
		t.Error("only out is generated")
	}
}

func TestSubmodulesGoByTheirCommits(t *testing.T) {
	const first, second = "1111111111111111111111111111111111111111", "2222222222222222222222222222222222222222"
	modules := files{".gitmodules": "[submodule \"a\"]\npath = moved\nurl = ../a\n[submodule \"b\"]\npath = pinned\nurl = ../b\n"}
	head := folderOf(t, modules)
	track(t, head, []string{".gitmodules"}, map[string]string{"moved": second, "pinned": first})
	base := open(t, folderOf(t, modules))

	known := Between(open(t, head), base, map[string]string{"moved": first, "pinned": first}).Submodules
	if len(known) != 1 || known[0].Name != "moved" || !known[0].IsMoved {
		t.Errorf("got %+v, want the moved one", known)
	}
	unknown := Between(open(t, head), base, nil).Submodules
	if len(unknown) != 2 || unknown[0].IsMoved {
		t.Errorf("with no record of the base, got %+v, want both in doubt", unknown)
	}
}

func TestTheDigestCoversOnlyWhatDeploys(t *testing.T) {
	tree := files{"apps/web.yaml": configMap}
	digestWith := func(more files) string { return Digest(open(t, folderOf(t, tree, more))) }
	if digestWith(nil) != digestWith(files{"report.json": `{"schemaVersion": 1}`, "README.md": "# Apps"}) {
		t.Error("a report or a README changes the digest")
	}
	if digestWith(nil) == digestWith(files{"apps/web.yaml": configMap + "data: {a: b}\n"}) {
		t.Error("an edited manifest leaves the digest as it was")
	}
}
