package wording

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

var deletionsTexts = texts{
	// Why an object that leaves its unit has its fate.
	message.Prunes: say(
		"{{.Deployer}} deletes what Git no longer has{{if .Unseen}}, unless the {{.Kind}} has `{{.Field}}` off, " +
			"which could not be read{{end}}."),
	message.SwitchComesLate: say(
		"This change turns `{{.Field}}` off, but {{.Deployer}} gets the commit before the {{.Kind}} has that " +
			"setting. Merge the setting first, by itself."),
	message.SwitchRaces: say(
		"`{{.Field}}` is off until this change turns it on. {{.Deployer}} deletes it only if the {{.Kind}} has that " +
			"setting before it gets the commit."),
	message.GoesWithUnit: say(
		"{{code .Name}} is deleted, and takes its objects with it."),
	message.GoesWith: say(
		"It goes with {{code .Name}}, whatever its deployer does."),
	message.Uninstalls: say(
		"{{.Deployer}} uninstalls the release {{code .Name}}."),
	message.ReleaseReplaced: say(
		"The HelmRelease gets another {{.Field}}, so Flux uninstalls the release {{code .Name}} and installs a new " +
			"one."),
	message.NoLongerGenerated: say(
		"{{code .Name}} no longer generates it."),
	message.NeverPrunes: say(
		"{{if .Unseen}}An apply deletes nothing, so it stays unless your tool prunes by itself{{else}}{{.Deployer}} " +
			"does not delete it, so it stays{{end}}."),
	message.PruneIsOff: say(
		"It stays, since `{{.Field}}` is off."),
	message.Marked: say(
		"{{.Deployer}} spares it, since {{if .Unseen}}its Application has the sync option {{code .Other}}{{else}}it " +
			"has {{code (print .Annotation `: ` .Other)}}{{end}}."),
	message.Unmarked: say(
		"It stays, since {{.Deployer}} does not track it."),
	message.ProjectLeaves: say(
		"It stays, since the Application's project does not let {{.Deployer}} touch it."),
	message.NotInInventory: say(
		"It stays, since {{.Deployer}} no longer lists it as this unit's."),
	message.HookStays: say(
		"It is a hook, which {{.Deployer}} leaves where it is."),
	message.ChartCRDStays: say(
		"It is from `crds/`, which {{.Deployer}} never deletes."),
	message.HasOwner: say(
		"{{.Deployer}} leaves it to the object that owns it."),
	message.StaysInstalled: say(
		"Nothing deploys the release {{code .Name}} any more, and nothing uninstalls it."),
	message.EndsSuspended: say(
		"{{code .Name}} is deleted while it is suspended, and so leaves its objects behind."),
	message.OrphanedByPolicy: say(
		"{{code .Name}} is deleted, and has `deletionPolicy: Orphan`."),
	message.NoFinalizer: say(
		"{{code .Name}} is deleted without Argo CD's finalizer, and so leaves its objects behind."),
	message.RefusesEmpty: say(
		"Argo CD does not sync an Application that has no objects left, unless it has `allowEmpty`."),
	message.DeleteRefused: say(
		"{{.Deployer}} tries to delete it, and the cluster refuses that."),
	message.AwaitsSync: say(
		"It stays until someone syncs the Application with pruning."),
	message.AwaitsApproval: say(
		"Argo CD waits, because of {{code .Other}}, and deletes it once someone approves."),
	message.SetKeeps: say(
		"{{code .Name}} no longer generates it, and does not delete it under " +
			"{{code (print `applicationsSync: ` .Other)}}.{{if .Unseen}} But a policy in `argocd-cmd-params-cm` " +
			"would override that, and it cannot be read.{{end}}"),
	message.KixKeeps: say(
		"A plain `kix deploy` keeps it."),
	message.RemovedByHand: say(
		"No unit deploys it, so it stays, and goes on deploying, until someone deletes it. " +
			"That may delete its objects too."),
	message.Moves: say(
		"{{code .Name}} deploys it now."),
	message.Adopted: say(
		"{{code .Name}} has taken it over."),

	// Hazards of a deletion.
	message.LosesClaim: say(
		"The claim{{with .Other}} of {{code .}}{{end}} {{if .Might}}may be{{else}}is{{end}} deleted, and its data " +
			"with it: {{if .Unseen}}its volume's reclaim policy could not be read, and is usually " +
			"`Delete`{{else if .Name}}its volume {{code .Name}} has the reclaim policy `Delete`{{else}}no volume is " +
			"bound to it yet, and nothing would retain one{{end}}."),
	message.LosesVolume: say(
		"The volume{{with .Other}} of {{code .}}{{end}} {{if .Might}}may be{{else}}is{{end}} deleted, and its " +
			"storage with it, since its reclaim policy {{if .Unseen}}could not be read{{else}}is not `Retain`{{end}}."),
	message.LosesContents: say(
		"{{if .Might}}If it is deleted, that{{else}}Deleting it{{end}} also deletes {{if .Names}}" +
			"{{count .Count `object`}}: {{codes .Names}}{{else}}{{if eq .Kind `Namespace`}}all that is in it{{else}}" +
			"every object of its kind{{end}}, which could not be read{{end}}."),
	message.LosesReplicas: say(
		"It is scaled down under `whenScaled: Delete`, which deletes {{if .Names}}{{codes .Names}}{{else}}the claims " +
			"of the Pods that go{{end}}."),
	message.Retained: say(
		"Its data stays, since the reclaim policy is `Retain`."),
	message.StillNeeded: say(
		"{{codes .Names}} still need{{if eq .Count 1}}s{{end}} it. {{consequence .Kind}}"),
	message.DeletesAdopted: say(
		"{{code .Name}} has adopted it, and {{.Deployer}} deletes it all the same. " +
			"It is gone until that unit is deployed again."),
	message.MoveDeletes: say(
		"It moves to {{code .Name}}, but {{.Deployer}} deletes it {{if .Unseen}}before that unit applies it{{else}}" +
			"even if that unit has applied it. It is created again only if that unit is deployed afterwards{{end}}."),
	message.MoveRaces: say(
		"It moves to {{code .Name}}, which is a race: unless that unit applies it first, {{.Deployer}} deletes it, " +
			"and it is created again."),

	// Hazards of an object that stays.
	message.DeployedTwice: say(
		"{{codes .Names}} also deploy{{if eq .Count 1}}s{{end}} this object. " +
			"Each deploy undoes the other's, and removing it from one may delete it for both."),
	message.TakesFromUnit: say(
		"{{code .Name}} deploys this object, and this deploy takes it over. " +
			"Unless that unit gives it up, each deploy undoes the other's."),
	message.Wipes: say(
		"This apply removes {{codes .Names}}, which {{if .Might}}the manifest has nothing in common with{{else}}this " +
			"deploy never had{{end}}. {{if .Might}}If another pipeline{{else}}Another pipeline or a person{{end}} " +
			"set that under the same name, {{code .Manager}}, {{if .Might}}{{else}}and {{end}}the server takes the " +
			"two for one and raises no conflict."),
	message.Recreates: say(
		"{{capital .Deployer}} deletes the object and creates it again{{with .Field}}, because of `{{.}}`{{end}}. " +
			"It is gone in between, and loses all that others set on it.{{if .Unseen}} The new one is refused, so it " +
			"stays gone.{{end}}"),
	message.ValueLingers: say(
		"The manifest drops this field, but the server keeps its value, which a new object would not have. " +
			"Set it to the value that it should have."),
	message.ItemLingers: say(
		"The manifest no longer has this item, but {{codes .Names}} put it there, so it stays beside {{code .Field}}" +
			". Remove it from the live object."),

	// Ways to keep an object, and to remove one.
	message.MarkLive.Code: paste(
		"To keep it, put it back in Git, or run this before the merge:",
		"sh", "kubectl annotate {{.Address}} {{shell (print .Annotation `=` .Other)}} --overwrite{{with .Manager}} "+
			"--field-manager={{.}}{{end}}{{.On}}"),
	message.MarkInGit.Code: paste(
		"To keep it, first deploy a change that only gives it this annotation. "+
			"In the same change as the removal, that comes too late:",
		"yaml", "metadata:\n  annotations:\n    {{.Annotation}}: {{yaml .Other}}"),
	message.PreserveInSet.Code: say(
		"To keep what it deploys, first deploy a change that only sets `syncPolicy.preserveResourcesOnDeletion: " +
			"true` on {{code .Name}}."),
	message.RetainVolume.Code: paste(
		"To keep only the data, run this before the merge:",
		"sh", `kubectl patch {{.Address}} -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'{{.On}}`),
	message.RetainWhenScaled.Code: say(
		"To keep the data, set `whenScaled: Retain`, and delete by hand the claims that you do not need."),
	message.StopUsing.Code: say(
		"If it is meant to go, take it out of what needs it, in this change or an earlier one."),
	message.KeepRelease.Code: say(
		"If it must not be deleted and created again, keep the old {{.Field}}."),
	message.DeleteOrphan.Code: paste(
		"Nothing manages it any more. If nothing needs it, this removes it:",
		"sh", "kubectl delete {{.Address}} --ignore-not-found{{.On}}"),
	message.DeleteWithData.Code: paste(
		"This removes it with all that it holds, after the deploy:",
		"sh", "kubectl delete {{.Address}} --ignore-not-found{{.On}}"),
	message.UninstallRelease.Code: paste(
		"This removes the whole release, with any claims:",
		"sh", "helm uninstall {{shell .Name}} -n {{shell .Namespace}} --ignore-not-found{{with .Context}} "+
			"--kube-context {{shell .}}{{end}}"),
	message.PruneInKix.Code: paste(
		"This removes every orphan:",
		"sh", "kix deploy --prune"),

	// What could not be judged.
	message.InventoryUnknown.Code: say(
		"What {{with .Name}}{{code .}}{{else}}this deploy{{end}} deletes is not known: {{if .Might}}some of its " +
			"objects have no known name{{else if .Unseen}}these paths may be only a part of it{{else}}{{.Deployer}}" +
			"'s own list {{if .Detail}}cannot be read{{else}}is not at hand{{end}}{{end}}, and no base says what it " +
			"had. {{with .Detail}}{{.}}{{else}}Pass `--base`.{{end}}"),
	message.RemovedUnrendered.Code: say(
		"What goes with {{code .Name}} is not known, since its objects were not rendered. {{.Deployer}}'s own " +
			"list {{with .Detail}}cannot be read. {{.}}{{else}}is not at hand. Check against your cluster.{{end}}"),
	message.BaseIsVague.Code: say(
		"What this deploy deletes is not known in full: the base has objects that cannot be read or named, and " +
			"{{.Deployer}}'s own list cannot take its place. {{.Detail}}"),
	message.FlagsMayDelete.Code: say(
		"What this deploy deletes is not known: {{.Deployer}}'s own list cannot be read, and values from flags are " +
			"not in the base. {{with .Names}}The cluster has {{codes .}} with this deploy's marks, which it no " +
			"longer renders. {{end}}{{.Detail}}"),
	message.InventoryElsewhere.Code: say(
		"What goes with {{code .Name}} is not known, since it deploys to another cluster. " +
			"Map that with `--cluster-context`, and pass `--base`."),
	message.CandidateUnread.Code: say(
		"The live object was not read, so it was taken to exist, with the markers that Git or the record gives it. " +
			"{{.Detail}}"),
	message.StorageUnread.Code: say(
		"What is lost with it could not be judged in full. {{.Detail}}"),
	message.UsersUnread.Code: say(
		"Whether anything outside this change still needs it could not be judged. {{.Detail}}"),
	message.DeleteUntried.Code: say(
		"{{code .Name}} can refuse to let the deploy delete objects of the kind {{codes .Names}}, and the check " +
			"could not ask it. If it does refuse, they stay and the deploy fails."),
	message.InventoryFromBase: say(
		"What it had was taken from the base, since {{.Deployer}}'s own list {{if .Detail}}cannot be read{{else}}is " +
			"not at hand{{end}}. {{.Detail}}"),
	message.RemovalsUnknown: say(
		"Pass `--base` to see what becomes of the objects that a change removes."),
	message.AlreadyGone: say(
		"This change removes {{codes .Names}}, which the cluster does not have."),
	message.RecordUnread.Code: say(
		"Helm keeps it in a Secret, so reading it takes `list` on the namespace's Secrets, which `rbac " +
			"--all-secrets` grants."),
	message.NotListed.Code: say(
		"The server failed to list the kind {{code .Kind}} for the snapshot. Mend that, and take it again."),
	message.SnapshotTooOld.Code: say(
		"The snapshot is too old to tell: it is from a release that did not save what deletions depend on. " +
			"Take it again."),
	message.DumpIsPartial.Code: say(
		"Only a snapshot or a cluster shows that, and this run has {{if .Unseen}}neither{{else}}a dump, which does " +
			"not say what it leaves out{{end}}."),
}

// consequences say what fails without an object of each kind.
var consequences = map[string]string{
	"ConfigMap":             "Running Pods go on, and new ones cannot start.",
	"ServiceAccount":        "Running Pods lose their access, and new ones cannot be created.",
	"Secret":                "What has read it goes on, and fails when it next starts or reloads.",
	"Service":               "Calls to it fail, and for a webhook that can block every write that it guards.",
	"PersistentVolumeClaim": "It stays `Terminating` while a Pod mounts it, and new Pods cannot start.",
	"AppProject":            "Argo CD syncs no Application whose project is gone.",
}

func consequence(kind string) string { return cmp.Or(consequences[kind], "That fails without it.") }
