package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

func (a *app) fixCommand() *cobra.Command {
	f, dryRun := &flags{edits: true}, false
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
	var edited []editedFile
	for _, file := range slices.Sorted(maps.Keys(spans)) {
		edit, err := cut(file, spans[file], j.cache)
		if err != nil {
			return err
		}
		edited = append(edited, edit)
	}
	verb := "Would cede"
	if !dryRun {
		verb = "Ceded"
		if err := save(edited); err != nil {
			return err
		}
	}
	a.say("%s %s in %s.", verb, plain.Count(ceded, "conflict"), plain.Count(len(seq.Unique(edited, func(e editedFile) string { return e.target })), "file"))
	a.reportLeftovers(result, ceded)
	return a.deliver("", []byte(diffs.String()))
}

func (a *app) reportLeftovers(result *api.Result, ceded int) {
	shared := seq.Where(result.Objects, func(o api.ObjectResult) bool { return len(o.SharedWith) > 0 })
	for _, object := range seq.Unique(shared, func(o api.ObjectResult) string { return o.File }) {
		a.say("Left %s as it is, since %s may need the field there. Cede it for %s alone, in an overlay or a copy.",
			plain.Code(object.File), plain.Codes(object.SharedWith), plain.Code(object.Target))
	}
	counts := report.Count(result)
	if left := counts.Blocks + counts.Overwrites - ceded + counts.Rejected; left > 0 {
		a.say("Left for you: %s that no edit of a plain manifest settles for every target that uses it. `ssa-preflight check` has the advice.", plain.Count(left, "finding"))
	}
	if first := seq.First(result.Objects, func(o api.ObjectResult) bool { return o.Status == api.StatusUnchecked }); counts.Unchecked > 0 {
		a.exitCode = exitIncomplete
		a.say("error: %s could not be checked, so there may be more to cede. %s", plain.Count(counts.Unchecked, "object"), first.Message)
	}
}
