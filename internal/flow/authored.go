package flow

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// withAuthorsEdits points the findings of an object whose own file is as it was at the edit that reaches it,
// such as one of a chart's values or of an overlay.
func (r *Run) withAuthorsEdits(tasks []*task, found finding.Run) finding.Run {
	if r.Change == nil {
		return found
	}
	edited := sets.New(seq.Map(r.Change.Edits, func(edit edits.Edit) string { return edit.Shown })...)
	linesByUnit := map[string][]edits.Line{}
	found.Objects = seq.Map(found.Objects, func(object finding.Object) finding.Object {
		if object.Untouched || edited.Has(object.File) || !slices.ContainsFunc(object.Findings, isForAuthor) {
			return object
		}
		lines, isKnown := linesByUnit[object.Target]
		if !isKnown {
			lines = r.linesEditedFor(tasks, object.Target)
			linesByUnit[object.Target] = lines
		}
		object.EditedAt = likeliest(lines, object)
		return object
	})
	return found
}

func isForAuthor(found *finding.Finding) bool {
	return found.IsOpen() || found.Sort == finding.SortHazard ||
		(found.Sort == finding.SortProblem && found.Code != string(api.CauseSameAsBase))
}

// linesEditedFor gives the edited lines of the files that a unit reads, or that declare it.
func (r *Run) linesEditedFor(tasks []*task, name string) []edits.Line {
	t := seq.First(tasks, func(t *task) bool { return t.Spec.Name == name })
	if t == nil {
		return nil
	}
	read, declaring := sets.New[string](), ""
	for _, other := range tasks {
		// The first unit of some paths has the files of all of them.
		if other == t || (!t.Spec.IsDeclared() && other.Spec.Target == t.Spec.Target) {
			read.Insert(other.Spec.FileUse.Used()...)
		}
	}
	if t.Spec.IsDeclared() {
		declaring = t.Spec.Origin.Unit.File
	}
	own := seq.Where(r.Change.Edits, func(edit edits.Edit) bool {
		return read.Has(edit.Path) || edit.Shown == declaring
	})
	if len(own) == 0 && t.Spec.IsDeclared() && t.Spec.Origin.Unit.Parent != "" { // as with a patch of the declaration
		return r.linesEditedFor(tasks, t.Spec.Origin.Unit.Parent)
	}
	return seq.Flat(own, r.Change.LinesOf)
}

// likeliest is the edited line that has the most in common with the object's new values, above all with those that
// its findings are about. With nothing in common, it is the first if only one file was edited, and else nil.
func likeliest(lines []edits.Line, object finding.Object) *api.Position {
	best, bestScore := 0, 0
	for index, line := range lines {
		key, value, _ := strings.Cut(strings.TrimLeft(line.Text, " \t-"), ":")
		value = strings.Trim(value, " \t\r\n\"'")
		for _, each := range object.Effects.Diff {
			score := 0
			if value != "" && strings.Contains(each.Values.Proposed.String(), value) {
				score += 2
			}
			if key != "" && fields.Name(each.Field.Path(), -1) == key {
				score++
			}
			if slices.ContainsFunc(object.Findings, func(found *finding.Finding) bool {
				return found.Field.Path() != nil && fields.HasPrefix(each.Field.Path(), found.Field.Path())
			}) {
				score *= 4
			}
			if score > bestScore {
				best, bestScore = index, score
			}
		}
	}
	files := seq.Unique(lines, func(line edits.Line) string { return line.File })
	if bestScore == 0 && len(files) != 1 {
		return nil
	}
	return &api.Position{File: lines[best].File, Line: lines[best].Number}
}
