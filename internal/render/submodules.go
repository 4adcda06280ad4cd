package render

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/config"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// GitSource is one revision of a Git repository.
type GitSource struct {
	Address string
	fetch.GitReference
	// IsOwn lets the checkout's own history answer.
	IsOwn, WithSubmodules bool
}

// maxSubmoduleDepth ends a repository that has itself as a submodule.
const maxSubmoduleDepth = 4

// FetchGit gets the files of a revision.
func (r *Repository) FetchGit(ctx context.Context, fetcher *fetch.Fetcher, source GitSource) (*Tree, *message.Problem) {
	return r.fetchGit(ctx, fetcher, source, 0)
}

func (r *Repository) fetchGit(
	ctx context.Context, fetcher *fetch.Fetcher, source GitSource, depth int,
) (*Tree, *message.Problem) {
	var artifact fetch.Artifact
	var isLocal bool
	var err error
	if source.IsOwn {
		artifact, isLocal = fetcher.Local(r.Checkout, source.GitReference)
	}
	if !isLocal {
		artifact, err = fetcher.Git(ctx, source.Address, source.GitReference)
	}
	tree, problem := Unpacked(fetcher, source.Address, artifact, err)
	if problem != nil || !source.WithSubmodules || depth >= maxSubmoduleDepth {
		return tree, problem
	}
	if source.IsOwn {
		fetcher = fetcher.ForSubmodules()
	}
	return r.withSubmodules(ctx, fetcher, tree, source.Address, artifact.Submodules, depth), nil
}

// FetchSubmodules adds the files of the submodules that are not checked out. commits has the commit of each, by its
// path. Nothing may be using the repository.
func (r *Repository) FetchSubmodules(ctx context.Context, fetcher *fetch.Fetcher, commits map[string]string) {
	if _, hasAny := r.File(".gitmodules"); !hasAny {
		return
	}
	origin := append(slices.Clone(r.Remotes), "")[0]
	r.Tree = r.withSubmodules(ctx, fetcher.ForSubmodules(), r.Tree, origin, commits, 0)
}

// submodule is a folder of a tree whose files are another repository's.
type submodule struct {
	name      string
	isFetched bool
	// problem is why the tree lacks its files, or nil.
	problem *message.Problem
}

func (r *Repository) withSubmodules(
	ctx context.Context, fetcher *fetch.Fetcher, tree *Tree, origin string, commits map[string]string, depth int,
) *Tree {
	listed := gitconfig.NewModules()
	text, err := tree.Text(".gitmodules")
	if err != nil || listed.Unmarshal([]byte(text)) != nil {
		return tree // Git checks none out either
	}
	files, submodules := maps.Clone(tree.files), []submodule{}
	for _, key := range slices.Sorted(maps.Keys(listed.Submodules)) {
		name := Clean(listed.Submodules[key].Path)
		found := submodule{name: name, isFetched: !tree.IsFolder(name) && commits[name] != ""}
		if found.isFetched {
			var inner *Tree
			address := submoduleAddress(origin, listed.Submodules[key].URL)
			inner, found.problem = r.fetchSubmodule(ctx, fetcher, address, commits[name], depth+1)
			for _, below := range inner.Under(".") {
				files[path.Join(name, below)] = model.File{Path: inner.files[below].Path}
			}
			submodules = append(submodules, seq.Map(inner.submodules, func(nested submodule) submodule {
				nested.name = path.Join(name, nested.name)
				return nested
			})...)
		}
		submodules = append(submodules, found)
	}
	whole := NewTree(files)
	whole.links, whole.submodules = tree.links, submodules
	return whole
}

// fetchSubmodule gives an empty tree with a problem.
func (r *Repository) fetchSubmodule(
	ctx context.Context, fetcher *fetch.Fetcher, address, commit string, depth int,
) (*Tree, *message.Problem) {
	mirror, tree, err := r.Replacement("", address)
	problem := FetchProblem("submodule", address, err)
	if tree == nil && problem == nil {
		source := GitSource{Address: cmp.Or(mirror, address), WithSubmodules: true}
		source.Commit = commit
		tree, problem = r.fetchGit(ctx, fetcher, source, depth)
	}
	if problem != nil {
		return NewTree(nil), message.SubmoduleNotFetched.With(message.Evidence{Because: problem.Reasons()})
	}
	return tree, nil
}

// submoduleAddress resolves an address such as ../other.git, which starts from that of the repository.
func submoduleAddress(origin, address string) string {
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return address
	}
	if !strings.Contains(origin, "://") { // as scp spells it
		origin = "ssh://" + fetch.HostAndPath(origin)
	}
	joined, _ := url.JoinPath(origin, address) // an empty address fails when it is fetched
	return joined
}

// InSubmodule reports whether a name lies in one of the tree's submodules.
func (t *Tree) InSubmodule(name string) bool {
	return slices.ContainsFunc(t.submodules, func(each submodule) bool { return Within(each.name, name) != "" })
}

// HasFetched reports whether a name lies in a submodule whose files were fetched.
func (t *Tree) HasFetched(name string) bool {
	return slices.ContainsFunc(t.submodules, func(each submodule) bool {
		return each.isFetched && each.problem == nil && Within(each.name, name) != ""
	})
}

// LackingSubmodule says why a render of the folder may lack a submodule's files, or is nil.
// With isRecursive, a folder with no kustomization is read to any depth.
func (o Options) LackingSubmodule(tree *Tree, folder string, isRecursive bool) *message.Problem {
	for _, each := range seq.Where(tree.submodules, func(each submodule) bool { return each.problem != nil }) {
		isBelow := isRecursive && tree.KustomizationIn(folder) == "" && Within(folder, each.name) != ""
		isInside := func(name string) bool { return Within(each.name, name) != "" }
		if isBelow || slices.ContainsFunc(slices.Collect(maps.Keys(o.Reach(tree, []string{folder}))), isInside) {
			return each.problem
		}
	}
	return nil
}
