package amend

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// loneSetting is a line that holds no more than a key and a number, a switch, a name or nothing.
var loneSetting = regexp.MustCompile(`^[\s-]*(name: \S+|[\w./-]+:\s*([\d.]+\w{0,2}|true|false|null|\{}|\[])?)\s*(#.*)?\s*$`)

// record gives the object its files' edits.
func (d *draft) record(n *Need, chosen way) {
	var remedies []message.Remedy
	for _, ofFile := range seq.Group(chosen, func(e edit) string { return e.file }) {
		file := ofFile[0].file
		text := d.originals[file]
		edits, isPlain := udiff.Lines(text, d.edited[file]), n.Manifest.GetKind() != "Secret"
		for _, each := range edits {
			old := text[each.Start:each.End]
			parts := []udiff.Edit{{End: len(old), New: each.New}}
			if slices.ContainsFunc(slices.Collect(strings.Lines(old)), func(line string) bool { return !loneSetting.MatchString(line) }) {
				parts, isPlain = udiff.Strings(old, each.New), false // what stays on those lines is not repeated
			}
			for _, part := range parts {
				n.Result.Rewrites = append(n.Result.Rewrites, api.Rewrite{File: file, Offset: each.Start + part.Start, Length: part.End - part.Start, Text: part.New})
			}
		}
		evidence := message.Evidence{File: file, Names: seq.Set(seq.Map(n.Paths, fields.Label)), Detail: ofFile[0].means.String(), Snippet: ofFile[0].snippet}
		if isPlain {
			evidence.Snippet = strings.TrimSuffix(strings.ReplaceAll(diffOf(file, text, edits, n.Unit.SafeValues), "\r", ""), "\n")
			remedies = append(remedies, message.Amend.With(evidence))
		} else {
			remedies = append(remedies, message.AmendUnseen.With(evidence))
		}
	}
	n.lead(remedies...)
}

// sensitive marks a file whose other lines may hold a credential that is too short for the guard to know.
var sensitive = regexp.MustCompile(`(?i)secretGenerator|kind["']?: *["']?Secret\b|passw|token|credential|key["']?:`)

// diffOf shows the lines around an edit only where that is safe.
func diffOf(file, text string, edits []udiff.Edit, onlySafe bool) string {
	if diff, err := udiff.ToUnified("a/"+file, "b/"+file, text, edits, 2); err == nil && !onlySafe && !sensitive.MatchString(text) {
		return diff
	}
	// The library's headers are wrong for a hunk with no context.
	diff, grown := fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n", file), 0
	for _, each := range edits {
		old, added := slices.Collect(strings.Lines(text[each.Start:each.End])), slices.Collect(strings.Lines(each.New))
		above := strings.Count(text[:each.Start], "\n")
		diff += fmt.Sprintf("@@ -%d,%d +%d,%d @@\n", above+min(len(old), 1), len(old), above+grown+min(len(added), 1), len(added))
		for index, line := range slices.Concat(old, added) {
			diff += map[bool]string{true: "-", false: "+"}[index < len(old)] + strings.TrimSuffix(line, "\n") + "\n"
		}
		grown += len(added) - len(old)
	}
	return diff
}
