package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// helmSource is the comment with which `helm template` starts each document.
var helmSource = regexp.MustCompile(`\A# Source: (.*\S)`)

// objects unpacks a document, Lists included. Whatever is not an object becomes a Problem.
func (d decoded) objects(source api.Source) []model.Object {
	source.Line, source.Text, source.TextLine, source.TextOffset = d.FirstLine(), d.Text, d.Line, d.Offset
	if d.err != nil {
		source.Line = d.err.Line
		problem := message.DoesNotParse.With(message.Evidence{Detail: d.err.Message})
		return []model.Object{{Source: source, Problem: problem}}
	}
	objects := unpack(d.value, source, nil, sync.OnceValue(d.Parse))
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

// ObjectsIn unpacks a value that has no text.
func ObjectsIn(value any, source api.Source) []model.Object {
	return unpack(value, source, nil, func() yamledit.Tree { return yamledit.Tree{} })
}

func unpack(value any, source api.Source, at fields.Path, tree func() yamledit.Tree) (objects []model.Object) {
	content, _ := value.(map[string]any)
	manifest := &unstructured.Unstructured{Object: content}
	if flaw := flawOf(manifest); flaw != nil {
		return []model.Object{{Source: source, Problem: flaw}}
	} else if !isList(manifest) {
		return []model.Object{{Manifest: manifest, Source: source, IsListItem: len(source.Items) > 0 || source.InList}}
	}
	at = append(at.Copy(), fields.Named("items")...)
	items, _ := content["items"].([]any)
	places := append(tree().Items(at), make([]yamledit.Item, len(items))...)
	for index, item := range items {
		// The items of a typed list, such as a raw API answer, leave their kind to the list.
		if entry, isMap := item.(map[string]any); isMap && entry["kind"] == nil && entry["apiVersion"] == nil {
			entry = maps.Clone(entry)
			entry["apiVersion"] = manifest.GetAPIVersion()
			entry["kind"] = strings.TrimSuffix(manifest.GetKind(), "List")
			item = entry
		}
		inner, own := source, places[index].Own
		inner.Line = places[index].Line
		if own.Text == "" {
			inner.Items = append(slices.Clone(source.Items), index)
			position := append(at.Copy(), fieldpath.PathElement{Index: &index})
			objects = append(objects, unpack(item, inner, position, tree)...)
		} else {
			inner.Text, inner.TextLine, inner.TextOffset = own.Text, own.Line, own.Offset
			inner.Items, inner.InList = nil, true
			objects = append(objects, unpack(item, inner, nil, sync.OnceValue(own.Parse))...)
		}
	}
	return objects
}

// isList allows for a custom kind whose name ends in List.
func isList(manifest *unstructured.Unstructured) bool {
	return strings.HasSuffix(manifest.GetKind(), "List") && (manifest.IsList() || manifest.GetName() == "")
}

// flawOf says why a document is neither an object nor a List of them.
func flawOf(manifest *unstructured.Unstructured) *message.Problem {
	version, versionErr := schema.ParseGroupVersion(manifest.GetAPIVersion())
	identity := manifest.GetAPIVersion() + manifest.GetKind() + manifest.GetNamespace()
	if version.Group != rbacv1.GroupName {
		identity += manifest.GetName()
	}
	switch {
	case manifest.Object == nil:
		return message.NotAnObject.Problem()
	case manifest.GetKind() == "":
		return message.NoKind.Problem()
	case manifest.GetAPIVersion() == "" || versionErr != nil:
		return message.NoAPIVersion.Problem()
	case strings.ContainsFunc(identity, unicode.IsSpace): // a line below has run into it, which may be a Secret's
		return message.SpaceInIdentity.Problem()
	case isList(manifest) && hidesItems(manifest.Object):
		return message.NoItems.Problem()
	}
	return nil
}

func hidesItems(list map[string]any) bool {
	written, stated := list["items"]
	items, isList := written.([]any)
	stray := slices.ContainsFunc(slices.Collect(maps.Keys(list)), func(key string) bool {
		return !slices.Contains([]string{"apiVersion", "kind", "metadata", "items"}, key)
	})
	return !stated || (written != nil && !isList) || (len(items) == 0 && stray)
}
