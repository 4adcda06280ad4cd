package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStage(t *testing.T) {
	for name, test := range map[string]struct {
		exists, commits bool
		want            string
	}{
		"a new file":                  {commits: true, want: "file -rw------- new"},
		"a file with its permissions": {exists: true, commits: true, want: "file -rwxrw-rw- new"},
		"a new file, given up":        {},
		"a replacement, given up":     {exists: true, want: "file -rwxrw-rw- old"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "file")
			if test.exists {
				must(t, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o766)))
			}
			pending, err := Stage(path, []byte("new"), 0o600)
			must(t, err)
			if !pending.KeepsOwner {
				t.Error("our own file would get another owner")
			}
			if test.commits {
				must(t, pending.CloseAtomicallyReplace())
			}
			must(t, pending.Cleanup())
			if got := contentsOf(t, dir); got != test.want {
				t.Errorf("the folder has %q, want %q", got, test.want)
			}
		})
	}
}

func TestExplainDoesNotNameTheTemporaryFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	_, err := Stage(filepath.Join(dir, "report.json"), nil, 0o600)
	err = Explain("report.json", err)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v, want the cause", err)
	}
	if !strings.HasPrefix(err.Error(), "cannot write report.json: ") || strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
	must(t, Explain("report.json", nil))
}

func contentsOf(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var files []string
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		files = append(files, fmt.Sprintf("%s %s %s", entry.Name(), info.Mode(), content))
	}
	return strings.Join(files, ", ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
