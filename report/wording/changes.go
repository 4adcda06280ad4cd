package wording

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// changesTexts say what a deploy does. Each follows the name of the object that it is about.
var changesTexts = texts{
	message.TemplateChanges: say(
		"{{if .Might}}Only {{end}}{{codes .Names}} change{{if eq (len .Names) 1}}s{{end}} in the Pod template." +
			"{{if .Unseen}} All old Pods stop before the new ones start.{{end}}"),
	message.ContainerRestarts: say("A container whose image changes is started again."),
	message.WorkloadRecreated: say("The deploy deletes it and creates it again."),
	message.ReloaderRestarts:  say("{{code .Name}} changes, and an annotation asks Reloader to restart the Pods."),

	message.RolloutPaused: say("The rollout is paused, so the Pods stay as they are until it is resumed."),
	message.WaitsForDelete: say(
		"Its update strategy replaces no Pod, so each stays as it is until someone deletes it."),
	message.OnlyNewPods: say("Only the Pods that it creates later get the change."),
	message.KeepsOldValues: say(
		"{{code .Name}} changes, but the Pods keep the old values until someone restarts them."),
	message.OnlyFilesRefreshed: say(
		"{{code .Name}} changes. The Pods get the new files, and use them only if the program reads them again."),

	message.NewMajorVersion:  say("{{code .Name}} goes from {{code .Other}} to {{code .Detail}}."),
	message.ScalesToZero:     say("It goes from {{count .Count \"replica\"}} to none."),
	message.GainsPrivilege:   say("Its Pods get {{codes .Names}}."),
	message.LosesRestriction: say("Its Pods no longer have {{codes .Names}}."),
	message.LoosensPodRules:  say("Pod Security there is lowered from {{code .Other}} to {{code .Detail}}."),
	message.GainsHostAccess:  say("Its Pods get {{codes .Names}}."),
	message.RoleAllowsMore:   say("It now allows {{codes .Names}}."),
	message.RoleIsGranted:    say("It gives {{code .Name}} to {{codes .Names}}."),
	message.PolicyIsDeleted:  say("Its rules on network traffic no longer apply."),
}
