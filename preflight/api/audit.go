package api

// Audit is how far a cluster is from server-side apply.
type Audit struct {
	Namespaces []AuditedNamespace `json:"namespaces"`
	// Obstacles are the managers that stand in the way, and Stale those that would be left behind.
	// In both, the most common manager comes first.
	Obstacles []AuditedOwner `json:"obstacles,omitempty"`
	Stale     []AuditedOwner `json:"stale,omitempty"`
}

// Readiness says whether a namespace can move to server-side apply.
type Readiness string

// The kinds of readiness.
const (
	ReadinessNeedsDecision Readiness = "needs-decision"
	ReadinessAfterPlan     Readiness = "ready-after-plan"
	// ReadinessUnknown means that not everything could be checked.
	ReadinessUnknown Readiness = "unknown"
	ReadinessReady   Readiness = "ready"
	// ReadinessMoved means that all that is deployed there in a known way is applied server-side,
	// and nothing was found in the way.
	ReadinessMoved Readiness = "moved"
	// ReadinessNoRecord means that nothing there has a record to audit from.
	ReadinessNoRecord Readiness = "no-record"
)

// AuditedNamespace is one namespace, or with an empty Name the cluster scope.
// All of a release's objects count for the release's own namespace.
type AuditedNamespace struct {
	Name      string    `json:"name"`
	Readiness Readiness `json:"readiness"`
	// ClientSide counts the objects that have yet to move, and ServerSide those that have moved.
	// InTheWay counts those with a finding that stops the move.
	ClientSide int `json:"clientSide"`
	ServerSide int `json:"serverSide"`
	InTheWay   int `json:"inTheWay"`
	// MovedWithNoRecord is the part of ServerSide whose next deploy could not be checked.
	MovedWithNoRecord int `json:"movedWithNoRecord,omitempty"`
	// NoRecord counts the other objects that have no record to audit from, and NoRecordByKind does so for each kind.
	NoRecord       int            `json:"noRecord"`
	NoRecordByKind map[string]int `json:"noRecordByKind,omitempty"`
}

// AuditedOwner is one field manager, over all the objects on which it has a finding.
type AuditedOwner struct {
	// Manager is empty for the objects that are refused whoever owns them.
	Manager    string   `json:"manager"`
	Owner      string   `json:"owner,omitempty"`
	Objects    int      `json:"objects"`
	Namespaces []string `json:"namespaces"`
	// Fields are the last names of its disputed fields, the most common first.
	Fields    []string   `json:"fields,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
}
