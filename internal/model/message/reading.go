package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What one deployer refuses to read, although another reads it.
var (
	InvalidServerSide   = rejected(api.CauseInvalid, "InvalidServerSide")
	EmptyCRDFile        = rejected(api.CauseRender, "EmptyCRDFile")
	KustomizeCannotRead = rejected(api.CauseRender, "KustomizeCannotRead")
	ListInList          = rejected(api.CauseParse, "ListInList")
	BaseBesideOverlay   = rejected(api.CauseRender, "BaseBesideOverlay")
	KubeVersionSuffix   = rejected(api.CauseRender, "KubeVersionSuffix")
)
