// Package edits compares a checkout with its base, and says which of the edited files can deploy something.
// It renders nothing: it is the proof that no edit has gone past the units unseen.
package edits

import (
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Change is the files in which a checkout differs from its base.
type Change struct {
	head, base *side
	// Edits leaves out the files that no deployer could read,
	// such as source code outside every chart and kustomization.
	Edits []Edit
	// Submodules are those that are not checked out, and that point at another commit than in the base, or may.
	Submodules []Submodule
}

// Edit is a file that a change adds, alters or deletes.
type Edit struct {
	// Name is the file's in the tree. File is the base's if the change deletes it.
	Name string
	model.File
	IsAdded, IsDeleted bool
}

// side is the change's tree or the base's.
type side struct {
	*render.Repository
	index gitIndex
	// listed and patterns are worked out once, and only if an edit needs them.
	listed   func() map[string]bool
	patterns func() []string
}

func newSide(repository *render.Repository) *side {
	s := &side{Repository: repository, index: readIndex(repository.Top)}
	s.listed = sync.OnceValue(s.listedByKustomizations)
	s.patterns = sync.OnceValue(s.settingsPatterns)
	return s
}

// Between compares two trees. baseSubmodules stands in for the index of a base that has none, and may be nil.
func Between(head, base *render.Repository, baseSubmodules map[string]string) *Change {
	c := &Change{head: newSide(head), base: newSide(base)}
	if baseSubmodules != nil {
		c.base.index.submodules = baseSubmodules
	}
	c.Submodules = c.movedSubmodules()
	inHead := seq.Where(head.Under("."), c.head.mayBeRead)
	inBase := seq.Where(base.Under("."), c.base.mayBeRead)
	names := seq.Set(slices.Concat(inHead, inBase))
	found := make([]Edit, len(names))
	seq.Parallel(names, runtime.GOMAXPROCS(0), func(index int, name string) { found[index] = c.compare(name) })
	c.Edits = seq.Where(found, func(edit Edit) bool { return edit.Name != "" })
	return c
}

// compare gives the zero Edit for a file that is as it was.
func (c *Change) compare(name string) Edit {
	now, exists := c.head.File(name)
	then, existed := c.base.File(name)
	switch {
	case c.isInPinnedSubmodule(name), c.head.index.sparse[name]:
		return Edit{}
	case c.head.HasFetched(name), !exists && c.base.HasFetched(name):
		return Edit{}
	case !exists:
		return Edit{Name: name, File: then, IsDeleted: true}
	case existed && c.head.content(name) == c.base.content(name):
		return Edit{}
	}
	return Edit{Name: name, File: now, IsAdded: !existed}
}

// content has the line ends that Git stores, since a checkout may convert them and an archive does not.
func (s *side) content(name string) string {
	text, err := s.Bytes(name)
	if err != nil {
		return err.Error() // which has the file's path, and so differs between the sides
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

var sourceExtensions = []string{".yaml", ".yml", ".json", ".jsonnet", ".libsonnet", ".gotmpl"}

// mayBeRead does not open the file. A chart or a kustomization may read any file below it, and a kustomization
// any that it lists.
func (s *side) mayBeRead(name string) bool {
	if slices.Contains(sourceExtensions, strings.ToLower(path.Ext(name))) {
		return true
	}
	for folder := path.Dir(name); ; folder = path.Dir(folder) {
		if s.KustomizationIn(folder) != "" || s.isChart(folder) {
			return true
		}
		if folder == "." {
			return !render.IsProse(name) && s.listed()[name]
		}
	}
}

func (s *side) isChart(folder string) bool {
	_, exists := s.File(path.Join(folder, "Chart.yaml"))
	return exists
}

// IsStray reports whether an added file is no part of the change, such as one that an earlier step has written.
// Git does not track it, and it is not in a folder that the repository already has.
func (c *Change) IsStray(edit Edit) bool {
	folder := path.Dir(edit.Name)
	return edit.IsAdded && !c.head.index.tracked[edit.Name] && (folder == "." || !c.base.IsFolder(folder))
}

// HasIndex reports whether Git says which files the change has.
func (c *Change) HasIndex() bool { return len(c.head.index.tracked) > 0 }

// IsGenerated reports whether a file or a folder exists, and Git tracks nothing of it.
func (c *Change) IsGenerated(name string) bool {
	names := append([]string{name}, c.head.Under(name)...)
	isKnown := func(name string) bool {
		_, existed := c.base.File(name)
		return existed || c.head.index.tracked[name]
	}
	return c.HasIndex() && len(c.head.FilesUnder(name)) > 0 && !slices.ContainsFunc(names, isKnown)
}

// NameOf spells a path as the tree names it. It is empty for one outside.
func (c *Change) NameOf(path string) string { return c.head.NameOf(path) }
