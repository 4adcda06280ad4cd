package source

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// watchedDisk is the file system that Kustomize builds from. It records what is read,
// and refuses what would leave the workspace or the machine.
type watchedDisk struct {
	filesys.FileSystem
	options Options
	root    string
	texts   map[string]string
	reads   map[string]int
	memory  *memoryWatch
	// rootFile is the top kustomization, and askedForOrigins whether its author wants the annotation that we add.
	rootFile        string
	askedForOrigins bool
	isComponent     bool
	refusal         error
}

var (
	remoteEntry = regexp.MustCompile(`(?i)^(git::|[a-z+]+://|github\.com[/:]|[\w.-]+@[\w.-]+[:/])`)
	// A generator's `key=URL`, and the configuration of a built-in transformer, are fetched too.
	remoteValue = regexp.MustCompile(`(?i)^([^=\s]+=)?https?://\S*$`)
	builtin     = regexp.MustCompile(`apiVersion["']?: *["']?builtin`)
)

func (d *watchedDisk) ReadFile(path string) ([]byte, error) {
	content, err := d.read(path)
	if err != nil && !os.IsNotExist(err) && d.refusal == nil {
		if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
			d.refusal = err // Kustomize takes a failed read for a missing file
		}
	}
	return content, err
}

func (d *watchedDisk) read(path string) ([]byte, error) {
	if err := d.options.Confine(path); err != nil {
		return nil, err
	}
	text, err := document.ReadFile(path, document.MaxFileSize)
	if err != nil {
		return nil, err
	}
	isKustomization := slices.Contains(kustomizationNames, filepath.Base(path))
	if err := d.admit(path, text, isKustomization); err != nil {
		return nil, err
	}
	if !isKustomization || filepath.Dir(path) != d.root {
		return d.FileSystem.ReadFile(path) // a generator takes the bytes as they are
	}

	var top types.Kustomization
	if err := top.Unmarshal([]byte(text)); err != nil {
		return d.FileSystem.ReadFile(path) // Kustomize will say what is wrong with it
	}
	d.rootFile, d.isComponent = path, top.Kind == types.ComponentKind
	if d.askedForOrigins = slices.Contains(top.BuildMetadata, types.OriginAnnotations); !d.askedForOrigins {
		top.BuildMetadata = append(top.BuildMetadata, types.OriginAnnotations)
	}
	return yaml.Marshal(top)
}

// admit refuses a file that is past a limit, or that would make Kustomize call out.
func (d *watchedDisk) admit(path, text string, isKustomization bool) error {
	identity, name := canonical(path), d.options.display(path)
	d.reads[identity]++
	if d.reads[identity] > maxInclusions {
		return fmt.Errorf("%s is included more than the limit of %d times; look for overlays that each include the next twice", name, maxInclusions)
	} else if d.reads[identity] == 1 {
		d.memory.allowFor(len(text))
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
			each.value, _ = document.Document{Text: each.Text, LastKeyWins: true}.Decode()
		}
		if (isKustomization || builtin.MatchString(each.Text)) && findRemote("", each.value) {
			return fmt.Errorf("%s refers to a remote resource, and fetching one would run git or call out; vendor it, or pipe `kustomize build` to `-`", name)
		}
	}
	return nil
}

// findRemote looks under the keys whose values Kustomize loads.
func findRemote(key string, node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(node)), func(name string) bool { return findRemote(name, node[name]) })
	case []any:
		return slices.ContainsFunc(node, func(item any) bool { return findRemote(key, item) })
	case string:
		switch strings.ToLower(key) {
		case "resources", "bases", "components", "generators", "transformers", "validators":
			if strings.Contains(node, "\n") { // inline configuration
				inline, _ := document.Document{Text: node, LastKeyWins: true}.Decode()
				return findRemote("", inline)
			}
			return remoteEntry.MatchString(node)
		case "path", "paths", "files", "env", "envs", "crds", "configurations", "patchesstrategicmerge", "targetfilepath":
			return remoteValue.MatchString(node)
		}
	}
	return false
}

// kustomizing is held for each build, since the library keeps its schema in a global.
var kustomizing sync.Mutex

// Kustomize builds the folder with the library's safe defaults. A panic of the library, which odd input can cause, is an error.
func Kustomize(disk filesys.FileSystem, folder string, order krusty.ReorderOption) (built resmap.ResMap, err error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("unexpected input: %v", failure)
		}
	}()
	settings := krusty.MakeDefaultOptions()
	settings.Reorder = order
	return krusty.MakeKustomizer(settings).Run(disk, folder)
}

func (o Options) buildKustomization(in input) (result loaded) {
	disk := &watchedDisk{FileSystem: filesys.MakeFsOnDisk(), options: o, root: in.identity, texts: map[string]string{}, reads: map[string]int{}}
	disk.memory = o.watchMemory("the kustomization " + o.display(in.path))
	built, err := Kustomize(disk, disk.root, krusty.ReorderOptionUnspecified) // as `kustomize build`
	disk.memory.stop()
	for file := range disk.texts {
		result.read = append(result.read, file)
		if folder := filepath.Dir(file); folder != disk.root && slices.Contains(kustomizationNames, filepath.Base(file)) {
			result.read = append(result.read, folder)
		}
	}
	if disk.isComponent && !in.named {
		result.isComponent = true
		return result
	}

	source := api.Source{File: o.display(cmp.Or(disk.rootFile, in.path)), Renderer: api.RendererKustomize, Root: o.display(in.path)}
	if err = cmp.Or(disk.refusal, err); err != nil {
		result.objects = []api.Object{disk.failure(err, source)}
		return result
	}
	result.built = true
	written := map[string][]api.Object{}
	result.objects = seq.Map(built.Resources(), func(each *resource.Resource) api.Object { return disk.object(each, source, written) })
	return result
}

// object traces a built resource to the document that it came from.
func (d *watchedDisk) object(built *resource.Resource, source api.Source, written map[string][]api.Object) api.Object {
	origin, _ := built.GetOrigin()
	if !d.askedForOrigins {
		if err := built.SetOrigin(nil); err != nil {
			return broken(source, api.CauseRender, "Its annotations are not a map of strings. Correct them.")
		}
	}
	text, err := built.AsYAML()
	value, _ := document.Document{Text: string(text)}.Decode()
	content, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return broken(source, api.CauseRender, "Kustomize built something that is not an object. Run `kustomize build` to see it.")
	}
	object := api.Object{Manifest: &unstructured.Unstructured{Object: content}, Source: source}
	if flaw := flawOf(object.Manifest); flaw != nil {
		return api.Object{Source: source, Problem: flaw}
	}
	if origin == nil {
		return object
	}
	file := canonical(filepath.Join(d.root, cmp.Or(origin.Path, origin.ConfiguredIn)))
	object.Source.File = d.options.display(file)
	if _, known := written[file]; !known && origin.Path != "" {
		documents, _ := d.options.Cache.decode(d.texts[file])
		written[file] = seq.Flat(documents, func(each decoded) []api.Object { return each.objects(object.Source) })
	}
	// An overlay may have put a prefix or a suffix on the name.
	candidates := slices.DeleteFunc(slices.Clone(written[file]), func(o api.Object) bool {
		return o.Manifest == nil || o.Manifest.GetKind() != built.GetKind() || !strings.Contains(built.GetName(), o.Manifest.GetName())
	})
	if len(candidates) == 1 {
		object.Source = candidates[0].Source
	}
	return object
}
