package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const secretKey = " the value that {{codes .Names}} wrote, with no conflict: the server does not compare " +
	"`stringData` with `data`. Remove the key if the live value should stay."

var reasonsTexts = texts{
	// Why a conflict has its effect.
	message.LeftAlone: say(
		"{{.Deployer}} is set to leave this field alone."),
	message.TakenOver: say(
		"{{.Deployer}} takes over the fields of {{code .Manager}} as a matter of course."),
	message.PatchKeepsDrift: say(
		"Client-side Helm patches a custom resource only where the chart changed, so the live value stays."),
	message.SameValue: say(
		"The value stays the same, and {{.Deployer}} does not fail on ownership."),
	message.OnlyHidesDiff: say(
		"The Application lists this field under `ignoreDifferences`, but without the sync option " +
			"`RespectIgnoreDifferences=true` that only hides the diff, and the next sync still overwrites it."),
	message.RuleComesLate: say(
		"The Application's new ignore rule comes too late for this merge, which Argo CD may sync before it has the " +
			"rule."),
	message.StringDataNotIgnored: say(
		"The Application ignores this key under `data`, but the manifest has it under `stringData`, which still " +
			"overwrites it."),
	message.DottedKeyNotCeded: say(
		"`ownership.cede` covers this field, but Kix cannot leave out a key that has a dot."),
	message.UnstatedKeyNotCeded: say(
		"`ownership.cede` covers this field, but Kix finds a list item only if the manifest states all its keys. " +
			"Add the one that is left to its default, such as `protocol`."),
	message.PatchRemoves: say(
		"The manifest does not have it, and {{.Deployer}} still removes it: a client-side patch drops what the last " +
			"deploy had, and replaces a custom resource's lists whole."),
	message.AdditionReverted: say(
		"Git does not have this field, and {{.Deployer}} removes what was added by hand."),

	// Why a conflict has its decision.
	message.RuleCedes: say(
		"A rule in the config file cedes this field: {{sentence .Rule.Reason}}"),
	message.RuleApproves: say(
		"A rule in the config file approves this takeover until {{.Rule.Expires}}: {{sentence .Rule.Reason}}"),
	message.CoOwnerDecides: say(
		"It shares the field with {{code .Manager}}, which decides the matter."),
	message.AutoscalerDecides: say(
		"{{.Autoscaler}} decides the replica count. A force would reset it, and the conflict would return when it " +
			"next scales."),
	message.AutoscalerUnseen: say(
		"{{capital .Who}} set this, but neither the state nor the manifests hold one for this workload."),
	message.AutoscalerGone: say(
		"An autoscaler set this, but none targets the workload any more. " +
			"Settle on a count and take the field back once."),
	message.Delegated: say(
		"The manifest has {{with .Annotation}}the annotation {{code .}}{{else}}an `aggregationRule`{{end}}, so " +
			"{{.Delegate}} fills this field. A force would put the manifest's value back until it does so again."),
	message.ManagesField: say(
		"{{capital .Who}} manages this field on purpose, and would write it again after a force."),
	message.FilledBlank: say(
		"The manifest has only a blank or a placeholder here, and {{.Who}} filled in the real value. " +
			"A force would wipe it."),
	message.RivalDeploys: say(
		"{{capital .Rival}} also deploys this object, and would undo a force. It must be reconfigured first."),
	message.EarlierSelf: say(
		"The owner is this same deployer, under another name or without server-side apply. Take the field over once."),
	message.Predecessor: say(
		"The owner is {{.Who}}, which will not write again. Take the field over once."),
	message.ControllerWrites: say(
		"This object belongs to {{code .Controller}}, whose controller writes this field and would write it again."),
	message.OneOff: say(
		"It was set by {{.Who}}, a one-off that may be an emergency fix."),
	message.OtherPipeline: say(
		"{{capital .Who}} also sets this field, to something else. " +
			"If it still deploys, it must be reconfigured before any force, or the two will take turns."),
	message.NotControllersOwn: say(
		"{{capital .Who}} would write this again after a force, but the field is not known to be its own. " +
			"It must be reconfigured before any force."),
	message.ControllerMayWrite: say(
		"This object belongs to {{code .Controller}}, whose controller may undo a force."),
	message.UnknownManager: say(
		"{{code .Manager}} is not a manager that this check knows, so it is unknown whether it will write again. " +
			"Describe it under `managers` in the config file once you know."),
	message.PlatformInstalls: say(
		"{{capital .Rival}} installs this whole object, and puts its own version back after any change."),
	message.TiedToField: say(
		"{{capital .Who}} is a program that sets this field on purpose, and would write it again after a force. " +
			"{{.Detail}}"),
	message.ScriptSets: say(
		"{{code .Script}} sets this field each time it runs, and would write it again after a force."),
	message.ScriptWrites: say(
		"It looks like a manual change, but {{code .Script}} makes it each time it runs. " +
			"A force would last only until then."),
	message.GitCannotKnow: say(
		"The live value is generated in the cluster, so Git cannot know it. " +
			"A force would put a stale one in its place."),
	message.OnlyLiveHasValue: say(
		"Git has only a placeholder here, and the real value is in the cluster alone. A force would wipe it."),
	message.PipelinePins: say(
		"The live image names one build, which Git does not know. " +
			"That is how a release pipeline deploys, and it will write again. A force would replace that build."),
	message.Downgrades: say(
		"The live image is a later version than the one in Git, so a force would be a downgrade."),
	message.MayBeRotated: say(
		"It may be a credential or a certificate that was renewed in the cluster. A force would put the old one back."),
	message.BothWantIt: say(
		"{{capital .Who}} sets this field on purpose and will write it again, but Git wants a say in it too."),
	message.FollowsDeploy: say(
		"It was written seconds after the last deploy, so it is likely a step of a pipeline, which will write again."),
	message.NothingLost: say(
		"It was set by {{.Who}}, and Git has had the same value, so nothing is lost by taking it over."),
	message.OnlyRecordMoves: say(
		"The value stays the same, and {{.Who}} does not apply server-side here, so it has nothing to take back. " +
			"Take the field over once."),
	message.ChangesHands: say(
		"This change takes the object over from {{.Who}}, and the two differ only in the labels that name the " +
			"installer. Take them over once, and stop running the old one."),
	message.OnlyCreated: say(
		"{{capital .Who}} only created the object, as a restore or a chart's first install does, and will not write " +
			"again. Take the field over once."),
	message.LeftOver: say(
		"{{capital .Who}} last wrote months before the last deploy, and only shares a value that Git had too. " +
			"Take the field over once."),
	message.ManagersOwnWayOut: say(
		"{{.Detail}}"),

	// What a trial of the advice showed.
	message.NothingToRemove: say(
		"But the manifest does not have the field under this name, so there is nothing to remove."),
	message.TrialUnanswered: say(
		"The server did not answer a trial without the field."),
	message.FailsWithoutField: say(
		"Without the field the manifest does not pass. {{.Detail}}"),
	message.ConflictRemains: say(
		"But the conflict remains without the field."),
	message.ValueLost: say(
		"But without the field its live value would be lost."),
	message.CannotCreate: say(
		"But without the field the manifest could no longer create the object on a new cluster: {{.Detail}}."),
	message.HoldsOwnContent: say(
		"But the value is ceded whole or not at all, and it holds settings of yours that a new cluster would then " +
			"lack."),
	message.PlanFails: say(
		"But the plan for it failed in a sandbox. {{.Detail}}"),
	message.CommandRefused: say(
		"The server refuses its command: {{.Detail}}."),
	message.StillConflicts: say(
		"The deploy still conflicts on {{codes .Names}}."),
	message.LosesValue: say(
		"The deploy loses the live value of {{codes .Names}}."),
	message.NeededAtFirst: say(
		"The value holds settings of yours too, which a new cluster still needs: set it only when the object is " +
			"first created."),
	message.ForceFails: say(
		"The field would be ours to take, but a forced apply does not pass either. {{.Detail}}"),
	message.CedeAvoidsRefusal: say(
		"The server would refuse the manifest's value: {{.Detail}}. The cede avoids that."),
	message.ForceRefused: say(
		"Forcing does not help. {{.Detail}}"),

	// Hazards.
	message.PinsReplicas: say(
		"The manifest pins the replica count, which {{.Autoscaler}} decides. " +
			"Nothing conflicts today, but it will once the autoscaler has scaled."),
	message.ResetsReplicas: say(
		"The manifest drops the replica count before {{.Autoscaler}} holds it, so this deploy takes the workload " +
			"from {{.Value}} to 1."),
	message.StartsAgain: say(
		"Someone has scaled it to 0, and this deploy takes it back to {{.Value}} with no conflict. " +
			"If it must stay stopped, set the count to 0 in Git."),
	message.SetsCededField: say(
		"The manifest sets a field that a rule in the config file cedes: {{sentence .Rule.Reason}}"),
	message.FallsToDefault: say(
		"The manifest no longer sets the replica count, and no autoscaler targets the workload. " +
			"So this deploy takes it from {{.Value}} to {{.Count}}."),
	message.ResetsCeded: say(
		"The manifest drops a ceded field before anyone else owns it, so this deploy resets its value."),
	message.ReplacesKey: say(
		"This replaces" + secretKey),
	message.MayReplaceKey: say(
		"This may replace (the live value is unknown)" + secretKey),
	message.KeyLingers: say(
		"The manifest drops this key, but the server keeps it under `data`. Delete it from the Secret by hand."),
	message.FieldLingers: say(
		"The manifest drops this field, but it stays because {{codes .Names}} also owns it. " +
			"If it should go, remove it there too."),
	message.Collateral: say(
		"Removing this list item also deletes what {{codes .Names}} set in it. Make sure that is no longer needed."),
	message.Fight: say(
		"{{capital .Deployer}} always forces and {{.Who}} writes back, so the field will flip between them: about " +
			"2/P writes a second when both reconcile every P seconds. One side must give it up."),
	message.MigrationPrunes: say(
		"An earlier deployer, such as a client-side apply, set this field and the manifest lacks it. " +
			"The first server-side apply by {{.Deployer}} deletes it. Add it back if it should stay."),
	message.BeforeItsCRD: say(
		"Its CRD is new, and {{.Deployer}} looks up every kind before it applies anything. " +
			"If one command applies both, it fails the first time. " +
			"Apply the CRD from {{code .File}} in an earlier command."),
	message.BeforeItsNamespace: say(
		"Its Namespace is new and comes later, in {{code .File}}. " +
			"If one command applies both, it fails the first time. " +
			"Put the Namespace first, or apply it in an earlier command."),
	message.Duplicate: say(
		"This object is also defined in {{code .File}}. The one applied last wins, and removes what only the other " +
			"sets. Keep one definition."),
	message.StaysBehind: say(
		"The move leaves the entry of {{code .Manager}}{{with .Owner}} ({{.}}){{end}}, which shares " +
			"{{count .Count `field`}} with the deploy: {{codes .Names}}. One that later leaves Git would stay live."),
	message.NeedlessForce: say(
		"The deploy is set to always force conflicts, and takes nothing this time. " +
			"It would hide the next dispute, so turn `forceConflicts` off."),
	message.FieldIsIgnored: say(
		"The deploy succeeds without it: {{code .Detail}}. Check the field's spelling and indentation."),

	// Parts of other sentences.
	message.SetBy: say(
		"{{code .Field}}, set by {{code .Manager}}"),
	message.ServerDefault: say(
		"{{code .Field}}, a default that the server filled in"),
	message.CommandWithheld: say(
		"Its command is withheld, since it would show a Secret's value."),
	message.CedeRuleReason: say(
		"Managed by {{or .Owner .Manager}}"),
	message.TakeoverReason: say(
		"One-time takeover from {{.Manager}}"),

	// Why an answer is inexact, or withheld.
	message.KeptChanging: say(
		"It kept changing during the check, so live values may be out of date."),
	message.Unreadable: say(
		"It may not be read (`get` is missing), so its live values and hazards are unknown."),
	message.SecretRedacted: say(
		"The state holds no Secret values, so it is unknown whether they change."),
	message.HasStandIns: say(
		"The snapshot has stand-ins for values that may be secret, so it is unknown whether those change."),
	message.NamespaceEnding: say(
		"Its namespace is being deleted, so the cluster may refuse what the sandbox accepts."),
	message.ResizeUnknown: say(
		"The sandbox does not know whether the claim's StorageClass allows it to be resized."),
	message.NodePortsUnread: say(
		"The node ports that other Services hold are not known, so this one may be taken. " +
			"That takes the right to `list` Services in every namespace, which `ssa-preflight rbac` prints."),
	message.WebhooksUncalled: say(
		"A copy of the cluster calls no webhook, and {{codes .Names}} can refuse or change this object. " +
			"For the real answer, use `--cluster live`, with the role that `ssa-preflight rbac` prints. " +
			"If the object needs a new Namespace or CRD, merge that first."),
	message.PoliciesUnenforced: say(
		"The cluster's admission policy {{codes .Names}} was not applied, since the sandbox lacks its parameters or " +
			"its API. Use `--cluster live`. If the role may not read a parameter that is no Secret, running " +
			"`ssa-preflight rbac` again mends it too."),
	message.PoliciesAskWho: say(
		"The cluster's admission policy {{codes .Names}} goes by who deploys, and was applied as to a user with no " +
			"rights."),
	message.OtherVersion: say(
		"The live object was read at another API version, and the sandbox does not call the conversion webhook."),
	message.DroppedField: say(
		"{{.Deployer}} drops an {{.Value}}"),
	message.SecretWarning: say(
		"There is a warning about this {{or .Kind `Secret`}}. " +
			"Its text could hold a{{if .Kind}} Secret's{{end}} value; a dry run with kubectl shows it."),
	message.SecretRefusalText: say(
		"{{code .Value}} (the full text could hold a Secret value)"),
	message.ServerSays: say(
		"{{code .Value}}"),
	message.ServerWarns: say(
		"{{.Value}}"),
	message.PolicyWarns: say(
		"There is a warning from {{.Detail}}."),
	message.PolicyReadsSecret: say(
		"the policy {{code .Name}}, whose message is withheld since its parameter is a Secret; a dry run with " +
			"kubectl shows it"),
	message.PolicyUnread: say(
		"the policy {{code .Name}}, whose message is withheld since it could quote a Secret; a dry run with kubectl " +
			"shows it, and so does this check with the right to `list` admission policies"),

	// How an object's copy in a sandbox differs from the original.
	message.FieldsDropped: say(
		"The live object has fields that the sandbox's Kubernetes version does not know."),
	message.StatusLost: say(
		"The live object's status could not be loaded."),
	message.OwnersLost: say(
		"The ownership record of {{code .Manager}} did not load, so conflicts with it would be missed. " +
			"Check it with `--cluster live`."),
	message.OwnersUnconverted: say(
		"{{code .Manager}} owns fields as {{code .Name}} spells them, and only the cluster can tell which those are " +
			"now. Check it with `--cluster live`."),
	message.VersionUnconverted: say(
		"The live object was read as {{code .Name}}, and only the cluster's conversion webhook can give it in the " +
			"manifest's version. Check it with `--cluster live`, or take the snapshot with this manifest."),
	message.OwnersElsewhere: say(
		"Some owners wrote under another API version, which the sandbox cannot convert. " +
			"Their fields are taken to have kept their places."),
	message.BeingDeleted: say(
		"The live object is being deleted, which the sandbox cannot reproduce."),
	message.ChangedOnLoad: say(
		"The sandbox changed the live object's {{code .Field}} while loading it."),
	message.ConversionOff: say(
		"Its conversion webhook is switched off in the sandbox, so findings under `.spec.conversion` may be wrong."),
	message.WouldCallOut: say(
		"This sandbox would call the APIService's backend, so it was not loaded. Use `--cluster embedded`."),
	message.KindNotServed: say(
		"The live object is a {{code .Kind}}, which the sandbox does not serve. " +
			"If it is a custom resource, add its CRD to the state."),
	message.SavedNoNamespace: say(
		"The object in the state has no `metadata.namespace`. Save the state with `kubectl get`, which writes it."),
	message.SavedWrongType: say(
		"The live object has a value of the wrong type or format in the state. " +
			"Save the state again, and do not edit it."),
	message.LoadRefused: say(
		"The sandbox refused to load the live object ({{code .Detail}}). Check it with `--cluster live`."),

	// Notes on a unit or on the run.
	message.AssumedSoleOwner: say(
		"Assumed the deployer `{{.Name}}`, the only one that owns the live objects. Set `--deployer` to be sure."),
	message.AssumedForSource: say(
		"Assumed the deployer `{{.Name}}`: {{codes .Names}} owns the live objects, but does not deploy sources like " +
			"these. Set `--deployer` to be sure."),
	message.AssumedDefault: say(
		"Assumed the deployer `{{.Name}}`, since no known deployer owns the live objects. " +
			"Set `--deployer` or `--field-manager` to be sure."),
	message.AssumedManager: say(
		"Assumed the manager {{code .Manager}}, the only one of {{.Deployer}}'s that owns the live objects. " +
			"Set `--field-manager` to be sure."),
	message.AssumedRelease: say(
		"Assumed the release name {{code .Name}}. Set `--release` if it is another."),
	message.AssumedApplied: say(
		"The record of the release {{code .Name}} was not read. " +
			"Assumed that it is server-side, since `{{.Manager}}` has applied its objects that way."),
	message.AssumedPatched: say(
		"The record of the release {{code .Name}} was not read. " +
			"Assumed that it is client-side, since `{{.Manager}}` has never applied its objects server-side."),
	message.ClientSide: say(
		"{{.Deployer}} applies client-side here: it never fails on ownership, it overwrites."),
	message.NoAutoscalers: say(
		"The autoscalers in {{codes .Names}} could not be listed, so advice on replicas there is weaker. " +
			"Grant `list` on HorizontalPodAutoscalers and ScaledObjects."),
	message.PassedOver: say(
		"Passed over {{count .Count `file`}} with no Kubernetes manifest: {{codes .Names}}. " +
			"`kubectl apply -f` and Flux fail on such a file in a folder that they deploy."),
	message.OnlyAsBase: say(
		"Checked only as part of another kustomization: {{code (list .Names)}}. " +
			"Name one as a path if it is also deployed by itself."),
	message.NotContacted: say(
		"Every rendered object and the config file equal the base's, so the cluster was not contacted."),
	message.BaseUnread: say(
		"The base cannot be read, so every finding is counted as this change's: " +
			"{{brief (unquoted .Detail)}}"),
	message.BaseNotHeld: say(
		"The base does not say what this deployed, since its manifests, its values or its chart's version come from " +
			"outside the repository. So it is only validated, and has no diff. Keep those in Git, or name them " +
			"in the config file."),
	message.BaseFails: say(
		"The base fails to render, at {{codes .Names}}, so every finding is counted as this change's. " +
			"Check the base by itself to see why."),
	message.BasePartFails: say(
		"Part of the base fails to render, at {{codes .Names}}, so every finding on the objects from there is " +
			"counted as this change's. Check the base by itself to see why."),
	message.KindOnlyRead: say(
		"The cluster is the kind cluster {{code .Name}}, which was only read."),
	message.NoAdmission: say(
		"The dry runs went to a kind cluster, so the cluster's own admission rules (webhooks, policies, quotas) were " +
			"not consulted."),
	message.OnlyGivenRules: say(
		"The dry runs went to a sandbox, so the cluster's own admission rules (webhooks, policies, quotas) were not " +
			"consulted, but for those that the state or the seeds have."),
	message.CopiedRules: say(
		"The dry runs went to a sandbox, with a copy of the cluster's admission rules and no webhook."),
	message.VersionsApart: say(
		"The cluster runs Kubernetes {{index .Names 0}} and the sandbox {{index .Names 1}}, so validation and " +
			"defaults may differ{{if .Might}}, and a newer field is refused{{end}}."),
	message.UsedSandbox: say(
		"{{count .Count `object`}} needed more than a dry run can give, such as a Namespace or CRD of this change. " +
			"They were checked in a sandbox, with a copy of the cluster's admission rules and no webhook."),
	message.PlanUntried: say(
		"The plan's commands were not tried, since a sandbox could not hold an exact copy of {{codes .Names}}."),
	message.NoSandbox: say(
		"The plan's commands were not tried, since the sandbox failed: {{brief .Detail}}"),
	message.SandboxFailed: say(
		"{{.Then}} The sandbox could not finish the check: {{brief .Detail}}"),
	message.SandboxRefused: say(
		"Its {{if eq .Kind `Namespace`}}Namespace{{else if eq .Kind `CustomResourceDefinition`}}CRD{{else}}" +
			"{{.Kind}}{{end}} comes with this change, and cannot be applied. Correct that first."),
	message.RuleExpired: say(
		"Rule {{.Count}} in the config file ({{.Rule.Action}}: {{.Rule.Reason}}) expired on {{.Rule.Expires}} and no " +
			"longer applies. Remove it or renew it."),
	message.RuleUnused: say(
		"Rule {{.Count}} in the config file ({{.Rule.Action}}: {{.Rule.Reason}}) is unused in this run. " +
			"Remove it if no other check needs it."),
	message.AcceptedOnPurpose: say(
		"Meant, and handled by hand"),
	message.AcceptedUnchecked: say(
		"Known, and fine without this check"),
	message.OwnApproval: say(
		"it passes only because of a rule that this change itself adds to the config file, for {{codes .Names}}"),
}
