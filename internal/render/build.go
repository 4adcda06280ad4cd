package render

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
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
	// Objects holds a single object with a Problem if the build Failed.
	Objects []model.Object
	Failed  bool
	// Read is in the order of reading, so an overlay's patches come after their base.
	Read []Written
	// Digest covers all that the build read.
	Digest [sha256.Size]byte

	// HasCharts is set when the build rendered an entry of helmCharts, and NeedsPlugin when it failed for want of a
	// Kustomize plugin.
	HasCharts, NeedsPlugin bool

	// probed says of each name that the build asked for whether it is a file or a folder.
	probed  map[string][2]bool
	charts  []inflated
	remotes []mounted
}

// BuildSettings are how a deployer runs Kustomize.
type BuildSettings struct {
	// Restricted keeps each kustomization's files inside its folder.
	Restricted bool
	// Inflater is nil without --enable-helm.
	Inflater Inflater
	// WithSchema, if set, builds a kustomization that brings its own OpenAPI schema.
	WithSchema Builder
	// Command repeats the build, for its full message.
	Command string
}

// Builder runs Kustomize.
type Builder func(disk filesys.FileSystem, folder string) (resmap.ResMap, error)

// treeDisk shows a tree to Kustomize. The top kustomization is given, and need not be in it.
type treeDisk struct {
	filesys.FileSystem
	// mount is the path under which Kustomize sees the tree.
	mount  string
	tree   *Tree
	probed map[string][2]bool
	// given are the texts that stand in for files, and declaredIn the kustomization of each that is a chart's output.
	given, declaredIn map[string]string
	inflater          Inflater
	charts            []inflated
	// namespaces are those that each folder's kustomization inherits.
	namespaces map[string]string
}

func newTreeDisk(mount string, tree *Tree, inflater Inflater) *treeDisk {
	return &treeDisk{
		FileSystem: filesys.MakeFsInMemory(), mount: mount, tree: tree, inflater: inflater,
		probed: map[string][2]bool{},
		given:  map[string]string{}, declaredIn: map[string]string{}, namespaces: map[string]string{},
	}
}

func kindOf(tree *Tree, name string) [2]bool {
	_, isFile := tree.File(name)
	return [2]bool{isFile, tree.IsFolder(name)}
}

func (d *treeDisk) nameIn(location string) string { return filepath.ToSlash(Within(d.mount, location)) }

func (d *treeDisk) probe(location string) (isFile, isFolder bool) {
	name := d.nameIn(location)
	if _, isGiven := d.given[name]; name == "" || isGiven {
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
	} else if text, isGiven := d.given[d.nameIn(location)]; isGiven {
		return []byte(text), nil
	}
	file, _ := d.tree.File(d.nameIn(location))
	return os.ReadFile(file.Path)
}

func (d *treeDisk) text(location string) (string, error) {
	_, isGiven := d.given[d.nameIn(location)]
	if isFile, _ := d.probe(location); isFile && !isGiven {
		return d.tree.Text(d.nameIn(location))
	}
	content, err := d.ReadFile(location)
	return string(content), err
}

func (d *treeDisk) identity(location string) string { return filepath.Clean(location) }

func (d *treeDisk) shown(location string) string {
	name := cmp.Or(d.declaredIn[d.nameIn(location)], d.nameIn(location))
	if file, isFile := d.tree.File(name); isFile {
		return file.Shown
	}
	// A folder, or the top file that is not written, is spelled as the files below it are.
	for _, below := range d.tree.Under(name) {
		if file, _ := d.tree.File(below); file.Shown != "" {
			depth := strings.Count(strings.TrimPrefix(below, name+"/"), "/") + 1
			return path.Join(file.Shown, strings.Repeat("../", depth))
		}
	}
	return ""
}

func (d *treeDisk) prefix() string { return d.mount + "/" }

// Build builds a folder of a tree, with the given text as its kustomization file. It reuses an earlier build that read
// the same files, which is common between the change and its base.
func (o Options) Build(tree *Tree, topName, topText string, settings BuildSettings) *Built {
	recipe := fmt.Sprint(topName, "\n", settings.Restricted, settings.Inflater != nil, settings.Command, "\n", topText)
	earlier, _ := o.Cache.builds.Load(recipe)
	candidates, _ := earlier.([]*Built)
	isCurrent := func(built *Built) bool { return built.holdsFor(tree, settings.Inflater, o.FetchEntry) }
	if index := slices.IndexFunc(candidates, isCurrent); index >= 0 {
		return candidates[index]
	}

	files := newTreeDisk(mount, tree, settings.Inflater)
	files.given[topName] = topText
	disk := o.watch(files, path.Join(mount, path.Dir(topName)))
	disk.inflater = settings.Inflater
	restrictions := types.LoadRestrictionsNone
	if settings.Restricted {
		restrictions = types.LoadRestrictionsRootOnly
	}
	resources, err := disk.build(func(from filesys.FileSystem, folder string) (resmap.ResMap, error) {
		defer func() {
			if disk.bringsSchema { // which would stay for the next build
				openapi.ResetOpenAPI()
			}
		}()
		options := &krusty.Options{LoadRestrictions: restrictions, PluginConfig: types.DisabledPluginConfig()}
		return krusty.MakeKustomizer(options).Run(from, folder)
	})
	if disk.bringsSchema && settings.WithSchema != nil {
		disk = o.watch(files, disk.root)
		resources, err = disk.build(settings.WithSchema)
	}
	built := &Built{
		probed:      files.probed,
		charts:      files.charts,
		remotes:     disk.all,
		HasCharts:   len(files.charts) > 0,
		NeedsPlugin: err != nil && needsPlugin.MatchString(err.Error()),
	}
	disk.command = settings.Command
	built.Objects, built.Failed = disk.objects(resources, err, true)
	if errors.Is(disk.refusal, errInflation) {
		built.Objects[0].Problem = files.charts[len(files.charts)-1].problem
	}
	digest := sha256.New()
	for _, location := range disk.order {
		read := Written{files.nameIn(location), files.shown(location), disk.texts[location]}
		if read.Name == topName { // the deployer's settings are in the text that was built, and not in the file
			read.Text, _ = tree.Text(topName)
		}
		if file, exists := tree.File(read.Name); exists {
			built.Read = append(built.Read, read)
			o.Cache.remember(file.Path, read.Text)
		}
		text := disk.texts[location]
		_, _ = fmt.Fprintf(digest, "%q %q %d %s", read.Name, read.Shown, len(text), text)
	}
	digest.Sum(built.Digest[:0])
	o.Cache.builds.Store(recipe, append(slices.Clip(candidates), built))
	return built
}

var needsPlugin = regexp.MustCompile(`external plugins disabled|exec functions? (is|are) disabled`)

func (b *Built) holdsFor(tree *Tree, inflater Inflater, fetch func(RemoteEntry) Remote) bool {
	for name, kind := range b.probed {
		if kindOf(tree, name) != kind {
			return false
		}
	}
	fileChanged := func(read Written) bool {
		file, _ := tree.File(read.Name)
		text, err := tree.Text(read.Name)
		return err != nil || text != read.Text || file.Shown != read.Shown
	}
	chartChanged := func(chart inflated) bool {
		now := inflater(tree, chart.entry)
		return now.text != chart.text ||
			!reflect.DeepEqual(now.problem, chart.problem) ||
			!reflect.DeepEqual(now.read, chart.read)
	}
	remoteChanged := func(each mounted) bool {
		return fetch == nil || fetch(each.entry) != each.remote || len(each.charts) > 0
	}
	return !slices.ContainsFunc(b.Read, fileChanged) &&
		!slices.ContainsFunc(b.charts, chartChanged) &&
		!slices.ContainsFunc(b.remotes, remoteChanged)
}

// Values are the files that the build's charts took values from.
func (b *Built) Values() []Written {
	return seq.Flat(b.charts, func(chart inflated) []Written { return chart.read })
}

// Files gives what the build read, as the tree has it.
func (b *Built) Files(tree *Tree) []model.File {
	names := seq.Map(slices.Concat(b.Read, b.Values()), func(read Written) string { return read.Name })
	inCharts := seq.Flat(b.charts, func(chart inflated) []string { return chart.own })
	return seq.Pick(slices.Concat(names, inCharts), tree.File)
}
