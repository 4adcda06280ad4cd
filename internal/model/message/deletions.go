package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// Why an object that leaves its unit has its fate.
const (
	Prunes            Code = "Prunes"
	SwitchComesLate   Code = "SwitchComesLate"
	SwitchRaces       Code = "SwitchRaces"
	GoesWithUnit      Code = "GoesWithUnit"
	GoesWith          Code = "GoesWith"
	Uninstalls        Code = "Uninstalls"
	ReleaseReplaced   Code = "ReleaseReplaced"
	NoLongerGenerated Code = "NoLongerGenerated"

	NeverPrunes      Code = "NeverPrunes"
	PruneIsOff       Code = "PruneIsOff"
	Marked           Code = "Marked"
	Unmarked         Code = "Unmarked"
	ProjectLeaves    Code = "ProjectLeaves"
	NotInInventory   Code = "NotInInventory"
	HookStays        Code = "HookStays"
	ChartCRDStays    Code = "ChartCRDStays"
	HasOwner         Code = "HasOwner"
	StaysInstalled   Code = "StaysInstalled"
	EndsSuspended    Code = "EndsSuspended"
	OrphanedByPolicy Code = "OrphanedByPolicy"
	NoFinalizer      Code = "NoFinalizer"
	RefusesEmpty     Code = "RefusesEmpty"
	DeleteRefused    Code = "DeleteRefused"
	AwaitsSync       Code = "AwaitsSync"
	AwaitsApproval   Code = "AwaitsApproval"
	SetKeeps         Code = "SetKeeps"
	KixKeeps         Code = "KixKeeps"
	RemovedByHand    Code = "RemovedByHand"

	Moves   Code = "Moves"
	Adopted Code = "Adopted"
)

// Hazards of a deletion.
const (
	LosesClaim    Code = "LosesClaim"
	LosesVolume   Code = "LosesVolume"
	LosesContents Code = "LosesContents"
	LosesReplicas Code = "LosesReplicas"
	Retained      Code = "Retained"
	StillNeeded   Code = "StillNeeded"

	DeletesAdopted Code = "DeletesAdopted"
	MoveDeletes    Code = "MoveDeletes"
	MoveRaces      Code = "MoveRaces"
)

// Hazards of an object that stays.
const (
	DeployedTwice Code = "DeployedTwice"
	TakesFromUnit Code = "TakesFromUnit"
	Wipes         Code = "Wipes"
	Recreates     Code = "Recreates"
	ValueLingers  Code = "ValueLingers"
	ItemLingers   Code = "ItemLingers"
)

// Ways to keep an object, and to remove one.
var (
	MarkLive         = beforeMerge("MarkLive")
	MarkInGit        = beforeMerge("MarkInGit")
	PreserveInSet    = beforeMerge("PreserveInSet")
	RetainVolume     = aside("RetainVolume")
	RetainWhenScaled = inChange("RetainWhenScaled")
	StopUsing        = inChange("StopUsing")
	KeepRelease      = inChange("KeepRelease")

	DeleteOrphan = afterDeploy("DeleteOrphan")
	// These destroy more than a plan that is pasted whole should.
	DeleteWithData   = aside("DeleteWithData")
	UninstallRelease = aside("UninstallRelease")
	PruneInKix       = aside("PruneInKix")
)

// What could not be judged.
var (
	InventoryUnknown   = omitted(api.OmittedInventory, "InventoryUnknown")
	RemovedUnrendered  = omitted(api.OmittedInventory, "RemovedUnrendered")
	BaseIsVague        = omitted(api.OmittedInventory, "BaseIsVague")
	FlagsMayDelete     = omitted(api.OmittedInventory, "FlagsMayDelete")
	InventoryElsewhere = omitted(api.OmittedInventory, "InventoryElsewhere")
	CandidateUnread    = omitted(api.OmittedDeletion, "CandidateUnread")
	StorageUnread      = omitted(api.OmittedDeletion, "StorageUnread")
	UsersUnread        = omitted(api.OmittedDeletion, "UsersUnread")
	DeleteUntried      = omitted(api.OmittedDeleteUntried, "DeleteUntried")

	InventoryFromBase = Code("InventoryFromBase")
	RemovalsUnknown   = Code("RemovalsUnknown")
	AlreadyGone       = Code("AlreadyGone")

	RecordUnread   = unchecked(api.CauseForbidden, "RecordUnread")
	NotListed      = unchecked(api.CauseNotInState, "NotListed")
	SnapshotTooOld = unchecked(api.CauseNotInState, "SnapshotTooOld")
	DumpIsPartial  = unchecked(api.CauseNotInState, "DumpIsPartial")
)
