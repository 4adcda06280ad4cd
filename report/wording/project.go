package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

const unlessScoped = "{{if .Might}} A Secret of Argo CD's that names the project may permit it all the same, " +
	"and those could not be read.{{end}}"

var projectTexts = texts{
	// What an AppProject forbids of a whole Application.
	message.SyncRefused.Code: say(
		"Argo CD does not sync it. {{.Detail}}"),
	message.SyncAlreadyRefused.Code: say(
		"Argo CD already refuses to sync it, so its objects were checked as they deploy once that is mended. " +
			"{{.Detail}}"),
	message.ProjectForbidsApplication: say(
		"The project {{code .Name}} takes no Application from the namespace {{code .Namespace}}. " +
			"Add that to its `sourceNamespaces`."),
	message.ProjectForbidsSource: say(
		"The project {{code .Name}} does not permit the source {{code .Other}}. " +
			"Permit it in `sourceRepos`, spelled as `repoURL` has it." + unlessScoped),
	message.ProjectHasNoAccount: say(
		"Argo CD syncs as a service account of the project {{code .Name}}, which has none for this cluster" +
			"{{with .Namespace}} and the namespace {{code .}}{{end}}. Add one to its `destinationServiceAccounts`."),
	message.ProjectForbidsDestination: say(
		"The project {{code .Name}} does not permit {{with .Namespace}}the namespace {{code .}} of {{end}}" +
			"the cluster {{code .Other}} as a destination. Permit it in `destinations`." + unlessScoped),

	// What an AppProject forbids of one object.
	message.ProjectForbidsKind.Code: say(
		"The project {{code .Name}} does not permit the kind {{code .Kind}}, so the whole sync fails. " +
			"Change its `namespaceResourceWhitelist` or `namespaceResourceBlacklist`."),
	message.ProjectForbidsClusterKind.Code: say(
		"The project {{code .Name}} does not permit this cluster-scoped {{code .Kind}}, so the whole sync fails. " +
			"Change its `clusterResourceWhitelist` or `clusterResourceBlacklist`."),
	message.ProjectForbidsNamespace.Code: say(
		"The project {{code .Name}} does not permit the namespace {{code .Namespace}}, so the whole sync fails. " +
			"Permit it in `destinations`." + unlessScoped),
	message.NamespaceNotCreated: say(
		"The project {{code .Name}} does not permit the Namespace {{code .Namespace}}, so `CreateNamespace=true` " +
			"cannot create it. The sync fails unless it exists."),

	// The limits of an AppProject that could not be applied.
	message.ProjectUnread.Code: say(
		"The limits of its project {{code .Name}} could not be read, and were left out. {{.Detail}}"),
	message.DestinationUndecided.Code: say(
		"Whether the project {{code .Name}} permits the cluster {{code .Other}} depends on that cluster's Secret, " +
			"which could not be read. Its `destinations` were left out."),
	message.ScopeUnknown.Code: say(
		"What the project {{code .Name}} says of {{codes .Names}} was left out. That depends on whether a kind " +
			"has a namespace, and neither the cluster nor this Application has the CRD."),
	message.ProjectNotFound: say(
		"Its project {{code .Name}} is neither in the cluster nor in any unit, so its limits were left out."),

	// The names that an Application uses for what Argo CD must know already.
	message.ProjectUnconfirmed.Code: say(
		"No unit has its project {{code .Name}}, and the base does not show that your cluster has it. " +
			"Argo CD does not sync an Application whose project is missing, so check that name."),
	message.DestinationUnconfirmed.Code: say(
		"No Secret was found for its cluster {{code .Other}}, and the base does not show that Argo CD has one. " +
			"Argo CD does not sync to a cluster that it does not know, so check that name."),
}
