package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

func (a *app) fixCommand() *cobra.Command {
	f, dryRun := &flags{edits: true}, false
	command := &cobra.Command{
		Use:     "fix [PATH...]",
		Short:   "Edit the manifests to cede what should be ceded",
		Long:    "Make the cedes that a dry run has proven: in a manifest, an overlay, a chart's values or the deployer's ignore rules.\nEvery other byte stays as it is.",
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
	j.OnlyEdits = true
	result, err := a.run(ctx, f, j)
	if err != nil {
		return err
	}

	changes := map[string][]yamledit.Replacement{}
	replace := func(file string, offset, length int, text string) {
		changes[file] = append(changes[file], yamledit.Replacement{Span: yamledit.Span{Start: offset, End: offset + length}, Text: text})
	}
	fixed := result.AgreedEdits()
	for _, object := range fixed {
		for _, edit := range object.Edits {
			replace(object.File, edit.Offset, edit.Length, "")
		}
	}
	for _, each := range result.AllRewrites() {
		replace(each.File, each.Offset, each.Length, each.Text)
	}
	fixed = append(fixed, seq.Where(result.Objects, func(object api.ObjectResult) bool { return len(object.Rewrites) > 0 })...)
	ceded := len(seq.Flat(fixed, api.ObjectResult.Cedes))
	// Every file is edited in memory first, so that one bad file leaves all as they were.
	var edited []editedFile
	for _, file := range slices.Sorted(maps.Keys(changes)) {
		edit, err := replaceIn(file, changes[file], j.cache)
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
	a.say("%s %s in %s.", verb, phrase.Count(ceded, "conflict"), phrase.Count(len(seq.Unique(edited, func(e editedFile) string { return e.target })), "file"))
	a.reportLeftovers(result, ceded)
	return a.deliver("", []byte(shownEdits(fixed)))
}

// shownEdits are those of the plan's steps, which have passed the guard.
func shownEdits(fixed []api.ObjectResult) string {
	steps := seq.Flat(fixed, func(object api.ObjectResult) []api.Step {
		return seq.Where(object.Cedes()[0].Steps, func(step api.Step) bool { return step.When == api.WhenInThisChange })
	})
	var text strings.Builder
	for _, step := range seq.Unique(steps, func(step api.Step) string { return step.Code }) {
		for line := range strings.Lines(step.Code) {
			text.WriteString(escape.Line(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return text.String()
}

func (a *app) reportLeftovers(result *api.Result, ceded int) {
	shared := seq.Where(result.Objects, func(o api.ObjectResult) bool { return len(o.SharedWith) > 0 && len(o.Rewrites) == 0 })
	for _, object := range seq.Unique(shared, func(o api.ObjectResult) string { return o.File }) {
		a.say("Left %s as it is, since %s may need the field there. Cede it for %s alone, in an overlay or a copy.",
			escape.Code(object.File), phrase.Codes(object.SharedWith), escape.Code(object.Target))
	}
	counts := report.Count(result)
	if left := counts.Blocks + counts.Overwrites - ceded + counts.Rejected; left > 0 {
		a.say("Left for you: %s that no proven edit settles. `ssa-preflight check` has the advice.", phrase.Count(left, "finding"))
	}
	if first := seq.First(result.Objects, func(o api.ObjectResult) bool { return o.Status == api.StatusUnchecked }); counts.Unchecked > 0 {
		a.exitCode = exitIncomplete
		a.say("error: %s could not be checked, so there may be more to cede. %s", phrase.Count(counts.Unchecked, "object"), first.Message)
	}
}
