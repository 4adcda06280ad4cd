package message

// What to find out before a review can end.
var (
	AgreeOnDeployer = beforeMerge("AgreeOnDeployer")
	FindPipeline    = beforeMerge("FindPipeline")
	FindPurpose     = beforeMerge("FindPurpose")
	FindController  = beforeMerge("FindController")
	FindWriter      = beforeMerge("FindWriter")
	ChooseSource    = beforeMerge("ChooseSource")
	SettleWithOwner = beforeMerge("SettleWithOwner")
	FindAutoscaler  = beforeMerge("FindAutoscaler")
	SupplyValue     = beforeMerge("SupplyValue")
	CatchUp         = inChange("CatchUp")
	SettleByHand    = beforeMerge("SettleByHand")
	AgreeWithLive   = inChange("AgreeWithLive")
	ShowOwners      = aside("ShowOwners")
)

// Steps for a hazard of a change. Those for a deletion are in deletions.go.
var (
	StateReplicas    = inChange("StateReplicas")
	KeepInOneUnit    = inChange("KeepInOneUnit")
	NameEachPipeline = inChange("NameEachPipeline")
	AvoidRecreation  = inChange("AvoidRecreation")
)

// Ways to cede.
var (
	DeleteLines            = inChange("DeleteLines")
	DeleteByHand           = inChange("DeleteByHand")
	RemoveFromSource       = inChange("RemoveFromSource")
	PatchOut               = inChange("PatchOut")
	StopRendering          = inChange("StopRendering")
	GuardReplicas          = inChange("GuardReplicas")
	UnsetInValues          = inChange("UnsetInValues")
	PostRender             = inChange("PostRender")
	NoValueOmits           = inChange("NoValueOmits")
	RemoveWhereSet         = inChange("RemoveWhereSet")
	InNextFix              = inChange("InNextFix")
	SetValues              = inChange("SetValues")
	Amend                  = inChange("Amend")
	AmendUnseen            = inChange("AmendUnseen")
	PatchInDeployer        = inChange("PatchInDeployer")
	IgnoreDifferences      = inChange("IgnoreDifferences")
	IgnoreDifferencesEarly = inChange("IgnoreDifferencesEarly")
	IgnoreInFlux           = inChange("IgnoreInFlux")
	StopDeploying          = inChange("StopDeploying")
	SetOnlyAtFirst         = inChange("SetOnlyAtFirst")
	CedeApart              = inChange("CedeApart")
	ForcedTogether         = aside("ForcedTogether")
	CededTogether          = aside("CededTogether")
	CedeInKix              = inChange("CedeInKix")
)

// The means of an edit that cedes.
const (
	ByOverlay      Code = "ByOverlay"
	ByValue        Code = "ByValue"
	ByPostRenderer Code = "ByPostRenderer"
	ByLiveValue    Code = "ByLiveValue"
	ByIgnoreRule   Code = "ByIgnoreRule"
)

// What must come before a cede, so that the live value survives it.
var (
	EditLastApplied   = beforeMerge("EditLastApplied")
	UpgradeServerSide = atDeploy("UpgradeServerSide")
	AwaitNewOwner     = beforeMerge("AwaitNewOwner")
	HandOverReplicas  = beforeMerge("HandOverReplicas")
)

// When to run a command that the old manifests would undo, or turn to harm.
const (
	RunLast       Code = "RunLast"
	RunAfterMerge Code = "RunAfterMerge"
)

// Ways to force, or to make a force unnecessary.
var (
	CopyIntoGit     = aside("CopyIntoGit")
	SetInGit        = aside("SetInGit")
	PasteIntoGit    = aside("PasteIntoGit")
	AcceptTakeover  = inChange("AcceptTakeover")
	TakenAsApproved = atDeploy("TakenAsApproved")
	Release         = beforeMerge("Release")
	MindOtherForces = aside("MindOtherForces")
	ForceOnce       = atDeploy("ForceOnce")
	CedeThenForce   = atDeploy("CedeThenForce")
	ReviewThenForce = atDeploy("ReviewThenForce")
)

// Ways out of a refusal.
var (
	ClearLive        = beforeMerge("ClearLive")
	StopBlocker      = beforeMerge("StopBlocker")
	ClearByHand      = beforeMerge("ClearByHand")
	KeepOneItem      = inChange("KeepOneItem")
	DropUnknownField = inChange("DropUnknownField")
	DropExportFields = inChange("DropExportFields")
	Recreate         = atDeploy("Recreate")
	RecreateByHand   = atDeploy("RecreateByHand")
	KeepOrReplace    = inChange("KeepOrReplace")
)

// What deleting an object interrupts.
const (
	OrphansPods   Code = "OrphansPods"
	ReplacesPods  Code = "ReplacesPods"
	TakesClaims   Code = "TakesClaims"
	StopsPods     Code = "StopsPods"
	StopsJob      Code = "StopsJob"
	DropsTraffic  Code = "DropsTraffic"
	DropsAccess   Code = "DropsAccess"
	BlocksStarts  Code = "BlocksStarts"
	MissedByUsers Code = "MissedByUsers"
	DestroysData  Code = "DestroysData"
	MayTearDown   Code = "MayTearDown"
)

// Subject opens a step of the plan.
const (
	Subject Code = "Subject"
)

// RuleToAdd is the Rule of its evidence as the config file takes it, with Because as that rule's reason.
const RuleToAdd Code = "RuleToAdd"
