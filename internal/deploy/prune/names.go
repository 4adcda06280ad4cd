package prune

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// unknownNames is what a unit's render leaves open about the names of its objects.
type unknownNames struct {
	// unnamed counts the entries that may stand for any objects. broken is set when the change itself brings one.
	unnamed int
	broken  bool
	// kinds are those of which an object may get another name than it shows.
	kinds sets.Set[schema.GroupKind]
	// unfilled are the objects whose names still have a variable.
	unfilled []kube.Key
}

func (v unknownNames) namesAll() bool { return v.unnamed+len(v.unfilled) == 0 }

func isUnfilled(key kube.Key) bool { return strings.Contains(key.Namespace+key.Name, "${") }

func unknownNamesIn(u *model.Unit) unknownNames {
	v := unknownNames{kinds: sets.New[schema.GroupKind]()}
	for index, object := range u.Objects {
		switch problem := object.Problem; {
		case problem == nil:
		case object.Manifest == nil || standsForUnit(u, object):
			v.unnamed++
			v.broken = v.broken || index >= len(u.Untouched) || !u.Untouched[index] || object.Manifest != nil
		case problem.Status != api.StatusSkipped || problem.Cause == api.CauseVolatile || object.Encrypted:
			key := kube.KeyOf(object.Manifest)
			v.kinds.Insert(key.GroupKind)
			if isUnfilled(key) {
				v.unfilled = append(v.unfilled, key)
			}
		}
	}
	return v
}

// mayBeRespelled reports whether the change gives an object of the kind a name that cannot be worked out,
// and so may be the old name.
func (m *member) mayBeRespelled(kind schema.GroupKind) bool {
	return slices.ContainsFunc(m.unknown.unfilled, func(key kube.Key) bool {
		return key.GroupKind == kind && !slices.Contains(m.unknownBefore.unfilled, key)
	})
}

// mayBePart reports whether every path of the unit lies below the folder that its deployer's own object names.
func (m *member) mayBePart() bool {
	folder := fields.At(m.Declaration(), outline.Dotted(m.tool.Describe().Folder)[0])
	whole, isNamed := folder.(string)
	return isNamed && len(m.Folders) > 0 && !slices.ContainsFunc(m.Folders, func(own string) bool {
		return own == render.Clean(whole) || render.Within(render.Clean(whole), own) == ""
	})
}
