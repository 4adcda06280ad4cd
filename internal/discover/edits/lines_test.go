package edits

import (
	"slices"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
)

func TestLinesOfAnEdit(t *testing.T) {
	base := files{"a.yaml": "a: 1\nb: 2\nc: 3\nd: 4\n"}
	head := files{"a.yaml": "a: 1\nb: 5\nc: 3\n"}
	change := Between(open(t, folderOf(t, head)), open(t, folderOf(t, base)), nil)
	edit := change.Edits[0]
	want := []Line{{edit.Shown, 2, "b: 5\n"}, {edit.Shown, 3, ""}}
	if got := change.LinesOf(edit); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEditIsCommittedOnlyAsGitHasIt(t *testing.T) {
	for onDisk, want := range map[string]bool{"a: 2\n": true, "a: written by an earlier step\n": false} {
		folder := folderOf(t, files{"a.yaml": onDisk})
		repository, err := git.PlainInit(folder, false)
		must(t, err)
		index, err := repository.Storer.Index()
		must(t, err)
		entry := index.Add("a.yaml")
		entry.Mode, entry.Hash = 0o100644, plumbing.ComputeHash(plumbing.BlobObject, []byte("a: 2\n"))
		must(t, repository.Storer.SetIndex(index))

		change := Between(open(t, folder), open(t, folderOf(t, files{"a.yaml": "a: 1\n"})), nil)
		if got := change.IsCommitted(); got != want {
			t.Errorf("with %q on disk, got %t", onDisk, got)
		}
	}
}
