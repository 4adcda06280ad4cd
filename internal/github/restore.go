package github

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// An archive is no checkout: Git leaves out what is marked export-ignore, and rewrites what is marked export-subst.

// maxRestored keeps one run well within the token's 1,000 requests an hour.
const maxRestored = 100

var exportRule = regexp.MustCompile(`export-(ignore|subst)`)

// entriesOf lists a commit's files, folders and submodules. It is false if GitHub does not give them all.
func (c *Client) entriesOf(ctx context.Context, commit string) ([]*github.TreeEntry, bool) {
	tree, _, err := c.api.Git.GetTree(ctx, c.Owner, c.Repo, commit, true)
	if err != nil || tree.GetTruncated() {
		return nil, false
	}
	return tree.Entries, true
}

func ofType(entries []*github.TreeEntry, gitType string) []*github.TreeEntry {
	return seq.Where(entries, func(entry *github.TreeEntry) bool { return entry.GetType() == gitType })
}

// restore makes the unpacked archive hold each file as the commit has it. A file that the change leaves alone is
// copied from the checkout, and any other is fetched.
func (c *Client) restore(
	ctx context.Context, checkout Checkout, commit string, files []*github.TreeEntry, root *os.Root,
) error {
	head, err := os.OpenRoot(checkout.Root)
	if err != nil {
		return err
	}
	defer func() { _ = head.Close() }()
	fetched := 0
	for _, file := range files {
		if _, intact := blobIn(root, file); intact {
			continue
		}
		content, intact := blobIn(head, file)
		if !intact {
			fetched++
			if fetched > maxRestored {
				return fmt.Errorf("its archive lacks more than %d files that this change alters, "+
					"which are marked export-ignore; check it out yourself and pass `base`", maxRestored)
			}
			content, _, err = c.api.Git.GetBlobRaw(ctx, c.Owner, c.Repo, file.GetSHA())
			if err != nil {
				return fmt.Errorf("the archive of %.7s lacks %s, which could not be fetched: %w",
					commit, file.GetPath(), err)
			}
		}
		_ = root.Remove(file.GetPath()) // it is there if it was rewritten
		if err := put(root, file.GetPath(), content, file.GetMode() == linkMode); err != nil {
			return err
		}
	}
	return nil
}

const linkMode = "120000"

// blobIn reads the file, and says whether it is the commit's, but for the line ends that Git may convert.
func blobIn(root *os.Root, file *github.TreeEntry) (content []byte, intact bool) {
	content, err := root.ReadFile(file.GetPath())
	if file.GetMode() == linkMode {
		var target string
		target, err = root.Readlink(file.GetPath())
		content = []byte(target)
	}
	if err != nil {
		return content, false
	}
	if blobID(content) == file.GetSHA() {
		return content, true
	}
	withUnixLineEnds := bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	return content, blobID(withUnixLineEnds) == file.GetSHA()
}

func hasExportRule(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".gitattributes" && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			found = found || exportRule.Match(content)
		}
		return nil
	})
	return found
}

// ReadFile reads one file of a commit, whatever its archive holds.
func (c *Client) ReadFile(ctx context.Context, commit, path string) (content []byte, exists bool, err error) {
	atCommit := &github.RepositoryContentGetOptions{Ref: commit}
	file, _, _, err := c.api.Repositories.GetContents(ctx, c.Owner, c.Repo, filepath.ToSlash(path), atCommit)
	if responseOf(err).StatusCode == http.StatusNotFound || (err == nil && file == nil) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	text, err := file.GetContent()
	return []byte(text), true, err
}

// Generated tells the checkout's files that a step has made from those that the commit has.
// Paths start at the repository's root.
func (c *Client) Generated(ctx context.Context, checkout Checkout) func(path string) bool {
	commit := cmp.Or(checkout.SHA, c.SHA)
	tracked := sync.OnceValue(func() map[string]bool {
		entries, listed := c.entriesOf(ctx, commit)
		if !listed {
			return nil
		}
		paths := map[string]bool{}
		for _, file := range ofType(entries, "blob") {
			paths[file.GetPath()] = true
		}
		return paths
	})
	return func(path string) bool {
		if tracked() != nil {
			return !tracked()[filepath.ToSlash(path)]
		}
		_, exists, err := c.ReadFile(ctx, commit, path)
		return !exists && err == nil
	}
}
