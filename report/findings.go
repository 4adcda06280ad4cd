package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// advice is an object's conflicts that share a decision.
type advice struct {
	decision  api.Decision
	conflicts []api.Conflict
	reasons   []string
	steps     []api.Step
	rules     []string
	evidence  []string
}

// isRuleInPlan is true where accepting the takeover with a rule is the step itself.
func (a advice) isRuleInPlan() bool {
	return slices.ContainsFunc(a.steps, func(step api.Step) bool {
		return step.When != "" && slices.Contains(a.rules, step.Code)
	})
}

// adviceFor puts the forces last, since a force flag takes the whole object.
func adviceFor(conflicts []api.Conflict) (all []advice) {
	for _, decision := range []api.Decision{api.DecisionCede, api.DecisionReview, api.DecisionForce} {
		decided := seq.Where(conflicts, func(c api.Conflict) bool { return c.Decision == decision })
		group := advice{decision: decision, conflicts: decided}
		var lastSteps []api.Step
		for _, conflict := range group.conflicts {
			for _, clue := range conflict.Evidence {
				group.evidence = appendNew(group.evidence, clue)
			}
			group.reasons = appendNew(group.reasons, conflict.Reason)
			group.rules = appendNew(group.rules, conflict.SuggestedRule)
			// Each conflict ends on the step that they share.
			for index, step := range conflict.Steps {
				if index == len(conflict.Steps)-1 {
					lastSteps = appendNew(lastSteps, step)
				} else {
					group.steps = appendNew(group.steps, step)
				}
			}
		}
		group.steps = append(group.steps, lastSteps...)
		if len(group.conflicts) > 0 {
			all = append(all, group)
		}
	}
	return all
}

// mostShown bounds the lists within one object's advice, which can have thousands of conflicts.
const mostShown = 8

func appendNew[Item comparable](list []Item, item Item) []Item {
	var zero Item
	if item == zero || len(list) == mostShown || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

type group struct {
	message string
	objects []api.ObjectResult
}

func groupBy(objects []api.ObjectResult, message func(api.ObjectResult) string) []group {
	return seq.Pick(seq.Group(objects, message), func(alike []api.ObjectResult) (group, bool) {
		return group{message(alike[0]), alike}, message(alike[0]) != ""
	})
}

func withStatus(result *api.Result, status api.Status) []group {
	objects := seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return object.Status == status && object.Cause != api.CauseSameAsBase
	})
	return groupBy(objects, func(object api.ObjectResult) string { return object.Message })
}

func inexact(result *api.Result) []group {
	answered := seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return object.Status != api.StatusUnchecked
	})
	return groupBy(answered, func(object api.ObjectResult) string { return object.InexactReason })
}

func warned(result *api.Result) []group {
	return groupBy(result.Objects, func(object api.ObjectResult) string {
		quote := func(warning string) string { return escape.Code(phrase.Shorten(warning, 500)) }
		return strings.Join(seq.Map(object.Warnings, quote), ", ")
	})
}

func (g group) titles() string {
	return someOf(seq.Map(seq.Unique(g.objects, api.ObjectResult.Title), api.ObjectResult.Title))
}

// someOf lists names, and says where the rest are if it leaves any out.
func someOf(names []string) string {
	if len(names) > phrase.LongestList {
		return phrase.Codes(names) + ", which `--format json` lists"
	}
	return phrase.Codes(names)
}

// shown is a value ready to print. A literal one is data; any other is a remark about it.
type shown struct {
	text    string
	literal bool
}

func (s shown) markdown() string {
	if s.literal {
		return markdown.Code(s.text)
	}
	return "_" + s.text + "_"
}

func showValues(values api.Values, ownershipOnly bool, width int) (live, proposed shown) {
	live, proposed = showValue(values.Live), showValue(values.Proposed)
	switch {
	case values.ValueState == api.ValueRedacted:
		live, proposed = shown{text: "hidden"}, shown{text: "hidden"}
	case values.ValueState == api.ValueUnknown:
		live, proposed = shown{text: "unknown"}, shown{text: "unknown"}
	case values.ProposedUnknown:
		proposed = shown{text: "set under another API version"}
	}
	if ownershipOnly {
		proposed = shown{text: "same value, only ownership moves"}
	}
	// Two long values often differ only near the end, as image tags do.
	a, b, common := []rune(live.text), []rune(proposed.text), 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	if live.literal && proposed.literal && max(len(a), len(b)) > width && common > width/3 {
		from := min(common-width/3, max(len(a), len(b))-width+1)
		if slash := slices.Index(a[from:common], '/'); slash >= 0 {
			from += slash
		}
		live.text, proposed.text = "…"+string(a[from:]), "…"+string(b[from:])
	}
	for _, value := range []*shown{&live, &proposed} {
		if value.literal {
			value.text = phrase.Shorten(value.text, width)
		}
	}
	return live, proposed
}

func showValue(value any) shown {
	if value == nil {
		return shown{text: "not set"}
	}
	if text, isText := value.(string); isText && text != "" && text == strings.TrimSpace(text) {
		return shown{escape.Line(text), true}
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return shown{text: "unknown"}
	}
	return shown{escape.Line(strings.TrimSpace(encoded.String())), true}
}

func commaList(parts ...string) string {
	return strings.Join(seq.Where(parts, func(part string) bool { return part != "" }), ", ")
}

func describeChange(change api.Change) string {
	if change.Uncertain {
		return "new in Git, or else deleted from the cluster"
	}
	return cmp.Or(map[api.ChangeType]string{
		api.ChangeMissing: "missing from the cluster",
		api.ChangeRemoved: "deleted from the cluster",
		api.ChangePending: "merged, not yet deployed",
	}[change.Type], string(change.Type))
}

func describeNextDeploy(change api.Change) string {
	if change.Type == api.ChangeMissing {
		return "creates it"
	}
	return map[api.NextDeploy]string{
		api.DeployFails:   "fails on it",
		api.DeployReverts: "reverts it",
		api.DeployKeeps:   "keeps it",
		api.DeployApplies: "applies it",
	}[change.NextDeploy]
}

func describeTrend(change api.Change) string {
	return cmp.Or(map[api.Trend]string{
		api.TrendOngoing:   "ongoing since " + change.Since,
		api.TrendRecurring: "recurring: two managers may be fighting",
	}[change.Trend], string(change.Trend))
}

func resolved(result *api.Result) []string {
	return seq.Pick(cmp.Or(result.History, &api.History{}).Findings, func(finding api.PastFinding) (string, bool) {
		return escape.Code(strings.TrimSpace(finding.Object + " " + finding.Field)), finding.Trend == api.TrendResolved
	})
}

func place(file string, line int) string {
	if line > 0 {
		return fmt.Sprintf("%s:%d", file, line)
	}
	return file
}
