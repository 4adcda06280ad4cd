package flux

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxchart "github.com/fluxcd/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/withhold"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxTrials bounds the renders that one release spends on finding its values.
const maxTrials = 40

func keysOf(path fields.Path) []string {
	return seq.Where(seq.Map(path, func(element fieldpath.PathElement) string { return fields.Name(fields.Path{element}, 0) }), func(name string) bool { return name != "" })
}

// textOf spells a value as YAML has it, and a list by its first item.
func textOf(value any) string {
	if items, isList := value.([]any); isList && len(items) > 0 {
		return textOf(items[0])
	} else if number, isNumber := value.(float64); isNumber {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// search finds, among the settings that fit, the one with the last word.
func search(files []source.Written, hint string, fits func(source.Setting) bool) (found source.Setting) {
	for _, file := range files {
		if strings.Contains(file.Text, hint) {
			if matches := seq.Where(file.Settings(), fits); len(matches) > 0 {
				found = matches[len(matches)-1]
			}
		}
	}
	return found
}

// isAbout allows for a name with a prefix, a pattern, and the stand-in name of a patch that has a target.
func isAbout(setting source.Setting, manifest *unstructured.Unstructured) bool {
	matches, _ := regexp.MatchString("^(?:"+setting.Name+")$", manifest.GetName())
	return setting.Kind == manifest.GetKind() && (matches || strings.Contains(manifest.GetName(), setting.Name))
}

// inPatches finds the patch, or the entry of `images` or `replicas`, that sets a field.
func inPatches(files []source.Written, manifest *unstructured.Unstructured, path fields.Path) source.Setting {
	keys, value := keysOf(path), textOf(fields.At(manifest, path))
	if len(keys) == 0 {
		return source.Setting{}
	}
	hint := value
	if keys[len(keys)-1] == "image" {
		hint = "image"
	}
	return search(files, hint, func(setting source.Setting) bool {
		if setting.EndsIn([]string{"images", "newTag"}) == 2 || setting.EndsIn([]string{"images", "digest"}) == 2 {
			return strings.HasSuffix(value, ":"+setting.Value) || strings.HasSuffix(value, "@"+setting.Value)
		}
		isCount := path.Equals(fields.Replicas) && setting.EndsIn([]string{"replicas", "count"}) == 2
		return setting.Value == value && (isCount || (setting.EndsIn(keys) == len(keys) && isAbout(setting, manifest)))
	})
}

func (p *planner) locateInBuild(built *source.Built) func(context.Context, api.Object, fields.Path) (string, int) {
	return func(_ context.Context, object api.Object, path fields.Path) (string, int) {
		text := source.TextOf(object)
		if line := cmp.Or(text.LineOf(path), text.VariableLine(path)); line > 0 {
			return object.Source.File, line
		}
		found := inPatches(slices.Concat(built.Read, p.world.Written(p.key)), object.Manifest, path)
		return found.File, found.Line
	}
}

// leaf is one of a release's values.
type leaf struct {
	keys []string
	text string
}

func leavesOf(node any, keys []string) (leaves []leaf) {
	values, isMap := node.(map[string]any)
	if !isMap {
		return []leaf{{keys, textOf(node)}}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		leaves = append(leaves, leavesOf(values[key], append(slices.Clip(keys), key))...)
	}
	return leaves
}

// altered is the values with another in one place.
func altered(node any, keys []string) any {
	if values, isMap := node.(map[string]any); isMap && len(keys) > 0 {
		values = maps.Clone(values)
		values[keys[0]] = altered(values[keys[0]], keys[1:])
		return values
	} else if flag, isFlag := node.(bool); isFlag {
		return !flag
	} else if node == 0.0 {
		return 1.0
	}
	return withhold.Placeholders(node, "", func(key, _ string) bool { return key == "name" })
}

// locateInValues finds the value that decides a field, by rendering with another, and then the line that gives it.
func (p *planner) locateInValues(rendering *source.Chart, installation source.Installation, values map[string]any, release helmv2.HelmRelease, c chart) func(context.Context, api.Object, fields.Path) (string, int) {
	trials, defaults := 0, c.defaults
	return func(ctx context.Context, object api.Object, path fields.Path) (string, int) {
		own, wanted := p.world.Written(p.key), fields.At(object.Manifest, path)
		if found := inPatches(own, object.Manifest, path); slices.Contains(found.Keys, "postRenderers") {
			return found.File, found.Line
		}
		holding, all := slices.Clone(defaults), map[string]any{}
		for _, file := range defaults {
			more, _ := source.ReadValues("", file.Text)
			all = fluxchart.MergeMaps(all, more)
		}
		for _, reference := range release.Spec.ValuesFrom {
			holding = append(holding, p.world.Written(p.holderKey(reference.Kind, reference.Name))...)
		}
		all = fluxchart.MergeMaps(all, values)
		spelled, _ := json.Marshal(wanted)
		candidates := seq.Where(leavesOf(all, nil), func(each leaf) bool {
			return each.text != "" && (strings.Contains(textOf(wanted), each.text) || bytes.Contains(spelled, []byte(each.text)) || strings.HasPrefix(each.text, "map["))
		})
		// Of an image's repository and its tag, people edit the tag.
		rank := func(each leaf) int { return strings.LastIndex(textOf(wanted), each.text) + len(each.text) }
		slices.SortStableFunc(candidates, func(a, b leaf) int { return rank(b) - rank(a) })
		for _, each := range candidates {
			if trials++; trials > maxTrials {
				break
			}
			other, _ := altered(all, each.keys).(map[string]any)
			twin := seq.First(source.Manifests(rendering.With(other).Preview(ctx, installation).Objects), func(manifest *unstructured.Unstructured) bool {
				return kube.KeyOf(manifest) == kube.KeyOf(object.Manifest)
			})
			if twin != nil && !fields.Equal(fields.At(twin, path), wanted) {
				found := p.settingOf(each, textOf(wanted), own, holding)
				return found.File, found.Line
			}
		}
		return "", 0
	}
}

// settingOf looks in the HelmRelease and its patches, and then in what it takes values from.
func (p *planner) settingOf(value leaf, wanted string, own, holding []source.Written) source.Setting {
	gives := func(setting source.Setting, keys []string) bool {
		inList := strings.Contains(strings.Join(setting.Keys, "\n")+"\n", strings.Join(keys, "\n")+"\n") && setting.Value == wanted
		return inList || (setting.EndsIn(keys) == len(keys) && (setting.Value == value.text || strings.Contains(setting.Value, "${")))
	}
	last := value.keys[len(value.keys)-1]
	found := search(own, last, func(setting source.Setting) bool {
		return isAbout(setting, p.declared.Manifest) && gives(setting, append([]string{"values"}, value.keys...))
	})
	if found.File == "" {
		found = search(holding, last, func(setting source.Setting) bool {
			return setting.Kind != releaseKind.Kind && gives(setting, value.keys)
		})
	}
	return found
}
