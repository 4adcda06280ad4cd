package edit

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// usersOf names the targets that read a file.
func (r Repository) usersOf(file string) []string {
	return seq.Set(r.Readers().All[discover.Identify(r.Resolve(file))])
}

// sharedWith names, for each object that has edits in its own file, the targets that use the same text and may
// need it as it is. The objects go by their position.
func (r Repository) sharedWith(run finding.Run) map[int][]string {
	edits := seq.Map(run.Objects, func(object finding.Object) []api.Edit { return run.EditsOf(object).InOwnFile })
	if len(slices.Concat(edits...)) == 0 {
		return nil
	}
	shared := map[int][]string{}
	for where, alike := range byText(run.Objects) {
		for _, index := range seq.Where(alike, func(index int) bool { return len(edits[index]) > 0 }) {
			differing := seq.Pick(alike, func(other int) (string, bool) {
				return run.Objects[other].Target, !slices.Equal(edits[other], edits[index])
			})
			shared[index] = seq.Set(append(differing, r.Readers().Unasked[where.file]...))
		}
	}
	return shared
}

// textPlace is where an object is written. The object's name may differ by target, and a List may have all its
// items on one line, so the object is known by its rank on that line.
type textPlace struct {
	file       discover.FileID
	line, rank int
}

// byText groups the positions of the objects that several targets make of one text.
func byText(objects []finding.Object) map[textPlace][]int {
	files, ranks, groups := map[string]discover.FileID{}, map[finding.Place]int{}, map[textPlace][]int{}
	for index, object := range objects {
		if _, isKnown := files[object.File]; !isKnown {
			files[object.File] = discover.Identify(object.File)
		}
		line := finding.Place{Target: object.Target, File: object.File, Line: object.Line}
		where := textPlace{files[object.File], object.Line, ranks[line]}
		ranks[line]++
		groups[where] = append(groups[where], index)
	}
	return groups
}
