package flow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
)

// relocated points a followed unit's findings at the files that a person would edit, such as an overlay's patch.
// The run's objects go with the unit's own.
func relocated(ctx context.Context, u *model.Unit, found finding.Run) finding.Run {
	if u.Origin == nil || u.Origin.Locate == nil {
		return found
	}
	moved := finding.Join(found.Command, found)
	for index, object := range found.Objects[:len(u.Objects)] {
		if u.Objects[index].Manifest == nil || len(found.EditsOf(object).InOwnFile) > 0 {
			continue
		}
		file, lines := locate(ctx, u, u.Objects[index], object)
		if file != "" && file != object.File {
			moved.Objects[index].File, moved.Objects[index].Line = file, 0
			for _, each := range slices.Concat(object.Findings, object.Suspected) {
				moved.Lines[each] = 0 // which is in the other file
			}
		}
		maps.Copy(moved.Lines, lines)
	}
	return moved
}

// locate gives the file of the object's first finding that can be traced, and the lines of all that are in that file.
// A report has one file for an object.
func locate(
	ctx context.Context, u *model.Unit, manifest model.Object, object finding.Object,
) (chosen string, lines map[*finding.Finding]int) {
	lines = map[*finding.Finding]int{}
	for _, found := range slices.Concat(object.Findings, object.Suspected) {
		isNoNews := found.Sort == finding.SortConflict && (!found.IsOpen() || u.Drift)
		if isNoNews || found.Field.String() == "" {
			continue
		}
		paths := fields.Locate(found.Field.String(), manifest.Manifest.Object)
		if len(paths) == 0 {
			continue
		}
		file, line := u.Origin.Locate(ctx, manifest, paths[0])
		chosen = cmp.Or(chosen, file)
		if file != "" && file == chosen {
			lines[found] = line
		}
	}
	return chosen, lines
}
