package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const jsonPatch = "kubectl patch {{.Address}}{{.On}} --type=json -p {{shell .Snippet}}"

const cannotChange = "{{with .Names}}{{codes .}}{{else}}A field{{end}} cannot change on an object that exists. "

var remediesTexts = texts{
	// What to find out before a review can end.
	message.AgreeOnDeployer.Code: inquire(
		"{{capital .Rival}} deploys this object too. Agree on which of the two does, and take it out of the other."),
	message.FindPipeline.Code: inquire(
		"Find out whether {{.Who}} still deploys {{codes .Names}}. " +
			"If it does, take the field out of one side; if not, add a force rule."),
	message.FindPurpose.Code: inquire(
		"Find out why {{.Who}} writes {{codes .Names}}, and whether it can be told not to."),
	message.FindController.Code: inquire(
		"Find out whether the controller of {{code .Controller}} manages {{codes .Names}}."),
	message.FindWriter.Code: inquire(
		"Find out what runs under the name {{code .Manager}}. " +
			"If it keeps writing {{codes .Names}}, reconfigure it or take the field out of Git; if not, add a force " +
			"rule."),
	message.ChooseSource.Code: inquire(
		"Decide whether Git or {{.Who}} should set {{codes .Names}}, and stop the other from setting it."),
	message.SettleWithOwner.Code: inquire(
		"Git can neither drop {{codes .Names}} nor safely take it from {{.Who}}. Settle it with whoever runs that."),
	message.FindAutoscaler.Code: inquire(
		"See whether an autoscaler still targets it. If one does, take `replicas` out of Git; if not, add a force " +
			"rule."),
	message.SupplyValue.Code: say(
		"Give the deploy the live value of {{codes .Names}}, or take the field out of Git. " +
			"If Git's value is the right one, add a force rule."),
	message.CatchUp.Code: say(
		"Set {{codes .Names}} in Git to the live version or a later one. If you mean to roll back, add a force rule."),
	message.SettleByHand.Code: say(
		"The usual remedy failed in a sandbox, so this needs a closer look. {{.Detail}}"),
	message.StateReplicas.Code: say(
		"Set `replicas` to the count that should run."),
	message.KeepInOneUnit.Code: say(
		"Keep it in one unit only. To take it out of the other without deleting it, give it that deployer's marker " +
			"against pruning first."),
	message.NameEachPipeline.Code: say(
		"Give each pipeline a field manager of its own, or add the fields to this manifest."),
	message.AvoidRecreation.Code: say(
		"If it must not be deleted and created again, {{if .Might}}keep the value that cannot change, or deploy it " +
			"under a new name{{else}}take that setting out{{end}}."),
	message.AgreeWithLive.Code: say(
		"The server refuses Git's value of {{codes .Names}}, so give it the live one."),
	message.ShowOwners.Code: paste(
		"This shows every owner:",
		"sh", "kubectl get {{.Address}} --show-managed-fields -o jsonpath='{.metadata.managedFields}'{{.On}}"),

	// Ways to cede.
	message.DeleteLines.Code: paste(
		"Delete {{codes .Names}} from Git{{if .Fixable}}, by hand or with `ssa-preflight fix`{{end}}:",
		"diff", "{{.Snippet}}"),
	message.DeleteByHand.Code: say(
		"Delete {{codes .Names}} from {{code .File}} by hand; a YAML anchor or the layout keeps it from being a " +
			"simple edit."),
	message.RemoveFromSource.Code: say(
		"Remove {{codes .Names}} from the source that renders this object."),
	message.PatchOut.Code: paste(
		"Remove {{codes .Names}} where it is set, or add this patch to the kustomization in {{code .File}}:",
		"yaml", "{{.Snippet}}"),
	message.StopRendering.Code: say(
		"Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition."),
	message.GuardReplicas.Code: paste(
		"Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition such as this:",
		"yaml", "{{.Snippet}}"),
	message.UnsetInValues.Code: paste(
		"Stop the chart from rendering {{codes .Names}}, with a value{{with .File}} in {{code .}}{{end}}. "+
			"If it has no such value, add this to the HelmRelease:",
		"yaml", "spec:\n  postRenderers:\n    - kustomize:{{indent 8 .Snippet}}"),
	message.PostRender.Code: paste(
		"Stop the chart from rendering {{codes .Names}}. If it has no value for that, give Helm a post-renderer that "+
			"applies this Kustomize patch:",
		"yaml", "{{.Snippet}}"),
	message.NoValueOmits.Code: paste(
		"No value of the chart leaves out only {{codes .Names}}.{{with .Other}} {{code .}} does, but it also adds or "+
			"changes a {{$.Detail}}.{{end}} {{with .File}}Take it out of {{code .}}, or give{{else}}Give{{end}} Helm "+
			"a post-renderer that applies this Kustomize patch:",
		"yaml", "{{.Snippet}}"),
	message.RemoveWhereSet.Code: say(
		"Remove {{codes .Names}} where it is set. A patch in {{code .File}} does not, since something sets it " +
			"afterwards."),
	message.InNextFix.Code: say(
		"`ssa-preflight fix` edits for {{.Count}} objects of a unit at a time, so run it again until these are ceded " +
			"too."),
	message.SetValues.Code: paste(
		"Give the chart these values. It then renders the same, but for {{codes .Names}}:",
		"yaml", "{{.Snippet}}"),
	message.Amend.Code: paste(
		"Stop setting {{codes .Names}}, with {{.Detail}}. Make this edit by hand, or with `ssa-preflight fix`:",
		"diff", "{{.Snippet}}"),
	message.AmendUnseen.Code: paste(
		"Stop setting {{codes .Names}}, with {{.Detail}}. {{if .Snippet}}Add this to{{else}}Edit{{end}} "+
			"{{code .File}}{{if .Might}}, and take the object out of its `replicas`,{{end}} by hand, or with "+
			"`ssa-preflight fix`.",
		"yaml", "{{.Snippet}}"),
	message.PatchInDeployer.Code: paste(
		"Remove {{codes .Names}} where it is set, or add this patch to the Flux Kustomization:",
		"yaml", "spec:{{indent 2 .Snippet}}"),
	message.IgnoreDifferences.Code: paste(
		"Add this to the Argo CD Application; both halves are needed.{{if .Unseen}} Then pass it with "+
			"`--application`, so that this check sees it.{{end}}",
		"yaml", "{{.Snippet}}"),
	message.IgnoreDifferencesEarly.Code: paste(
		"Add this to the Argo CD Application; both halves are needed. "+
			"Argo CD may sync the merge before it has the rule, so in the same change give the field its live value.",
		"yaml", "{{.Snippet}}"),
	message.IgnoreInFlux.Code: paste(
		"Add this to the Flux Kustomization (kustomize-controller 1.9 or later).{{if .Unseen}} Then pass it with "+
			"`--kustomization`, so that this check sees it.{{end}}",
		"yaml", "{{.Snippet}}"),
	message.StopDeploying.Code: say(
		"Take the whole object out of {{code .File}}, and use the one that the platform installs."),
	message.SetOnlyAtFirst.Code: say(
		"Deploy {{codes .Names}} only when the object is first created, as a chart can with `.Release.IsInstall`. " +
			"Do not just delete it: a new cluster needs your part of it."),
	message.CedeApart.Code: say(
		"Stop setting {{codes .Names}} here alone, in an overlay or a copy. " +
			"{{code .File}} is shared with {{.Detail}}, which may need it."),
	message.ForcedTogether.Code: say(
		"The steps for {{code .Field}} take this object's other fields too."),
	message.CededTogether.Code: say(
		"The steps for {{code .Field}} cede this object's other fields too."),
	message.CedeInKix.Code: paste(
		"Set this on the resource in Kix.",
		"nix", "{{.Snippet}}"),

	// The means of an edit that cedes.
	message.ByOverlay: say(
		"an edit of the overlay"),
	message.ByValue: say(
		"the chart value that leaves it out"),
	message.ByPostRenderer: say(
		"a post-renderer, since no chart value leaves it out"),
	message.ByLiveValue: say(
		"its live value for this one merge, which may be synced before the rule is"),
	message.ByIgnoreRule: say(
		"an ignore rule"),

	// What must come before a cede, so that the live value survives it.
	message.EditLastApplied.Code: paste(
		"A client-side apply resets a field that leaves the manifest. "+
			"So first take {{codes .Names}} out of kubectl's record of the last apply:",
		"sh", "kubectl apply view-last-applied {{.Address}} -o json{{.On}} | kubectl patch --local -f - -o json "+
			"--type=json -p {{shell .Snippet}} | kubectl apply set-last-applied -f -{{with .Namespace}} -n "+
			"{{shell .}}{{end}}{{.On}}"),
	message.UpgradeServerSide.Code: say(
		"A client-side upgrade resets a field that leaves the chart, so make this upgrade with `--server-side=true`."),
	message.AwaitNewOwner.Code: say(
		"Nobody else owns the field yet, so dropping it now would lose its live value. " +
			"Wait until its new owner has written it."),
	message.HandOverReplicas.Code: paste(
		"Dropping `replicas` now would reset the count to 1. So first have the cluster keep the current count, until "+
			"the autoscaler takes over. This command changes no value:",
		"sh", "echo {{shell .Snippet}} | kubectl apply --server-side --field-manager={{.Manager}} -f - -n "+
			"{{shell .Namespace}}{{.On}}"),

	// When to run a command that the old manifests would undo, or turn to harm.
	message.RunLast: say(
		"Run this shortly before the {{.Merge}}, so that the old manifests are not deployed again in between."),
	message.RunAfterMerge: say(
		"Run this after the {{.Merge}}, and then have the deploy retried. " +
			"It fails until then, so this check needs a rule that accepts it."),

	// Ways to force, or to make a force unnecessary.
	message.CopyIntoGit.Code: say(
		"If the live value of {{code .Field}} should stay, copy it into Git and the conflict goes away."),
	message.SetInGit.Code: say(
		"If the live value should stay, set {{code .Field}} to {{code .ValueAsJSON}} in Git " +
			"and the conflict goes away."),
	message.PasteIntoGit.Code: paste(
		"If the live value should stay, set {{code .Field}} to this in Git and the conflict goes away:",
		"yaml", "{{.Snippet}}"),
	message.AcceptTakeover.Code: paste(
		"{{capital .Deployer}} will overwrite {{codes .Names}} without asking.{{if .Might}} If the live value should "+
			"stay, copy it into Git.{{end}} To accept the overwrite, so that this check passes, add this under "+
			"`rules:` in `.ssa-preflight.yaml`:",
		"yaml", "{{.RuleText}}"),
	message.RuleToAdd: say(
		"{{.RuleText}}"),
	message.TakenAsApproved.Code: say(
		"{{capital .Deployer}} takes {{codes .Names}}, as a rule approves."),
	message.Release.Code: paste(
		"{{if .Might}}To keep the live value, copy it into Git. "+
			"To replace it, run this to let the deploy {{else if or .Names .Detail}}Let the deploy {{end}}"+
			"{{with .Names}}{{if $.Might}}overwrite{{else}}take{{end}} "+
			"{{codes .}}{{end}}{{if and .Names .Detail}} and {{end}}{{with .Detail}}remove the old {{.}}{{end}}"+
			"{{if or .Names .Detail}}. {{end}}{{with .Stale}}End the old claim of {{codes .}} to what Git sets, so "+
			"that what leaves Git will leave the cluster. {{end}}{{with .Manager}}If {{code .}} still deploys it, "+
			"change it there too. {{end}}{{with .Then}}{{.}} {{end}}This command only changes Kubernetes' record of "+
			"who set it, and restarts nothing:",
		"sh", jsonPatch),
	message.MindOtherForces.Code: say(
		"The force flag also takes {{codes .Names}}, so cede or settle the fields there first."),
	message.ForceOnce.Code: force(
		"Deploy once with the force flag, then go back to deploying without it"),
	message.CedeThenForce.Code: force(
		"A force takes every field of the object, so cede the others first, then force once"),
	message.ReviewThenForce.Code: force(
		"A force takes every field of the object, so settle those under review first, then force once"),

	// Ways out of a refusal.
	message.ClearLive.Code: paste(
		"A client-side deploy leaves {{.Detail}} in place, where it clashes with the manifest. "+
			"{{.Then}} This makes that one change at once, which restarts the Pods if it is in their template:",
		"sh", jsonPatch),
	message.StopBlocker.Code: say(
		"{{capital .Who}} keeps writing {{codes .Names}}, which clashes with the manifest. " +
			"Reconfigure it, or make Git agree with it."),
	message.ClearByHand.Code: say(
		"Remove {{.Detail}} from the live object, or make Git agree with it."),
	message.KeepOneItem.Code: say(
		"The list {{code .Field}} has {{code .Other}} twice, which server-side apply refuses. " +
			"Keep one of the two: the last, if it is meant to override the first."),
	message.DropUnknownField.Code: say(
		"Delete {{code .Field}}, which its kind does not have: a client-side deploy drops it, and a server-side one " +
			"fails on it. If it is meant to have an effect, correct its spelling or its indentation."),
	message.DropExportFields.Code: say(
		"Delete {{codes .Names}} from the manifest. If Git has no such line, someone applied a copy by hand, and " +
			"only `ssa-preflight check` on the real manifest can tell whether that passes."),
	message.Recreate.Code: paste(
		recreate,
		"sh", `[ "$(kubectl get {{.Address}}{{.On}} --ignore-not-found -o jsonpath='{.metadata.uid}')" != `+
			"{{shell .Other}} ] || kubectl delete {{.Address}}{{.On}}{{with .Snippet}} {{.}}{{end}}"),
	message.RecreateByHand.Code: say(recreate),
	message.KeepOrReplace.Code: say(
		cannotChange + "Put the old value back, or deploy it under a new name and move over. {{.Detail}}"),

	// What deleting an object interrupts.
	message.OrphansPods: say(
		"Its Pods keep running and their claims stay. The new object adopts them, and existing claims do not change."),
	message.ReplacesPods: say(
		"The new selector cannot adopt its Pods, so they stop, and it is down until the deploy has started new ones. " +
			"Their claims stay."),
	message.TakesClaims: say(
		"The new selector cannot adopt its Pods, and under `whenDeleted: Delete` their claims would be deleted with " +
			"it."),
	message.StopsPods: say(
		"Its Pods stop, so it is down until the deploy has started new ones."),
	message.StopsJob: say(
		"A run in progress stops, and the deploy runs the Job again."),
	message.DropsTraffic: say(
		"It takes no traffic until the deploy, and may get new addresses."),
	message.DropsAccess: say(
		"Its subjects lose that access until the deploy."),
	message.BlocksStarts: say(
		"Running Pods keep what they have, but none that needs it can start until the deploy. " +
			"What Git does not have of it is lost."),
	message.MissedByUsers: say(
		"Whatever refers to it does without it until the deploy."),
	message.DestroysData: say(
		"Do not delete it: that destroys what it holds."),
	message.MayTearDown: say(
		"Deleting it may make its operator tear down what it manages."),

	// Subject opens a step of the plan.
	message.Subject: say(
		"{{codes .Names}}{{if .Unseen}} (the details list them){{end}}{{with .Detail}} in {{.}}{{end}}"),
}

// inquire ends a question on the way to merge without its answer, where there is one.
func inquire(question string) text {
	return say(question +
		"{{if .Might}} To {{.Merge}} before that is settled, give {{codes .Names}} the live value in Git.{{end}}")
}

// force introduces the deployer's own command that forces once.
func force(lead string) text {
	const hint = "{{if .Placeholders}}. Fill in the words in capitals" +
		"{{else if .Piped}}. Pipe the rendered manifests into this{{end}}:"
	return paste(lead+hint, "sh", "{{.Snippet}}")
}

const recreate = cannotChange + "Put the old value back, or delete the object after the {{.Merge}}, so that the " +
	"deploy creates it again. {{.Detail}}"
