package report

import (
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// shownNamespaces are the rows and the plans that come before all else when a report must be cut.
const shownNamespaces = 50

func (g grid) markdown(what, title string, rank int) section {
	rows := seq.Map(g.rows, func(cells []string) string { return markdown.Row(seq.Map(cells, markdown.Prose)...) })
	head := title + markdown.Row(g.head...) + strings.Repeat("|---", len(g.head)) + "|\n"
	return section{what: what, head: head, foot: "\n", blocks: rows, few: shownNamespaces, first: rank, later: rank + 2}
}

func (w markdownWriter) auditSections() []section {
	audit := w.result.Audit
	plans := section{what: "plans", few: shownNamespaces, first: 2, later: 4}
	for _, each := range chaptersOf(w.result) {
		plans.add("%s", w.chapter(each))
	}
	if note := commandNotes(w.result); note != "" {
		plans.foot = "<sub>" + note + "</sub>\n\n"
	}
	unmoved, _ := withNoRecord(w.result)
	unrecorded := folded("counts of objects with no record", phrase.Count(unmoved, "object")+" with no record", 3)
	unrecorded.head += markdown.Prose(noRecordGloss) + "\n\n"
	for _, line := range noRecordLines(audit) {
		unrecorded.add("- %s\n", markdown.Prose(line))
	}
	unread := w.listed(section{
		what: "reasons for unchecked objects", head: heading("Not checked"), foot: "\n",
		few: 5, first: 1, later: 3,
	}, withStatus(w.result, api.StatusUnchecked))
	return slices.Concat([]section{
		namespaceGrid(audit).markdown("namespaces", "", 0),
		obstacleGrid(audit).markdown("owners in the way", heading(obstaclesTitle), 1),
		staleGrid(audit).markdown("old managers", heading(staleTitle)+staleGloss+"\n\n", 1),
		unread, plans, unrecorded,
	}, w.details(), w.background())
}

// chapter writes a namespace's plan as one block, so that the size limit does not cut it in the middle.
// A plan that could never fit keeps its first steps, and says so.
func (w markdownWriter) chapter(c chapter) string {
	w.result, w.plan = withoutStale(c.part), wording.PlanOf(c.part)
	steps := section{what: "steps", few: len(c.steps), first: 1}
	for index, step := range c.steps {
		steps.add("%s", w.step(numbered(index), step))
	}
	text, dropped := fit(append(w.findingSections(), steps), w.limit()/2)
	if len(dropped) > 0 {
		text += w.dropNote(dropped) + "\n"
	}
	return heading(markdown.Prose(c.title)) + text
}

func commandNotes(result *api.Result) string {
	if !slices.ContainsFunc(result.Plan, func(step api.PlanStep) bool { return step.Command != "" }) {
		return ""
	} else if lacksContext(result, result.Plan) {
		return staleCommand + " " + currentContext
	}
	return staleCommand
}

func (w *textWriter) grid(title string, g grid) {
	if len(g.rows) == 0 {
		return
	}
	w.WriteString("\n")
	if title != "" {
		w.line(0, bold, "%s", title)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	inert := strings.NewReplacer("`", "", "\t", " ")
	for _, cells := range append([][]string{seq.Map(g.head, strings.ToUpper)}, g.rows...) {
		cells = seq.Map(cells, func(cell string) string { return inert.Replace(escape.Line(cell)) })
		_, _ = table.Write([]byte(strings.Join(cells, "\t") + "\n")) // a Builder never fails
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		w.line(2, unstyled, "%s", strings.TrimRight(line, " \n"))
	}
}

func (w *textWriter) audit() {
	audit := w.result.Audit
	w.grid("", namespaceGrid(audit))
	w.grid(obstaclesTitle, obstacleGrid(audit))
	if w.grid(staleTitle, staleGrid(audit)); len(audit.Stale) > 0 {
		w.line(2, faint, staleGloss)
	}
	for _, each := range chaptersOf(w.result) {
		w.WriteString("\n")
		w.line(0, bold, "== %s", each.title)
		for _, object := range withoutStale(each.part).Objects {
			w.object(object)
		}
		w.WriteString("\n")
		w.planSteps(each.steps)
	}
	if note := commandNotes(w.result); note != "" {
		w.WriteString("\n")
		w.line(0, unstyled, "%s", note)
	}
	if lines := noRecordLines(audit); len(lines) > 0 {
		w.WriteString("\n")
		w.line(0, yellow, "No record")
		for _, line := range append(lines, noRecordGloss) {
			w.line(2, unstyled, "%s", line)
		}
	}
}
