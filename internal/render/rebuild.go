package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// positionKey ties each object that Kustomize gives back to the one that went in.
const positionKey = "ssa-preflight.invalid/position"

// Rebuild passes the chosen objects through a kustomization that names no file. The objects keep their places, unless
// a patch deletes one.
// The failure is Kustomize's reason, without the values that it may quote. It is the zero Value if there is none.
func (o Options) Rebuild(
	objects []model.Object, chosen func(model.Object) bool, settings types.Kustomization,
) (rebuilt []model.Object, failure redact.Value) {
	rebuilt = slices.Clone(objects)
	var stream bytes.Buffer
	var sent []int
	names := redact.Words{}.Add(idPlaceholders, settings.Namespace)
	for index, object := range objects {
		if object.Problem != nil || object.Manifest.GetName() == "" || !chosen(object) {
			continue
		}
		marked := object.Manifest.DeepCopy()
		if fields.At(marked, fields.Named("metadata", "annotations")) == nil {
			marked.SetAnnotations(map[string]string{})
		}
		// This fails only if the annotations are no map, and the server refuses such an object anyway.
		err := unstructured.SetNestedField(marked.Object, strconv.Itoa(index), "metadata", "annotations", positionKey)
		if err == nil {
			encoded, _ := yaml.Marshal(marked.Object) // it was JSON before
			stream.Write(append(encoded, "---\n"...))
			addNames(names, "", marked.Object)
			sent, rebuilt[index].Manifest = append(sent, index), nil
		}
	}

	disk := filesys.MakeFsInMemory()
	settings.Resources = []string{"objects.yaml"}
	top, _ := json.Marshal(settings)
	// A write to memory does not fail.
	_ = disk.WriteFile("/objects.yaml", stream.Bytes())
	_ = disk.WriteFile("/kustomization.yaml", top)
	built, err := kustomize(func(disk filesys.FileSystem, folder string) (resmap.ResMap, error) {
		memory := o.watchMemory("a post-renderer")
		defer memory.stop()
		memory.allowFor(stream.Len())
		return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, folder)
	}, disk, "/")
	if err != nil {
		return objects, redact.RenderError(err, names, o.Guard)
	}
	for _, resource := range built.Resources() {
		result := &unstructured.Unstructured{}
		if encoded, err := resource.MarshalJSON(); err != nil || result.UnmarshalJSON(encoded) != nil {
			const reason = "what it built is no object"
			return objects, redact.RenderError(errors.New(reason), names.Add(reason), o.Guard)
		}
		index, err := strconv.Atoi(resource.GetAnnotations()[positionKey])
		if err != nil || !slices.Contains(sent, index) || rebuilt[index].Manifest != nil {
			// A patch has replaced the annotations, so the object is matched by its kind and name.
			open := seq.Where(sent, func(index int) bool { return rebuilt[index].Manifest == nil })
			isSame := func(index int) bool {
				manifest := objects[index].Manifest
				return manifest.GetKind() == result.GetKind() && manifest.GetName() == result.GetName()
			}
			index = open[max(slices.IndexFunc(open, isSame), 0)]
		}
		unstructured.RemoveNestedField(result.Object, "metadata", "annotations", positionKey)
		if len(fields.Or[map[string]any](result.Object, nil, "metadata", "annotations")) == 0 {
			result.SetAnnotations(nil)
		}
		rebuilt[index].Manifest = result
	}
	isDeleted := func(object model.Object) bool { return object.Manifest == nil && object.Problem == nil }
	return slices.DeleteFunc(rebuilt, isDeleted), failure
}
