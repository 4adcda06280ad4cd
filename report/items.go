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
)

// This file lists a comment's findings. Each item says what happens, to which object, why, and what to do.

// rank orders the items, the gravest first.
type rank int

const (
	lossOfData rank = iota
	stopsDeploy
	overwrites
	hazardous
	unknown
	leftBehind
)

var icons = map[rank]string{
	lossOfData: "❌", stopsDeploy: "❌", overwrites: "❌", hazardous: "⚠️", unknown: "❓", leftBehind: "ℹ️",
}

// finding is one field's or one object's part of an item. All but field is markdown.
type finding struct {
	likeness
	// id is the same for the findings on one object.
	id, object, field string
	// fact is a sentence about the field, and reason says why the advice is what it is.
	fact, reason string
	steps        []api.Step
}

// likeness is what the findings of one item have in common.
type likeness struct {
	rank                     rank
	manager, outcome, advice string
}

const (
	// shownItems are what a reader takes in at a glance. The rest are folded.
	shownItems = 8
	// mostInItem bounds the objects and the fields that an item names.
	mostInItem = 3
)

const legend = "<sub>Kubernetes remembers which tool or person last set each field. " +
	"When Git has another value there, one side must give way.</sub>\n\n"

// findingSections have an item for each kind of finding that the change answers for.
func (w markdownWriter) findingSections() []section {
	top := section{what: "findings", foot: "\n", few: shownItems, first: 1}
	if counts := Count(w.result); w.result.Command == api.CommandDrift {
		top.head = heading("Also found")
	} else if w.result.Command == api.CommandCheck && counts.Blocks+counts.Overwrites > 0 {
		top.foot += legend
	}
	items := seq.Map(itemsOf(w.findings()), w.item)
	top.blocks = items[:min(len(items), shownItems)]
	rest := folded("further findings", phrase.Count(len(items)-len(top.blocks), "more finding"), 4)
	rest.blocks = items[len(top.blocks):]
	return []section{top, rest}
}

var listKey = regexp.MustCompile(`\[.*?]`)

// itemsOf joins an object's like findings, and then the objects that have the same findings.
// A few such objects keep their own items if their values differ.
func itemsOf(findings []finding) [][][]finding {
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
		if len(alike) > mostInItem {
			return [][][]finding{alike}
		}
		return seq.Group(alike, particulars)
	})
}

func particulars(own []finding) string {
	return strings.Join(seq.Map(own, func(f finding) string { return f.fact + f.reason }), "\n")
}

func (w markdownWriter) item(objects [][]finding) string {
	first, shown := objects[0][0], objects[0][:min(len(objects[0]), mostInItem+1)]
	names := seq.Map(objects[:min(len(objects), mostInItem)], func(own []finding) string { return own[0].object })
	title := icons[first.rank] + " " + first.outcome + " " + strings.Join(names, ", ")
	if more := len(objects) - mostInItem; more > 0 {
		title += fmt.Sprintf(" and **%d more**, under Details", more)
	}

	facts := seq.Map(shown, func(f finding) string { return f.fact })
	if more := len(objects[0]) - len(shown); more > 0 {
		facts = append(facts, "Details has "+phrase.Count(more, "more field")+".")
	}
	reasons := seq.Map(shown, func(f finding) string { return f.reason })
	lines := seq.Unique(slices.DeleteFunc(slices.Concat(facts, reasons), isEmpty), strings.Clone)
	if len(lines) > 0 && len(seq.Unique(objects, particulars)) > 1 {
		lines[0] = "In the first: " + lines[0]
	}
	if advice := w.advice(first.advice, slices.Concat(objects...)); advice != "" {
		lines = append(lines, "**What to do:** "+advice)
	}
	return "- " + strings.Join(append([]string{title}, lines...), "<br>") + "\n"
}

// advice adds the steps of the plan that settle the findings.
func (w markdownWriter) advice(advice string, findings []finding) string {
	numbers := w.plan.Numbers(seq.Flat(findings, func(f finding) []api.Step { return f.steps }))
	switch list := phrase.List(seq.Map(numbers, strconv.Itoa)); len(numbers) {
	case 0:
		return advice
	case 1:
		return strings.TrimSpace(advice + " See step " + list + " of the plan.")
	default:
		return strings.TrimSpace(advice + " See steps " + list + " of the plan.")
	}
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
				own[disputed].outcome = "**Two tools will overwrite each other, over and over,** in"
			} else {
				own = append(own, ofHazard(w.link(object, hazard.Line), hazard))
			}
		}
		if object.Status == api.StatusUnchecked && !object.IsOld(object.Existing) {
			own = append(own, finding{
				likeness: likeness{unknown, string(object.Cause), "**Not checked:**", ""},
				object:   w.link(object, object.Line),
				reason:   markdown.Prose(object.Message),
			})
		}
		for _, each := range own {
			each.id = strconv.Itoa(index)
			found = append(found, each)
		}
	}
	return append(found, seq.Pick(w.result.LeftOut, ofOmission)...)
}

// ofOmission has an item for what fails the check, or what the change touches and no rule has accepted.
func ofOmission(gap api.Omission) (finding, bool) {
	name := markdown.Code(phrase.Shorten(cmp.Or(gap.Title(), gap.Target), 200))
	outcome := "**Left out,** though this change touches it:"
	if gap.Fails {
		outcome = "**Not checked:**"
	}
	item := finding{
		likeness: likeness{unknown, string(gap.Cause), outcome, ""},
		id:       name,
		object:   name,
		reason:   markdown.Prose(gap.Message),
	}
	return item, gap.Fails || (gap.Changed && gap.AcceptedBy == 0 && gap.Cause != api.OmittedNotManifest)
}

var glosses = map[api.Decision]string{
	api.DecisionCede:   "stop setting it in Git",
	api.DecisionForce:  "let Git's value win",
	api.DecisionReview: "find out which value is right",
}

// adviceTo ends in the word by which the details, the JSON and the config file know the decision.
func adviceTo(decision api.Decision) string {
	return phrase.UpperFirst(cmp.Or(glosses[decision], "see the details")) + " (_" + string(decision) + "_)."
}

func isManual(c api.Conflict) bool { return c.OwnerClass == string(managedfields.Person) }

func (w markdownWriter) ofConflict(object api.ObjectResult, c api.Conflict) finding {
	like := likeness{stopsDeploy, c.Manager, "**The deploy fails** on", adviceTo(c.Decision)}
	if c.Effect == api.EffectOverwrites {
		like.rank, like.outcome = overwrites, "**The deploy overwrites a value** in"
	}
	if c.ApprovedUntil != "" {
		like.advice = "Let Git's value win (_force_), which a rule approves."
	} else if c.Decision == api.DecisionForce && isManual(c) && !c.OwnershipOnly {
		like.advice = "Copy the cluster's value into Git, or let Git's value win (_force_)."
	}
	if !slices.ContainsFunc(c.Steps, func(step api.Step) bool { return step.When != "" }) {
		c.Steps = object.Steps
	}
	return finding{
		likeness: like, object: w.link(object, c.Line), field: c.Field, steps: c.Steps,
		fact: disagreement(c), reason: whoAndWhy(c),
	}
}

// disagreement gives a conflict's two values.
func disagreement(c api.Conflict) string {
	field := markdown.Code(shortField(c.Field))
	live, proposed := showValues(c.Values, false, textValueWidth)
	switch {
	case c.OwnershipOnly:
		return field + " keeps its value, and only the record of who set it would change."
	case c.ValueState == api.ValueRedacted:
		return field + " has another value in the cluster than in Git. Both are hidden."
	}
	return fmt.Sprintf("%s is %s in the cluster and %s in Git.", field, live.markdown(), proposed.markdown())
}

// whoAndWhy names the conflict's owner, unless its reason does, and ends on what the cluster has recorded.
func whoAndWhy(c api.Conflict) string {
	text, record := markdown.Prose(c.Reason), markdown.Code(c.Manager)
	owner := cmp.Or(c.Owner, c.Manager)
	if !strings.Contains(strings.ToLower(c.Reason), strings.ToLower(owner)) {
		text = "It was last set by " + setter(c.Owner, c.Manager) + ". " + text
	}
	// A controller writes all the time, so its date says nothing.
	if date, _, _ := strings.Cut(c.Time, "T"); date != "" && c.Decision != api.DecisionCede {
		record += ", last active " + markdown.Prose(date)
	}
	return text + " <sub>" + record + "</sub>"
}

func setter(owner, manager string) string {
	if owner == "" || owner == manager {
		return markdown.Code(manager)
	}
	return markdown.Prose(owner)
}

func isRefused(object api.ObjectResult) bool {
	return object.Status == api.StatusRejected || (object.Status == api.StatusConflict && object.Message != "")
}

// refusals fit after "because".
var refusals = map[api.Cause]string{
	api.CauseParse:            "it cannot be read",
	api.CauseRender:           "it does not render",
	api.CauseInvalid:          "it is not valid",
	api.CauseAdmission:        "a policy refuses the change",
	api.CauseClash:            "an old field stays, and clashes with a new one",
	api.CauseImmutable:        "a field cannot change once it is set",
	api.CauseUnknownField:     "it has an unknown field",
	api.CauseUnknownKind:      "the cluster lacks its kind",
	api.CauseNamespaceMissing: "its namespace does not exist",
}

func (w markdownWriter) ofRefusal(object api.ObjectResult) []finding {
	if !isRefused(object) || object.IsOld(object.Existing) {
		return nil
	}
	refused := finding{
		likeness: likeness{stopsDeploy, string(object.Cause), "**The deploy fails** on", ""},
		object:   w.link(object, cmp.Or(object.MessageLine, object.Line)), steps: object.Steps,
		reason: markdown.Prose(object.Message),
	}
	if len(object.Blockers) == 0 {
		return []finding{refused}
	}
	return seq.Map(object.Blockers, func(blocker api.Blocker) finding {
		field := markdown.Code(shortField(blocker.Field))
		refused.field, refused.manager, refused.fact = blocker.Field, blocker.Manager, ""
		switch {
		case blocker.Manager != "":
			refused.fact = field + " was last set by " + setter(blocker.Owner, blocker.Manager) + ". <sub>" +
				markdown.Code(blocker.Manager) + "</sub>"
		case object.Cause == api.CauseClash:
			refused.fact = field + " is a default that stays."
		case object.Cause == api.CauseImmutable:
			refused.fact, refused.reason = field+" cannot change once the object exists.", ""
		}
		return refused
	})
}

func ofHazard(object string, h api.Hazard) finding {
	like := likeness{rank: hazardous, outcome: "**" + markdown.Prose(phrase.UpperFirst(hazardTitle(h))) + ":**"}
	if h.Code == api.HazardDataLoss {
		like.rank = lossOfData
	}
	found := finding{likeness: like, object: object, field: h.Field, reason: markdown.Prose(h.Message), steps: h.Steps}
	if h.Field != "" {
		found.reason = markdown.Code(shortField(h.Field)) + ": " + found.reason
	}
	return found
}

func (w markdownWriter) ofDeletion(d api.Deletion) []finding {
	name := w.named(d.Target, d.Title())
	if len(d.Hazards) > 0 {
		return seq.Map(d.Hazards, func(h api.Hazard) finding {
			found := ofHazard(name, h)
			found.id, found.fact = d.Target+name, markdown.Prose(reasonOf(d))
			return found
		})
	}
	outcomes := map[api.Fate]string{
		api.FateDeleted:  "**The next deploy deletes**",
		api.FateOrphaned: "**Stays in the cluster,** though Git no longer has it:",
		api.FateMoved:    "**Moves to another deploy:**",
	}
	if isRoutine(w.result, d) {
		return nil
	}
	return []finding{{
		likeness: likeness{rank: leftBehind, outcome: outcomes[d.Fate]},
		id:       d.Target + name, object: name, reason: markdown.Prose(reasonOf(d)), steps: d.Steps,
	}}
}
