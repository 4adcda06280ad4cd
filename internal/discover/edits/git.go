package edits

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// gitIndex is what Git knows of a folder, by the names below it. It is zero for a folder that is no checkout.
type gitIndex struct {
	// sparse are the tracked files that a sparse checkout leaves out.
	tracked, sparse map[string]bool
	// hashes are those of the tracked files' content.
	hashes map[string]plumbing.Hash
	// submodules has the commit that each points at.
	submodules map[string]string
}

func readIndex(folder string) gitIndex {
	top := render.WorkTreeOf(folder)
	if top == "" {
		return gitIndex{}
	}
	repository, err := git.PlainOpenWithOptions(top, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return gitIndex{}
	}
	index, err := repository.Storer.Index()
	if err != nil {
		return gitIndex{}
	}
	found := gitIndex{
		tracked: map[string]bool{}, sparse: map[string]bool{},
		hashes: map[string]plumbing.Hash{}, submodules: map[string]string{},
	}
	for _, entry := range index.Entries {
		name := filepath.ToSlash(render.Within(folder, filepath.Join(top, entry.Name)))
		if name == "" {
			continue
		}
		found.tracked[name], found.sparse[name], found.hashes[name] = true, entry.SkipWorktree, entry.Hash
		if entry.Mode == filemode.Submodule {
			found.submodules[name] = entry.Hash.String()
		}
	}
	if len(found.tracked) == 0 {
		return gitIndex{}
	}
	return found
}

// Submodule is a folder whose files are in another repository.
type Submodule struct {
	Name, Shown string
	// IsMoved is false when Git's record of one of the sides is not at hand, so that it is not known.
	IsMoved bool
	// IsFetched is set when its files were fetched, so that the units which read them show what has changed.
	IsFetched bool
}

// SubmodulesOf gives the commit of each submodule of a checkout, by its path.
func SubmodulesOf(repository *render.Repository) map[string]string {
	if _, hasAny := repository.File(".gitmodules"); !hasAny {
		return nil
	}
	return readIndex(repository.Top).submodules
}

func (s *side) submoduleNames() []string {
	names := slices.Collect(maps.Keys(s.index.submodules))
	modules := config.NewModules()
	if text, err := s.Text(".gitmodules"); err == nil && modules.Unmarshal([]byte(text)) == nil {
		for _, module := range modules.Submodules {
			names = append(names, render.Clean(module.Path))
		}
	}
	return names
}

func (c *Change) movedSubmodules() (moved []Submodule) {
	now, then := c.head.index.submodules, c.base.index.submodules
	isKnown := now != nil && then != nil
	for _, name := range seq.Set(slices.Concat(c.head.submoduleNames(), c.base.submoduleNames())) {
		// The files of one that is checked out are compared like any others.
		if (isKnown && now[name] == then[name]) || (c.head.IsFolder(name) && !c.head.HasFetched(name)) {
			continue
		}
		isFetched := c.head.HasFetched(name) || (isKnown && now[name] == "" && c.base.HasFetched(name))
		moved = append(moved, Submodule{Name: name, Shown: c.head.Shown(name), IsMoved: isKnown, IsFetched: isFetched})
	}
	return moved
}

// isInPinnedSubmodule is true below a submodule that has not moved, which only one side may have checked out.
func (c *Change) isInPinnedSubmodule(name string) bool {
	for folder, commit := range c.head.index.submodules {
		if c.base.index.submodules[folder] == commit && strings.HasPrefix(name, folder+"/") {
			return true
		}
	}
	return false
}

// SubmodulesOnlyInHead shows those that hold one of the files, and that the base has but has not checked out.
func (c *Change) SubmodulesOnlyInHead(files sets.Set[string]) []string {
	isAmong := func(file model.File) bool { return files.Has(file.Path) }
	return seq.Pick(c.base.submoduleNames(), func(name string) (string, bool) {
		return c.head.Shown(name), !c.base.IsFolder(name) && slices.ContainsFunc(c.head.FilesUnder(name), isAmong)
	})
}
