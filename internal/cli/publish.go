package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/github"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

const postingTimeout = 5 * time.Minute

// publisher takes a result to GitHub. A failure to post is a warning: the verdict never depends on it.
type publisher struct {
	*app
	flags    *flags
	command  api.Command
	client   *github.Client
	checkout github.Checkout
	// prefix leads from the repository's root to the working directory.
	prefix string
	key    string
	// issues is nil unless this run keeps issues and could read them.
	issues *github.Issues
}

func (a *app) newPublisher(f *flags, command api.Command) (*publisher, error) {
	event, err := github.ReadEvent(os.Getenv)
	if err != nil {
		return nil, err
	}
	if f.ShowValues == "" && !event.Private {
		f.ShowValues = "safe"
	}
	f.Edits = f.suggestions && (f.comment != "never" || len(f.Settings.Units) > 0) // `report` may post a share's
	workingDir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	p := &publisher{app: a, flags: f, command: command}
	p.checkout = github.FindCheckout(workingDir, os.Getenv("GITHUB_WORKSPACE"))
	p.prefix = render.Within(p.checkout.Root, workingDir)
	if p.prefix == "" {
		p.checkout.Root, p.prefix = workingDir, "."
	}
	p.key = cmp.Or(f.commentKey, strings.Join(slices.Sorted(slices.Values(f.Targets)), ","), "default")
	if scope := f.scope(); command == api.CommandAudit && f.commentKey == "" && scope != (audit.Scope{}) {
		p.key = cmp.Or(scope.Namespace, "all namespaces")
	}
	p.client, err = github.NewClient(event, a.githubToken())
	return p, err
}

// prepare makes sure that the right commit is checked out, and finds the base unless one is given.
func (p *publisher) prepare(ctx context.Context, given job.Base) (job.Base, error) {
	if p.command != api.CommandCheck {
		return given, nil
	}
	if err := p.client.VerifyCheckout(ctx, p.checkout); err != nil {
		return given, err
	}
	if p.client.Name == "merge_group" {
		p.flags.ChangedOnly = false // the queue is the last look before the deploy
	}
	given.Expected, given.Branch = given.Expected || p.client.IsChange, p.client.BaseRef
	if given.ConfigDir != "" || p.client.BaseRef == "" {
		return given, nil
	}
	fetched, err := p.fetchBase(ctx)
	if err != nil {
		p.warn("The base could not be fetched, so every finding counts as new: %v", err)
	}
	if given.Dir == "" {
		given.Dir, given.Root, given.Submodules = fetched.Dir, fetched.Root, fetched.Submodules
	}
	given.ConfigDir = fetched.ConfigDir
	return given, nil
}

func (p *publisher) issueKey(target string) string {
	return strings.TrimPrefix(p.flags.commentKey+"/"+target, "/")
}

// readIssues loads our issues once, if this run keeps them.
func (p *publisher) readIssues(ctx context.Context) *github.Issues {
	unattended := p.client.Name == "schedule" || (p.client.Name == "workflow_dispatch" && !p.client.OffDefaultBranch)
	if mode := p.flags.issue; p.issues == nil && (mode == "always" || (mode != "never" && unattended)) {
		issues, err := p.client.ReadIssues(ctx)
		if p.flags.issue = "never"; p.posted("read the issues", "issues: write", err) {
			p.issues = &issues
		}
	}
	return p.issues
}

func (p *publisher) history(ctx context.Context, result *api.Result) []api.PastFinding {
	issues := *cmp.Or(p.readIssues(ctx), &github.Issues{})
	return seq.Flat(seq.Unique(result.Targets, api.Target.Group), func(target api.Target) []api.PastFinding {
		return issues.History(p.issueKey(target.Group()))
	})
}

// posted warns of a failure, and reports whether there was none.
func (p *publisher) posted(what, permission string, err error) bool {
	switch {
	case errors.Is(err, github.ErrStale):
		p.say("Did not %s: %v.", what, err)
	case github.IsDenied(err):
		p.warn("The token may not %s. It needs `%s`, which pull requests from forks never get. "+
			"The verdict stands, and the report is in the job summary. (%v)", what, permission, err)
	case err != nil:
		p.warn("Could not %s. The verdict stands, and the report is in the job summary. (%v)", what, err)
	}
	return err == nil
}

func (p *publisher) markdownOptions(limit int) report.MarkdownOptions {
	links := p.client.FileURL(cmp.Or(p.checkout.SHA, p.client.SHA))
	if p.prefix != "." {
		links += (&url.URL{Path: filepath.ToSlash(p.prefix)}).EscapedPath() + "/"
	}
	full := "The job's summary has the rest, and so does the file " + escape.Code(p.reportPath(".md")) + "."
	if limit == github.SummaryLimit {
		full = "The file " + escape.Code(p.reportPath(".md")) + " has the rest."
	}
	return report.MarkdownOptions{FileURL: links, MaxBytes: limit, FullReport: full}
}

func markdownOf(result *api.Result, options report.MarkdownOptions) string {
	var text strings.Builder
	_ = report.Markdown(&text, result, options) // a Builder never fails
	return text.String()
}

func (p *publisher) reportPath(extension string) string {
	return filepath.Join(p.flags.reportDir, string(p.command)+"-"+phrase.Shorten(url.QueryEscape(p.key), 100)+extension)
}

// publish returns an error only if the report files or the outputs, which later steps rely on, cannot be written.
func (p *publisher) publish(ctx context.Context, result *api.Result) error {
	ctx, cancel := context.WithTimeout(ctx, postingTimeout)
	defer cancel()
	outputs := outputsOf(result)
	err := p.writeReports(result, outputs)
	summary := markdownOf(result, p.markdownOptions(github.SummaryLimit))
	p.posted("write the job summary", "", p.workflow.AddSummary(summary))

	diff, _ := p.client.ReadDiff(ctx, p.checkout.Root, p.prefix) // without it, there are only no suggestions
	p.workflow.Annotate(result, diff)
	if ctx.Err() == nil { // a cancelled run has a successor, and nothing to say
		outputs["comment-url"] = p.postComment(ctx, result, diff)
		outputs["issue-url"] = p.postIssues(ctx, result)
		if name := p.flags.statusContext; name != "" {
			statusErr := p.client.PostStatus(ctx, name, result.Verdict, report.Headline(result))
			p.posted("set the commit status", "statuses: write", statusErr)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		err = cmp.Or(err, p.workflow.SetOutput(name, outputs[name]))
	}
	return err
}

func outputsOf(result *api.Result) map[string]string {
	counts := report.Count(result)
	images := seq.Pick(result.Images, func(image api.Image) (string, bool) {
		return image.After, image.After != "" && !image.Earlier
	})
	outputs := map[string]string{
		"verdict": string(result.Verdict), "images": fields.JSON(append([]string{}, seq.Set(images)...)),
	}
	for name, count := range map[string]int{
		"conflicts": counts.Blocks + counts.Overwrites, "blocks": counts.Blocks, "overwrites": counts.Overwrites,
		"rejected": counts.Rejected, "unchecked": counts.Unchecked, "hazards": counts.Hazards,
		"drift": counts.Drift, "existing": counts.Existing, "deletions": counts.Deleted,
		"changes": report.ChangedObjects(result),
	} {
		outputs[name] = strconv.Itoa(count)
	}
	return outputs
}

func (p *publisher) writeReports(result *api.Result, outputs map[string]string) error {
	folder := p.flags.reportDir
	if info, err := os.Lstat(folder); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file or a link, and the reports need a folder; remove it, or set report-dir", folder)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return fmt.Errorf("cannot make the folder for the reports; set report-dir to a writable one: %w", err)
	}
	p.giveToWorkspaceOwner(folder)
	for _, extension := range []string{".json", ".md"} {
		_ = os.Remove(p.reportPath(extension)) // it could be a link that the pull request planted
	}
	var encoded bytes.Buffer
	encodingErr := report.JSON(&encoded, result)
	jsonErr := p.writeFile(p.reportPath(".json"), encoded.Bytes(), 0o644)
	markdownErr := p.writeFile(p.reportPath(".md"), []byte(markdownOf(result, p.markdownOptions(-1))), 0o644)
	if err := cmp.Or(encodingErr, jsonErr, markdownErr); err != nil {
		return err
	}
	// The runner does not translate outputs, so only a path relative to the workspace means the same outside.
	for name, extension := range map[string]string{"report-json": ".json", "report-markdown": ".md"} {
		path, _ := filepath.Abs(p.reportPath(extension))
		outputs[name] = cmp.Or(render.Within(os.Getenv("GITHUB_WORKSPACE"), path), path)
	}
	return nil
}

func (p *publisher) postComment(ctx context.Context, result *api.Result, diff github.Diff) (address string) {
	if p.client.PullRequest == 0 || p.command != api.CommandCheck || p.flags.comment == "never" {
		return ""
	}
	counts := report.Count(result)
	// A deletion that harms nothing is told, and is no finding to resolve.
	deletes := counts.Deleted+counts.Orphaned+counts.Moved+len(report.DataAtRisk(result, true)) > 0
	findingsOnly := p.flags.comment == "findings"
	hasNews := deletes || (!findingsOnly && report.ChangedObjects(result) > 0)
	address, err := p.client.PostComment(ctx, github.Comment{
		Key: p.key, Clean: verdict.IsQuiet(result), Always: p.flags.comment == "always" || hasNews,
		Body: func(hadFindings bool) string {
			options := p.markdownOptions(report.CommentLimit - github.MarkerRoom)
			options.Resolved, options.FindingsOnly = hadFindings, findingsOnly
			return markdownOf(result, options)
		},
	})
	if p.posted("post the comment", "pull-requests: write", err) && p.flags.suggestions {
		err := p.client.PostSuggestions(ctx, diff, result, &p.guard)
		p.posted("post the review suggestions", "pull-requests: write", err)
	}
	return address
}

func (p *publisher) postIssues(ctx context.Context, result *api.Result) (address string) {
	if (result.History == nil && result.Audit == nil) || p.readIssues(ctx) == nil {
		return ""
	} else if result.Audit != nil {
		address, err := p.client.PostProgress(ctx, *p.issues, p.key, result, time.Now(), p.markdownOptions(0))
		p.posted("update the audit's issue", "issues: write", err)
		return address
	}
	for _, targets := range seq.Group(result.Targets, api.Target.Group) { // a root's units share one issue
		names := sets.New(seq.Map(targets, func(target api.Target) string { return target.Name })...)
		scan := *result
		scan.Targets = targets
		scan.Objects = seq.Where(result.Objects, func(o api.ObjectResult) bool { return names.Has(o.Target) })
		scan.Deletions = seq.Where(result.Deletions, func(d api.Deletion) bool { return names.Has(d.Target) })
		past := seq.Where(result.History.Findings, func(f api.PastFinding) bool { return names.Has(f.Target) })
		scan.History = &api.History{Findings: past}
		wording.Rejudge(verdict.Gate{}, &scan) // the issue follows the drift, whatever fails the job
		posted, err := p.client.PostIssue(ctx, *p.issues, p.issueKey(targets[0].Group()), &scan, p.markdownOptions(0))
		p.posted("update the drift issue", "issues: write", err)
		address = cmp.Or(address, posted)
	}
	return address
}
