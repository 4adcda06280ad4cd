package github

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-github/v62/github"
)

// Checkout is the repository on disk. It is read without git, which the image does not have.
type Checkout struct {
	Root string
	// SHA is the commit that is checked out, or empty if that cannot be told.
	SHA string
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// FindCheckout looks for the repository around the working directory, and falls back on the workspace.
func FindCheckout(workingDir, workspace string) Checkout {
	for dir := workingDir; ; dir = filepath.Dir(dir) {
		own, common := gitFolders(dir)
		if head := read(own, "HEAD"); head != "" {
			if branch, symbolic := strings.CutPrefix(head, "ref: "); symbolic {
				head = read(common, branch)
				for line := range strings.Lines(read(common, "packed-refs")) {
					if sha, name, _ := strings.Cut(strings.TrimSpace(line), " "); name == branch && head == "" {
						head = sha
					}
				}
			}
			return Checkout{Root: dir, SHA: commitID.FindString(head)}
		}
		if dir == workspace || dir == filepath.Dir(dir) {
			return Checkout{Root: cmp.Or(workspace, workingDir)}
		}
	}
}

// gitFolders differ in a linked worktree, which has its own HEAD and shares the branches. A submodule is passed over.
func gitFolders(dir string) (own, common string) {
	linked, isLink := strings.CutPrefix(read(dir, ".git"), "gitdir: ")
	if !filepath.IsAbs(linked) {
		linked = filepath.Join(dir, linked)
	}
	if up := read(linked, "commondir"); isLink && up != "" {
		return linked, filepath.Join(linked, up)
	}
	return filepath.Join(dir, ".git"), filepath.Join(dir, ".git")
}

func read(folder, name string) string {
	content, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.TrimSpace(string(content))
}

// mergeParent is the base side of a test merge of the pull request, or empty for any other commit.
func (c *Client) mergeParent(ctx context.Context, sha string) string {
	commit, _, err := c.api.Git.GetCommit(ctx, c.Owner, c.Repo, sha)
	if err != nil || len(commit.Parents) != 2 || commit.Parents[1].GetSHA() != c.HeadSHA {
		return ""
	}
	return commit.Parents[0].GetSHA()
}

// VerifyCheckout guards the events whose default checkout holds none of the change, where a check would pass without
// having seen the change.
func (c *Client) VerifyCheckout(ctx context.Context, checkout Checkout) error {
	headFields := map[string]string{
		"pull_request_target": "pull_request.head.sha",
		"workflow_run":        "workflow_run.head_sha",
	}
	field, guarded := headFields[c.Name]
	if !guarded {
		return nil
	}
	if checkout.SHA == "" || (checkout.SHA != c.HeadSHA && c.mergeParent(ctx, checkout.SHA) == "") {
		return fmt.Errorf("on %s the default checkout holds none of the change, and this one is not at %s; "+
			"give actions/checkout `ref: ${{ github.event.%s }}`", c.Name, c.HeadSHA, field)
	}
	if c.Name != "workflow_run" {
		return nil
	}
	// The event lists no pull request for a fork, so the commit is the way to find it.
	open, _ := all[*github.PullRequest](ctx, c, "pulls", url.Values{"state": {"open"}})
	for _, pull := range open {
		if pull.GetHead().GetSHA() == c.HeadSHA {
			c.PullRequest, c.BaseRef = pull.GetNumber(), pull.GetBase().GetRef()
		}
	}
	return nil
}
