package render

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Tree is files by name, as a controller sees them in its copy of a source. It follows no link unless asked, and never
// a link that leads out of the tree.
type Tree struct {
	files map[string]model.File
	names []string
	// links are those that lead to another name of the tree.
	links map[string]string
	// submodules are known only once they were fetched.
	submodules []submodule
	// derived are the trees made from this one, and charts those read from it, so that all units share them.
	derived, charts sync.Map
}

// NewTree takes clean, relative names with forward slashes.
func NewTree(files map[string]model.File) *Tree {
	return &Tree{files: files, names: slices.Sorted(maps.Keys(files))}
}

// ReadTree lists a folder of the user's.
func (o Options) ReadTree(folder string) (*Tree, error) {
	if err := o.Confine(folder); err != nil {
		return nil, err
	}
	workingDir := Canonical(o.Dir)
	excluded := seq.Pick(slices.Concat(o.Exclude, o.Credentials), func(path string) (string, bool) {
		return Canonical(path), path != ""
	})
	return readTree(Canonical(folder), excluded, func(path string) string {
		relative, _ := filepath.Rel(workingDir, path) // both are absolute
		return filepath.ToSlash(relative)
	})
}

// FetchedTree lists a folder of the cache.
func FetchedTree(folder string) (*Tree, error) {
	return readTree(Canonical(folder), nil, func(string) string { return "" })
}

func readTree(top string, excluded []string, show func(path string) string) (*Tree, error) {
	files, links := map[string]model.File{}, map[string]string{}
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		passed := path != top &&
			(entry.Name() == ".git" || entry.Name() == "node_modules" || slices.Contains(excluded, path))
		switch {
		case passed && entry.IsDir():
			return filepath.SkipDir
		case errors.Is(err, fs.ErrPermission) && path != top: // another user's folder, which Git did not check out
			return nil
		case err != nil:
			return fmt.Errorf("%w; check the path and its permissions", err)
		case !passed && entry.Type().IsRegular():
			files[filepath.ToSlash(Within(top, path))] = model.File{Path: path, Shown: show(path)}
		case !passed && entry.Type()&fs.ModeSymlink != 0 && Within(top, Canonical(path)) != "":
			links[filepath.ToSlash(Within(top, path))] = filepath.ToSlash(Within(top, Canonical(path)))
		}
		return nil
	})
	tree := NewTree(files)
	tree.links = links
	return tree, err
}

// WithLinks also has each file under the links that lead to it, and with folders, under those to a folder above it.
func (t *Tree) WithLinks(folders bool) *Tree {
	if len(t.links) == 0 {
		return t
	}
	return t.Derived(fmt.Sprint("links ", folders), func() map[string]model.File {
		files := maps.Clone(t.files)
		for link, target := range t.links {
			if file, isFile := t.files[target]; isFile {
				files[link] = file
			} else if folders && target != "." && len(files) < maxObjects {
				for _, name := range t.Under(target) {
					files[link+strings.TrimPrefix(name, target)] = t.files[name]
				}
			}
		}
		return files
	})
}

// Clean spells a path as a tree names it. It cannot climb above the top, which is ".".
func Clean(name string) string { return path.Join(".", path.Join("/", name)) }

// File looks a name up.
func (t *Tree) File(name string) (file model.File, exists bool) {
	file, exists = t.files[name]
	return file, exists
}

// Under lists the files below a folder, in order.
func (t *Tree) Under(folder string) []string {
	if folder == "." {
		return t.names
	}
	first, _ := slices.BinarySearch(t.names, folder+"/")
	end, _ := slices.BinarySearch(t.names, folder+"0") // the character after the slash
	return t.names[first:end]
}

// FilesUnder gives the file with a name, or those below it.
func (t *Tree) FilesUnder(name string) []model.File {
	return seq.Pick(append([]string{name}, t.Under(name)...), t.File)
}

// FilesIn gives the files among the names that Reach found.
func (t *Tree) FilesIn(reached map[string][sha256.Size]byte) []model.File {
	return seq.Pick(slices.Sorted(maps.Keys(reached)), t.File)
}

// Reader reads the files of a folder by their own names.
func (t *Tree) Reader(folder string) func(name string) (Written, bool) {
	return func(name string) (Written, bool) {
		file, problem := t.Read("", path.Join(folder, name))
		return file, problem == nil
	}
}

// ChartAround names the folder of the outermost chart whose templates or dependencies hold the file, or is empty.
func (t *Tree) ChartAround(name string) (chart string) {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		_, isChart := t.files[path.Join(path.Dir(folder), "Chart.yaml")]
		if isChart && slices.Contains([]string{"templates", "charts"}, path.Base(folder)) {
			chart = path.Dir(folder)
		}
	}
	return chart
}

// IsFolder reports whether the name is a folder. An empty folder does not count, since Git does not keep it.
func (t *Tree) IsFolder(name string) bool { return name == "." || len(t.Under(name)) > 0 }

// Text reads a file.
func (t *Tree) Text(name string) (string, error) {
	if file, exists := t.files[name]; exists {
		return yamledit.ReadFile(file.Path, yamledit.MaxFileSize)
	}
	return "", &fs.PathError{Op: "open", Path: name, Err: os.ErrNotExist}
}

// Bytes reads a file as it is.
func (t *Tree) Bytes(name string) (string, error) {
	if file, exists := t.files[name]; exists {
		return readBytes(file.Path)
	}
	return t.Text(name)
}

// Read reads a file that a deploy needs. what is the file's role in a message, such as "values file".
func (t *Tree) Read(what, name string) (Written, *message.Problem) {
	text, err := t.Text(name)
	if errors.Is(err, os.ErrNotExist) {
		return Written{}, message.PathMissing.With(message.Evidence{Kind: what, File: name})
	} else if err != nil {
		return Written{}, message.FileUnreadable.With(message.Evidence{Kind: what, File: name, Err: err})
	}
	return Written{name, t.files[name].Shown, text}, nil
}

// Derived makes a tree from this one, once for each purpose.
func (t *Tree) Derived(purpose string, derive func() map[string]model.File) *Tree {
	return seq.Once(&t.derived, purpose, func() *Tree {
		derived := NewTree(derive())
		derived.submodules = t.submodules
		return derived
	})
}

// Inside is the files below a folder, by their names in it.
func (t *Tree) Inside(folder string) *Tree {
	if folder == "." {
		return t
	}
	return t.Derived("inside "+folder, func() map[string]model.File {
		files := map[string]model.File{}
		for _, name := range t.Under(folder) {
			files[strings.TrimPrefix(name, folder+"/")] = t.files[name]
		}
		return files
	})
}

// KustomizationIn names the folder's kustomization file, or is empty.
func (t *Tree) KustomizationIn(folder string) string {
	candidates := seq.Map(kustomizationNames, func(name string) string { return path.Join(folder, name) })
	return seq.First(candidates, func(name string) bool { return t.files[name].Path != "" })
}

// Differs reports whether anything at or below the name is not as in the other tree.
func (t *Tree) Differs(other *Tree, name string) bool {
	below := t.Under(name)
	if !slices.Equal(below, other.Under(name)) {
		return true
	}
	return slices.ContainsFunc(append([]string{name}, below...), func(name string) bool {
		now, _ := t.Text(name)
		then, _ := other.Text(name)
		return now != then
	})
}

// IsKustomization reports whether a file has one of the names that Kustomize looks for.
func IsKustomization(name string) bool { return slices.Contains(kustomizationNames, path.Base(name)) }

// IsHidden reports whether a file, or a folder above it, starts with a dot.
func IsHidden(name string) bool { return strings.Contains("/"+name, "/.") }

// HoldsManifest reports whether a file looks like Kubernetes objects, with no parse.
func (t *Tree) HoldsManifest(name string) bool {
	if !hasManifestName(name) || IsKustomization(name) {
		return false
	}
	text, _ := t.Text(name)
	return kindKey.MatchString(text) && versionKey.MatchString(text)
}
