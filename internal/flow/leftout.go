package flow

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// leftOut lists what no unit of the run has checked, and says of each part whether the change touches it.
// ofDeletions are the omissions that the search for deletions has made.
func (r *Runner) leftOut(ctx context.Context, tasks []*task, ofDeletions []api.Omission) []api.Omission {
	omissions := seq.Map(coverage.Run{Search: &r.Search}.UnreadEdits(ctx, unitsOf(tasks)), wording.Omission)
	// One target may check a file that another does not read.
	covered := sets.New(seq.Flat(tasks, func(t *task) []string { return t.Spec.FileUse.Used() })...)
	listed := sets.New(seq.Map(omissions, func(omission api.Omission) string { return omission.File })...)
	for _, t := range tasks {
		for _, file := range t.Spec.FileUse.Unused {
			if !covered.Has(file.Path) && !listed.Has(file.File) {
				listed.Insert(file.File)
				file.Target, file.Changed = t.Spec.Name, coverage.Run{Search: &r.Search}.SpoilsFolder(t.Unit, file)
				file.Untouched = t.HasBase() && !file.Changed
				omissions = append(omissions, wording.Omission(file.Omission))
			}
		}
		for _, omission := range t.omissions() {
			if omission.Cause == api.OmittedOtherCluster && omission.Changed {
				omission.Edited = coverage.Run{Search: &r.Search}.EditedFor(unitsOf(tasks), t.Spec.Cluster)
			}
			omission.Untouched = t.HasBase() && !omission.Changed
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
			hasBase, omission.Changed = t.HasBase(), omission.Changed || t.Spec.IsEdited()
		}
		omission.Untouched = hasBase && !omission.Changed
		return omission
	})
}

// omissions are the parts of one unit that were left out.
func (t *task) omissions() []api.Omission {
	if t.isUnselected() {
		gap := notSelected(t.Spec.Name, t.Spec.Origin.Unit)
		gap.Changed = t.Spec.IsEdited()
		return []api.Omission{gap}
	}
	ofCheck := seq.Map(t.result.LeftOut, func(omission api.Omission) api.Omission {
		omission.Changed = omission.Changed || t.Spec.IsEdited()
		return omission
	})
	encrypted := seq.Pick(t.result.Objects, func(object api.ObjectResult) (api.Omission, bool) {
		gap := message.EditEncrypted.With(message.Evidence{})
		gap.Target, gap.File, gap.Line, gap.Changed = object.Target, object.File, object.Line, true
		gap.Kind, gap.Namespace, gap.Name = object.Kind, object.Namespace, object.Name
		return wording.Omission(gap), object.Cause == api.CauseEncrypted && t.HasBase() && !object.Untouched && t.Alters(object.Kind, object.Name)
	})
	ofWalk := cmp.Or(t.Spec.Origin, &model.Origin{}).Gaps
	return slices.Concat(seq.Map(ofWalk, wording.Omission), ofCheck, encrypted, seq.Map(known.NotFollowed(t.Rendered(), t.result.Objects, t.Follows), wording.Omission))
}
