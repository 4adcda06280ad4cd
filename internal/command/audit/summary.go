package audit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// gravity puts first the namespaces that need the most of a person.
var gravity = []api.Readiness{
	api.ReadinessNeedsDecision,
	api.ReadinessAfterPlan,
	api.ReadinessUnknown,
	api.ReadinessReady,
	api.ReadinessMoved,
	api.ReadinessNoRecord,
}

// Summarize gives a judged result its Audit, and a Plan for each namespace.
func Summarize(result *api.Result, tallies map[string]state.Tally) {
	parts := wording.ByNamespace(result)
	isBlind := slices.ContainsFunc(cmp.Or(parts[everything], &api.Result{}).Objects, isUnchecked)
	names := slices.Concat(slices.Collect(maps.Keys(tallies)), slices.Collect(maps.Keys(parts)))
	result.Audit = &api.Audit{Namespaces: []api.AuditedNamespace{}}
	for _, name := range seq.Where(seq.Set(names), func(name string) bool { return name != everything }) {
		objects := cmp.Or(parts[name], &api.Result{}).Objects
		result.Audit.Namespaces = append(result.Audit.Namespaces, assess(name, tallies[name], objects, isBlind))
	}
	slices.SortStableFunc(result.Audit.Namespaces, func(a, b api.AuditedNamespace) int {
		return slices.Index(gravity, a.Readiness) - slices.Index(gravity, b.Readiness)
	})
	for _, namespace := range result.Audit.Namespaces {
		steps := wording.PlanOf(cmp.Or(parts[namespace.Name], &api.Result{})).Steps
		if namespace.Readiness != api.ReadinessUnknown {
			steps = append(steps, switches(tallies[namespace.Name])...)
		}
		for _, step := range steps {
			step.Namespace = namespace.Name
			result.Plan = append(result.Plan, step)
		}
	}
	result.Audit.Obstacles, result.Audit.Stale = rank(parts, obstaclesOn), rank(parts, staleOn)
}

func isUnchecked(object api.ObjectResult) bool { return object.Status == api.StatusUnchecked }

func switches(tally state.Tally) []api.PlanStep {
	return seq.Map(slices.Sorted(maps.Keys(tally.ClientSide)), func(name string) api.PlanStep {
		remedy := message.Remedy{Action: known.Find(name).Describe().Switch}
		return api.PlanStep{When: api.WhenAtDeploy, Text: wording.AsText(wording.Steps("", remedy))}
	})
}

// assess goes by the findings, so that no choice of gate can make a namespace look ready.
func assess(name string, tally state.Tally, objects []api.ObjectResult, isBlind bool) api.AuditedNamespace {
	assessed := api.AuditedNamespace{
		Name:              name,
		ServerSide:        tally.ServerSide,
		MovedWithNoRecord: tally.MovedWithNoRecord,
		InTheWay:          len(seq.Where(objects, isInTheWay)),
	}
	for _, count := range tally.ClientSide {
		assessed.ClientSide += count
	}
	for _, count := range tally.NoRecord {
		assessed.NoRecord += count
		assessed.NoRecordByKind = tally.NoRecord
	}
	switch {
	case slices.ContainsFunc(objects, needsDecision):
		assessed.Readiness = api.ReadinessNeedsDecision
	case isBlind || slices.ContainsFunc(objects, isUnchecked):
		assessed.Readiness = api.ReadinessUnknown
	case assessed.InTheWay > 0:
		assessed.Readiness = api.ReadinessAfterPlan
	case assessed.ClientSide > 0:
		assessed.Readiness = api.ReadinessReady
	case assessed.ServerSide > 0:
		assessed.Readiness = api.ReadinessMoved
	default:
		assessed.Readiness = api.ReadinessNoRecord
	}
	return assessed
}

// standsInTheWay is false of an overwrite that a rule approves, since that deploy passes.
func standsInTheWay(c api.Conflict) bool {
	return c.Effect == api.EffectBlocks || (c.Effect == api.EffectOverwrites && c.ApprovedUntil == "")
}

func isInTheWay(object api.ObjectResult) bool {
	return object.Status == api.StatusRejected ||
		slices.ContainsFunc(object.Conflicts, standsInTheWay) ||
		(object.Fails && !isUnchecked(object))
}

// needsDecision is true of a conflict that needs review, and of a rejection that neither a command nor a plain
// correction of the manifest ends.
func needsDecision(object api.ObjectResult) bool {
	isCommand := func(step api.Step) bool { return step.Trial != "" && step.When != "" }
	isFixable := object.Cause == api.CauseInvalid ||
		object.Cause == api.CauseUnknownField ||
		(object.Cause == api.CauseClash && slices.ContainsFunc(object.Steps, isCommand))
	needsReview := func(c api.Conflict) bool { return standsInTheWay(c) && c.Decision == api.DecisionReview }
	return (object.Status == api.StatusRejected && !isFixable) || slices.ContainsFunc(object.Conflicts, needsReview)
}

// mention is one finding that names a manager.
type mention struct {
	manager, owner, field string
	decision              api.Decision
	namespace, object     string
}

func obstaclesOn(object api.ObjectResult) []mention {
	mentions := seq.Map(seq.Where(object.Conflicts, standsInTheWay), func(c api.Conflict) mention {
		return mention{manager: c.Manager, owner: c.Owner, field: fields.LabelOf(c.Field), decision: c.Decision}
	})
	if object.Status == api.StatusRejected {
		mentions = append(mentions, seq.Map(object.Blockers, func(blocker api.Blocker) mention {
			return mention{manager: blocker.Manager, owner: blocker.Owner, field: fields.LabelOf(blocker.Field)}
		})...)
		if len(mentions) == 0 {
			mentions = []mention{{}}
		}
	}
	return mentions
}

func staleOn(object api.ObjectResult) []mention {
	return seq.Pick(object.Hazards, func(hazard api.Hazard) (mention, bool) {
		return mention{manager: hazard.Manager, owner: hazard.Owner}, hazard.Code == api.HazardStaleOwner
	})
}

func rank(parts map[string]*api.Result, mentionsOn func(api.ObjectResult) []mention) []api.AuditedOwner {
	var all []mention
	for _, namespace := range slices.Sorted(maps.Keys(parts)) {
		for _, object := range parts[namespace].Objects {
			for _, each := range mentionsOn(object) {
				each.namespace, each.object = namespace, object.Title()
				all = append(all, each)
			}
		}
	}
	byManager := seq.Group(all, func(each mention) string { return each.manager })
	owners := seq.Map(byManager, func(own []mention) api.AuditedOwner {
		ranked := api.AuditedOwner{
			Manager: own[0].manager, Objects: len(seq.Unique(own, func(each mention) string { return each.object })),
			Namespaces: seq.Set(seq.Map(own, func(each mention) string { return each.namespace })),
			Fields:     commonestFirst(seq.Map(own, func(each mention) string { return each.field })),
			Decisions:  commonestFirst(seq.Map(own, func(each mention) api.Decision { return each.decision })),
		}
		// One name may stand for several writers, as it does for autoscalers.
		if names := commonestFirst(seq.Map(own, func(each mention) string { return each.owner })); len(names) == 1 {
			ranked.Owner = names[0]
		} else if len(names) > 1 {
			ranked.Owner = wording.Say(message.SuchAs.With(message.Evidence{Owner: names[0]}))
		}
		return ranked
	})
	slices.SortStableFunc(owners, func(a, b api.AuditedOwner) int {
		return cmp.Or(b.Objects-a.Objects, cmp.Compare(a.Manager, b.Manager))
	})
	return owners
}

// commonestFirst gives each text once, and no empty one.
func commonestFirst[Text ~string](texts []Text) []Text {
	nonEmpty := seq.Where(texts, func(text Text) bool { return text != "" })
	groups := seq.Group(nonEmpty, func(text Text) Text { return text })
	slices.SortStableFunc(groups, func(a, b []Text) int { return len(b) - len(a) })
	return seq.Map(groups, func(alike []Text) Text { return alike[0] })
}
