package render

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// LendDependencies gives the charts in a base what `helm dependency build` made for the change, where the base is
// known to need the same dependencies.
// generated says whether a file, by its path from head, is one that a step made and not one that the change brings.
func LendDependencies(base, head string, generated func(path string) bool) error {
	into, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer func() { _ = into.Close() }()
	from, err := os.OpenRoot(head)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()

	charts, _ := doublestar.Glob(into.FS(), "**/Chart.yaml", doublestar.WithNoFollow())
	for _, folder := range seq.Map(charts, path.Dir) {
		wanted := dependenciesOf(into, folder)
		lockFile := path.Join(folder, "Chart.lock")
		locked, _ := into.ReadFile(lockFile)
		lockedNow, _ := from.ReadFile(lockFile)
		sameLock := bytes.Equal(locked, lockedNow) || (locked == nil && len(wanted) > 0 && generated(lockFile))
		if !sameLock || !reflect.DeepEqual(wanted, dependenciesOf(from, folder)) {
			continue
		}
		for _, dependency := range wanted {
			if err := lend(into, from, path.Join(folder, "charts"), dependency, generated); err != nil {
				return err
			}
		}
	}
	return nil
}

func dependenciesOf(root *os.Root, folder string) []helmchart.Dependency {
	var metadata struct{ Dependencies []helmchart.Dependency }
	content, _ := root.ReadFile(path.Join(folder, "Chart.yaml"))
	if pastLimit, _ := checkValues("", string(content)); !pastLimit {
		_ = yaml.Unmarshal(content, &metadata) // loading the chart reports it
	}
	return metadata.Dependencies
}

// packagedAs matches the names that a dependency has in charts/.
func packagedAs(name string) *regexp.Regexp {
	return regexp.MustCompile(`^` + regexp.QuoteMeta(name) + `(-v?\d.*\.tgz)?$`)
}

func lend(into, from *os.Root, charts string, dependency helmchart.Dependency, generated func(path string) bool) error {
	packaged := packagedAs(dependency.Name)
	copiesIn := func(root *os.Root) []string {
		entries, _ := fs.ReadDir(root.FS(), charts)
		return seq.Pick(entries, func(entry fs.DirEntry) (string, bool) {
			return path.Join(charts, entry.Name()), packaged.MatchString(entry.Name())
		})
	}
	built := copiesIn(from)
	if len(copiesIn(into)) > 0 || len(built) != 1 || path.Ext(built[0]) != ".tgz" || !generated(built[0]) {
		return nil
	}
	if err := into.MkdirAll(charts, 0o755); err != nil {
		return err
	}
	// One from this repository may be the very thing that changes, so the base gets its own.
	if folder, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
		if _, err := into.Stat(path.Join(charts, "..", folder)); err != nil || path.IsAbs(folder) {
			return nil
		}
		return into.Symlink(path.Join("..", folder), path.Join(charts, dependency.Name))
	}
	content, err := from.ReadFile(built[0])
	if err != nil {
		return err
	}
	return into.WriteFile(built[0], content, 0o644)
}
