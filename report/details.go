package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// details has every finding in full, with its evidence and the other ways to settle it.
func (w markdownWriter) details() []section {
	own := folded("details", "Details: the evidence, and other ways", 6)
	older := folded("older findings", "Already in the base", 8)
	older.head += "This pull request did not cause these, but the deploy will still hit them.\n\n"
	rules := folded("rules", "Record these decisions in <code>.ssa-preflight.yaml</code>", 9)
	rules.head += "Add an entry under `rules:`.\n\n"
	listFor := map[bool]*section{false: &own, true: &older} // by whether the base has the finding too
	others := asidesOf(w.result, w.plan)

	for _, d := range slices.Concat(deletionsOf(w.result, false), deletionsOf(w.result, true)) {
		if isRoutine(w.result, d) {
			continue
		}
		text := fmt.Sprintf("%s is **%s**", w.named(d.Target, d.Title()), fateOf(w.result, d))
		if len(w.result.Targets) > 1 {
			text += ", from " + markdown.Code(d.Target)
		}
		text += ": " + markdown.Prose(reasonOf(d)) + "\n\n" + steps(others.among(d.Steps))
		for _, hazard := range d.Hazards {
			text += hazardInFull(hazard, others)
		}
		listFor[d.Existing].add("%s", text)
	}
	for _, object := range failingFirst(w.result) {
		if isRefused(object) {
			name := w.link(object, cmp.Or(object.MessageLine, object.Line))
			otherWays := steps(others.among(object.Steps))
			listFor[object.IsOld(object.Existing)].add("%s: %s\n\n%s", name, markdown.Prose(object.Message), otherWays)
		}
		byAge := seq.Group(openConflicts(w.result, object), func(c api.Conflict) bool {
			return object.IsOld(c.Existing)
		})
		for _, conflicts := range byAge {
			isOld := object.IsOld(conflicts[0].Existing)
			for _, group := range adviceFor(conflicts) {
				listFor[isOld].add("%s", w.adviceInFull(object, group, others))
				if !isOld && len(group.rules) > 0 && !group.isRuleInPlan() {
					rules.add("%s\n\n", markdown.Fence("yaml", strings.Join(group.rules, "\n")))
				}
			}
		}
		for _, hazard := range object.Hazards {
			list := listFor[object.IsOld(hazard.Existing)]
			list.add("%s %s", w.link(object, hazard.Line), hazardInFull(hazard, others))
		}
	}
	for _, step := range stepsFor(w.plan, true) {
		older.add("%s", w.step("", step))
	}
	for _, each := range withStatus(w.result, api.StatusUnchecked) {
		own.add("Not checked: %s: %s\n\n", w.titles(each), markdown.Prose(each.message))
	}
	return []section{own, older, rules}
}

func hazardInFull(hazard api.Hazard, others asides) string {
	text := "(" + markdown.Prose(string(hazard.Code)) + "): " + markdown.Prose(hazard.Message) + "\n\n"
	text += steps(others.among(hazard.Steps))
	if hazard.Field != "" {
		return markdown.Code(hazard.Field) + " " + text
	}
	return text
}

func (w markdownWriter) adviceInFull(object api.ObjectResult, group advice, others asides) string {
	text := fmt.Sprintf("%s: **%s**", w.link(object, group.conflicts[0].Line), group.decision)
	if len(w.result.Targets) > 1 && w.result.Audit == nil {
		text += ", in " + markdown.Code(object.Target)
	}
	text += ". " + markdown.Prose(strings.Join(group.reasons, " ")) + "\n\n"
	shown := group.conflicts[:w.room(len(group.conflicts))]
	for _, c := range shown {
		values := strings.ReplaceAll(valueCell(c.Values, c.OwnershipOnly), "<br>", " ")
		field := markdown.Code(phrase.Shorten(c.Field, 300))
		text += fmt.Sprintf("- %s is owned by %s: %s\n", field, markdown.Code(c.Manager), values)
	}
	if len(shown) < len(group.conflicts) {
		text += "- " + w.andMore(len(group.conflicts)-len(shown)) + "\n"
	}
	for _, clue := range group.evidence {
		text += "- " + markdown.Prose(clue) + "\n"
	}
	return text + "\n" + steps(others.among(group.steps))
}

// longestList bounds a list within one block, so that the block can still fit.
const longestList = 50

// room is how many of a list's items are shown.
func (w markdownWriter) room(items int) int {
	if w.MaxBytes < 0 {
		return items
	}
	return min(items, longestList)
}

func (w markdownWriter) andMore(missing int) string {
	return fmt.Sprintf("and %d more (%s)", missing, strings.TrimSuffix(w.whereTheRestIs(), "."))
}

func (w markdownWriter) titles(g group) string {
	all := seq.Map(seq.Unique(g.objects, api.ObjectResult.Title), func(object api.ObjectResult) string {
		return markdown.Code(phrase.Shorten(object.Title(), 200))
	})
	shown := all[:w.room(len(all))]
	if len(shown) < len(all) {
		return strings.Join(shown, ", ") + " " + w.andMore(len(all)-len(shown))
	}
	return strings.Join(shown, ", ")
}

func (w markdownWriter) listed(list section, groups []group) section {
	for _, each := range groups {
		list.add("- %s: %s\n", w.titles(each), markdown.Prose(each.message))
	}
	return list
}

// background are the sections that most readers never open.
func (w markdownWriter) background() []section {
	gone := folded("resolved findings", "Resolved since the last scan", 8)
	for _, name := range resolved(w.result) {
		gone.add("- %s\n", markdown.Prose(name))
	}
	all := folded("objects in the full list", tally(w.result), 11)
	for _, object := range listedInFull(w.result) {
		all.add("- %s: %s\n", w.link(object, object.Line), object.Status)
	}
	return []section{
		w.listed(folded("reasons for what was left out", "Left out", 5), leftOut(w.result)),
		w.listed(folded("inexact copies", "Checked against an inexact copy", 5), inexact(w.result)),
		gone,
		w.listed(folded("warnings", "Warnings", 9), warned(w.result)),
		w.listed(folded("reasons for skipped objects", "Skipped", 10), withStatus(w.result, api.StatusSkipped)),
		all,
	}
}

func steps(list []api.Step) (text string) {
	for _, step := range list {
		text += markdown.Prose(step.Text) + "\n\n"
		if step.Code != "" {
			text += markdown.Fence(step.Language, step.Code) + "\n\n"
		}
	}
	return text
}
