package redact

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Provenance is what a snapshot knows of how a live object came to be.
type Provenance struct {
	// Manifest and Masked are as in an Origin. Manifest is nil for an object that no render has.
	Manifest, Masked *unstructured.Unstructured
	// InRepository is set when the Manifest is made from the repository's own files, and from no flag or pipe.
	InRepository bool
	// HasSecretInput is set when a unit that has or had a secret input deployed the object, or one of its owners.
	HasSecretInput bool
	// Words is as in an Origin.
	Words Words
	// IsDeclaration is set for a unit's own object, such as a Kustomization, whose status is about that unit.
	// DeclaresSecretInput is set when that unit has or had a secret input.
	IsDeclaration, DeclaresSecretInput bool
}

// Store makes the form in which a snapshot may keep an object. It has the rules of Sensitive, and puts a stand-in where
// that hides. Since a server must still take the object, it keeps what the object's type fixes.
type Store struct {
	guard *Guard
	// isMark is true of the labels and annotations by which deployers track an object.
	isMark func(fields.Path) bool
	// texts are the keys and the values of the run's plain renders, and words their words.
	texts sets.Set[string]
	words Words
	// hiddenNames are those of the objects that the snapshot leaves out. Other objects refer to them.
	hiddenNames sets.Set[string]
	numbers     map[string]int
}

// NewStore is for one snapshot. The guard must know the run's Secrets by the time an object is passed.
func NewStore(guard *Guard, isMark func(fields.Path) bool) *Store {
	return &Store{
		guard: guard, isMark: isMark, texts: sets.New[string](), words: Words{},
		hiddenNames: sets.New[string](), numbers: map[string]int{},
	}
}

// LearnPlain learns public texts: a render with placeholders, a name, or a CRD's schema.
func (s *Store) LearnPlain(value any) {
	if manifest, isObject := value.(map[string]any); isObject && manifest["kind"] == kube.Secret.Kind {
		for _, section := range secretSections {
			for key := range fields.Or[map[string]any](manifest, nil, section) {
				s.LearnPlain(key)
			}
		}
		value = []any{manifest["metadata"], manifest["type"], kube.Secret.Kind}
	}
	for text := range atomsOf(value) {
		if !s.texts.Has(text) {
			s.texts.Insert(text)
			s.words.Add(wordPart.FindAllString(text, -1)...)
		}
	}
}

// HidesName reports whether an object's name or namespace may have a Secret's value in it.
// If so, any text that has the name gets a stand-in from then on.
func (s *Store) HidesName(key kube.Key, from Provenance) bool {
	if from.Manifest != nil {
		return false
	}
	hides := func(name string, recognizes func(any) bool) bool {
		switch {
		case from.Words != nil && !from.Words.Explain(name):
		case from.Words != nil, s.words.Explain(name):
			return s.hiddenNames.Has(name)
		case !from.HasSecretInput && !recognizes(name) && !s.hasHiddenName(name):
			return false
		}
		s.hiddenNames.Insert(name)
		return true
	}
	// A short value such as `admin` is a word in the names of many of a cluster's own objects.
	if key.Namespace == "" || key.Name == rootCertificate {
		return hides(key.Name, s.guard.HoldsLongSecret)
	}
	return hides(key.Name, s.guard.HoldsAnySecret) || hides(key.Namespace, s.guard.HoldsLongSecret)
}

// rootCertificate is the ConfigMap that Kubernetes puts in every namespace.
const rootCertificate = "kube-root-ca.crt"

func (s *Store) hasHiddenName(text string) bool {
	for name := range s.hiddenNames {
		if hasWord(text, name) {
			return true
		}
	}
	return false
}

// Object is the one way for an object, a recorded manifest or an outline into a snapshot. It gives a copy.
// hasStandIns is set if it has replaced anything that a deploy can meet, other than a Secret's values.
func (s *Store) Object(object *unstructured.Unstructured, from Provenance) (
	stored *unstructured.Unstructured, hasStandIns bool,
) {
	pass := newPass(s, object.GroupVersionKind(), from)
	return &unstructured.Unstructured{Object: pass.object(object.Object)}, pass.replaced > 0
}

func (s *Store) standIn(text string) string {
	if s.numbers[text] == 0 {
		s.numbers[text] = len(s.numbers) + 1
	}
	return StandIn + strconv.Itoa(s.numbers[text])
}
