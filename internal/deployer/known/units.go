package known

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Keeper is the deployer that knows its units by keys of the kind, or nil.
func Keeper(kind schema.GroupKind) deployer.Deployer {
	keepsKind := func(profile deployer.Profile) bool { return slices.Contains(profile.Keeps, kind) }
	if index := slices.IndexFunc(profiles, keepsKind); index >= 0 {
		return all[index]
	}
	return nil
}

// Trackers are the units whose marks an object bears. The object may be nil.
// A release that a controller keeps goes by the controller's name for it.
func Trackers(object *unstructured.Unstructured) (units []kube.Key) {
	if object == nil {
		return nil
	}
	for _, tool := range all {
		if id := tool.Tracker(object); id.Name != "" && !slices.Contains(units, id) {
			units = append(units, id)
		}
	}
	if flux.HelmRelease.Tracker(object).Name != "" {
		units = slices.DeleteFunc(units, func(id kube.Key) bool { return id.GroupKind == outline.Release })
	}
	return units
}

var markPaths = seq.Map(seq.Unique(seq.Flat(profiles, func(profile deployer.Profile) []kube.MetadataKey {
	return slices.Concat(profile.Marks, profile.Markers, []kube.MetadataKey{profile.Hook})
}), func(mark kube.MetadataKey) kube.MetadataKey { return mark }), kube.MetadataKey.Path)

// Outline keeps of an object all that any deployer goes by when it deletes.
func Outline(object *unstructured.Unstructured) outline.Outline {
	kind := kube.KeyOf(object).GroupKind
	recorded := seq.Flat(profiles, func(profile deployer.Profile) []string { return profile.Recorded[kind] })
	return outline.Of(object, slices.Concat(markPaths, outline.Dotted(recorded...))...)
}

// IsMark reports whether a field is one by which some deployer tracks an object, or decides on its deletion.
func IsMark(path fields.Path) bool { return slices.ContainsFunc(markPaths, path.Equals) }

// UnitKey is the id of a unit that a result names.
func UnitKey(named *api.Unit) kube.Key {
	kinds := seq.Flat(profiles, func(profile deployer.Profile) []schema.GroupKind { return profile.Keeps })
	kind := seq.First(kinds, func(kind schema.GroupKind) bool { return kind.Kind == named.Kind })
	return kube.Key{GroupKind: kind, Namespace: named.Namespace, Name: named.Name}
}
