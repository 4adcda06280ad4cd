package model

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ApplySettings are a deployer's standing settings.
type ApplySettings struct {
	ServerSide api.ApplyMode
	// Force is a force on every deploy. Unlike Options.ForceConflicts, it excuses nothing.
	Force bool
}

// Release is a Helm release. An empty Name is taken from the live objects.
type Release struct {
	Name          string
	TakeOwnership bool
	// Arguments are repeated in the suggested upgrade command.
	Arguments []string
	// Record is nil when it could not be read. The live objects then stand in for it.
	Record *ReleaseRecord
}

// ReleaseRecord is what Helm stored about a release's last revision.
type ReleaseRecord struct {
	// Revision is 0 for a release that does not exist.
	Revision   int                          `json:"revision"`
	ClientSide bool                         `json:"clientSide,omitempty"`
	Manifests  []*unstructured.Unstructured `json:"manifests,omitempty"`
	// TargetNamespace is the release's own, where the record is kept in another.
	TargetNamespace string `json:"targetNamespace,omitempty"`
	// MoveFailed is set when the last revision is server-side and failed, and the deployed one is still client-side.
	MoveFailed bool `json:"moveFailed,omitempty"`
	// LastFailed is set when the last revision failed, and the Manifests are those of an earlier one.
	LastFailed bool `json:"lastFailed,omitempty"`
	// Latest has the last revision's own Manifests, Hooks and Values, if they are known.
	Latest *ReleaseRecord `json:"-"`
	// Hooks are no part of the Manifests, and are never stored.
	Hooks []*unstructured.Unstructured `json:"-"`
	// Unfinished is the last revision's status while Helm refuses to go on from it, such as pending-upgrade.
	Unfinished string `json:"unfinished,omitempty"`
	// Values are those that the release was given, and Defaults are its chart's.
	// Both are nil if they were not read, and are never stored.
	Values   map[string]any `json:"-"`
	Defaults map[string]any `json:"-"`
	// HasValues is set when it was given any.
	HasValues bool `json:"hasValues,omitempty"`
	// ReadsSecret is set when its chart looks a Secret up. In a snapshot, it stands for any secret input.
	ReadsSecret bool `json:"readsSecret,omitempty"`
	// PlainNames are those of its objects' names that its chart spells with no value that it was given.
	PlainNames []string `json:"plainNames,omitempty"`
	// Words are those of its chart, and of its values that are no credentials. In an audit, which has no render, they
	// say which of its texts are public. They are nil unless its chart looks a Secret up or it was given a credential.
	Words redact.Words `json:"-"`
}
