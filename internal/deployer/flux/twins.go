package flux

import (
	"path"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// refuseTwins gives a Problem to an object that is defined twice in one folder.
// The same object in two folders is allowed, since the folders may belong to two Kustomizations.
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
