package github

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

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
		read := func(name string) string {
			content, _ := os.ReadFile(filepath.Join(dir, ".git", name))
			return strings.TrimSpace(string(content))
		}
		if head := read("HEAD"); head != "" {
			if branch, symbolic := strings.CutPrefix(head, "ref: "); symbolic {
				head = read(branch)
				for line := range strings.Lines(read("packed-refs")) {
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

// mergeParent is the base side of a test merge of the pull request, or empty for any other commit.
func (c *Client) mergeParent(ctx context.Context, sha string) string {
	commit, _, err := c.api.Git.GetCommit(ctx, c.Owner, c.Repo, sha)
	if err != nil || len(commit.Parents) != 2 || commit.Parents[1].GetSHA() != c.HeadSHA {
		return ""
	}
	return commit.Parents[0].GetSHA()
}

// VerifyCheckout guards the events whose default checkout holds none of the change, where a check would pass for nothing.
func (c *Client) VerifyCheckout(ctx context.Context, checkout Checkout) error {
	field, guarded := map[string]string{"pull_request_target": "pull_request.head.sha", "workflow_run": "workflow_run.head_sha"}[c.Name]
	if !guarded {
		return nil
	}
	if checkout.SHA == "" || (checkout.SHA != c.HeadSHA && c.mergeParent(ctx, checkout.SHA) == "") {
		return fmt.Errorf("on %s the default checkout holds none of the change, and this one is not at %s; give actions/checkout `ref: ${{ github.event.%s }}`", c.Name, c.HeadSHA, field)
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

// FetchBase unpacks into dir the commit that the change is measured against.
func (c *Client) FetchBase(ctx context.Context, checkout Checkout, dir string) error {
	// The event's base.sha can lag behind the merge's first parent, and a queue's base_sha is an entry that may yet fail.
	checkedOut, base := cmp.Or(checkout.SHA, c.SHA), ""
	if c.PullRequest > 0 && checkedOut != c.HeadSHA {
		base = c.mergeParent(ctx, checkedOut)
	}
	if base == "" {
		comparison, _, err := c.api.Repositories.CompareCommits(ctx, c.Owner, c.Repo, c.BaseRef, checkedOut, &github.ListOptions{PerPage: 1})
		if err != nil {
			return err
		}
		base = comparison.GetMergeBaseCommit().GetSHA()
	}
	// A commit is never its own base: that would pass whatever it holds.
	if !commitID.MatchString(base) || base == checkedOut {
		return errors.New("the checked-out commit has no base of its own")
	}

	ctx, cancel := context.WithTimeout(context.WithValue(ctx, patientKey{}, true), 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/repos/%s/%s/tarball/%s", c.APIURL, c.Owner, c.Repo, base), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return errors.New("the download of the base failed") // the error holds an address with a token in it
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the download of the base got %s; the token needs `contents: read`", response.Status)
	}
	return unpack(response.Body, dir)
}

const maxBaseSize = 2 << 30

// unpack drops the archive's top folder. os.Root keeps every entry inside dir, whatever links it holds.
func unpack(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for entries, size := tar.NewReader(unzipped), int64(0); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if size += header.Size; size > maxBaseSize {
			return errors.New("the base is larger than 2 GB; check it out yourself and pass `base`")
		}
		_, name, _ := strings.Cut(header.Name, "/")
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink {
			continue
		}
		content, err := io.ReadAll(entries) // GitHub takes no file above 100 MB
		err = cmp.Or(err, root.MkdirAll(filepath.Dir(name), 0o755))
		if header.Typeflag == tar.TypeSymlink {
			err = cmp.Or(err, root.Symlink(header.Linkname, name))
		} else {
			err = cmp.Or(err, root.WriteFile(name, content, 0o644))
		}
		if err != nil {
			return err
		}
	}
}
