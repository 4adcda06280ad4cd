package flow

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// leftOut lists what no unit of the run has checked, and says of each part whether the change touches it.
// ofDeletions are the omissions that the search for deletions has made.
func (r *Runner) leftOut(ctx context.Context, tasks []*task, ofDeletions []api.Omission) []api.Omission {
	omissions := r.unreadEdits(ctx, tasks)
	// One target may check a file that another does not read.
	covered := sets.New(seq.Flat(tasks, func(t *task) []string { return t.Spec.FileUse.Used() })...)
	listed := sets.New(seq.Map(omissions, func(omission api.Omission) string { return omission.File })...)
	for _, t := range tasks {
		for _, file := range t.Spec.FileUse.Unused {
			if !covered.Has(file.Path) && !listed.Has(file.File) {
				listed.Insert(file.File)
				file.Target, file.Changed = t.Spec.Name, r.spoilsFolder(t, file)
				file.Untouched = t.hasBase() && !file.Changed
				omissions = append(omissions, wording.Omission(file.Omission))
			}
		}
		for _, omission := range t.omissions() {
			if omission.Cause == api.OmittedOtherCluster && omission.Changed {
				omission.Edited = r.editedFor(tasks, t.Spec.Cluster)
			}
			omission.Untouched = t.hasBase() && !omission.Changed
			omissions = append(omissions, omission)
		}
	}
	return append(omissions, r.placeInChange(tasks, ofDeletions)...)
}

// isStateless is true of a target whose sandbox copies no cluster.
// A unit that neither Git nor the base has goes by the run's first.
func (r *Runner) isStateless(tasks []*task, target string) bool {
	specs := append(seq.Map(tasks, func(t *task) model.Spec { return t.Spec }), r.Removed...)
	own := seq.Where(specs, func(spec model.Spec) bool { return spec.Name == target })
	return r.Clusters.AddressOf(append(own, specs...)[0].Cluster).HasNoState()
}

// placeInChange says whether the change touches what is not known of some deletions. With no cluster or state,
// nothing can be known of them, and the verdict says so once.
func (r *Runner) placeInChange(tasks []*task, omissions []api.Omission) []api.Omission {
	omissions = seq.Where(omissions, func(omission api.Omission) bool { return !r.isStateless(tasks, omission.Target) })
	return seq.Map(omissions, func(omission api.Omission) api.Omission {
		hasBase := r.BaseConfig != nil // for a unit that has left Git
		if t := seq.First(tasks, func(t *task) bool { return t.Spec.Name == omission.Target }); t != nil {
			hasBase, omission.Changed = t.hasBase(), omission.Changed || t.isEdited()
		}
		omission.Untouched = hasBase && !omission.Changed
		return omission
	})
}

// omissions are the parts of one unit that were left out.
func (t *task) omissions() []api.Omission {
	if t.isUnselected() {
		gap := notSelected(t.Spec.Name, t.Spec.Origin.Unit)
		gap.Changed = t.isEdited()
		return []api.Omission{gap}
	}
	ofCheck := seq.Map(t.result.LeftOut, func(omission api.Omission) api.Omission {
		omission.Changed = omission.Changed || t.isEdited()
		return omission
	})
	encrypted := seq.Pick(t.result.Objects, func(object api.ObjectResult) (api.Omission, bool) {
		gap := message.EditEncrypted.With(message.Evidence{})
		gap.Target, gap.File, gap.Line, gap.Changed = object.Target, object.File, object.Line, true
		gap.Kind, gap.Namespace, gap.Name = object.Kind, object.Namespace, object.Name
		return wording.Omission(gap), object.Cause == api.CauseEncrypted && t.hasBase() && !object.Untouched && t.alters(object)
	})
	ofWalk := cmp.Or(t.Spec.Origin, &model.Origin{}).Gaps
	return slices.Concat(seq.Map(ofWalk, wording.Omission), ofCheck, encrypted, seq.Map(known.NotFollowed(t.rendered(), t.result.Objects, t.Follows), wording.Omission))
}

func (t *task) hasBase() bool { return t.Spec.Before != nil }

// isEdited reports whether there is a base, and the change alters what goes into the unit.
func (t *task) isEdited() bool {
	spec := t.Spec
	switch {
	case !t.hasBase():
		return false
	case spec.IsDeclared():
		return spec.Origin.Edited
	case spec.TakesFlagValues || !reflect.DeepEqual(spec.Resource, spec.Before.Resource):
		return true
	case spec.Chart != nil:
		return spec.Chart.Digest != spec.Before.Chart.Digest
	}
	return !model.SameObjects(spec.Objects, spec.Before.Objects)
}

// rendersOtherwise reports whether the unit's objects or its declaration differ from the base's, or may.
func (t *task) rendersOtherwise() bool {
	switch {
	case !t.hasBase(), t.Spec.IsDeclared() && t.Spec.Origin.Redeclared:
		return true
	case t.unit == nil: // it was not rendered in full here, and if it is edited, the result says why
		return t.isEdited() && t.Spec.IsDeclared()
	}
	return t.unit.Base == nil || !model.SameObjects(t.unit.Objects, t.unit.Base.Objects)
}

// alters reports whether the change edits the object itself. One that is only applied again is not Untouched either.
func (t *task) alters(object api.ObjectResult) bool {
	named := func(u *model.Unit) []model.Object {
		return seq.Where(u.Objects, func(each model.Object) bool {
			return each.Manifest != nil && each.Manifest.GetKind() == object.Kind && each.Manifest.GetName() == object.Name
		})
	}
	u := t.rendered()
	return !model.SameObjects(named(u), named(cmp.Or(u.Base, &model.Unit{Spec: *u.Before})))
}
