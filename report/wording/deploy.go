package wording

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// deployTexts are about what a deployer's own code meets, and about the order in which it does.
var deployTexts = texts{
	message.KindTooLate.Code: say(
		"Its CRD comes with this change, but {{.Deployer}} needs it before it has applied it. " +
			"Apply the CRD before this deploy."),
	message.KindOfLaterUnit.Code: say(
		"Its CRD comes with {{code .Name}}, which is deployed only after this unit has succeeded. " +
			"So neither ever is. Move the object to a unit that waits for that one."),
	message.NamespaceTooLate.Code: say(
		"{{.Deployer}} sends it before it creates the namespace {{code .Namespace}}. " +
			"Create that before this deploy, or if the object is a hook, make the Namespace an earlier hook."),
	message.NamespaceOfLaterUnit.Code: say(
		"Its namespace comes with {{code .Name}}, which is deployed only after this unit has succeeded. " +
			"So neither ever is. Add the Namespace to this unit."),
	message.DeployerRefuses.Code: say(
		"{{.Deployer}} itself fails on it: {{.Detail}}"),
	message.AccountMayNot.Code: say(
		"{{.Deployer}} deploys as the service account {{code .Name}}, which may not " +
			"{{if .Other}}{{code .Other}} {{code .Resource}}{{with .Namespace}} in the namespace {{code .}}{{end}}" +
			"{{else}}grant a role that has more rights than it has itself{{end}}. " +
			"Give the account that right, or move the object to a unit that has it."),
	message.DeleteForbidden.Code: say(
		"{{.Deployer}} deletes an object of the kind {{code .Kind}}, which it no longer deploys, and " +
			"{{with .Name}}the admission policy {{code .}}{{else}}the API server{{end}} refuses that. " +
			"Keep the object in Git, or ask whoever runs the cluster to allow the delete."),
	message.OnlyAsText.Code: say(
		"The sandbox does not serve {{code .Kind}}. The base uses that too, so the cluster was assumed to serve it, " +
			"and the object was only compared as text."),
	message.NotReached.Code: say(
		"{{.Deployer}} stopped before it got to this object. Correct the unit's other failure first."),
	message.NeedsEarlierWrite.Code: say(
		"The deployer writes it more than once, and a dry run cannot build on another."),
	message.RightsUnread.Code: say(
		"It is deployed as {{code .Name}}, and what that account may do was not checked. The roles and their " +
			"bindings {{if .Unseen}}are not in the state: take a snapshot, with a role that `ssa-preflight rbac` " +
			"prints{{else}}could not be read: grant what `ssa-preflight rbac` prints{{end}}."),
	message.ReplaceRemoves: say(
		"The manifest does not have it, and {{.Deployer}} still removes it, since it replaces the whole object."),
	message.LosesUnowned: say(
		"Someone has set this value, and the cluster does not record who. " +
			"The deploy {{if .Might}}replaces{{else}}removes{{end}} it with no conflict. " +
			"If it should stay, put the live value in Git."),
	message.MayResetReplicas: say(
		"Git no longer sets the replica count. Unless {{.Autoscaler}} has scaled the workload since the last deploy, " +
			"the count falls from {{.Value}} to 1 until it does. Only a check against the cluster can tell."),
	message.TriedAlone: say(
		"The cluster judged it without the deploy's earlier writes, since no sandbox could: {{brief .Detail}}"),
	message.WebhooksTurnedOn: say(
		"The change gives the namespace {{code .Namespace}} a label by which {{codes .Names}} can refuse or change " +
			"this object. No check can call a webhook before that label is there, so merge the label first."),
	message.QuotaUncounted: say(
		"The change brings a quota, and what the namespace uses of it already could not be listed."),
	message.QuotasUnread.Code: say(
		"The quotas in {{codes .Names}} could not be listed, so the new objects there were assumed to fit them " +
			"together, as each does alone. Grant what `ssa-preflight rbac` prints."),
	message.FamiliesUnknown: say(
		"It needs an IP family that no Service of the cluster is known to have, and the cluster does not list its " +
			"families. Only `--cluster live` can tell whether it is refused."),
	message.ClusterIPsUnread: say(
		"The addresses that other Services hold are not known, so this one may be taken. " +
			"That takes the right to `list` Services in every namespace, which `ssa-preflight rbac` prints."),
}
