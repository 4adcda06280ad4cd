package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// listedIn gives the dependencies of the last of the files that has any.
func (c *ChartFiles) listedIn(names ...string) (dependencies []*helmchart.Dependency) {
	for _, name := range names {
		var listed helmchart.Lock
		text, _ := c.Text(name)
		if _, fault := checkValues(name, text); fault != nil {
			continue
		}
		if yaml.Unmarshal([]byte(text), &listed) == nil && len(listed.Dependencies) > 0 {
			dependencies = seq.Where(listed.Dependencies, func(each *helmchart.Dependency) bool { return each != nil })
		}
	}
	return dependencies
}

var (
	declaringFiles = []string{chartutil.ChartfileName, "requirements.yaml"}
	lockFiles      = []string{"requirements.lock", "Chart.lock"}
)

// localPathOf gives the path from a chart to a dependency on disk. One that names no repository lies in charts/.
func localPathOf(dependency *helmchart.Dependency) (location string, isLocal bool) {
	return strings.CutPrefix(cmp.Or(dependency.Repository, "file://charts/"+dependency.Name), "file://")
}

func (c *ChartFiles) lacking(dependencies []*helmchart.Dependency) []*helmchart.Dependency {
	present := seq.Set(seq.Pick(c.files, func(file *archive.BufferedFile) (string, bool) {
		inside, isDependency := strings.CutPrefix(file.Name, "charts/")
		return strings.Split(inside, "/")[0], isDependency
	}))
	return seq.Where(dependencies, func(dependency *helmchart.Dependency) bool {
		return !slices.ContainsFunc(present, packagedAs(dependency.Name).MatchString)
	})
}

// Missing lists the dependencies that charts/ lacks, with the versions of Chart.lock if there is one.
func (c *ChartFiles) Missing() []*helmchart.Dependency {
	wanted := c.lacking(c.listedIn(slices.Concat(declaringFiles, lockFiles)...))
	return seq.Unique(wanted, func(each *helmchart.Dependency) string { return each.Name + " " + each.Version })
}

// staleInLock names a missing dependency that the lock does not have as Chart.yaml asks for it.
func (c *ChartFiles) staleInLock() string {
	locked, declared := c.listedIn(lockFiles...), c.listedIn(declaringFiles...)
	for _, wanted := range c.lacking(declared) {
		fits := func(entry *helmchart.Dependency) bool {
			constraint, err := semver.NewConstraint(wanted.Version)
			version, versionErr := semver.NewVersion(entry.Version)
			sameRepository := entry.Repository == wanted.Repository || !strings.Contains(wanted.Repository, "://")
			if entry.Name != wanted.Name || !sameRepository {
				return false
			}
			return cmp.Or(err, versionErr) != nil || constraint.Check(version)
		}
		if len(locked) > 0 && (!slices.ContainsFunc(locked, fits) || c.breaksDigest(declared, locked)) {
			return wanted.Name
		}
	}
	return ""
}

// breaksDigest compares the lock's digest as Helm does. It cannot do so for a repository that is given by name,
// because Helm first replaces the name with a saved address.
// https://github.com/helm/helm/blob/v4.3.2/internal/resolver/resolver.go
func (c *ChartFiles) breaksDigest(declared, locked []*helmchart.Dependency) bool {
	var lock helmchart.Lock
	text, _ := c.Text("Chart.lock")
	isNamed := func(each *helmchart.Dependency) bool {
		return each.Repository != "" && !strings.Contains(each.Repository, "://")
	}
	if yaml.Unmarshal([]byte(text), &lock) != nil || lock.Digest == "" || slices.ContainsFunc(declared, isNamed) {
		return false
	}
	encoded, _ := json.Marshal([2][]*helmchart.Dependency{declared, locked}) // they were YAML before
	return lock.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}

// WithoutStale is the tree without the packages in a chart's charts/ folder that `helm dependency build` would replace.
func (t *Tree) WithoutStale(folder string) *Tree {
	chart, err := t.Chart(folder)
	if err != nil {
		return t
	}
	stale := seq.Where(t.Under(path.Join(folder, "charts")), func(name string) bool {
		inCharts := strings.TrimPrefix(name, path.Join(folder, "charts")+"/")
		listed := chart.listedIn(slices.Concat(declaringFiles, lockFiles)...)
		built := seq.Where(listed, func(each *helmchart.Dependency) bool {
			return each.Repository != "" && packagedAs(each.Name).MatchString(inCharts)
		})
		return len(built) > 0 && !slices.ContainsFunc(built, func(each *helmchart.Dependency) bool {
			sameVersion := path.Base(name) == each.Name+"-"+each.Version+".tgz"
			return sameVersion && !strings.HasPrefix(each.Repository, "file://")
		})
	})
	if len(stale) == 0 {
		return t
	}
	return t.Derived("dependencies of "+folder, func() map[string]model.File {
		files := maps.Clone(t.files)
		maps.DeleteFunc(files, func(name string, _ model.File) bool { return slices.Contains(stale, name) })
		return files
	})
}

func lacksDependency(chart *helmchart.Chart) bool {
	return slices.ContainsFunc(chart.Metadata.Dependencies, func(wanted *helmchart.Dependency) bool {
		isWanted := func(present *helmchart.Chart) bool { return present.Name() == wanted.Name }
		return !slices.ContainsFunc(chart.Dependencies(), isWanted)
	})
}

// withDependencies adds, in memory, what `helm dependency build` would write. It also gives the files that it read
// from other folders.
// https://github.com/helm/helm/blob/v4.3.2/pkg/downloader/manager.go
func (o Options) withDependencies(
	chart *helmchart.Chart, folder string, within []string,
) (files *ChartFiles, read []model.File, err error) {
	root := o.display(folder)
	if slices.Contains(within, Canonical(folder)) {
		return nil, nil, fmt.Errorf("the chart %s depends on itself; correct its `dependencies`", root)
	}
	files, err = newChartFiles(seq.Map(chart.Raw, func(file *common.File) *archive.BufferedFile {
		return &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}), nil)
	if err != nil || !lacksDependency(chart) {
		return files, nil, err
	} else if name := files.staleInLock(); name != "" {
		return nil, nil, message.LockIsStale.With(message.Evidence{Name: root, Other: name}).Err()
	}
	for _, dependency := range files.Missing() {
		var needed *ChartFiles
		if location, isLocal := localPathOf(dependency); isLocal {
			resolved := Options{Dir: folder}.Resolve(location)
			var more []model.File
			needed, more, err = o.localDependency(resolved, append(within, Canonical(folder)))
			read = append(read, more...)
		} else {
			needed, err = o.fetch(RemoteChart{dependency.Repository, dependency.Name, dependency.Version})
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the chart %s depends on %s, which is not in its charts/ folder: %w",
				root, dependency.Name, err)
		}
		files = files.WithDependency(dependency.Name, needed)
	}
	return files, read, nil
}

func (o Options) localDependency(folder string, within []string) (*ChartFiles, []model.File, error) {
	if err := o.Confine(folder); err != nil {
		return nil, nil, err
	} else if _, err := os.Stat(folder); err != nil {
		return nil, nil, fmt.Errorf("there is no %s; correct its `repository`, and try `helm dependency build`",
			o.display(folder))
	}
	chart, err := o.readChart(folder, o.display(folder))
	if err != nil {
		return nil, nil, err
	}
	files, read, err := o.withDependencies(chart, folder, within)
	return files, append(read, filesInUse(chart, folder)...), err
}

func (o Options) fetch(wanted RemoteChart) (*ChartFiles, error) {
	if o.Fetch == nil {
		return nil, errors.New("nothing is fetched for it; run `helm dependency build` first")
	}
	files, problem := o.Fetch(wanted)
	if problem != nil {
		return nil, problem.Err()
	}
	return files, nil
}

// RemoteChartAt reads a path as `helm upgrade` reads its chart. It is false for one on disk.
func (o Options) RemoteChartAt(path string) (RemoteChart, bool) {
	saved, name, _ := strings.Cut(path, "/")
	switch _, err := os.Stat(o.Resolve(path)); {
	case strings.HasPrefix(path, "oci://"):
		return InRegistry(path, o.Version), true
	case o.Repo != "":
		return RemoteChart{o.Repo, path, o.Version}, true
	case err != nil && name != "" && !strings.Contains(name, "/") && fetch.Saved("@"+saved) != "@"+saved:
		return RemoteChart{"@" + saved, name, o.Version}, true
	}
	return RemoteChart{}, false
}

func (o Options) loadRemoteChart(path string, wanted RemoteChart) (*Chart, error) {
	if strings.Contains(path, "://") {
		path = redact.Address(path)
	}
	files, err := o.fetch(wanted)
	if err != nil {
		return nil, fmt.Errorf("the chart %s: %w", path, err)
	}
	values, err := o.mergeValues()
	if err != nil {
		return nil, err
	}
	chart, err := o.ChartOf(files, ChartSettings{Values: values, Place: Place{File: path}})
	if err != nil {
		return nil, fmt.Errorf("cannot load the chart %s: %w", path, err)
	}
	chart.Root = path
	return chart, chart.maskFlags(".")
}
