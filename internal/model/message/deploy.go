package message

import (
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// What an object lacks at its turn, although the change has it.
var (
	KindTooLate          = rejected(api.CauseUnknownKind, "KindTooLate")
	KindOfLaterUnit      = rejected(api.CauseUnknownKind, "KindOfLaterUnit")
	NamespaceTooLate     = rejected(api.CauseNamespaceMissing, "NamespaceTooLate")
	NamespaceOfLaterUnit = rejected(api.CauseNamespaceMissing, "NamespaceOfLaterUnit")
)

// What stops a deployer's own code.
var (
	DeployerRefuses = rejected(api.CauseInvalid, "DeployerRefuses")
	AccountMayNot   = rejected(api.CauseAccountForbidden, "AccountMayNot")
	DeleteForbidden = rejected(api.CauseAdmission, "DeleteForbidden")
	NotReached      = unchecked(api.CauseNeedsObject, "NotReached")
)

// OnlyAsText is for an API that the base uses, and that the sandbox in its cluster's place does not serve.
var OnlyAsText = skipped(api.CauseUnserved, "OnlyAsText")

// QuotasUnread is for a unit whose new objects were each tried alone, against quotas that may not be listed.
var QuotasUnread = omitted(api.OmittedAssumed, "QuotasUnread")

// RightsUnread is for a unit whose service account's roles are not known.
var RightsUnread = omitted(api.OmittedAdmission, "RightsUnread")

// What Before and After show.
const (
	ReplaceRemoves   Code = "ReplaceRemoves"
	LosesUnowned     Code = "LosesUnowned"
	MayResetReplicas Code = "MayResetReplicas"
)

// Why an answer is inexact.
const (
	TriedAlone       Code = "TriedAlone"
	WebhooksTurnedOn Code = "WebhooksTurnedOn"
	QuotaUncounted   Code = "QuotaUncounted"
	FamiliesUnknown  Code = "FamiliesUnknown"
	ClusterIPsUnread Code = "ClusterIPsUnread"
)
