package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/provider"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Kustomize has another YAML parser than kubectl and Helm. It refuses a repeated key and a number as a key, and
// takes an unquoted `yes` for text. helm-controller passes every chart through it, to add its labels:
// https://github.com/fluxcd/helm-controller/blob/v1.6.3/internal/postrender/transformer.go

// kustomizeReading is how Kustomize's reading of a document differs from kubectl's.
type kustomizeReading struct {
	// changed are the objects that have other values.
	changed map[kube.Key]*unstructured.Unstructured
	err     error
}

// asKustomizeReads gives a document's objects with the values that Kustomize reads, or else its refusal.
// Each text is read once in a run, since a release is rendered several times, and its base is much the same.
func (o Options) asKustomizeReads(document decoded, objects []model.Object) []model.Object {
	type rereading [sha256.Size]byte
	question := rereading(sha256.Sum256([]byte(document.Text)))
	reading := Once(cmp.Or(o.Cache, &Cache{}), question, func() kustomizeReading {
		return readWithKustomize(document.Text, model.Manifests(objects))
	})
	if reading.err != nil {
		names := redact.Words{}.Add(idPlaceholders)
		addNames(names, "", document.value)
		evidence := message.Evidence{Value: redact.RenderError(reading.err, names, o.Guard)}
		return []model.Object{{Source: objects[0].Source, Problem: message.KustomizeCannotRead.With(evidence)}}
	}
	return seq.Map(objects, func(object model.Object) model.Object {
		object.Manifest = cmp.Or(reading.changed[kube.KeyOf(object.Manifest)], object.Manifest)
		return object
	})
}

func readWithKustomize(text string, byKubectl []*unstructured.Unstructured) (reading kustomizeReading) {
	defer func() {
		if failure := recover(); failure != nil { // as Flux does, since odd input can make the parser panic
			reading.err = fmt.Errorf("%v", failure)
		}
	}()
	nodes, err := provider.NewDefaultDepProvider().GetResourceFactory().RNodesFromBytes([]byte(text))
	if err != nil {
		return kustomizeReading{err: err}
	}
	known := map[kube.Key]*unstructured.Unstructured{}
	for _, manifest := range byKubectl {
		known[kube.KeyOf(manifest)] = manifest
	}
	reading.changed = map[kube.Key]*unstructured.Unstructured{}
	for _, node := range nodes {
		manifest := &unstructured.Unstructured{}
		encoded, err := node.MarshalJSON()
		if err == nil {
			err = utiljson.Unmarshal(encoded, &manifest.Object)
		}
		if err != nil {
			return kustomizeReading{err: err}
		}
		if key := kube.KeyOf(manifest); !reflect.DeepEqual(manifest, known[key]) {
			reading.changed[key] = manifest
		}
	}
	return reading
}
