package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

var fightsTexts = texts{
	// Why one side of a fight should yield. The evidence's owner is that side, and its Rival the other.
	message.YieldToPurpose: say(
		"{{capital .Who}} should yield: {{.Rival}} manages this field on purpose."),
	message.YieldToScaler: say(
		"{{capital .Who}} should yield: {{.Rival}} scales the workload, as an autoscaler does."),
	message.YieldToController: say(
		"{{capital .Who}} should yield: {{.Rival}} is the object's controller, and makes it from a source of its own."),
	message.YieldToRemover: say(
		"{{capital .Who}} keeps putting the field back, and should yield, unless you can stop whatever removes it. " +
			"The API server's audit log names that."),
	message.ScriptYields: say(
		"{{capital .Who}} should yield. It is a command that something runs again and again, and {{.Rival}} undoes " +
			"it each time."),
	message.DeployerYields: say(
		"{{capital .Who}} should yield, since {{.Rival}} is a program that keeps writing the field. " +
			"If Git's value is the right one, reconfigure that program instead."),
	message.TwoDeployers: say(
		"Both deploy this object. {{capital .Who}} owns no more of it than {{.Rival}} does, so it is the one to " +
			"yield."),
	message.BroaderYields: say(
		"{{capital .Who}} should probably yield: it writes as much of the object as {{.Rival}} or more, and so is " +
			"less likely to be there for this one field."),

	// How it yields.
	message.StopApplying.Code: say(
		"Take {{code .Field}} out of the manifest that {{.Who}} applies. " +
			"If the other side does not own the field at that moment, it is reset until that side next writes."),
	message.DeployOnce.Code: say(
		"Take the object out of what {{.Who}} deploys, in a way that does not prune it, or give both the same value."),
	message.StopScript.Code: say(
		"Find the job or the script that runs it, and stop it. " +
			"If its value is the right one, give that to the other side."),
	message.Reconfigure.Code: say(
		"Configure {{.Who}} to leave {{code .Field}} alone, or give both the same value."),

	// What a watch says of itself.
	message.Unrecorded: say(
		"{{if .Might}}an unrecorded writer, such as a scale to zero{{else}}an unrecorded writer that removes " +
			"it{{end}}"),
	message.Skirmishes: say(
		"{{codes .Names}} changed hands and back once. That may be a hot-fix and its revert, or a slow fight, which " +
			"a longer watch would show."),
	message.WatchLapsed: say(
		"the watch of {{codes .Names}} had to start afresh, so some writes may be missed"),
	message.ChangesUnowned: say(
		"{{codes .Names}} kept changing, and with no record of owners a fight there goes unseen"),
	message.WatchBroke: say(
		"The watch of {{codes .Names}} was down when the time ended, so its last writes are missed. {{.Detail}}"),
	message.WatchCut: say(
		"The watch was interrupted before its time was up."),
	message.NotAllRead: say(
		"{{codes .Names}} could not be read. {{.Detail}}"),
}
