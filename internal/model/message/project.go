package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What an AppProject forbids of a whole Application. SyncRefused and SyncAlreadyRefused rest on the codes.
var (
	SyncRefused        = rejected(api.CauseInvalid, "SyncRefused")
	SyncAlreadyRefused = omitted(api.OmittedNotDeployed, "SyncAlreadyRefused")

	ProjectForbidsApplication = Code("ProjectForbidsApplication")
	ProjectForbidsSource      = Code("ProjectForbidsSource")
	ProjectHasNoAccount       = Code("ProjectHasNoAccount")
	ProjectForbidsDestination = Code("ProjectForbidsDestination")
)

// What an AppProject forbids of one object.
var (
	ProjectForbidsKind        = rejected(api.CauseInvalid, "ProjectForbidsKind")
	ProjectForbidsClusterKind = rejected(api.CauseInvalid, "ProjectForbidsClusterKind")
	ProjectForbidsNamespace   = rejected(api.CauseInvalid, "ProjectForbidsNamespace")

	NamespaceNotCreated = Code("NamespaceNotCreated")
)

// The limits of an AppProject that could not be applied.
var (
	ProjectUnread        = omitted(api.OmittedAssumed, "ProjectUnread")
	DestinationUndecided = omitted(api.OmittedAssumed, "DestinationUndecided")
	ScopeUnknown         = omitted(api.OmittedAssumed, "ScopeUnknown")

	ProjectNotFound = Code("ProjectNotFound")
)

// The names that an Application uses for what Argo CD must know already.
var (
	ProjectUnconfirmed     = omitted(api.OmittedAssumed, "ProjectUnconfirmed")
	DestinationUnconfirmed = omitted(api.OmittedAssumed, "DestinationUnconfirmed")
)
