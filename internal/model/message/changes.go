package message

// Why a workload's Pods restart.
const (
	TemplateChanges   Code = "TemplateChanges"
	ContainerRestarts Code = "ContainerRestarts"
	WorkloadRecreated Code = "WorkloadRecreated"
	ReloaderRestarts  Code = "ReloaderRestarts"
)

// Why they keep running, although their template or their configuration changes.
const (
	RolloutPaused      Code = "RolloutPaused"
	WaitsForDelete     Code = "WaitsForDelete"
	OnlyNewPods        Code = "OnlyNewPods"
	KeepsOldValues     Code = "KeepsOldValues"
	OnlyFilesRefreshed Code = "OnlyFilesRefreshed"
)

// What a reviewer must not miss.
const (
	NewMajorVersion  Code = "NewMajorVersion"
	ScalesToZero     Code = "ScalesToZero"
	GainsPrivilege   Code = "GainsPrivilege"
	LosesRestriction Code = "LosesRestriction"
	LoosensPodRules  Code = "LoosensPodRules"
	GainsHostAccess  Code = "GainsHostAccess"
	RoleAllowsMore   Code = "RoleAllowsMore"
	RoleIsGranted    Code = "RoleIsGranted"
	PolicyIsDeleted  Code = "PolicyIsDeleted"
)
