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
	Existing      bool   `json:"existing"`
}

// Step is one thing to do, perhaps with text to paste.
type Step struct {
	Text string `json:"text"`
	// Language is diff, sh, yaml or nix.
	Language string `json:"language,omitempty"`
	Code     string `json:"code,omitempty"`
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
	HazardSilentOverwrite HazardCode = "silent-overwrite"
	HazardLingers         HazardCode = "lingers"
	HazardCollateral      HazardCode = "collateral"
	HazardDuplicate       HazardCode = "duplicate"
	HazardCeded           HazardCode = "ceded"
	HazardPruned          HazardCode = "pruned"
	HazardFight           HazardCode = "fight"
	HazardNeedlessForce   HazardCode = "needless-force"
)

// Hazard is harm that raises no conflict.
type Hazard struct {
	Code     HazardCode `json:"code"`
	Field    string     `json:"field,omitempty"`
	Line     int        `json:"line,omitempty"`
	Message  string     `json:"message"`
	Steps    []Step     `json:"steps,omitempty"`
	Existing bool       `json:"existing"`
}
