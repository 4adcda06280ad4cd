package flux

import (
	"cmp"
	"path"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// moveTo runs Kustomize's namespace transformer, as a targetNamespace does. That also renames a Namespace,
// and follows references such as a binding's to its ServiceAccount.
func moveTo(namespace string, objects []model.Object) []model.Object {
	taken := map[kube.Key]bool{}
	objects = seq.Map(objects, func(object model.Object) model.Object {
		if object.Problem != nil || object.Manifest.GetName() == "" {
			return object
		}
		key := kube.KeyOf(object.Manifest)
		if key.Namespace = namespace; key.GroupKind == kube.Namespace {
			key.Name = namespace
		}
		if taken[key] {
			object.Problem = message.CollidesInTarget.With(message.Evidence{Namespace: namespace})
		}
		taken[key] = true
		return object
	})
	objects, failure := render.Options{}.Rebuild(objects, func(model.Object) bool { return true }, types.Kustomization{Namespace: namespace})
	for index := 0; failure.IsShown() && index < len(objects); index++ {
		problem := message.TargetNamespaceFails.With(message.Evidence{Value: failure})
		objects[index].Problem = cmp.Or(objects[index].Problem, problem)
	}
	return objects
}

// refuseTwins marks an object that its folder has already. Two folders may be two Kustomizations.
func refuseTwins(objects []model.Object) []model.Object {
	type identity struct {
		kube.Key
		folder string
	}
	first := map[identity]string{}
	return seq.Map(objects, func(object model.Object) model.Object {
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
