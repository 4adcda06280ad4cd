package preflight

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// SchemaVersion is the version of the JSON form. New keys and new enum values do not change it.
const SchemaVersion = 1

// Result is the outcome of a check or a drift scan. In its sentences, backticks mark code.
type Result struct {
	SchemaVersion int     `json:"schemaVersion"`
	Command       Command `json:"command"`
	Verdict       Verdict `json:"verdict"`
	// ValidatedOnly is set when none of the checked objects exists, so no ownership was at stake.
	ValidatedOnly bool `json:"validatedOnly,omitempty"`
	// Remarks qualify the verdict, and belong on its line.
	Remarks []string `json:"remarks,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Targets []Target `json:"targets"`
	// Objects has one entry for each input, in input order.
	Objects []ObjectResult `json:"objects"`
	// History is what a drift scan remembers for the next.
	History *History `json:"history,omitempty"`
}

// AgreedEdits lists the objects that have Edits, once each. Where several targets deploy
// one manifest, all must want the same edits: production may need what staging cedes.
func (r *Result) AgreedEdits() []ObjectResult {
	type place struct {
		file, kind, name string
		line             int
	}
	versions := map[place][]ObjectResult{}
	var order []place
	for _, object := range r.Objects {
		at := place{object.File, object.Kind, object.Name, object.Line}
		if versions[at] = append(versions[at], object); len(versions[at]) == 1 && len(object.Edits) > 0 {
			order = append(order, at)
		}
	}
	var agreed []ObjectResult
	for _, at := range order {
		first := versions[at][0]
		if !slices.ContainsFunc(versions[at], func(other ObjectResult) bool { return !slices.Equal(other.Edits, first.Edits) }) {
			agreed = append(agreed, first)
		}
	}
	return agreed
}

// Command is the question that a result answers.
type Command string

// The commands that give a result.
const (
	CommandCheck Command = "check"
	CommandDrift Command = "drift"
)

// Verdict is the gate's decision.
type Verdict string

// The verdicts.
const (
	VerdictPass       Verdict = "pass"
	VerdictFail       Verdict = "fail"
	VerdictIncomplete Verdict = "incomplete"
)

// Target is one cluster with the deploy that was predicted for it.
type Target struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster,omitempty"`
	// Copied is set for a sandbox that was given state, as against an empty one.
	Copied        bool   `json:"copied,omitempty"`
	ServerVersion string `json:"serverVersion,omitempty"`
	StateTime     string `json:"stateTime,omitempty"`
	// StateAge is StateTime's distance from the check, in words.
	StateAge     string    `json:"stateAge,omitempty"`
	Deployer     string    `json:"deployer,omitempty"`
	FieldManager string    `json:"fieldManager,omitempty"`
	ServerSide   ApplyMode `json:"serverSide,omitempty"`
	Release      string    `json:"release,omitempty"`
	ForcePreview bool      `json:"forcePreview,omitempty"`
	Notes        []string  `json:"notes,omitempty"`
}

// Status is what became of an object.
type Status string

// The statuses.
const (
	StatusCreated    Status = "created"
	StatusConfigured Status = "configured"
	StatusUnchanged  Status = "unchanged"
	StatusConflict   Status = "conflict"
	// StatusRejected means that the file or the server refuses the object for another reason.
	StatusRejected Status = "rejected"
	// StatusSkipped means that the deployer would not apply the object, or that it was left out on purpose.
	StatusSkipped Status = "skipped"
	// StatusUnchecked means that we could not find out.
	StatusUnchecked Status = "unchecked"
	// StatusMissing is drift's word for created.
	StatusMissing Status = "missing"
)

// ObjectResult is everything found about one object.
type ObjectResult struct {
	Target     string `json:"target"`
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	File       string `json:"file,omitempty"`
	Line       int    `json:"line,omitempty"`

	Status  Status `json:"status"`
	Cause   Cause  `json:"cause,omitempty"`
	Message string `json:"message,omitempty"`
	// MessageLine is the line of the field that Message is about.
	MessageLine int `json:"messageLine,omitempty"`
	// Rule is the number, from 1, of the rule that excluded the object.
	Rule int `json:"rule,omitempty"`

	InCluster     bool   `json:"inCluster,omitempty"`
	Inexact       bool   `json:"inexact"`
	InexactReason string `json:"inexactReason,omitempty"`
	// Existing is set when the base has every finding that this object has.
	Existing bool `json:"existing"`
	// Untouched is set when the object is the same in the base. Its existing findings do not fail the gate.
	Untouched bool `json:"untouched,omitempty"`
	// Fails is set when the object is a reason for a verdict other than pass.
	Fails bool `json:"fails,omitempty"`

	Warnings  []string   `json:"warnings,omitempty"`
	Conflicts []Conflict `json:"conflicts,omitempty"`
	Hazards   []Hazard   `json:"hazards,omitempty"`
	Changes   []Change   `json:"changes,omitempty"`
	// Edits make all of the object's proven cedes in File.
	Edits []Edit `json:"edits,omitempty"`
}

// Title gives "Deployment shop/web", or the file for a document that did not parse.
func (o ObjectResult) Title() string {
	if o.Kind == "" {
		return o.File
	}
	key := kube.Key{Namespace: o.Namespace, Name: o.Name}
	key.Kind = o.Kind
	return key.String()
}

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
