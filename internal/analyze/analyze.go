// Package analyze has the rules that turn changes into findings. Each is a pure function: it sends no request,
// edits nothing, and words nothing.
package analyze

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// rule finds one kind of hazard in a change.
type rule func(c *model.Change) []*finding.Finding

// The rules are in the order in which a report lists their findings. Those that compare several objects are in unit.go.
var (
	// anyChangeRules also get a new object, which has no Before, and a refused one, which has no After.
	anyChangeRules = []rule{staleOwners, recreation, replicas, cededFields, ignoredFields}
	// updateRules get only a change that has both. Most rules belong here.
	updateRules = []rule{restart, secretKeyOverwrites, failedRemovals, fights, migration, wipes, unownedLosses}
)

// Change gives all that is found about one object.
func Change(c *model.Change) finding.Object {
	object := finding.Object{
		Place: PlaceOf(c), ExcludedBy: c.ExcludedBy, Untouched: c.Untouched, KindIsNew: c.KindIsNew,
		InCluster: c.InCluster || hasOpenConflict(c), Inexact: c.Doubt, Warnings: c.Warnings,
	}
	problem := ProblemOf(c, c.Failure)
	object.Status, object.Cause = problem.Status, problem.Cause
	object.NoCRD = c.HasNoCRD || problem.Cause == api.CauseUnserved
	if problem.Cause != "" {
		reasons := problem.Reasons()
		if c.HasNoCRD && problem.Cause == api.CauseUnknownField {
			reasons = append(reasons, message.FieldsAreOurs.Reason())
		}
		object.Findings = []*finding.Finding{{
			Sort: finding.SortProblem, Code: string(problem.Cause), Line: c.RefusedLine, Reasons: reasons,
		}}
	}
	conflicts := Conflicts(c)
	object.Findings = slices.Concat(object.Findings, unsentChecks(c, object), conflicts)
	if c.Unit.Drift {
		return object.With(drift(c, conflicts)...)
	}
	object.Suspected = takeovers(c) // which only the search for deletions can confirm
	return object.With(Hazards(c)...)
}

// Hazards runs every rule.
func Hazards(c *model.Change) []*finding.Finding {
	rules := anyChangeRules
	if c.IsUpdate() {
		rules = slices.Concat(anyChangeRules, updateRules)
	}
	return seq.Flat(rules, func(find rule) []*finding.Finding { return find(c) })
}

// hazard makes a finding on a field, or with a nil path on the whole object.
func hazard(c *model.Change, code api.HazardCode, path fields.Path, reasons ...message.Reason) *finding.Finding {
	return &finding.Finding{
		Sort: finding.SortHazard, Code: string(code),
		Field: c.Sensitive.Field(path), Line: c.LineOf(path), Reasons: reasons,
	}
}

// PlaceOf says which object a change is about, and where it is written.
func PlaceOf(c *model.Change) finding.Place {
	place := finding.Place{Target: c.Unit.Name, File: c.Source.File, Line: c.Source.Line}
	if c.Manifest != nil {
		place.APIVersion, place.Kind = c.Manifest.GetAPIVersion(), c.Ref.Kind
		place.Namespace, place.Name = c.Ref.Namespace, c.Ref.Name
	}
	if c.Sensitive.HidesName() {
		place.Name, place.IsNameHidden = redact.Mark, true
	}
	return place
}

// unsentChecks are the cluster's webhooks and policies that would see this change's write, and that a sandbox lacks.
func unsentChecks(c *model.Change, object finding.Object) []*finding.Finding {
	written := []api.Status{api.StatusCreated, api.StatusConfigured, api.StatusConflict}
	isWritten := slices.Contains(written, object.Status) && object.Cause == ""
	if !isWritten || c.Untouched || c.Unit.Command() != api.CommandCheck {
		return nil
	}
	return seq.Map(c.NotSentTo, func(check api.AdmissionCheck) *finding.Finding {
		return &finding.Finding{Sort: finding.SortAdmission, Code: string(check.Cause), Name: check.Name}
	})
}
