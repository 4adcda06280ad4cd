package edit

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// way is the edits that together make one object's cedes.
type way []edit

// edit changes one document of a file.
type edit struct {
	file string
	// about picks the document. It is nil for a values file.
	about *render.Text
	// snippet is merged in, after the fields that removes finds have gone.
	snippet string
	removes func(content map[string]any) []fields.Path
	// means says what sort of edit it is.
	means message.Code
	// effect is what a build of the folder must show. There is none for an edit that no kustomization comes after.
	effect *effect
}

// effect is a change to one object of a build.
type effect struct {
	folder  string
	subject model.Object
	// gone are the fields that it must lose, and added is laid over it.
	gone  []fields.Path
	added map[string]any
	// isAssumed is set where the build only passes the object on, so that it need not be shown.
	isAssumed bool
}

func asYAML(value any) string {
	text, _ := yaml.Marshal(value) // it was JSON before
	return strings.TrimSpace(string(text))
}

func decode(snippet string) map[string]any {
	value, _ := yamledit.Document{Text: snippet, Line: 1}.Decode() // it is our own
	content, _ := value.(map[string]any)
	return content
}

// waysFor lists the ways to make the cedes, starting with the one that a person would most likely choose.
func (d *draft) waysFor(n *Need) (ways []way) {
	u, valuesField := n.Unit, known.Find(n.Unit.Deployer).Describe().Values
	switch {
	case !n.Omittable:
	case n.Source.Renderer != api.RendererHelm:
		ways = by(message.ByOverlay, d.inOverlay(n))
	case valuesField != "" && u.IsDeclared():
		if n.values() != nil {
			values := fields.Nested(strings.Split(valuesField, "."), n.values())
			ways = by(message.ByValue, d.inDeclaration(n, asYAML(values)))
		}
		ways = append(ways, by(message.ByPostRenderer, d.inDeclaration(n, postRenderer(n)))...)
	case n.values() != nil && !u.IsDeclared():
		if file := u.RenderedChart.ValuesFile(n.values()); d.isOwn(file, u.Name, u.Target) {
			ways = []way{{{file: file, snippet: asYAML(n.values()), means: message.ByValue}}}
		}
	}
	if n.Setting == "" {
		return ways
	}
	for _, setting := range by(message.ByIgnoreRule, d.inDeclaration(n, n.Setting)) {
		if n.LiveValues == nil {
			ways = append(ways, setting)
			continue
		}
		for _, values := range by(message.ByLiveValue, d.withLiveValues(n)) {
			ways = append(ways, slices.Concat(setting, values))
		}
	}
	return ways
}

// postRenderer is the YAML by which a HelmRelease takes the fields out of what its chart renders.
func postRenderer(n *Need) string {
	const lead, indent = "spec:\n  postRenderers:\n    - kustomize:", "\n        "
	return lead + strings.ReplaceAll("\n"+render.TextOf(n.Object).Patch(n.Paths), "\n", indent)
}

func by(means message.Code, ways []way) []way {
	for _, each := range ways {
		each[0].means = means
	}
	return ways
}

// isOwn reports whether the file is in the checkout, and no target but these reads it.
func (d *draft) isOwn(file string, targets ...string) bool {
	_, isReadable := d.original(file)
	isOtherTarget := func(user string) bool { return !slices.Contains(targets, user) }
	return isReadable && !slices.ContainsFunc(d.usersOf(file), isOtherTarget)
}

// isInside is false of a base, which an overlay that we have not seen may use too.
func isInside(from api.Source) bool {
	return from.Root == "" || render.Within(from.Root, from.File) != ""
}

func isEditable(from api.Source) bool {
	return !from.Fetched && (from.Renderer == "" || from.Renderer == api.RendererKustomize)
}

// isSetAfterBuild reports whether the deployer's own object may set one of the fields.
// No build of the folder would show that.
func isSetAfterBuild(n *Need) bool {
	settings := seq.Map(known.Find(n.Unit.Deployer).Describe().Overrides, func(field string) any {
		return fields.At(n.Unit.Declaration(), fields.Named(strings.Split(field, ".")...))
	})
	return slices.ContainsFunc(n.Paths, func(path fields.Path) bool {
		return strings.Contains(fields.JSON(settings), fields.Label(path))
	})
}

// inOverlay takes the fields out of what a kustomization builds: in its own resource, among its replicas,
// or with a patch.
func (d *draft) inOverlay(n *Need) (ways []way) {
	overlay, text := d.KustomizationOf(n.Source.Root), render.TextOf(n.Object)
	if !isEditable(n.Source) || !d.isOwn(overlay, n.Unit.Name) || isSetAfterBuild(n) {
		return nil
	}
	result := &effect{folder: n.Source.Root, subject: n.Object, gone: n.Paths}
	if isInside(n.Source) && d.isOwn(n.Source.File, n.Unit.Name) {
		cededPaths := func(map[string]any) []fields.Path { return n.Paths }
		ways = []way{{{file: n.Source.File, about: text, effect: result, removes: cededPaths}}}
	}
	patch := edit{file: overlay, snippet: text.Patch(n.Paths), effect: result}
	// Kustomize sets these counts after it has applied the patches.
	counts := func(content map[string]any) (entries []fields.Path) {
		for index, entry := range fields.Or[[]any](content, nil, "replicas") {
			name := fields.Or(entry, "", "name")
			namesObject := name == text.WrittenName() || name == n.Manifest.GetName()
			if namesObject && slices.ContainsFunc(n.Paths, fields.Replicas.Equals) {
				entries = append(entries, append(fields.Named("replicas"), fieldpath.PathElement{Index: &index}))
			}
		}
		return entries
	}
	if written, _ := d.original(overlay); len(counts(decode(written))) > 0 {
		patch.removes = counts
		ways = append(ways, way{{file: overlay, removes: counts, effect: result}})
	}
	return append(ways, way{patch})
}

func (d *draft) inDeclaration(n *Need, snippet string) []way {
	u := n.Unit
	if !u.IsDeclared() {
		return nil
	}
	declaration := model.Object{Manifest: u.Origin.Declared, Source: u.Origin.Source}
	return d.addTo(declaration, snippet, u.Origin.Unit.Parent, u.Name, u.Target)
}

// addTo lays the snippet over an object: in its own file, or else with a patch in the overlay that builds it.
func (d *draft) addTo(object model.Object, snippet string, targets ...string) (ways []way) {
	if !isEditable(object.Source) {
		return nil
	}
	overlay, text := d.KustomizationOf(object.Source.Root), render.TextOf(object)
	direct := edit{file: object.Source.File, about: text, snippet: snippet}
	result := &effect{folder: object.Source.Root, subject: object, added: decode(snippet)}
	if overlay != "" {
		direct.effect = new(*result)
		direct.effect.isAssumed = object.Source.Renderer == ""
	}
	isOwn := d.isOwn(direct.file, targets...)
	if isOwn && isInside(object.Source) {
		ways = []way{{direct}}
	}
	if d.isOwn(overlay, targets...) {
		patch := text.PatchOf(additions(object.Manifest.Object, result.added, ""))
		ways = append(ways, way{{file: overlay, snippet: patch, effect: result}})
	} else if isOwn && overlay == "" && !isInside(object.Source) {
		ways = []way{{direct}}
	}
	return ways
}

// additions is document.Merged as a JSON patch.
func additions(content, added map[string]any, at string) (operations []fields.Operation) {
	for _, key := range slices.Sorted(maps.Keys(added)) {
		pointer := at + "/" + fields.Escape(key)
		existing, isMap := content[key].(map[string]any)
		inner, addsMap := added[key].(map[string]any)
		items, isList := content[key].([]any)
		switch merged, _ := yamledit.Merged(items, added[key]).([]any); {
		case isMap && addsMap:
			operations = append(operations, additions(existing, inner, pointer)...)
		case isList && merged != nil:
			for _, item := range merged[len(items):] {
				operations = append(operations, fields.Add(pointer+"/-", item))
			}
		default:
			operations = append(operations, fields.Add(pointer, added[key]))
		}
	}
	return operations
}

// withLiveValues gives the manifest the live values. That is a merge only for single values outside any list.
func (d *draft) withLiveValues(n *Need) []way {
	if isSetAfterBuild(n) {
		return nil
	}
	var values any
	for index, path := range n.Paths {
		keys := seq.Map(path, func(element fieldpath.PathElement) string {
			return fields.Name(fields.Path{element}, 0)
		})
		live := n.LiveValues[index]
		switch live.Content().(type) {
		case map[string]any, []any:
			return nil
		}
		if slices.Contains(keys, "") || !live.IsShown() {
			return nil
		}
		values = yamledit.Merged(values, fields.Nested(keys, live.Content()))
	}
	return d.addTo(n.Object, asYAML(values), n.Unit.Name)
}
