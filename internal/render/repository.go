package render

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Repository is the checkout that a change is made in, as one commit has it.
type Repository struct {
	Options
	*Tree
	// Top is the canonical folder of the Tree, and Checkout the one that has the history.
	Top, Checkout string
	// Remotes are the repository's addresses, and Branches those that the change may be merged into.
	// Both are empty without a Git history.
	Remotes, Branches []string
	// Replacements are the values of --source.
	Replacements map[string]string
	// Plugins are those that the config file declares.
	Plugins []model.Plugin

	folders sync.Map
	// utf16 has the YAML files that are saved as UTF-16, once they were looked for.
	utf16 struct {
		sync.Once
		names []string
	}
}

// UsualBranches stand in for a default branch that is not known.
var UsualBranches = []string{"main", "master"}

// TopOf is the top of the Git work tree around a path, or else the working directory.
func (o Options) TopOf(path string) string {
	if top := WorkTreeOf(o.Resolve(path)); top != "" && o.Confine(top) == nil {
		return top
	}
	return Canonical(o.Dir)
}

// FromTop spells a path as a deployer would. It is empty for one outside the repository.
func (o Options) FromTop(path string) string {
	if path == model.Stdin {
		return ""
	}
	return filepath.ToSlash(Within(o.TopOf(path), Canonical(o.Resolve(path))))
}

// Open lists the repository around a path.
func (o Options) Open(path string) (*Repository, error) {
	top := o.TopOf(path)
	tree, err := o.ReadTree(top)
	r := &Repository{Options: o, Tree: tree, Top: top, Checkout: top}
	history, openErr := git.PlainOpenWithOptions(top, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if openErr != nil {
		return r, err
	}
	remotes, _ := history.Remotes()
	r.Remotes = seq.Flat(remotes, func(remote *git.Remote) []string { return remote.Config().URLs })
	branchOf := func(name plumbing.ReferenceName) (branch []string) {
		if reference, err := history.Reference(name, false); err == nil && reference.Target() != "" {
			return []string{strings.TrimPrefix(reference.Target().Short(), "origin/")}
		}
		return nil
	}
	r.Branches = branchOf(plumbing.NewRemoteHEADReferenceName("origin"))
	if r.Branches == nil {
		r.Branches = UsualBranches
	}
	r.Branches = slices.Concat(r.Branches, branchOf(plumbing.HEAD))
	return r, err
}

// OpenWorkingDir lists only the working directory, wherever the repository's top is.
func (o Options) OpenWorkingDir() (*Repository, error) {
	tree, err := o.ReadTree(Canonical(o.Dir))
	return &Repository{Options: o, Tree: tree, Top: Canonical(o.Dir)}, err
}

// Before is the same repository in a base, which is read with the given options.
func (r *Repository) Before(reading Options) (*Repository, error) {
	up, _ := filepath.Rel(Canonical(r.Dir), r.Top) // both are absolute
	before := &Repository{
		Options:      reading,
		Top:          filepath.Join(Canonical(reading.Dir), up),
		Checkout:     r.Checkout,
		Remotes:      r.Remotes,
		Branches:     r.Branches,
		Replacements: r.Replacements,
		Plugins:      r.Plugins,
	}
	if up != "." && Within(before.Top, r.Top) != "" {
		return nil, fmt.Errorf("the repository's top is above %s, which stands for the working directory; "+
			"run the check from the top", reading.Dir)
	}
	var err error
	before.Tree, err = reading.ReadTree(before.Top)
	return before, err
}

// NameOf spells a path as the repository's tree names it. It is empty for one outside.
func (r *Repository) NameOf(path string) string {
	return filepath.ToSlash(Within(r.Top, Canonical(r.Resolve(path))))
}

// Normalized makes the spellings of one address equal: over HTTPS or SSH, with or without a user or .git.
func Normalized(address string) string { return strings.ToLower(fetch.HostAndPath(address)) }

// IsAt reports whether the address is one of the repository's own.
func (r *Repository) IsAt(address string) bool {
	return address != "" && slices.Contains(seq.Map(r.Remotes, Normalized), Normalized(address))
}

// cutPrefixFold keeps the case of the rest, which may matter to a mirror.
func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return "", false
	}
	return text[len(prefix):], true
}

// Replacement is what --source puts in place of a source with this name or address: a mirror's address, a folder, or
// nothing. The address of a mirror also stands for all that lies below it.
func (r *Repository) Replacement(name, address string) (mirror string, folder *Tree, err error) {
	to, rest, longest := r.Replacements[name], "", 0
	for from, each := range r.Replacements {
		below, fits := cutPrefixFold(fetch.HostAndPath(address)+"/", fetch.HostAndPath(from)+"/")
		covers := fits && (below == "" || strings.Contains(each, "://"))
		if covers && address != "" && r.Replacements[name] == "" && len(from) > longest {
			to, rest, longest = each, strings.TrimSuffix("/"+below, "/"), len(from)
		}
	}
	if to == "" || strings.Contains(to, "://") {
		return strings.TrimSuffix(to, "/") + rest, nil, nil
	}
	first, _ := r.folders.LoadOrStore(to, sync.OnceValues(func() (*Tree, error) {
		inside := Within(r.Checkout, Canonical(to))
		if inside == "." {
			return r.Tree, nil
		} else if _, err := os.Stat(filepath.Join(r.Top, inside)); inside != "" && err == nil { // the base has its own
			return r.ReadTree(filepath.Join(r.Top, inside))
		}
		return r.ReadTree(to)
	}))
	folder, err = first.(func() (*Tree, error))()
	return "", folder, err
}

// Shown spells a name of the tree as reports do.
func (r *Repository) Shown(name string) string {
	relative, _ := filepath.Rel(Canonical(r.Dir), filepath.Join(r.Top, name)) // both are absolute
	return filepath.ToSlash(relative)
}

// Objects decodes a file, and passes over whatever is no object.
func (r *Repository) Objects(name, text string) []model.Object {
	file, _ := r.File(name)
	documents, _ := r.Cache.decode(text)
	source := api.Source{File: cmp.Or(file.Shown, name)}
	objects := seq.Flat(documents, func(each decoded) []model.Object { return each.objects(source) })
	return seq.Where(objects, func(object model.Object) bool { return object.Problem == nil })
}

// Entries lists the files and folders that a kustomization file is made of.
func (r *Repository) Entries(name string) (entries []string) {
	text, _ := r.Text(name)
	documents, _ := r.Cache.decode(text)
	for _, each := range documents {
		content, _ := each.value.(map[string]any)
		for _, key := range []string{"resources", "bases", "components"} {
			listed, _ := content[key].([]any)
			for _, entry := range listed {
				entries = append(entries, Clean(filepath.Dir(name)+"/"+fmt.Sprint(entry)))
			}
		}
	}
	return entries
}

// Outermost gives, for a file, the kustomization files that include it and that no other includes.
// For a file that nothing includes, it gives the file itself.
func (r *Repository) Outermost() func(name string) []string {
	includers := map[string][]string{}
	for _, name := range seq.Where(r.Under("."), IsKustomization) {
		for _, entry := range r.Entries(name) {
			entry = cmp.Or(r.KustomizationIn(entry), entry)
			includers[entry] = append(includers[entry], name)
		}
	}
	return func(name string) (tops []string) {
		seen := map[string]bool{name: true}
		for waiting := []string{name}; len(waiting) > 0; waiting = waiting[1:] {
			if len(includers[waiting[0]]) == 0 {
				tops = append(tops, waiting[0])
			}
			unseen := seq.Where(includers[waiting[0]], func(includer string) bool { return !seen[includer] })
			for _, includer := range unseen {
				seen[includer] = true
				waiting = append(waiting, includer)
			}
		}
		if tops == nil { // they include each other
			return []string{name}
		}
		return seq.Set(tops)
	}
}
