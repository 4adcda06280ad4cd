package preflight_test

import (
	"bufio"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

// released reads what `apidiff -w` wrote: the package's path on a line, and then its export data.
func released(t *testing.T, file string) *types.Package {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	path, data, _ := strings.Cut(string(content), "\n")
	exported, err := gcexportdata.Read(bufio.NewReader(strings.NewReader(data)), token.NewFileSet(), map[string]*types.Package{}, path)
	if err != nil {
		t.Fatal(err)
	}
	return exported
}

// A checkout may lack the history, so each release's export data is kept with its other files.
func TestReleasedAPIStillCompiles(t *testing.T) {
	files, _ := filepath.Glob("../e2e/testdata/released/*/api/*.export")
	if len(files) < 2 {
		t.Fatalf("found only the export data %v", files)
	}
	for _, file := range files {
		old := released(t, file)
		loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, old.Path())
		if err != nil || packages.PrintErrors(loaded) > 0 {
			t.Fatal("the package does not load", err)
		}
		for _, change := range apidiff.Changes(old, loaded[0].Types).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", file, change.Message)
			}
		}
	}
}
