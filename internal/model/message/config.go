package message

// Notes on the settings of a run.
const (
	ChangedOnlyLacksBase  Code = "ChangedOnlyLacksBase"
	BaseConfigUnread      Code = "BaseConfigUnread"
	TargetsWithoutCluster Code = "TargetsWithoutCluster"
	GateFromBase          Code = "GateFromBase"
	ManagerFromBase       Code = "ManagerFromBase"
)

// Remarks, which are reasons to look twice at a pass.
const (
	BaseConfigAbsent Code = "BaseConfigAbsent"
	SettingsAltered  Code = "SettingsAltered"
	TargetDropped    Code = "TargetDropped"
)
