package render

import (
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Given a folder with no kustomization, Flux writes one that lists every kustomization below it. A base is then built
// beside its overlay, and the build fails on each object that the overlay has not renamed.
// See scanManifests in https://github.com/fluxcd/pkg/blob/kustomize/v1.41.0/kustomize/kustomize_generator.go

// objectInPath is an object within one of the user's paths.
type objectInPath struct {
	kube.Key
	top string
}

// listedBases has the folder of the base that defines each object, for the bases that a search has found.
type listedBases map[objectInPath]string

func (o Options) basesAmong(inputs []input, results []loaded, isPart func(input) bool) listedBases {
	bases := listedBases{}
	for index, in := range inputs {
		if in.kind != kustomization || !isPart(in) || !results[index].built || results[index].isComponent {
			continue
		}
		for _, manifest := range model.Manifests(results[index].objects) {
			bases[objectInPath{kube.KeyOf(manifest), in.top}] = o.display(in.path)
		}
	}
	return bases
}

// refuseTwins gives a Problem to each of an input's objects that a base in the same path has too.
func (b listedBases) refuseTwins(in input, objects []model.Object) []model.Object {
	if len(b) == 0 {
		return objects
	}
	return seq.Map(objects, func(object model.Object) model.Object {
		if object.Problem != nil {
			return object
		}
		if base, isTwin := b[objectInPath{kube.KeyOf(object.Manifest), in.top}]; isTwin {
			object.Problem = message.BaseBesideOverlay.With(message.Evidence{File: base})
		}
		return object
	})
}
