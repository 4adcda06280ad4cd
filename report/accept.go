package report

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func acceptTitle(result *api.Result) string {
	if result.Command == api.CommandCheck {
		return "To merge as it is"
	}
	return "To pass over what cannot be checked"
}

const acceptAdvice = "This only lets the check pass, and changes nothing in the deploy. " +
	"If that is what you want, add it under `rules:` in `.ssa-preflight.yaml`, with your own reason:"

// acceptance offers the rules that let the change merge. It is folded where a correction is the likely answer.
func (w markdownWriter) acceptance() section {
	offer := section{
		what: "rules that accept a finding", head: heading(acceptTitle(w.result)),
		few: 1, first: 2, later: 7,
	}
	if !mayBeMeant(w.result) {
		offer = folded(offer.what, acceptTitle(w.result), 7)
	}
	offer.head += markdown.Prose(acceptAdvice) + "\n\n"
	for rules := range slices.Chunk(w.result.SuggestedRules, longestList) {
		offer.add("%s", w.code("yaml", strings.Join(rules, "\n")))
	}
	return offer
}

// mayBeMeant is true where no edit of the change need end the failure: something is unchecked, is deleted on
// purpose, or can be mended only after the merge.
func mayBeMeant(result *api.Result) bool {
	waitsForMerge := func(object api.ObjectResult) bool {
		isLate := func(step api.Step) bool { return step.When == api.WhenAtDeploy }
		return object.Fails && (object.Cause == api.CauseImmutable || slices.ContainsFunc(object.Steps, isLate))
	}
	return result.Verdict == api.VerdictIncomplete ||
		slices.ContainsFunc(result.Objects, waitsForMerge) ||
		slices.ContainsFunc(result.Deletions, func(deletion api.Deletion) bool { return deletion.Fails })
}

func (w *textWriter) acceptance() {
	if len(w.result.SuggestedRules) == 0 {
		return
	}
	w.WriteString("\n")
	w.line(0, bold, "%s", acceptTitle(w.result))
	w.line(2, unstyled, acceptAdvice)
	shown := w.result.SuggestedRules[:min(len(w.result.SuggestedRules), mostShown)]
	w.code(strings.Join(shown, "\n"))
	if more := len(w.result.SuggestedRules) - len(shown); more > 0 {
		w.line(2, unstyled, "`--format json` has %s.", phrase.Count(more, "more rule"))
	}
}
