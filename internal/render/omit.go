package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// guess is one value that may keep a chart from rendering a field.
type guess struct {
	keys  []string
	value any
}

// omission is the search for the values under which a chart renders all that it does now, but for some fields.
type omission struct {
	unwanted map[kube.Key][]fields.Path
	render   func(more map[string]any) map[kube.Key]*unstructured.Unstructured
	// now is what the chart renders under the chosen values.
	now    map[kube.Key]*unstructured.Unstructured
	chosen map[string]any
	trials int
}

// ValuesWithout finds the values that drop the objects' fields and change nothing else, by rendering.
func (c *Chart) ValuesWithout(
	ctx context.Context, installation model.Installation, unwanted map[kube.Key][]fields.Path,
) map[kube.Key]*model.Omitting {
	renderers <- struct{}{}
	defer func() { <-renderers }()
	loaded, prepared, err := c.prepare(installation, &model.Rendering{})
	var values map[string]any
	if encoded, _ := json.Marshal(prepared["Values"]); err != nil || json.Unmarshal(encoded, &values) != nil {
		return nil
	}
	now, rolled := time.Now(), dice{} // the same for all, so that only the values make a difference
	renderWith := func(more map[string]any) map[kube.Key]*unstructured.Unstructured {
		changed := c.With(loader.MergeMaps(copyOf(c.values), more))
		changed.skipSchema = c.skipSchema
		asked := &lookups{finder: installation.Finder, guard: c.options.Guard}
		rendering := changed.render(ctx, installation, now, rolled, asked)
		rendered := map[kube.Key]*unstructured.Unstructured{}
		for _, manifest := range model.Manifests(rendering.Objects) {
			rendered[kube.KeyOf(manifest)] = manifest
		}
		return rendered
	}
	search := omission{unwanted: unwanted, chosen: map[string]any{}, render: renderWith}
	search.now = search.render(nil)
	found := map[kube.Key]*model.Omitting{}
	var served []*model.Omitting
	for _, key := range slices.SortedFunc(maps.Keys(unwanted), kube.CompareKeys) {
		trial, own := search, &model.Omitting{}
		stays := search.now[key] == nil || slices.ContainsFunc(unwanted[key], func(path fields.Path) bool {
			return !trial.drop(key, path, guessesFor(loaded, values, path, fields.At(trial.now[key], path)), own)
		})
		if !stays {
			search, served = trial, append(served, own)
		}
		search.trials, found[key] = trial.trials, own
	}
	for _, each := range served { // one value may serve several objects
		each.Values = search.chosen
	}
	return found
}

func (o *omission) drop(key kube.Key, path fields.Path, guesses []guess, found *model.Omitting) bool {
	for _, each := range guesses {
		if isOmitted(o.now[key], path) || o.trials >= maxTrials {
			break
		}
		o.trials++
		more := loader.MergeMaps(o.chosen, fields.Nested(each.keys, each.value))
		rendered := o.render(more)
		switch changed := o.changedIn(rendered); {
		case !isOmitted(rendered[key], path):
		case len(changed) == 0:
			o.now, o.chosen = rendered, more
		case found.NearMiss == "" && each.value != nil:
			found.NearMiss, found.AlsoChanged = fmt.Sprint(strings.Join(each.keys, "."), "=", each.value), changed
		}
	}
	return isOmitted(o.now[key], path)
}

// isOmitted is false of a field that is null, or under a null, which an apply claims as it would a value.
func isOmitted(manifest *unstructured.Unstructured, path fields.Path) bool {
	if manifest == nil {
		return false
	}
	stated := fields.Position(manifest.Object, path)
	nearest, _ := fields.Get(manifest.Object, stated)
	return len(stated) < len(path) && nearest != nil
}

// changedIn gives the kinds of the objects that differ in more than the unwanted fields.
// It gives no names, because those may come from a Secret.
func (o *omission) changedIn(rendered map[kube.Key]*unstructured.Unstructured) []string {
	keys := slices.Concat(slices.Collect(maps.Keys(o.now)), slices.Collect(maps.Keys(rendered)))
	return seq.Set(seq.Pick(keys, func(key kube.Key) (string, bool) {
		before, after := o.now[key], rendered[key]
		if before == nil || after == nil {
			return key.Kind, true
		}
		unwanted := o.unwanted[key]
		return key.Kind, !fields.Equal(fields.Apart(before.Object, unwanted), fields.Apart(after.Object, unwanted))
	}))
}

var (
	valueReference = regexp.MustCompile(`\.Values\.([\w.]*\w)`)
	scaling        = regexp.MustCompile(`(?i)autoscal|hpa|keda`)
)

// linesOfCondition is how far above a field a template's condition on it is looked for.
const linesOfCondition = 6

// guessesFor turns switches first, and then unsets values: those near the field in a template, and those that equal it.
func guessesFor(chart *helmchart.Chart, values map[string]any, path fields.Path, rendered any) (guesses []guess) {
	near, leaves := referencesNear(chart, nil, keysOf(path)), leavesOf(values, nil)
	isNear := func(keys []string) bool {
		return slices.ContainsFunc(near, func(other []string) bool { return slices.Equal(keys, other) })
	}
	switches := slices.Concat(near, seq.Pick(leaves, func(leaf Leaf) ([]string, bool) {
		isScalingOff := leaf.Text == "false" && scaling.MatchString(strings.Join(leaf.Keys, "."))
		return leaf.Keys, path.Equals(fields.Replicas) && isScalingOff && !isNear(leaf.Keys)
	}))
	for _, keys := range switches {
		value, _ := fields.Get(values, fields.Named(keys...))
		if isOn, isSwitch := value.(bool); isSwitch || value == nil {
			guesses = append(guesses, guess{keys, !isOn})
		}
	}
	equal := seq.Pick(leaves, func(leaf Leaf) ([]string, bool) {
		return leaf.Keys, len(leaf.Keys) > 0 && leaf.Text == Spelled(rendered)
	})
	// A value that is named like the field is the likeliest of those that equal it.
	isNamed := func(keys []string) bool {
		singular := strings.TrimSuffix(fields.Name(path, -1), "s")
		return strings.Contains(strings.ToLower(keys[len(keys)-1]), strings.ToLower(singular))
	}
	for _, keys := range slices.Concat(seq.Where(equal, isNamed), near, equal) {
		if value, _ := fields.Get(values, fields.Named(keys...)); value != nil {
			guesses = append(guesses, guess{keys, nil})
		}
	}
	return seq.Unique(guesses, func(each guess) string { return fields.JSON(fields.Nested(each.keys, each.value)) })
}

// referencesNear lists the values that the templates use on and above the lines that have the field's name.
// The nearest comes first.
func referencesNear(chart *helmchart.Chart, prefix, names []string) (references [][]string) {
	for _, template := range chart.Templates {
		lines := strings.Split(string(template.Data), "\n")
		for number, line := range lines {
			if !strings.HasPrefix(strings.TrimLeft(line, " -"), names[len(names)-1]+":") {
				continue
			}
			for _, above := range slices.Backward(lines[max(number-linesOfCondition, 0) : number+1]) {
				for _, match := range valueReference.FindAllStringSubmatch(above, -1) {
					references = append(references, slices.Concat(prefix, strings.Split(match[1], ".")))
				}
			}
		}
	}
	for _, dependency := range chart.Dependencies() {
		innerPrefix := append(slices.Clip(prefix), dependency.Name())
		references = append(references, referencesNear(dependency, innerPrefix, names)...)
	}
	return references
}

// ValuesFile is the file that takes precedence for these values, as reports show it. It is empty if a flag takes
// precedence, or if no file of the checkout can set them.
func (c *Chart) ValuesFile(values map[string]any) string {
	skipFile := func(string) (string, error) { return "", nil }
	assigned, _ := c.options.Assignments.Over(map[string]any{}, skipFile) // the flags have parsed once already
	isAssigned := func(leaf Leaf) bool { return fields.Has(assigned, fields.Named(leaf.Keys...)) }
	switch files := c.options.Values; {
	case slices.ContainsFunc(leavesOf(values, nil), isAssigned):
	case len(files) > 0:
		return c.options.display(c.options.Resolve(files[len(files)-1]))
	case !c.isFetched && !c.HasValues() && !strings.Contains(fields.JSON(values), ":null"):
		// A null rules out the chart's own values file, because among the defaults a null unsets nothing.
		return path.Join(c.Root, chartutil.ValuesfileName)
	}
	return ""
}
