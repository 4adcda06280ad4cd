package api

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// ApplyMode is the value of Helm's --server-side.
type ApplyMode string

// The apply modes. The empty mode is ApplyAuto.
const (
	ApplyAuto       ApplyMode = "auto"
	ApplyServerSide ApplyMode = "true"
	ApplyClientSide ApplyMode = "false"
)

// ApplySettings are a deployer's standing settings.
type ApplySettings struct {
	ServerSide ApplyMode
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
}
