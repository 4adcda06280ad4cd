package state

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Scope is how much a copy takes.
type Scope int

const (
	// Objects takes only what the given objects need.
	Objects Scope = iota
	// Namespaces takes every object of their kinds in their namespaces.
	Namespaces
)

// Needs lists the objects that a copy reads for the given ones, and the collections that it lists.
func Needs(catalog *kube.Catalog, refs []kube.Ref, scope Scope) (objects, collections []kube.Ref) {
	seen := map[kube.Key]bool{}
	add := func(list *[]kube.Ref, ref kube.Ref) {
		if !seen[ref.Key()] {
			seen[ref.Key()] = true
			*list = append(*list, ref)
		}
	}
	namespaces, _ := catalog.Find(kube.Namespace.WithVersion(""))
	definitions, _ := catalog.Find(kube.CRD.WithVersion(""))
	var used []string
	for _, ref := range refs {
		add(&objects, ref)
		if ref.Namespace != "" {
			add(&objects, namespaces.Ref("", ref.Namespace))
			if !slices.Contains(used, ref.Namespace) {
				used = append(used, ref.Namespace)
			}
		}
		if kube.MayBeCustom(ref.Group) {
			add(&objects, definitions.Ref("", ref.FullName()))
		}
	}
	if scope == Namespaces {
		for _, ref := range slices.CompactFunc(slices.Clone(refs), func(a, b kube.Ref) bool { return a.Resource == b.Resource }) {
			add(&collections, ref.Ref(ref.Namespace, ""))
			for _, namespace := range used {
				add(&collections, ref.Ref(namespace, ""))
			}
		}
	}
	for _, collection := range catalog.AutoscalersOf(slices.Concat(refs, collections)) {
		add(&collections, collection)
	}
	return objects, collections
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
			if object != nil && s.index[kube.KeyOf(object)] == nil && object.Object["type"] != releaseSecretType {
				s.Objects, s.index[kube.KeyOf(object)] = append(s.Objects, object), object
			}
		}
	}
	tried := func(ref kube.Ref) bool { return s.coverage[ref.Key()].Kind != "" }

	objects, collections := Needs(s.Catalog, refs, scope)
	collections = slices.DeleteFunc(collections, tried)
	seq.Parallel(collections, server.Concurrency(), func(_ int, collection kube.Ref) {
		items, err := server.List(ctx, collection, "")
		record(collection, err, items...)
	})
	objects = slices.DeleteFunc(objects, func(ref kube.Ref) bool {
		collection := ref.Ref(ref.Namespace, "")
		return tried(ref) || (tried(collection) && s.coverage[collection.Key()].Cause == "")
	})
	for index, read := range server.ReadAll(ctx, objects) {
		object, err := read.Object(objects[index])
		record(objects[index], err, object)
	}
}
