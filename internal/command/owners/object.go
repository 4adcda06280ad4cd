package owners

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// serversOwn are the fields of the metadata that nobody can own.
var serversOwn = []string{"managedFields", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink"}

// claims are the entries' fields by their positions in one object, as a tree.
type claims struct {
	// whole are the entries that own this node, and have nothing beneath it.
	whole    []int
	children map[string]*claims
}

func (c *claims) child(step fieldpath.PathElement) *claims {
	if c.children == nil {
		c.children = map[string]*claims{}
	}
	if c.children[step.String()] == nil {
		c.children[step.String()] = &claims{}
	}
	return c.children[step.String()]
}

// Object gives each value of a live object its owners.
func (v View) Object(live *unstructured.Unstructured) *api.Ownership {
	entries := managedfields.EntriesOf(live)
	owned := &api.Ownership{
		Kind: live.GetKind(), Namespace: live.GetNamespace(), Name: live.GetName(),
		Objects: 1, Writers: []api.Writer{},
	}
	if len(entries) == 0 {
		owned.Untracked = 1
	}
	root, sensitive := &claims{}, v.sensitiveIn(live)
	for index, entry := range entries {
		writer := v.writer(entry.Owner, entry.Time)
		for _, path := range entry.Leaves() {
			position := fields.Position(live.Object, storedPath(live, path))
			if len(position) < len(path) {
				writer.Absent = append(writer.Absent, sensitive.Field(path).String())
				continue
			}
			node := root
			for _, step := range position {
				node = node.child(step)
			}
			node.whole = append(node.whole, index)
		}
		owned.Writers = append(owned.Writers, writer)
	}
	walk(live.Object, nil, root, nil, func(position fields.Path, value any, writers []int) {
		printable := sensitive.Value(position, value)
		field := api.OwnedField{
			Path: seq.Map(position, stepOf), Value: printable.Content(), ValueState: printable.State(),
			Managers: []string{}, Writers: append([]int{}, writers...),
		}
		for _, index := range writers {
			field.Managers = append(field.Managers, entries[index].Manager)
		}
		for _, index := range writers {
			countField(&owned.Writers[index], field.Managers)
		}
		owned.Fields = append(owned.Fields, field)
	})
	return owned
}

// countField counts one of a writer's fields, which has the given managers.
func countField(writer *api.Writer, managers []string) {
	writer.Fields++
	if others := seq.Where(managers, func(manager string) bool { return manager != writer.Manager }); len(others) > 0 {
		writer.Shared++
		writer.SharedWith = seq.Set(append(writer.SharedWith, others...))
	}
}

func stepOf(step fieldpath.PathElement) any {
	if step.Index != nil {
		return *step.Index
	}
	return *step.FieldName
}

// walk visits each scalar, and each empty map or list. inherited are the owners of an atomic value around the node.
func walk(
	node any, at fields.Path, claimed *claims, inherited []int,
	visit func(position fields.Path, value any, writers []int),
) {
	// A claim on a map in which others own keys was one on the empty map.
	if len(claimed.children) == 0 && !isKeyedMetadata(at) {
		inherited = seq.Set(slices.Concat(inherited, claimed.whole))
	}
	descend := func(step fieldpath.PathElement, child any) {
		walk(child, append(slices.Clip(at), step), claimed.child(step), inherited, visit)
	}
	entries, _ := node.(map[string]any)
	items, _ := node.([]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if len(at) != 1 || fields.Name(at, 0) != "metadata" || !slices.Contains(serversOwn, key) {
			descend(fields.Named(key)[0], entries[key])
		}
	}
	for index, item := range items {
		descend(fieldpath.PathElement{Index: &index}, item)
	}
	if len(entries)+len(items) == 0 {
		visit(at, node, inherited)
	}
}

// isKeyedMetadata is true of labels and annotations, which are never atomic.
func isKeyedMetadata(path fields.Path) bool {
	parent, name := fields.Name(path, -2), fields.Name(path, -1)
	return parent == "metadata" && (name == "labels" || name == "annotations")
}
