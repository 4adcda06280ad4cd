package api

// FieldDiff is one value that the deploy changes. A nil value is one that is not set, or that is hidden.
type FieldDiff struct {
	Field  string   `json:"field"`
	Type   DiffType `json:"type"`
	Before any      `json:"before"`
	After  any      `json:"after"`
	Hidden bool     `json:"hidden"`
	// Noise is set on a change that a reviewer can pass over, and NoiseClass says why.
	Noise      bool       `json:"noise"`
	NoiseClass NoiseClass `json:"noiseClass,omitempty"`
	// Earlier is set when the base has the value too: it was merged earlier, or someone has changed the cluster.
	Earlier bool `json:"earlier,omitempty"`
	// Line is where the object's File states the value, if it does.
	Line int `json:"line,omitempty"`
}

// DiffType is what the deploy does to a value.
type DiffType string

// The types.
const (
	DiffAdded   DiffType = "added"
	DiffChanged DiffType = "changed"
	DiffRemoved DiffType = "removed"
	// DiffReordered is for a list whose items change places. The values are the items' keys.
	DiffReordered DiffType = "reordered"
)

// NoiseClass names a kind of change that is counted and folded.
type NoiseClass string

// The classes. docs/changes.md explains each.
const (
	NoiseVersionLabel NoiseClass = "version-label"
	NoiseChecksum     NoiseClass = "checksum"
	NoiseDescription  NoiseClass = "crd-description"
	NoiseDefault      NoiseClass = "default"
	NoiseRule         NoiseClass = "rule"
)

// Image is a container image that the deploy changes. Before is empty for a new container, and After for a removed one.
type Image struct {
	Target    string `json:"target"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Container is empty for the image of a custom resource that has no list of containers.
	Container string `json:"container"`
	Before    string `json:"before"`
	After     string `json:"after"`
	// Major is set when the major version differs.
	Major   bool `json:"major,omitempty"`
	Earlier bool `json:"earlier,omitempty"`
}

// Title gives "Deployment shop/web".
func (i Image) Title() string {
	return ObjectResult{Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}.Title()
}

// Chart is a Helm chart whose version the change alters.
type Chart struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Major is set when the major version differs.
	Major bool `json:"major,omitempty"`
}

// Restart is what an object's change does to the running Pods of one workload, which may be that object itself.
type Restart struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Restarts is false when the workload's template or configuration changes, and its Pods keep running.
	Restarts bool   `json:"restarts"`
	Reason   string `json:"reason"`
	Earlier  bool   `json:"earlier,omitempty"`
}

// Title gives "Deployment shop/web".
func (r Restart) Title() string {
	return ObjectResult{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.Title()
}

// Mark is a change that a reviewer must not miss. It never fails the check.
type Mark struct {
	Code    MarkCode `json:"code"`
	Message string   `json:"message"`
}

// MarkCode names a kind of mark.
type MarkCode string

// The marks. docs/changes.md explains each.
const (
	MarkMajorVersion  MarkCode = "major-version"
	MarkScaleToZero   MarkCode = "scale-to-zero"
	MarkPrivilege     MarkCode = "privilege"
	MarkHostAccess    MarkCode = "host-access"
	MarkWiderRBAC     MarkCode = "wider-rbac"
	MarkNetworkPolicy MarkCode = "network-policy"
)

// Position is a place in a file. Line is 0 if it is not known.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// Effects are what the deploy does to an object. Only a check with a cluster, a state or a base has them.
type Effects struct {
	Diff []FieldDiff `json:"diff,omitempty"`
	// AsText is set when the Diff compares the base's manifest with the change's, and no server's answers.
	AsText bool `json:"asText,omitempty"`
	// Body is the manifest of a new object, with what is hidden replaced.
	Body map[string]any `json:"body,omitempty"`
	// Earlier is set on a new object that the base has exactly as it is.
	Earlier bool `json:"earlier,omitempty"`
	// Hook is set on an object that the deployer makes anew in each deploy.
	Hook bool `json:"hook,omitempty"`
	// Replaces names the generated ConfigMap or Secret whose place a new one takes. The Diff compares the two.
	Replaces string `json:"replaces,omitempty"`
	// Rollout is set on a workload whose Pods restart.
	Rollout  bool      `json:"rollout,omitempty"`
	Restarts []Restart `json:"restarts,omitempty"`
	Marks    []Mark    `json:"marks,omitempty"`
}
