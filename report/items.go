package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// rank orders the rows, the gravest first.
type rank int

const (
	lossOfData rank = iota
	stopsDeploy
	overwrites
	hazardous
	unknown
	deleted
	leftBehind
)

// finding is one field's or one object's part of a row. All but field is markdown.
type finding struct {
	likeness
	// id is the same for the findings on one object.
	id                            string
	object, field, holder, detail string
	steps                         []api.Step
}

// likeness is what the findings of one row have in common.
type likeness struct {
	rank                     rank
	manager, outcome, advice string
}

// mostInCell bounds the objects and the fields that a row names.
const mostInCell = 3

var listKey = regexp.MustCompile(`\[.*?]`)

// rowsOf joins an object's like findings, and then the objects that have the same findings.
// A few such objects keep their own rows if their values differ.
func rowsOf(findings []finding) [][][]finding {
	type onObject struct {
		likeness
		id string
	}
	type onFields struct {
		likeness
		fields string
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(a.rank, b.rank) })
	objects := seq.Group(findings, func(f finding) onObject { return onObject{f.likeness, f.id} })
	withoutListKeys := func(f finding) string { return listKey.ReplaceAllString(f.field, "") }
	byFields := seq.Group(objects, func(own []finding) onFields {
		return onFields{own[0].likeness, strings.Join(seq.Map(own, withoutListKeys), " ")}
	})
	return seq.Flat(byFields, func(alike [][]finding) [][][]finding {
		if len(alike) > mostInCell {
			return [][][]finding{alike}
		}
		return seq.Group(alike, particulars)
	})
}

func particulars(own []finding) string {
	return strings.Join(seq.Map(own, func(f finding) string { return f.holder + f.field + f.detail }), "\n")
}

func (w markdownWriter) row(objects [][]finding) string {
	first, shown := objects[0][0], objects[0][:min(len(objects[0]), mostInCell+1)]
	names := seq.Map(objects[:min(len(objects), mostInCell)], func(own []finding) string { return own[0].object })
	subject := strings.Join(names, "<br>")
	if more := len(objects) - mostInCell; more > 0 {
		subject += fmt.Sprintf("<br>and **%d more**, under Details", more)
	}
	holder, outcome := cmp.Or(first.holder, "–"), first.outcome
	if len(seq.Unique(objects, func(own []finding) string { return own[0].holder })) > 1 {
		holder = "for example " + holder
	}
	if first.detail != "" && len(seq.Unique(objects, func(own []finding) string { return own[0].detail })) > 1 {
		outcome += ", for example:"
	}
	for _, each := range shown {
		if each.field != "" {
			subject += fieldCell(each.field)
		}
		if each.detail != "" {
			outcome += "<br>" + each.detail
		}
	}
	if more := len(objects[0]) - len(shown); more > 0 {
		subject += "<br>and " + phrase.Count(more, "more field") + ", under Details"
	}
	advice := first.advice
	allSteps := seq.Flat(slices.Concat(objects...), func(f finding) []api.Step { return f.steps })
	if numbers := w.plan.Numbers(allSteps); len(numbers) > 0 {
		word := "steps "
		if len(numbers) == 1 {
			word = "step "
		}
		advice = strings.TrimPrefix(advice+"<br>"+word+phrase.List(seq.Map(numbers, strconv.Itoa)), "<br>")
	}
	return markdown.Row(subject, holder, outcome, cmp.Or(advice, "–"))
}

// failingFirst makes what fails the gate the last to be dropped.
func failingFirst(result *api.Result) []api.ObjectResult {
	failing := func(object api.ObjectResult) bool { return object.Fails }
	return append(seq.Where(result.Objects, failing), slices.DeleteFunc(slices.Clone(result.Objects), failing)...)
}

func (w markdownWriter) findings() []finding {
	found := seq.Flat(deletionsOf(w.result, false), w.ofDeletion)
	for index, object := range failingFirst(w.result) {
		own := w.ofRefusal(object)
		for _, conflict := range openConflicts(w.result, object) {
			if !object.IsOld(conflict.Existing) {
				own = append(own, w.ofConflict(object, conflict))
			}
		}
		for _, hazard := range seq.Where(object.Hazards, func(h api.Hazard) bool { return !object.IsOld(h.Existing) }) {
			disputed := slices.IndexFunc(own, func(f finding) bool { return f.field == hazard.Field })
			if hazard.Code == api.HazardFight && disputed >= 0 {
				own[disputed].outcome = "**overwritten**, and then changed back, over and over"
			} else {
				own = append(own, ofHazard(w.link(object, hazard.Line), hazard))
			}
		}
		if object.Status == api.StatusUnchecked && !object.IsOld(object.Existing) {
			own = append(own, finding{
				likeness: likeness{unknown, string(object.Cause), "**not checked**", ""},
				object:   w.link(object, object.Line),
				detail:   markdown.Prose(object.Message),
			})
		}
		for _, each := range own {
			each.id = strconv.Itoa(index)
			found = append(found, each)
		}
	}
	return append(found, seq.Pick(w.result.LeftOut, ofOmission)...)
}

// ofOmission has a row for what fails the check, or what the change touches and no rule has accepted.
func ofOmission(gap api.Omission) (finding, bool) {
	name := markdown.Code(phrase.Shorten(cmp.Or(gap.Title(), gap.Target), 200))
	outcome := "**left out**, though this change touches it"
	if gap.Fails {
		outcome = "**not checked**"
	}
	row := finding{
		likeness: likeness{unknown, string(gap.Cause), outcome, ""},
		id:       name,
		object:   name,
		detail:   markdown.Prose(gap.Message),
	}
	return row, gap.Fails || (gap.Changed && gap.AcceptedBy == 0 && gap.Cause != api.OmittedNotManifest)
}

var glosses = map[api.Decision]string{
	api.DecisionCede:   "stop setting it in Git",
	api.DecisionForce:  "let Git take it",
	api.DecisionReview: "a person must decide",
}

func (w markdownWriter) ofConflict(object api.ObjectResult, c api.Conflict) finding {
	whatToDo := "**" + string(c.Decision) + "**: " + glosses[c.Decision]
	like := likeness{stopsDeploy, c.Manager, "**deploy fails**", whatToDo}
	if c.Effect == api.EffectOverwrites {
		like.rank, like.outcome = overwrites, "**overwritten**"
	}
	if c.ApprovedUntil != "" {
		like.advice = "**force**: approved"
	} else if c.Decision == api.DecisionForce && c.OwnerClass == string(managedfields.Person) && !c.OwnershipOnly {
		like.advice += ", or copy the live value into Git"
	}
	date, _, _ := strings.Cut(c.Time, "T")
	if c.Decision == api.DecisionCede { // it writes all the time
		date = ""
	}
	if !slices.ContainsFunc(c.Steps, func(step api.Step) bool { return step.When != "" }) {
		c.Steps = wording.StepsForRefusal(object)
	}
	return finding{
		likeness: like, object: w.link(object, c.Line), field: c.Field, holder: ownerCell(c.Owner, c.Manager, date),
		detail: valueCell(c.Values, c.OwnershipOnly), steps: c.Steps,
	}
}

func isRefused(object api.ObjectResult) bool {
	return object.Status == api.StatusRejected || (object.Status == api.StatusConflict && object.Message != "")
}

var refusals = map[api.Cause]string{
	api.CauseParse:            "the file cannot be read",
	api.CauseRender:           "it does not render",
	api.CauseAdmission:        "a policy refuses it",
	api.CauseClash:            "this old field stays, and clashes with what Git now sets",
	api.CauseImmutable:        "this field cannot change",
	api.CauseUnknownField:     "it has an unknown field",
	api.CauseUnknownKind:      "the cluster lacks its kind",
	api.CauseNamespaceMissing: "its namespace does not exist",
	api.CauseForceRefused:     "it is refused even if forced",
}

func (w markdownWriter) ofRefusal(object api.ObjectResult) []finding {
	steps := wording.StepsForRefusal(object)
	if !isRefused(object) || object.IsOld(object.Existing) || len(steps) == 0 {
		return nil
	}
	refused := finding{
		likeness: likeness{stopsDeploy, "", "**deploy fails**: " + cmp.Or(refusals[object.Cause], "it is refused"), ""},
		object:   w.link(object, cmp.Or(object.MessageLine, object.Line)), steps: steps,
	}
	if w.result.Command == api.CommandDrift { // a drift scan has no plan that could say more
		refused.detail = markdown.Prose(object.Message)
	}
	if len(object.Blockers) == 0 {
		return []finding{refused}
	}
	return seq.Map(object.Blockers, func(blocker api.Blocker) finding {
		refused.field, refused.manager, refused.holder = blocker.Field, blocker.Manager, ""
		if blocker.Manager != "" {
			refused.holder = ownerCell(blocker.Owner, blocker.Manager, "")
		} else if object.Cause == api.CauseClash {
			refused.holder = "nobody: it is a default"
		}
		return refused
	})
}

func ofHazard(object string, h api.Hazard) finding {
	like := likeness{rank: hazardous, outcome: "⚠️&nbsp;**" + markdown.Prose(hazardTitle(h)) + "**"}
	if h.Code == api.HazardDataLoss {
		like.rank = lossOfData
	}
	return finding{likeness: like, object: object, field: h.Field, detail: markdown.Prose(h.Message), steps: h.Steps}
}

func (w markdownWriter) ofDeletion(d api.Deletion) []finding {
	name := w.named(d.Target, d.Title())
	gone := finding{
		likeness: likeness{deleted, "", "**deleted**", "nothing, if that is meant"},
		id:       d.Target + name,
		object:   name,
		detail:   markdown.Prose(reasonOf(d)),
	}
	if d.Fate != api.FateDeleted {
		gone.likeness = likeness{rank: leftBehind, outcome: "**" + markdown.Prose(string(d.Fate)) + "**"}
		gone.steps = d.Steps
	}
	if len(d.Hazards) == 0 {
		return []finding{gone}
	}
	harmful := seq.Map(d.Hazards, func(h api.Hazard) finding { return ofHazard(name, h) })
	gone.rank, gone.advice = hazardous, ""
	gone.detail = strings.Join(seq.Map(harmful, func(f finding) string { return f.detail }), "<br>")
	for _, each := range harmful {
		gone.rank = min(gone.rank, each.rank)
		gone.outcome += "<br>" + each.outcome
		gone.steps = append(slices.Clip(gone.steps), each.steps...)
	}
	return []finding{gone}
}
