package state

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Scope is how much a copy takes. By default that is every object of the given ones' kinds, in their namespaces.
type Scope string

// Objects takes only what the given objects need.
const Objects Scope = "objects"

// Needs lists the objects that a copy reads for the given ones, and the collections that it lists. A given one may be a collection itself.
func Needs(catalog *kube.Catalog, refs []kube.Ref, scope Scope) (objects, collections []kube.Ref) {
	namespaces, _ := catalog.Find(kube.Namespace.WithVersion(""))
	definitions, _ := catalog.Find(kube.CRD.WithVersion(""))
	used := seq.Set(seq.Pick(refs, func(ref kube.Ref) (string, bool) { return ref.Namespace, ref.Namespace != "" }))
	custom := seq.Pick(refs, func(ref kube.Ref) (kube.Ref, bool) {
		return definitions.Ref("", ref.FullName()), kube.MayBeCustom(ref.Group)
	})
	isCollection := func(ref kube.Ref) bool { return ref.Name == "" }
	objects = slices.Concat(slices.DeleteFunc(slices.Clone(refs), isCollection), custom, seq.Map(used, func(name string) kube.Ref { return namespaces.Ref("", name) }))
	if scope != Objects {
		collections = seq.Flat(seq.Unique(refs, kube.Ref.GroupKind), func(ref kube.Ref) []kube.Ref {
			return append(seq.Map(used, func(name string) kube.Ref { return ref.Ref(name, "") }), ref.Collection())
		})
	}
	collections = slices.Concat(collections, seq.Where(refs, isCollection), catalog.AutoscalersOf(slices.Concat(refs, collections)))
	return seq.Unique(objects, kube.Ref.Key), seq.Unique(collections, kube.Ref.Key)
}

// Copy adds what a check of the objects needs, with get and list alone. What it cannot read is recorded in the coverage.
func (s *State) Copy(ctx context.Context, server *kube.Server, refs []kube.Ref, scope Scope) {
	var lock sync.Mutex
	record := func(ref kube.Ref, err error, objects ...*unstructured.Unstructured) {
		covered := Coverage{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if err != nil {
			problem := kube.Explain(ctx, err)
			covered.Cause, covered.Message = problem.Cause, problem.Message
		}
		lock.Lock()
		defer lock.Unlock()
		s.Covers, s.coverage[ref.Key()] = append(s.Covers, covered), covered
		for _, object := range objects {
			if object != nil && s.index[kube.KeyOf(object)] == nil && !IsReleaseRecord(object) {
				s.Objects, s.index[kube.KeyOf(object)] = append(s.Objects, object), object
			}
		}
	}
	tried := func(ref kube.Ref) bool { return s.coverage[ref.Key()].Kind != "" }

	objects, collections := Needs(s.Catalog, refs, scope)
	seq.Parallel(slices.DeleteFunc(collections, tried), server.Concurrency, func(_ int, collection kube.Ref) {
		items, err := server.List(ctx, collection, "")
		record(collection, err, items...)
	})
	objects = slices.DeleteFunc(objects, func(ref kube.Ref) bool {
		return tried(ref) || (tried(ref.Collection()) && s.coverage[ref.Collection().Key()].Cause == "")
	})
	for index, read := range server.ReadAll(ctx, objects) {
		object, err := read.Object(objects[index])
		record(objects[index], err, object)
	}
}
