package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const readRecord = "Helm keeps them in a Secret, so reading them takes `list` on the namespace's Secrets, and no " +
	"snapshot has them."

var helmTexts = texts{
	// What a chart takes from the cluster, and from its repositories.
	message.LookupIsEmpty: say(
		"The chart calls `lookup`, which finds nothing when {{.Deployer}} deploys it. " +
			"So it found nothing here either."),
	message.LookedUpRedacted: say(
		"The chart fills it from a Secret, which the snapshot holds without its values."),
	message.LookupUnanswered.Code: say(
		"Its chart looks up {{code .Name}}, which was taken to be absent, so the real deploy may render differently. " +
			"{{.Detail}}"),
	message.FailsWithoutLookup.Code: say(
		"{{.Then}} That may be because it looks up {{with .Name}}{{code .}}, which cannot be read. " +
			"{{$.Detail}}{{else}}a Secret, which the snapshot holds without its values. " +
			"Check it with `--cluster mirror`.{{end}}"),
	message.OldValuesUnknown.Code: say(
		"The upgrade reuses the release's values, and those cannot be read. " + readRecord),
	message.OldValuesUnread.Code: say(
		"An upgrade of {{code .Name}} reuses any values that the release was given before, and those cannot be read. " +
			"Pass the values, or `--reset-values` if there are none. " + readRecord),
	message.OldValuesAssumed.Code: say(
		"An upgrade of {{code .Name}} reuses any values that the release was given before. " +
			"Its record cannot be read, so it was taken to have none. " +
			"Pass the values, or `--reset-values` if there are none. " + readRecord),
	message.SchemaUnread.Code: say(
		"The chart's values were not validated, since its schema refers to something that cannot be had: " +
			"{{quoted .Detail}}."),
	message.LockIsStale.Code: say(
		"The lock file of the chart {{code .Name}} is out of date, so `helm dependency build` fails, and does not " +
			"fetch {{code .Other}}. Run `helm dependency update`, and commit the lock."),

	// What helmfile and Atmos resolve, and what they keep to themselves.
	message.NeedsHelmfile.Code: say(
		"{{with .Detail}}Its {{code $.Name}} is {{.}}{{else}}It has {{code .Name}}{{end}}, so only helmfile can " +
			"render it. Pipe `helmfile template` to `check - --deployer helm`, or add an exclude rule for the " +
			"Release."),
	message.OutsideRepository.Code: say(
		"Its folder {{code .File}} is outside the repository. " +
			"Run the check where Atmos runs, or vendor the component."),
	message.ReplaceServerSide.Code: say(
		"The release {{code .Name}} is server-side, and Helm then refuses `force`, which replaces whole objects. " +
			"Take it out, or use `forceConflicts`."),
	message.CommitsInstead.Code: say(
		"Atmos commits it to a Git repository, and applies nothing. Check that repository."),
	message.ValuesStandIn: say(
		"Some of its values are encrypted, or looked up only by the deploy. " +
			"Its fields and their owners were checked, with stand-ins for those."),
	message.NoBaseForOutput: say(
		"The resolved settings are a file that the base does not have, so every finding is counted as this change's."),
}
