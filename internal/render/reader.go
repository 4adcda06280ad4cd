package render

import (
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Reader is the code with which a deployer reads manifests.
type Reader int

// The readers.
const (
	// AnyReader is for a deployer that is not known. It refuses nothing that one of the others takes.
	AnyReader Reader = iota
	// KubectlReader is kubectl's resource builder, which Helm uses too.
	KubectlReader
	// KustomizeReader is Kustomize's parser.
	KustomizeReader
)

// read gives the objects of a document as the reader has them, or else its refusal.
func (o Options) read(document decoded, source api.Source, reader Reader) []model.Object {
	objects := document.objects(source)
	switch {
	case len(objects) == 0 || FirstProblem(objects) != nil:
		return objects
	case reader == KustomizeReader:
		return o.asKustomizeReads(document, objects)
	case reader == KubectlReader && hasInnerList(document.value):
		return []model.Object{{Source: objects[0].Source, Problem: message.ListInList.Problem()}}
	}
	return objects
}

// hasInnerList reports whether a document is a List with a List among its items, which kubectl cannot flatten.
// See FlattenListVisitor in https://github.com/kubernetes/cli-runtime/blob/v0.37.2/pkg/resource/visitor.go
func hasInnerList(document any) bool {
	holdsItems := func(value any) bool {
		content, _ := value.(map[string]any)
		manifest := &unstructured.Unstructured{Object: content}
		return isList(manifest) && manifest.IsList()
	}
	return holdsItems(document) && slices.ContainsFunc(fields.Or[[]any](document, nil, "items"), holdsItems)
}

// readerOf gives the reader of one document of a chart.
func readerOf(installation model.Installation, document decoded, source api.Source) Reader {
	isHook := fields.Or(document.value, "", "metadata", "annotations", "helm.sh/hook") != ""
	switch {
	case source.ChartCRD: // no post-renderer gets it, and only an install reads it
		return AnyReader
	case installation.Kustomized == model.KustomizedWhole:
		return KustomizeReader
	case installation.Kustomized == model.KustomizedButHooks && !isHook:
		return KustomizeReader
	case installation.AsInstall:
		return KubectlReader
	}
	return AnyReader
}

// isReadByKubectl reports whether `kubectl apply -f` of the folder reads the file even without --recursive.
// See ExpandPathsToFileVisitors in https://github.com/kubernetes/cli-runtime/blob/v0.37.2/pkg/resource/visitor.go
func isReadByKubectl(file input) bool {
	return filepath.Dir(file.path) == file.top && slices.Contains(manifestExtensions, filepath.Ext(file.path))
}
