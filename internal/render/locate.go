package render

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

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// maxTrials bounds the renders that one release spends on finding its values.
const maxTrials = 40

func keysOf(path fields.Path) []string {
	return seq.Pick(path, func(element fieldpath.PathElement) (string, bool) {
		name := fields.Name(fields.Path{element}, 0)
		return name, name != ""
	})
}

// Spelled spells a value as YAML has it, and a list by its first item.
func Spelled(value any) string {
	if items, isList := value.([]any); isList && len(items) > 0 {
		return Spelled(items[0])
	} else if number, isNumber := value.(float64); isNumber {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// Search finds, among the settings that fit, the one that takes precedence.
func Search(files []Written, hint string, fits func(Setting) bool) (found Setting) {
	for _, file := range files {
		if strings.Contains(file.Text, hint) {
			if matches := seq.Where(file.Settings(), fits); len(matches) > 0 {
				found = matches[len(matches)-1]
			}
		}
	}
	return found
}

// IsAbout allows for a name with a prefix, a pattern, and the stand-in name of a patch that has a target.
func IsAbout(setting Setting, manifest *unstructured.Unstructured) bool {
	matches, _ := regexp.MatchString("^(?:"+setting.Name+")$", manifest.GetName())
	return setting.Kind == manifest.GetKind() && (matches || strings.Contains(manifest.GetName(), setting.Name))
}

// InPatches finds the patch, or the entry of `images` or `replicas`, that sets a field.
func InPatches(files []Written, manifest *unstructured.Unstructured, path fields.Path) Setting {
	keys, value := keysOf(path), Spelled(fields.At(manifest, path))
	if len(keys) == 0 {
		return Setting{}
	}
	hint := value
	if keys[len(keys)-1] == "image" {
		hint = "image"
	}
	return Search(files, hint, func(setting Setting) bool {
		if setting.EndsIn([]string{"images", "newTag"}) == 2 || setting.EndsIn([]string{"images", "digest"}) == 2 {
			return strings.HasSuffix(value, ":"+setting.Value) || strings.HasSuffix(value, "@"+setting.Value)
		}
		isCount := path.Equals(fields.Replicas) && setting.EndsIn([]string{"replicas", "count"}) == 2
		return setting.Value == value && (isCount || (setting.EndsIn(keys) == len(keys) && IsAbout(setting, manifest)))
	})
}

// Leaf is one of a release's values.
type Leaf struct {
	Keys []string
	Text string
}

func leavesOf(node any, keys []string) (leaves []Leaf) {
	values, isMap := node.(map[string]any)
	if !isMap {
		return []Leaf{{keys, Spelled(node)}}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		leaves = append(leaves, leavesOf(values[key], append(slices.Clip(keys), key))...)
	}
	return leaves
}

// altered gives the values with a different value at the keys.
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
	return redact.Placeholders(node, "", func(key, _ string) bool { return key == "name" })
}

// LocateInBuild finds where a person would change a field: in the object's own file, or else in a patch among the
// files.
func LocateInBuild(object model.Object, path fields.Path, files []Written) (file string, line int) {
	text := TextOf(object)
	if line := cmp.Or(text.LineOf(path), text.VariableLine(path)); line > 0 {
		return object.Source.File, line
	}
	found := InPatches(files, object.Manifest, path)
	return found.File, found.Line
}

// Tracer finds the value that decides a field, by rendering with another in its place.
type Tracer struct {
	Chart        *Chart
	Installation model.Installation
	Values       map[string]any
	trials       int
}

// Trace finds the value that decides the field. It is false if there is none, or if maxTrials is used up.
func (t *Tracer) Trace(ctx context.Context, object model.Object, path fields.Path) (Leaf, bool) {
	wanted := fields.At(object.Manifest, path)
	encoded, _ := json.Marshal(wanted)
	candidates := seq.Where(leavesOf(t.Values, nil), func(each Leaf) bool {
		if len(each.Keys) == 0 || each.Text == "" {
			return false
		}
		isInField := strings.Contains(Spelled(wanted), each.Text) || bytes.Contains(encoded, []byte(each.Text))
		return isInField || strings.HasPrefix(each.Text, "map[")
	})
	// Of an image's repository and its tag, people edit the tag.
	rank := func(each Leaf) int { return strings.LastIndex(Spelled(wanted), each.Text) + len(each.Text) }
	slices.SortStableFunc(candidates, func(a, b Leaf) int { return rank(b) - rank(a) })
	for _, each := range candidates {
		if t.trials++; t.trials > maxTrials {
			break
		}
		other, _ := altered(t.Values, each.Keys).(map[string]any)
		rendering := t.Chart.With(other).Preview(ctx, t.Installation)
		twin := seq.First(model.Manifests(rendering.Objects), func(manifest *unstructured.Unstructured) bool {
			return kube.KeyOf(manifest) == kube.KeyOf(object.Manifest)
		})
		if twin != nil && !fields.Equal(fields.At(twin, path), wanted) {
			return each, true
		}
	}
	return Leaf{}, false
}

// IsGivenBy reports whether a setting gives the leaf its value, either at the end of the keys or in a list there.
// wanted is the field's own value.
func (l Leaf) IsGivenBy(setting Setting, keys []string, wanted string) bool {
	underKeys := strings.Contains(strings.Join(setting.Keys, "\n")+"\n", strings.Join(keys, "\n")+"\n")
	inList := underKeys && setting.Value == wanted
	valueFits := setting.Value == l.Text || strings.Contains(setting.Value, "${")
	return inList || (setting.EndsIn(keys) == len(keys) && valueFits)
}
