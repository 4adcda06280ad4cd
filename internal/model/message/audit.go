package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// How each deployer is switched to server-side apply.
var (
	SwitchKubectl = atDeploy("SwitchKubectl")
	SwitchHelm    = atDeploy("SwitchHelm")
	SwitchArgoCD  = atDeploy("SwitchArgoCD")
	SwitchFlux    = atDeploy("SwitchFlux")
	SwitchAtmos   = atDeploy("SwitchAtmos")
)

// What an audit cannot see.
var (
	RecordNotUnderstood = unchecked(api.CauseNotInState, "RecordNotUnderstood")
	RecordNotInState    = unchecked(api.CauseNotInState, "RecordNotInState")
	RecordMissing       = Code("RecordMissing")
	LastUpgradeFailed   = Code("LastUpgradeFailed")
	ApplicationUnread   = Code("ApplicationUnread")
	GroupUnavailable    = omitted(api.OmittedKind, "GroupUnavailable")
	KindUnread          = omitted(api.OmittedKind, "KindUnread")
	StateNotForAudit    = omitted(api.OmittedPartialState, "StateNotForAudit")
	ReleaseElsewhere    = omitted(api.OmittedOtherNamespace, "ReleaseElsewhere")
)

// SuchAs names one of several owners behind a manager.
const (
	SuchAs Code = "SuchAs"
)
