package source

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// mount is where Kustomize sees a tree. A path that climbs out of it finds nothing.
const mount = "/source"

// Written is a file's text, as a build read it.
type Written struct {
	// Name is the file's in its tree, and Shown is as in File.
	Name, Shown, Text string
}

// Title names the file in an error.
func (w Written) Title() string { return cmp.Or(w.Shown, w.Name) }

// Built is a kustomization's objects. It is shared, so nothing may modify one.
type Built struct {
	// Objects is one with a Problem if the build Failed.
	Objects []api.Object
	Failed  bool
	// Read is in the order of reading, so an overlay's patches come after their base.
	Read []Written
	// Digest covers all that the build read.
	Digest [sha256.Size]byte

	// probed says of each name that the build asked for whether it is a file or a folder.
	probed map[string][2]bool
}

// Builder runs Kustomize.
type Builder func(disk filesys.FileSystem, folder string) (resmap.ResMap, error)

// treeDisk shows a tree to Kustomize. The top kustomization is given, and need not be in it.
type treeDisk struct {
	filesys.FileSystem
	tree             *Tree
	topName, topText string
	probed           map[string][2]bool
}

func kindOf(tree *Tree, name string) [2]bool {
	_, isFile := tree.File(name)
	return [2]bool{isFile, tree.IsFolder(name)}
}

func nameIn(location string) string { return filepath.ToSlash(Within(mount, location)) }

func (d *treeDisk) probe(location string) (isFile, isFolder bool) {
	name := nameIn(location)
	if name == "" || name == d.topName {
		return name != "", false
	}
	d.probed[name] = kindOf(d.tree, name)
	return d.probed[name][0], d.probed[name][1]
}

func (d *treeDisk) IsDir(location string) bool {
	_, isFolder := d.probe(location)
	return isFolder
}

func (d *treeDisk) Exists(location string) bool {
	isFile, isFolder := d.probe(location)
	return isFile || isFolder
}

func (d *treeDisk) CleanedAbs(location string) (filesys.ConfirmedDir, string, error) {
	switch isFile, isFolder := d.probe(location); {
	case isFolder:
		return filesys.ConfirmedDir(filepath.Clean(location)), "", nil
	case isFile:
		return filesys.ConfirmedDir(filepath.Dir(location)), filepath.Base(location), nil
	}
	return "", "", &fs.PathError{Op: "open", Path: location, Err: os.ErrNotExist}
}

func (d *treeDisk) ReadFile(location string) ([]byte, error) {
	if isFile, _ := d.probe(location); !isFile {
		return nil, &fs.PathError{Op: "open", Path: location, Err: os.ErrNotExist}
	} else if nameIn(location) == d.topName {
		return []byte(d.topText), nil
	}
	file, _ := d.tree.File(nameIn(location))
	return os.ReadFile(file.Path)
}

func (d *treeDisk) text(location string) (string, error) {
	if isFile, _ := d.probe(location); isFile && nameIn(location) != d.topName {
		return d.tree.Text(nameIn(location))
	}
	content, err := d.ReadFile(location)
	return string(content), err
}

func (d *treeDisk) identity(location string) string { return filepath.Clean(location) }

func (d *treeDisk) shown(location string) string {
	name := nameIn(location)
	if file, isFile := d.tree.File(name); isFile {
		return file.Shown
	}
	// A folder, or the top file that is not written, is spelled as the files below it are.
	for _, below := range d.tree.Under(name) {
		if file, _ := d.tree.File(below); file.Shown != "" {
			return path.Join(file.Shown, strings.Repeat("../", strings.Count(strings.TrimPrefix(below, name+"/"), "/")+1))
		}
	}
	return ""
}

func (d *treeDisk) prefix() string { return mount + "/" }

// Build builds a folder of a tree, with the given text as its kustomization file, and with no restriction on loads.
// A build that has read the same files is not made again, as in a base. withSchema builds one that brings its own OpenAPI schema.
func (o Options) Build(tree *Tree, topName, topText string, withSchema Builder) *Built {
	recipe := [2]string{topName, topText}
	earlier, _ := o.Cache.builds.Load(recipe)
	candidates, _ := earlier.([]*Built)
	if index := slices.IndexFunc(candidates, func(built *Built) bool { return built.holdsFor(tree) }); index >= 0 {
		return candidates[index]
	}

	files := &treeDisk{filesys.MakeFsInMemory(), tree, topName, topText, map[string][2]bool{}}
	disk := o.watch(files, path.Join(mount, path.Dir(topName)))
	resources, err := disk.build(func(disk filesys.FileSystem, folder string) (resmap.ResMap, error) {
		return krusty.MakeKustomizer(&krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig()}).Run(disk, folder)
	})
	if disk.bringsSchema {
		disk = o.watch(files, disk.root)
		resources, err = disk.build(withSchema)
	}
	built := &Built{probed: files.probed}
	built.Objects, built.Failed = disk.objects(resources, err, true)
	digest := sha256.New()
	for _, location := range disk.order {
		read := Written{nameIn(location), files.shown(location), disk.texts[location]}
		if read.Name == topName { // the deployer's settings are in the text that was built, and not in the file
			read.Text, _ = tree.Text(topName)
		}
		if file, exists := tree.File(read.Name); exists {
			built.Read = append(built.Read, read)
			o.Cache.remember(file.Path, read.Text)
		}
		_, _ = fmt.Fprintf(digest, "%q %q %d %s", read.Name, read.Shown, len(disk.texts[location]), disk.texts[location])
	}
	digest.Sum(built.Digest[:0])
	o.Cache.builds.Store(recipe, append(slices.Clip(candidates), built))
	return built
}

func (b *Built) holdsFor(tree *Tree) bool {
	for name, kind := range b.probed {
		if kindOf(tree, name) != kind {
			return false
		}
	}
	return !slices.ContainsFunc(b.Read, func(read Written) bool {
		file, _ := tree.File(read.Name)
		text, err := tree.Text(read.Name)
		return err != nil || text != read.Text || file.Shown != read.Shown
	})
}

// Files gives what the build read, as the tree has it.
func (b *Built) Files(tree *Tree) []File {
	return seq.Pick(b.Read, func(read Written) (File, bool) { return tree.File(read.Name) })
}
