package owners

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Summary counts, for each manager, what it owns in many objects.
type Summary struct {
	View
	objects, untracked int
	writers            map[managedfields.Owner]*api.Writer
}

// Add needs only an object's metadata.
func (s *Summary) Add(object *unstructured.Unstructured) {
	entries := managedfields.EntriesOf(object)
	s.objects++
	if len(entries) == 0 {
		s.untracked++
	}
	if s.writers == nil {
		s.writers = map[managedfields.Owner]*api.Writer{}
	}
	ownerOf := func(entry *managedfields.Entry) managedfields.Owner { return anyVersion(entry.Owner) }
	for _, alike := range seq.Group(entries, ownerOf) {
		owner := anyVersion(alike[0].Owner)
		counted := cmp.Or(s.writers[owner], &api.Writer{Manager: owner.Manager, Kinds: map[string]int{}})
		s.writers[owner] = counted
		counted.Kinds[object.GetKind()]++
		for _, entry := range alike {
			counted.Time = max(counted.Time, entry.Time)
			for _, path := range entry.Leaves() {
				countField(counted, entries.Owning(path).Managers())
			}
		}
	}
}

// Ownership lists first the managers that have written to the most objects.
func (s *Summary) Ownership(namespace string) *api.Ownership {
	owned := &api.Ownership{Namespace: namespace, Objects: s.objects, Untracked: s.untracked, Writers: []api.Writer{}}
	for owner, counted := range s.writers {
		writer := s.writer(owner, counted.Time)
		writer.Kinds, writer.Fields = counted.Kinds, counted.Fields
		writer.Shared, writer.SharedWith = counted.Shared, counted.SharedWith
		owned.Writers = append(owned.Writers, writer)
	}
	slices.SortFunc(owned.Writers, func(a, b api.Writer) int {
		return cmp.Or(
			b.Objects()-a.Objects(),
			cmp.Compare(a.Manager, b.Manager),
			cmp.Compare(a.Operation, b.Operation),
			cmp.Compare(a.Subresource, b.Subresource),
		)
	})
	return owned
}
