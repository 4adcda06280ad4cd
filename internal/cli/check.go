package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/drift"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Say what a deploy would change, what it would collide with, and what to do",
		Long: "Try the deploy, and report what it changes, what restarts, and what would fail or be overwritten.\n" +
			"A path is a file, a folder, a glob, a kustomization, a chart, or - for standard input.\n" +
			"With none, it follows a Flux or Argo CD repository from its roots.",
		Example: `  ssa-preflight check --base ../main
  ssa-preflight check k8s/ --cluster embedded --base ../main
  ssa-preflight check k8s/ --deployer kubectl
  ssa-preflight check charts/web --release web -n shop --values prod.yaml
  ssa-preflight check overlays/prod --deployer flux --cluster mirror
  helm template web ./chart | ssa-preflight check - --deployer helm --release web
  ssa-preflight check k8s/ --state snapshot.json --base ../main --format markdown`,
	}
	f := a.judging(command)
	command.Flags().StringVar(&f.base, "base", "",
		"checkout of the base branch, or its rendered output; findings that it has too are not this change's")
	command.Flags().BoolVar(&f.ChangedOnly, "changed-only", false, "send only the objects that differ from the base")
	f.addComment(command)
	return command
}

func (a *app) driftCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drift [PATH...]",
		Short: "Compare the cluster with Git, and name who changed what",
		Example: `  ssa-preflight drift k8s/ --deployer argocd --cluster mirror
  ssa-preflight drift k8s/ --previous yesterday.json --output today.json`,
	}
	f := a.judging(command)
	f.addHistory(command)
	return command
}

// judging makes the command one that runs, reports and sets the exit code, and gives its flags.
func (a *app) judging(command *cobra.Command) *flags {
	f := &flags{}
	command.RunE = func(_ *cobra.Command, paths []string) error {
		return a.judge(command.Context(), f, paths, api.Command(command.Name()))
	}
	f.addDeploy(command)
	f.addReport(command)
	addChoice(command, &f.OnError, "on-error",
		"what to do after the first failure (default continue)", "continue", "halt")
	return f
}

func (a *app) judge(ctx context.Context, f *flags, paths []string, command api.Command) error {
	return a.conclude(ctx, f, command, func(posting *publisher) (*api.Result, error) {
		return a.evaluate(ctx, f, paths, command, posting)
	})
}

// conclude prints and posts what find gives. The publisher is nil unless the run posts.
func (a *app) conclude(
	ctx context.Context, f *flags, command api.Command, find func(*publisher) (*api.Result, error),
) (err error) {
	var posting *publisher
	if a.posts(f) {
		if posting, err = a.newPublisher(f, command); err != nil {
			return err
		}
	}
	result, err := find(posting)
	if errors.Is(err, cluster.ErrNoKubeconfig) && posting != nil && posting.client.NoSecrets != "" {
		err = fmt.Errorf("there is no kubeconfig, since %s", posting.client.NoSecrets)
	}
	if err != nil {
		failure := wording.Failure(command, err, &a.guard)
		if posting != nil {
			_ = posting.publish(ctx, failure) // err is the one to report
		}
		if len(f.Settings.Units) > 0 && f.writesFile() && f.reportFormat() == "json" && f.output != f.previous {
			_ = a.writeReport(f, failure)
		}
		return err
	}

	err = a.writeReport(f, result)
	if posting != nil {
		err = cmp.Or(err, posting.publish(ctx, result))
	}
	return err
}

func (a *app) evaluate(
	ctx context.Context, f *flags, paths []string, command api.Command, posting *publisher,
) (*api.Result, error) {
	if command == api.CommandAudit {
		return a.audit(ctx, f, paths)
	}
	base, err := job.BaseAt(f.base)
	if err == nil && posting != nil {
		base, err = posting.prepare(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	previous, err := f.previousScan()
	if err != nil {
		return nil, err
	}
	j, err := a.newJob(f, paths, base)
	if err != nil {
		return nil, err
	}
	j.Drift = command == api.CommandDrift
	result, err := a.run(ctx, f, j)
	if err != nil || !j.Drift {
		return result, err
	}

	if posting != nil && f.previous == "" {
		previous = posting.history(ctx, result)
	}
	drift.Track(result, previous, time.Now())
	return result, nil
}

func (f *flags) previousScan() ([]api.PastFinding, error) {
	if f.previous == "" {
		return nil, nil
	}
	return drift.ReadScan(f.previous)
}

func (f *flags) writesFile() bool { return f.output != "" && f.output != "-" }

func (f *flags) reportFormat() string {
	return cmp.Or(f.format, map[string]string{".json": "json", ".md": "markdown"}[filepath.Ext(f.output)])
}

// writeReport also sets the exit code.
func (a *app) writeReport(f *flags, result *api.Result) (err error) {
	switch result.Verdict {
	case api.VerdictFail:
		a.exitCode = exitFindings
	case api.VerdictIncomplete:
		a.exitCode = exitIncomplete
	default:
		a.exitCode = exitPass
	}
	result.SafeValues = result.SafeValues || f.ShowValues == "safe"
	toFile := f.writesFile()
	var content bytes.Buffer
	switch f.reportFormat() {
	case "json":
		err = report.JSON(&content, result)
	case "markdown":
		err = report.Markdown(&content, result, report.MarkdownOptions{})
	default:
		inColor := a.terminal.stdout && !toFile && os.Getenv("NO_COLOR") == ""
		err = report.Text(&content, result, report.TextOptions{Color: inColor})
	}
	if err != nil {
		return err
	}
	if err = a.deliver(f.output, content.Bytes()); err != nil && toFile {
		_ = a.deliver("", content.Bytes()) // so that the work is not lost
		return err
	}

	// Whoever watches stderr still learns the verdict, and why a run broke down.
	if toFile {
		a.say("%s", report.Headline(result))
	}
	fault := slices.IndexFunc(result.Objects, func(o api.ObjectResult) bool { return o.Cause.IsFault() })
	if fault >= 0 && (toFile || !a.terminal.stdout) {
		a.say("error: %s", result.Objects[fault].Message)
	}
	return err
}
