// Package api holds what goes into a check and what comes out of it. Package preflight has an alias for each name.
package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// SchemaVersion is the version of the JSON form. New keys and new enum values do not change it.
const SchemaVersion = 1

// Result is the outcome of a check, a drift scan, an audit or a look at owners. In its sentences, backticks mark code.
type Result struct {
	SchemaVersion int     `json:"schemaVersion"`
	Command       Command `json:"command"`
	Verdict       Verdict `json:"verdict"`
	// ValidatedOnly is set when none of the checked objects exists, so no ownership was at stake.
	ValidatedOnly bool `json:"validatedOnly,omitempty"`
	// SafeValues is set when it has only the values that `--show-values safe` shows.
	SafeValues bool `json:"safeValues,omitempty"`
	// Remarks qualify the verdict, and belong on its line.
	Remarks []string `json:"remarks,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Targets []Target `json:"targets"`
	// Objects has one entry for each input, in input order.
	Objects []ObjectResult `json:"objects"`
	// Images are the container images that the deploy changes.
	Images []Image `json:"images,omitempty"`
	// Deletions are the objects that leave their units. In a drift scan, they are those that Git no longer has.
	Deletions []Deletion `json:"deletions,omitempty"`
	// LeftOut is what the paths hold, or the deploy does, that no entry of Objects covers.
	LeftOut []Omission `json:"leftOut,omitempty"`
	// Plan has the steps of all the findings, in order, with like ones joined.
	Plan []PlanStep `json:"plan,omitempty"`
	// SuggestedRules are the narrowest accept rules with which the verdict would be a pass, ready for the config file.
	SuggestedRules []string `json:"suggestedRules,omitempty"`
	// History is what a drift scan remembers for the next.
	History *History `json:"history,omitempty"`
	// Share is set when --unit has narrowed the run.
	Share *Share `json:"share,omitempty"`
	// Audit sums up an audit.
	Audit *Audit `json:"audit,omitempty"`
	// Ownership is what `owners` found. Fights is nil unless it watched.
	Ownership *Ownership `json:"ownership,omitempty"`
	Fights    []Fight    `json:"fights,omitzero"`
}

// AgreedEdits lists the objects that have Edits, once each. Where several targets deploy
// one manifest, all must want the same edits: production may need what staging cedes.
func (r *Result) AgreedEdits() []ObjectResult {
	place := func(o ObjectResult) string { return fmt.Sprintf("%q %d %s %q", o.File, o.Line, o.Kind, o.Name) }
	agreed := seq.Pick(seq.Group(r.Objects, place), func(versions []ObjectResult) (ObjectResult, bool) {
		differs := func(other ObjectResult) bool {
			return len(other.SharedWith) > 0 || !slices.Equal(other.Edits, versions[0].Edits)
		}
		return versions[0], len(versions[0].Edits) > 0 && !slices.ContainsFunc(versions, differs)
	})
	return seq.Unique(agreed, func(o ObjectResult) string { return fmt.Sprint(o.File, o.Edits) })
}

// AllRewrites lists the objects' Rewrites, once each.
func (r *Result) AllRewrites() []Rewrite {
	all := seq.Flat(r.Objects, func(o ObjectResult) []Rewrite { return o.Rewrites })
	return seq.Unique(all, func(each Rewrite) Rewrite { return each })
}

// Command is the question that a result answers.
type Command string

// The commands that give a result.
const (
	CommandCheck  Command = "check"
	CommandDrift  Command = "drift"
	CommandAudit  Command = "audit"
	CommandOwners Command = "owners"
)

// Verdict is the gate's decision.
type Verdict string

// The verdicts.
const (
	VerdictPass       Verdict = "pass"
	VerdictFail       Verdict = "fail"
	VerdictIncomplete Verdict = "incomplete"
)

// DefaultTarget is the name of a target that the config file does not name.
const DefaultTarget = "default"

// Target is one cluster with the deploy that was predicted for it.
type Target struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster,omitempty"`
	// Copied is set for a sandbox that was given state, as against an empty one.
	Copied bool `json:"copied,omitempty"`
	// FromBase is set for an empty sandbox to which the base was deployed first.
	FromBase bool `json:"fromBase,omitempty"`
	// ServerVersion is that of the server that answered, which may be a sandbox.
	ServerVersion string `json:"serverVersion,omitempty"`
	// ClusterVersion is that of the copied cluster, if known.
	ClusterVersion string `json:"clusterVersion,omitempty"`
	// Context is what the plan's commands call the cluster. Without one, they use the current context.
	Context   string `json:"context,omitempty"`
	StateTime string `json:"stateTime,omitempty"`
	// StateAge is StateTime's distance from the check, in words.
	StateAge     string    `json:"stateAge,omitempty"`
	Deployer     string    `json:"deployer,omitempty"`
	FieldManager string    `json:"fieldManager,omitempty"`
	ServerSide   ApplyMode `json:"serverSide,omitempty"`
	Release      string    `json:"release,omitempty"`
	ForcePreview bool      `json:"forcePreview,omitempty"`
	// ContinuesOnError is set when the deployer applies the other objects although one fails.
	ContinuesOnError bool     `json:"continuesOnError,omitempty"`
	Notes            []string `json:"notes,omitempty"`
	// Charts are the unit's chart and its subcharts, where the change alters their versions.
	Charts []Chart `json:"charts,omitempty"`
	// Root is set for followed units, to the name that all the units reached from one starting point share.
	// In an audit it is the namespace.
	Root string `json:"root,omitempty"`
	// Unit is set for a target that an object such as a HelmRelease declares.
	Unit *Unit `json:"unit,omitempty"`
	// Removed is set for a unit that Git no longer has. It has only deletions.
	Removed bool `json:"removed,omitempty"`
}

// Group is the target's Root, or else its own name.
func (t Target) Group() string { return cmp.Or(t.Root, t.Name) }

// Unit is the object that declares a target.
type Unit struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Parent is the name of the target that deploys the object. A root has none.
	Parent    string `json:"parent,omitempty"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// DependsOn names the targets whose last deploy must have worked before it is deployed.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Cluster is the alias of the cluster that it deploys to, if that is not its root's.
	Cluster string `json:"cluster,omitempty"`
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
	// EditedAt is the edit behind the object's findings, where that is in another file, such as a chart's values.
	EditedAt *Position `json:"editedAt,omitempty"`

	Status  Status `json:"status"`
	Cause   Cause  `json:"cause,omitempty"`
	Message string `json:"message,omitempty"`
	// MessageLine is the line of the field that Message is about.
	MessageLine int `json:"messageLine,omitempty"`
	// Blockers and Steps are the fields behind a refusal and the way out of it, where those are known.
	Blockers []Blocker `json:"blockers,omitempty"`
	Steps    []Step    `json:"steps,omitempty"`
	// Rule is the number, from 1, of the rule that excluded the object.
	Rule int `json:"rule,omitempty"`
	// AcceptedBy is the number, from 1, of the accept rule that lets its Cause pass.
	AcceptedBy int `json:"acceptedBy,omitempty"`
	// NotSentTo are the cluster's admission checks that would see the changed object, and that a sandbox lacks.
	NotSentTo []AdmissionCheck `json:"notSentTo,omitempty"`

	// NoCRD is set when there is no cluster, and no CRD to validate the object by.
	NoCRD         bool   `json:"noCRD,omitempty"`
	InCluster     bool   `json:"inCluster,omitempty"`
	Inexact       bool   `json:"inexact"`
	InexactReason string `json:"inexactReason,omitempty"`
	// Existing is set when the base has every finding that this object has.
	Existing bool `json:"existing"`
	// Untouched is set when the object is the same in the base. Its existing findings do not fail the gate,
	// unless HoldsUp says that they keep this change's own edits from being deployed.
	Untouched bool `json:"untouched,omitempty"`
	HoldsUp   bool `json:"holdsUp,omitempty"`
	// Fails is set when the object is a reason for a verdict other than pass.
	Fails bool `json:"fails,omitempty"`

	Effects
	Warnings  []string   `json:"warnings,omitempty"`
	Conflicts []Conflict `json:"conflicts,omitempty"`
	Hazards   []Hazard   `json:"hazards,omitempty"`
	Changes   []Change   `json:"changes,omitempty"`
	// Edits make all of the object's proven cedes in File.
	Edits []Edit `json:"edits,omitempty"`
	// SharedWith names the targets that use the same text and may need it as it is.
	// The Edits are then not safe to make.
	SharedWith []string `json:"sharedWith,omitempty"`
	// Rewrites make the cedes where Edits do not: in an overlay, in values or in ignore rules.
	// Objects that are ceded in one file share their Rewrites.
	Rewrites []Rewrite `json:"rewrites,omitempty"`
}

// AdmissionCheck is something in the cluster that may refuse an object.
type AdmissionCheck struct {
	// Cause is CauseWebhook or CausePolicy. The server's own checks count as policies.
	Cause Cause  `json:"cause"`
	Name  string `json:"name"`
	// AcceptedBy is the number, from 1, of the accept rule that does without its answer.
	AcceptedBy int `json:"acceptedBy,omitempty"`
}

// IsOld reports whether a finding on the object, given its Existing, is not this change's to answer for.
func (o ObjectResult) IsOld(existing bool) bool { return existing && o.Untouched && !o.HoldsUp }

// PlaceOf is where the author should look for a finding that is on a line of File: there, or at EditedAt.
func (o ObjectResult) PlaceOf(line int) Position {
	return *cmp.Or(o.EditedAt, &Position{File: o.File, Line: line})
}

// Examined is false for an object that was skipped, or that no server has answered for.
func (o ObjectResult) Examined() bool {
	return (o.Status != StatusSkipped && o.Status != StatusUnchecked) || len(o.NotSentTo) > 0
}

// Cedes are the conflicts whose fields should leave the manifest, or be left to their owners by a setting.
func (o ObjectResult) Cedes() []Conflict {
	return seq.Where(o.Conflicts, func(c Conflict) bool {
		return c.Decision == DecisionCede && c.Effect != EffectHandled
	})
}

// Title gives "Deployment shop/web", or the file for a document that did not parse.
func (o ObjectResult) Title() string {
	if o.Kind == "" {
		return o.File
	}
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// Cause is a stable code for why an object is rejected, skipped or unchecked. docs/findings.md lists them all.
type Cause string

// Causes of StatusRejected.
const (
	CauseParse            Cause = "parse"
	CauseRender           Cause = "render"
	CauseInvalid          Cause = "invalid"
	CauseClash            Cause = "clash"
	CauseImmutable        Cause = "immutable"
	CauseAdmission        Cause = "admission"
	CauseUnknownField     Cause = "unknown-field"
	CauseUnknownKind      Cause = "unknown-kind"
	CauseNamespaceMissing Cause = "namespace-missing"
	CauseForceRefused     Cause = "force-refused"
	CauseCycle            Cause = "cycle"
	CauseNotAdoptable     Cause = "not-adoptable"
	CauseAccountForbidden Cause = "account-forbidden"
	CauseHookExists       Cause = "hook-exists"
	CauseReleasePending   Cause = "release-pending"
)

// Causes of StatusSkipped.
const (
	CauseExcluded   Cause = "excluded"
	CauseEncrypted  Cause = "encrypted"
	CauseHook       Cause = "hook"
	CauseSameAsBase Cause = "same-as-base"
	CauseVolatile   Cause = "volatile"
	CauseGenerated  Cause = "generated"
	CauseSuspended  Cause = "suspended"
	CauseUnserved   Cause = "unserved"
)

// Causes of StatusUnchecked.
const (
	CauseNeedsNamespace     Cause = "needs-namespace"
	CauseNeedsCRD           Cause = "needs-crd"
	CauseNeedsObject        Cause = "needs-object"
	CauseNeedsPrivilege     Cause = "needs-privilege"
	CauseForbidden          Cause = "forbidden"
	CauseHalted             Cause = "halted"
	CauseNotInState         Cause = "not-in-state"
	CauseNotReplayed        Cause = "not-replayed"
	CauseValueUnknown       Cause = "value-unknown"
	CauseUnfilledVariable   Cause = "unfilled-variable"
	CauseNeedsPlugin        Cause = "needs-plugin"
	CauseSourceUnavailable  Cause = "source-unavailable"
	CauseAPIUnavailable     Cause = "api-unavailable"
	CauseWebhookUnavailable Cause = "webhook-unavailable"
	CauseWebhook            Cause = "webhook"
	CausePolicy             Cause = "policy"
	CauseUnreachable        Cause = "unreachable"
	CauseUnauthorized       Cause = "unauthorized"
	CauseServerError        Cause = "server-error"
	CauseTimeout            Cause = "timeout"
	CauseInterrupted        Cause = "interrupted"
	CauseNoReport           Cause = "no-report"
)

// IsFault reports whether the run itself broke down. A fault never passes the gate, and no rule should hide it.
func (c Cause) IsFault() bool {
	switch c {
	case CauseUnreachable, CauseUnauthorized, CauseServerError, CauseTimeout, CauseInterrupted, CauseNoReport:
		return true
	default:
		return false
	}
}

// NeedsSandbox reports whether the object can be checked only in a cluster of our own: it depends on
// another object of the same change, or on a right that no pull request should hold.
func (c Cause) NeedsSandbox() bool {
	return c == CauseNeedsNamespace || c == CauseNeedsCRD || c == CauseNeedsObject || c == CauseNeedsPrivilege
}
