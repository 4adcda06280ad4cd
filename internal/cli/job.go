package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/github"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (a *app) posts(f *flags) bool { return f.github || a.inAction }

// host is what a job gets from this program.
func (a *app) host(f *flags) job.Host {
	host := job.Host{
		Stdin: a.stdin, Guard: &a.guard, Abort: a.abandon, OnExit: a.cleanups.add,
		Status: a.progress.status, Progress: a.progress.count,
		StartEmbedded: a.startEmbedded, AnnounceKind: a.rememberKindCluster,
		InAction: a.inAction, Overrides: a.overrides, Commit: checkedOutCommit,
		OwnFiles: []string{f.base, f.output, f.previous, f.reportDir},
	}
	if a.posts(f) {
		host.Workspace, host.Token = workspace(), a.githubToken()
	}
	return host
}

func (a *app) githubToken() string {
	return cmp.Or(a.workflow.Input("github-token"), os.Getenv("GITHUB_TOKEN"))
}

func checkedOutCommit() string {
	workingDir, _ := os.Getwd() // without it, the commit is not known
	return github.FindCheckout(workingDir, os.Getenv("GITHUB_WORKSPACE")).SHA
}

func (a *app) newJob(f *flags, paths []string, base job.Base) (*job.Job, error) {
	return job.ForManifests(f.Request, a.host(f), paths, base)
}

// limited applies --timeout, and keeps a moment back for the report. Calling done also clears the progress line.
func (a *app) limited(ctx context.Context, f *flags) (limited context.Context, done func()) {
	if f.timeout <= 0 {
		return ctx, func() { a.progress.status("") }
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout-min(f.timeout/20, time.Second))
	release := a.abandonAfter(ctx)
	return ctx, func() {
		a.progress.status("")
		release()
		cancel()
	}
}

func (a *app) run(ctx context.Context, f *flags, j *job.Job) (*api.Result, error) {
	ctx, done := a.limited(ctx, f)
	defer done()
	return j.Check(ctx)
}
