package managedfields

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Handover is a change to an object's managedFields alone.
type Handover struct {
	// To is the applier that it makes room for.
	To Owner
	// Released are the fields that each owner gives up, for the applier to take.
	Released map[Owner][]fields.Path
	// Taken are those of them that become the applier's at once. A value with no owner would look like one that the
	// deploy replaces with nobody's consent.
	Taken []fields.Path
	// Unwanted become the applier's, whoever held anything in them, so that its next apply removes them.
	Unwanted []fields.Path
	// Cleared are the fields in which each owner gives up all that it has, for nobody to take.
	Cleared map[Owner][]fields.Path
}

// EntriesPointer is where a JSON patch finds the entries.
const EntriesPointer = "/metadata/managedFields"

// Patch gives the JSON patch that makes the handover. The patch fails as a whole once an entry that it touches
// has moved, or that entry's owner has written again. So it cannot run twice.
func (h Handover) Patch(entries Entries) []fields.Operation {
	var tests, changes, dropped []fields.Operation
	own, left := entries.Applied(h.To.Manager), len(entries)
	for index, entry := range slices.Backward(entries) {
		at, record := EntriesPointer+"/"+strconv.Itoa(index), entry.record()
		var ofEntry []fields.Operation
		if entry == own {
			ofEntry = additions(record, at+"/fieldsV1", fieldpath.NewSet(slices.Concat(h.Taken, h.Unwanted)...))
		} else {
			var emptied bool
			whole := fieldpath.NewSet(slices.Concat(h.Unwanted, h.Cleared[entry.Owner])...)
			ofEntry, emptied = removals(record, at+"/fieldsV1", fieldpath.NewSet(h.Released[entry.Owner]...), whole)
			if emptied && len(ofEntry) > 0 {
				dropped = append(dropped, fields.Remove(at))
				ofEntry = nil
				left--
				tests = append(entry.tests(at, entries), tests...)
			}
		}
		if len(ofEntry) > 0 {
			tests = append(entry.tests(at, entries), tests...)
			changes = append(ofEntry, changes...)
		}
	}
	// With no entry at all, the server would give every field to before-first-apply.
	if own == nil && (left == 0 || len(h.Taken)+len(h.Unwanted) > 0) {
		return h.withNewEntry(entries, tests, append(changes, dropped...))
	}
	return slices.Concat(tests, changes, dropped)
}

func (h Handover) withNewEntry(entries Entries, tests, changes []fields.Operation) []fields.Operation {
	taken := fieldpath.NewSet(slices.Concat(append(slices.Collect(maps.Values(h.Released)), h.Unwanted)...)...)
	entry := map[string]any{
		"manager": h.To.Manager, "operation": Apply, "apiVersion": h.To.APIVersion,
		"fieldsType": "FieldsV1", "fieldsV1": recordOf(taken),
	}
	if len(entries) == 0 {
		return []fields.Operation{fields.Test(EntriesPointer, nil), fields.Add(EntriesPointer, []any{entry})}
	} else if len(tests) == 0 { // the new entry sorts first, so this fails a second run
		tests = entries[0].tests(EntriesPointer+"/0", entries)
	}
	return append(slices.Concat(tests, changes), fields.Add(EntriesPointer+"/0", entry))
}

func (e *Entry) record() map[string]any {
	record, _ := e.recorded.(map[string]any)
	return record
}

func (e *Entry) tests(at string, among Entries) []fields.Operation {
	tests := []fields.Operation{fields.Test(at+"/manager", e.Manager)}
	if e.Time != "" {
		tests = append(tests, fields.Test(at+"/time", e.Time))
	}
	// A namesake may move into its place.
	traits := func(of *Entry) []string { return []string{of.Operation, of.Subresource, of.APIVersion} }
	for index, key := range []string{"operation", "subresource", "apiVersion"} {
		trait := traits(e)[index]
		differsInTrait := func(other *Entry) bool { return other.Manager == e.Manager && traits(other)[index] != trait }
		switch {
		case !slices.ContainsFunc(among, differsInTrait):
		case trait == "":
			tests = append(tests, fields.Test(at+"/"+key, nil))
		default:
			tests = append(tests, fields.Test(at+"/"+key, trait))
		}
	}
	return tests
}

// removals takes out the highest node that has nothing else in it, since an empty node is a claim of its own.
func removals(
	record map[string]any, at string, released, whole *fieldpath.Set,
) (operations []fields.Operation, emptied bool) {
	gone := 0
	for _, key := range slices.Sorted(maps.Keys(record)) {
		element, err := fieldpath.DeserializePathElement(key)
		if err != nil { // the key "." stands for the node itself
			continue
		}
		child, _ := record[key].(map[string]any)
		pointer := at + "/" + fields.Escape(key)
		beneath, isEmptied := removals(child, pointer, released.WithPrefix(element), whole.WithPrefix(element))
		_, isHeld := child["."]
		isReleased := released.Members.Has(element)
		switch {
		case whole.Members.Has(element),
			isEmptied && (isReleased || len(beneath) > 0),
			isReleased && isHeld && len(child) == 1:
			operations = append(operations, fields.Remove(pointer))
			gone++
		case isReleased && isHeld:
			operations = append(append(operations, beneath...), fields.Remove(pointer+"/."))
		default:
			operations = append(operations, beneath...)
		}
	}
	return operations, gone == len(record)
}

// additions claims only the fields of which the record has nothing.
// That is enough, since an apply removes a field whole once its applier owned anything in it.
func additions(record map[string]any, at string, claimed *fieldpath.Set) (operations []fields.Operation) {
	wanted := recordOf(claimed)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		element, _ := fieldpath.DeserializePathElement(key) // the library wrote it
		if child, exists := record[key].(map[string]any); exists {
			operations = append(operations, additions(child, at+"/"+fields.Escape(key), claimed.WithPrefix(element))...)
		} else {
			operations = append(operations, fields.Add(at+"/"+fields.Escape(key), wanted[key]))
		}
	}
	return operations
}

func recordOf(set *fieldpath.Set) (record map[string]any) {
	encoded, _ := set.ToJSON()           // its paths came from JSON
	_ = json.Unmarshal(encoded, &record) // and this is the library's own
	return record
}
