package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Chart is a Helm chart with its values, ready to render.
type Chart struct {
	// Name is the chart's own, and Root its folder as reports show it.
	Name, Root string
	// Digest covers every file of the chart, and the values.
	Digest [sha256.Size]byte
	// AsksCluster is set when what it renders may depend on the cluster or on the release's history.
	AsksCluster bool

	path   string
	values map[string]any
	// renders spares a second run where an inferred deployer renders as the draft did.
	renders map[Installation]Rendering
}

var (
	asksCluster  = regexp.MustCompile(`Capabilities|IsUpgrade|IsInstall|Revision`)
	remoteSchema = regexp.MustCompile(`"\$(ref|dynamicRef)"\s*:\s*"[^#]`)
)

// loadChart is nil for a library chart, which renders nothing.
func (o Options) loadChart(in input) (*Chart, error) {
	// Helm follows symlinks wherever they lead.
	if err := o.confineTree(in.path, map[string]bool{}); err != nil {
		return nil, err
	}
	root := o.display(in.path)
	loaded, err := loader.Load(in.path)
	if err != nil {
		return nil, fmt.Errorf("cannot load the chart %s: %s; run `helm lint %s`", root, withoutQuotes(err), plain.Shell(root))
	}
	if loaded.Metadata.Type == "library" {
		return nil, nil
	}
	for _, wanted := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(c *helmchart.Chart) bool { return c.Name() == wanted.Name }) {
			return nil, fmt.Errorf("the chart %s depends on %s, which is not in its charts/ folder; run `helm dependency build %s` first", root, wanted.Name, plain.Shell(root))
		}
	}
	result := &Chart{Name: loaded.Name(), Root: root, path: in.path, renders: map[Installation]Rendering{}}
	if result.values, err = o.mergeValues(); err != nil {
		return nil, err
	}

	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(result.values); err != nil {
		return nil, fmt.Errorf("the values for %s cannot be written as JSON; check for .inf and .nan", root)
	}
	for _, file := range loaded.Raw {
		_, _ = fmt.Fprintf(digest, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	digest.Sum(result.Digest[:0])
	result.AsksCluster = anyChart(loaded, func(c *helmchart.Chart) bool {
		return c.Metadata.KubeVersion != "" || slices.ContainsFunc(c.Templates, func(file *common.File) bool { return asksCluster.Match(file.Data) })
	})
	return result, nil
}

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
		for _, each := range document.Split(text) {
			each.LastKeyWins = true
			if _, err := each.Decode(); err != nil {
				return nil, fmt.Errorf("%s:%d: %s", file, err.Line, err.Message)
			}
		}
		more, err := loader.LoadValues(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a map of values; start it with a key", file)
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

// Installation is what a render needs to know of the cluster.
type Installation struct {
	Release, Namespace string
	// Revision is the release's last, or 0 before its first install.
	Revision int
	// Catalog is nil for Helm's default capabilities.
	Catalog *kube.Catalog
	// ForDrift asks for a second render, which shows what differs from one to the next.
	ForDrift bool
}

// Rendering is a chart's objects, its crds/ first. A chart that does not render gives one object with a Problem.
type Rendering struct {
	Objects []api.Object
	// LooksUp is set when the chart asked for a live object, and SkippedSchema when its values were not validated.
	LooksUp, SkippedSchema bool
}

// renderers bounds the charts in memory when many units render at once.
var renderers = make(chan struct{}, runtime.GOMAXPROCS(0))

// Render renders the chart. The objects are shared, so nothing may modify one.
func (c *Chart) Render(ctx context.Context, installation Installation) Rendering {
	if known, found := c.renders[installation]; found {
		return known
	}
	renderers <- struct{}{}
	defer func() { <-renderers }()
	first := c.render(ctx, installation, 0)
	c.renders[installation] = first
	if !installation.ForDrift && !first.LooksUp {
		return first
	}

	const clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second // so that every part of a date differs
	second := map[kube.Key]*unstructured.Unstructured{}
	for _, manifest := range Manifests(c.render(ctx, installation, clockShift).Objects) {
		second[kube.KeyOf(manifest)] = manifest
	}
	for index, object := range first.Objects {
		if object.Problem == nil {
			first.Objects[index].Rerendered = second[kube.KeyOf(object.Manifest)]
			if first.Objects[index].Rerendered == nil && installation.ForDrift {
				first.Objects[index].Problem = message.VolatileName.Problem()
			}
		}
	}
	return first
}

func (c *Chart) render(ctx context.Context, installation Installation, clockShift time.Duration) (result Rendering) {
	source := api.Source{File: path.Join(c.Root, "Chart.yaml"), Renderer: api.RendererHelm, Root: c.Root}
	var files map[string]string
	loaded, values, err := c.prepare(installation, &result)
	if err == nil {
		files, err = engine.Engine{CustomTemplateFuncs: template.FuncMap{
			"lookup": func(_, _, _, _ string) map[string]any { result.LooksUp = true; return map[string]any{} },
			"now":    func() time.Time { return time.Now().Add(clockShift) },
		}}.RenderWithContext(ctx, loaded, values)
	}
	if err != nil {
		result.Objects = []api.Object{broken(source, api.CauseRender, fmt.Sprintf("Helm cannot render the chart: %s. Run %s for the full message.",
			plain.Code(withoutQuotes(err)), plain.Code("helm template "+plain.Shell(c.Root))))}
		return result
	}
	source.ChartCRD = true
	for _, crd := range loaded.CRDObjects() {
		result.Objects = append(result.Objects, c.objectsOf(crd.Filename, string(crd.File.Data), source)...)
	}
	source.ChartCRD = false
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			result.Objects = append(result.Objects, c.objectsOf(name, files[name], source)...)
		}
	}
	return result
}

// prepare loads the chart again, since processing its dependencies changes it.
func (c *Chart) prepare(installation Installation, result *Rendering) (*helmchart.Chart, common.Values, error) {
	loaded, err := loader.Load(c.path)
	if err != nil {
		return nil, nil, err
	}
	capabilities := capabilitiesOf(installation.Catalog)
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return nil, nil, fmt.Errorf("it requires Kubernetes %s and the cluster is %s", wanted, capabilities.KubeVersion.Version)
	}
	if err := chartutil.ProcessDependencies(loaded, c.values); err != nil {
		return nil, nil, err
	}
	result.SkippedSchema = anyChart(loaded, func(c *helmchart.Chart) bool { return remoteSchema.Match(c.Schema) })
	release := common.ReleaseOptions{
		Name: installation.Release, Namespace: installation.Namespace, Revision: installation.Revision + 1,
		IsInstall: installation.Revision == 0, IsUpgrade: installation.Revision > 0,
	}
	values, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, c.values, release, capabilities, result.SkippedSchema)
	return loaded, values, err
}

func capabilitiesOf(catalog *kube.Catalog) *common.Capabilities {
	capabilities := common.DefaultCapabilities.Copy()
	if catalog == nil {
		return capabilities
	}
	if version, err := common.ParseKubeVersion(catalog.ServerVersion); err == nil {
		capabilities.KubeVersion = *version
	}
	capabilities.APIVersions = seq.Set(seq.Flat(catalog.Resources, func(resource kube.Resource) []string {
		return []string{resource.APIVersion(), resource.APIVersion() + "/" + resource.Kind}
	}))
	return capabilities
}

// objectsOf points at the template. Its lines are certain only where the template holds the document as it is.
func (c *Chart) objectsOf(name, rendered string, source api.Source) (objects []api.Object) {
	_, inChart, _ := strings.Cut(filepath.ToSlash(name), "/")
	written, err := document.ReadFile(filepath.Join(c.path, inChart), document.MaxFileSize)
	if err == nil { // else it is inside a packaged or aliased subchart
		source.File = path.Join(c.Root, inChart)
	}
	documents, err := decodeAll(strings.TrimPrefix(rendered, "\ufeff"), true)
	if err != nil {
		return []api.Object{broken(source, api.CauseRender, err.Error())}
	}
	for _, each := range documents {
		before, _, _ := strings.Cut(written, each.Text)
		verbatim := strings.Count(written, each.Text) == 1
		if verbatim && each.err == nil {
			each.Line, each.Offset = strings.Count(before, "\n")+1, len(before)
		}
		for _, object := range each.objects(source) {
			if object.Problem != nil {
				object.Problem.Message = fmt.Sprintf("On line %d of what %s renders: %s", object.Source.Line, plain.Code(cmp.Or(inChart, name)), object.Problem.Message)
			}
			if !verbatim || object.Problem != nil {
				object.Source = source
			}
			objects = append(objects, object)
		}
	}
	return objects
}

// helmQuotes matches where Helm's errors start to quote a value.
var helmQuotes = regexp.MustCompile(`(?s)(unknown anchor|cannot unmarshal|cannot decode|invalid map key|- at '[^']*'|map\[).*`)

// execution keeps a failed template's place and expression. Of the reasons that can follow, only one never quotes a value.
var execution = regexp.MustCompile(`(?s)^(.*executing "[^"]*" at <[^>]*>)(:\s+nil pointer evaluating [\w .{}*]+)?.*`)

func withoutQuotes(err error) string {
	text := helmQuotes.ReplaceAllString(err.Error(), "$1")
	if execution.MatchString(err.Error()) {
		text = execution.ReplaceAllString(err.Error(), "$1$2")
	}
	return plain.Shorten(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "`", "'"), 500)
}
