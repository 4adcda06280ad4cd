package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

var auditTexts = texts{
	// How each deployer is switched to server-side apply.
	message.SwitchKubectl.Code: say(
		"For what kubectl applies, add `--server-side` to the pipeline's `kubectl apply`."),
	message.SwitchHelm.Code: say(
		"For each Helm release, run its next `helm upgrade` with Helm 4 and `--server-side=true`. " +
			"Later upgrades keep to that."),
	message.SwitchArgoCD.Code: say(
		"For each Argo CD Application, add `ServerSideApply=true` to `spec.syncPolicy.syncOptions`."),
	message.SwitchFlux.Code: say(
		"For each HelmRelease, set `spec.upgrade.serverSideApply: enabled` (helm-controller 1.5 or later)."),
	message.SwitchAtmos.Code: say(
		"For each Helm component of Atmos, set `release.server_side_apply: true`."),

	// What an audit cannot see.
	message.RecordNotUnderstood.Code: say(
		"Helm's record of this release could not be read or decoded. " +
			"See whether {{code (print `helm get manifest ` (shell .Name) ` -n ` (shell .Namespace))}} prints it."),
	message.RecordNotInState.Code: say(
		"The state has objects of this release, and not its record. " +
			"Save it with `ssa-preflight snapshot --for audit`."),
	message.RecordMissing: say(
		"No record was found of {{codes .Names}}, though objects bear Helm's marks. " +
			"They may be left from an uninstall, or Helm keeps the records in a database."),
	message.LastUpgradeFailed: say(
		"The last upgrade of {{code .Name}} failed. Its revision {{.Count}} was audited all the same, as the one " +
			"that Git most likely has."),
	message.ApplicationUnread: say(
		"The Application was not found or may not be read, so its ignore rules and sync options are not taken into " +
			"account."),
	message.GroupUnavailable.Code: say(
		"The server behind this API does not answer, so its objects are not covered. See `kubectl get apiservices`."),
	message.KindUnread.Code: say(
		"The cluster refuses to list or to watch it. `ssa-preflight rbac --for owners` prints the roles to grant, " +
			"with `--all-secrets` for Secrets."),
	message.StateNotForAudit.Code: say(
		"It was not saved for an audit, so it may lack kinds and releases. " +
			"`ssa-preflight snapshot --for audit` saves them all."),
	message.ReleaseElsewhere.Code: say(
		"It has objects here, and moves with its own namespace. Audit {{code .Namespace}} too."),

	// SuchAs names one of several owners behind a manager.
	message.SuchAs: say(
		"{{.Owner}}, and others"),
}
