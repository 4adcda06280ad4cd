package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file has the one rule for what is older: the base, run in the same way, has the finding too.

// Base is what the base's run has found. The zero Base has nothing, so that every finding is the change's own.
type Base struct {
	found sets.Set[identity]
	// repeated are the objects whose run in the base would be the very same, if they are untouched.
	repeated sets.Set[string]
}

// identity is equal for a finding and the same one in the base.
type identity struct {
	object                     string
	sort                       finding.Sort
	code, field, path, manager string
}

func identify(object finding.Object, found *finding.Finding) identity {
	id := identity{object: object.Title(), sort: found.Sort, code: found.Code}
	// Two hidden fields print alike, so the path tells them apart.
	id.field, id.path = found.Field.String(), found.Field.Path().String()
	if found.Sort == finding.SortConflict {
		id.manager = found.Owner.Manager
	}
	return id
}

// comparedOn gives the findings of an object that can be older.
func comparedOn(object finding.Object) []*finding.Finding {
	return seq.Where(object.Findings, func(found *finding.Finding) bool {
		if found.Sort == finding.SortProblem {
			return object.IsRefused() || object.Status == api.StatusUnchecked
		}
		return found.Sort == finding.SortConflict || found.Sort == finding.SortHazard
	})
}

// BaseToRun is the unit's base, with only the objects that have findings now, and those that they rest on.
// It is nil if there is nothing to ask.
// An untouched object is run too, since a change elsewhere, such as a new autoscaler, may be the cause.
func BaseToRun(u *model.Unit, objects []finding.Object) *model.Unit {
	type name struct{ kind, name string }
	troubled := sets.New[name]()
	for _, object := range objects {
		if len(comparedOn(object))+len(object.Suspected) > 0 {
			troubled.Insert(name{object.Kind, object.Name})
		}
	}
	if u.Base == nil || len(troubled) == 0 {
		return nil
	}
	inQuestion := seq.Where(u.Base.Objects, func(object model.Object) bool {
		return object.Manifest != nil && troubled.Has(name{object.Manifest.GetKind(), object.Manifest.GetName()})
	})
	foundations := u.Base.Foundations(inQuestion, u.Base.Objects)
	base, _ := u.Base.Narrow(func(index int) bool {
		manifest := u.Base.Objects[index].Manifest
		if manifest == nil || troubled.Has(name{manifest.GetKind(), manifest.GetName()}) {
			return true
		}
		// These decide the answers for others by when they are deployed.
		return slices.Contains(foundations, manifest) || len(kube.NodePortsOf(manifest)) > 0
	})
	if u.Origin != nil && base.Origin != nil { // the same units may bring what it lacks
		base.Origin = new(*base.Origin)
		base.Origin.Unseen = u.Origin.Unseen
	}
	return base
}

// BaseOf reads what a run of BaseToRun has found.
func BaseOf(objects []finding.Object) Base {
	result := Base{found: sets.New[identity]()}
	for _, object := range seq.Where(objects, func(object finding.Object) bool { return !object.Cause.IsFault() }) {
		for _, found := range slices.Concat(comparedOn(object), object.Suspected) {
			result.found.Insert(identify(object, found))
		}
	}
	return result
}

// SameAs is the base of a unit that the change leaves as it was, and that needs no server: its run is this one.
func SameAs(objects []finding.Object) Base {
	return Base{repeated: sets.New(seq.Map(objects, finding.Object.Title)...)}
}

// Older gives the objects' findings that the base has too.
func (b Base) Older(objects []finding.Object) sets.Set[*finding.Finding] {
	older := sets.New[*finding.Finding]()
	for _, object := range objects {
		isSameRun := object.Untouched && b.repeated.Has(object.Title()) && !object.Cause.IsFault()
		for _, found := range slices.Concat(comparedOn(object), object.Suspected) {
			if isSameRun || b.found.Has(identify(object, found)) {
				older.Insert(found)
			}
		}
	}
	return older
}

// HasOnlyOlder is true of an object that has findings, all of which the base has too.
func HasOnlyOlder(run finding.Run, object finding.Object) bool {
	compared := comparedOn(object)
	return len(compared) > 0 && run.Older.HasAll(compared...)
}
