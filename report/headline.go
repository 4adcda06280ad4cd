package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Headline is the verdict in one sentence: what is wrong with the change, or else what it does.
// Backticks in it mark code. What the change does not touch stays out of it.
func Headline(result *api.Result) string {
	if result.Audit != nil {
		return auditHeadline(result)
	} else if result.Ownership != nil {
		return ownersHeadline(result)
	}
	counts := Count(result)
	found := harmsFound(result, counts)
	found.addHazards(result)
	found.addUnchecked(result)
	if len(found) == 0 && result.Verdict == api.VerdictPass {
		found = counted{allClear(result, counts)}
	}
	if result.Command == api.CommandDrift {
		found.add(counts.Deleted+counts.Orphaned, "object is no longer in Git", "objects are no longer in Git")
		found.add(counts.Pending, "change is not yet deployed", "changes are not yet deployed")
	}

	clauses := slices.Concat(
		[]string{cmp.Or(sentenceOf(found), "the check could not run") + withoutCluster(result)},
		olderClauses(result, counts),
		[]string{acceptedClause(result, counts), waivedClause(result), leftOutClause(result)},
		result.Remarks,
	)
	return string(verdict.WordOf(result)) + ": " + strings.Join(slices.DeleteFunc(clauses, isEmpty), "; ")
}

func isEmpty(text string) bool { return text == "" }

// sentenceOf joins clauses, each of which has its own subject.
func sentenceOf(clauses []string) string {
	if last := len(clauses) - 1; last > 0 {
		return strings.Join(clauses[:last], ", ") + ", and " + clauses[last]
	}
	return strings.Join(clauses, "")
}

// harmsFound are the findings that fail by default, a loss of data first.
func harmsFound(result *api.Result, counts Counts) (found counted) {
	if atRisk := DataAtRisk(result, false); len(atRisk) > 0 {
		found = counted{"the deploy " + destroys(result) + " the data in " + phrase.Codes(atRisk)}
	}
	found.add(counts.Drift, "difference from Git", "differences from Git")
	if failures := failuresOf(result); len(failures) > 0 {
		found = append(found, failsOn(result, failures))
	}

	overwritten := seq.Flat(result.Objects, func(object api.ObjectResult) []api.Conflict {
		return seq.Where(openConflicts(result, object), func(c api.Conflict) bool {
			return c.Effect == api.EffectOverwrites && !object.IsOld(c.Existing)
		})
	})
	what := phrase.Count(len(overwritten), "value") + " that someone else has set"
	if !slices.ContainsFunc(overwritten, func(c api.Conflict) bool { return !isManual(c) }) {
		what = phrase.Count(len(overwritten), "manual change")
	}
	switch {
	case len(overwritten) == 0:
	case slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.ForcePreview }):
		found = append(found, "a forced deploy would overwrite "+what)
	default:
		found = append(found, "the deploy overwrites "+what)
	}
	return found
}

// failure is an object on which this change makes the deploy fail.
type failure struct{ title, cause string }

func failuresOf(result *api.Result) []failure {
	return seq.Pick(result.Objects, func(object api.ObjectResult) (failure, bool) {
		blocks := func(c api.Conflict) bool { return c.Effect == api.EffectBlocks && !object.IsOld(c.Existing) }
		isEarly := func(h api.Hazard) bool { return h.Code == api.HazardOrder && !object.IsOld(h.Existing) }
		title := phrase.Abridge(object.Title(), 120)
		switch {
		case isRefused(object) && !object.IsOld(object.Existing):
			return failure{title, refusals[object.Cause]}, true
		case slices.ContainsFunc(openConflicts(result, object), blocks):
			return failure{title, "someone else has set a value that Git changes"}, true
		}
		return failure{title, "it comes before something that it needs"}, slices.ContainsFunc(object.Hazards, isEarly)
	})
}

var refersToOne = regexp.MustCompile(`^it |\bits `)

func failsOn(result *api.Result, failures []failure) string {
	titles := seq.Unique(seq.Map(failures, func(each failure) string { return each.title }), strings.Clone)
	text, objects := "the deploy will fail on ", phrase.Codes(titles)
	if result.Command == api.CommandDrift {
		text = "the next deploy will fail on "
	}
	if len(titles) > 2 {
		objects = phrase.Count(len(titles), "object")
	}
	causes := seq.Set(seq.Map(failures, func(each failure) string { return each.cause }))
	if len(causes) > 1 || causes[0] == "" || (len(titles) > 1 && refersToOne.MatchString(causes[0])) {
		return text + objects
	}
	return text + objects + " because " + causes[0]
}

// addUnchecked names what the change edits and the check could not answer for.
func (c *counted) addUnchecked(result *api.Result) {
	c.addFailingOmissions(result)
	for _, cause := range []api.Cause{api.CauseWebhook, api.CausePolicy} {
		var names []string
		objects := seq.Where(result.Objects, func(object api.ObjectResult) bool {
			missed := seq.Pick(object.NotSentTo, func(check api.AdmissionCheck) (string, bool) {
				return check.Name, check.Cause == cause && check.AcceptedBy == 0
			})
			names = append(names, missed...)
			return len(missed) > 0
		})
		checks := "the " + string(cause) + " " + phrase.Codes(seq.Set(names))
		c.add(len(objects), "object was not sent to "+checks, "objects were not sent to "+checks)
	}
	unchecked := seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return object.Status == api.StatusUnchecked && !object.Examined() && !object.IsOld(object.Existing)
	})
	var files string
	if names := seq.Set(slices.DeleteFunc(seq.Map(unchecked, fileOf), isEmpty)); len(names) > 0 {
		files = " (" + someFiles(names) + ")"
	}
	c.add(len(unchecked), "object could not be checked"+files, "objects could not be checked"+files)
}

func fileOf(object api.ObjectResult) string { return object.File }

func someFiles(names []string) string {
	return phrase.Codes(seq.Map(names, func(name string) string { return phrase.Abridge(name, 120) }))
}

// allClear is the sentence of a result with no finding of its own.
func allClear(result *api.Result, counts Counts) string {
	differsFromBase := func(o api.ObjectResult) bool { return o.Cause != api.CauseSameAsBase }
	hasCluster := func(target api.Target) bool { return target.Cluster != "" }
	examined := slices.ContainsFunc(result.Objects, differsFromBase)
	// A unit that only loses objects is checked, although all that it has left may be skipped.
	examined = examined || len(result.Deletions) > 0 || slices.ContainsFunc(result.Targets, hasCluster)
	// An empty sandbox with no base shows that objects are valid, and not whether they are new.
	valid := seq.Where(result.Objects, func(o api.ObjectResult) bool {
		return o.Status == api.StatusCreated && o.Body == nil && len(o.Diff) == 0 && !o.Hook && !o.Untouched
	})
	known := seq.Where(valid, func(o api.ObjectResult) bool { return !o.NoCRD })
	switch done := whatItDoes(result); {
	case result.Command == api.CommandDrift:
		return "no drift"
	case !examined && counts.Objects > 0 && slices.ContainsFunc(unseenParts(result), isChanged):
		return "nothing that this change edits was checked"
	case !examined && counts.Objects > 0:
		return "no manifest changed"
	case done != "":
		return done
	case len(known) > 0:
		return "the API server accepts " + phrase.Count(len(known), "object")
	case len(valid) > 0:
		return "there is no CRD for " + phrase.Count(len(valid), "object") + ", so only the metadata was tried"
	case slices.ContainsFunc(result.Objects, mayChangeUnseen):
		return "this change alters nothing that could be compared"
	}
	return "this change alters nothing in the cluster"
}

// mayChangeUnseen is true of an object whose status says less than that it stays as it is.
func mayChangeUnseen(o api.ObjectResult) bool {
	return !o.Untouched && o.Status != api.StatusUnchanged && len(o.Diff) == 0 && !o.Hook
}

// whatItDoes is empty for a change that does nothing.
func whatItDoes(result *api.Result) string {
	c := changesOf(result, false)
	var parts []string
	add := func(verb string, of subjects, noun, rest string) {
		if len(of) > 0 {
			parts = append(parts, verb+" "+of.briefly(noun)+rest)
		}
	}
	restarted := c.restarted()
	if c.updated.count() == 1 && slices.Equal(c.updated.titles(), restarted.titles()) {
		add("updates and restarts", restarted, "workload", "")
		restarted = nil
	} else {
		add("updates", c.updated, "object", "")
	}
	if len(c.updated) == 0 {
		add("makes only routine edits to", c.noisy, "object", "")
	}
	add("adds", subjectsOf(c.added), "object", "")
	add("deletes", subjectsOf(c.deleted), "object", "")
	add("leaves", withFate(result, api.FateOrphaned), "object", " behind in the cluster")
	add("moves", withFate(result, api.FateMoved), "object", " to another deploy")
	add("restarts", restarted, "workload", "")
	if len(parts) == 0 {
		return ""
	}

	last := len(parts) - 1
	text := "this change " + strings.TrimPrefix(strings.Join(parts[:last], ", ")+" and "+parts[last], " and ")
	if marks := seq.Unique(seq.Map(c.marks, remark.markTitle), strings.Clone); len(marks) > 0 {
		text += ", with " + phrase.List(marks)
	}
	return text
}

func withFate(result *api.Result, fate api.Fate) subjects {
	return seq.Pick(deletionsOf(result, false), func(d api.Deletion) (subject, bool) {
		return subject{title: d.Title()}, d.Fate == fate
	})
}

// olderClauses say what the base's own findings do to this deploy.
func olderClauses(result *api.Result, counts Counts) (clauses counted) {
	holdingUp := seq.Pick(result.Objects, func(object api.ObjectResult) (string, bool) {
		return object.Title(), object.HoldsUp
	})
	if len(holdingUp) > 0 {
		titles := phrase.Codes(seq.Set(holdingUp))
		clauses = append(clauses, "the deploy already fails on "+titles+", which keeps this change from being deployed")
	} else if verdict.FailedBefore(result) {
		clauses = append(clauses, "the deploy will fail, as it would without this change")
	}
	if older := DataAtRisk(result, true); len(older) > 0 {
		loss := "the deploy destroys the data in " + phrase.Codes(older)
		clauses = append(clauses, loss+", as it would without this change")
	}
	if len(clauses) == 0 && result.Verdict == api.VerdictPass {
		clauses.add(counts.Existing, "finding is older than this change", "findings are older than this change")
	}
	return clauses
}

// acceptedClause says why a result with findings is a pass.
func acceptedClause(result *api.Result, counts Counts) string {
	if result.Verdict != api.VerdictPass {
		return ""
	}
	titles := acceptedTitles(result, false)
	switch {
	case counts.Blocks > 0 && slices.ContainsFunc(result.Objects, hasApproval):
		return "a rule approves the takeover, and the deploy fails until the plan is followed"
	case len(titles) > 0:
		return "accepted by a rule: " + someFiles(titles)
	case len(DataAtRisk(result, false)) > 0:
		return "`--fail-on` lets that pass"
	}
	return ""
}

// waivedClause names the checks that were waived for a pass.
func waivedClause(result *api.Result) string {
	titles := acceptedTitles(result, true)
	if result.Verdict != api.VerdictPass || len(titles) == 0 {
		return ""
	}
	return "not checked, and accepted by a rule: " + someFiles(titles)
}

func acceptedTitles(result *api.Result, unchecked bool) []string {
	return seq.Set(seq.Pick(verdict.Accepted(result), func(each verdict.Acceptance) (string, bool) {
		return each.Title, each.IsUnchecked == unchecked
	}))
}

func hasApproval(object api.ObjectResult) bool {
	return slices.ContainsFunc(object.Conflicts, func(c api.Conflict) bool { return c.ApprovedUntil != "" })
}

// withoutCluster says which clusters a pass does not speak for. It is empty if it speaks for all.
func withoutCluster(result *api.Result) string {
	names := seq.Set(seq.Map(verdict.Stateless(result), func(target api.Target) string {
		return cmp.Or(cmp.Or(target.Unit, &api.Unit{}).Cluster, target.Group())
	}))
	switch {
	case len(names) == 0 || result.Verdict != api.VerdictPass:
		return ""
	case slices.Equal(names, []string{api.DefaultTarget}):
		return " (checked without a cluster)"
	}
	return " (checked without a cluster for " + phrase.Codes(names) + ")"
}
