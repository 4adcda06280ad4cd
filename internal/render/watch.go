package render

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// files is where a build reads from: the disk, or a Tree.
type files interface {
	filesys.FileSystem
	text(path string) (string, error)
	// identity is the same for every path to one file. shown is empty for one that is no part of the checkout.
	identity(path string) string
	shown(path string) string
	// prefix is the start of a path that error messages leave out.
	prefix() string
	inflate(location string, kustomization *types.Kustomization) (changed bool, err error)
}

type plainDisk struct {
	filesys.FileSystem
	options Options
}

func (d plainDisk) text(path string) (string, error) {
	if err := d.options.Confine(path); err != nil {
		return "", err
	}
	return yamledit.ReadFile(path, yamledit.MaxFileSize)
}

func (d plainDisk) identity(path string) string { return Canonical(path) }
func (d plainDisk) shown(path string) string    { return d.options.display(path) }
func (d plainDisk) prefix() string              { return Canonical(d.options.Dir) + string(filepath.Separator) }

func (plainDisk) inflate(string, *types.Kustomization) (bool, error) { return false, nil }

// watchedDisk is the file system that Kustomize builds from. It records what is read,
// and refuses what would leave the workspace or the machine.
type watchedDisk struct {
	*mounts
	options Options
	root    string
	texts   map[string]string
	order   []string
	reads   map[string]int
	memory  *memoryWatch
	// rootFile is the top kustomization, and askedForOrigins whether its author wants the annotation that we add.
	rootFile                                   string
	askedForOrigins, isComponent, bringsSchema bool
	// patched are the kinds that some kustomization may patch. The empty one stands for all.
	patched map[string]bool
	// linked are the files that a kustomization is a link to.
	linked  map[string]bool
	refusal error
	// command repeats the build of a tree.
	command string
}

func (o Options) watch(from files, root string) *watchedDisk {
	return &watchedDisk{
		mounts: &mounts{files: from}, options: o, root: root,
		texts: map[string]string{}, reads: map[string]int{}, patched: map[string]bool{}, linked: map[string]bool{},
	}
}

// CleanedAbs follows links, after which Kustomize reads a kustomization under another name.
func (d *watchedDisk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	folder, name, err := d.mounts.CleanedAbs(path)
	if err == nil && IsKustomization(path) {
		d.linked[folder.Join(name)] = true
	}
	return folder, name, err
}

func (d *watchedDisk) ReadFile(path string) ([]byte, error) {
	content, err := d.read(path)
	if err != nil && !os.IsNotExist(err) && d.refusal == nil {
		if d.Exists(path) && !d.IsDir(path) {
			d.refusal = err // Kustomize takes a failed read for a missing file
		}
	}
	return content, err
}

func (d *watchedDisk) read(path string) ([]byte, error) {
	text, err := d.text(path)
	if err != nil {
		return nil, err
	}
	isKustomization := IsKustomization(path) || d.linked[path]
	if err := d.admit(path, text, isKustomization); err != nil {
		return nil, err
	}
	var top types.Kustomization
	if !isKustomization || top.Unmarshal([]byte(text)) != nil {
		// A generator takes the bytes as they are, and Kustomize itself says what is wrong with a kustomization.
		return d.mounts.ReadFile(path)
	}
	isRewritten, err := d.keepLocal(path, &top)
	if err != nil {
		return nil, err
	}
	switch hadCharts, err := d.inflate(path, &top); {
	case err != nil:
		return nil, err
	case filepath.Dir(path) == d.root:
	case hadCharts || isRewritten:
		return yaml.Marshal(top)
	default:
		return d.mounts.ReadFile(path)
	}
	d.rootFile, d.isComponent = path, top.Kind == types.ComponentKind
	d.askedForOrigins = slices.Contains(top.BuildMetadata, types.OriginAnnotations)
	if !d.askedForOrigins {
		top.BuildMetadata = append(top.BuildMetadata, types.OriginAnnotations)
	}
	return yaml.Marshal(top)
}

// admit refuses a file that is past a limit.
func (d *watchedDisk) admit(path, text string, isKustomization bool) error {
	identity, name := d.identity(path), d.name(path)
	d.reads[identity]++
	if d.reads[identity] > maxInclusions {
		return fmt.Errorf("%s is included more than the limit of %d times; "+
			"look for overlays that each include the next twice", name, maxInclusions)
	} else if d.reads[identity] == 1 {
		d.memory.allowFor(len(text))
		d.order = append(d.order, identity)
	}
	d.texts[identity] = text
	documents, err := d.options.Cache.decode(text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, each := range documents {
		if each.pastLimit {
			return fmt.Errorf("%s:%d: %s", name, each.err.Line, strings.TrimSuffix(each.err.Message, "."))
		}
		if each.err != nil { // Kustomize may take what we refuse, such as a repeated key
			each.value, _ = yamledit.Document{Text: each.Text, LastKeyWins: true}.Decode()
		}
		if isKustomization {
			d.noteSettings(each.value)
		}
	}
	return nil
}

// name spells a file for an error.
func (d *watchedDisk) name(path string) string {
	if found := d.around(path); found != nil {
		return found.nameIn(path) + " from " + Normalized(found.entry.Address)
	}
	return cmp.Or(d.shown(path), strings.TrimPrefix(path, d.prefix()))
}

var plainKind = regexp.MustCompile(`^\w+$`)

func (d *watchedDisk) noteSettings(kustomization any) {
	content, _ := kustomization.(map[string]any)
	for key, value := range content {
		items, _ := value.([]any)
		switch strings.ToLower(key) {
		case "openapi":
			d.bringsSchema = true
		case "patches", "patchesjson6902", "patchesstrategicmerge", "replacements", "replicas", "transformers", "vars":
			for _, item := range items {
				d.patched[plainKind.FindString(fields.Or(item, "", "target", "kind"))] = true
			}
		}
	}
}
