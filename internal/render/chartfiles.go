package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// ChartFiles is a chart in memory, from a tree or an archive. It is shared, so each change gives a new one.
type ChartFiles struct {
	helmchart.Metadata
	// Digest covers the files as they were read.
	Digest [sha256.Size]byte
	// Origins has, by name, the files that lie in a tree.
	Origins map[string]model.File
	files   []*archive.BufferedFile
}

func newChartFiles(files []*archive.BufferedFile, origins map[string]model.File) (*ChartFiles, error) {
	chart, digest := &ChartFiles{files: files, Origins: origins}, sha256.New()
	for _, file := range files {
		_, _ = fmt.Fprintf(digest, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	digest.Sum(chart.Digest[:0])
	text, exists := chart.Text(chartutil.ChartfileName)
	if !exists {
		return nil, errors.New("it has no Chart.yaml")
	} else if _, fault := checkValues(chartutil.ChartfileName, text); fault != nil {
		return nil, fault
	}
	_ = yaml.Unmarshal([]byte(text), &chart.Metadata) // loading the chart reports it
	return chart, nil
}

// ReadChartArchive opens a packaged chart.
func ReadChartArchive(location string) (*ChartFiles, error) {
	file, err := os.Open(location)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	files, err := archive.LoadArchiveFiles(file)
	if err != nil {
		return nil, fmt.Errorf("it is no packaged chart: %w", err)
	}
	return newChartFiles(files, nil)
}

// Chart reads a folder or a packaged chart, with the dependencies that lie elsewhere in the tree.
func (t *Tree) Chart(name string) (*ChartFiles, error) {
	read := func() (*ChartFiles, error) { return t.readChart(name, nil, new(int64)) }
	first, _ := t.charts.LoadOrStore(name, sync.OnceValues(read))
	return first.(func() (*ChartFiles, error))()
}

// entryKind is all that Helm's ignore rules ask of a file.
type entryKind struct {
	fs.FileInfo
	isFolder bool
}

func (e entryKind) IsDir() bool { return e.isFolder }

func (t *Tree) readChart(folder string, within []string, size *int64) (*ChartFiles, error) {
	if file, isPackaged := t.File(folder); isPackaged {
		chart, err := ReadChartArchive(file.Path)
		if err == nil {
			chart.Origins = map[string]model.File{"": file}
		}
		return chart, err
	} else if slices.Contains(within, folder) {
		return nil, fmt.Errorf("%s depends on itself", folder)
	}
	ignored, _ := t.Text(path.Join(folder, ignore.HelmIgnore))
	rules, err := ignore.Parse(strings.NewReader(ignored))
	if err != nil {
		return nil, fmt.Errorf("its .helmignore is invalid: %w", err)
	}
	rules.AddDefaults()
	var files []*archive.BufferedFile
	origins := map[string]model.File{}
	for _, name := range t.Under(folder) {
		inChart := strings.TrimPrefix(name, folder+"/")
		isIgnored := rules.Ignore(inChart, entryKind{})
		for above := path.Dir(inChart); above != "."; above = path.Dir(above) {
			isIgnored = isIgnored || rules.Ignore(above, entryKind{isFolder: true})
		}
		if isIgnored {
			continue
		}
		origins[inChart], _ = t.File(name)
		if info, err := os.Stat(origins[inChart].Path); err == nil {
			*size += info.Size() + 1024 // a chart that is included again and again must reach the limit too
		}
		if *size > archive.MaxDecompressedChartSize {
			return nil, fmt.Errorf("it is larger than Helm's limit of %d MB", archive.MaxDecompressedChartSize>>20)
		}
		content, err := os.ReadFile(origins[inChart].Path)
		if err != nil {
			return nil, err
		}
		files = append(files, &archive.BufferedFile{Name: inChart, Data: bytes.TrimPrefix(content, []byte("\ufeff"))})
	}
	chart, err := newChartFiles(files, origins)
	if err != nil {
		return nil, err
	}
	for _, dependency := range chart.Missing() {
		location, isLocal := localPathOf(dependency)
		if !isLocal {
			continue
		}
		needed, err := t.readChart(Clean(path.Join(folder, location)), append(within, folder), size)
		if err != nil {
			return nil, fmt.Errorf("its dependency %s: %w", dependency.Name, err)
		}
		for name, file := range needed.Origins {
			origins[path.Join("charts", dependency.Name, name)] = file
		}
		chart = chart.WithDependency(dependency.Name, needed)
	}
	return newChartFiles(chart.files, origins)
}

// Text gives one file.
func (c *ChartFiles) Text(name string) (text string, exists bool) {
	if file := seq.First(c.files, func(file *archive.BufferedFile) bool { return file.Name == name }); file != nil {
		return string(file.Data), true
	}
	return "", false
}

// Mentions reports whether a template or a CRD has the text. A packaged dependency is not looked into.
func (c *ChartFiles) Mentions(text string) bool {
	return slices.ContainsFunc(c.files, func(file *archive.BufferedFile) bool {
		name := "/" + file.Name
		isTemplateOrCRD := strings.Contains(name, "/templates/") || strings.Contains(name, "/crds/")
		return isTemplateOrCRD && bytes.Contains(file.Data, []byte(text))
	})
}

// WithDependency puts a chart into charts/.
func (c *ChartFiles) WithDependency(name string, dependency *ChartFiles) *ChartFiles {
	// Another version of the same chart may be there already, under another alias.
	if _, isTaken := c.Text(path.Join("charts", name, chartutil.ChartfileName)); isTaken {
		name += "-" + dependency.Version
	}
	moved := seq.Map(dependency.files, func(file *archive.BufferedFile) *archive.BufferedFile {
		return &archive.BufferedFile{Name: path.Join("charts", name, file.Name), Data: file.Data}
	})
	changed := *c
	changed.files = slices.Concat(c.files, moved)
	return &changed
}

// WithDefaults puts the merged files in the place of values.yaml, as Flux's valuesFiles does.
func (c *ChartFiles) WithDefaults(files []Written) (*ChartFiles, error) {
	merged, err := MergeFirstValues(files)
	if len(merged) == 0 {
		return c, err
	}
	text, err := yaml.Marshal(merged)
	others := seq.Where(c.files, func(file *archive.BufferedFile) bool { return file.Name != chartutil.ValuesfileName })
	changed := *c
	changed.files = append(others, &archive.BufferedFile{Name: chartutil.ValuesfileName, Data: text})
	return &changed, err
}

// ChartSettings are what a deployer does to a chart before it renders it.
type ChartSettings struct {
	// Version replaces the chart's own.
	Version    string
	Values     map[string]any
	SkipSchema bool
	// Place is where findings point if the chart is no part of the checkout.
	Place Place
	// PostRender, if set, has the last word on each render's objects.
	PostRender func([]model.Object) []model.Object
	// Masked are the same settings with placeholders for what comes from a Secret, or nil if nothing does.
	Masked *ChartSettings
	// StandsIn is set when the real secret values are not known, so that the Values have stand-ins for them too.
	StandsIn bool
}

// ChartOf readies the files for a render.
func (o Options) ChartOf(files *ChartFiles, settings ChartSettings) (*Chart, error) {
	defer o.watchMemory("the chart " + files.Name).stop()
	defaults, _ := files.Text(chartutil.ValuesfileName)
	if _, fault := checkValues(chartutil.ValuesfileName, defaults); fault != nil {
		return nil, fault
	}
	c := &Chart{
		Root:       files.Name,
		options:    o,
		skipSchema: settings.SkipSchema,
		postRender: settings.PostRender,
		standsIn:   settings.StandsIn,
	}
	c.place, c.isFetched = settings.Place, settings.Place.File != ""
	if shown := files.Origins[chartutil.ChartfileName].Shown; shown != "" {
		c.Root, c.place, c.isFetched = path.Dir(shown), Place{File: shown}, false
	}
	c.load = func() (*helmchart.Chart, error) {
		loaded, err := loader.LoadFiles(files.files)
		if err == nil {
			loaded.Metadata.Version = cmp.Or(settings.Version, loaded.Metadata.Version)
		}
		return loaded, err
	}
	c.template = func(inChart string) (shown, text string) {
		shown = files.Origins[inChart].Shown
		if shown != "" {
			text, _ = files.Text(inChart)
		}
		return shown, text
	}
	read, err := c.load()
	if err != nil {
		fileNames := seq.Map(files.files, func(file *archive.BufferedFile) string { return file.Name })
		names := redact.Words{}.Add(fileNames...)
		return nil, errors.New(phrase.Abridge(o.Guard.Error(err.Error(), names), 500))
	}
	err = c.learn(read, settings.Values)
	if masked := settings.Masked; masked != nil {
		c.masked = c.With(masked.Values)
		c.masked.postRender = masked.PostRender
	}
	return c, err
}

// With is the chart under other values, which are not held to its schema.
func (c *Chart) With(values map[string]any) *Chart {
	changed := *c
	changed.values = values
	changed.skipSchema = true
	changed.masked = nil
	changed.renders = map[model.Installation]model.Rendering{}
	return &changed
}
