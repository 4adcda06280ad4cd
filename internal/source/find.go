// Package source turns files, stdin, kustomizations and charts into objects that know where they are written.
package source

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

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Stdin is the path that reads standard input.
const Stdin = "-"

// Options say where to read, and how to render.
type Options struct {
	// Dir is what relative paths start from. Empty is the working directory.
	Dir   string
	Stdin io.Reader
	// Roots, if any, are the only folders that may be read, symlinks and kustomizations included.
	Roots []string
	// Exclude lists the files and folders that a search passes over, such as the state file.
	Exclude []string
	// MayBeEmpty accepts paths that match nothing, as in a base that does not have them yet.
	MayBeEmpty bool
	// Values and Set are Helm's --values and --set.
	Values, Set []string
	// Cache, if set, spares a second load from decoding the files that are the same.
	Cache *Cache
}

type inputKind int

const (
	plainFile inputKind = iota
	kustomization
	chart
)

// input is a file, or the folder of a kustomization or a chart.
type input struct {
	kind inputKind
	path string
	// named is set when the user gave this very file, so that it must hold manifests.
	named bool
	// argument is the index of the path that led here.
	argument int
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
	return filepath.ToSlash(cmp.Or(Within(canonical(o.Dir), path), path))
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

// canonical is absolute with symlinks followed, as far as the path exists.
func canonical(path string) string {
	path = absolute(path)
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

// Confine refuses a path that leads outside the roots.
func (o Options) Confine(path string) error {
	holds := func(root string) bool { return Within(canonical(root), canonical(path)) != "" }
	if len(o.Roots) == 0 || slices.ContainsFunc(o.Roots, holds) {
		return nil
	}
	return fmt.Errorf("%s leads outside the workspace, which the action does not read; move what it points to into the repository", o.display(path))
}

type finder struct {
	Options
	inputs   []input
	seen     map[string]bool
	excluded []string
}

func (o Options) find(paths []string) ([]input, error) {
	f := &finder{Options: o, seen: map[string]bool{}, excluded: seq.Map(slices.Concat(o.Exclude, seq.Map(o.Values, o.Resolve)), absolute)}
	for argument, path := range paths {
		if path == Stdin {
			f.add(input{path: Stdin, named: true, argument: argument})
			continue
		}
		matches, named := []string{o.Resolve(path)}, true
		if _, err := os.Stat(matches[0]); errors.Is(err, fs.ErrNotExist) {
			if matches, err = doublestar.FilepathGlob(matches[0], doublestar.WithNoFollow()); err != nil {
				return nil, fmt.Errorf("%s does not exist and is not a valid glob; check the brackets", path)
			}
			slices.Sort(matches)
			named = false
		}
		if len(matches) == 0 && !o.MayBeEmpty {
			return nil, fmt.Errorf("%s matches nothing; check the path, which starts from %s", path, absolute(o.Dir))
		}
		for _, match := range matches {
			if err := f.visit(match, argument, named); err != nil {
				return nil, err
			}
		}
	}
	// A glob reaches into charts, whose templates are not manifests.
	charts := seq.Where(f.inputs, func(in input) bool { return in.kind == chart })
	return slices.DeleteFunc(f.inputs, func(in input) bool {
		return !in.named && slices.ContainsFunc(charts, func(c input) bool { return strings.HasPrefix(in.path, c.path+string(filepath.Separator)) })
	}), nil
}

func (f *finder) add(found input) {
	// A file reached twice, by two paths or through a link, is one file and no duplicate.
	if identity := canonical(found.path); !f.seen[identity] {
		f.seen[identity] = true
		f.inputs = append(f.inputs, found)
	}
}

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	manifestExtensions = []string{".yaml", ".yml", ".json"}
)

func (f *finder) visit(path string, argument int, named bool) error {
	name := filepath.Base(path)
	if !named && (name == ".git" || name == "node_modules" || slices.Contains(f.excluded, absolute(path))) {
		return nil
	}
	info, err := os.Stat(path)
	isManifestName := slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(name)))
	switch {
	case !named && !isManifestName && (err != nil || !info.IsDir()):
		return nil
	case err != nil:
		return fmt.Errorf("%w; check the path and its permissions", err)
	}
	switch err := f.Confine(path); {
	case err != nil:
		return err
	case info.IsDir():
		return f.visitFolder(path, argument, named)
	case name == "Chart.yaml" || slices.Contains(kustomizationNames, name):
		return f.visitFolder(filepath.Dir(path), argument, named)
	case strings.HasSuffix(name, ".tgz"):
		f.add(input{chart, path, named, argument})
	case named || (info.Mode().IsRegular() && !strings.HasPrefix(name, "._")): // macOS keeps file attributes in ._NAME
		f.add(input{plainFile, path, named, argument})
	}
	return nil
}

func (f *finder) visitFolder(path string, argument int, named bool) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("%w; check the folder's permissions", err)
	}
	holds := func(names ...string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return slices.Contains(names, entry.Name()) })
	}
	switch {
	case holds(kustomizationNames...):
		f.add(input{kustomization, path, named, argument})
	case holds("Chart.yaml"):
		f.add(input{chart, path, named, argument})
	case !f.seen[canonical(path)+"/"]: // a link may lead back up
		f.seen[canonical(path)+"/"] = true
		for _, entry := range entries {
			if err := f.visit(filepath.Join(path, entry.Name()), argument, false); err != nil {
				return err
			}
		}
	}
	return nil
}
