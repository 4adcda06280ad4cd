package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// demands say how a request needs the things that decide other objects' answers: namespaces, kinds and the seeds.
// The empty value means as the state has it. Any other names a change, which a sandbox cannot take back.
type demands map[string]string

const seedsDemand = "seeds"

func namespaceDemand(name string) string { return "namespace " + name }

func foundationDemand(manifest *unstructured.Unstructured) string {
	if defined := kube.Defined(manifest); len(defined) > 0 {
		return defined[0].GroupKind().String()
	}
	return namespaceDemand(manifest.GetName())
}

func (r *Request) demand(from *state.State, running *sandbox.Sandbox) demands {
	r.kinds, r.assumed = map[schema.GroupKind]bool{}, nil
	var keys []kube.Key
	stated := map[string]bool{}
	for _, manifest := range r.manifests {
		key := kube.KeyIn(manifest, r.Unit.Namespace)
		keys = append(keys, key)
		r.kinds[key.GroupKind] = true
		r.demands[key.GroupKind.String()] = ""
		r.demands[namespaceDemand(key.Namespace)] = ""
		if kube.IsFoundation(key.GroupKind) {
			r.demands[foundationDemand(manifest)] = ""
			stated[foundationDemand(manifest)] = true
		}
	}
	if r.Writes { // no other unit can use those copies afterwards
		for _, manifest := range model.Manifests(r.Unit.Objects) {
			r.demands["object "+kube.KeyIn(manifest, r.Unit.Namespace).String()] = fmt.Sprintf("%p", r)
		}
	}
	create := func(name string) {
		if from.Find(kube.NamespaceKey(name)) == nil {
			r.demands[namespaceDemand(name)] = "created"
		}
	}
	// A namespace that the state cannot speak for is taken to exist.
	for _, key := range keys {
		space := namespaceDemand(key.Namespace)
		if !stated[space] && r.demands[space] == "" && !from.Knows(kube.NamespaceKey(key.Namespace)) {
			create(key.Namespace)
			r.assumed = append(r.assumed, key.Namespace)
		}
	}
	r.objects = from.Needed(keys)
	for _, object := range r.objects {
		create(object.GetNamespace())
		if running.StopsConversion(object) { // the CRD loses its webhook only if its objects are used
			r.demands["conversion of "+object.GetName()] = fmt.Sprint(kube.DefinesAny(object, r.kinds))
		}
	}
	for _, manifest := range r.Foundations {
		key, demand := kube.KeyOf(manifest), foundationDemand(manifest)
		if key.GroupKind == kube.CRD {
			r.demands[demand] = fmt.Sprint(r.Unit.FieldManager, manifest.Object)
		} else if from.Find(key) == nil { // the server may refuse one manifest of a Namespace, and take another
			r.demands[demand] = cmp.Or(r.demands[demand], fmt.Sprint(manifest.Object))
		}
		names := fields.Or[map[string]any](manifest.Object, nil, "spec", "names")
		shortNames := slices.Clone(fields.Or[[]any](names, nil, "shortNames"))
		for _, name := range append(shortNames, names["plural"], names["singular"]) {
			if name != nil { // two CRDs of one group cannot share a name
				r.demands[fmt.Sprint(name, " in ", fields.Or(manifest.Object, "", "spec", "group"))] = demand
			}
		}
	}
	return r.demands
}

// against reports whether the two want one thing in different ways.
func (d demands) against(other demands) bool {
	for thing, wanted := range d {
		if theirs, stated := other[thing]; stated && theirs != wanted {
			return true
		}
	}
	return false
}

// choose picks demands that agree with each other and with the changes already made in a sandbox. If none agrees with
// those changes, the sandbox is spoilt, and the choice is for a new one.
// Demands that would change what another still needs unchanged are picked last.
func choose(all []demands, changes demands) (chosen []int, spoilt bool) {
	agreed, untouched := maps.Clone(changes), demands{}
	spoilt = !slices.ContainsFunc(all, func(d demands) bool { return !d.against(changes) })
	if spoilt {
		agreed = demands{}
	}
	for _, d := range all {
		for thing, wanted := range d {
			if wanted == "" {
				untouched[thing] = ""
			}
		}
	}
	for _, harmful := range []bool{false, true} {
		for index, d := range all {
			if d.against(untouched) == harmful && !d.against(agreed) {
				chosen = append(chosen, index)
				maps.Copy(agreed, d)
			}
		}
	}
	return chosen, spoilt
}
