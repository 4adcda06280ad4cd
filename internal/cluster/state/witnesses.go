package state

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// CopyWitnesses records, by name only, what writes to the state's objects. A job's script may hold a credential.
func (s *State) CopyWitnesses(ctx context.Context, server *apiserver.Server) {
	var listed sync.Map
	list := func(collection kube.Ref) []*unstructured.Unstructured {
		objects := witness.On(ctx, server)(collection)
		listed.Store(collection.Key(), objects)
		return objects
	}
	found := make([][]witness.Witness, len(s.Objects))
	seq.Parallel(s.Objects, server.Concurrency, func(index int, object *unstructured.Unstructured) {
		found[index] = seq.Flat(managedfields.EntriesOf(object), func(entry *managedfields.Entry) []witness.Witness {
			return witness.InCluster(s.Catalog, list, object, entry.Owner)
		})
	})
	s.Witnesses = slices.Concat(found...)
	s.writers = map[kube.Key]*unstructured.Unstructured{}
	slices.SortStableFunc(s.Witnesses, func(a, b witness.Witness) int { return kube.CompareKeys(a.Of, b.Of) })
	named := sets.New(seq.Map(s.Witnesses, func(each witness.Witness) kube.Key { return each.By })...)
	for _, objects := range listed.Range {
		for _, object := range objects.([]*unstructured.Unstructured) {
			if named.Has(kube.KeyOf(object)) {
				s.writers[kube.KeyOf(object)] = object
			}
		}
	}
}

// WitnessesOf gives those that were recorded, and those among the state's own objects.
func (s *State) WitnessesOf(
	catalog *kube.Catalog, live *unstructured.Unstructured, owner managedfields.Owner,
) []witness.Witness {
	recorded := seq.Where(s.Witnesses, func(each witness.Witness) bool {
		return each.Of == kube.KeyOf(live) && each.Manager == owner.Manager
	})
	list := func(collection kube.Ref) []*unstructured.Unstructured {
		return seq.Where(s.Objects, func(object *unstructured.Unstructured) bool {
			return object.GetKind() == collection.Kind
		})
	}
	return append(recorded, witness.InCluster(catalog, list, live, owner)...)
}

// Taken is the state's Time. A dump has none, and is no older than its latest write.
func (s *State) Taken() time.Time {
	if !s.Time.IsZero() {
		return s.Time
	}
	latest := ""
	for _, object := range s.Objects {
		for _, entry := range managedfields.EntriesOf(object) {
			latest = max(latest, entry.Time)
		}
	}
	taken, _ := time.Parse(time.RFC3339, latest) // without any, no clue rests on a time
	return taken
}
