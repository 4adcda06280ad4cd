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
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

var (
	moments = map[api.When]string{
		api.WhenBeforeMerge:  "Before the merge",
		api.WhenInThisChange: "In this change",
		api.WhenAtDeploy:     "At the deploy",
		api.WhenAfterDeploy:  "After the deploy",
	}
	auditMoments = map[api.When]string{
		api.WhenBeforeMerge:  "Before the switch",
		api.WhenInThisChange: "In Git",
		api.WhenAtDeploy:     "The switch",
		api.WhenAfterDeploy:  "After the switch",
	}
	trials = map[api.Trial]string{
		api.TrialSandbox: "Tried with the deploy on a copy of the cluster, and it works.",
		api.TrialDryRun:  "Tried in a dry run: the live value stays.",
		api.TrialUntried: "This step has not been tried.",
	}
)

const (
	shownSteps = 8
	// shownLines is the most lines of code that are shown unfolded.
	shownLines = 14
	// longestCode is the bytes at which code is cut where the size is limited, so that its step still fits.
	longestCode = 24_000
)

const staleCommand = "A command that is rejected as invalid has changed nothing: it has run before, " +
	"or the object has changed since."

const currentContext = "The commands use kubectl's current context, so point it at the cluster that this deploys to."

func momentOf(result *api.Result, step api.PlanStep) string {
	if result.Command == api.CommandAudit {
		return auditMoments[step.When]
	}
	return moments[step.When]
}

func numbered(index int) string { return fmt.Sprintf("%d. ", index+1) }

func lacksContext(result *api.Result, steps []api.PlanStep) bool {
	hasCommand := func(step api.PlanStep) bool { return step.Command != "" }
	hasNoContext := func(target api.Target) bool { return target.Cluster != "" && target.Context == "" }
	return slices.ContainsFunc(steps, hasCommand) && slices.ContainsFunc(result.Targets, hasNoContext)
}

// isFromFile is true of a check against a saved state, which would not show what a command has changed since.
func isFromFile(result *api.Result) bool {
	return slices.ContainsFunc(result.Targets, func(target api.Target) bool {
		return target.Copied && target.Cluster != "mirror"
	})
}

func stepsFor(p wording.Plan, older bool) []api.PlanStep {
	return seq.Where(p.Steps, func(step api.PlanStep) bool { return step.Existing == older })
}

func (w markdownWriter) planned() []section {
	own := stepsFor(w.plan, false)
	top := section{what: "steps", head: heading("Plan"), few: shownSteps, first: 1}
	rest := folded("further steps", phrase.Count(len(own)-shownSteps, "more step"), 3)
	runsBeforeMerge := func(step api.PlanStep) bool { return step.When == api.WhenBeforeMerge && step.Command != "" }
	if slices.ContainsFunc(own, runsBeforeMerge) && w.result.Verdict == api.VerdictFail {
		top.foot = "Then run the check again"
		if isFromFile(w.result) {
			top.foot += ", on a new copy of the state"
		}
		top.foot += ". " + staleCommand + "\n\n"
	}
	if lacksContext(w.result, own) {
		top.foot += "<sub>" + currentContext + "</sub>\n\n"
	}
	for index, step := range own {
		list := &top
		if index >= shownSteps {
			list = &rest
		}
		list.add("%s", w.step(numbered(index), step))
	}
	return []section{top, rest}
}

func (w markdownWriter) step(number string, step api.PlanStep) string {
	text := fmt.Sprintf("**%s%s.** %s\n\n", number, momentOf(w.result, step), markdown.Prose(step.Text))
	text += w.code(cmp.Or(step.Language, "sh"), asLoops(step.Command)+step.Code)
	if trial := trials[step.Trial]; trial != "" {
		text += "<sub>" + trial + "</sub>\n\n"
	}
	return text
}

func (w markdownWriter) code(language, code string) string {
	if code == "" {
		return ""
	}
	lines := strings.Count(code, "\n") + 1
	if lines <= shownLines && len(code) <= longestCode {
		return markdown.Fence(language, code) + "\n\n"
	}
	note := ""
	if len(code) > longestCode && w.MaxBytes >= 0 {
		code = code[:strings.LastIndex(code[:longestCode], "\n")+1]
		cut := lines - strings.Count(code, "\n")
		note = fmt.Sprintf("**%d of these %d lines do not fit here.** %s\n\n", cut, lines, w.whereTheRestIs())
	}
	return fmt.Sprintf("<details><summary>Show the %s</summary>\n\n%s\n\n</details>\n\n%s",
		phrase.Count(lines, "line"), markdown.Fence(language, code), note)
}

func (w *textWriter) plan(whole wording.Plan) {
	for _, title := range []string{"Plan", "Plan for what is already in the base"} {
		steps := stepsFor(whole, title != "Plan")
		if len(steps) == 0 {
			continue
		}
		w.WriteString("\n")
		w.line(0, bold, "%s", title)
		w.planSteps(steps)
		if lacksContext(w.result, steps) {
			w.line(2, unstyled, currentContext)
		}
	}
}

func (w *textWriter) planSteps(steps []api.PlanStep) {
	for index, step := range steps {
		w.line(2, unstyled, "%s%s. %s", numbered(index), momentOf(w.result, step), step.Text)
		w.code(asLoops(step.Command) + step.Code)
		if trial := trials[step.Trial]; trial != "" {
			w.line(5, faint, "%s", trial)
		}
	}
}

// asides keeps the steps that the plan does not have, and gives none of their code twice.
type asides struct {
	// hasPlan is false for a drift scan, whose steps are all asides.
	hasPlan bool
	given   map[string]bool
}

func asidesOf(result *api.Result, whole wording.Plan) asides {
	given := map[string]bool{}
	for _, step := range whole.Steps {
		for code := range strings.SplitSeq(step.Command, "\n") {
			given[code] = true
		}
		given[step.Code] = true
	}
	return asides{result.Command != api.CommandDrift, given}
}

func (a asides) among(steps []api.Step) []api.Step {
	return seq.Where(steps, func(step api.Step) bool {
		isNew := (step.When == "" || !a.hasPlan) && (step.Code == "" || !a.given[step.Code])
		a.given[step.Code] = a.given[step.Code] || isNew
		return isNew
	})
}
