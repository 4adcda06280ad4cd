package coverage

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// otherEnvironments lists the overlays and the files of values that no unit reads, and that are deployed together
// with an edit that a unit does read.
func (r Run) otherEnvironments(units []Unit, read sets.Set[string]) []model.File {
	shared := seq.Where(r.Change.Edits, func(edit edits.Edit) bool { return read.Has(edit.Path) })
	// Most edits reach no other environment, and then no file need be parsed to see if only its comments differ.
	if len(r.reachedBy(shared, units, read)) == 0 {
		return nil
	}
	return r.reachedBy(slices.DeleteFunc(shared, r.Change.IsCosmetic), units, read)
}

func (r Run) reachedBy(shared []edits.Edit, units []Unit, read sets.Set[string]) (others []model.File) {
	if len(shared) == 0 {
		return nil
	}
	if !r.StandsForRepository() { // a run for the whole repository has found every overlay that is deployed
		others = r.Change.OverlaysOn(shared)
	}
	inCharts := seq.Where(shared, r.Change.IsInChart)
	others = append(others, seq.Flat(inCharts, r.Change.ValuesInChart)...)
	for _, root := range r.Roots {
		own := filesOf(nil, seq.Where(units, func(t Unit) bool { return t.Spec.Target == root.Name }), Unit.isEdited)
		if slices.ContainsFunc(inCharts, func(edit edits.Edit) bool { return own.Has(edit.Path) }) {
			others = append(others, seq.Flat(seq.Map(root.SettingsFiles(), r.Change.NameOf), r.Change.Counterparts)...)
		}
	}
	return seq.Where(seq.Unique(others, func(file model.File) string { return file.Path }), func(file model.File) bool {
		name := r.Change.NameOf(file.Path)
		isEdited := slices.ContainsFunc(r.Change.Edits, func(edit edits.Edit) bool { return edit.Name == name })
		return !read.Has(file.Path) && !isEdited && !r.Change.IsSample(name, r.pathAround(name))
	})
}
