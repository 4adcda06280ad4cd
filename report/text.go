package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// TextOptions configure Text.
type TextOptions struct {
	// Color adds ANSI colours.
	Color bool
}

// ANSI styles.
const (
	unstyled = ""
	bold     = "1"
	faint    = "2"
	red      = "1;31"
	green    = "1;32"
	yellow   = "1;33"
	// These are for the lines of a diff.
	removed = "31"
	added   = "32"
	altered = "33"
)

const textValueWidth = 100

type textWriter struct {
	strings.Builder
	TextOptions
	result *api.Result
	asides asides
}

// Text writes the result for a terminal or a log. It escapes what a terminal or a CI runner would act on.
func Text(output io.Writer, result *api.Result, options TextOptions) error {
	whole := wording.ShownPlanOf(result)
	w := &textWriter{TextOptions: options, result: result, asides: asidesOf(result, whole)}
	style := yellow
	if word := verdict.WordOf(result); word.IsGreen() {
		style = green
	} else if word == verdict.Failed {
		style = red
	}
	w.line(0, style, "%s", Headline(result))
	for _, line := range scopes(result) {
		w.line(0, unstyled, "%s", line)
	}
	switch {
	case result.Audit != nil:
		w.audit()
	case result.Ownership != nil:
		w.owners()
	default:
		w.findings(whole)
	}
	w.groups("Not checked", yellow, withStatus(result, api.StatusUnchecked))
	w.groups("Left out", yellow, leftOut(result))
	w.acceptance()
	w.groups("Checked against an inexact copy", yellow, inexact(result))
	w.groups("Warnings", bold, warned(result))
	w.groups("Skipped", bold, withStatus(result, api.StatusSkipped))
	if names := resolved(result); len(names) > 0 {
		w.WriteString("\n")
		w.line(0, green, "Resolved since the last scan: %s", phrase.List(names))
	}
	if len(result.Objects) > 0 {
		w.WriteString("\n")
		w.line(0, unstyled, "%s.", tally(result))
	}
	for _, note := range notes(result) {
		w.line(0, faint, "Note: %s", note)
	}
	_, err := io.WriteString(output, w.String())
	return err
}

func (w *textWriter) findings(whole wording.Plan) {
	for _, object := range w.result.Objects {
		w.object(object)
	}
	w.changes()
	w.deletions(deletionsTitle(w.result), deletionsOf(w.result, false))
	w.deletions("Already gone from the base; the deploy will still do this", deletionsOf(w.result, true))
	w.plan(whole)
}

func (w *textWriter) line(indent int, style, format string, arguments ...any) {
	text := escape.Log(escape.Line(fmt.Sprintf(format, arguments...)))
	if w.Color && style != unstyled {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	w.WriteString(strings.Repeat(" ", indent) + text + "\n")
}

func (w *textWriter) object(object api.ObjectResult) {
	conflicts := openConflicts(w.result, object)
	if len(conflicts)+len(object.Hazards)+len(object.Changes) == 0 && object.Status != api.StatusRejected {
		return
	}
	title := place(object.File, object.Line)
	if object.Kind != "" {
		title = strings.TrimSpace(object.Title() + "  " + place(object.File, cmp.Or(object.MessageLine, object.Line)))
	}
	if edit := object.EditedAt; edit != nil {
		title += "  (through the edit of " + place(edit.File, edit.Line) + ")"
	}
	if len(w.result.Targets) > 1 || w.result.Audit != nil {
		title = object.Target + ": " + title
	}
	if object.HoldsUp {
		title += "  (already in the base, and it keeps this change from being deployed)"
	} else if object.IsOld(object.Existing) {
		title += "  (already in the base; the deploy will still hit it)"
	}
	w.WriteString("\n")
	w.line(0, bold, "%s", title)
	if isRefused(object) {
		w.line(2, red, "REJECTED  %s", object.Message)
		w.steps(object.Steps)
	}
	for _, group := range adviceFor(conflicts) {
		w.advice(group)
	}
	for _, hazard := range object.Hazards {
		w.line(2, yellow, "%s", strings.TrimSpace(fmt.Sprintf("HAZARD %s  %s", hazard.Code, hazard.Field)))
		w.line(4, unstyled, "%s", hazard.Message)
		w.steps(hazard.Steps)
	}
	for _, change := range object.Changes {
		w.change(change)
	}
}

func (w *textWriter) advice(group advice) {
	for _, conflict := range group.conflicts {
		where := ""
		if conflict.Line > 0 {
			where = fmt.Sprintf("line %d, ", conflict.Line)
		}
		decision := strings.ToUpper(string(group.decision))
		w.line(2, red, "%s  %s  (%s%s)", decision, conflict.Field, where, conflict.Effect)
		lastWrite := commaList(conflict.Operation, conflict.Subresource, conflict.OwnerAPIVersion, conflict.Time)
		w.line(4, unstyled, "owner     %s (%s)", conflict.Manager, lastWrite)
		w.values(conflict.Values, conflict.OwnershipOnly, "proposed")
	}
	for _, reason := range group.reasons {
		w.line(4, unstyled, "%s", reason)
	}
	for _, clue := range group.evidence {
		w.line(4, faint, "- %s", clue)
	}
	w.steps(group.steps)
}

func (w *textWriter) values(values api.Values, ownershipOnly bool, label string) {
	live, proposed := showValues(values, ownershipOnly, textValueWidth)
	for _, value := range []*shown{&live, &proposed} {
		if !value.literal {
			value.text = "(" + value.text + ")"
		}
	}
	w.line(4, unstyled, "live      %s", live.text)
	w.line(4, unstyled, "%-8s  %s", label, proposed.text)
}

// steps writes the steps that the plan does not have.
func (w *textWriter) steps(steps []api.Step) {
	for _, step := range w.asides.among(steps) {
		w.line(4, unstyled, "%s", step.Text)
		w.code(step.Code)
	}
}

func (w *textWriter) code(code string) {
	indent := 6
	if strings.HasSuffix(code, "\nEOF") {
		indent = 0 // a here-document, which a stored report may have, ends only on a line of its own
	}
	for line := range strings.Lines(code) {
		w.line(indent, faint, "%s", strings.TrimSuffix(line, "\n"))
	}
}

func (w *textWriter) change(change api.Change) {
	style := red
	if change.Type == api.ChangePending {
		style = faint
	}
	w.line(2, style, "%s", strings.TrimSpace(strings.ToUpper(string(change.Type))+"  "+change.Field))
	if change.Manager != "" {
		w.line(4, unstyled, "by        %s", commaList(change.Manager, change.Owner, change.Time))
	}
	if change.Type != api.ChangeMissing {
		w.values(change.Values, false, "in Git")
	}
	summary := fmt.Sprintf("It is %s; the next deploy %s", describeChange(change), describeNextDeploy(change))
	if change.Trend != "" {
		summary += " (" + describeTrend(change) + ")"
	}
	w.line(4, unstyled, "%s.", summary)
}

func (w *textWriter) groups(heading, style string, groups []group) {
	if len(groups) == 0 {
		return
	}
	w.WriteString("\n")
	w.line(0, style, "%s", heading)
	for _, each := range groups {
		w.line(2, unstyled, "%s", each.titles())
		w.line(4, unstyled, "%s", each.message)
	}
}
