package message

// Why one side of a fight should yield. The evidence's owner is that side, and its Rival the other.
const (
	YieldToPurpose    Code = "YieldToPurpose"
	YieldToScaler     Code = "YieldToScaler"
	YieldToController Code = "YieldToController"
	YieldToRemover    Code = "YieldToRemover"
	ScriptYields      Code = "ScriptYields"
	DeployerYields    Code = "DeployerYields"
	TwoDeployers      Code = "TwoDeployers"
	BroaderYields     Code = "BroaderYields"
)

// How it yields.
var (
	StopApplying = aside("StopApplying")
	DeployOnce   = aside("DeployOnce")
	StopScript   = aside("StopScript")
	Reconfigure  = aside("Reconfigure")
)

// What a watch says of itself.
const (
	Unrecorded     Code = "Unrecorded"
	Skirmishes     Code = "Skirmishes"
	WatchLapsed    Code = "WatchLapsed"
	ChangesUnowned Code = "ChangesUnowned"
	WatchBroke     Code = "WatchBroke"
	WatchCut       Code = "WatchCut"
	NotAllRead     Code = "NotAllRead"
)
