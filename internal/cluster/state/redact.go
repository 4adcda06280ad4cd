package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Redact takes out what went into the objects from a Secret. If that is a name, it takes out every object that may be the one.
func (s *State) Redact(rendered []model.Object, namespace string, guard *redact.Guard) {
	for _, object := range rendered {
		if object.Manifest == nil && object.Problem.Cause == api.CauseValueUnknown {
			isNamed := func(stored *unstructured.Unstructured) bool { return guard.Holds(stored.GetName()) }
			s.Objects = slices.DeleteFunc(s.Objects, isNamed)
			for index := range s.Releases {
				s.Releases[index].Manifests = slices.DeleteFunc(s.Releases[index].Manifests, isNamed)
			}
		}
		if object.Masked == nil || kube.KeyOf(object.Manifest).GroupKind == kube.Secret {
			continue
		}
		key := kube.KeyIn(object.Manifest, namespace)
		recorded := seq.Flat(s.Releases, func(release Release) []*unstructured.Unstructured { return release.Manifests })
		for _, stored := range slices.Concat(s.Objects, recorded) {
			if kube.KeyIn(stored, key.Namespace) == key {
				redact.Redact(stored, object.Manifest, object.Masked)
				unstructured.RemoveNestedField(stored.Object, "metadata", "annotations", kube.LastApplied)
			}
		}
	}
}

// ScrubSettings takes each value of a Secret that was read out of the places where a workload gets its settings, whoever put it there.
func (s *State) ScrubSettings(guard *redact.Guard) {
	recorded := seq.Flat(s.Releases, func(release Release) []*unstructured.Unstructured { return release.Manifests })
	for _, stored := range slices.Concat(s.Objects, recorded) {
		if kube.KeyOf(stored).GroupKind != kube.Secret {
			redact.Scrub(stored, guard, settings...)
		}
	}
}

var settings = []string{"data", "value", "args", "command", "annotations"}

// Withdraw takes an object out so that a check finds it unknown, and not absent. If even its name is secret, that goes for all of its kind that are absent there.
func (s *State) Withdraw(key kube.Key, nameIsSecret bool) {
	s.Objects = slices.DeleteFunc(s.Objects, func(stored *unstructured.Unstructured) bool { return kube.KeyOf(stored) == key })
	problem := message.KeptOutOfSnapshot.Problem()
	gap := Coverage{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Stored: message.Store(problem)}
	if nameIsSecret {
		gap.Name = ""
	}
	s.Covers = append(slices.DeleteFunc(s.Covers, func(covered Coverage) bool { return covered.key() == key || covered.key() == gap.key() }), gap)
	delete(s.index, key)
	s.coverage[gap.key()] = gap
}
