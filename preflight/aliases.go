package preflight

import (
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The types that a check takes and gives. Package api documents each.
//
//nolint:revive // a comment on each would repeat that
type (
	Object           = api.Object
	Renderer         = api.Renderer
	Source           = api.Source
	Problem          = api.Problem
	ApplyMode        = api.ApplyMode
	ApplySettings    = api.ApplySettings
	Release          = api.Release
	ReleaseRecord    = api.ReleaseRecord
	Action           = api.Action
	Rule             = api.Rule
	Manager          = api.Manager
	Result           = api.Result
	Command          = api.Command
	Verdict          = api.Verdict
	Target           = api.Target
	Status           = api.Status
	ObjectResult     = api.ObjectResult
	Effect           = api.Effect
	Decision         = api.Decision
	ValueState       = api.ValueState
	Values           = api.Values
	Conflict         = api.Conflict
	Step             = api.Step
	Edit             = api.Edit
	Rewrite          = api.Rewrite
	PlanStep         = api.PlanStep
	When             = api.When
	Trial            = api.Trial
	Blocker          = api.Blocker
	HazardCode       = api.HazardCode
	Hazard           = api.Hazard
	ChangeType       = api.ChangeType
	NextDeploy       = api.NextDeploy
	Trend            = api.Trend
	Change           = api.Change
	History          = api.History
	PastFinding      = api.PastFinding
	Cause            = api.Cause
	Gate             = verdict.Gate
	AdmissionCheck   = api.AdmissionCheck
	Omission         = api.Omission
	OmissionCause    = api.OmissionCause
	Unit             = api.Unit
	Deletion         = api.Deletion
	Fate             = api.Fate
	Audit            = api.Audit
	Readiness        = api.Readiness
	AuditedNamespace = api.AuditedNamespace
	AuditedOwner     = api.AuditedOwner
	Ownership        = api.Ownership
	Writer           = api.Writer
	OwnedField       = api.OwnedField
	Fight            = api.Fight
	Share            = api.Share
	ShareUnit        = api.ShareUnit
	Removals         = api.Removals
	Side             = api.Side
)

// The values of those types.
const (
	RendererKustomize       = api.RendererKustomize
	RendererHelm            = api.RendererHelm
	RendererJsonnet         = api.RendererJsonnet
	RendererStdin           = api.RendererStdin
	ApplyAuto               = api.ApplyAuto
	ApplyServerSide         = api.ApplyServerSide
	ApplyClientSide         = api.ApplyClientSide
	ActionCede              = api.ActionCede
	ActionForce             = api.ActionForce
	ActionExclude           = api.ActionExclude
	ActionAccept            = api.ActionAccept
	SchemaVersion           = api.SchemaVersion
	CommandCheck            = api.CommandCheck
	CommandDrift            = api.CommandDrift
	CommandAudit            = api.CommandAudit
	CommandOwners           = api.CommandOwners
	ReadinessNeedsDecision  = api.ReadinessNeedsDecision
	ReadinessAfterPlan      = api.ReadinessAfterPlan
	ReadinessUnknown        = api.ReadinessUnknown
	ReadinessReady          = api.ReadinessReady
	ReadinessMoved          = api.ReadinessMoved
	ReadinessNoRecord       = api.ReadinessNoRecord
	HazardStaleOwner        = api.HazardStaleOwner
	OmittedKind             = api.OmittedKind
	OmittedAdmission        = api.OmittedAdmission
	OmittedPartialState     = api.OmittedPartialState
	OmittedOtherNamespace   = api.OmittedOtherNamespace
	VerdictPass             = api.VerdictPass
	VerdictFail             = api.VerdictFail
	VerdictIncomplete       = api.VerdictIncomplete
	StatusCreated           = api.StatusCreated
	StatusConfigured        = api.StatusConfigured
	StatusUnchanged         = api.StatusUnchanged
	StatusConflict          = api.StatusConflict
	StatusRejected          = api.StatusRejected
	StatusSkipped           = api.StatusSkipped
	StatusUnchecked         = api.StatusUnchecked
	StatusMissing           = api.StatusMissing
	EffectBlocks            = api.EffectBlocks
	EffectOverwrites        = api.EffectOverwrites
	EffectHandled           = api.EffectHandled
	DecisionCede            = api.DecisionCede
	DecisionForce           = api.DecisionForce
	DecisionReview          = api.DecisionReview
	ValueKnown              = api.ValueKnown
	ValueRedacted           = api.ValueRedacted
	ValueUnknown            = api.ValueUnknown
	HazardAutoscaled        = api.HazardAutoscaled
	HazardReset             = api.HazardReset
	HazardSilentOverwrite   = api.HazardSilentOverwrite
	HazardLingers           = api.HazardLingers
	HazardCollateral        = api.HazardCollateral
	HazardOrder             = api.HazardOrder
	HazardDuplicate         = api.HazardDuplicate
	HazardCeded             = api.HazardCeded
	HazardPruned            = api.HazardPruned
	HazardFight             = api.HazardFight
	HazardNeedlessForce     = api.HazardNeedlessForce
	HazardDataLoss          = api.HazardDataLoss
	HazardInUse             = api.HazardInUse
	HazardShared            = api.HazardShared
	HazardWiped             = api.HazardWiped
	HazardRecreated         = api.HazardRecreated
	FateDeleted             = api.FateDeleted
	FateOrphaned            = api.FateOrphaned
	FateMoved               = api.FateMoved
	ChangeMissing           = api.ChangeMissing
	ChangeChanged           = api.ChangeChanged
	ChangeRemoved           = api.ChangeRemoved
	ChangeAdded             = api.ChangeAdded
	ChangePending           = api.ChangePending
	DeployFails             = api.DeployFails
	DeployReverts           = api.DeployReverts
	DeployKeeps             = api.DeployKeeps
	DeployApplies           = api.DeployApplies
	WhenBeforeMerge         = api.WhenBeforeMerge
	WhenInThisChange        = api.WhenInThisChange
	WhenAtDeploy            = api.WhenAtDeploy
	WhenAfterDeploy         = api.WhenAfterDeploy
	TrialSandbox            = api.TrialSandbox
	TrialDryRun             = api.TrialDryRun
	TrialUntried            = api.TrialUntried
	TrendNew                = api.TrendNew
	TrendOngoing            = api.TrendOngoing
	TrendRecurring          = api.TrendRecurring
	TrendResolved           = api.TrendResolved
	CauseParse              = api.CauseParse
	CauseRender             = api.CauseRender
	CauseInvalid            = api.CauseInvalid
	CauseClash              = api.CauseClash
	CauseImmutable          = api.CauseImmutable
	CauseAdmission          = api.CauseAdmission
	CauseUnknownField       = api.CauseUnknownField
	CauseUnknownKind        = api.CauseUnknownKind
	CauseNamespaceMissing   = api.CauseNamespaceMissing
	CauseForceRefused       = api.CauseForceRefused
	CauseExcluded           = api.CauseExcluded
	CauseEncrypted          = api.CauseEncrypted
	CauseHook               = api.CauseHook
	CauseSameAsBase         = api.CauseSameAsBase
	CauseVolatile           = api.CauseVolatile
	CauseNeedsNamespace     = api.CauseNeedsNamespace
	CauseNeedsCRD           = api.CauseNeedsCRD
	CauseNeedsObject        = api.CauseNeedsObject
	CauseNeedsPrivilege     = api.CauseNeedsPrivilege
	CauseForbidden          = api.CauseForbidden
	CauseHalted             = api.CauseHalted
	CauseNotInState         = api.CauseNotInState
	CauseNotReplayed        = api.CauseNotReplayed
	CauseValueUnknown       = api.CauseValueUnknown
	CauseUnfilledVariable   = api.CauseUnfilledVariable
	CauseAPIUnavailable     = api.CauseAPIUnavailable
	CauseWebhookUnavailable = api.CauseWebhookUnavailable
	CauseWebhook            = api.CauseWebhook
	CausePolicy             = api.CausePolicy
	CauseUnreachable        = api.CauseUnreachable
	CauseUnauthorized       = api.CauseUnauthorized
	CauseServerError        = api.CauseServerError
	CauseTimeout            = api.CauseTimeout
	CauseInterrupted        = api.CauseInterrupted
	CauseNoReport           = api.CauseNoReport
	CauseCycle              = api.CauseCycle
	CauseGenerated          = api.CauseGenerated
	CauseNeedsPlugin        = api.CauseNeedsPlugin
	CauseSuspended          = api.CauseSuspended
	CauseSourceUnavailable  = api.CauseSourceUnavailable
	OmittedAssumed          = api.OmittedAssumed
	OmittedEncrypted        = api.OmittedEncrypted
	OmittedSchema           = api.OmittedSchema
	OmittedOtherEnvironment = api.OmittedOtherEnvironment
	OmittedLookup           = api.OmittedLookup
	OmittedManualSync       = api.OmittedManualSync
	OmittedSuspended        = api.OmittedSuspended
	OmittedNotDeployed      = api.OmittedNotDeployed
	OmittedOtherCluster     = api.OmittedOtherCluster
	OmittedNotSelected      = api.OmittedNotSelected
	OmittedInventory        = api.OmittedInventory
	OmittedDeletion         = api.OmittedDeletion
	OmittedUnread           = api.OmittedUnread
	OmittedNotManifest      = api.OmittedNotManifest
	OmittedNotFollowed      = api.OmittedNotFollowed
	OmittedSetting          = api.OmittedSetting
)

// ParseGate reads the value of --fail-on. The empty string gives the zero Gate.
func ParseGate(list string) (Gate, error) { return verdict.ParseGate(list) }

// Halt reports every object after the first failure as unchecked, for a caller that has merged several results.
func Halt(objects []ObjectResult) { api.Halt(objects) }
