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
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// FindBase names the commit that the change is measured against.
func (c *Client) FindBase(ctx context.Context, checkout Checkout) (string, error) {
	// The event's base.sha can lag behind the merge's first parent, and a merge queue's base_sha is an entry that may
	// yet fail. So the base is found from the checked-out commit.
	checkedOut, base := cmp.Or(checkout.SHA, c.SHA), ""
	if c.PullRequest > 0 && checkedOut != c.HeadSHA {
		base = c.mergeParent(ctx, checkedOut)
	}
	if base == "" {
		onePage := &github.ListOptions{PerPage: 1}
		comparison, _, err := c.api.Repositories.CompareCommits(ctx, c.Owner, c.Repo, c.BaseRef, checkedOut, onePage)
		if err != nil {
			return "", err
		}
		base = comparison.GetMergeBaseCommit().GetSHA()
	}
	// A commit is never its own base: that would pass whatever it holds.
	if !commitID.MatchString(base) || base == checkedOut {
		return "", errors.New("the checked-out commit has no base of its own")
	}
	return base, nil
}

// FetchBase puts the commit's files into dir. With an error, what is there must not be taken for the base.
// An archive has nothing of a submodule, so it also gives the commit of each, or nil if GitHub does not list them.
func (c *Client) FetchBase(
	ctx context.Context, checkout Checkout, base, dir string,
) (submodules map[string]string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if err := c.download(ctx, base, root); err != nil {
		return nil, err
	}
	if entries, listed := c.entriesOf(ctx, base); listed {
		submodules = map[string]string{}
		for _, entry := range ofType(entries, "commit") {
			submodules[entry.GetPath()] = entry.GetSHA()
		}
		return submodules, c.restore(ctx, checkout, base, ofType(entries, "blob"), root)
	}
	attributes, _, err := c.ReadFile(ctx, base, ".gitattributes") // this file may leave itself out of the archive
	if err != nil || exportRule.Match(attributes) || hasExportRule(dir) || hasExportRule(checkout.Root) {
		return nil, errors.New("its archive may lack files that are marked export-ignore, " +
			"and GitHub did not list them; check it out yourself and pass `base`")
	}
	return nil, nil
}

func (c *Client) download(ctx context.Context, base string, root *os.Root) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, patientKey{}, true), 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.repositoryURL("tarball/"+base), nil)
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
	return unpack(response.Body, root)
}

const maxBaseSize = 2 << 30

// unpack drops the archive's top folder. os.Root keeps every entry inside, whatever links it holds.
func unpack(archive io.Reader, root *os.Root) error {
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
		size += header.Size
		if size > maxBaseSize {
			return errors.New("the base is larger than 2 GB; check it out yourself and pass `base`")
		}
		_, name, _ := strings.Cut(header.Name, "/")
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink {
			continue
		}
		content, err := io.ReadAll(entries) // GitHub takes no file above 100 MB
		isLink := header.Typeflag == tar.TypeSymlink
		if isLink {
			content = []byte(header.Linkname)
		}
		if err := cmp.Or(err, put(root, name, content, isLink)); err != nil {
			return err
		}
	}
}

func put(root *os.Root, name string, content []byte, isLink bool) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	} else if isLink {
		return root.Symlink(string(content), name)
	}
	return root.WriteFile(name, content, 0o644)
}
