package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/command/drift"
	"github.com/ssa-preflight/ssa-preflight/internal/command/join"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (a *app) reportCommand() *cobra.Command {
	f := &flags{}
	command := &cobra.Command{
		Use:   "report FILE...",
		Short: "Join JSON reports into one verdict, one comment and one plan",
		Long: "Join the JSON reports of several jobs, and print or post the result. " +
			"A path is a file, a folder or a glob.\n" +
			"The verdict is incomplete if a file is missing or broken, or if no share has one of the units.",
		Example: "  ssa-preflight report share-1.json share-2.json share-3.json\n" +
			"  ssa-preflight report reports/ --github\n" +
			"  ssa-preflight report check.json --format markdown",
		RunE: func(command *cobra.Command, paths []string) error { return a.report(command.Context(), f, paths) },
	}
	f.addReport(command)
	f.addComment(command)
	f.addHistory(command)
	f.addShowValues(command)
	command.Flags().StringArrayVar(&f.Settings.Units, "unit", nil,
		"expect only the units that match this pattern (repeatable)")
	return command
}

func (a *app) report(ctx context.Context, f *flags, paths []string) error {
	reports := join.Read(paths)
	return a.conclude(ctx, f, join.CommandOf(reports), func(posting *publisher) (*api.Result, error) {
		gate, err := verdict.ParseGate(f.FailOn)
		if len(paths) == 0 {
			err = errors.New("no reports to join; " +
				"name the files that `check --format json` or `drift --format json` wrote")
		}
		previous, previousErr := f.previousScan()
		if err := cmp.Or(err, previousErr); err != nil {
			return nil, err
		}
		options := join.Options{Units: f.Settings.Units}
		if f.FailOn != "" {
			options.Gate = &gate
		}
		result, err := join.Reports(reports, options)
		if err == nil && f.ShowValues == "safe" && !result.SafeValues { // they are in its commands and sentences by now
			return nil, errors.New("a report may have values that are not safe to show, as on a public repository; " +
				"run its job with `--show-values safe`, or pass `--show-values all` here")
		} else if err != nil || result.Command != api.CommandDrift {
			return result, err
		}
		if posting != nil && f.previous == "" {
			previous = posting.history(ctx, result)
		}
		if previous != nil { // or what the scans knew themselves stands
			drift.Track(result, previous, time.Now())
		}
		return result, nil
	})
}
