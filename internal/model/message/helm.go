package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What a chart takes from the cluster, and from its repositories.
var (
	LookupIsEmpty      = Code("LookupIsEmpty")
	LookedUpRedacted   = Code("LookedUpRedacted")
	LookupUnanswered   = omitted(api.OmittedLookup, "LookupUnanswered")
	FailsWithoutLookup = unchecked(api.CauseValueUnknown, "FailsWithoutLookup")
	OldValuesUnknown   = unchecked(api.CauseValueUnknown, "OldValuesUnknown")
	OldValuesUnread    = omitted(api.OmittedSetting, "OldValuesUnread")
	OldValuesAssumed   = omitted(api.OmittedAssumed, "OldValuesAssumed")
	SchemaUnread       = omitted(api.OmittedSchema, "SchemaUnread")
	LockIsStale        = rejected(api.CauseRender, "LockIsStale")
)

// What helmfile and Atmos resolve, and what they keep to themselves.
var (
	NeedsHelmfile     = unchecked(api.CauseNeedsPlugin, "NeedsHelmfile")
	OutsideRepository = unchecked(api.CauseSourceUnavailable, "OutsideRepository")
	ReplaceServerSide = rejected(api.CauseInvalid, "ReplaceServerSide")
	CommitsInstead    = omitted(api.OmittedNotDeployed, "CommitsInstead")
	ValuesStandIn     = Code("ValuesStandIn")
	NoBaseForOutput   = Code("NoBaseForOutput")
)
