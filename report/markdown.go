package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	md "github.com/ssa-preflight/ssa-preflight/internal/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// CommentLimit is a size in bytes that every GitHub comment and issue can hold.
const CommentLimit = 65_000

// MarkdownOptions configure Markdown.
type MarkdownOptions struct {
	// FileURL is what a file's path is appended to for a link, such as https://github.com/o/r/blob/SHA/. Empty gives no links.
	FileURL string
	// MaxBytes bounds the report. Zero means CommentLimit, and a negative number no limit.
	MaxBytes int
	// FullReport says where the rest is when blocks are dropped.
	FullReport string
	// Resolved marks a clean result as the end of earlier findings.
	Resolved bool
}

// roomForDropNote holds the longest note about what was left out.
const roomForDropNote = 700

type markdownWriter struct {
	MarkdownOptions
	result *api.Result
}

// Markdown writes the result as a GitHub comment. If it is too long, the least important blocks go, and it says which.
func Markdown(output io.Writer, result *api.Result, options MarkdownOptions) error {
	w := markdownWriter{options, result}
	limit := cmp.Or(options.MaxBytes, CommentLimit)
	if limit < 0 {
		limit = math.MaxInt
	}
	top := w.verdict()
	body, dropped := fit(w.sections(), limit-len(top)-roomForDropNote-len(options.FullReport))
	if len(dropped) > 0 {
		body += fmt.Sprintf("> [!NOTE]\n> Left out to fit the size limit: %s. %s\n", strings.Join(dropped, ", "),
			md.Prose(cmp.Or(options.FullReport, "`--format json` gives the full report.")))
	}
	_, err := io.WriteString(output, strings.TrimRight(top+body, "\n")+"\n")
	return err
}

func (w markdownWriter) verdict() string {
	headline, counts := Headline(w.result), Count(w.result)
	icon := cmp.Or(map[api.Verdict]string{api.VerdictPass: "✅", api.VerdictFail: "❌"}[w.result.Verdict], "⚠️")
	if isAlarming(w.result) {
		icon = "⚠️"
	} else if w.Resolved && w.result.Verdict == api.VerdictPass {
		headline = strings.Replace(headline, "Passed", "Resolved", 1)
	}
	text := fmt.Sprintf("### %s %s\n\n", icon, md.Prose(plain.Shorten(headline, 1000)))
	lines := scopes(w.result)
	for _, line := range lines[:min(len(lines), 20)] {
		text += md.Prose(line) + "\n\n"
	}
	var gaps []string
	if counts.Unchecked > 0 {
		gaps = append(gaps, plain.Count(counts.Unchecked, "object")+" could not be checked")
	}
	if counts.Inexact > 0 {
		gaps = append(gaps, plain.Count(counts.Inexact, "object")+" had only an inexact copy to be checked against")
	}
	if len(gaps) > 0 {
		text += "> [!WARNING]\n> " + strings.Join(gaps, ", and ") + ". The reasons are below.\n\n"
	}
	return text
}

func (w markdownWriter) sections() []section {
	// Four columns, since six push the last ones out of a comment's width.
	conflictHead := md.Row("Object and field", "Owner", "Live → proposed", "Advice") + "|---|---|---|---|\n"
	conflicts := section{what: "conflict rows", head: conflictHead, foot: "\n" + legend, few: 60, first: 1, later: 6}
	driftHead := md.Row("Object and field", "Changed by", "Live → in Git", "Next deploy") + "|---|---|---|---|\n"
	drift := section{what: "drift rows", head: driftHead, foot: "\n", few: 100, first: 1, later: 6}
	fixes := section{what: "fixes", head: heading("What to do"), few: 10, first: 3, later: 7}
	rejected := section{what: "rejections", head: heading("Rejected"), foot: "\n", few: 20, first: 2, later: 5}
	hazards := section{what: "hazards", head: heading("Hazards: harm that raises no conflict"), few: 10, first: 4, later: 7}
	older := folded("older findings", "Already in the base", 8)
	older.head += "This pull request did not cause these, but the deploy will still hit them.\n\n"
	pending := folded("pending rows", "Merged but not yet deployed", 8)
	pending.head += driftHead
	rules := folded("rules", "Record these decisions in <code>.ssa-preflight.yaml</code>", 9)

	losses, harms, deletions := w.deletions(&older)
	hazards.blocks = harms.blocks

	// What fails the gate comes first, so that it is the last to be dropped.
	failing := func(object api.ObjectResult) bool { return object.Fails }
	for _, object := range append(seq.Where(w.result.Objects, failing), slices.DeleteFunc(slices.Clone(w.result.Objects), failing)...) {
		var current []api.Conflict
		for _, conflict := range openConflicts(w.result, object) {
			if object.IsOld(conflict.Existing) {
				older.add("- %s %s is owned by %s. **%s**: %s\n", w.link(object, conflict.Line), md.Code(conflict.Field), md.Code(conflict.Manager), conflict.Decision, md.Prose(conflict.Reason))
			} else {
				current = append(current, conflict)
				conflicts.add("%s", w.conflictRow(object, conflict))
			}
		}
		for _, group := range adviceFor(current) {
			fixes.add("%s", w.fix(len(fixes.blocks)+1, object, group))
			if len(group.rules) > 0 {
				rules.add("%s\n\n", md.Fence("yaml", strings.Join(group.rules, "\n")))
			}
		}
		if object.Status == api.StatusRejected || (object.Status == api.StatusConflict && object.Message != "") {
			list := &rejected
			if object.IsOld(object.Existing) {
				list = &older
			}
			list.add("- %s: %s\n", w.link(object, cmp.Or(object.MessageLine, object.Line)), md.Prose(object.Message))
		}
		for _, hazard := range object.Hazards {
			text := w.link(object, hazard.Line)
			if hazard.Field != "" {
				text += " " + md.Code(hazard.Field)
			}
			text += " (" + md.Prose(string(hazard.Code)) + "): " + md.Prose(hazard.Message)
			if object.IsOld(hazard.Existing) {
				older.add("- %s\n", text)
			} else if hazard.Code == api.HazardDataLoss {
				losses.add("%s\n\n%s", text, steps(hazard.Steps))
			} else {
				hazards.add("%s\n\n%s", text, steps(hazard.Steps))
			}
		}
		for _, change := range object.Changes {
			if change.Type == api.ChangePending {
				pending.add("%s", w.changeRow(object, change))
			} else {
				drift.add("%s", w.changeRow(object, change))
			}
		}
	}
	rules.head += "Add an entry under `rules:`.\n\n"
	return slices.Concat([]section{losses, conflicts, drift, fixes, rejected, hazards}, deletions, w.gaps(), []section{older, pending, rules}, w.background())
}

const legend = "<sub>Kubernetes remembers which tool or person last set each field, and a deploy that wants another value collides with that owner. " +
	"<b>Cede</b>: stop setting the field in Git. <b>Force</b>: take it over, once. <b>Review</b>: find out more first.</sub>\n\n"

func (s *section) add(format string, arguments ...any) {
	s.blocks = append(s.blocks, fmt.Sprintf(format, arguments...))
}

func heading(title string) string { return "#### " + title + "\n\n" }

func folded(what, summary string, rank int) section {
	return section{what: what, head: "<details><summary>" + summary + "</summary>\n\n", foot: "\n</details>\n\n", later: rank}
}

func (w markdownWriter) gaps() []section {
	unchecked := section{what: "reasons for unchecked objects", head: heading("Not checked"), few: 10, first: 2, later: 5}
	for _, each := range withStatus(w.result, api.StatusUnchecked) {
		block := md.Prose(each.titles()) + ": " + md.Prose(each.message) + "\n\n"
		if rules := each.excludeRules(); rules != "" {
			block += "<details><summary>Pass over it for good, with a rule in <code>.ssa-preflight.yaml</code></summary>\n\n" + md.Fence("yaml", rules) + "\n\n</details>\n\n"
		}
		unchecked.add("%s", block)
	}
	omitted := folded("reasons for what was left out", "Left out", 5)
	if leavesOutAChange(w.result) {
		omitted = section{what: omitted.what, head: heading("Left out"), foot: "\n", few: 10, first: 2, later: 5}
	}
	return []section{unchecked, listed(omitted, leftOut(w.result)), listed(folded("inexact copies", "Checked against an inexact copy", 5), inexact(w.result))}
}

func listed(list section, groups []group) section {
	for _, each := range groups {
		list.add("- %s: %s\n", md.Prose(each.titles()), md.Prose(each.message))
	}
	return list
}

// background are the sections that most readers never open.
func (w markdownWriter) background() []section {
	gone := folded("resolved findings", "Resolved since the last scan", 8)
	for _, name := range resolved(w.result) {
		gone.add("- %s\n", md.Prose(name))
	}
	remarks := section{what: "notes", foot: "\n", few: 10, first: 4, later: 9}
	for _, note := range notes(w.result) {
		remarks.add("<sub>%s</sub><br>\n", md.Prose(note))
	}
	all := folded("objects in the full list", tally(w.result), 11)
	for _, object := range listedInFull(w.result) {
		all.add("- %s: %s\n", w.link(object, object.Line), object.Status)
	}
	return []section{
		gone,
		listed(folded("warnings", "Warnings", 9), warned(w.result)),
		listed(folded("reasons for skipped objects", "Skipped", 10), withStatus(w.result, api.StatusSkipped)),
		all, remarks,
	}
}

// link names the object, and leads to its line where there is somewhere to lead.
func (w markdownWriter) link(object api.ObjectResult, line int) string {
	label := md.Code(plain.Shorten(object.Title(), 200))
	if object.Kind == "" {
		label = md.Code(place(object.File, line))
	}
	if w.FileURL != "" && filepath.IsLocal(object.File) && !strings.HasPrefix(object.File, "<") {
		address := w.FileURL + strings.NewReplacer("(", "%28", ")", "%29", "&", "%26").Replace((&url.URL{Path: object.File}).EscapedPath())
		if line > 0 {
			address += fmt.Sprintf("#L%d", line)
		}
		label = "[" + label + "](" + address + ")"
	} else if object.Kind != "" && object.File != "" {
		label += " <sub>" + md.Code(place(path.Base(object.File), line)) + "</sub>"
	}
	if len(w.result.Targets) > 1 {
		label = md.Code(object.Target) + " " + label
	}
	return label
}

func (w markdownWriter) fix(number int, object api.ObjectResult, group advice) string {
	word := string(group.decision)
	text := fmt.Sprintf("**%d. %s** %s on %s\n\n", number, strings.ToUpper(word[:1])+word[1:], md.Prose(group.fields()), w.link(object, group.conflicts[0].Line))
	for _, reason := range group.reasons {
		text += md.Prose(reason) + " "
	}
	if group.proven {
		text += "_This advice passed a dry run._"
	}
	return strings.TrimSpace(text) + "\n\n" + steps(group.steps)
}

func steps(list []api.Step) (text string) {
	for _, step := range list {
		text += md.Prose(step.Text) + "\n\n"
		if step.Code != "" {
			text += md.Fence(step.Language, step.Code) + "\n\n"
		}
	}
	return text
}
