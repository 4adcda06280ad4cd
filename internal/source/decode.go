package source

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// decoded is a document with its value, or with the reason that it has none.
type decoded struct {
	document.Document
	value any
	err   *document.Error
}

// Cache remembers decoded files by their text. Their objects are shared, so nothing may modify one.
type Cache struct{ files sync.Map }

func (c *Cache) decode(text string) ([]decoded, error) {
	first, _ := cmp.Or(c, &Cache{}).files.LoadOrStore(text, sync.OnceValues(func() ([]decoded, error) { return decodeAll(text, false) }))
	return first.(func() ([]decoded, error))()
}

func decodeAll(text string, lastKeyWins bool) ([]decoded, error) {
	split := document.Split(text)
	if len(split) > maxObjects {
		return nil, errTooManyObjects
	}
	documents := make([]decoded, len(split))
	seq.Parallel(split, min(runtime.GOMAXPROCS(0), len(split)/64), func(index int, each document.Document) {
		each.LastKeyWins = lastKeyWins
		value, err := each.Decode()
		documents[index] = decoded{each, value, err}
	})
	return slices.DeleteFunc(documents, func(d decoded) bool { return d.value == nil && d.err == nil }), nil
}

var (
	manifestKey = regexp.MustCompile(`(?m)^[ \t-]{0,2}(apiVersion|kind) *:|"(apiVersion|kind)" *:`)
	// toolConfig matches the files that look like objects and are never sent to a server.
	toolConfig = regexp.MustCompile(`^(v1 Config|(skaffold|kind\.x-k8s\.io|k3d\.io|eksctl\.io|backstage\.io|kpt\.dev|kubeadm\.k8s\.io|audit\.k8s\.io|[\w.]+\.config\.k8s\.io)/.*)$`)
)

// resemblesManifest is false for what is plainly something else, such as a workflow or a values file.
func (d decoded) resemblesManifest() bool {
	if d.err != nil {
		return manifestKey.MatchString(strings.ReplaceAll(d.Text, "\x00", "")) // NULs: UTF-16 without its mark
	}
	if items, isList := d.value.([]any); isList && len(items) > 0 {
		return decoded{value: items[0]}.resemblesManifest()
	}
	content, _ := d.value.(map[string]any)
	stated := map[string]bool{}
	for key := range content {
		stated[strings.ToLower(key)] = true
	}
	body := stated["metadata"] || stated["spec"] || stated["data"] || stated["stringdata"]
	resembles := (stated["apiversion"] && stated["kind"]) || ((stated["apiversion"] || stated["kind"]) && body) || (stated["metadata"] && stated["spec"])
	return resembles && !toolConfig.MatchString(fmt.Sprint(content["apiVersion"], " ", content["kind"]))
}

// helmSource is the comment with which `helm template` starts each document.
var helmSource = regexp.MustCompile(`\A# Source: (.*\S)`)

// objects unpacks a document, Lists included. Whatever is not an object becomes a Problem.
func (d decoded) objects(source api.Source) []api.Object {
	source.Line, source.Text, source.TextLine, source.TextOffset = d.FirstLine(), d.Text, d.Line, d.Offset
	if d.err != nil {
		source.Line = d.err.Line
		return []api.Object{broken(source, api.CauseParse, strings.ToUpper(d.err.Message[:1])+d.err.Message[1:])}
	}
	objects := d.unpack(d.value, source, nil, sync.OnceValue(d.Parse))
	if template := helmSource.FindStringSubmatch(d.Text); template != nil {
		for index := range objects {
			source := &objects[index].Source
			if source.Renderer == api.RendererStdin {
				*source = api.Source{File: template[1], Renderer: api.RendererStdin}
			}
			source.ChartCRD = strings.Contains(template[1], "/crds/") && !strings.Contains(template[1], "/templates/")
		}
	}
	return objects
}

func (d decoded) unpack(value any, source api.Source, at fields.Path, tree func() document.Tree) (objects []api.Object) {
	content, isMap := value.(map[string]any)
	manifest := &unstructured.Unstructured{Object: content}
	items, hasItems := content["items"].([]any)
	_, versionErr := schema.ParseGroupVersion(manifest.GetAPIVersion())
	refuse := func(problem string) []api.Object { return []api.Object{broken(source, api.CauseParse, problem)} }
	switch {
	case !isMap:
		return refuse("This is not a Kubernetes object, which starts with `apiVersion` and `kind`. Put several objects in separate documents, or in a `List`.")
	case manifest.GetKind() == "":
		return refuse("This document has no `kind`. Add it, or remove a stray `---` above.")
	case manifest.GetAPIVersion() == "" || versionErr != nil:
		return refuse("This document has no valid `apiVersion`. Add one such as `apps/v1`, and check the key's spelling.")
	case !strings.HasSuffix(manifest.GetKind(), "List") || (!hasItems && manifest.GetName() != ""):
		return []api.Object{{Manifest: manifest, Source: source}}
	}
	for index, item := range items {
		// The items of a typed list, such as a raw API answer, leave their kind to the list.
		if entry, isMap := item.(map[string]any); isMap && entry["kind"] == nil && entry["apiVersion"] == nil {
			entry = maps.Clone(entry)
			entry["apiVersion"], entry["kind"] = manifest.GetAPIVersion(), strings.TrimSuffix(manifest.GetKind(), "List")
			item = entry
		}
		position := append(at.Copy(), fields.Named("items")[0], fieldpath.PathElement{Index: &index})
		inner := source
		inner.Items, inner.Line = append(slices.Clone(source.Items), index), tree().LineOf(position)
		objects = append(objects, d.unpack(item, inner, position, tree)...)
	}
	return objects
}

func broken(source api.Source, cause api.Cause, message string) api.Object {
	return api.Object{Source: source, Problem: &api.Problem{Status: api.StatusRejected, Cause: cause, Message: message}}
}

// Manifests are those of the objects that have no problem.
func Manifests(objects []api.Object) []*unstructured.Unstructured {
	return seq.Pick(objects, func(object api.Object) (*unstructured.Unstructured, bool) {
		return object.Manifest, object.Problem == nil
	})
}

// FirstProblem says where the first object that has a problem is written, and what it is.
func FirstProblem(objects []api.Object) error {
	if first := seq.First(objects, func(object api.Object) bool { return object.Problem != nil }); first.Problem != nil {
		return fmt.Errorf("%s:%d: %s", first.Source.File, first.Source.Line, first.Problem.Message)
	}
	return nil
}

// Decode reads the objects of one text, and fails on the first document that is not one. In what Helm renders, lastKeyWins.
func Decode(name, text string, lastKeyWins bool) (manifests []*unstructured.Unstructured, err error) {
	documents, err := decodeAll(text, lastKeyWins)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, each := range documents {
		// Positions cost a second parse, which a large dump should pay only for an error.
		objects := each.unpack(each.value, api.Source{}, nil, func() document.Tree { return document.Tree{} })
		if FirstProblem(objects) != nil {
			return nil, FirstProblem(each.objects(api.Source{File: name}))
		}
		manifests = append(manifests, Manifests(objects)...)
	}
	return manifests, nil
}
