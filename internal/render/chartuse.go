package render

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A chart's folder also has files that no render reads, such as the values of other environments.

var (
	subchartFolder = regexp.MustCompile(`^(charts/[^/]+/)+`)
	chartStructure = []string{
		"templates", "crds", "charts", chartutil.ChartfileName, chartutil.ValuesfileName, chartutil.SchemafileName,
		"Chart.lock", "requirements.yaml", "requirements.lock",
	}
)

// IsChartStructure reports whether every render of a chart reads the file with this name in it.
func IsChartStructure(inChart string) bool {
	top, _, _ := strings.Cut(subchartFolder.ReplaceAllString(inChart, ""), "/")
	return top == "" || slices.Contains(chartStructure, top) // a packaged chart or dependency has no further name
}

// IsProse reports whether a file is there to be read by people.
func IsProse(name string) bool {
	return path.Base(name) == "NOTES.txt" || strings.EqualFold(path.Ext(strings.TrimSuffix(name, ".gotmpl")), ".md")
}

// chartReading is what a chart's templates may read through .Files. Nothing shows which files they did read.
type chartReading struct{ readsFiles, readsValuesFiles bool }

func (r *chartReading) learn(name string, content []byte) {
	if !IsProse(name) && bytes.Contains(content, []byte(".Files")) {
		r.readsFiles = true
		r.readsValuesFiles = r.readsValuesFiles || bytes.Contains(content, []byte(`"values`))
	}
}

// use gives a file of the chart as a render reads it, or false.
func (r chartReading) use(inChart string, file model.File) (model.File, bool) {
	if IsChartStructure(inChart) {
		return file, true
	}
	file.IsUncertain = true
	if strings.HasPrefix(subchartFolder.ReplaceAllString(inChart, ""), "values") {
		return file, r.readsValuesFiles
	}
	return file, r.readsFiles
}

// InTree gives the files in a tree that a render of the chart reads.
func (c *ChartFiles) InTree() []model.File {
	var reading chartReading
	for _, file := range c.files {
		reading.learn(file.Name, file.Data)
	}
	return seq.Pick(slices.Sorted(maps.Keys(c.Origins)), func(name string) (model.File, bool) {
		return reading.use(name, c.Origins[name])
	})
}

// filesInUse is InTree for a chart that Helm has loaded from a folder or a package.
func filesInUse(chart *helmchart.Chart, location string) []model.File {
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		return []model.File{{Path: Canonical(location)}}
	}
	var reading chartReading
	for _, file := range chart.Raw {
		reading.learn(file.Name, file.Data)
	}
	return seq.Pick(chart.Raw, func(file *common.File) (model.File, bool) {
		isHelper := strings.HasPrefix(path.Base(file.Name), "_")
		if chart.Metadata.Type == "library" && strings.HasPrefix(file.Name, "templates/") && !isHelper {
			return model.File{}, false
		}
		return reading.use(file.Name, model.File{Path: Canonical(filepath.Join(location, file.Name))})
	})
}
