package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

var readinessWords = map[api.Readiness]string{
	api.ReadinessNeedsDecision: "needs a decision",
	api.ReadinessAfterPlan:     "ready after the plan",
	api.ReadinessUnknown:       "not known",
	api.ReadinessReady:         "ready",
	api.ReadinessMoved:         "already server-side",
	api.ReadinessNoRecord:      "no record to audit from",
}

const (
	obstaclesTitle = "What stands in the way"
	staleTitle     = "What the move would leave behind"
	staleGloss     = "These old managers would still share fields with the deployer, " +
		"so a field that later leaves Git would stay live."
	noRecordGloss = "With no Helm record and no last-applied annotation, these were not audited. " +
		"Check their manifests with `ssa-preflight check`."
)

// auditFindings counts the namespaces, for the verdict's line.
func auditFindings(result *api.Result, counts Counts) (findings counted) {
	in := map[api.Readiness]int{}
	for _, namespace := range result.Audit.Namespaces {
		in[namespace.Readiness]++
	}
	add := func(readiness api.Readiness, one, many string) {
		if len(findings) == 0 {
			one, many = "namespace "+one, "namespaces "+many
		}
		findings.add(in[readiness], one, many)
	}
	add(api.ReadinessNeedsDecision, "needs a decision", "need a decision")
	add(api.ReadinessAfterPlan, "is ready only after its plan", "are ready only after their plans")
	add(api.ReadinessUnknown, "could not be checked in full", "could not be checked in full")
	add(api.ReadinessReady, "is ready to switch", "are ready to switch")
	add(api.ReadinessMoved, "is already server-side", "are already server-side")
	if len(findings) == 0 && counts.Unchecked > 0 {
		findings = counted{"no record could be read"}
	} else if len(findings) == 0 {
		findings = counted{"nothing has a record to audit from"}
	}
	findings.addHazards(result)
	findings.add(counts.Inexact, "answer is inexact", "answers are inexact")
	return findings
}

func auditHeadline(result *api.Result) string {
	counts := Count(result)
	findings := strings.Join(auditFindings(result, counts), ", ")
	clauses := seq.Where([]string{findings, leftOutClause(result)}, func(clause string) bool { return clause != "" })
	return string(verdict.WordOf(result)) + ": " + strings.Join(clauses, "; ")
}

// withNoRecord counts the objects that were not audited, by whether they have moved.
func withNoRecord(result *api.Result) (unmoved, moved int) {
	for _, namespace := range cmp.Or(result.Audit, &api.Audit{}).Namespaces {
		unmoved, moved = unmoved+namespace.NoRecord, moved+namespace.MovedWithNoRecord
	}
	return unmoved, moved
}

func auditScope(result *api.Result) []string {
	if len(result.Targets) == 0 {
		return nil
	}
	whole := result.Targets[0]
	whole.Deployer, whole.FieldManager = "", ""
	objects := phrase.Count(len(seq.Where(result.Objects, api.ObjectResult.Examined)), "recorded object")
	return []string{against(whole, "a server-side apply of "+objects, false)}
}

func placeName(namespace string) string {
	if namespace == "" {
		return "the cluster scope"
	}
	return escape.Code(namespace)
}

func placeNames(namespaces []string) string { return phrase.List(seq.Map(namespaces, placeName)) }

// grid is a table whose cells are sentences, so that each format can set it in its own way.
type grid struct {
	head []string
	rows [][]string
}

func namespaceGrid(audit *api.Audit) grid {
	header := []string{"Namespace", "Can it switch?", "Objects to move", "In the way", "Moved", "No record"}
	return grid{header, seq.Map(audit.Namespaces, func(each api.AuditedNamespace) []string {
		counts := seq.Map([]int{each.ClientSide, each.InTheWay, each.ServerSide, each.NoRecord}, strconv.Itoa)
		return append([]string{placeName(each.Name), readinessWords[each.Readiness]}, counts...)
	})}
}

func who(manager, owner string) string {
	if owner == "" || owner == manager {
		return escape.Code(manager)
	}
	return strings.ReplaceAll(owner, "`", "'") + " (" + escape.Code(manager) + ")"
}

func obstacleGrid(audit *api.Audit) grid {
	header := []string{"Owner", "Objects", "Fields", "Namespaces", "What to do"}
	explain := func(decision api.Decision) string { return string(decision) + ": " + glosses[decision] }
	return grid{header, seq.Map(audit.Obstacles, func(each api.AuditedOwner) []string {
		name := who(each.Manager, each.Owner)
		if each.Manager == "" {
			name = "nobody: the server refuses the manifest"
		}
		advice := strings.Join(seq.Map(each.Decisions, explain), "; ")
		labels := seq.Map(each.Fields, func(field string) string { return phrase.Shorten(field, tableFieldWidth) })
		return []string{
			name,
			strconv.Itoa(each.Objects),
			cmp.Or(phrase.Codes(labels), "–"),
			placeNames(each.Namespaces),
			cmp.Or(advice, "see the plan"),
		}
	})}
}

func staleGrid(audit *api.Audit) grid {
	header := []string{"Old manager", "Objects", "Namespaces"}
	return grid{header, seq.Map(audit.Stale, func(each api.AuditedOwner) []string {
		return []string{who(each.Manager, each.Owner), strconv.Itoa(each.Objects), placeNames(each.Namespaces)}
	})}
}

// kindCounts gives "3 Secret, 1 ConfigMap", the most common first.
func kindCounts(counts map[string]int) []string {
	mostCommonFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	kinds := slices.SortedFunc(maps.Keys(counts), mostCommonFirst)
	return seq.Map(kinds, func(kind string) string { return fmt.Sprint(counts[kind], " ", kind) })
}

func noRecordLines(audit *api.Audit) []string {
	return seq.Pick(audit.Namespaces, func(each api.AuditedNamespace) (string, bool) {
		return placeName(each.Name) + ": " + strings.Join(kindCounts(each.NoRecordByKind), ", "), each.NoRecord > 0
	})
}

// chapter is a namespace's findings and its plan. Namespaces with no findings and the same plan share a chapter.
type chapter struct {
	title string
	part  *api.Result
	steps []api.PlanStep
}

func chaptersOf(result *api.Result) []chapter {
	parts, steps := wording.ByNamespace(result), map[string][]api.PlanStep{}
	for _, step := range result.Plan {
		steps[step.Namespace] = append(steps[step.Namespace], step)
	}
	hasFindings := func(object api.ObjectResult) bool {
		return object.Status == api.StatusRejected || len(openConflicts(result, object))+len(object.Hazards) > 0
	}
	type likeness struct{ alone, steps string }
	groups := seq.Group(result.Audit.Namespaces, func(each api.AuditedNamespace) likeness {
		if slices.ContainsFunc(cmp.Or(parts[each.Name], &api.Result{}).Objects, hasFindings) {
			return likeness{alone: placeName(each.Name)}
		}
		texts := seq.Map(steps[each.Name], func(step api.PlanStep) string { return step.Text })
		return likeness{steps: fmt.Sprint(texts)}
	})
	return seq.Pick(groups, func(alike []api.AuditedNamespace) (chapter, bool) {
		first, names := alike[0], seq.Map(alike, func(each api.AuditedNamespace) string { return each.Name })
		part := *cmp.Or(parts[first.Name], &api.Result{Command: result.Command})
		part.Objects = seq.Where(part.Objects, hasFindings)
		title := "Plan for " + placeNames(names) + ": " + readinessWords[first.Readiness]
		hasContent := len(part.Objects) > 0 || len(steps[first.Name]) > 0
		return chapter{title, &part, steps[first.Name]}, hasContent
	})
}

// withoutStale leaves the stale owners to their own table and to the plan.
func withoutStale(part *api.Result) *api.Result {
	reduced := *part
	reduced.Objects = seq.Map(part.Objects, func(object api.ObjectResult) api.ObjectResult {
		object.Hazards = seq.Where(object.Hazards, func(hazard api.Hazard) bool {
			return hazard.Code != api.HazardStaleOwner
		})
		return object
	})
	return &reduced
}
