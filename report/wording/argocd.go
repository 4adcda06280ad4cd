package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const checkItsOutput = "Pipe its output to `check - --application FILE`, or add an exclude rule for the Application."

const generatorLacks = "Its generator {{code .Name}} {{with .Detail}}cannot read Argo CD's cluster Secrets. " +
	"{{.}}{{else}}asks a service, which this check does not.{{end}} "

var argocdTexts = texts{
	// What Argo CD would fail on, and what only it can render.
	message.InvalidApplication.Code: say(
		"Argo CD cannot use it: {{quoted .Detail}}. Compare it with Argo CD's reference."),
	message.JSONArray.Code: say(
		"Argo CD takes one object from a JSON file, and fails on an array. " +
			"Put the objects in a `List`, or exclude the file."),
	message.NoDestination.Code: say(
		"Neither it nor its Application's destination has a namespace, so the sync fails. Set one of them."),
	message.NoProject.Code: say(
		"Its project {{code .Name}} is neither in the cluster nor in any unit, so Argo CD does not sync it. " +
			"Correct `spec.project`, or add the AppProject."),
	message.SharedResource.Code: say(
		"It belongs to the Application {{code .Name}}, so under `FailOnSharedResource=true` the sync fails. " +
			"Deploy it from only one of them."),
	message.NeedsPlugin.Code: say(
		"{{with .Name}}The config management plugin {{code .}}{{else}}A config management plugin{{end}} renders it, " +
			"and this check runs no plugin. If it only runs Kustomize or Helm, say so under `plugins` in the " +
			"config file. " + checkItsOutput),
	message.NeedsKustomizePlugin.Code: say(
		"The kustomization in {{code .File}} needs a Kustomize plugin, such as KSOPS, and this check runs none. " +
			checkItsOutput),
	message.ClustersRedacted.Code: say(
		"The snapshot has Argo CD's cluster Secrets without their values."),
	message.GeneratorUnknown.Code: say(
		generatorLacks + "The Applications that the cluster has for it cannot be read either. {{.Then}}"),

	// What a sync passes over, and what a check of one takes for granted.
	message.KindExcluded.Code: say(
		"Argo CD does not deploy this kind: it is excluded, by default or in `argocd-cm`."),
	message.Generated.Code: say(
		"The ApplicationSet's controller writes it. What it deploys is a unit of its own."),
	message.GeneratorFromLive.Code: say(
		generatorLacks + "So the {{count .Count `Application`}} that the cluster has for it stood in, and a change " +
			"to its generators or its template was not checked."),
	message.SourceIsAnother.Code: say(
		"This change edits {{code .File}}, but the source {{code .Name}} is none of the checkout's remotes, so that " +
			"was taken for another repository's. If it is this one, pass {{code (print `--source ` .Name `=.`)}}."),
	message.AssumedHelmEnabled.Code: say(
		"It has `helmCharts`, which fail unless `argocd-cm` has the build option `--enable-helm`. " +
			"That could not be read, and was taken to have it."),
	message.SyncedByHand: say(
		"It is synced by hand, so the merge alone deploys nothing of it. The report is about its next sync."),
	message.SettingsUnknown: say(
		"Argo CD's `argocd-cm` is not in the repository and {{with .Detail}}cannot be read from the cluster{{else}}" +
			"not in the cluster{{end}}, so its ignore rules and exclusions were not applied, and every build option " +
			"was allowed. {{.Detail}}"),
	message.SettingsFromFile: say(
		"Argo CD's settings were taken from {{code .File}}, since its `argocd-cm` {{with .Detail}}cannot be read " +
			"from{{else}}is not in{{end}} the cluster. {{.Detail}}"),
	message.PausedLive: say(
		"The live Application has automated sync or `selfHeal` off, and Git has it on. " +
			"Once its parent syncs, it puts back what was changed by hand."),
	message.RenderedTwice: say(
		"It renders {{codes .Names}} more than once. Argo CD deploys the last, and so that one was checked."),
	message.RevisionUnknown: say(
		"It uses `$ARGOCD_APP_REVISION`. The commit is not known before the merge, so a row of `f` stood in for it."),
}
