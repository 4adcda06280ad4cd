package github

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

// maxHistory leaves the rest of an issue's body to the report.
const maxHistory = 40_000

// Issues are those that we opened, open or closed.
type Issues []*github.Issue

// ReadIssues lists our own issues, newest first.
func (c *Client) ReadIssues(ctx context.Context) (Issues, error) {
	issues, err := all[*github.Issue](ctx, c, "issues", url.Values{"state": {"all"}, "creator": {c.login(ctx)}})
	isForeign := func(issue *github.Issue) bool { return issue.IsPullRequest() || !c.isOurs(ctx, issue.GetUser()) }
	return slices.DeleteFunc(issues, isForeign), err
}

// find goes by the marker that the body starts with.
func (issues Issues) find(mark string) *github.Issue {
	return seq.First(issues, func(issue *github.Issue) bool { return strings.HasPrefix(issue.GetBody(), mark) })
}

// History reads what the issue with the key carries. One that was edited beyond reading starts afresh.
func (issues Issues) History(key string) []api.PastFinding {
	return carried[api.History](issues, marker("drift", key)).Findings
}

// carried reads the history behind an issue's marker. It is zero if that cannot be read.
func carried[History any](issues Issues, mark string) (history History) {
	var packed string
	if _, err := fmt.Sscanf(strings.TrimPrefix(issues.find(mark).GetBody(), mark), "history=%s", &packed); err != nil {
		return history
	}
	var read History
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil || json.NewDecoder(io.LimitReader(unzipped, 64<<20)).Decode(&read) != nil {
		return history
	}
	return read
}

func pack[History any](history History) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	// Neither can fail on a buffer.
	_, _ = json.NewEncoder(writer).Encode(history), writer.Close()
	return base64.StdEncoding.EncodeToString(zipped.Bytes())
}

// packHistory drops from the end, where the findings longest gone are, until the history fits.
func packHistory(findings []api.PastFinding) (packed string, whole bool) {
	for kept := len(findings); ; kept = kept * 9 / 10 {
		packed = pack(api.History{Findings: findings[:kept]})
		if len(packed) <= maxHistory {
			return packed, kept == len(findings)
		}
	}
}

// PostIssue keeps one target's issue in line with its scan. It returns the address, if there is an issue.
func (c *Client) PostIssue(
	ctx context.Context, issues Issues, key string, scan *api.Result, options report.MarkdownOptions,
) (address string, err error) {
	counts := report.Count(scan)
	drifted, finished := counts.Drift > 0, counts.Unchecked+counts.Rejected == 0
	mark := marker("drift", key)
	issue := issues.find(mark)
	if !drifted && (issue == nil || !finished) {
		return issue.GetHTMLURL(), nil // a scan that could not finish proves nothing
	}

	history, remembersAll := packHistory(scan.History.Findings)
	var body strings.Builder
	fmt.Fprintf(&body, "%shistory=%s -->\n", mark, history)
	options.MaxBytes, options.Resolved = report.CommentLimit-body.Len(), true
	if err := report.Markdown(&body, scan, options); err != nil {
		return "", err
	}
	request := &github.IssueRequest{Body: github.String(body.String())}
	if issue == nil {
		request.Title = github.String(phrase.Shorten("The cluster has drifted from Git: "+escape.Line(key), 250))
		return c.createIssue(ctx, mark, request)
	}

	request.State = github.String("open")
	if !drifted {
		request.State = github.String("closed")
	}
	if _, _, err := c.api.Issues.Edit(ctx, c.Owner, c.Repo, issue.GetNumber(), request); err != nil {
		return "", err
	}
	// Findings that did not fit would be new every night.
	if news := newsOf(scan); news != "" && (remembersAll || issue.GetState() == "closed") {
		comment := &github.IssueComment{Body: &news}
		_, _, err = c.api.Issues.CreateComment(ctx, c.Owner, c.Repo, issue.GetNumber(), comment)
	}
	return issue.GetHTMLURL(), err
}

func (c *Client) createIssue(
	ctx context.Context, mark string, request *github.IssueRequest,
) (address string, err error) {
	tried := false
	err = persist(ctx, func() error {
		if tried {
			issues, err := c.ReadIssues(ctx)
			existing := issues.find(mark)
			address = existing.GetHTMLURL()
			if err != nil || existing != nil {
				return err
			}
		}
		tried = true
		created, _, err := c.api.Issues.Create(ctx, c.Owner, c.Repo, request)
		address = created.GetHTMLURL()
		return err
	})
	return address, err
}

// newsOf lists the drift that the last scan did not have. It is empty if there is none.
func newsOf(scan *api.Result) string {
	const most = 30
	var lines []string
	for _, object := range scan.Objects {
		for _, change := range object.Changes {
			if change.Trend != api.TrendNew && change.Trend != api.TrendRecurring {
				continue
			}
			place := phrase.Shorten(strings.TrimSpace(object.Title()+" "+change.Field), 300)
			line := fmt.Sprintf("- %s: %s", markdown.Code(place), change.Type)
			if change.Manager != "" {
				line += " by " + markdown.Code(change.Manager)
			}
			if change.Trend == api.TrendRecurring {
				line += " (again: two managers may be fighting)"
			}
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	} else if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("- and %d more", len(lines)-most))
	}
	return "New drift since the last scan:\n\n" + strings.Join(lines, "\n") + "\n"
}
