package preflight_test

import (
	"bufio"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/ssa-preflight/ssa-preflight/"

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

type importer map[string]*types.Package

func (i importer) Import(path string) (*types.Package, error) { return i[path], nil }

// current gives the public packages as built, and as they would be with package api's declarations
// in place of their aliases. apidiff takes a type behind an alias for another type, so it gets the latter.
func current(t *testing.T) (built, inlined importer) {
	t.Helper()
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedImports, Fset: token.NewFileSet()}
	loaded, err := packages.Load(config, module+"preflight", module+"preflight/api", module+"report")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the public packages do not load", err)
	}
	built, inlined = importer{}, importer{}
	files := map[string][]*ast.File{}
	for _, each := range loaded {
		built[each.PkgPath] = each.Types
		for _, imported := range each.Types.Imports() {
			inlined[imported.Path()] = imported
		}
		name := strings.TrimSuffix(strings.TrimPrefix(each.PkgPath, module), "/api")
		for _, file := range each.Syntax {
			for _, spec := range file.Imports {
				if strings.HasSuffix(spec.Path.Value, `/preflight/api"`) {
					spec.Name = ast.NewIdent("api")
				}
			}
			if filepath.Base(config.Fset.File(file.Pos()).Name()) != "aliases.go" {
				file.Name.Name = name
				files[name] = append(files[name], file)
			}
		}
	}
	for _, name := range []string{"preflight", "report"} {
		checker := types.Config{Importer: inlined, IgnoreFuncBodies: true}
		if inlined[module+name], err = checker.Check(module+name, config.Fset, files[name], nil); err != nil {
			t.Fatal(err)
		}
		inlined[module+"preflight/api"] = inlined[module+"preflight"]
	}
	return built, inlined
}

// A checkout may lack the history, so each release's export data is kept with its other files.
func TestReleasedAPIStillCompiles(t *testing.T) {
	files, _ := filepath.Glob("../e2e/testdata/released/*/api/*.export")
	if len(files) < 2 {
		t.Fatalf("found only the export data %v", files)
	}
	built, inlined := current(t)
	for _, file := range files {
		old := released(t, file)
		for _, change := range apidiff.Changes(old, inlined[old.Path()]).Changes {
			// The gate is an alias of internal/verdict's, which apidiff takes for another type. TestGate covers it.
			if !change.Compatible && !strings.Contains(change.Message, "Gate") {
				t.Errorf("%s: %s", file, change.Message)
			}
		}
		// What moved must still be reachable, and be the very thing that apidiff saw.
		for _, name := range slices.DeleteFunc(old.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
			alias, moved := built[old.Path()].Scope().Lookup(name), built[module+"preflight/api"].Scope().Lookup(name)
			if alias == nil || (old.Name() == "preflight" && moved != nil && !sameDeclaration(alias, moved)) {
				t.Errorf("%s.%s is gone, or is no alias of api.%[2]s", old.Name(), name)
			}
		}
	}
}

func sameDeclaration(a, b types.Object) bool {
	first, isConstant := a.(*types.Const)
	second, _ := b.(*types.Const)
	return types.Identical(a.Type(), b.Type()) && (!isConstant || first.Val().ExactString() == second.Val().ExactString())
}
