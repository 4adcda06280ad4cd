package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What is wrong with a document that parses.
var (
	NotAnObject     = rejected(api.CauseParse, "NotAnObject")
	NoKind          = rejected(api.CauseParse, "NoKind")
	NoAPIVersion    = rejected(api.CauseParse, "NoAPIVersion")
	SpaceInIdentity = rejected(api.CauseParse, "SpaceInIdentity")
	NoItems         = rejected(api.CauseParse, "NoItems")
)

// Renders that fail.
var (
	HelmFails      = rejected(api.CauseRender, "HelmFails")
	KustomizeFails = rejected(api.CauseRender, "KustomizeFails")
	ChartTooLarge  = rejected(api.CauseRender, "ChartTooLarge")
)

// What settles an object before any request.
var (
	NoManifest       = rejected(api.CauseParse, "NoManifest")
	Excluded         = skipped(api.CauseExcluded, "Excluded")
	SameAsBase       = skipped(api.CauseSameAsBase, "SameAsBase")
	Encrypted        = skipped(api.CauseEncrypted, "Encrypted")
	NamelessHook     = skipped(api.CauseHook, "NamelessHook")
	HookNeverDrifts  = skipped(api.CauseHook, "HookNeverDrifts")
	VolatileName     = skipped(api.CauseVolatile, "VolatileName")
	OnlyGenerateName = rejected(api.CauseInvalid, "OnlyGenerateName")
	NoName           = rejected(api.CauseInvalid, "NoName")
	NamespaceNotText = rejected(api.CauseInvalid, "NamespaceNotText")
	NameNotInPath    = rejected(api.CauseInvalid, "NameNotInPath")
	HasManagedFields = rejected(api.CauseInvalid, "HasManagedFields")
	RecordIsExport   = rejected(api.CauseInvalid, "RecordIsExport")
	UnknownKind      = rejected(api.CauseUnknownKind, "UnknownKind")
	APIUnavailable   = unchecked(api.CauseAPIUnavailable, "APIUnavailable")
)

// What only a sandbox can finish.
var (
	NeedsCRD          = unchecked(api.CauseNeedsCRD, "NeedsCRD")
	NeedsEarlierWrite = unchecked(api.CauseNeedsObject, "NeedsEarlierWrite")
	NeedsNamespace    = unchecked(api.CauseNeedsNamespace, "NeedsNamespace")
	NeedsObject       = unchecked(api.CauseNeedsObject, "NeedsObject")
	NeedsPolicyVerb   = unchecked(api.CauseNeedsPrivilege, "NeedsPolicyVerb")
	NeedsEscalate     = unchecked(api.CauseNeedsPrivilege, "NeedsEscalate")
)

// The server's refusals of a manifest.
var (
	NamespaceMissing   = rejected(api.CauseNamespaceMissing, "NamespaceMissing")
	WebhookUnavailable = unchecked(api.CauseWebhookUnavailable, "WebhookUnavailable")
	AdmissionRefuses   = rejected(api.CauseAdmission, "AdmissionRefuses")
	UnknownField       = rejected(api.CauseUnknownField, "UnknownField")
	WrongType          = rejected(api.CauseInvalid, "WrongType")
	RepeatedItem       = rejected(api.CauseInvalid, "RepeatedItem")
	WrongTypeFilled    = rejected(api.CauseInvalid, "WrongTypeFilled")
	StaleCopy          = rejected(api.CauseInvalid, "StaleCopy")
	Immutable          = rejected(api.CauseImmutable, "Immutable")
	RefusedRedacted    = unchecked(api.CauseValueUnknown, "RefusedRedacted")
	ImmutableRedacted  = unchecked(api.CauseValueUnknown, "ImmutableRedacted")
	RefusedStandIn     = unchecked(api.CauseValueUnknown, "RefusedStandIn")
	ImmutableRandom    = unchecked(api.CauseValueUnknown, "ImmutableRandom")
	ImmutableVolatile  = skipped(api.CauseVolatile, "ImmutableVolatile")
	Unmergeable        = rejected(api.CauseInvalid, "Unmergeable")
	TooLongClientSide  = rejected(api.CauseInvalid, "TooLongClientSide")
	Invalid            = rejected(api.CauseInvalid, "Invalid")
	Clash              = rejected(api.CauseClash, "Clash")
)

// Requests that failed whatever they carried.
var (
	TimedOut       = unchecked(api.CauseTimeout, "TimedOut")
	Interrupted    = unchecked(api.CauseInterrupted, "Interrupted")
	Unauthorized   = unchecked(api.CauseUnauthorized, "Unauthorized")
	Expired        = unchecked(api.CauseUnauthorized, "Expired")
	PluginFailed   = unchecked(api.CauseUnauthorized, "PluginFailed")
	MayNotRead     = unchecked(api.CauseForbidden, "MayNotRead")
	MayNotDryRun   = unchecked(api.CauseForbidden, "MayNotDryRun")
	Forbidden      = unchecked(api.CauseForbidden, "Forbidden")
	ServerError    = unchecked(api.CauseServerError, "ServerError")
	Unreachable    = unchecked(api.CauseUnreachable, "Unreachable")
	ForeignAnswer  = unchecked(api.CauseServerError, "ForeignAnswer")
	UnusableAnswer = unchecked(api.CauseServerError, "UnusableAnswer")
)

// What a copy of the cluster cannot answer for.
var (
	NotInSnapshot     = unchecked(api.CauseNotInState, "NotInSnapshot")
	KeptOutOfSnapshot = unchecked(api.CauseNotInState, "KeptOutOfSnapshot")
	NotInSandbox      = unchecked(api.CauseNotInState, "NotInSandbox")
	OnlyInSandbox     = rejected(api.CauseUnknownKind, "OnlyInSandbox")
	NotReplayed       = unchecked(api.CauseNotReplayed, "NotReplayed")
	DefinitionLost    = Code("DefinitionLost")
	FieldsAreOurs     = Code("FieldsAreOurs")
)

// What `report` lacks.
var (
	ShareMissing    = unchecked(api.CauseNoReport, "ShareMissing")
	ReportMissing   = unchecked(api.CauseNoReport, "ReportMissing")
	ReportBroken    = unchecked(api.CauseNoReport, "ReportBroken")
	ReportTooNew    = unchecked(api.CauseNoReport, "ReportTooNew")
	ReportOfFailure = unchecked(api.CauseNoReport, "ReportOfFailure")
	SharesDiffer    = Code("SharesDiffer")
	NoUnitReported  = Code("NoUnitReported")
)

// What a deployer passes over or refuses.
var (
	OutsideNamespace   = rejected(api.CauseInvalid, "OutsideNamespace")
	CRDsOnUpgrade      = skipped("helm-crds", "CRDsOnUpgrade")
	CRDExists          = skipped("helm-crds", "CRDExists")
	CRDTooLate         = rejected(api.CauseUnknownKind, "CRDTooLate")
	HookOfOtherPhase   = skipped(api.CauseHook, "HookOfOtherPhase")
	HookExists         = rejected(api.CauseHookExists, "HookExists")
	NotAdoptable       = rejected(api.CauseNotAdoptable, "NotAdoptable")
	ForceClientSide    = rejected(api.CauseInvalid, "ForceClientSide")
	ReleaseUnfinished  = rejected(api.CauseReleasePending, "ReleaseUnfinished")
	RecordUnserved     = rejected(api.CauseUnknownKind, "RecordUnserved")
	RecordTooLarge     = rejected(api.CauseInvalid, "RecordTooLarge")
	NoRoomForRecord    = rejected(api.CauseNamespaceMissing, "NoRoomForRecord")
	CreatedTwice       = rejected(api.CauseInvalid, "CreatedTwice")
	NestedAnnotation   = rejected(api.CauseInvalid, "NestedAnnotation")
	DefinedTwice       = rejected(api.CauseRender, "DefinedTwice")
	NoCRDInCRDs        = skipped("helm-crds", "NoCRDInCRDs")
	ForceServerSide    = rejected(api.CauseInvalid, "ForceServerSide")
	NoDefaultNamespace = rejected(api.CauseNamespaceMissing, "NoDefaultNamespace")
	MalformedVariable  = rejected(api.CauseRender, "MalformedVariable")
	HookNotSynced      = skipped(api.CauseHook, "HookNotSynced")
	FluxIgnores        = skipped("flux-ignored", "FluxIgnores")
	FluxOnlyCreates    = skipped("flux-ignored", "FluxOnlyCreates")
	UnfilledVariable   = unchecked(api.CauseUnfilledVariable, "UnfilledVariable")
	BrokenByVariable   = rejected(api.CauseRender, "BrokenByVariable")
)

// What a check leaves out.
var (
	NotManifest        = omitted(api.OmittedNotManifest, "NotManifest")
	NotInKustomization = omitted(api.OmittedUnread, "NotInKustomization")
	NotIncluded        = omitted(api.OmittedUnread, "NotIncluded")
	NotInChart         = omitted(api.OmittedUnread, "NotInChart")
	NotRendered        = omitted(api.OmittedUnread, "NotRendered")
	NotFollowed        = omitted(api.OmittedNotFollowed, "NotFollowed")
	DeletesUnseen      = omitted(api.OmittedNotFollowed, "DeletesUnseen")
	AssumedTarget      = omitted(api.OmittedAssumed, "AssumedTarget")
	RulesUnread        = omitted(api.OmittedAdmission, "RulesUnread")
	RulesNotSaved      = omitted(api.OmittedPartialState, "RulesNotSaved")
	SettingNeedsSource = omitted(api.OmittedSetting, "SettingNeedsSource")
)

// Why a file or a kustomization gives no object.
var (
	NotRead            = rejected(api.CauseParse, "NotRead")
	DoesNotParse       = rejected(api.CauseParse, "DoesNotParse")
	BuildRefused       = rejected(api.CauseRender, "BuildRefused")
	AnnotationsNotText = rejected(api.CauseRender, "AnnotationsNotText")
	BuiltNoObject      = rejected(api.CauseRender, "BuiltNoObject")
)

// InRender places the problem of a document in what a chart's template renders.
const InRender Code = "InRender"

// Halted is each object after the first failure, under --on-error halt.
var Halted = unchecked(api.CauseHalted, "Halted")
