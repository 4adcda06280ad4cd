package github

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

// keptMilestones is how many milestones an issue keeps: the first, and the latest ones.
const keptMilestones = 12

// milestone is an audit whose counts differed from those of the one before.
type milestone struct {
	Date string `json:"date"`
	standing
}

// standing counts objects by how they are applied, and namespaces by their readiness.
type standing struct {
	ClientSide    int `json:"clientSide"`
	ServerSide    int `json:"serverSide"`
	Moved         int `json:"moved"`
	Ready         int `json:"ready"`
	AfterPlan     int `json:"afterPlan"`
	NeedsDecision int `json:"needsDecision"`
	Unknown       int `json:"unknown"`
}

func standingOf(audit *api.Audit) (s standing) {
	counters := map[api.Readiness]*int{
		api.ReadinessMoved: &s.Moved, api.ReadinessReady: &s.Ready, api.ReadinessAfterPlan: &s.AfterPlan,
		api.ReadinessNeedsDecision: &s.NeedsDecision, api.ReadinessUnknown: &s.Unknown,
	}
	for _, namespace := range audit.Namespaces {
		s.ClientSide += namespace.ClientSide
		s.ServerSide += namespace.ServerSide
		if counter := counters[namespace.Readiness]; counter != nil {
			*counter++
		}
	}
	return s
}

func (s standing) isDone() bool { return s.Ready+s.AfterPlan+s.NeedsDecision+s.Unknown == 0 }

func withMilestone(history []milestone, next milestone) []milestone {
	if len(history) > 0 && history[len(history)-1].standing == next.standing {
		return history
	} else if len(history) >= keptMilestones {
		history = slices.Delete(history, 1, len(history)-keptMilestones+2)
	}
	return append(history, next)
}

func progressTable(history []milestone) string {
	now := history[len(history)-1]
	total := phrase.Count(now.ClientSide+now.ServerSide, "object")
	text := fmt.Sprintf("**%d of %s are applied server-side.**\n\n", now.ServerSide, total)
	columns := []string{
		"Since", "Objects to move",
		"Namespaces moved", "Ready", "Ready after the plan", "Need a decision", "Not known",
	}
	text += markdown.Row(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
	for _, each := range slices.Backward(history) {
		counts := []int{each.ClientSide, each.Moved, each.Ready, each.AfterPlan, each.NeedsDecision, each.Unknown}
		cells := append([]string{markdown.Prose(each.Date)}, seq.Map(counts, strconv.Itoa)...)
		text += markdown.Row(cells...)
	}
	return text + "\n"
}

// PostProgress keeps the one issue of an audit, which is open until all has moved.
// It returns the address, if there is an issue.
func (c *Client) PostProgress(
	ctx context.Context, issues Issues, key string, result *api.Result, now time.Time, options report.MarkdownOptions,
) (address string, err error) {
	mark := marker("audit", key)
	today := milestone{now.UTC().Format(time.DateOnly), standingOf(result.Audit)}
	issue := issues.find(mark)
	isFault := func(object api.ObjectResult) bool { return object.Cause.IsFault() }
	brokeDown := slices.ContainsFunc(result.Objects, isFault)
	foundNothing := today.standing == standing{} // as on the wrong cluster
	if brokeDown || foundNothing || (issue == nil && today.isDone()) {
		return issue.GetHTMLURL(), nil
	}
	history := withMilestone(carried[[]milestone](issues, mark), today)
	var body strings.Builder
	fmt.Fprintf(&body, "%shistory=%s -->\n%s", mark, pack(history), progressTable(history))
	options.MaxBytes = report.CommentLimit - body.Len()
	if err := report.Markdown(&body, result, options); err != nil {
		return "", err
	}
	request := &github.IssueRequest{Body: github.String(body.String())}
	if issue == nil {
		request.Title = github.String(phrase.Shorten("The move to server-side apply: "+escape.Line(key), 250))
		return c.createIssue(ctx, mark, request)
	}
	request.State = github.String("open")
	if today.isDone() {
		request.State = github.String("closed")
	}
	_, _, err = c.api.Issues.Edit(ctx, c.Owner, c.Repo, issue.GetNumber(), request)
	return issue.GetHTMLURL(), err
}
