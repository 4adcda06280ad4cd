package api

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Object is one manifest to check. Only Manifest is required.
type Object struct {
	// Manifest is never modified. It may be nil when Problem is set.
	Manifest *unstructured.Unstructured
	Source   Source
	// Problem settles the object without a request, as for a document that does not parse.
	Problem *Problem
	// Inexact says how the cluster's copy of this object differs from the original, if it does.
	Inexact string
	// Rerendered is a second render of the same source. Fields in which it differs are not drift, and may not be what is deployed.
	Rerendered *unstructured.Unstructured
	// Masked is a render with placeholders for what came from a Secret. Fields in which it differs are never shown or stored.
	Masked *unstructured.Unstructured
	// Encrypted is set when the real values are in a form that only the deployer can read.
	Encrypted bool
}

// Renderer is what produced a manifest.
type Renderer string

// The renderers. A manifest that is written out in a file has none.
const (
	RendererKustomize Renderer = "kustomize"
	RendererHelm      Renderer = "helm"
	RendererJsonnet   Renderer = "jsonnet"
	RendererStdin     Renderer = "stdin"
)

// Source is where an object is written.
type Source struct {
	File string
	// Line is 0 when it is not certain.
	Line     int
	Renderer Renderer
	// Root is the folder of the kustomization or the chart.
	Root string
	// ChartCRD is set for the contents of a chart's crds/ folder.
	ChartCRD bool
	// Fetched is set when it comes from outside the repository. File and Line are then those of the object that asks for it.
	Fetched bool
	// Text is the YAML or JSON document that holds the object. It gives findings their lines and diffs.
	Text string
	// TextLine and TextOffset say where Text starts in File.
	TextLine, TextOffset int
	// Items leads from the top of Text to the object, as indexes into the items of nested Lists.
	Items []int
	// InList is set when Text is one item, cut out of a List. Its first and last line may go on in File.
	InList bool
}

// Problem is why an object is rejected, skipped or unchecked.
type Problem struct {
	Status  Status
	Cause   Cause
	Message string
}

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
	// Values are those that it was given, and Defaults its chart's. They are nil if they were not read, and are never stored.
	Values   map[string]any `json:"-"`
	Defaults map[string]any `json:"-"`
	// HasValues is set when it was given any.
	HasValues bool `json:"hasValues,omitempty"`
}
