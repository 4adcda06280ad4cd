package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Chart is a Helm chart with its values, ready to render.
type Chart struct {
	// Name and Version are the chart's own, and Root its folder as reports show it.
	Name, Version, Root string
	// Digest covers every file of the chart, and the values.
	Digest [sha256.Size]byte
	// AsksRevision is set when what it renders may depend on whether the release exists.
	AsksRevision bool

	// load reads the chart anew. template gives one of its files as reports show it, or nothing for a file inside an
	// archive.
	load     func() (*helmchart.Chart, error)
	template func(inChart string) (shown, text string)
	// place stands for the templates that are no part of the checkout, and isFetched is set when none is.
	place     Place
	isFetched bool
	size      int
	// texts are its files, its dependencies' and its values.
	texts [][]byte
	// defaults, if set, replace those of values.yaml.
	values, defaults map[string]any
	credentials      sets.Set[string]
	skipSchema       bool
	postRender       func([]model.Object) []model.Object
	// masked is the same chart with placeholders for the values that come from a Secret, or nil.
	masked   *Chart
	standsIn bool
	options  Options
	// renders spares a second run where an inferred deployer renders as the draft did.
	renders map[model.Installation]model.Rendering
}

// Place is a line of a file, as reports show it.
type Place struct {
	File string
	Line int
}

// ForUnit gives the chart as a unit holds it.
func (c *Chart) ForUnit() *model.Chart {
	return &model.Chart{
		Name: c.Name, Version: c.Version, Root: c.Root, Digest: c.Digest, AsksRevision: c.AsksRevision, Templates: c,
	}
}

// Source stands for the chart as a whole.
func (c *Chart) Source() api.Source {
	return api.Source{
		File:     c.place.File,
		Line:     c.place.Line,
		Renderer: api.RendererHelm,
		Root:     c.Root,
		Fetched:  c.isFetched,
	}
}

// Values are those that the chart was given. Nothing may modify them.
func (c *Chart) Values() map[string]any { return c.values }

// Defaults are the chart's own values.
func (c *Chart) Defaults() map[string]any {
	loaded, err := c.load()
	if err != nil { // a render reports it
		return nil
	}
	return loaded.Values
}

// Mentions reports whether any of its files or values has the text.
func (c *Chart) Mentions(text string) bool {
	return slices.ContainsFunc(c.texts, func(content []byte) bool { return bytes.Contains(content, []byte(text)) })
}

var asksRevision = regexp.MustCompile(`IsUpgrade|IsInstall|Revision`)

// loadChart gives no chart for a library, which renders nothing.
func (o Options) loadChart(in input) loaded {
	root := o.display(in.path)
	defer o.watchMemory("the chart " + root).stop()
	read, err := o.readChart(in.path, root)
	if err != nil {
		return loaded{err: err}
	}
	result := loaded{read: filesInUse(read, in.path)}
	if read.Metadata.Type == "library" {
		return result
	}
	load := func() (*helmchart.Chart, error) { return loader.Load(in.path) }
	if lacksDependency(read) {
		files, elsewhere, err := o.withDependencies(read, in.path, nil)
		if err != nil {
			return loaded{err: err}
		}
		load = func() (*helmchart.Chart, error) { return loader.LoadFiles(files.files) }
		result.read = append(result.read, elsewhere...)
		if read, err = load(); err != nil {
			return loaded{err: fmt.Errorf("cannot load the chart %s with its dependencies; "+
				"run `helm dependency build %s` to see why", root, escape.Shell(root))}
		}
	}
	values, err := o.mergeValues()
	if err != nil {
		return loaded{err: err}
	}
	result.chart = &Chart{
		Root: root, place: Place{File: path.Join(root, chartutil.ChartfileName)}, options: o, load: load,
		template: func(inChart string) (shown, text string) {
			if text, err := yamledit.ReadFile(filepath.Join(in.path, inChart), yamledit.MaxFileSize); err == nil {
				return path.Join(root, inChart), text
			}
			return "", ""
		},
	}
	if err := result.chart.learn(read, values); err != nil {
		return loaded{err: err}
	}
	if err := result.chart.maskFlags(in.path); err != nil {
		return loaded{err: err}
	}
	return result
}

// learn gives the chart its values, and all that follows from its files.
func (c *Chart) learn(read *helmchart.Chart, values map[string]any) error {
	encoded, err := json.Marshal(values)
	if err != nil {
		return fmt.Errorf("the values for %s cannot be written as JSON; check for .inf and .nan", c.Root)
	}
	c.options.Guard.LearnValues(values)
	c.Name, c.Version = read.Name(), read.Metadata.Version
	c.AsksRevision, c.values, c.renders = asksRevision.Match(encoded), values, map[model.Installation]model.Rendering{}
	c.texts, c.credentials = [][]byte{encoded}, redact.Credentials(values)
	digest := sha256.New()
	digest.Write(encoded)
	for _, file := range read.Raw {
		_, _ = fmt.Fprintf(digest, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	digest.Sum(c.Digest[:0])
	anyChart(read, func(each *helmchart.Chart) bool {
		c.options.Guard.LearnValues(each.Values)
		maps.Copy(c.credentials, redact.Credentials(each.Values))
		for _, file := range each.Raw { // with tpl, any file may be a template
			c.texts = append(c.texts, file.Data)
			c.size, c.AsksRevision = c.size+len(file.Data), c.AsksRevision || asksRevision.Match(file.Data)
		}
		return false
	})
	return nil
}

func (o Options) readChart(path, root string) (*helmchart.Chart, error) {
	// Helm follows symlinks wherever they lead.
	if err := o.confineTree(path, map[string]bool{}); err != nil {
		return nil, err
	}
	defaults, _ := o.peek(filepath.Join(path, chartutil.ValuesfileName))
	pastLimit, fault := checkValues(filepath.Join(root, chartutil.ValuesfileName), defaults)
	if pastLimit {
		return nil, fault
	}
	read, err := loader.Load(path)
	if err != nil && fault != nil {
		return nil, fault
	} else if err != nil {
		names := redact.Words{}.Add(absolute(path))
		_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error { names.Add(file); return nil })
		reason := phrase.Abridge(o.Guard.Error(err.Error(), names), 500)
		return nil, fmt.Errorf("cannot load the chart %s: %s; run `helm lint %s`", root, reason, escape.Shell(root))
	}
	return read, nil
}

func anyChart(parent *helmchart.Chart, test func(*helmchart.Chart) bool) bool {
	passes := func(child *helmchart.Chart) bool { return anyChart(child, test) }
	return test(parent) || slices.ContainsFunc(parent.Dependencies(), passes)
}

func (o Options) confineTree(root string, seen map[string]bool) error {
	root = Canonical(root)
	if len(o.Roots) == 0 || seen[root] {
		return nil
	}
	seen[root] = true
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		if err := o.Confine(path); err != nil {
			return err
		}
		return o.confineTree(path, seen)
	})
}
