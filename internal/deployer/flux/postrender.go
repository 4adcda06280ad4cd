package flux

import (
	"cmp"
	"encoding/json"
	"maps"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// postRenderer does what helm-controller does to a chart's output.
func (p *planner) postRenderer(release helmv2.HelmRelease) func([]model.Object) []model.Object {
	isHook := func(object model.Object) bool { return HelmRelease.Describe().Hook.On(object.Manifest) != "" }
	passes := func(object model.Object) bool {
		if object.Problem != nil || object.Source.ChartCRD {
			return false
		}
		return !isHook(object) || release.GetPostRenderStrategy() != helmv2.PostRenderStrategyNoHooks
	}
	common := cmp.Or(release.Spec.CommonMetadata, &helmv2.CommonMetadata{})
	origin := map[string]string{releaseNameKey: release.Name, releaseNamespaceKey: release.Namespace}
	return func(objects []model.Object) []model.Object {
		for _, renderer := range release.Spec.PostRenderers {
			var settings types.Kustomization
			encoded, _ := json.Marshal(renderer.Kustomize) // Flux's type and Kustomize's have the same JSON form
			_ = json.Unmarshal(encoded, &settings)
			var failure redact.Value
			objects, failure = p.repository.Rebuild(objects, passes, settings)
			if failure.IsShown() {
				objects = []model.Object{{Problem: message.PostRendererFails.With(message.Evidence{Value: failure})}}
				break
			}
		}
		// Kustomize refuses an object that one run has twice.
		// Only the strategy `separate` gives hooks a run of their own.
		type inRun struct {
			kube.Key
			isApart bool
		}
		separates := release.GetPostRenderStrategy() == helmv2.PostRenderStrategySeparate
		identify := func(object model.Object) inRun {
			return inRun{kube.KeyOf(object.Manifest), separates && isHook(object)}
		}
		seen := map[inRun]bool{}
		return seq.Map(objects, func(object model.Object) model.Object {
			if object.Source.File == "" {
				object.Source = p.fetchedSource(object.Source)
			}
			switch {
			case passes(object) && seen[identify(object)]:
				object.Problem = message.DefinedTwice.With(message.Evidence{File: object.Source.File})
			case passes(object):
				seen[identify(object)] = true
				annotated := stamped(object.Manifest, "annotations", common.Annotations)
				object.Manifest = stamped(annotated, "labels", labels.Merge(common.Labels, origin))
			case object.Problem == nil && object.Source.ChartCRD:
				object.Manifest = stamped(object.Manifest, "labels", origin)
			}
			return object
		})
	}
}

// stamped adds labels or annotations to a copy. A section of the wrong type stays, for the server to refuse.
func stamped(manifest *unstructured.Unstructured, section string, added map[string]string) *unstructured.Unstructured {
	metadata := maps.Clone(fields.Or[map[string]any](manifest.Object, nil, "metadata"))
	existing, isMap := metadata[section].(map[string]any)
	if len(added) == 0 || metadata == nil || (!isMap && metadata[section] != nil) {
		return manifest
	}
	merged, content := map[string]any{}, maps.Clone(manifest.Object)
	maps.Copy(merged, existing)
	for key, value := range added {
		merged[key] = value
	}
	metadata[section], content["metadata"] = merged, metadata
	return &unstructured.Unstructured{Object: content}
}
