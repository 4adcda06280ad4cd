package api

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
)

// Causes of StatusSkipped.
const (
	CauseExcluded   Cause = "excluded"
	CauseEncrypted  Cause = "encrypted"
	CauseHook       Cause = "hook"
	CauseSameAsBase Cause = "same-as-base"
	CauseVolatile   Cause = "volatile"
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
	CauseAPIUnavailable     Cause = "api-unavailable"
	CauseWebhookUnavailable Cause = "webhook-unavailable"
	CauseUnreachable        Cause = "unreachable"
	CauseUnauthorized       Cause = "unauthorized"
	CauseServerError        Cause = "server-error"
	CauseTimeout            Cause = "timeout"
	CauseInterrupted        Cause = "interrupted"
)

// IsFault reports whether the run itself broke down. A fault never passes the gate, and no rule should hide it.
func (c Cause) IsFault() bool {
	return c == CauseUnreachable || c == CauseUnauthorized || c == CauseServerError || c == CauseTimeout || c == CauseInterrupted
}

// NeedsSandbox reports whether the object can be checked only in a cluster of our own: it depends on
// another object of the same change, or on a right that no pull request should hold.
func (c Cause) NeedsSandbox() bool {
	return c == CauseNeedsNamespace || c == CauseNeedsCRD || c == CauseNeedsObject || c == CauseNeedsPrivilege
}
