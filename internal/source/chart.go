package source

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/withhold"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Chart is a Helm chart with its values, ready to render.
type Chart struct {
	// Name is the chart's own, and Root its folder as reports show it.
	Name, Root string
	// Digest covers every file of the chart, and the values.
	Digest [sha256.Size]byte
	// AsksRevision is set when what it renders may depend on whether the release exists.
	AsksRevision bool

	// load reads it anew. template gives a file of it as reports show it, or nothing for one inside an archive.
	load         func() (*helmchart.Chart, error)
	template     func(inChart string) (shown, text string)
	metadataFile string
	size         int
	values       map[string]any
	skipSchema   bool
	postRender   func([]api.Object) []api.Object
	// masked is the same chart with placeholders for the values that come from a Secret, or nil.
	masked  *Chart
	options Options
	// renders spares a second run where an inferred deployer renders as the draft did.
	renders map[Installation]Rendering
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
	result := loaded{read: seq.Map(filesInUse(read), func(name string) string { return canonical(filepath.Join(in.path, name)) })}
	if read.Metadata.Type == "library" {
		return result
	}
	for _, wanted := range read.Metadata.Dependencies {
		if !slices.ContainsFunc(read.Dependencies(), func(c *helmchart.Chart) bool { return c.Name() == wanted.Name }) {
			return loaded{err: fmt.Errorf("the chart %s depends on %s, which is not in its charts/ folder; run `helm dependency build %s` first", root, wanted.Name, plain.Shell(root))}
		}
	}
	values, err := o.mergeValues()
	if err != nil {
		return loaded{err: err}
	}
	result.chart = &Chart{
		Root: root, metadataFile: path.Join(root, chartutil.ChartfileName), options: o,
		load: func() (*helmchart.Chart, error) { return loader.Load(in.path) },
		template: func(inChart string) (shown, text string) {
			if text, err := document.ReadFile(filepath.Join(in.path, inChart), document.MaxFileSize); err == nil {
				return path.Join(root, inChart), text
			}
			return "", ""
		},
	}
	if err := result.chart.learn(read, values); err != nil {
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
	c.Name, c.AsksRevision, c.values, c.renders = read.Name(), asksRevision.Match(encoded), values, map[Installation]Rendering{}
	digest := sha256.New()
	digest.Write(encoded)
	for _, file := range read.Raw {
		_, _ = fmt.Fprintf(digest, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	digest.Sum(c.Digest[:0])
	anyChart(read, func(each *helmchart.Chart) bool {
		c.options.Guard.LearnValues(each.Values)
		for _, file := range each.Raw { // with tpl, any file may be a template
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
		names := withhold.Words{}.Add(absolute(path))
		_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error { names.Add(file); return nil })
		return nil, fmt.Errorf("cannot load the chart %s: %s; run `helm lint %s`", root, plain.Abridge(o.Guard.Error(err.Error(), names), 500), plain.Shell(root))
	}
	return read, nil
}

// filesInUse names the files that a render reads. Any but a template or a CRD counts only if a template may ask for it.
func filesInUse(chart *helmchart.Chart) []string {
	var asking []string
	anyChart(chart, func(each *helmchart.Chart) bool {
		for _, file := range each.Templates {
			if bytes.Contains(file.Data, []byte(".Files")) {
				asking = append(asking, string(file.Data))
			}
		}
		return false
	})
	return seq.Pick(chart.Raw, func(file *common.File) (string, bool) {
		inOwnChart := subchartFolder.ReplaceAllString(file.Name, "")
		top, _, _ := strings.Cut(inOwnChart, "/")
		if chart.Metadata.Type == "library" {
			return file.Name, top == chartutil.ChartfileName || strings.HasPrefix(path.Base(file.Name), "_")
		}
		asked := slices.ContainsFunc(asking, func(text string) bool { return strings.Contains(text, `"`+top) })
		return file.Name, asked || slices.Contains([]string{"templates", "crds", chartutil.ChartfileName, chartutil.ValuesfileName}, top)
	})
}

var subchartFolder = regexp.MustCompile(`^(charts/[^/]+/)+`)

func anyChart(parent *helmchart.Chart, test func(*helmchart.Chart) bool) bool {
	return test(parent) || slices.ContainsFunc(parent.Dependencies(), func(child *helmchart.Chart) bool { return anyChart(child, test) })
}

func (o Options) confineTree(root string, seen map[string]bool) error {
	if root = canonical(root); len(o.Roots) == 0 || seen[root] {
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

func (o Options) mergeValues() (map[string]any, error) {
	values := map[string]any{}
	for _, file := range o.Values {
		if err := o.Confine(o.Resolve(file)); err != nil {
			return nil, err
		}
		text, err := document.ReadFile(o.Resolve(file), document.MaxFileSize)
		if os.IsNotExist(err) && o.MayBeEmpty {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot read the values: %w", err)
		}
		more, err := ReadValues(file, text)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	for index, assignment := range o.Set {
		if strvals.ParseInto(assignment, values) != nil {
			return nil, fmt.Errorf("--set number %d cannot be parsed; write key=value, and a comma in a value as \\,", index+1)
		}
	}
	return values, nil
}

// ReadValues decodes a values file. Its error quotes no value.
func ReadValues(file, text string) (map[string]any, error) {
	if _, fault := checkValues(file, text); fault != nil {
		return nil, fault
	}
	values, err := loader.LoadValues(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a map of values; start it with a key", file)
	}
	return values, nil
}

// checkValues finds the first fault of a values file, in words that quote no value.
func checkValues(file, text string) (pastLimit bool, fault error) {
	if document.Entries(text) > document.MaxEntries {
		return true, fmt.Errorf("%s: %w", file, document.ErrTooManyEntries)
	}
	documents, err := decodeAll(text, true, &atomic.Int64{})
	if err != nil {
		return true, fmt.Errorf("%s: %w", file, err)
	}
	for _, each := range documents {
		if each.err != nil {
			return each.pastLimit, fmt.Errorf("%s:%d: %s", file, each.err.Line, each.err.Message)
		}
	}
	return false, nil
}
