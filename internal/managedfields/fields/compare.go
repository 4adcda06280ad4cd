package fields

import (
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Difference is one value in which two forms of an object differ. A nil value is one that is not set.
type Difference struct {
	// Path leads to the value in the later form, and Former in the earlier. Only a list index can differ between them.
	Path, Former  Path
	Before, After any
	// IsOrder is set for a list whose items have changed places. The values are then the items' keys, in each order.
	IsOrder bool
}

// Compare is Differences for a reader. It also goes into the lists that the server takes for one value, such as an
// Ingress's rules: their items are matched by name, or else by their content. A list of plain values stays one value.
func Compare(before, after map[string]any, recorded func() *fieldpath.Set) []Difference {
	return comparison{recorded}.values(Difference{Before: before, After: after})
}

type comparison struct{ recorded func() *fieldpath.Set }

func (c comparison) values(whole Difference) []Difference {
	if reflect.DeepEqual(whole.Before, whole.After) {
		return nil
	}
	var parts, order []Difference
	switch items := slices.Concat(Items(whole.Before), Items(whole.After)); {
	case areMaps(whole.Before, whole.After) && countEntries(whole.Before)+countEntries(whole.After) > 0:
		return seq.Flat(whole.differingEntries(), c.values)
	case areLists(whole.Before, whole.After) && !slices.ContainsFunc(items, IsScalar):
		parts, order = c.items(whole)
	}
	if len(parts) == 0 && !Equal(whole.Before, whole.After) {
		return []Difference{whole}
	}
	return append(seq.Flat(parts, c.values), order...)
}

func countEntries(value any) int {
	entries, _ := value.(map[string]any)
	return len(entries)
}

// differingEntries are the values one step down in two maps. Most are equal, and get no path.
func (d Difference) differingEntries() (parts []Difference) {
	before, _ := d.Before.(map[string]any)
	after, _ := d.After.(map[string]any)
	for _, step := range keysOfBoth(before, after) {
		if former, later := before[*step.FieldName], after[*step.FieldName]; !reflect.DeepEqual(former, later) {
			step.FieldName = new(*step.FieldName) // or the path would keep all the keys in memory
			parts = append(parts, d.part(step, step, former, later))
		}
	}
	return parts
}

func (d Difference) part(former, step fieldpath.PathElement, before, after any) Difference {
	return Difference{
		Former: append(d.Former.Copy(), former), Path: append(d.Path.Copy(), step),
		Before: before, After: after,
	}
}

// items pairs the items of two lists.
func (c comparison) items(list Difference) (pairs, order []Difference) {
	before, after := Items(list.Before), Items(list.After)
	for _, name := range []namer{itemNamer(c.recorded(), list.Path), byName} {
		former, areFormerNamed := namesOf(before, name)
		later, areLaterNamed := namesOf(after, name)
		if areFormerNamed && areLaterNamed {
			return list.pairedByName(former, later)
		}
	}
	return list.pairedByContent(), nil
}

func byName(item any) (fieldpath.PathElement, bool) {
	name, isText := Or[any](item, nil, "name").(string)
	return fieldpath.PathElement{Key: fieldpath.KeyByFields("name", name)}, isText
}

// namesOf is false unless each item has a name of its own.
func namesOf(items []any, name namer) ([]fieldpath.PathElement, bool) {
	if name == nil {
		return nil, false
	}
	names := seq.Unique(seq.Pick(items, name), fieldpath.PathElement.String)
	return names, len(names) == len(items)
}

func (d Difference) pairedByName(former, later []fieldpath.PathElement) (pairs, order []Difference) {
	was, is := byStep(former, Items(d.Before)), byStep(later, Items(d.After))
	for _, step := range seq.Unique(slices.Concat(former, later), fieldpath.PathElement.String) {
		pairs = append(pairs, d.part(step, step, was[step.String()], is[step.String()]))
	}

	keptKeys := func(steps []fieldpath.PathElement) []any {
		return seq.Pick(steps, func(step fieldpath.PathElement) (any, bool) {
			return keyOf(step), was[step.String()] != nil && is[step.String()] != nil
		})
	}
	if before, after := keptKeys(former), keptKeys(later); !Equal(before, after) {
		order = []Difference{{Path: d.Path, Former: d.Former, Before: before, After: after, IsOrder: true}}
	}
	return pairs, order
}

func byStep(steps []fieldpath.PathElement, items []any) map[string]any {
	found := map[string]any{}
	for index, step := range steps {
		found[step.String()] = items[index]
	}
	return found
}

// keyOf is an item's one key, or the list of its keys.
func keyOf(step fieldpath.PathElement) any {
	if step.Key == nil {
		return (*step.Value).Unstructured()
	}
	keys := seq.Map(*step.Key, func(key value.Field) any { return key.Value.Unstructured() })
	if len(keys) == 1 {
		return keys[0]
	}
	return keys
}

// pairedByContent passes over the items that stay, and takes each item that replaces another for an edit of it.
func (d Difference) pairedByContent() (pairs []Difference) {
	before, after := Items(d.Before), Items(d.After)
	at := func(index int) fieldpath.PathElement { return fieldpath.PathElement{Index: &index} }
	for _, run := range lcs.DiffLines(seq.Map(before, JSON), seq.Map(after, JSON)) {
		former, later := run.Start, run.ReplStart
		for former < run.End || later < run.ReplEnd {
			gone, added := before[former:run.End], after[later:run.ReplEnd]
			switch {
			case startWithEdit(gone, added):
				pairs = append(pairs, d.part(at(former), at(later), before[former], after[later]))
				former, later = former+1, later+1
			case len(gone) > len(added):
				pairs = append(pairs, d.part(at(former), at(former), before[former], nil))
				former++
			default:
				pairs = append(pairs, d.part(at(later), at(later), nil, after[later]))
				later++
			}
		}
	}
	return pairs
}

// startWithEdit reports whether the first items of two runs are one item. They are not where the longer run has
// items to spare, and one of those is the better match.
func startWithEdit(shorter, longer []any) bool {
	if len(shorter) > len(longer) {
		shorter, longer = longer, shorter
	}
	if len(shorter) == 0 {
		return false
	}
	candidates := longer[:1+len(longer)-len(shorter)]
	return slices.IndexFunc(candidates, func(item any) bool { return areAlike(shorter[0], item) }) <= 0
}

// areAlike reports whether at least half the fields of two items are equal.
func areAlike(a, b any) bool {
	return 2*len(Difference{Before: a, After: b}.differingEntries()) <= len(keysOfBoth(a, b))
}
