package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Plan is the steps in order, the change's own before those for older findings.
type Plan struct {
	Steps   []api.PlanStep
	numbers map[api.Step]int
}

// Numbers says which of the change's own steps, from 1, the given ones have become.
func (p Plan) Numbers(steps []api.Step) []int {
	return seq.Set(seq.Pick(steps, func(step api.Step) (int, bool) {
		number := p.numbers[kindOf(step)]
		return number, number > 0
	}))
}

// need is one object's need for a step.
type need struct {
	api.Step
	target, title string
	existing      bool
}

var order = []api.When{api.WhenBeforeMerge, api.WhenInThisChange, api.WhenAtDeploy, api.WhenAfterDeploy}

// PlanOf makes the plan. A drift scan has no merge to plan for.
func PlanOf(result *api.Result) Plan { return planOf(result, stepsForRefusal) }

// ShownPlanOf is for a report that gives each refusal's message with its object, and need not repeat it as a step.
func ShownPlanOf(result *api.Result) Plan {
	return planOf(result, func(object api.ObjectResult) []api.Step { return object.Steps })
}

func planOf(result *api.Result, stepsOf func(api.ObjectResult) []api.Step) Plan {
	p := Plan{numbers: map[api.Step]int{}}
	if result.Command == api.CommandDrift {
		return p
	}
	type group struct {
		api.Step
		existing bool
	}
	groups := seq.Group(needsOf(result, stepsOf), func(n need) group { return group{kindOf(n.Step), n.existing} })
	// A question comes before the commands, since its answer may change them.
	isCommand := func(alike []need) bool { return alike[0].Language == "sh" }
	// A patch of the ownership record goes by positions, which any other write may shift.
	goesByPosition := func(alike []need) bool { return strings.Contains(alike[0].Code, managedfields.EntriesPointer) }
	slices.SortStableFunc(groups, func(a, b []need) int {
		return cmp.Or(
			isAfter(a[0].existing, b[0].existing),
			slices.Index(order, a[0].When)-slices.Index(order, b[0].When),
			isAfter(isCommand(a), isCommand(b)),
			isAfter(goesByPosition(b), goesByPosition(a)),
		)
	})
	given, roots := map[string]bool{}, rootsOf(result)
	for _, alike := range groups {
		first := alike[0]
		text := subject(alike, roots) + ": " + first.Text
		step := api.PlanStep{When: first.When, Text: text, Trial: first.Trial, Existing: first.existing}
		codes := codesOf(alike, given)
		if first.Language == "sh" {
			step.Command = strings.Join(codes, "\n")
		} else if len(codes) > 0 {
			step.Language, step.Code = first.Language, strings.Join(codes, "\n")
		}
		p.Steps = append(p.Steps, step)
		if !first.existing {
			p.numbers[kindOf(first.Step)] = len(p.Steps)
		}
	}
	return p
}

// codesOf gives the code of the steps that are joined into one.
// A command, a diff or a list item that an earlier step has given is not given again.
func codesOf(alike []need, given map[string]bool) (codes []string) {
	if shared := kindOf(alike[0].Step).Code; shared != "" {
		return []string{shared} // the same YAML may well be meant for another step's file too
	}
	for _, each := range alike {
		if each.Code != "" && !given[each.Code] {
			codes, given[each.Code] = append(codes, each.Code), true
		}
	}
	return codes
}

// isAfter is a comparison that sorts false before true.
func isAfter(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// kindOf is equal for steps that can be one. Commands, diffs and the items of a YAML list can follow each other.
func kindOf(step api.Step) api.Step {
	if step.Language == "sh" || step.Language == "diff" || strings.HasPrefix(step.Code, "- ") {
		step.Code = ""
	}
	return step
}

// stepsForRefusal gives a refused object's steps. With none of its own, its message says what to change.
func stepsForRefusal(object api.ObjectResult) []api.Step {
	isRefused := object.Status == api.StatusRejected || object.Cause == api.CauseForceRefused
	if !isRefused || slices.ContainsFunc(object.Steps, func(step api.Step) bool { return step.When != "" }) {
		return object.Steps
	}
	return append(slices.Clip(object.Steps), api.Step{Text: object.Message, When: api.WhenInThisChange})
}

func needsOf(result *api.Result, stepsOf func(api.ObjectResult) []api.Step) (needs []need) {
	add := func(target, title string, existing bool, steps []api.Step) {
		for _, step := range seq.Where(steps, func(step api.Step) bool { return step.When != "" }) {
			needs = append(needs, need{step, target, title, existing})
		}
	}
	for _, deletion := range result.Deletions {
		add(deletion.Target, deletion.Title(), deletion.Existing, deletion.Steps)
		for _, hazard := range deletion.Hazards {
			add(deletion.Target, deletion.Title(), hazard.Existing, hazard.Steps)
		}
	}
	for _, object := range result.Objects {
		title := object.Title()
		add(object.Target, title, object.IsOld(object.Existing), stepsOf(object))
		for _, conflict := range object.Conflicts {
			add(object.Target, title, object.IsOld(conflict.Existing), conflict.Steps)
		}
		for _, hazard := range object.Hazards {
			add(object.Target, title, object.IsOld(hazard.Existing), hazard.Steps)
		}
	}
	return needs
}

// rootsOf names each target's root. It is empty where there is only one.
func rootsOf(result *api.Result) map[string]string {
	names := map[string]string{}
	if result.Command != api.CommandAudit && len(seq.Unique(result.Targets, api.Target.Group)) > 1 {
		for _, target := range result.Targets {
			names[target.Name] = target.Group()
		}
	}
	return names
}

func subject(alike []need, roots map[string]string) string {
	titles := seq.Unique(seq.Map(alike, func(n need) string { return phrase.Shorten(n.title, 200) }), strings.Clone)
	places := seq.Set(seq.Pick(alike, func(n need) (string, bool) { return roots[n.target], roots[n.target] != "" }))
	evidence := message.Evidence{Names: titles, Unseen: len(titles) > phrase.LongestList, Detail: phrase.Codes(places)}
	return Say(message.Subject.With(evidence))
}

// ByNamespace splits an audit's targets and objects by the namespace with which they move.
// Each part has a plan of its own.
func ByNamespace(result *api.Result) map[string]*api.Result {
	parts, byTarget := map[string]*api.Result{}, map[string]*api.Result{}
	for _, target := range result.Targets {
		part := cmp.Or(parts[target.Root], &api.Result{Command: result.Command})
		parts[target.Root], byTarget[target.Name], part.Targets = part, part, append(part.Targets, target)
	}
	for _, object := range result.Objects {
		if part := byTarget[object.Target]; part != nil {
			part.Objects = append(part.Objects, object)
		}
	}
	return parts
}
