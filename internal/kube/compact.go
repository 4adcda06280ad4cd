package kube

import (
	"hash/maphash"
	"reflect"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// sharedParts holds, by hash, one copy of each part that Compact has seen.
var (
	sharedParts sync.Map
	partSeed    = maphash.MakeSeed()
)

// Compact makes an object that was just decoded share the equal parts of its owners' records, and a CRD those of its
// schemas, with itself and all earlier objects. So nothing may modify either. This saves memory: the two are most of
// what a large change holds, and nearly all of each is also in some other object.
func Compact(object any) {
	for _, owner := range fields.Or[[]any](object, nil, "metadata", "managedFields") {
		if entry, _ := owner.(map[string]any); entry["fieldsV1"] != nil {
			entry["fieldsV1"], _ = shared(entry["fieldsV1"])
		}
	}
	if fields.Or(object, "", "kind") == CRD.Kind {
		for _, version := range fields.Or[[]any](object, nil, "spec", "versions") {
			if schema := fields.Or[map[string]any](version, nil, "schema"); schema["openAPIV3Schema"] != nil {
				schema["openAPIV3Schema"], _ = shared(schema["openAPIV3Schema"])
			}
		}
	}
}

func shared(part any) (_ any, hash uint64) {
	type member struct {
		name string
		hash uint64
	}
	switch part := part.(type) {
	case map[string]any:
		for name, child := range part {
			child, childHash := shared(child)
			part[name], hash = child, hash+maphash.Comparable(partSeed, member{name, childHash})
		}
	case []any:
		for index, child := range part {
			child, childHash := shared(child)
			part[index], hash = child, maphash.Comparable(partSeed, [2]uint64{hash, childHash})
		}
	default:
		hash = maphash.Comparable(partSeed, part)
	}
	earlier, _ := sharedParts.LoadOrStore(hash, part)
	if reflect.DeepEqual(earlier, part) { // quick, since the part's children are shared by now
		return earlier, hash
	}
	return part, hash
}
