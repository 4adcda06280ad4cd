// Package render turns files, stdin, kustomizations and charts into objects that know where they are written.
package render

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Options say where to read, and how to render.
type Options struct {
	// Dir is what relative paths start from. Empty is the working directory.
	Dir   string
	Stdin io.Reader
	// Objects, if any, are what the path "-" holds, in place of Stdin.
	Objects []model.Object
	// Roots, if any, are the only folders that may be read, symlinks and kustomizations included.
	// Credentials are the files in them that may not be.
	Roots, Credentials []string
	// Exclude lists the files and folders that a search passes over, such as the state file.
	Exclude []string
	// MayBeEmpty accepts paths that match nothing, as in a base that does not have them yet.
	MayBeEmpty bool
	// Unrestricted lets a kustomization read files outside its folder, anywhere in the repository.
	Unrestricted bool
	// Reader reads the files and standard input.
	Reader Reader
	// Values, Repo and Version are Helm's flags of those names.
	Values        []string
	Assignments   Assignments
	Repo, Version string
	// FlagAssignments are those of the Assignments that the command line gives, and not the config file.
	FlagAssignments []string
	// Fetch, if set, gets the charts and the dependencies that are not on disk.
	Fetch func(RemoteChart) (*ChartFiles, *message.Problem)
	// FetchText, if set, gets a file that a chart's schema refers to.
	FetchText func(address string) (string, error)
	// FetchEntry, if set, gets what a kustomization names by an address.
	FetchEntry func(RemoteEntry) Remote
	// Cache, if set, spares a second load from decoding the files that are the same.
	Cache *Cache
	// Guard, if set, learns the charts' values.
	Guard *redact.Guard
	// Abort, if set, ends the program. It is called when a renderer takes too much memory.
	Abort func(error)
}

type inputKind int

const (
	plainFile inputKind = iota
	kustomization
	chart
	jsonnetFile
)

// input is a file, or the folder of a kustomization or a chart.
type input struct {
	kind inputKind
	path string
	// named is set when the user gave this very file, so that it must hold manifests.
	named bool
	// top is the one of the user's paths, or the match of a glob, in which it was found.
	top string
	// identity is the canonical path.
	identity string
}

// Resolve makes a path start from Dir.
func (o Options) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(o.Dir, path)
}

// display gives a path as reports show it: relative to Dir where it lies inside, with forward slashes.
func (o Options) display(path string) string {
	if relative := Within(absolute(o.Dir), absolute(path)); relative != "" {
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(cmp.Or(Within(Canonical(o.Dir), path), path))
}

// Within spells a path relative to a folder. It is empty if the path lies outside.
func Within(folder, path string) string {
	if relative, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return ""
}

func absolute(path string) string {
	whole, _ := filepath.Abs(path)
	return cmp.Or(whole, path)
}

// Canonical is absolute with symlinks followed, as far as the path exists.
func Canonical(path string) string {
	path = absolute(path)
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

type finder struct {
	Options
	inputs   []input
	seen     map[string]bool
	excluded []string
	// top is the path that is being searched.
	top string
}

func (o Options) newFinder() *finder {
	excluded := slices.Concat(o.Exclude, o.Credentials, seq.Map(o.Values, o.Resolve))
	return &finder{Options: o, seen: map[string]bool{}, excluded: seq.Map(excluded, absolute)}
}

func (f *finder) find(paths []string) ([]input, error) {
	for _, path := range paths {
		if path == model.Stdin {
			f.add(input{path: model.Stdin, named: true})
			continue
		}
		matches, named := []string{f.Resolve(path)}, true
		if _, err := os.Stat(matches[0]); errors.Is(err, fs.ErrNotExist) {
			if matches, err = doublestar.FilepathGlob(matches[0], doublestar.WithNoFollow()); err != nil {
				return nil, fmt.Errorf("%s does not exist and is not a valid glob; check the brackets", path)
			}
			slices.Sort(matches)
			named = false
		}
		if len(matches) == 0 && !f.MayBeEmpty {
			return nil, fmt.Errorf("%s matches nothing; check the path, which starts from %s", path, absolute(f.Dir))
		}
		for _, match := range matches {
			f.top = match
			if err := f.visit(match, named); err != nil {
				return nil, err
			}
		}
	}
	// A glob reaches into charts, whose templates are not manifests.
	charts := seq.Where(f.inputs, func(in input) bool { return in.kind == chart })
	return slices.DeleteFunc(f.inputs, func(in input) bool {
		encloses := func(outer input) bool { return strings.HasPrefix(in.path, outer.path+string(filepath.Separator)) }
		return !in.named && slices.ContainsFunc(charts, encloses)
	}), nil
}

func (f *finder) add(found input) {
	// A file reached twice, by two paths or through a link, is one file and no duplicate.
	found.identity, found.top = Canonical(found.path), f.top
	if !f.seen[found.identity] {
		f.seen[found.identity] = true
		f.inputs = append(f.inputs, found)
	}
}

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	manifestExtensions = []string{".yaml", ".yml", ".json"}
)

func (f *finder) passesOver(path string) bool {
	name := filepath.Base(path)
	return name == ".git" || name == "node_modules" || slices.Contains(f.excluded, absolute(path))
}

func hasManifestName(path string) bool {
	return slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(path)))
}

func isJsonnet(path string) bool { return filepath.Ext(path) == ".jsonnet" }

func (f *finder) visit(path string, named bool) error {
	name := filepath.Base(path)
	if !named && f.passesOver(path) {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case !named && isJsonnet(name) && err == nil && !info.IsDir():
		f.add(input{kind: jsonnetFile, path: path})
		return nil
	case !named && !hasManifestName(name) && (err != nil || !info.IsDir()):
		return nil
	case err != nil:
		return fmt.Errorf("%w; check the path and its permissions", err)
	}
	switch err := f.Confine(path); {
	case err != nil:
		return err
	case info.IsDir():
		return f.visitFolder(path, named)
	case name == "Chart.yaml" || slices.Contains(kustomizationNames, name):
		return f.visitFolder(filepath.Dir(path), named)
	case strings.HasSuffix(name, ".tgz"):
		f.add(input{kind: chart, path: path, named: named})
	case named || (info.Mode().IsRegular() && !strings.HasPrefix(name, "._")): // macOS keeps file attributes in ._NAME
		f.add(input{kind: plainFile, path: path, named: named})
	}
	return nil
}

func (f *finder) visitFolder(path string, named bool) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("%w; check the folder's permissions", err)
	}
	holds := func(names ...string) bool {
		isWanted := func(entry fs.DirEntry) bool { return slices.Contains(names, entry.Name()) }
		return slices.ContainsFunc(entries, isWanted)
	}
	switch {
	case holds(kustomizationNames...):
		f.add(input{kind: kustomization, path: path, named: named})
	case holds("Chart.yaml"):
		f.add(input{kind: chart, path: path, named: named})
	case !f.seen[Canonical(path)+"/"]: // a link may lead back up
		f.seen[Canonical(path)+"/"] = true
		for _, entry := range entries {
			if err := f.visit(filepath.Join(path, entry.Name()), false); err != nil {
				return err
			}
		}
	}
	return nil
}
