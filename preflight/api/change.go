package api

// ChangeType is a way in which the cluster differs from the manifests.
type ChangeType string

// The types of change. All but ChangePending are drift.
const (
	ChangeMissing ChangeType = "missing"
	ChangeChanged ChangeType = "changed"
	ChangeRemoved ChangeType = "removed"
	ChangeAdded   ChangeType = "added"
	// ChangePending is merged but not yet deployed.
	ChangePending ChangeType = "pending"
)

// NextDeploy is what the next deploy will do about a change.
type NextDeploy string

// What the next deploy can do.
const (
	DeployFails   NextDeploy = "fails"
	DeployReverts NextDeploy = "reverts"
	DeployKeeps   NextDeploy = "keeps"
	DeployApplies NextDeploy = "applies"
)

// Trend places a change among earlier scans.
type Trend string

// The trends.
const (
	TrendNew       Trend = "new"
	TrendOngoing   Trend = "ongoing"
	TrendRecurring Trend = "recurring"
	TrendResolved  Trend = "resolved"
)

// Change is one finding of a drift scan.
type Change struct {
	Type  ChangeType `json:"type"`
	Field string     `json:"field,omitempty"`
	Line  int        `json:"line,omitempty"`
	Values
	Manager    string     `json:"manager,omitempty"`
	Owner      string     `json:"owner,omitempty"`
	Time       string     `json:"time,omitempty"`
	NextDeploy NextDeploy `json:"nextDeploy"`
	// Uncertain is set when the cluster cannot show whether the field was deleted or is new in Git.
	Uncertain bool  `json:"uncertain,omitempty"`
	Trend     Trend `json:"trend,omitempty"`
	// Since is the date of the first scan in the current unbroken run.
	Since string `json:"since,omitempty"`
}

// History is the findings of recent drift scans.
type History struct {
	Findings []PastFinding `json:"findings,omitempty"`
}

// PastFinding is one field or object that has drifted.
type PastFinding struct {
	Target string `json:"target"`
	Object string `json:"object"`
	Field  string `json:"field,omitempty"`
	Since  string `json:"since"`
	// ScansAgo is 0 while the finding stands, and counts the scans after that.
	ScansAgo int `json:"scansAgo"`
	// Trend is TrendResolved in the first scan without it, and empty after that.
	Trend Trend `json:"trend,omitempty"`
}
