package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What a chart takes from the cluster, and from its repositories.
var (
	LookupIsEmpty      = say("The chart calls `lookup`, which finds nothing when {{.Deployer}} deploys it. So it found nothing here either.")
	LookedUpRedacted   = say("The chart fills it from a Secret, which the snapshot holds without its values.")
	LookupUnanswered   = omitted(api.OmittedLookup, "Its chart looks up {{code .Name}}, which was taken to be absent, so the real deploy may render differently. {{.Detail}}")
	FailsWithoutLookup = unchecked(api.CauseValueUnknown, "{{.Value}} That may be because it looks up "+
		"{{with .Name}}{{code .}}, which cannot be read. {{$.Detail}}{{else}}a Secret, which the snapshot holds without its values. Check it with `--cluster mirror`.{{end}}")
	OldValuesUnknown = unchecked(api.CauseValueUnknown, "The upgrade reuses the release's values, and those cannot be read. "+readRecord)
	OldValuesUnread  = omitted(api.OmittedSetting, "An upgrade of {{code .Name}} reuses any values that the release was given before, and those cannot be read. "+
		"Pass the values, or `--reset-values` if there are none. "+readRecord)
	LockIsStale = rejected(api.CauseRender, "The lock file of the chart {{code .Name}} does not have {{code .Value}} as `Chart.yaml` asks for it, so `helm dependency build` fails. "+
		"Run `helm dependency update`, and commit the lock.")
)

const readRecord = "Helm keeps them in a Secret, so reading them takes `list` on the namespace's Secrets, and no snapshot has them."
