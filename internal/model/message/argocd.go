package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What Argo CD would fail on, and what only it can render.
var (
	InvalidApplication   = rejected(api.CauseInvalid, "Argo CD cannot use it: {{quoted .Detail}}. Compare it with Argo CD's reference.")
	JSONArray            = rejected(api.CauseParse, "Argo CD takes one object from a JSON file, and fails on an array. Put the objects in a `List`, or exclude the file.")
	NoDestination        = rejected(api.CauseNamespaceMissing, "Neither it nor its Application's destination has a namespace, so the sync fails. Set one of them.")
	NoProject            = rejected(api.CauseInvalid, "Its project {{code .Name}} is neither in the cluster nor in any unit, so Argo CD does not sync it. Correct `spec.project`, or add the AppProject.")
	SharedResource       = rejected(api.CauseInvalid, "It belongs to the Application {{code .Name}}, so under `FailOnSharedResource=true` the sync fails. Deploy it from only one of them.")
	NeedsPlugin          = unchecked(api.CauseNeedsPlugin, "{{with .Name}}The config management plugin {{code .}}{{else}}A config management plugin{{end}} renders it, and this check runs no plugin. "+checkItsOutput)
	NeedsKustomizePlugin = unchecked(api.CauseNeedsPlugin, "The kustomization in {{code .File}} needs a Kustomize plugin, such as KSOPS, and this check runs none. "+checkItsOutput)
	ClustersRedacted     = unchecked(api.CauseValueUnknown, "The snapshot has Argo CD's cluster Secrets without their values.")
	GeneratorUnknown     = unchecked(api.CauseValueUnknown, generatorLacks+"The Applications that the cluster has for it cannot be read either. {{.Value}}")
)

const (
	checkItsOutput = "Pipe its output to `check - --application FILE`, or add an exclude rule for the Application."
	generatorLacks = "Its generator {{code .Name}} {{with .Detail}}cannot read Argo CD's cluster Secrets. {{.}}{{else}}asks a service, which this check does not.{{end}} "
)

// What a sync passes over, and what a check of one takes for granted.
var (
	KindExcluded = skipped("argocd-excluded", "Argo CD does not deploy this kind: it is excluded, by default or in `argocd-cm`.")
	Generated    = skipped(api.CauseGenerated, "The ApplicationSet's controller writes it. What it deploys is a unit of its own.")

	GeneratorFromLive = omitted(api.OmittedSetting, generatorLacks+"So the {{count .Count `Application`}} that the cluster has for it stood in, and a change to its generators or its template was not checked.")
	SourceIsAnother   = omitted(api.OmittedNotDeployed, "This change edits {{code .File}}, but the source {{code .Name}} is none of the checkout's remotes, so that was taken for another repository's. "+
		"If it is this one, pass {{code (print `--source ` .Name `=.`)}}.")
	AssumedHelmEnabled = omitted(api.OmittedAssumed, "It has `helmCharts`, which fail unless `argocd-cm` has the build option `--enable-helm`. That could not be read, and was taken to have it.")

	SyncedByHand     = say("It is synced by hand, so the merge alone deploys nothing of it. The report is about its next sync.")
	SettingsUnknown  = say("Argo CD's `argocd-cm` is not in the repository and {{with .Detail}}cannot be read from the cluster{{else}}not in the cluster{{end}}, so its ignore rules and exclusions were not applied, and every build option was allowed. {{.Detail}}")
	SettingsFromFile = say("Argo CD's settings were taken from {{code .File}}, since its `argocd-cm` {{with .Detail}}cannot be read from{{else}}is not in{{end}} the cluster. {{.Detail}}")
	PausedLive       = say("The live Application has automated sync or `selfHeal` off, and Git has it on. Once its parent syncs, it puts back what was changed by hand.")
	RenderedTwice    = say("It renders {{codes .Names}} more than once. Argo CD deploys the last, and so that one was checked.")
	RevisionUnknown  = say("It uses `$ARGOCD_APP_REVISION`. The commit is not known before the merge, so a row of `f` stood in for it.")
)
