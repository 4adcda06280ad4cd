package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Headline is the verdict in one line. Backticks in it mark code. What the change does not touch stays out of it.
func Headline(result *api.Result) string {
	if result.Audit != nil {
		return auditHeadline(result)
	} else if result.Ownership != nil {
		return ownersHeadline(result)
	}
	counts := Count(result)
	found := harmsFound(result, counts)
	found.addUnchecked(result)
	if len(found) == 0 && result.Verdict == api.VerdictPass {
		found = counted{allClear(result, counts)}
	}
	found.addDeletions(result, counts)
	found.addHazards(result, counts)
	found.add(counts.Pending, "change not yet deployed", "changes not yet deployed")
	if result.Verdict == api.VerdictPass {
		found.add(counts.Existing, "older finding stands", "older findings stand")
	}
	found.add(len(seq.Where(result.Objects, isInexactEdit)), "answer is inexact", "answers are inexact")

	clauses := slices.Concat(
		[]string{cmp.Or(strings.Join(found, ", "), "the check could not run")},
		olderClauses(result),
		[]string{acceptedClause(result, counts), waivedClause(result), leftOutClause(result), stateClause(result)},
		result.Remarks,
	)
	return string(verdict.WordOf(result)) + ": " + strings.Join(slices.DeleteFunc(clauses, isEmpty), "; ")
}

func isEmpty(text string) bool { return text == "" }

func isInexactEdit(object api.ObjectResult) bool {
	return object.Inexact && !object.Untouched && len(object.NotSentTo) == 0
}

// harmsFound are the findings that fail by default, a loss of data first.
func harmsFound(result *api.Result, counts Counts) (found counted) {
	if atRisk := DataAtRisk(result, false); len(atRisk) > 0 {
		found = counted{"the deploy " + destroys(result) + " the data in " + phrase.Codes(atRisk)}
	}
	found.add(counts.Drift, "difference from Git", "differences from Git")
	found.add(counts.Blocks, "conflict will stop the deploy", "conflicts will stop the deploy")
	if slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.ForcePreview }) {
		found.add(counts.Overwrites, "field would be taken by force", "fields would be taken by force")
	} else {
		found.add(counts.Overwrites, "conflict will be overwritten silently", "conflicts will be overwritten silently")
	}
	found.add(counts.Rejected, "object is rejected", "objects are rejected")
	if counts.Rejected > 0 && counts.Blocks == 0 && result.Command != api.CommandDrift {
		found[len(found)-1] += " and will stop the deploy"
	}
	return found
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

func allClear(result *api.Result, counts Counts) string {
	differsFromBase := func(o api.ObjectResult) bool { return o.Cause != api.CauseSameAsBase }
	hasCluster := func(target api.Target) bool { return target.Cluster != "" }
	examined := slices.ContainsFunc(result.Objects, differsFromBase)
	// A unit that only loses objects is checked, although all that it has left may be skipped.
	examined = examined || len(result.Deletions) > 0 || slices.ContainsFunc(result.Targets, hasCluster)
	switch {
	case result.Command == api.CommandDrift:
		return "no drift"
	case !examined && counts.Objects > 0 && slices.ContainsFunc(unseenParts(result), isChanged):
		return "nothing that this change edits was checked"
	case !examined && counts.Objects > 0:
		return "no manifest changed"
	case counts.Existing > 0:
		return "no new conflicts"
	}
	return "no conflicts"
}

// olderClauses say what the base's own findings do to this deploy.
func olderClauses(result *api.Result) (clauses []string) {
	holdingUp := seq.Pick(result.Objects, func(object api.ObjectResult) (string, bool) {
		return object.Title(), object.HoldsUp
	})
	failedBefore := verdict.FailedBefore(result)
	if len(holdingUp) > 0 {
		titles := phrase.Codes(seq.Set(holdingUp))
		clauses = append(clauses, "the deploy already fails on "+titles+", which keeps this change from being deployed")
	} else if failedBefore && result.Verdict == api.VerdictPass {
		clauses = append(clauses, "the deploy will fail, as it would without this change")
	}
	if older := DataAtRisk(result, true); len(older) > 0 {
		clauses = append(clauses, "it destroys the data in "+phrase.Codes(older)+", as it would without this change")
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

// stateClause says where no ownership was at stake.
func stateClause(result *api.Result) string {
	stateless := verdict.Stateless(result)
	names := seq.Set(seq.Map(stateless, func(target api.Target) string {
		return cmp.Or(cmp.Or(target.Unit, &api.Unit{}).Cluster, target.Group())
	}))
	switch {
	case slices.Equal(names, []string{api.DefaultTarget}):
		return "validated only: there is no cluster or state, so no ownership was checked"
	case len(names) > 0:
		return "validated only: there is no cluster or state for " + phrase.Codes(names) +
			", so no ownership was checked there"
	case result.ValidatedOnly:
		return "validated only: none of these objects exists there, so no ownership was checked"
	}
	return ""
}
