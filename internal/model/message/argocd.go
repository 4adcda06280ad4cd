package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What Argo CD would fail on, and what only it can render.
var (
	InvalidApplication   = rejected(api.CauseInvalid, "InvalidApplication")
	JSONArray            = rejected(api.CauseParse, "JSONArray")
	NoDestination        = rejected(api.CauseNamespaceMissing, "NoDestination")
	NoProject            = rejected(api.CauseInvalid, "NoProject")
	SharedResource       = rejected(api.CauseInvalid, "SharedResource")
	NeedsPlugin          = unchecked(api.CauseNeedsPlugin, "NeedsPlugin")
	NeedsKustomizePlugin = unchecked(api.CauseNeedsPlugin, "NeedsKustomizePlugin")
	ClustersRedacted     = unchecked(api.CauseValueUnknown, "ClustersRedacted")
	GeneratorUnknown     = unchecked(api.CauseValueUnknown, "GeneratorUnknown")
)

// What a sync passes over, and what a check of one takes for granted.
var (
	KindExcluded = skipped("argocd-excluded", "KindExcluded")
	Generated    = skipped(api.CauseGenerated, "Generated")

	GeneratorFromLive  = omitted(api.OmittedSetting, "GeneratorFromLive")
	SourceIsAnother    = omitted(api.OmittedNotDeployed, "SourceIsAnother")
	AssumedHelmEnabled = omitted(api.OmittedAssumed, "AssumedHelmEnabled")

	SyncedByHand     = Code("SyncedByHand")
	SettingsUnknown  = Code("SettingsUnknown")
	SettingsFromFile = Code("SettingsFromFile")
	PausedLive       = Code("PausedLive")
	RenderedTwice    = Code("RenderedTwice")
	RevisionUnknown  = Code("RevisionUnknown")
)
