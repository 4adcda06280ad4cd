package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Kustomize would run Helm for a kustomization's helmCharts. Here each chart is rendered in process, and handed to
// Kustomize as one more resource.
// https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.2/api/internal/builtins/HelmChartInflationGenerator.go

// chartEntry is one of helmCharts, in the kustomization of a tree's folder.
type chartEntry struct {
	types.HelmChart
	folder, home string
}

// inflated is such a chart's objects as text, and the files of the tree that went into it.
type inflated struct {
	entry chartEntry
	text  string
	read  []Written
	// own are the names of the chart's own files.
	own     []string
	problem *message.Problem
}

// Inflater renders helmCharts.
type Inflater func(tree *Tree, entry chartEntry) inflated

// generatedSuffix ends the name of a chart's output, which is in no file.
const generatedSuffix = ".helm-output"

var errInflation = errors.New("a chart was not rendered")

// Inflater does what `--enable-helm` does. The cluster is asked only if there is a chart.
func (r *Repository) Inflater(ctx context.Context, fetcher *fetch.Fetcher, cluster func() model.Installation) Inflater {
	return func(tree *Tree, entry chartEntry) inflated {
		result := inflated{entry: entry}
		home := path.Join(entry.folder, cmp.Or(entry.home, types.HelmDefaultHome))
		if entry.Repo != "" && entry.Version != "" {
			home = path.Join(home, entry.Name+"-"+entry.Version)
		}
		files, problem := tree.ChartAt(Clean(path.Join(home, entry.Name)))
		if entry.Repo != "" && !tree.IsFolder(Clean(path.Join(home, entry.Name))) {
			wanted := RemoteChart{entry.Repo, entry.Name, entry.Version}
			if entry.Devel {
				wanted.Version = cmp.Or(wanted.Version, ">0.0.0-0")
			}
			files, problem = r.FetchChart(ctx, fetcher, wanted)
		}
		run := Templating{SkipCRDs: !entry.IncludeCRDs, SkipTests: entry.SkipTests, SkipHooks: entry.SkipHooks}
		if problem == nil {
			run.Settings.Values, problem = result.values(tree, files, func(address string) (string, error) {
				return r.FetchText(ctx, fetcher, address)
			})
		}
		result.problem = problem
		if problem != nil {
			return result
		}
		run.Installation = cluster()
		run.Release = cmp.Or(entry.NameTemplate, entry.ReleaseName, "release-name")
		run.Namespace = cmp.Or(entry.Namespace, "default")
		result.own = tree.Under(Clean(path.Join(home, entry.Name)))
		objects := r.Template(ctx, files, run).Objects
		result.problem = seq.First(objects, func(object model.Object) bool { return object.Problem != nil }).Problem
		if result.problem == nil {
			result.text = strings.Join(seq.Map(model.Manifests(objects), asGenerated), "---\n")
		}
		return result
	}
}

// asGenerated writes a manifest with the annotation that makes Kustomize's namespace transformer leave it alone.
func asGenerated(manifest *unstructured.Unstructured) string {
	marked := manifest.DeepCopy()
	if len(marked.GetAnnotations()) == 0 {
		marked.SetAnnotations(map[string]string{})
	}
	// This fails only if the annotations are no map, and the server refuses such an object anyway.
	_ = unstructured.SetNestedField(marked.Object, "true", "metadata", "annotations", konfig.HelmGeneratedAnnotation)
	text, _ := yaml.Marshal(marked.Object) // it was JSON before
	return string(text)
}

func (i *inflated) values(
	tree *Tree, chart *ChartFiles, fetchText func(address string) (string, error),
) (map[string]any, *message.Problem) {
	var layers []map[string]any
	for index, name := range append([]string{i.entry.ValuesFile}, i.entry.AdditionalValuesFiles...) {
		written := Written{Name: "values.yaml"}
		written.Text, _ = chart.Text(written.Name)
		if strings.Contains(name, "://") {
			text, err := fetchText(name)
			if err != nil {
				return nil, FetchProblem("values file", name, err)
			}
			written = Written{Name: path.Base(Normalized(name)), Text: text}
		} else if name != "" || index > 0 {
			var problem *message.Problem
			written, problem = tree.ValuesFile(Clean(path.Join(i.entry.folder, name)))
			if problem != nil {
				return nil, problem
			}
			i.read = append(i.read, written)
		}
		if index == 0 && len(i.entry.ValuesInline) > 0 { // Kustomize reads the file itself, to merge the two
			written.Text = yamledit.AsUTF8(written.Text)
		}
		values, err := ReadValues(written.Title(), written.Text)
		if err != nil {
			return nil, message.ChartInvalid.With(message.Evidence{Name: chart.Name, Err: err})
		}
		layers = append(layers, values)
	}
	switch inline := i.entry.ValuesInline; {
	case len(inline) == 0:
	case i.entry.ValuesMerge == "replace":
		layers[0] = inline
	case i.entry.ValuesMerge == "merge":
		layers[0] = loader.MergeMaps(inline, layers[0])
	default:
		layers[0] = loader.MergeMaps(layers[0], inline)
	}
	merged := map[string]any{}
	for _, layer := range layers {
		merged = loader.MergeMaps(merged, layer)
	}
	return merged, nil
}

// inflate puts resources in the place of a kustomization's helmCharts, and reports whether it had any.
// A chart without a namespace takes that of the nearest kustomization above it.
func (d *treeDisk) inflate(location string, kustomization *types.Kustomization) (bool, error) {
	folder := path.Dir(d.nameIn(location))
	namespace := cmp.Or(kustomization.Namespace, d.namespaces[folder])
	bases := kustomization.Bases //nolint:staticcheck // repositories still have bases
	for _, entry := range slices.Concat(kustomization.Resources, kustomization.Components, bases) {
		d.namespaces[path.Join(folder, entry)] = namespace
	}
	if d.inflater == nil || len(kustomization.HelmCharts) == 0 {
		return false, nil
	}
	home := cmp.Or(kustomization.HelmGlobals, &types.HelmGlobals{}).ChartHome
	for _, chart := range kustomization.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, namespace)
		result := d.inflater(d.tree, chartEntry{chart, folder, home})
		d.charts = append(d.charts, result)
		if result.problem != nil {
			return true, errInflation
		}
		name := fmt.Sprint(len(d.charts), generatedSuffix)
		d.given[path.Join(folder, name)], d.declaredIn[path.Join(folder, name)] = result.text, d.nameIn(location)
		kustomization.Resources = append(kustomization.Resources, name)
	}
	kustomization.HelmCharts = nil
	return true, nil
}
