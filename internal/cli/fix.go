package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

func (a *app) fixCommand() *cobra.Command {
	f, dryRun := &flags{}, false
	command := &cobra.Command{
		Use:     "fix [PATH...]",
		Short:   "Edit the manifests to cede what should be ceded",
		Long:    "Delete from plain manifests the fields whose cede a dry run has proven. Every other byte stays as it is.",
		Example: "  ssa-preflight fix k8s/ --dry-run\n  ssa-preflight fix k8s/ --state snapshot.json",
		RunE:    func(command *cobra.Command, paths []string) error { return a.fix(command.Context(), f, paths, dryRun) },
	}
	f.addDeploy(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the diffs and change nothing")
	return command
}

func (a *app) fix(ctx context.Context, f *flags, paths []string, dryRun bool) error {
	started := time.Now()
	j, err := a.newJob(f, paths, base{})
	if err != nil {
		return err
	}
	result, err := a.run(ctx, f, j)
	if err != nil {
		return err
	}

	spans, ceded := map[string][]document.Span{}, 0
	var diffs strings.Builder
	for _, object := range result.AgreedEdits() {
		for _, edit := range object.Edits {
			spans[object.File] = append(spans[object.File], document.Span{Start: edit.Offset, End: edit.Offset + edit.Length})
		}
		cedes := object.Cedes()
		ceded += len(cedes)
		for line := range strings.Lines(cedes[0].Steps[len(cedes[0].Steps)-1].Code) {
			diffs.WriteString(plain.Line(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	// Every file is edited in memory first, so that one bad file leaves all as they were.
	edited := map[string][]byte{}
	for file := range spans {
		if edited[file], err = cut(file, spans[file], started); err != nil {
			return err
		}
	}
	verb := "Would cede"
	if !dryRun {
		verb = "Ceded"
		for _, file := range slices.Sorted(maps.Keys(edited)) {
			if err := a.writeFile(file, edited[file], 0o644); err != nil {
				return err
			}
		}
	}
	a.say("%s %s in %s.", verb, plain.Count(ceded, "conflict"), plain.Count(len(edited), "file"))
	a.reportLeftovers(result, ceded)
	return a.deliver("", []byte(diffs.String()))
}

func (a *app) reportLeftovers(result *api.Result, ceded int) {
	counts := report.Count(result)
	if left := counts.Blocks + counts.Overwrites - ceded + counts.Rejected; left > 0 {
		a.say("Left for you: %s that no edit of a plain manifest settles for every target that uses it. `ssa-preflight check` has the advice.", plain.Count(left, "finding"))
	}
	if first := seq.First(result.Objects, func(o api.ObjectResult) bool { return o.Status == api.StatusUnchecked }); counts.Unchecked > 0 {
		a.exitCode = exitIncomplete
		a.say("error: %s could not be checked, so there may be more to cede. %s", plain.Count(counts.Unchecked, "object"), first.Message)
	}
}

// encodings are those that document.Read accepts.
var encodings = []encoding.Encoding{
	encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// cut returns the file without the spans, in the encoding that it has.
func cut(file string, spans []document.Span, readAfter time.Time) ([]byte, error) {
	original, err := os.ReadFile(file)
	info, statErr := os.Stat(file)
	if err = cmp.Or(err, statErr); err != nil {
		return nil, err
	}
	text, err := document.Read(bytes.NewReader(original), document.MaxFileSize)
	slices.SortFunc(spans, func(a, b document.Span) int { return cmp.Compare(a.Start, b.Start) })
	if modified := info.ModTime(); err != nil || spans[len(spans)-1].End > len(text) || (modified.After(readAfter) && modified.Before(time.Now())) {
		return nil, fmt.Errorf("%s changed during the check, so nothing was edited; run fix again", file)
	}
	for _, candidate := range encodings {
		if again, err := candidate.NewEncoder().Bytes([]byte(text)); err == nil && bytes.Equal(again, original) {
			return candidate.NewEncoder().Bytes([]byte(document.Cut(text, spans)))
		}
	}
	return nil, fmt.Errorf("%s cannot be written back byte for byte, so nothing was edited; save it as UTF-8", file)
}
