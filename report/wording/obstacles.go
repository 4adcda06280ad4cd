package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const fullMessage = " for the full message, which may quote a Secret."

const missingRight = "The right to `{{.Name}}` {{code .Resource}} {{with .Namespace}}in the namespace {{code .}}" +
	"{{else}}at the cluster scope{{end}} is missing. "

var obstaclesTexts = texts{
	// What is wrong with a document that parses.
	message.NotAnObject.Code: say(
		"This is not a Kubernetes object, which starts with `apiVersion` and `kind`. " +
			"Put several objects in separate documents, or in a `List`."),
	message.NoKind.Code: say(
		"This document has no `kind`. Add it, or remove a stray `---` above."),
	message.NoAPIVersion.Code: say(
		"This document has no valid `apiVersion`. Add one such as `apps/v1`, and check the key's spelling."),
	message.SpaceInIdentity.Code: say(
		"Its `apiVersion`, `kind`, name or namespace has a space in it. " +
			"Remove that, or see whether the line below is indented too far."),
	message.NoItems.Code: say(
		"This List has no list under `items`, so nothing in it would be deployed. " +
			"Check the key's spelling, and start each item with a dash."),

	// Renders that fail.
	message.HelmFails.Code: say(
		"Helm cannot render the chart: {{quoted .Value}}. Run {{code (print `helm template ` (shell .Name))}}" +
			fullMessage),
	message.KustomizeFails.Code: say(
		"Kustomize cannot build it: {{with .File}}{{code .}}: {{$.Other}} It says {{end}}{{quoted .Value}}. " +
			"Run {{code (print `kustomize build ` (shell .Name))}}" + fullMessage + " Plugins and Helm charts stay " +
			"off here; pipe their output to `-`."),
	message.ChartTooLarge.Code: say(
		"The chart is not rendered: {{.Detail}}."),

	// What settles an object before any request.
	message.NoManifest.Code: say(
		"The object has no manifest."),
	message.Excluded.Code: say(
		"A rule excludes it: {{.Rule.Reason}}"),
	message.SameAsBase.Code: say(
		"It is the same as in the base."),
	message.Encrypted.Code: say(
		"It is encrypted with SOPS. To check it, decrypt it in an earlier step."),
	message.NamelessHook.Code: say(
		"This hook gets a new name on each run, so it has no owners to collide with."),
	message.HookNeverDrifts.Code: say(
		"Hooks come and go, so they do not drift."),
	message.VolatileName.Code: say(
		"Its name differs from one render to the next, so there is nothing to compare."),
	message.OnlyGenerateName.Code: say(
		"It has only `metadata.generateName`, and an apply needs a name. Set `metadata.name`."),
	message.NoName.Code: say(
		"`metadata.name` is missing or is not text. Set it, in quotes if it looks like a number or a boolean."),
	message.NamespaceNotText.Code: say(
		"`metadata.namespace` is not text. Put it in quotes."),
	message.NameNotInPath.Code: say(
		"A name or namespace cannot be `.` or `..`, or hold `/` or `%`. Rename it."),
	message.HasManagedFields.Code: say(
		"It has `metadata.managedFields`, which the server refuses in an apply. " +
			"Delete that block; if this file is a dump of the cluster, pass it to `--state`."),
	message.RecordIsExport.Code: say(
		"It was last deployed from a copy of a live object, with {{codes .Names}}. " +
			"A server-side apply of that file is refused."),
	message.UnknownKind.Code: say(
		"The cluster does not serve {{code .Kind}}. {{range $n, $name := .Names}}{{if $n}} or{{else}}Use{{end}} " +
			"{{code $name}}{{else}}Check the spelling, or install its CRD first{{end}}."),
	message.APIUnavailable.Code: say(
		"The server behind {{code .Name}} does not answer. See `kubectl get apiservices`."),

	// What only a sandbox can finish.
	message.NeedsCRD.Code: say(
		"Its CRD comes with this change, and a dry run cannot install it."),
	message.NeedsNamespace.Code: say(
		"Its Namespace comes with this change, and a dry run cannot create it."),
	message.NeedsObject.Code: say(
		"It depends on another object of this change, which a dry run cannot write."),
	message.NeedsPolicyVerb.Code: say(
		"No policy can confine writes of admission policies to dry runs, so this identity rightly may not make them."),
	message.NeedsEscalate.Code: say(
		"It grants rights that this identity lacks, so a dry run would need `escalate` or `bind`."),

	// The server's refusals of a manifest.
	message.NamespaceMissing.Code: say(
		"The namespace {{code .Namespace}} does not exist. Add it to the manifests, or pass `--create-namespace` if " +
			"the deployer creates it."),
	message.WebhookUnavailable.Code: say(
		"A webhook does not answer: {{.Detail}}. The deploy will fail too until it does."),
	message.AdmissionRefuses.Code: say(
		"The cluster's admission rules refuse it: {{.Detail}}. Change the manifest, or ask whoever runs the cluster."),
	message.UnknownField.Code: say(
		"It has a field that its kind does not: {{.Detail}}. Check the field's spelling and indentation, and that " +
			"the cluster's version has it."),
	message.FieldsAreOurs: say(
		"Its CRD is not at hand, so it was held to the fields that this check knows and that the base uses. " +
			"If the field is newer than those, check against your cluster, or accept this with a rule."),
	message.WrongType.Code: say(
		"It does not fit its schema: {{.Detail}}. Check the value's type; text that looks like a number or `yes` " +
			"needs quotes."),
	message.RepeatedItem.Code: say(
		"A list has one item twice, which only server-side apply refuses: {{.Detail}}. Keep one of the two."),
	message.WrongTypeFilled.Code: say(
		"It does not fit its schema: {{.Detail}}. Check the value's type. " +
			"Flux drops the quotes around a variable: to keep a number as text, set a variable `quote` to `\"` and " +
			"write `${quote}${NAME}${quote}`."),
	message.StaleCopy.Code: say(
		"It is tied to an older copy of the object: {{.Detail}}. " +
			"Remove `metadata.resourceVersion` and `metadata.uid`."),
	message.Immutable.Code: say(
		"It changes a field that cannot change: {{.Detail}}. Keep the old value, or delete and recreate the object."),
	message.RefusedRedacted.Code: say(
		"An admission policy refuses the Secret, perhaps only because the state holds none of its values. " +
			"Check it with `--cluster mirror`."),
	message.ImmutableRedacted.Code: say(
		"The Secret is immutable and the state holds no values, so it is unknown whether it changes. " +
			"Check it with `--cluster mirror`."),
	message.RefusedStandIn.Code: say(
		"The server refuses it, perhaps only because the snapshot has stand-ins for values that may be secret. " +
			"Check it with `--cluster mirror`."),
	message.ImmutableRandom.Code: say(
		"It is immutable and renders differently each time. The real deploy may keep its values through a `lookup` " +
			"that had no answer here."),
	message.ImmutableVolatile.Code: say(
		"It is immutable and differs from one render to the next, so there is nothing to compare."),
	message.Unmergeable.Code: say(
		"A client-side apply cannot patch a list in which two items share a key, such as one port under TCP and UDP. " +
			"Apply it server-side, or keep those two next to each other."),
	message.TooLongClientSide.Code: say(
		"It is too large for client-side apply, which keeps a copy of it in an annotation: {{.Detail}}. " +
			"Apply it server-side, or make it smaller."),
	message.Invalid.Code: say(
		"The server refuses it: {{.Detail}}. Correct the manifest."),
	message.Clash.Code: say(
		"The manifest is valid, but not together with what the live object has: {{list .Each}}. " +
			"The server says {{.Then}}. No force helps."),

	// Requests that failed whatever they carried.
	message.TimedOut.Code: say(
		"The time ran out. Raise `--timeout`, or see why the cluster is slow."),
	message.Interrupted.Code: say(
		"The check was interrupted. Run it again."),
	message.Unauthorized.Code: say(
		"The cluster refused the credentials (401). They may have expired; renew them."),
	message.Expired.Code: say(
		"The cluster refused the credentials (401), because the {{.Kind}} expired on {{.Other}}. " +
			"`ssa-preflight init --connect` sets up a sign-in that lasts."),
	message.PluginFailed.Code: say(
		"The kubeconfig's credential plugin failed or is not installed. " +
			"Fetch a token in an earlier step, and pass it as `token`."),
	message.MayNotRead.Code: say(
		missingRight + "`ssa-preflight rbac` prints the roles to grant."),
	message.MayNotDryRun.Code: say(
		missingRight + "A dry run needs the rights of a real deploy; `--cluster mirror` needs only `get` and `list`."),
	message.Forbidden.Code: say(
		"The cluster refused the request (403). `ssa-preflight rbac` prints the roles to grant."),
	message.ServerError.Code: say(
		"The API server kept answering {{.Detail}}. Run the check again when it is healthy."),
	message.Unreachable.Code: say(
		"The cluster cannot be reached: {{code .Detail}}. Check the kubeconfig's server address and the network."),
	message.ForeignAnswer.Code: say(
		"Something other than the API server answered, with {{.Detail}}. Check the gateway or proxy in front of it."),
	message.UnusableAnswer.Code: say(
		"The cluster's answer is unusable: {{code .Detail}}. Check that the kubeconfig points at an API server."),

	// What a copy of the cluster cannot answer for.
	message.NotInSnapshot.Code: say(
		"The snapshot does not cover this kind in this namespace. Take it again with these manifests among its paths."),
	message.KeptOutOfSnapshot.Code: say(
		"The snapshot leaves out what may hold a value from a Secret. Check this with `--cluster live` or `mirror`."),
	message.NotInSandbox.Code: say(
		"The sandbox does not serve {{code .Kind}}. Add its CRD to the state or the manifests, or use `--cluster " +
			"live`."),
	message.OnlyInSandbox.Code: say(
		"The cluster does not serve {{code .Kind}}. Use a version that it has."),
	message.NotReplayed.Code: say(
		"{{.Detail}}"),
	message.DefinitionLost: say(
		"Its CRD could not be copied. {{.Detail}}"),

	// What `report` lacks.
	message.ShareMissing.Code: say(
		"No report has this unit. See whether its job failed, ran on another commit, another cluster or with other " +
			"settings, or was left out of the matrix."),
	message.ReportMissing.Code: say(
		"There is no report here. See why its job wrote none."),
	message.ReportBroken.Code: say(
		"It is not a whole JSON report{{with .Detail}} ({{code .}}){{end}}. Run its job again, with `--format json`."),
	message.ReportTooNew.Code: say(
		"It has schema version {{.Count}}, which this release cannot read. Use one release in all jobs."),
	message.ReportOfFailure.Code: say(
		"Its job could not run. {{.Detail}}"),
	message.SharesDiffer: say(
		"{{codes .Names}} were made with different {{.Detail}}, so they are not shares of one run. " +
			"Run all the jobs again."),
	message.NoUnitReported: say(
		"No report has a unit on a cluster that is mapped."),

	// What a deployer passes over or refuses.
	message.OutsideNamespace.Code: say(
		"kubectl refuses an object outside the namespace {{code .Namespace}} that it was given. " +
			"Leave out `--namespace`, or change the object's."),
	message.CRDsOnUpgrade.Code: say(
		"Helm applies `crds/` only when it installs a release, and this is an upgrade. Apply changes to it yourself."),
	message.CRDExists.Code: say(
		"A client-side deploy leaves a CRD that exists as it is."),
	message.CRDTooLate.Code: say(
		"Its CRD is not installed, and Helm installs one in time only from `crds/` on a first install. " +
			"Apply the CRD before this deploy."),
	message.HookOfOtherPhase.Code: say(
		"This hook does not run on an {{.Name}}."),
	message.HookExists.Code: say(
		"The hook's object is left from an earlier run, and client-side Helm can only create hooks. " +
			"Add `before-hook-creation` to its `helm.sh/hook-delete-policy`."),
	message.NotAdoptable.Code: say(
		"The object exists, and Helm refuses to adopt it (invalid ownership metadata): {{with .Owner}}it belongs to " +
			"the release {{code .}} and this is {{code $.Name}}{{else}}it lacks Helm's label and annotations{{end}}. " +
			"Check `--release` and `--namespace`, or deploy and check with `--take-ownership`."),
	message.ForceClientSide.Code: say(
		"The release is still client-side, and Helm refuses to force conflicts then. Add `--server-side=true`."),
	message.ReleaseUnfinished.Code: say(
		"Helm refuses to upgrade the release {{code .Name}}, because its revision {{.Count}} is `{{.Other}}`. " +
			"If no deploy is running, one was cut off: see " +
			"{{code (print `helm history ` (shell .Name) ` -n ` (shell .Namespace))}}, and roll back to the last " +
			"good revision, or uninstall if there is none."),
	message.RecordUnserved.Code: say(
		"Helm cannot upgrade the release {{code .Name}}: its last revision has {{codes .Names}}, which the cluster " +
			"no longer serves. Rewrite its record first, with the Helm plugin `mapkubeapis`."),
	message.RecordTooLarge.Code: say(
		"Helm cannot store the release: packed, the chart's files and what they render pass the 1 MiB that a Secret " +
			"holds. List what the chart does not need in `.helmignore`."),
	message.NoRoomForRecord.Code: say(
		"The namespace {{code .Namespace}} does not exist, and Helm stores the release there before it creates " +
			"anything. Create it first, or deploy and check with `--create-namespace`."),
	message.CreatedTwice.Code: say(
		"The chart has this new object twice, and client-side Helm fails when it creates the second. " +
			"Keep one, or if one is a hook, give it the delete policy `hook-succeeded`."),
	message.NestedAnnotation.Code: say(
		"One of its annotations is a map or a list, which Helm cannot read. Put the value in quotes."),
	message.DefinedTwice.Code: say(
		"It is also defined in {{code .File}}, and Flux's build fails on an object that it has already. " +
			"Keep one definition."),
	message.NoCRDInCRDs.Code: say(
		"Flux applies only CRDs from `crds/`. Move it to `templates/`."),
	message.ForceServerSide.Code: say(
		"Argo CD fails on an object that has the sync option `Force=true`, in Git or live, under server-side apply. " +
			"Remove the option from both, or add `Replace=true` if the object may be deleted on each sync."),
	message.NoDefaultNamespace.Code: say(
		"It has no `metadata.namespace`, and {{.Deployer}} has no default. " +
			"Set it{{with .Kind}}, or if the {{.}} has a `targetNamespace`, pass `--kustomization` or " +
			"`--namespace`{{end}}."),
	message.MalformedVariable.Code: say(
		"It has a `${` that Flux cannot read as a variable. Write `$${` if it is meant literally, or annotate it " +
			"with `kustomize.toolkit.fluxcd.io/substitute: disabled`."),
	message.HookNotSynced.Code: say(
		"Argo CD does not apply this hook in an ordinary sync."),
	message.FluxIgnores.Code: say(
		"Flux does not apply it: `{{.Annotation}}` is `{{.Other}}`."),
	message.FluxOnlyCreates.Code: say(
		"It exists, and Flux only creates it: `{{.Annotation}}` is `IfNotPresent`."),
	message.UnfilledVariable.Code: say(
		"It uses {{with .Names}}{{codes .}}{{else}}a variable{{end}}, which Flux fills at deploy time. " +
			"Pass `--substitute NAME=VALUE`, or write `$${NAME}` if it is meant literally."),
	message.BrokenByVariable.Code: say(
		"It is no longer valid YAML once its variables are filled. Check the values for quotes and colons."),

	// What a check leaves out.
	message.NotManifest.Code: say(
		"No Kubernetes manifest is in it."),
	message.NotInKustomization.Code: say(
		"The kustomization in {{code .File}} does not read it. " +
			"List it there, or name it as a path if something else deploys it."),
	message.NotIncluded.Code: say(
		"It belongs to the Kustomize component {{code .File}}, which nothing in the paths includes. " +
			"Add the overlay that does, or name the file as a path."),
	message.NotInChart.Code: say(
		"The `Chart.yaml` in {{code .File}} makes that folder a chart, which does not render this file. " +
			"Name it as a path if something else deploys it."),
	message.NotRendered.Code: say(
		"Jsonnet is rendered only for an Argo CD Application. Pipe its output to `-`."),
	message.NotFollowed.Code: say(
		"What it deploys was not checked, only the object itself. " +
			"{{if .Unseen}}If that is a chart or a folder of yours, check it as a path of its own. " +
			"Otherwise review it by hand{{else}}Leave out `--follow=false` to check that too{{end}}."),
	message.DeletesUnseen.Code: say(
		"The change deletes it, and its controller may then delete all that it has deployed. " +
			"That was not checked, so review it by hand."),
	message.AssumedTarget.Code: say(
		"Flux has deployed manifests that name no namespace, so its Kustomization is taken to have the " +
			"`targetNamespace` {{code .Namespace}}. Without one, the deploy fails. " +
			"Pass `--kustomization` or `--namespace` to be sure."),
	message.RulesUnread.Code: say(
		"The cluster may refuse what the sandbox accepts.{{with .Names}} Its rules of the kinds {{list .}} " +
			"{{if $.Unseen}}are not in the snapshot: take it again, with a role that `ssa-preflight rbac` " +
			"prints{{else}}could not be read: grant what `ssa-preflight rbac` prints{{end}}.{{end}}{{if .Might}} Its " +
			"OpenAPI schema could not be read, so a field that is too new for it may pass.{{end}}"),
	message.RulesNotSaved.Code: say(
		"The snapshot is from an earlier release, and lacks the cluster's admission policies, quotas, LimitRanges, " +
			"webhooks and node ports, and which fields its version has. Take it again."),
	message.SettingNeedsSource.Code: say(
		"It has `{{.Field}}`, which cannot be applied to these paths, so the real deploy may differ. " +
			"Name the folder or the chart that it deploys, or name its own file as the only path."),

	// Why a file or a kustomization gives no object.
	message.NotRead.Code: say(
		"It is not read: {{.Detail}}."),
	message.DoesNotParse.Code: say(
		"{{upperFirst .Detail}}"),
	message.BuildRefused.Code: say(
		"Kustomize cannot build it: {{.Detail}}."),
	message.AnnotationsNotText.Code: say(
		"Its annotations are not a map of strings. Correct them."),
	message.BuiltNoObject.Code: say(
		"Kustomize built something that is not an object. Run `kustomize build` to see it."),
	message.Halted.Code: say(
		"The check stopped at the first failure. Use `--on-error continue` to check the rest."),
	message.InRender: say(
		"On line {{.Count}} of what {{code .File}} renders: {{.Detail}}"),
}
