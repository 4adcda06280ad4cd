package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

type gitGenerator struct {
	RepoURL         string            `json:"repoURL"`
	Revision        string            `json:"revision"`
	Directories     []pathRule        `json:"directories"`
	Files           []pathRule        `json:"files"`
	PathParamPrefix string            `json:"pathParamPrefix"`
	Values          map[string]string `json:"values"`
}

type pathRule struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// chosen keeps the names that a rule includes and none excludes.
func chosen(names []string, rules []pathRule, compile func(pattern string) func(name string) bool) []string {
	fit := func(exclude bool) func(string) bool {
		tests := seq.Pick(rules, func(rule pathRule) (func(string) bool, bool) {
			return compile(rule.Path), rule.Exclude == exclude
		})
		return func(name string) bool {
			return slices.ContainsFunc(tests, func(test func(string) bool) bool { return test(name) })
		}
	}
	return slices.DeleteFunc(seq.Where(names, fit(false)), fit(true))
}

func foldersIn(tree *render.Tree) []string {
	folders := map[string]bool{}
	for _, name := range tree.Under(".") {
		for folder := path.Dir(name); folder != "." && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(folders)), render.IsHidden)
}

func asFolderPattern(pattern string) func(string) bool {
	return func(name string) bool { fits, _ := path.Match(pattern, name); return fits }
}

// asPathspec matches as `git ls-files` does:
// a `*` crosses slashes, braces are text, and a folder stands for all below it.
func asPathspec(pattern string) func(string) bool {
	pattern = path.Clean(pattern)
	unslashed := strings.NewReplacer("/", "\x00", "[!", "[^").Replace
	return func(name string) bool {
		fits, _ := path.Match(unslashed(pattern), unslashed(name))
		return fits || pattern == "." || strings.HasPrefix(name+"/", pattern+"/")
	}
}

// fromGit runs a Git generator, over folders or over files.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/generators/git.go
func (g *generation) fromGit(ctx context.Context, git *gitGenerator) (all []parameters, err error) {
	if len(git.Directories)+len(git.Files) == 0 {
		return nil, errors.New("a git generator needs directories or files")
	}
	tree, err := g.open(ctx, git.RepoURL, git.Revision)
	if err != nil {
		return nil, err
	}
	add := func(each parameters, folder, file string) {
		maps.Copy(each, g.pathParameters(git.PathParamPrefix, folder, file))
		filled, failed := g.withValues(each, git.Values)
		all = append(all, filled)
		err = cmp.Or(err, failed)
	}
	if len(git.Directories) > 0 {
		for _, folder := range chosen(foldersIn(tree), git.Directories, asFolderPattern) {
			add(parameters{}, folder, "")
		}
		return all, err
	}
	tree = tree.WithLinks(false)
	for _, name := range chosen(tree.Under("."), git.Files, asPathspec) {
		file, _ := tree.File(name)
		g.read = append(g.read, file)
		text, unread := tree.Text(name)
		one, notOne := readYAML[parameters](text)
		sets := []parameters{one}
		if notOne != nil {
			sets, notOne = readYAML[[]parameters](text)
		}
		if cmp.Or(unread, notOne) != nil {
			return nil, fmt.Errorf("%s is neither a map nor a list of maps", name)
		}
		for _, each := range sets {
			if !g.isGo() || each == nil {
				each = flat(each)
			}
			add(each, path.Dir(name), path.Base(name))
		}
	}
	return all, err
}

func (g *generation) pathParameters(prefix, folder, file string) parameters {
	about := parameters{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		about["filename"], about["filenameNormalized"] = file, normalize(file)
	}
	if g.isGo() {
		about["path"], about["segments"] = folder, strings.Split(folder, "/")
		if prefix != "" {
			return parameters{prefix: parameters{"path": about}}
		}
		return parameters{"path": about}
	}
	name := strings.TrimPrefix(prefix+".path", ".")
	all := flat(parameters{name: about})
	all[name] = folder
	for index, segment := range strings.Split(folder, "/") {
		all[fmt.Sprintf("%s[%d]", name, index)] = segment
	}
	return all
}
