package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

// readingTexts say what one deployer refuses to read, although another reads it.
var readingTexts = texts{
	message.InvalidServerSide.Code: say(
		"helmfile refuses its `serverSide`. Write `true`, `false` or `auto`."),
}
