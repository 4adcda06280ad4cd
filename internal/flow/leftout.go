package flow

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// leftOut lists what no unit of the run has checked, and says of each part whether the change touches it.
// ofDeletions are the omissions that the search for deletions has made.
func (r *Run) leftOut(ctx context.Context, tasks []*task, ofDeletions []*finding.Finding) []message.Omission {
	covering, units := coverage.Run{Search: &r.Search}, unitsOf(tasks)
	omissions := covering.UnreadEdits(ctx, units)
	// One target may check a file that another does not read.
	covered := sets.New(seq.Flat(tasks, func(t *task) []string { return t.Spec.FileUse.Used() })...)
	listed := sets.New(seq.Map(omissions, func(omission message.Omission) string { return omission.File })...)
	for _, t := range tasks {
		for _, file := range t.Spec.FileUse.Unused {
			if !covered.Has(file.Path) && !listed.Has(file.File) {
				listed.Insert(file.File)
				file.Target, file.Changed = t.Spec.Name, covering.SpoilsFolder(t.Unit, file)
				file.Untouched = t.HasBase() && !file.Changed
				omissions = append(omissions, file.Omission)
			}
		}
		for _, omission := range t.omissions() {
			if omission.Cause == api.OmittedOtherCluster && omission.Changed {
				omission.Edited = covering.EditedFor(units, t.Spec.Cluster)
			}
			omission.Untouched = t.HasBase() && !omission.Changed
			omissions = append(omissions, omission)
		}
	}
	return append(omissions, r.placeInChange(tasks, ofDeletions)...)
}

// isStateless is true of a target whose sandbox copies no cluster.
// A unit that neither Git nor the base has goes by the run's first.
func (r *Run) isStateless(tasks []*task, target string) bool {
	specs := append(seq.Map(tasks, func(t *task) model.Spec { return t.Spec }), r.Removed...)
	own := seq.Where(specs, func(spec model.Spec) bool { return spec.Name == target })
	return r.Clusters.AddressOf(append(own, specs...)[0].Cluster).HasNoState()
}

// placeInChange says whether the change touches what is not known of some deletions. With no cluster or state,
// nothing can be read about them, and the verdict says so once. That leaves what the change takes down as a whole.
func (r *Run) placeInChange(tasks []*task, gaps []*finding.Finding) []message.Omission {
	return seq.Pick(gaps, func(gap *finding.Finding) (message.Omission, bool) {
		omission := *gap.Omission
		isRemovedUnit := omission.Cause == api.OmittedInventory && omission.Changed && r.MayStandIn()
		isTakenDown := isRemovedUnit || omission.Cause == api.OmittedNotFollowed
		hasBase := r.BaseConfig != nil // for a unit that has left Git
		if t := seq.First(tasks, func(t *task) bool { return t.Spec.Name == omission.Target }); t != nil {
			hasBase, omission.Changed = t.HasBase(), omission.Changed || t.Spec.IsEdited()
		}
		omission.Untouched = hasBase && !omission.Changed
		return omission, isTakenDown || !r.isStateless(tasks, omission.Target)
	})
}

// omissions are the parts of one unit that were left out.
func (t *task) omissions() []message.Omission {
	if t.isUnselected() {
		gap := notSelected(t.Spec.Name, t.Spec.Origin.Unit)
		gap.Changed = t.Spec.IsEdited()
		return []message.Omission{gap}
	}
	ofCheck := seq.Map(t.found.LeftOut, func(gap *finding.Finding) message.Omission {
		omission := *gap.Omission
		omission.Changed = omission.Changed || t.Spec.IsEdited()
		return omission
	})
	encrypted := seq.Pick(t.found.Objects, func(object finding.Object) (message.Omission, bool) {
		if object.Cause != api.CauseEncrypted || !t.HasBase() || object.Untouched {
			return message.Omission{}, false
		}
		gap := message.EditEncrypted.With(message.Evidence{})
		gap.Target, gap.File, gap.Line, gap.Changed = object.Target, object.File, object.Line, true
		gap.Kind, gap.Namespace, gap.Name = object.Kind, object.Namespace, object.Name
		return gap, t.Alters(object.Kind, object.Name)
	})
	ofWalk := cmp.Or(t.Spec.Origin, &model.Origin{}).Gaps
	return slices.Concat(ofWalk, ofCheck, encrypted, known.NotFollowed(t.Rendered(), t.found.Objects, t.Follows))
}
