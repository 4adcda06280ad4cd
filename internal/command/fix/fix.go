// Package fix makes the edits that a check has proven, and leaves every other byte of each file as it is.
package fix

import (
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Edits are a result's proven cedes, made in memory. One bad file so leaves all the files as they were.
type Edits struct {
	// objects are those whose conflicts the edits cede.
	objects []api.ObjectResult
	files   []editedFile
}

// Prepare edits the text that the check has read.
func Prepare(result *api.Result, cache *render.Cache) (Edits, error) {
	changes := map[string][]yamledit.Replacement{}
	replace := func(file string, offset, length int, text string) {
		span := yamledit.Span{Start: offset, End: offset + length}
		changes[file] = append(changes[file], yamledit.Replacement{Span: span, Text: text})
	}
	agreed := result.AgreedEdits()
	for _, object := range agreed {
		for _, edit := range object.Edits {
			replace(object.File, edit.Offset, edit.Length, "")
		}
	}
	for _, each := range result.AllRewrites() {
		replace(each.File, each.Offset, each.Length, each.Text)
	}

	rewritten := seq.Where(result.Objects, func(object api.ObjectResult) bool { return len(object.Rewrites) > 0 })
	edits := Edits{objects: slices.Concat(agreed, rewritten)}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		file, err := replaceIn(name, changes[name], cache)
		if err != nil {
			return Edits{}, err
		}
		edits.files = append(edits.files, file)
	}
	return edits, nil
}

// Conflicts counts those that the edits cede.
func (e Edits) Conflicts() int { return len(seq.Flat(e.objects, api.ObjectResult.Cedes)) }

// Files counts a file once, however many links lead to it.
func (e Edits) Files() int {
	return len(seq.Unique(e.files, func(file editedFile) string { return file.target }))
}

// Diffs are those of the plan's steps, and so have no hidden value.
func (e Edits) Diffs() string {
	isEdit := func(step api.Step) bool { return step.When == api.WhenInThisChange }
	steps := seq.Flat(e.objects, func(object api.ObjectResult) []api.Step {
		return seq.Where(object.Cedes()[0].Steps, isEdit)
	})
	var text strings.Builder
	for _, step := range seq.Unique(steps, func(step api.Step) string { return step.Code }) {
		for line := range strings.Lines(step.Code) {
			text.WriteString(escape.Line(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return text.String()
}
