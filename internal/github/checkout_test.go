package github

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFindCheckout(t *testing.T) {
	main, other, top := strings.Repeat("a", 40), strings.Repeat("b", 40), t.TempDir()
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		"repo/.git/HEAD": "ref: refs/heads/main", "repo/.git/refs/heads/main": main, "repo/.git/packed-refs": other + " refs/heads/other",
		"repo/.git/worktrees/w/HEAD": "ref: refs/heads/other", "repo/.git/worktrees/w/commondir": "../..", "repo/.git/modules/m/HEAD": other,
		"linked/.git": "gitdir: " + filepath.Join(top, "repo/.git/worktrees/w"), "relative/.git": "gitdir: ../repo/.git/worktrees/w", "repo/module/.git": "gitdir: ../.git/modules/m",
	} {
		files[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	if err := os.CopyFS(top, files); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]Checkout{
		"repo/k8s": {"repo", main}, "repo/module": {"repo", main}, "linked/k8s": {"linked", other}, "relative": {"relative", other}, "plain": {".", ""},
	} {
		want.Root = filepath.Join(top, want.Root)
		if got := FindCheckout(filepath.Join(top, dir), top); got != want {
			t.Errorf("in %s: got %v, want %v", dir, got, want)
		}
	}
}
