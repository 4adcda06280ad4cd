// Package state holds copies of a cluster: a mirror's, a snapshot, or a kubectl dump.
package state

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxStateSize allows for some 50,000 objects with their managedFields.
const maxStateSize = 256 << 20

// State is a copy of part of a cluster.
// While a copy is being taken, only what goes by a key may be asked of it: Find, Knows and Gap.
type State struct {
	// Time and Catalog are unset for a kubectl dump, which records neither, nor what it covers.
	Time    time.Time
	Catalog *kube.Catalog
	// Context is the kubeconfig's name for the cluster that a snapshot is of.
	Context string
	// Covers says what was read. An object that is covered and absent does not exist.
	Covers   []Coverage
	Releases []Release
	Objects  []*unstructured.Unstructured
	// StandIns are the Objects in which a snapshot has replaced a value or a key.
	StandIns []kube.Key
	// PartialReleases are those of which a snapshot leaves a manifest out. They are not written.
	PartialReleases []Release
	// Outlines are what deletions depend on beyond the Objects. They are nil unless it is a snapshot that has them.
	Outlines []outline.Answer
	// Witnesses are the objects that write to the Objects. Only a snapshot has them.
	Witnesses []witness.Witness
	// Rules is nil in a dump, and in a snapshot from a release that saved none.
	Rules *Rules
	// Census is set in a snapshot for an audit.
	Census *Census
	// SecretsRedacted is set when Secret values have been replaced.
	SecretsRedacted bool

	// lock is for the reads of a copy, which run side by side, and beside the lookups of a deploy.
	lock     sync.RWMutex
	index    map[kube.Key]*unstructured.Unstructured
	coverage map[kube.Key]Coverage
	outlined map[kube.Key]outline.Answer
	// asked are the objects and the collections that the copy has set out to read.
	asked []kube.Ref
	// writers are the objects that the Witnesses name.
	writers map[kube.Key]*unstructured.Unstructured
}

// Coverage is an object, or with no Name a whole collection, that a copy tried to read.
type Coverage struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Stored has a Cause if the read failed.
	message.Stored
}

func (c Coverage) key() kube.Key {
	return kube.Key{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: c.Namespace, Name: c.Name}
}

// New is an empty state, taken now. With a nil catalog it says nothing of what it covers.
func New(catalog *kube.Catalog) *State {
	return (&State{Time: time.Now().UTC().Truncate(time.Second), Catalog: catalog}).indexed()
}

func (s *State) indexed() *State {
	s.index, s.coverage = map[kube.Key]*unstructured.Unstructured{}, map[kube.Key]Coverage{}
	for _, object := range s.Objects {
		s.index[kube.KeyOf(object)] = object
	}
	for _, covered := range s.Covers {
		s.coverage[covered.key()] = covered
	}
	s.outlined = map[kube.Key]outline.Answer{}
	for _, answer := range s.Outlines {
		s.outlined[answer.Of] = answer
	}
	return s
}

// Put adds objects to a state that nothing else is using. Each takes the place of any that has its key.
func (s *State) Put(objects ...*unstructured.Unstructured) {
	s.Objects = seq.Unique(slices.Concat(objects, s.Objects), kube.KeyOf)
	s.indexed()
}

// Read opens a snapshot, or the output of `kubectl get --show-managed-fields`. A maxAge of 0 allows any age.
func Read(path string, maxAge time.Duration) (*State, error) {
	text, err := yamledit.ReadFile(path, maxStateSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the state: %w", err)
	}
	decode := decodeDump
	if snapshotMark.MatchString(text) {
		decode = decodeSnapshot
	}
	switch saved, err := decode(path, text); {
	case err != nil:
		return nil, err
	case maxAge != 0 && saved.Time.IsZero():
		return nil, fmt.Errorf("%s is a kubectl dump, which records no time, so --max-state-age cannot hold; "+
			"use `ssa-preflight snapshot`", path)
	case maxAge != 0 && time.Since(saved.Time) > maxAge:
		age := duration.HumanDuration(time.Since(saved.Time))
		return nil, fmt.Errorf("the snapshot %s is %s old, more than --max-state-age allows; take a new one", path, age)
	default:
		return saved.indexed(), nil
	}
}

// Find returns the copy of an object, or nil.
// It tries the cluster scope too, since a manifest's kind may not be known yet.
func (s *State) Find(key kube.Key) *unstructured.Unstructured {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return cmp.Or(s.index[key], s.index[kube.Key{GroupKind: key.GroupKind, Name: key.Name}])
}

// Knows reports whether the state has the object, or shows that it does not exist.
func (s *State) Knows(key kube.Key) bool {
	return s.Find(key) != nil || (s.Catalog != nil && s.Gap(key) == nil)
}

// Gap says why the state cannot tell whether an object exists. It is nil if it can.
func (s *State) Gap(key kube.Key) *message.Problem {
	if s.Catalog == nil || s.Find(key) != nil {
		return nil
	}
	s.lock.RLock()
	covered := cmp.Or(s.coverage[key], s.coverage[key.Collection()])
	s.lock.RUnlock()
	namespace := kube.NamespaceKey(key.Namespace)
	switch {
	case covered.Kind != "" && covered.Cause == "":
		return nil
	case key.Namespace != "" && s.Find(namespace) == nil && s.Gap(namespace) == nil:
		return nil // nothing exists in a namespace that does not
	case covered.Kind != "":
		return covered.Problem()
	}
	return message.NotInSnapshot.Problem()
}

// Needed selects the objects with the given keys, together with their Namespaces and CRDs.
func (s *State) Needed(keys []kube.Key) (needed []*unstructured.Unstructured) {
	kinds := map[schema.GroupKind]bool{}
	for _, key := range keys {
		needed = append(needed, s.Find(key), s.Find(kube.NamespaceKey(key.Namespace)))
		kinds[key.GroupKind] = true
	}
	for key, object := range s.index {
		if key.GroupKind == kube.CRD && kube.DefinesAny(object, kinds) {
			needed = append(needed, object)
		}
	}
	return slices.DeleteFunc(needed, func(object *unstructured.Unstructured) bool { return object == nil })
}

// Autoscalers lists those that the state has.
func (s *State) Autoscalers() []*unstructured.Unstructured {
	return seq.Where(s.Objects, func(object *unstructured.Unstructured) bool {
		return slices.Contains(kube.Autoscalers, kube.KeyOf(object).GroupKind)
	})
}

// UnreadAutoscalers names the objects' namespaces in which the autoscalers could not be read.
func (s *State) UnreadAutoscalers(refs []kube.Ref) []string {
	collections := cmp.Or(s.Catalog, &kube.Catalog{}).AutoscalersOf(refs)
	return seq.Pick(collections, func(each kube.Ref) (string, bool) { return each.Namespace, s.Gap(each.Key()) != nil })
}

// HasStandIns reports whether a snapshot has replaced a value or a key of the object.
func (s *State) HasStandIns(key kube.Key) bool {
	stored := s.Find(key)
	return stored != nil && slices.Contains(s.StandIns, kube.KeyOf(stored))
}

// HasWithheld reports whether a snapshot has left out an object of the collection.
func (s *State) HasWithheld(collection kube.Key) bool {
	return slices.ContainsFunc(s.Covers, func(covered Coverage) bool {
		return covered.key().Collection() == collection && covered.Cause == api.CauseNotInState
	})
}
