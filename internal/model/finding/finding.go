// Package finding is what a run has found, before it is worded. It holds no object, no sentence, and no value but
// a redact.Value, so all that it has may be printed.
package finding

import (
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Sort says which of a Finding's fields have its evidence.
type Sort int

// The sorts of finding, each with what its Code is.
const (
	// SortProblem is why an object is rejected, skipped or unchecked. Its Code is an api.Cause.
	SortProblem Sort = iota + 1
	// SortConflict is a field that another manager owns. Its Code is an api.Effect.
	SortConflict
	// SortHazard is harm, or a risk of it, that raises no conflict. Its Code is an api.HazardCode.
	SortHazard
	// SortDrift is a way in which the cluster differs from Git. Its Code is an api.ChangeType.
	SortDrift
	// SortAdmission is a webhook or a policy that a sandbox lacks. Its Code is an api.Cause.
	SortAdmission
	// SortOmission is a file, or a part of the deploy, that was not checked. Its Code is an api.OmissionCause.
	SortOmission
)

// Finding is a code, a place in an object, and the evidence. It is made once and never edited.
// What later stages have to say about it is kept beside it, by its pointer: see Run.
type Finding struct {
	Sort Sort
	// Code is what an accept rule and --fail-on call it.
	Code  string
	Field redact.Field
	Line  int
	// Reasons say what was found, one after another.
	Reasons []message.Reason

	// Owner is the other field manager, where there is one.
	Owner Owner
	// Values are those of a conflict, or of drift in a field.
	Values *redact.Values
	// Name is that of a webhook or a policy. Unit is the other unit that deploys a shared object.
	Name string
	Unit kube.Key

	Conflict *Conflict
	Drift    *Drift
	Omission *message.Omission
}

// Owner is a field manager, and who stands behind its name.
type Owner struct {
	managedfields.Owner
	// Time is its last write to any field of the object.
	Time        string
	Description string
	Class       managedfields.Class
}

// Conflict says whose a disputed field should be, by the evidence and the config file's rules.
// A trial may still turn that into a review, so the report takes the decision from the Advice.
type Conflict struct {
	Decision api.Decision
	// Clues are all that was found out about the owner and the value, whether or not it decided.
	Clues []message.Reason
	// Question is what to find out before a review can end.
	Question message.Remedy
	// Rule is the number, from 1, of the rule that decided, and ApprovedUntil the expiry of a force rule.
	Rule          int
	ApprovedUntil string

	// IsWholeObject is set when it is the object that should leave Git, and not only the field.
	IsWholeObject bool
	// WasInGit is set when Git had the live value until this change.
	WasInGit bool
	// OwnershipOnly is set when the value would stay as it is.
	OwnershipOnly bool
	// IsOtherVersion is set when the owner wrote under another API version than the manifest's,
	// and ProposedUnknown when the field exists only in that one.
	IsOtherVersion, ProposedUnknown bool
}

// Drift is what the next deploy will do about a difference.
type Drift struct {
	NextDeploy api.NextDeploy
	// Uncertain is set when the cluster cannot show whether the field was deleted or is new in Git.
	Uncertain bool
}

// OfOmission makes a finding of what was left out.
func OfOmission(omission message.Omission) *Finding {
	return &Finding{Sort: SortOmission, Code: string(omission.Cause), Omission: &omission}
}

// IsHazard reports whether it is the hazard with that code.
func (f *Finding) IsHazard(code api.HazardCode) bool {
	return f.Sort == SortHazard && f.Code == string(code)
}

// IsOpen is true of a conflict that the deployer does not handle by itself.
func (f *Finding) IsOpen() bool { return f.Sort == SortConflict && f.Code != string(api.EffectHandled) }
