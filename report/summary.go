// Package report writes a preflight.Result as text, markdown or JSON. Equal results give equal reports.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Counts are a result's findings. Conflicts that the deployer handles are not among them.
type Counts struct {
	Objects, Blocks, Overwrites, Rejected, Unchecked, Inexact, Hazards, Drift, Pending int
	// These count the objects that leave their units, by their fates.
	Deleted, Orphaned, Moved int
	// Existing counts the findings that the base has too, on untouched objects. The other counts leave them out.
	Existing int
}

// Count tallies a result.
func Count(result *api.Result) Counts {
	counts := Counts{Objects: len(result.Objects)}
	for _, object := range result.Objects {
		add := func(counter *int, existing bool) {
			if object.IsOld(existing) {
				counter = &counts.Existing
			}
			*counter++
		}
		switch object.Status {
		case api.StatusRejected:
			add(&counts.Rejected, object.Existing)
		case api.StatusUnchecked:
			counts.Unchecked++
		}
		if object.Inexact {
			counts.Inexact++
		}
		for _, conflict := range openConflicts(result, object) {
			if conflict.Effect == api.EffectBlocks {
				add(&counts.Blocks, conflict.Existing)
			} else {
				add(&counts.Overwrites, conflict.Existing)
			}
		}
		for _, hazard := range object.Hazards {
			add(&counts.Hazards, hazard.Existing)
		}
		for _, change := range object.Changes {
			if change.Type == api.ChangePending {
				counts.Pending++
			} else {
				counts.Drift++
			}
		}
	}
	for _, deletion := range result.Deletions {
		switch counter := map[api.Fate]*int{api.FateDeleted: &counts.Deleted, api.FateOrphaned: &counts.Orphaned}[deletion.Fate]; {
		case !deletion.Existing:
			*cmp.Or(counter, &counts.Moved)++
			counts.Hazards += len(deletion.Hazards)
		case deletion.Fate == api.FateDeleted || len(deletion.Hazards) > 0:
			counts.Existing++
		}
	}
	return counts
}

// openConflicts leaves out what the deployer handles. A drift scan reports changes in their place.
func openConflicts(result *api.Result, object api.ObjectResult) []api.Conflict {
	return seq.Where(object.Conflicts, func(c api.Conflict) bool { return c.Effect != api.EffectHandled && result.Command != api.CommandDrift })
}

// counted are the phrases of a list, such as "2 hazards".
type counted []string

func (c *counted) add(number int, one, many string) {
	if number == 1 {
		*c = append(*c, "1 "+one)
	} else if number > 1 {
		*c = append(*c, fmt.Sprintf("%d %s", number, many))
	}
}

// Headline is the verdict in one line. Backticks in it mark code.
func Headline(result *api.Result) string {
	if result.Audit != nil {
		return auditHeadline(result)
	} else if result.Ownership != nil {
		return ownersHeadline(result)
	}
	counts := Count(result)
	var findings counted
	add := findings.add
	previewed := slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.ForcePreview })
	atRisk := DataAtRisk(result, false)
	if len(atRisk) > 0 {
		findings = counted{"the deploy " + destroys(result) + " the data in " + plain.Codes(atRisk)}
	}
	add(counts.Drift, "difference from Git", "differences from Git")
	add(counts.Blocks, "conflict will stop the deploy", "conflicts will stop the deploy")
	if previewed {
		add(counts.Overwrites, "field would be taken by force", "fields would be taken by force")
	} else {
		add(counts.Overwrites, "conflict will be overwritten silently", "conflicts will be overwritten silently")
	}
	add(counts.Rejected, "object is rejected", "objects are rejected")
	if counts.Rejected > 0 && counts.Blocks == 0 && result.Command != api.CommandDrift {
		findings[len(findings)-1] += " and will stop the deploy"
	}
	if len(findings) == 0 && result.Verdict == api.VerdictPass {
		findings = append(findings, allClear(result, counts))
	}
	findings.addDeletions(result, counts)
	add(counts.Unchecked, "object could not be checked", "objects could not be checked")
	findings.addHazards(result, counts)
	add(counts.Pending, "change not yet deployed", "changes not yet deployed")
	add(counts.Existing, "older finding stands", "older findings stand")

	passed := result.Verdict == api.VerdictPass
	add(counts.Inexact, "answer is inexact", "answers are inexact")

	clauses := []string{cmp.Or(strings.Join(findings, ", "), "the check could not run")}
	if passed && slices.ContainsFunc(result.Objects, failedBefore) {
		clauses = append(clauses, "the deploy will fail, as it would without this change")
	}
	if older := DataAtRisk(result, true); len(older) > 0 {
		clauses = append(clauses, "it destroys the data in "+plain.Codes(older)+", as it would without this change")
	}
	if omitted := leftOutClause(result); omitted != "" {
		clauses = append(clauses, omitted)
	}
	if result.ValidatedOnly {
		clauses = append(clauses, "validated only: none of these objects exists there, so no ownership was checked")
	}
	if counts.Blocks > 0 && result.Verdict == api.VerdictPass && slices.ContainsFunc(result.Objects, hasApproval) {
		clauses = append(clauses, "a rule approves the takeover, and the deploy fails until the plan is followed")
	}
	word := map[api.Verdict]string{api.VerdictPass: "Passed", api.VerdictFail: "Failed"}[result.Verdict]
	if isAlarming(result) || (passed && counts.Hazards > 0) {
		word = "Warning"
	}
	if passed && len(atRisk) > 0 {
		clauses = append(clauses, "`--fail-on data-loss` would stop it")
	}
	return cmp.Or(word, "Incomplete") + ": " + strings.Join(append(clauses, result.Remarks...), "; ")
}

// isGreen is true of a pass that leaves nothing to worry about.
func isGreen(result *api.Result) bool {
	counts := Count(result)
	harms := counts.Blocks + counts.Overwrites + counts.Rejected + counts.Unchecked + counts.Hazards + counts.Drift
	return result.Verdict == api.VerdictPass && harms == 0 && !auditsNothing(result) && !leavesOutAChange(result) && !isAlarming(result) && !slices.ContainsFunc(result.Objects, failedBefore)
}

func failedBefore(object api.ObjectResult) bool {
	blocked := slices.ContainsFunc(object.Conflicts, func(c api.Conflict) bool { return c.Effect == api.EffectBlocks && object.IsOld(c.Existing) })
	return blocked || (object.Status == api.StatusRejected && object.IsOld(object.Existing))
}

func hasApproval(object api.ObjectResult) bool {
	return slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool { return conflict.ApprovedUntil != "" })
}

func allClear(result *api.Result, counts Counts) string {
	examined := slices.ContainsFunc(result.Objects, func(o api.ObjectResult) bool { return o.Cause != api.CauseSameAsBase })
	// A unit that only loses objects is checked, although all that it has left may be skipped.
	examined = examined || len(result.Deletions) > 0 || slices.ContainsFunc(result.Targets, func(target api.Target) bool { return target.Cluster != "" })
	switch {
	case result.Command == api.CommandDrift:
		return "no drift"
	case !examined && counts.Objects > 0 && leavesOutAChange(result):
		return "only what was left out changed"
	case !examined && counts.Objects > 0:
		return "no manifest changed"
	case counts.Existing > 0:
		return "no new conflicts"
	}
	return "no conflicts"
}

// against says what a target's objects were checked against, and as what.
func against(target api.Target, objects string, named bool) string {
	text := "Checked " + objects + " against "
	switch {
	case target.Cluster == "":
		text = "Nothing to check"
	case target.Cluster == "live":
		text += "the live cluster"
	case target.Cluster == "mirror":
		text += "a fresh copy of the live cluster"
	case target.StateTime != "":
		text += fmt.Sprintf("a snapshot that is %s old, from %s", target.StateAge, target.StateTime)
	case target.Copied:
		text += "saved state"
	default:
		text += "an empty " + target.Cluster + " cluster"
	}
	switch {
	case target.ClusterVersion != "":
		text += " (Kubernetes " + target.ClusterVersion + ")"
	case target.ServerVersion != "" && target.Copied:
		text += " (the sandbox runs Kubernetes " + target.ServerVersion + ")"
	case target.ServerVersion != "":
		text += " (Kubernetes " + target.ServerVersion + ")"
	}
	switch {
	case target.Deployer != "":
		text += ", as deployed by " + plain.Code(target.Deployer)
	case target.FieldManager != "":
		text += ", as applied by " + plain.Code(target.FieldManager)
	}
	if named {
		text = plain.Code(target.Name) + ": " + text
	}
	return text + "."
}

// tally gives "2 configured, 1 conflict".
func tally(result *api.Result) string {
	counts := map[api.Status]int{}
	for _, object := range result.Objects {
		counts[object.Status]++
	}
	parts := seq.Map(slices.Sorted(maps.Keys(counts)), func(status api.Status) string { return fmt.Sprint(counts[status], " ", status) })
	return plain.Count(len(result.Objects), "object") + ": " + strings.Join(parts, ", ")
}
