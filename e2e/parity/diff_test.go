package parity

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// compareDiff holds the diff that the binary prints to the real object before and after the deploy. Each entry must
// have the real values, and with the entries' fields taken out, nothing may be left that differs.
func (c *comparison) compareDiff(id objectID, before, after *unstructured.Unstructured) {
	reported := seq.First(c.built.objects, func(o api.ObjectResult) bool { return idOf(o.Kind, o.Name) == id })
	was, is := &side{content: deployedPart(before)}, &side{content: deployedPart(after)}
	for _, entry := range reported.Diff {
		former, later := was.take(entry, api.DiffAdded), is.take(entry, api.DiffRemoved)
		isDrawn := entry.After == "(chosen by the cluster)" && after.GetKind() == "Service"
		switch {
		case fields.Equal(former, later) && !isDrawn:
			c.add("false diff: %s %s really stays %s", id, entry.Field, brief(fields.JSON(later)))
		case entry.Hidden || entry.Type == api.DiffReordered:
		case !fields.Equal(former, entry.Before) || (!isDrawn && !fields.Equal(later, entry.After)):
			c.add("diff value: %s %s: ours %s, real %s", id, entry.Field,
				brief(fields.JSON([]any{entry.Before, entry.After})), brief(fields.JSON([]any{former, later})))
		}
	}
	for _, each := range differingFields(was.rest(), is.rest()) {
		if !jobUID.MatchString(each.path) {
			c.add("missed diff: %s %s really goes from %s to %s", id, each.path, brief(each.left), brief(each.right))
		}
	}
}

// deployedPart leaves out what no reader takes for a change: the status, and the notes of servers and deployers.
func deployedPart(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy().Object
	delete(content, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", name)
	}
	for _, name := range kube.Bookkeeping {
		unstructured.RemoveNestedField(content, "metadata", "annotations", name)
	}
	return content
}

// side is one form of an object, and the positions in it that the diff accounts for.
type side struct {
	content          map[string]any
	taken, reordered []fields.Path
}

// take gives the value of the entry's field, and nil where the side does not have it.
func (s *side) take(entry api.FieldDiff, absent api.DiffType) any {
	found := fields.Locate(entry.Field, s.content)
	if index := lastIndex.FindStringSubmatch(entry.Field); index != nil {
		if entry.Type == absent { // on the side that lacks an item, its index is that of another
			return nil
		} else if absent == api.DiffAdded && !entry.Hidden {
			found = s.shifted(index[1], index[2], entry.Before, found)
		}
	}
	if len(found) == 0 {
		return nil
	}
	position := fields.Position(s.content, found[0])
	if entry.Type == api.DiffReordered {
		s.reordered = append(s.reordered, position)
	} else {
		s.taken = append(s.taken, position)
	}
	value, _ := fields.Get(s.content, position)
	return value
}

var lastIndex = regexp.MustCompile(`^(.*)\[\d+](.*)$`)

// shifted finds the item that had the value. An edited item is named by its later index, and may have had another.
func (s *side) shifted(list, rest string, value any, candidates []fields.Path) []fields.Path {
	for _, path := range fields.Locate(list, s.content) {
		items, _ := fields.Get(s.content, path)
		for index := range fields.Items(items) {
			candidates = append(candidates, fields.Locate(fmt.Sprintf("%s[%d]%s", list, index, rest), s.content)...)
		}
	}
	return seq.Where(candidates, func(path fields.Path) bool {
		held, _ := fields.Get(s.content, path)
		return fields.Equal(held, value) && !slices.ContainsFunc(s.taken, fields.Position(s.content, path).Equals)
	})
}

// rest is what the diff does not account for.
func (s *side) rest() flat {
	values := flat{}
	values.add("", s.remainder(s.content, nil))
	return values
}

// remainder is nil where nothing remains.
func (s *side) remainder(node any, at fields.Path) any {
	if slices.ContainsFunc(s.taken, at.Equals) {
		return nil
	}
	switch node := node.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, child := range node {
			kept[name] = s.remainder(child, append(at.Copy(), fields.Step{FieldName: &name}))
		}
		if maps.DeleteFunc(kept, func(_ string, child any) bool { return child == nil }); len(kept) > 0 {
			return kept
		}
		return nil
	case []any:
		var kept []any
		for index, item := range node {
			if left := s.remainder(item, append(at.Copy(), fields.Step{Index: &index})); left != nil {
				kept = append(kept, left)
			}
		}
		if slices.ContainsFunc(s.reordered, at.Equals) {
			slices.SortFunc(kept, func(a, b any) int { return strings.Compare(fields.JSON(a), fields.JSON(b)) })
		}
		if len(kept) > 0 {
			return kept
		}
		return nil
	}
	return node
}
