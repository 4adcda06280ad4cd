package state

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Scope is how much a copy takes. By default that is every object of the given ones' kinds, in their namespaces.
type Scope string

// Objects takes only what the given objects need.
const Objects Scope = "objects"

// needs lists the objects that a copy reads for the given ones, and the collections that it lists.
// A given one may be a collection itself.
func needs(catalog *kube.Catalog, refs []kube.Ref, scope Scope) (objects, collections []kube.Ref) {
	namespaces, _ := catalog.Find(kube.Namespace.WithVersion(""))
	used := seq.Set(seq.Pick(refs, func(ref kube.Ref) (string, bool) { return ref.Namespace, ref.Namespace != "" }))
	isCollection := func(ref kube.Ref) bool { return ref.Name == "" }
	spaces := seq.Map(used, func(name string) kube.Ref { return namespaces.Ref("", name) })
	objects = slices.Concat(slices.DeleteFunc(slices.Clone(refs), isCollection), definitionsOf(catalog, refs), spaces)
	if scope != Objects {
		collections = seq.Flat(seq.Unique(refs, kube.Ref.GroupKind), func(ref kube.Ref) []kube.Ref {
			return append(seq.Map(used, func(name string) kube.Ref { return ref.Ref(name, "") }), ref.Collection())
		})
	}
	autoscalers := catalog.AutoscalersOf(slices.Concat(refs, collections))
	collections = slices.Concat(collections, seq.Where(refs, isCollection), autoscalers)
	return seq.Unique(objects, kube.Ref.Key), seq.Unique(collections, kube.Ref.Key)
}

// definitionsOf gives the CRDs that the objects may have.
func definitionsOf(catalog *kube.Catalog, refs []kube.Ref) []kube.Ref {
	definitions, _ := catalog.Find(kube.CRD.WithVersion(""))
	return seq.Pick(refs, func(ref kube.Ref) (kube.Ref, bool) {
		return definitions.Ref("", ref.FullName()), kube.MayBeCustom(ref.Group)
	})
}

// Copy adds the objects, with their Namespaces, CRDs and autoscalers, by get and list alone.
// What it cannot read is recorded in the coverage.
func (s *State) Copy(ctx context.Context, server *apiserver.Server, refs []kube.Ref, scope Scope) {
	objects, collections := needs(s.Catalog, refs, scope)
	s.read(ctx, server, objects, collections)
}

func (s *State) read(ctx context.Context, server *apiserver.Server, objects, collections []kube.Ref) {
	s.lock.Lock()
	s.asked = slices.Concat(s.asked, objects, collections)
	s.lock.Unlock()
	record := func(ref kube.Ref, err error, objects ...*unstructured.Unstructured) {
		covered := coverageOf(ctx, ref, err)
		s.lock.Lock()
		defer s.lock.Unlock()
		if s.coverage[ref.Key()].Kind == "" {
			s.Covers = append(s.Covers, covered)
			s.coverage[ref.Key()] = covered
		}
		for _, object := range objects {
			s.add(object)
		}
	}
	isCovered := func(ref kube.Ref) bool {
		s.lock.Lock()
		defer s.lock.Unlock()
		whole := s.coverage[ref.Collection().Key()]
		return s.coverage[ref.Key()].Kind != "" || (whole.Kind != "" && whole.Cause == "")
	}
	readObjects := func(objects []kube.Ref) {
		objects = slices.DeleteFunc(objects, isCovered)
		seq.Parallel(server.ReadAll(ctx, objects), runtime.GOMAXPROCS(0), func(index int, read kube.Read) {
			object, err := read.Object(objects[index])
			if object != nil {
				kube.Compact(object.Object)
			}
			record(objects[index], err, object)
		})
	}
	listed := sets.New(seq.Map(collections, kube.Ref.Key)...)
	inListedCollection := func(ref kube.Ref) bool { return listed.Has(ref.Collection().Key()) }
	mayBeListed, others := seq.Split(seq.Unique(objects, kube.Ref.Key), inListedCollection)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { readObjects(others) })
	seq.Parallel(slices.DeleteFunc(collections, isCovered), server.Concurrency, func(_ int, collection kube.Ref) {
		items, err := server.List(ctx, collection, "")
		record(collection, err, items...)
	})
	readObjects(mayBeListed)
}

func coverageOf(ctx context.Context, ref kube.Ref, err error) Coverage {
	if err != nil {
		return coverageFor(ref.Key(), apiserver.Explain(ctx, err))
	}
	return coverageFor(ref.Key(), nil)
}

func coverageFor(key kube.Key, problem *message.Problem) Coverage {
	return Coverage{
		Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Stored: message.Store(problem),
	}
}

// Asked lists the objects and the collections that the copy has set out to read, whether or not it could.
func (s *State) Asked() []kube.Ref {
	s.lock.Lock()
	defer s.lock.Unlock()
	asked := seq.Unique(s.asked, kube.Ref.Key)
	slices.SortFunc(asked, func(a, b kube.Ref) int { return kube.CompareKeys(a.Key(), b.Key()) })
	return asked
}

// Add adds objects that were read apart from the copy.
func (s *State) Add(objects ...*unstructured.Unstructured) {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, object := range objects {
		s.add(object)
	}
}

// add needs the state locked.
func (s *State) add(object *unstructured.Unstructured) {
	if object != nil && s.index[kube.KeyOf(object)] == nil && !IsReleaseRecord(object) {
		s.Objects = append(s.Objects, object)
		s.index[kube.KeyOf(object)] = object
	}
}
