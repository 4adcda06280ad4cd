package state

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Census is what an audit knows of a cluster beyond the objects that have a record.
type Census struct {
	// Namespace is empty for the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	// Tallies are by namespace.
	Tallies map[string]Tally `json:"tallies"`
	// Unchecked are the collections and the releases that could not be read. A `*` stands for any name or namespace.
	Unchecked []api.ObjectResult `json:"unchecked,omitempty"`
	LeftOut   []api.Omission     `json:"leftOut,omitempty"`
}

// Tally counts one namespace's objects: those yet to move by their deployer, and those with no record by their kind.
type Tally struct {
	ClientSide map[string]int `json:"clientSide,omitempty"`
	ServerSide int            `json:"serverSide,omitempty"`
	NoRecord   map[string]int `json:"noRecord,omitempty"`
	// MovedWithNoRecord is a part of ServerSide.
	MovedWithNoRecord int `json:"movedWithNoRecord,omitempty"`
}

// LastApplied is the manifest in an object's annotation. It is nil without one, and for one that was copied from another object.
func LastApplied(live *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	if json.Unmarshal([]byte(fields.Or(live.Object, "", "metadata", "annotations", kube.LastApplied)), &manifest.Object) != nil {
		return nil
	}
	isElsewhere := live.GetNamespace() != "" && cmp.Or(manifest.GetNamespace(), live.GetNamespace()) != live.GetNamespace()
	if manifest.GetKind() != live.GetKind() || manifest.GetName() != live.GetName() || isElsewhere {
		return nil
	}
	// A kind may have left a group that is now gone, and is then still this object.
	if group := kube.KeyOf(manifest).Group; group != kube.KeyOf(live).Group && (group == "" || kube.MayBeCustom(group)) {
		return nil
	}
	return manifest
}

func setLastApplied(object, manifest *unstructured.Unstructured) {
	_ = unstructured.SetNestedField(object.Object, fields.JSON(manifest.Object), "metadata", "annotations", kube.LastApplied) // it had that annotation
}

// ScrubRecords is ScrubSettings for an audit, whose last-applied annotations must stay manifests, and whose records must still differ where they did.
func (s *State) ScrubRecords(guard *redact.Guard) {
	applied, numbering := seq.Map(s.Objects, LastApplied), redact.Numbering()
	recorded := seq.Flat(s.Releases, func(release Release) []*unstructured.Unstructured {
		return slices.Concat(release.Manifests, release.Audited)
	})
	for _, stored := range slices.Concat(s.Objects, applied, seq.Unique(recorded, func(each *unstructured.Unstructured) *unstructured.Unstructured { return each })) {
		if stored != nil && kube.KeyOf(stored).GroupKind != kube.Secret {
			redact.ScrubWith(numbering, stored, guard, settings...)
		}
	}
	for index, manifest := range applied {
		if manifest != nil {
			setLastApplied(s.Objects[index], manifest)
		}
	}
}

// redactStored keeps a Secret's record for an audit, without its values.
func (s *State) redactStored(stored *unstructured.Unstructured) *unstructured.Unstructured {
	redacted := withPlaceholders(stored)
	if s.Census != nil && redacted != stored {
		if manifest := LastApplied(stored); manifest != nil {
			setLastApplied(redacted, s.redactRecorded(manifest, stored.GetNamespace()))
		}
	}
	return redacted
}

// otherPlaceholder stands for a recorded value that the live Secret no longer has, so that the two still conflict.
const otherPlaceholder = `{"redacted":true,"differs":true}`

func (s *State) redactRecorded(manifest *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	redacted, live := withPlaceholders(manifest), s.Find(kube.KeyIn(manifest, namespace))
	if s.Census == nil || redacted == manifest || live == nil {
		return redacted
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for key, value := range fields.Or[map[string]any](manifest.Object, nil, "data") {
		if value != fields.Or(live.Object, "", "data", key) { // the server too compares the spelling
			_ = unstructured.SetNestedField(redacted.Object, encode(otherPlaceholder), "data", key) // the section is a map
		}
	}
	for key, value := range fields.Or[map[string]any](manifest.Object, nil, "stringData") {
		if encode(fmt.Sprint(value)) != fields.Or(live.Object, "", "data", key) {
			_ = unstructured.SetNestedField(redacted.Object, otherPlaceholder, "stringData", key)
		}
	}
	for _, section := range []string{"annotations", "labels"} {
		withheld := fields.Or[map[string]any](redacted.Object, nil, "metadata", section)
		for key, value := range fields.Or[map[string]any](manifest.Object, nil, "metadata", section) {
			if withheld[key] == redact.Redacted && value != fields.Or(live.Object, "", "metadata", section, key) {
				withheld[key] = redact.Redacted + "-differs"
			}
		}
	}
	return redacted
}
