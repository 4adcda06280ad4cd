package edit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// record gives the edits of the chosen way, and the steps that show them.
func (d *draft) record(n *Need, chosen way) (remedies []message.Remedy, rewrites []api.Rewrite) {
	for _, ofFile := range seq.Group(chosen, func(e edit) string { return e.file }) {
		file := ofFile[0].file
		text := d.originals[file]
		edits, isPlain := udiff.Lines(text, d.edited[file]), n.Manifest.GetKind() != "Secret"
		for _, each := range edits {
			old := text[each.Start:each.End]
			parts := []udiff.Edit{{End: len(old), New: each.New}}
			if !redact.IsHarmless(old) {
				parts, isPlain = udiff.Strings(old, each.New), false // what stays on those lines is not repeated
			}
			for _, part := range parts {
				rewrites = append(rewrites, api.Rewrite{
					File: file, Offset: each.Start + part.Start, Length: part.End - part.Start,
					Text: part.New,
				})
			}
		}
		evidence := message.Evidence{
			File:    file,
			Names:   fields.Labels(n.Paths),
			Because: message.Given(ofFile[0].means.Reason()),
			Snippet: ofFile[0].snippet,
		}
		evidence.Might = ofFile[0].removes != nil && evidence.Snippet != ""
		if isPlain {
			evidence.Snippet = strings.TrimSuffix(strings.ReplaceAll(diffOf(file, text, edits), "\r", ""), "\n")
			remedies = append(remedies, message.Amend.With(evidence))
		} else {
			remedies = append(remedies, message.AmendUnseen.With(evidence))
		}
	}
	return remedies, rewrites
}

// diffOf shows the lines around an edit only where those are harmless.
func diffOf(file, text string, edits []udiff.Edit) string {
	unified, err := udiff.ToUnifiedDiff("a/"+file, "b/"+file, text, edits, 2)
	isRiskyContext := func(line udiff.Line) bool { return line.Kind == udiff.Equal && !redact.IsHarmless(line.Content) }
	hasRiskyContext := func(hunk *udiff.Hunk) bool { return slices.ContainsFunc(hunk.Lines, isRiskyContext) }
	if err == nil && !slices.ContainsFunc(unified.Hunks, hasRiskyContext) {
		return unified.String()
	}
	// The library's headers are wrong for a hunk with no context.
	diff, grown := fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n", file), 0
	for _, each := range edits {
		old, added := slices.Collect(strings.Lines(text[each.Start:each.End])), slices.Collect(strings.Lines(each.New))
		above := strings.Count(text[:each.Start], "\n")
		// An empty range is numbered by the line above it.
		oldStart := above + min(len(old), 1)
		newStart := above + grown + min(len(added), 1)
		diff += fmt.Sprintf("@@ -%d,%d +%d,%d @@\n", oldStart, len(old), newStart, len(added))
		for _, line := range old {
			diff += "-" + strings.TrimSuffix(line, "\n") + "\n"
		}
		for _, line := range added {
			diff += "+" + strings.TrimSuffix(line, "\n") + "\n"
		}
		grown += len(added) - len(old)
	}
	return diff
}
