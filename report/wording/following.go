package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

var followingTexts = texts{
	// Sources that cannot be had.
	message.SourceUnknown.Code: say(
		"Its source {{code .Name}} is not among the rendered objects, and {{with .Detail}}cannot be read from the " +
			"cluster. {{.}}{{else}}not in the cluster.{{end}} Add it to the repository, or give " +
			"{{code (print `--source ` .Name `=FOLDER`)}}."),
	message.SourceNotCached.Code: say(
		"Its {{.Kind}} is remote and not in the cache, and `--offline` forbids fetching it. " +
			"Run once without `--offline`, with the same `--cache-dir`."),
	message.SourceNotFetched.Code: say(
		"{{code .Name}} cannot be fetched: {{quoted .Detail}}. `--source` can name a mirror or a folder for it."),
	message.SourceUnsupported.Code: say(
		"Its source {{code .Name}} {{.Detail}}, which this check cannot read. " +
			"Put its files in a folder, and give {{code (print `--source ` .Name `=FOLDER`)}}."),
	message.SourceIsSecret.Code: say(
		"Where its files are depends on a Secret's value, which is never fetched or shown. " +
			"Give `--source` a folder for it."),
	message.SubmoduleNotFetched.Code: say(
		"It reads a submodule that is not checked out. {{.Detail}}"),
	message.RemoteBase.Code: say(
		"{{code .File}} refers to a remote resource in a place where it is not fetched. " +
			"Vendor it, or deploy it as a source of its own."),

	// Values that cannot be had.
	message.HolderAbsent.Code: say(
		"It takes values from {{code .Name}}, which this change does not render and {{with .Detail}}which cannot be " +
			"read from the cluster. {{.}}{{else}}the cluster does not have. " +
			"Flux waits for it: add it, or make it `optional`.{{end}}"),
	message.HolderNotInGit.Code: say(
		"It takes values from {{code .Name}}, which is not in the repository. If your cluster has it, check against " +
			"the cluster or a snapshot. For a Kustomization's variables, `substitute` in the config file does too."),
	message.ValuesUnknown.Code: say(
		"It takes values from {{code .Name}}, which {{.Detail}}"),
	message.DeclarerUnknown.Code: say(
		"The object {{code .Name}} is not known in full, and so neither is what it deploys. {{.Detail}}"),
	message.DependencyUnknown.Code: say(
		"Its `dependsOn` waits for {{code .Name}}, which is not among the rendered objects and cannot be read from " +
			"the cluster. Check the name. {{.Detail}}"),
	message.UndefinedVariable.Code: say(
		"It uses {{with .Names}}{{codes .}}{{else}}a variable{{end}}, which its Kustomization's `postBuild` does not " +
			"define. Flux fails on that from 1.9, and left it empty before. " +
			"Correct the name, define it, or write `$${NAME}` if it is meant literally."),
	message.DeclaredTwice.Code: say(
		"{{codes .Names}} both declare it, with different settings, and each is deployed in turn. Keep one of them."),
	message.SettingIsSecret.Code: say(
		"A Secret's value goes into {{codes .Names}}, which a report would have to show. " +
			"Take that value from a ConfigMap."),
	message.NameFromSecret.Code: say(
		"An object's name here depends on a Secret's value, so it is neither looked up nor shown. " +
			"Take the name from a ConfigMap."),
	message.MayBeBrought.Code: say(
		"{{.Detail}} But {{codes .Names}} was not rendered, and may bring it."),
	message.ChangedInSecret: say(
		"this change alters in a form that cannot be read here. Check again once that is deployed."),
	message.NotInTheClear: say(
		"cannot be read from Git as it is, and {{with .Detail}}not from the cluster. " +
			"{{.}}{{else}}is not in the cluster yet. Check again once it is deployed.{{end}}"),
	message.OnlyRedacted: say(
		"a snapshot holds without its values. Check it with `--cluster mirror`."),
	message.NoCluster.Code: say(
		"No cluster is given for it."),
	message.NotConnected.Code: say(
		"The cluster cannot be used: {{brief .Detail}}."),

	// What the deployer would fail on.
	message.InvalidDeclaration.Code: say(
		"Flux cannot use it: {{quoted .Detail}}. Compare it with Flux's reference."),
	message.SourceRemoved.Code: say(
		"This change removes its source {{code .Name}}. Keep the source, or remove what uses it too."),
	message.PathMissing.Code: say(
		"Its source has no {{.Kind}} {{code .File}}, so the deploy fails. " +
			"Correct the path, and see that nothing ignores it."),
	message.FileUnreadable.Code: say(
		"The {{.Kind}} {{code .File}} cannot be read: {{brief .Detail}}."),
	message.JsonnetFails.Code: say(
		"Jsonnet cannot evaluate {{code .File}}: {{quoted (or .Value .Detail)}}. Run `jsonnet` on it" + fullMessage),
	message.BuildFails.Code: say(
		"Kustomize cannot build it: {{with .File}}{{code .}}: {{$.Other}} It says {{end}}{{quoted .Value}}. " +
			"Run {{code .Snippet}}" + fullMessage),
	message.ForeignFile.Code: say(
		"This change adds {{code .File}}, which is no manifest, to a folder in which Flux takes every YAML file for " +
			"one. List it in `.sourceignore`, or add a `kustomization.yaml`."),
	message.InvalidVariable.Code: say(
		"Flux fails on the variable {{code .Name}}. A name has only letters, digits and `_`, and starts with no " +
			"digit."),
	message.NoDecryption.Code: say(
		"It is encrypted with SOPS and its Kustomization has no `decryption`, so Flux fails on it. " +
			"Add `decryption: {provider: sops}` with its key."),
	message.ChartInvalid.Code: say(
		"The chart {{code .Name}} cannot be loaded: {{quoted .Detail}}. Run `helm lint` on it."),
	message.ValuesInvalid.Code: say(
		"Flux cannot take values from the key {{code .Field}} of {{code .Name}}: {{.Detail}}. " +
			"Correct it, or `valuesFrom`."),
	message.PostRendererFails.Code: say(
		"Its post-renderers fail: {{quoted .Value}}. Check their targets, and that the chart has no object twice."),
	message.CRDNeverInstalled.Code: say(
		"Its CRD is in the chart's `crds/`, which this deploy skips. Stop skipping it, or install the CRD first."),
	message.IndexNamesRegistry.Code: say(
		"The index of {{code .Name}} points to a registry for this chart, and Flux does not follow it there. " +
			"Give the HelmRepository that registry's `oci://` address, and `type: oci`."),
	message.RepositoryType.Code: say(
		"Its source {{code .Name}} has {{if .Other}}`type: oci` and no `oci://` address{{else}}an `oci://` address " +
			"and no `type: oci`{{end}}, so Flux fetches nothing from it. Give it both, or neither."),
	message.SetFails.Code: say(
		"The Flux Operator cannot fill in its templates. {{with .Other}}It says {{quoted .}}. {{end}}" +
			"{{with .Detail}}{{.}} {{end}}" +
			"Run `flux-operator build resourceset` on it."),
	message.TagMismatch.Code: say(
		"The tag {{code .Other}} holds the chart's version {{code .Name}}, and Flux refuses that. " +
			"Push the chart under its own version."),
	message.DependencyRemoved.Code: say(
		"This change removes {{code .Name}}, which its `dependsOn` waits for, so Flux stops deploying it. " +
			"Change its `dependsOn` too."),
	message.DependencyAbsent.Code: say(
		"Its `dependsOn` waits for {{code .Name}}, which is neither among the rendered objects nor in the cluster, " +
			"so Flux never deploys it. Correct the name or the namespace."),
	message.NamespaceInNoUnit.Code: say(
		"The namespace {{code .Namespace}} does not exist, and no unit brings it. " +
			"Correct the name, or add a Namespace to the repository."),
	message.DependencyCycle.Code: say(
		"Its `dependsOn` is a cycle, so Flux never deploys it: {{.Detail}}. Remove one of these dependencies."),
	message.DependencyIsOwn.Code: say(
		"Its `dependsOn` waits for {{code .Name}}, which does not exist until this very unit is deployed. " +
			"So Flux never deploys either. Remove that dependency."),
	message.InclusionCycle.Code: say(
		"These units deploy each other in a cycle: {{.Detail}}. " +
			"Take the last one's manifest out of the path before it."),
	message.TooManyUnits.Code: say(
		"It lies past the limit of {{.Count}} levels or {{.Other}} units. " +
			"Look for one that deploys a renamed copy of itself."),
	message.TooManyPasses.Code: say(
		"Its values keep changing, since units take them from each other in a cycle. " +
			"Break the cycle of `substituteFrom`."),

	// Units that deploy nothing, or not all that the repository has.
	message.Suspended.Code: say(
		"Its unit is suspended, so this merge does not deploy it."),
	message.GeneratedByOperator.Code: say(
		"The Flux Operator writes it. What it deploys is a unit of its own."),
	message.CopiedByOperator.Code: say(
		"The Flux Operator copies its data from another object in the cluster."),
	message.InputsFromLive.Code: say(
		"Only the Flux Operator knows its inputs, so its templates were not checked. " +
			"The {{count .Count `unit`}} that the cluster has for it stood in.{{with .Detail}} {{.}}{{end}}"),
	message.HooksDisabled.Code: say(
		"This deploy runs no hooks."),
	message.CRDsSkipped.Code: say(
		"This deploy skips `crds/`."),
	message.SuspendedInGit.Code: say(
		"It is suspended in Git, so a merge deploys nothing of it. The change that resumes it is checked in full."),
	message.SuspendedNow.Code: say(
		"This change suspends it. It was still checked, since Flux may deploy it once more before it sees that."),
	message.SuspendedLive.Code: say(
		"It is suspended in the cluster, so Flux deploys nothing of it, and it was not checked. " +
			"To have it checked as it resumes, set `suspend: false` in Git."),
	message.StillSuspended.Code: say(
		"This change resumes it in Git, but it stays suspended in the cluster until `flux resume`. " +
			"It was checked as it deploys then."),
	message.SourceSuspended.Code: say(
		"Its source {{code .Name}} is suspended, so it gets no new files. " +
			"It was checked as it deploys once that is resumed."),
	message.SourcePinned.Code: say(
		"Its source {{code .Name}} is this repository at {{code .Other}}, so this merge does not change its files. " +
			"They are checked in the change that moves it to another revision."),
	message.SameVersion.Code: say(
		"The edit of the chart {{code .File}} deploys nothing, since its version stays {{code .Other}}. " +
			"Raise the version, or set `reconcileStrategy: Revision`."),
	message.OtherCluster.Code: say(
		"It deploys to the cluster {{code .Name}}. To check it, pass " +
			"{{code (print `--cluster-context ` .Name `=CONTEXT`)}} or `--cluster-state`."),
	message.NotOfThisCluster.Code: say(
		"No unit deploys it and this cluster does not have it, so it is taken to belong to another. " +
			"To check it, pass {{code (print `--cluster-context ` .Name `=CONTEXT`)}}, or name its file as a path."),
	message.NotSelected.Code: say(
		"No `--unit` selects it."),
	message.NotFetched.Code: say(
		"This change does not touch it, so its remote source was not fetched, and any units that it declares were " +
			"not seen."),
	message.NotOpened.Code: say(
		"Its chart is not in the cache, so it is not known whether a CRD or an autoscaler of this change bears on " +
			"its objects."),
	message.NotInAnyUnit.Code: say(
		"No unit reads it. List it where one does, or name it as a path if something else deploys it."),
	message.EditUnread.Code: say(
		"No unit that was checked reads it. If it is deployed, check that deploy too: name it as a path, or as a " +
			"target in the config file. If it should be deployed, list it where a unit reads it."),
	message.EditOfOtherTarget.Code: say(
		"The target {{code .Name}} reads it, and this run does not check that target."),
	message.OtherEnvironment.Code: say(
		"It is deployed together with a file that this change edits, and no unit that was checked reads it. " +
			"To check that environment too, add a target for it to the config file. " +
			"To do without, add an accept rule with the code `other-environment`."),
	message.EditEncrypted.Code: say(
		"It is encrypted, so no server could judge it. To check it, decrypt it in an earlier step."),
	message.SubmoduleUnread.Code: say(
		"It is a submodule that is not checked out, and {{if .Might}}only a base that is a Git checkout can show " +
			"whether this change moves it{{else}}this change points it at another commit{{end}}. " +
			"Check it out, as with `submodules: true` for actions/checkout."),
	message.SubmoduleNotInBase.Code: say(
		"The base lacks this submodule's files, so the change cannot be compared with it. " +
			"Run `git submodule update --init --recursive` in the base."),
	message.KeyNotRead.Code: say(
		"It holds a decryption key, which the roles of `ssa-preflight rbac` may not read."),
	message.RootUnread.Code: say(
		"Git does not have it and the cluster's cannot be read, so it is taken to have no patches or variables. " +
			"{{.Detail}}"),
	message.OnlyKeysChecked: say(
		"It is encrypted with SOPS. Its keys, their owners and its metadata were checked, with placeholders for its " +
			"values."),
	message.NameNotKnown: say(
		"It names a Secret that is generated from an encrypted file, so the hash in that name is not known."),
	message.UpgradedByEveryCommit: say(
		"Its chart has `reconcileStrategy: Revision`, so every merge upgrades it, whatever that changes."),
	message.AppliedByHand: say(
		"No unit deploys this {{.Kind}}. It was followed as this change has it, which counts once someone applies " +
			"that."),
	message.RootAssumed: say(
		"The Application that deploys this chart is not in Git. It is taken to sync and prune by itself, with one " +
			"environment's values file and no other values."),
	message.AssumedAddress: say(
		"The checkout has no remote, so {{codes .Names}} was taken to be this repository, which has the folders that " +
			"are deployed from there."),
	message.IsSuspended: say(
		"It is suspended in Git, so nothing deploys what differs."),
}
