package managedfields

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// The two ways to come to own a field.
const (
	Apply  = "Apply"
	Update = "Update"
)

// Owner is more than a name: helm by Apply and helm by Update are two owners, and can conflict.
type Owner struct {
	Manager, Operation, Subresource, APIVersion string
}

// conflictCause is how the server names an owner. Only Update owners have the "using" part. See printManager in
// https://github.com/kubernetes/apimachinery/blob/v0.37.2/pkg/util/managedfields/internal/conflict.go
var conflictCause = regexp.MustCompile(`^conflict with ("(?:[^"\\]|\\.)*")` +
	`(?: with subresource ("(?:[^"\\]|\\.)*"))?` +
	`(?: using (\S*))?`)

// ParseCause reads the owner from a conflict's message. One that it cannot read is taken whole for the manager's name.
func ParseCause(message string) Owner {
	parts := conflictCause.FindStringSubmatch(message)
	if parts == nil {
		return Owner{Manager: message}
	}
	manager, _ := strconv.Unquote(parts[1])
	subresource, _ := strconv.Unquote(parts[2]) // empty without one
	if parts[3] != "" {
		return Owner{manager, Update, subresource, parts[3]}
	}
	return Owner{Manager: manager, Operation: Apply, Subresource: subresource}
}

// Entry is one item of an object's managedFields.
type Entry struct {
	Owner
	// Time is when the owner last wrote any of its fields. Scale entries have none.
	Time string

	recorded any
	parsed   *fieldpath.Set
	printed  map[string][]fields.Path
}

// Fields is the set that the entry owns. It is parsed on first use, since most are never needed.
func (e *Entry) Fields() *fieldpath.Set {
	if e == nil {
		return fieldpath.NewSet()
	}
	if e.parsed == nil {
		e.parsed = fieldpath.NewSet()
		// The server ignores an entry that it cannot read, so such an entry owns nothing.
		if encoded, err := json.Marshal(e.recorded); err != nil || e.parsed.FromJSON(bytes.NewReader(encoded)) != nil {
			e.parsed = fieldpath.NewSet()
		}
	}
	return e.parsed
}

// Leaves are the fields that the entry owns and that have none beneath them.
func (e *Entry) Leaves() []fields.Path { return fields.Paths(e.Fields().Leaves()) }

// PrintedAs finds the entry's fields that the server would print as the text.
func (e *Entry) PrintedAs(text string) []fields.Path {
	if e.printed == nil {
		e.printed = map[string][]fields.Path{}
		for _, path := range fields.Paths(e.Fields()) {
			e.printed[path.String()] = append(e.printed[path.String()], path)
		}
	}
	return e.printed[text]
}

// SameFields reports whether two entries own the same fields.
func (e *Entry) SameFields(other *Entry) bool {
	return e != nil && other != nil && sameKeys(e.recorded, other.recorded)
}

// sameKeys compares two records, which hold nothing but maps. Reflection took a tenth of a check's time here.
func sameKeys(a, b any) bool {
	first, _ := a.(map[string]any)
	second, _ := b.(map[string]any)
	return maps.EqualFunc(first, second, sameKeys)
}

// Touches reports whether the entry owns the field, or anything beneath it.
func (e *Entry) Touches(path fields.Path) bool { return e.Fields().Has(path) || e.OwnsBeneath(path) }

// OwnsBeneath reports whether the entry owns anything beneath the field.
func (e *Entry) OwnsBeneath(path fields.Path) bool {
	set := e.Fields()
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}

// Entries are the owners of one object.
type Entries []*Entry

// EntriesOf reads an object's managedFields. A nil object has none.
func EntriesOf(object *unstructured.Unstructured) Entries {
	items, _ := fields.At(object, fields.Named("metadata", "managedFields")).([]any)
	return seq.Pick(items, func(item any) (*Entry, bool) {
		entry, _ := item.(map[string]any)
		text := func(key string) string { return fields.Or(entry, "", key) }
		owner := Owner{text("manager"), text("operation"), text("subresource"), text("apiVersion")}
		return &Entry{Owner: owner, Time: text("time"), recorded: entry["fieldsV1"]}, len(entry) > 0
	})
}

// Find returns the owner's entry, or nil. An owner without an apiVersion matches any.
func (entries Entries) Find(owner Owner) *Entry {
	return seq.First(entries, func(entry *Entry) bool {
		apiVersion := cmp.Or(owner.APIVersion, entry.APIVersion)
		return entry.Owner == Owner{owner.Manager, owner.Operation, owner.Subresource, apiVersion}
	})
}

// Same reports whether both have the same owners, in one order and with the same fields.
func (entries Entries) Same(others Entries) bool {
	return slices.EqualFunc(entries, others, func(a, b *Entry) bool {
		return a.Owner == b.Owner && a.Fields().Equals(b.Fields())
	})
}

// Applied returns the entry that a manager's server-side applies maintain, or nil.
func (entries Entries) Applied(manager string) *Entry {
	return entries.Find(Owner{Manager: manager, Operation: Apply})
}

// WroteSince reports whether the entry is no older than every other of the manager's, of which there is one.
// Times are whole seconds, so a tie counts.
func (entries Entries) WroteSince(entry *Entry, manager string) bool {
	others := seq.Where(entries, func(other *Entry) bool {
		return other != entry && other.Manager == manager && other.Subresource == ""
	})
	isNewer := func(other *Entry) bool { return other.Time > entry.Time }
	return entry != nil && len(others) > 0 && !slices.ContainsFunc(others, isNewer)
}

// Owning keeps the entries that own exactly this field.
func (entries Entries) Owning(path fields.Path) Entries {
	return seq.Where(entries, func(entry *Entry) bool { return entry.Fields().Has(path) })
}

// Managers lists the entries' names, sorted and once each.
func (entries Entries) Managers() []string {
	return seq.Set(seq.Map(entries, func(entry *Entry) string { return entry.Manager }))
}

// Recorded gives, once it is asked, all the fields that any owner of the objects has. An object may be nil.
func Recorded(objects ...*unstructured.Unstructured) func() *fieldpath.Set {
	return sync.OnceValue(func() *fieldpath.Set {
		all := fieldpath.NewSet()
		for _, object := range objects {
			for _, entry := range EntriesOf(object) {
				all = all.Union(entry.Fields())
			}
		}
		return all
	})
}

// Claim is an owner's hold on a field, as the server prints it, that a write would break.
type Claim struct {
	Field string
	Owner Owner
}
