package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/command/fix"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

func (a *app) fixCommand() *cobra.Command {
	f, dryRun := &flags{Request: job.Request{Edits: true}}, false
	command := &cobra.Command{
		Use:   "fix [PATH...]",
		Short: "Edit the manifests to cede what should be ceded",
		Long: "Make the cedes that a dry run has proven: in a manifest, an overlay, " +
			"a chart's values or the deployer's ignore rules.\n" +
			"Every other byte stays as it is.",
		Example: "  ssa-preflight fix k8s/ --dry-run\n  ssa-preflight fix k8s/ --state snapshot.json",
		RunE: func(command *cobra.Command, paths []string) error {
			return a.fix(command.Context(), f, paths, dryRun)
		},
	}
	f.addDeploy(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the diffs and change nothing")
	return command
}

func (a *app) fix(ctx context.Context, f *flags, paths []string, dryRun bool) error {
	j, err := a.newJob(f, paths, job.Base{})
	if err != nil {
		return err
	}
	j.OnlyEdits = true
	result, err := a.run(ctx, f, j)
	if err != nil {
		return err
	}

	edits, err := fix.Prepare(result, j.Cache)
	if err != nil {
		return err
	}
	verb := "Would cede"
	if !dryRun {
		verb = "Ceded"
		if err := edits.Save(); err != nil {
			return err
		}
	}
	a.say("%s %s in %s.", verb, phrase.Count(edits.Conflicts(), "conflict"), phrase.Count(edits.Files(), "file"))
	a.reportLeftovers(result, edits.Conflicts())
	return a.deliver("", []byte(edits.Diffs()))
}

func (a *app) reportLeftovers(result *api.Result, ceded int) {
	shared := seq.Where(result.Objects, func(o api.ObjectResult) bool {
		return len(o.SharedWith) > 0 && len(o.Rewrites) == 0
	})
	for _, object := range seq.Unique(shared, func(o api.ObjectResult) string { return o.File }) {
		a.say("Left %s as it is, since %s may need the field there. Cede it for %s alone, in an overlay or a copy.",
			escape.Code(object.File), phrase.Codes(object.SharedWith), escape.Code(object.Target))
	}
	counts := report.Count(result)
	if left := counts.Blocks + counts.Overwrites - ceded + counts.Rejected; left > 0 {
		a.say("Left for you: %s that no proven edit settles. `ssa-preflight check` has the advice.",
			phrase.Count(left, "finding"))
	}
	if counts.Unchecked > 0 {
		first := seq.First(result.Objects, func(o api.ObjectResult) bool { return o.Status == api.StatusUnchecked })
		a.exitCode = exitIncomplete
		a.say("error: %s could not be checked, so there may be more to cede. %s",
			phrase.Count(counts.Unchecked, "object"), first.Message)
	}
}
