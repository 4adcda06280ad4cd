package github

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// MarkerRoom is the part of a comment's size that the marker may take.
const MarkerRoom = 400

// marker is the start of the first line of what we post. All workflows share one bot, so it carries a key.
func marker(purpose, key string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(key), "--", "-%2D")
	if len(escaped) > 200 {
		escaped = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return fmt.Sprintf("<!-- ssa-preflight v1 %s=%s ", purpose, escaped)
}

// ErrStale means that a newer commit or a newer run has taken over.
var ErrStale = errors.New("a newer run has taken over this pull request")

// Comment is one target's report on a pull request.
type Comment struct {
	Key string
	// Body gets whether an earlier comment had findings.
	Body func(hadFindings bool) string
	// Clean is set when there is nothing to report. Such a comment is only created with Always.
	Clean, Always bool
}

// PostComment creates the comment or edits it in place. It returns the address, if there is a comment.
func (c *Client) PostComment(ctx context.Context, comment Comment) (address string, err error) {
	current, _, err := c.api.PullRequests.Get(ctx, c.Owner, c.Repo, c.PullRequest)
	if err == nil && current.GetHead().GetSHA() != "" && current.GetHead().GetSHA() != c.HeadSHA {
		return "", ErrStale
	}
	start := marker("comment", comment.Key)
	err = persist(ctx, func() error {
		comments, err := all[*github.IssueComment](ctx, c, fmt.Sprintf("issues/%d/comments", c.PullRequest), nil)
		if err != nil {
			return err
		}
		earlier := seq.First(comments, func(each *github.IssueComment) bool {
			return strings.HasPrefix(each.GetBody(), start) && c.isOurs(ctx, each.GetUser())
		})
		run, hadFindings := int64(0), false
		// A marker that was edited beyond reading counts as that of the oldest run.
		_, _ = fmt.Sscanf(strings.TrimPrefix(earlier.GetBody(), start), "run=%d findings=%t", &run, &hadFindings)
		if run > c.RunID && c.RunID > 0 {
			return ErrStale
		}
		everHadFindings := hadFindings || !comment.Clean
		body := fmt.Sprintf("%srun=%d findings=%t -->\n%s", start, c.RunID, everHadFindings, comment.Body(hadFindings))
		posted := &github.IssueComment{Body: &body}
		if earlier != nil {
			edited, _, err := c.api.Issues.EditComment(ctx, c.Owner, c.Repo, earlier.GetID(), posted)
			address = edited.GetHTMLURL()
			wasDeleted := responseOf(err).StatusCode == http.StatusNotFound
			if !wasDeleted {
				return err
			}
		}
		if comment.Clean && !comment.Always {
			return nil
		}
		posted, _, err = c.api.Issues.CreateComment(ctx, c.Owner, c.Repo, c.PullRequest, posted)
		address = posted.GetHTMLURL()
		return err
	})
	return address, err
}

// PostStatus sets a commit status. It goes on the head, since one on the test merge would decide in its place.
func (c *Client) PostStatus(ctx context.Context, name string, verdict api.Verdict, headline string) error {
	if c.HeadSHA == "" {
		return nil
	}
	state := cmp.Or(map[api.Verdict]string{api.VerdictPass: "success", api.VerdictFail: "failure"}[verdict], "error")
	// GitHub refuses more than 140 characters, and any of four bytes.
	description := phrase.Shorten(strings.Map(func(r rune) rune {
		if r > 0xFFFF || r == '`' {
			return -1
		}
		return r
	}, escape.Line(headline)), 140)
	return persist(ctx, func() error {
		status := &github.RepoStatus{
			State:       &state,
			Context:     &name,
			Description: &description,
			TargetURL:   github.String(c.RunURL()),
		}
		_, _, err := c.api.Repositories.CreateStatus(ctx, c.Owner, c.Repo, c.HeadSHA, status)
		return err
	})
}
