package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

// readingTexts say what one deployer refuses to read, although another reads it.
var readingTexts = texts{
	message.InvalidServerSide.Code: say(
		"helmfile refuses its `serverSide`. Write `true`, `false` or `auto`."),
	message.EmptyCRDFile.Code: say(
		"The chart's {{code .File}} holds no object, and Helm's install stops on such a file. " +
			"Delete it."),
	message.KustomizeCannotRead.Code: say(
		"Flux passes it through Kustomize, which cannot read it: {{quoted .Value}}. " +
			"Look for a repeated key, a key that is a number with no quotes, or a missing name."),
	message.ListInList.Code: say(
		"It is in a List that has another List among its items, which kubectl and Helm refuse. " +
			"Move the inner List's items to the outer one."),
	message.BaseBesideOverlay.Code: say(
		"Its base {{code .File}} is in the same path. Flux builds both, and fails on an object that it has twice. " +
			"Name the overlay as the path, here and in the Kustomization."),
	message.KubeVersionSuffix.Code: say(
		"The chart's `kubeVersion` is {{code .Name}}, and Helm takes the cluster's {{code .Other}} for a prerelease " +
			"outside it. End each version in the range with `-0`."),
}
