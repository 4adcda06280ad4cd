package api

// Effect is what the real deployer will do about a conflict.
type Effect string

// The effects.
const (
	EffectBlocks     Effect = "blocks"
	EffectOverwrites Effect = "overwrites"
	EffectHandled    Effect = "handled"
)

// Decision is the advice on a conflict.
type Decision string

// The decisions.
const (
	DecisionCede   Decision = "cede"
	DecisionForce  Decision = "force"
	DecisionReview Decision = "review"
)

// ValueState says whether the live and proposed values are given.
type ValueState string

// The value states.
const (
	ValueKnown    ValueState = "known"
	ValueRedacted ValueState = "redacted"
	ValueUnknown  ValueState = "unknown"
)

// Values are a field's value now and after the deploy. A nil value is a field that is not set.
type Values struct {
	Live       any        `json:"live,omitempty"`
	Proposed   any        `json:"proposed,omitempty"`
	ValueState ValueState `json:"valueState,omitempty"`
	// ProposedUnknown is set when the field exists only in the owner's API version.
	ProposedUnknown bool `json:"proposedUnknown,omitempty"`
}

// Conflict is one field and one of its other owners.
type Conflict struct {
	// Field is spelled as the server spells it, in the owner's API version.
	Field           string `json:"field"`
	Manager         string `json:"manager"`
	Operation       string `json:"operation"`
	Subresource     string `json:"subresource,omitempty"`
	OwnerAPIVersion string `json:"ownerAPIVersion,omitempty"`
	// Time is the owner's last write to any field of the object.
	Time string `json:"time,omitempty"`
	// Owner is who stands behind Manager, in words, and OwnerClass what sort of writer that is.
	Owner      string `json:"owner,omitempty"`
	OwnerClass string `json:"ownerClass,omitempty"`
	Line       int    `json:"line,omitempty"`
	Values
	// OwnershipOnly is set when the value would stay as it is.
	OwnershipOnly bool `json:"ownershipOnly,omitempty"`

	Effect   Effect   `json:"effect"`
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason"`
	// Evidence lists what was found out about the owner and the value.
	Evidence []string `json:"evidence,omitempty"`
	// Fix is Steps as plain text.
	Fix   string `json:"fix,omitempty"`
	Steps []Step `json:"steps,omitempty"`
	// Proven is set when a dry run of the advice had the promised outcome.
	Proven bool `json:"proven"`
	// Rule is the number, from 1, of the rule that decided, and ApprovedUntil the expiry of a force rule.
	Rule          int    `json:"rule,omitempty"`
	ApprovedUntil string `json:"approvedUntil,omitempty"`
	// SuggestedRule records the advice, ready for the config file.
	SuggestedRule string `json:"suggestedRule,omitempty"`
	// AcceptedBy is the number, from 1, of the accept rule that lets it pass.
	AcceptedBy int  `json:"acceptedBy,omitempty"`
	Existing   bool `json:"existing"`
}

// Step is one thing to do, perhaps with text to paste.
type Step struct {
	Text string `json:"text"`
	// Language is diff, sh, yaml or nix.
	Language string `json:"language,omitempty"`
	Code     string `json:"code,omitempty"`
	// When is set if the step is part of the plan. Any other is an alternative to it.
	When  When  `json:"when,omitempty"`
	Trial Trial `json:"trial,omitempty"`
}

// Edit deletes a run of bytes from a file's text, counted in UTF-8 after any byte order mark.
type Edit struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// HazardCode names a kind of harm that raises no conflict.
type HazardCode string

// The hazards. docs/findings.md explains each.
const (
	HazardAutoscaled      HazardCode = "autoscaled"
	HazardReset           HazardCode = "reset"
	HazardMayReset        HazardCode = "may-reset"
	HazardSilentOverwrite HazardCode = "silent-overwrite"
	HazardLingers         HazardCode = "lingers"
	HazardCollateral      HazardCode = "collateral"
	HazardOrder           HazardCode = "order"
	HazardDuplicate       HazardCode = "duplicate"
	HazardCeded           HazardCode = "ceded"
	HazardPruned          HazardCode = "pruned"
	HazardFight           HazardCode = "fight"
	HazardNeedlessForce   HazardCode = "needless-force"
	HazardDataLoss        HazardCode = "data-loss"
	HazardInUse           HazardCode = "in-use"
	HazardShared          HazardCode = "shared"
	HazardWiped           HazardCode = "wiped"
	HazardRecreated       HazardCode = "recreated"
	HazardStaleOwner      HazardCode = "stale-owner"
	HazardIgnoredField    HazardCode = "ignored-field"
)

// HarmCodes are the hazards that lose data, a value or running Pods, or that stop the deploy.
var HarmCodes = []HazardCode{
	HazardReset, HazardSilentOverwrite, HazardCollateral, HazardOrder, HazardPruned, HazardFight,
	HazardDataLoss, HazardInUse, HazardShared, HazardWiped, HazardRecreated,
}

// AdviceCodes are the other hazards, with which the deploy itself loses nothing.
var AdviceCodes = []HazardCode{
	HazardAutoscaled, HazardMayReset, HazardLingers, HazardDuplicate, HazardCeded, HazardNeedlessForce,
	HazardStaleOwner, HazardIgnoredField,
}

// Hazard is harm, or a risk of it, that raises no conflict.
type Hazard struct {
	Code    HazardCode `json:"code"`
	Field   string     `json:"field,omitempty"`
	Line    int        `json:"line,omitempty"`
	Message string     `json:"message"`
	Steps   []Step     `json:"steps,omitempty"`
	// With is the other unit of a HazardShared, where its deployer has a name for it.
	With *Unit `json:"with,omitempty"`
	// Manager and Owner are those of a HazardStaleOwner.
	Manager  string `json:"manager,omitempty"`
	Owner    string `json:"owner,omitempty"`
	Existing bool   `json:"existing"`
	// AcceptedBy is the number, from 1, of the accept rule that lets it pass.
	AcceptedBy int  `json:"acceptedBy,omitempty"`
	Fails      bool `json:"fails,omitempty"`
}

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
