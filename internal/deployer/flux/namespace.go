package flux

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/withhold"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// positionKey ties each object that Kustomize gives back to the one that went in.
const positionKey = "ssa-preflight.invalid/position"

// moveTo runs Kustomize's namespace transformer, as a targetNamespace does. That also renames a Namespace,
// and follows references such as a binding's to its ServiceAccount.
func moveTo(namespace string, objects []api.Object) []api.Object {
	objects = slices.Clone(objects)
	var stream bytes.Buffer
	taken := map[kube.Key]bool{}
	for index, object := range objects {
		if object.Problem != nil || object.Manifest.GetName() == "" {
			continue
		}
		key := kube.KeyOf(object.Manifest)
		key.Namespace = namespace
		if key.GroupKind == kube.Namespace {
			key.Name = namespace
		}
		if taken[key] {
			objects[index].Problem = message.CollidesInTarget.With(message.Evidence{Namespace: namespace})
			continue
		}
		taken[key] = true
		marked := object.Manifest.DeepCopy()
		if fields.At(marked, fields.Named("metadata", "annotations")) == nil {
			marked.SetAnnotations(map[string]string{})
		}
		if unstructured.SetNestedField(marked.Object, strconv.Itoa(index), "metadata", "annotations", positionKey) == nil { // else the server refuses it
			encoded, _ := yaml.Marshal(marked.Object) // it was JSON before
			stream.Write(append(encoded, "---\n"...))
		}
	}

	disk := filesys.MakeFsInMemory()
	top, _ := json.Marshal(types.Kustomization{Namespace: namespace, Resources: []string{"objects.yaml"}})
	_, _ = disk.WriteFile("/objects.yaml", stream.Bytes()), disk.WriteFile("/kustomization.yaml", top) // memory does not fail
	built, err := source.Kustomize(disk, "/", krusty.ReorderOptionNone)
	if err != nil {
		failure := message.TargetNamespaceFails.With(message.Evidence{Detail: (*withhold.Guard)(nil).Error(err.Error(), nil)})
		for index := range objects {
			objects[index].Problem = cmp.Or(objects[index].Problem, failure)
		}
		return objects
	}
	for _, resource := range built.Resources() {
		index, _ := strconv.Atoi(resource.GetAnnotations()[positionKey])
		moved := &unstructured.Unstructured{}
		if encoded, err := resource.MarshalJSON(); err == nil && moved.UnmarshalJSON(encoded) == nil {
			unstructured.RemoveNestedField(moved.Object, "metadata", "annotations", positionKey)
			if len(moved.GetAnnotations()) == 0 {
				moved.SetAnnotations(nil)
			}
			objects[index].Manifest = moved
		}
	}
	return objects
}

// refuseTwins marks an object that its folder has already. Two folders may be two Kustomizations.
func refuseTwins(objects []api.Object) []api.Object {
	type identity struct {
		kube.Key
		folder string
	}
	first := map[identity]string{}
	return seq.Map(objects, func(object api.Object) api.Object {
		if object.Problem != nil || object.Manifest == nil || object.Source.Renderer != "" {
			return object
		}
		id := identity{kube.KeyOf(object.Manifest), path.Dir(object.Source.File)}
		if file, seen := first[id]; seen {
			object.Problem = message.DefinedTwice.With(message.Evidence{File: file})
		} else {
			first[id] = object.Source.File
		}
		return object
	})
}
