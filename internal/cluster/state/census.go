package state

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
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

// LastApplied is the manifest in an object's last-applied annotation.
// It is nil without one, and for an annotation that was copied from another object.
func LastApplied(live *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	annotation := fields.Or(live.Object, "", "metadata", "annotations", kube.LastApplied)
	if json.Unmarshal([]byte(annotation), &manifest.Object) != nil {
		return nil
	}
	namespace := live.GetNamespace()
	isElsewhere := namespace != "" && cmp.Or(manifest.GetNamespace(), namespace) != namespace
	if manifest.GetKind() != live.GetKind() || manifest.GetName() != live.GetName() || isElsewhere {
		return nil
	}
	// The annotation may name a built-in group that the kind has since left, as a Deployment has left extensions.
	group := kube.KeyOf(manifest).Group
	if group != kube.KeyOf(live).Group && (group == "" || kube.MayBeCustom(group)) {
		return nil
	}
	return manifest
}

// withRecord gives a Secret its last-applied annotation back, without the values, since an audit applies that.
func (r *redaction) withRecord(
	stored, live *unstructured.Unstructured, from redact.Provenance,
) *unstructured.Unstructured {
	key := kube.KeyOf(live)
	if r.Census == nil || key.GroupKind != kube.Secret {
		return stored
	}
	if manifest := LastApplied(live); manifest != nil {
		record, _ := r.store.Object(manifest, from)
		annotations := stored.GetAnnotations()
		annotations[kube.LastApplied] = fields.JSON(r.withDifferences(record, manifest, key).Object)
		stored.SetAnnotations(annotations)
	}
	return stored
}

// otherPlaceholder stands for a recorded value that the live Secret no longer has, so that the two still conflict.
const otherPlaceholder = `{"redacted":true,"differs":true}`

// withDifferences marks, in the stored form of a Secret's recorded manifest, the values that the live Secret lacks.
func (r *redaction) withDifferences(
	redacted, manifest *unstructured.Unstructured, key kube.Key,
) *unstructured.Unstructured {
	live := r.Find(key)
	if r.Census == nil || key.GroupKind != kube.Secret || live == nil {
		return redacted
	}
	mark := func(section, key, placeholder string) {
		// A key that has a stand-in must not come back.
		if values := fields.Or[map[string]any](redacted.Object, nil, section); values[key] != nil {
			values[key] = placeholder
		}
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for key, value := range fields.Or[map[string]any](manifest.Object, nil, "data") {
		if value != fields.Or(live.Object, "", "data", key) { // the server too compares the spelling
			mark("data", key, encode(otherPlaceholder))
		}
	}
	for key, value := range fields.Or[map[string]any](manifest.Object, nil, "stringData") {
		if encode(fmt.Sprint(value)) != fields.Or(live.Object, "", "data", key) {
			mark("stringData", key, otherPlaceholder)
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
