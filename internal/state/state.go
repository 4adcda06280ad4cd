// Package state holds copies of a cluster: a mirror's, a snapshot, or a kubectl dump.
package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxStateSize allows for some 50,000 objects with their managedFields.
const maxStateSize = 256 << 20

// State is a copy of part of a cluster.
type State struct {
	// Time and Catalog are unset for a kubectl dump, which records neither, nor what it covers.
	Time    time.Time
	Catalog *kube.Catalog
	// Covers says what was read. An object that is covered and absent does not exist.
	Covers   []Coverage
	Releases []Release
	Objects  []*unstructured.Unstructured
	// SecretsRedacted is set when Secret values have been replaced.
	SecretsRedacted bool

	index    map[kube.Key]*unstructured.Unstructured
	coverage map[kube.Key]Coverage
}

// Coverage is an object, or with no Name a whole collection, that a copy tried to read.
type Coverage struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Cause and Message are set if the read failed.
	Cause   api.Cause `json:"cause,omitempty"`
	Message string    `json:"message,omitempty"`
}

func (c Coverage) key() kube.Key {
	return kube.Key{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: c.Namespace, Name: c.Name}
}

// Read opens a snapshot, or the output of `kubectl get --show-managed-fields`.
func Read(path string) (*State, error) {
	text, err := document.ReadFile(path, maxStateSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the state: %w", err)
	}
	if isSnapshot(text) {
		return decodeSnapshot(path, text)
	}
	return decodeDump(path, text)
}

// Find returns the copy of an object, or nil. It tries the cluster scope too, since a manifest's kind may not be known yet.
func (s *State) Find(key kube.Key) *unstructured.Unstructured {
	if s.index == nil {
		s.index = map[kube.Key]*unstructured.Unstructured{}
		for _, object := range s.Objects {
			s.index[kube.KeyOf(object)] = object
		}
	}
	return cmp.Or(s.index[key], s.index[kube.Key{GroupKind: key.GroupKind, Name: key.Name}])
}

// Gap says why the state cannot tell whether an object exists. It is nil if it can.
func (s *State) Gap(key kube.Key) *api.Problem {
	if s.Catalog == nil || s.Find(key) != nil {
		return nil
	}
	if s.coverage == nil {
		s.coverage = map[kube.Key]Coverage{}
		for _, covered := range s.Covers {
			s.coverage[covered.key()] = covered
		}
	}
	collection := kube.Key{GroupKind: key.GroupKind, Namespace: key.Namespace}
	covered := cmp.Or(s.coverage[key], s.coverage[collection])
	namespace := kube.NamespaceKey(key.Namespace)
	switch {
	case covered.Kind != "" && covered.Cause == "":
		return nil
	case key.Namespace != "" && s.Find(namespace) == nil && s.Gap(namespace) == nil:
		return nil // nothing exists in a namespace that does not
	case covered.Kind != "":
		return &api.Problem{Status: api.StatusUnchecked, Cause: covered.Cause, Message: covered.Message}
	}
	return &api.Problem{Status: api.StatusUnchecked, Cause: api.CauseNotInState, Message: "The snapshot does not cover this kind in this namespace. Take it again with these manifests among its paths."}
}

// Needed selects the objects with the given keys, together with their Namespaces and CRDs.
func (s *State) Needed(keys []kube.Key) []*unstructured.Unstructured {
	wanted := map[*unstructured.Unstructured]bool{}
	kinds := map[schema.GroupKind]bool{}
	for _, key := range keys {
		wanted[s.Find(key)], wanted[s.Find(kube.NamespaceKey(key.Namespace))] = true, true
		kinds[key.GroupKind] = true
	}
	return slices.DeleteFunc(slices.Clone(s.Objects), func(object *unstructured.Unstructured) bool {
		definesWanted := kube.KeyOf(object).GroupKind == kube.CRD &&
			slices.ContainsFunc(kube.Defined(object), func(resource kube.Resource) bool { return kinds[resource.GroupKind()] })
		return !wanted[object] && !definesWanted
	})
}

// Copy tells the engine what a sandbox loaded from this state lacks, for the given objects.
func (s *State) Copy(refs []kube.Ref) *preflight.Copy {
	copied := &preflight.Copy{Partial: s.Catalog == nil, SecretsRedacted: s.SecretsRedacted}
	for _, object := range s.Objects {
		if slices.Contains(kube.Autoscalers, kube.KeyOf(object).GroupKind) {
			copied.Autoscalers = append(copied.Autoscalers, object)
		}
	}
	if s.Catalog != nil {
		for _, collection := range s.Catalog.AutoscalersOf(refs) {
			if s.Gap(collection.Key()) != nil {
				copied.UnreadAutoscalers = append(copied.UnreadAutoscalers, collection.Namespace)
			}
		}
	}
	return copied
}
