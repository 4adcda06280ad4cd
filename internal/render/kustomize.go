package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// kustomizing is held for each build, since the library keeps its schema in a global.
var kustomizing sync.Mutex

// kustomize turns a panic of the library, which odd input can cause, into an error.
func kustomize(run Builder, disk filesys.FileSystem, folder string) (built resmap.ResMap, err error) {
	IsolateRenderers()
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("unexpected input: %v", failure)
		}
	}()
	return run(disk, folder)
}

func (d *watchedDisk) build(run Builder) (resmap.ResMap, error) {
	return kustomize(func(disk filesys.FileSystem, folder string) (resmap.ResMap, error) {
		d.memory = d.options.watchMemory("the kustomization " + d.name(folder))
		defer d.memory.stop()
		return run(disk, folder)
	}, d, d.root)
}

func (o Options) buildKustomization(in input) (result loaded) {
	settings := krusty.MakeDefaultOptions()
	settings.Reorder = krusty.ReorderOptionUnspecified // as `kustomize build`
	if o.Unrestricted {
		settings.LoadRestrictions = types.LoadRestrictionsNone
		if top := o.TopOf(in.identity); len(o.Roots) == 0 && Within(top, in.identity) != "" && isWorkTree(top) {
			o.Roots = []string{top}
		}
	}
	disk := o.watch(plainDisk{filesys.MakeFsOnDisk(), o}, in.identity)
	built, err := disk.build(krusty.MakeKustomizer(settings).Run)
	for file := range disk.texts {
		if disk.around(file) != nil {
			continue
		}
		result.read = append(result.read, model.File{Path: file})
		folder := filepath.Dir(file)
		if folder != disk.root && slices.Contains(kustomizationNames, filepath.Base(file)) {
			result.read = append(result.read, model.File{Path: folder})
		}
	}
	if disk.isComponent && !in.named {
		result.isComponent = true
		return result
	}

	objects, failed := disk.objects(built, err, false)
	for index := range objects {
		objects[index].Source.Root = o.display(in.path) // as the user spells it, which may be through a link
	}
	result.objects, result.built = objects, !failed
	return result
}

// objects gives a build's outcome. In a tree, the build is the deployer's own, so the deployer would fail the same
// way, unless the cause is that a remote resource was not fetched.
func (d *watchedDisk) objects(built resmap.ResMap, err error, inTree bool) (objects []model.Object, failed bool) {
	source := api.Source{
		File:     cmp.Or(d.shown(cmp.Or(d.rootFile, d.root)), d.shown(d.root)),
		Renderer: api.RendererKustomize,
		Root:     d.shown(d.root),
	}
	if d.refusal == nil && err != nil && strings.Contains(err.Error(), errIsolated.Error()) {
		d.refusal = fmt.Errorf("%s %w", d.name(cmp.Or(d.rootFile, d.root)), errRemote)
	}
	if errors.Is(d.refusal, errNotFetched) {
		return []model.Object{{Source: source, Problem: d.problem}}, true
	}
	if inTree && errors.Is(d.refusal, errRemote) {
		file := strings.TrimSuffix(d.refusal.Error(), " "+errRemote.Error())
		return []model.Object{{Source: source, Problem: message.RemoteBase.With(message.Evidence{File: file})}}, true
	}
	if err = cmp.Or(d.refusal, err); err != nil {
		return []model.Object{d.failure(err, source, inTree)}, true
	}
	written := map[string][]model.Object{}
	trace := func(each *resource.Resource) model.Object { return d.object(each, source, written, inTree) }
	return seq.Map(built.Resources(), trace), false
}

// object traces a built resource to the document that it came from.
func (d *watchedDisk) object(
	built *resource.Resource, source api.Source, written map[string][]model.Object, inTree bool,
) model.Object {
	origin, _ := built.GetOrigin()
	if !d.askedForOrigins {
		if err := built.SetOrigin(nil); err != nil {
			return model.Object{Source: source, Problem: message.AnnotationsNotText.Problem()}
		}
	}
	text, err := built.AsYAML()
	value, _ := yamledit.Document{Text: string(text)}.Decode()
	content, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return model.Object{Source: source, Problem: message.BuiltNoObject.Problem()}
	}
	object := model.Object{Manifest: &unstructured.Unstructured{Object: content}, Source: source}
	if flaw := flawOf(object.Manifest); flaw != nil {
		return model.Object{Source: source, Problem: flaw}
	}
	if origin == nil {
		return object
	}
	file := d.identity(filepath.Join(d.root, cmp.Or(origin.Path, origin.ConfiguredIn)))
	object.Source.File = d.shown(file)
	object.Source.Fetched = d.around(file) != nil
	if object.Source.Fetched || strings.HasSuffix(file, generatedSuffix) {
		return object
	}
	if _, known := written[file]; !known && origin.Path != "" {
		documents, _ := d.options.Cache.decode(d.texts[file])
		written[file] = seq.Flat(documents, func(each decoded) []model.Object { return each.objects(object.Source) })
	}
	// An overlay may have put a prefix or a suffix on the name.
	candidates := slices.DeleteFunc(slices.Clone(written[file]), func(o model.Object) bool {
		return o.Manifest == nil ||
			o.Manifest.GetKind() != built.GetKind() ||
			!strings.Contains(built.GetName(), o.Manifest.GetName())
	})
	if len(candidates) > 1 {
		candidates = seq.Where(candidates, func(o model.Object) bool { return o.Manifest.GetName() == built.GetName() })
	}
	if len(candidates) != 1 {
		return object
	}
	object.Source = candidates[0].Source
	// What the build only passes on is a plain manifest, which an edit of its file changes in a known way.
	isPatched := d.patched[""] || d.patched[built.GetKind()]
	if inTree && d.reads[file] == 1 && !isPatched && sameBody(content, candidates[0].Manifest.Object) {
		object.Source.Renderer = ""
	}
	return object
}

func sameBody(built, written map[string]any) bool {
	built, written = maps.Clone(built), maps.Clone(written)
	built["metadata"], written["metadata"] = nil, nil
	return reflect.DeepEqual(built, written)
}
