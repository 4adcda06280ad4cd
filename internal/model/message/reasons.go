package message

// Why a conflict has its effect.
const (
	LeftAlone            Code = "LeftAlone"
	TakenOver            Code = "TakenOver"
	PatchKeepsDrift      Code = "PatchKeepsDrift"
	SameValue            Code = "SameValue"
	OnlyHidesDiff        Code = "OnlyHidesDiff"
	RuleComesLate        Code = "RuleComesLate"
	StringDataNotIgnored Code = "StringDataNotIgnored"
	DottedKeyNotCeded    Code = "DottedKeyNotCeded"
	UnstatedKeyNotCeded  Code = "UnstatedKeyNotCeded"
	PatchRemoves         Code = "PatchRemoves"
	AdditionReverted     Code = "AdditionReverted"
)

// Why a conflict has its decision.
const (
	RuleCedes          Code = "RuleCedes"
	RuleApproves       Code = "RuleApproves"
	CoOwnerDecides     Code = "CoOwnerDecides"
	AutoscalerDecides  Code = "AutoscalerDecides"
	AutoscalerUnseen   Code = "AutoscalerUnseen"
	AutoscalerGone     Code = "AutoscalerGone"
	Delegated          Code = "Delegated"
	ManagesField       Code = "ManagesField"
	FilledBlank        Code = "FilledBlank"
	RivalDeploys       Code = "RivalDeploys"
	EarlierSelf        Code = "EarlierSelf"
	Predecessor        Code = "Predecessor"
	ControllerWrites   Code = "ControllerWrites"
	OneOff             Code = "OneOff"
	OtherPipeline      Code = "OtherPipeline"
	NotControllersOwn  Code = "NotControllersOwn"
	ControllerMayWrite Code = "ControllerMayWrite"
	UnknownManager     Code = "UnknownManager"
	PlatformInstalls   Code = "PlatformInstalls"
	TiedToField        Code = "TiedToField"
	ScriptSets         Code = "ScriptSets"
	ScriptWrites       Code = "ScriptWrites"
	GitCannotKnow      Code = "GitCannotKnow"
	OnlyLiveHasValue   Code = "OnlyLiveHasValue"
	PipelinePins       Code = "PipelinePins"
	Downgrades         Code = "Downgrades"
	MayBeRotated       Code = "MayBeRotated"
	BothWantIt         Code = "BothWantIt"
	FollowsDeploy      Code = "FollowsDeploy"
	NothingLost        Code = "NothingLost"
	OnlyRecordMoves    Code = "OnlyRecordMoves"
	ChangesHands       Code = "ChangesHands"
	OnlyCreated        Code = "OnlyCreated"
	LeftOver           Code = "LeftOver"
	ManagersOwnWayOut  Code = "ManagersOwnWayOut"
)

// What a trial of the advice showed.
const (
	NothingToRemove   Code = "NothingToRemove"
	TrialUnanswered   Code = "TrialUnanswered"
	FailsWithoutField Code = "FailsWithoutField"
	ConflictRemains   Code = "ConflictRemains"
	ValueLost         Code = "ValueLost"
	CannotCreate      Code = "CannotCreate"
	HoldsOwnContent   Code = "HoldsOwnContent"
	PlanFails         Code = "PlanFails"
	CommandRefused    Code = "CommandRefused"
	StillConflicts    Code = "StillConflicts"
	LosesValue        Code = "LosesValue"
	NeededAtFirst     Code = "NeededAtFirst"
	ForceFails        Code = "ForceFails"
	CedeAvoidsRefusal Code = "CedeAvoidsRefusal"
	ForceRefused      Code = "ForceRefused"
)

// Hazards.
const (
	PinsReplicas       Code = "PinsReplicas"
	ResetsReplicas     Code = "ResetsReplicas"
	StartsAgain        Code = "StartsAgain"
	SetsCededField     Code = "SetsCededField"
	FallsToDefault     Code = "FallsToDefault"
	ResetsCeded        Code = "ResetsCeded"
	ReplacesKey        Code = "ReplacesKey"
	MayReplaceKey      Code = "MayReplaceKey"
	KeyLingers         Code = "KeyLingers"
	FieldLingers       Code = "FieldLingers"
	Collateral         Code = "Collateral"
	Fight              Code = "Fight"
	MigrationPrunes    Code = "MigrationPrunes"
	BeforeItsCRD       Code = "BeforeItsCRD"
	BeforeItsNamespace Code = "BeforeItsNamespace"
	Duplicate          Code = "Duplicate"
	StaysBehind        Code = "StaysBehind"
	NeedlessForce      Code = "NeedlessForce"
)

// Parts of other sentences.
const (
	SetBy           Code = "SetBy"
	ServerDefault   Code = "ServerDefault"
	CommandWithheld Code = "CommandWithheld"
	CedeRuleReason  Code = "CedeRuleReason"
	TakeoverReason  Code = "TakeoverReason"
)

// Why an answer is inexact, or withheld.
const (
	KeptChanging       Code = "KeptChanging"
	Unreadable         Code = "Unreadable"
	SecretRedacted     Code = "SecretRedacted"
	HasStandIns        Code = "HasStandIns"
	NamespaceEnding    Code = "NamespaceEnding"
	ResizeUnknown      Code = "ResizeUnknown"
	NodePortsUnread    Code = "NodePortsUnread"
	WebhooksUncalled   Code = "WebhooksUncalled"
	PoliciesUnenforced Code = "PoliciesUnenforced"
	PoliciesAskWho     Code = "PoliciesAskWho"
	OtherVersion       Code = "OtherVersion"
	DroppedField       Code = "DroppedField"
	SecretWarning      Code = "SecretWarning"
	SecretRefusalText  Code = "SecretRefusalText"
	ServerSays         Code = "ServerSays"
	ServerWarns        Code = "ServerWarns"
	PolicyWarns        Code = "PolicyWarns"
	PolicyReadsSecret  Code = "PolicyReadsSecret"
	PolicyUnread       Code = "PolicyUnread"
)

// How an object's copy in a sandbox differs from the original.
const (
	FieldsDropped      Code = "FieldsDropped"
	StatusLost         Code = "StatusLost"
	OwnersLost         Code = "OwnersLost"
	OwnersUnconverted  Code = "OwnersUnconverted"
	VersionUnconverted Code = "VersionUnconverted"
	OwnersElsewhere    Code = "OwnersElsewhere"
	BeingDeleted       Code = "BeingDeleted"
	ChangedOnLoad      Code = "ChangedOnLoad"
	ConversionOff      Code = "ConversionOff"
	WouldCallOut       Code = "WouldCallOut"
	KindNotServed      Code = "KindNotServed"
	SavedNoNamespace   Code = "SavedNoNamespace"
	SavedWrongType     Code = "SavedWrongType"
	LoadRefused        Code = "LoadRefused"
)

// Notes on a unit or on the run.
const (
	AssumedSoleOwner Code = "AssumedSoleOwner"
	AssumedForSource Code = "AssumedForSource"
	AssumedDefault   Code = "AssumedDefault"
	AssumedManager   Code = "AssumedManager"
	AssumedRelease   Code = "AssumedRelease"
	AssumedApplied   Code = "AssumedApplied"
	AssumedPatched   Code = "AssumedPatched"
	ClientSide       Code = "ClientSide"
	NoAutoscalers    Code = "NoAutoscalers"
	PassedOver       Code = "PassedOver"
	OnlyAsBase       Code = "OnlyAsBase"

	NotContacted  Code = "NotContacted"
	BaseUnread    Code = "BaseUnread"
	BaseNotHeld   Code = "BaseNotHeld"
	BaseFails     Code = "BaseFails"
	BasePartFails Code = "BasePartFails"

	KindOnlyRead   Code = "KindOnlyRead"
	NoAdmission    Code = "NoAdmission"
	OnlyGivenRules Code = "OnlyGivenRules"
	CopiedRules    Code = "CopiedRules"
	VersionsApart  Code = "VersionsApart"
	UsedSandbox    Code = "UsedSandbox"
	PlanUntried    Code = "PlanUntried"
	NoSandbox      Code = "NoSandbox"
	SandboxFailed  Code = "SandboxFailed"
	SandboxRefused Code = "SandboxRefused"

	RuleExpired       Code = "RuleExpired"
	RuleUnused        Code = "RuleUnused"
	AcceptedOnPurpose Code = "AcceptedOnPurpose"
	AcceptedUnchecked Code = "AcceptedUnchecked"
	OwnApproval       Code = "OwnApproval"
)
