package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// scopes says what was checked against what. Each target has a line, except that the units of one root in one
// cluster share a line.
func scopes(result *api.Result) []string {
	if result.Audit != nil {
		return auditScope(result)
	} else if result.Ownership != nil {
		return nil
	}
	type scope struct{ root, cluster, alone string }
	examined := map[string]int{}
	for _, object := range seq.Where(result.Objects, api.ObjectResult.Examined) {
		examined[object.Target]++
	}
	groups := seq.Group(result.Targets, func(target api.Target) scope {
		if target.Unit == nil {
			return scope{alone: target.Name}
		}
		return scope{root: target.Root, cluster: target.Unit.Cluster}
	})
	lines := seq.Map(groups, func(targets []api.Target) string {
		first := targets[0]
		if first.Unit == nil && first.Removed {
			return escape.Code(first.Name) + ": This change removes it."
		} else if first.Unit == nil {
			isNamed := len(result.Targets) > 1 || first.Name != api.DefaultTarget
			return against(first, phrase.Count(examined[first.Name], "object"), isNamed)
		}
		objects, units := 0, 0
		for _, target := range targets {
			objects, units = objects+examined[target.Name], units+min(examined[target.Name], 1)
		}
		whole := seq.First(targets, func(target api.Target) bool { return target.Cluster != "" })
		whole.Name, whole.Deployer, whole.FieldManager = cmp.Or(first.Unit.Cluster, first.Root), "", ""
		checked := phrase.Count(objects, "object") + " of " + phrase.Count(units, "unit")
		line := against(whole, checked, whole.Name != api.DefaultTarget)
		return line + " " + unitTally(result, targets)
	})
	if doubts := strings.Join(doubtsOf(result), " "); doubts != "" && len(lines) == 1 {
		lines[0] += " " + doubts
	} else if doubts != "" {
		lines = append(lines, doubts)
	}
	return lines
}

// doubtsOf are sentences on what the result does not say.
func doubtsOf(result *api.Result) (doubts counted) {
	if len(verdict.Stateless(result)) > 0 {
		doubts = append(doubts, "With no cluster, manual changes and the cluster's own rules are not known.")
	} else if result.ValidatedOnly {
		doubts = append(doubts, "None of these objects exists there yet.")
	}
	undefined := seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return object.NoCRD && (object.Examined() || !object.Untouched)
	})
	kinds := phrase.Codes(seq.Set(seq.Map(undefined, func(object api.ObjectResult) string { return object.Kind })))
	noun := "unchanged object"
	if slices.ContainsFunc(undefined, func(object api.ObjectResult) bool { return !object.Untouched }) {
		noun = "object"
	}
	doubts.add(len(undefined),
		noun+" has no CRD here ("+kinds+"), so it was not validated in full.",
		noun+"s have no CRD here ("+kinds+"), so they were not validated in full.")
	inexact := seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return object.Inexact && !object.Untouched && len(object.NotSentTo) == 0
	})
	doubts.add(len(inexact),
		"object was checked against an inexact copy.", "objects were checked against an inexact copy.")
	return doubts
}

// unitTally names the units that have findings, and counts the rest.
func unitTally(result *api.Result, targets []api.Target) string {
	byTarget := map[string][]api.ObjectResult{}
	for _, object := range result.Objects {
		byTarget[object.Target] = append(byTarget[object.Target], object)
	}
	var troubled []string
	var unchecked, clean, untouched, skipped, removed int
	edited := map[string]bool{}
	for _, omission := range seq.Where(result.LeftOut, isChanged) {
		edited[omission.Target] = true
	}
	for _, target := range targets {
		objects := byTarget[target.Name]
		deletions := seq.Where(result.Deletions, func(d api.Deletion) bool { return d.Target == target.Name })
		counts := Count(&api.Result{Command: result.Command, Objects: objects, Deletions: deletions})
		switch {
		case target.Removed:
			removed++
		case counts.Blocks+counts.Overwrites+counts.Rejected+counts.Hazards+counts.Drift > 0:
			troubled = append(troubled, target.Name)
		case counts.Unchecked > 0:
			unchecked++
		case len(objects) == 0 || slices.ContainsFunc(objects, api.ObjectResult.Examined):
			clean++
		case objects[0].Cause == api.CauseSameAsBase && !edited[target.Name]:
			untouched++
		default:
			skipped++
		}
	}
	var parts counted
	if len(troubled) > 0 {
		parts = counted{fmt.Sprintf("%d with findings (%s)", len(troubled), someOf(troubled))}
	}
	parts.add(removed, "removed", "removed")
	parts.add(unchecked, "not checked in full", "not checked in full")
	parts.add(clean, "clean", "clean")
	parts.add(skipped, "skipped", "skipped")
	parts.add(untouched, "not touched by this change", "not touched by this change")
	return "Of " + phrase.Count(len(targets), "unit") + ": " + strings.Join(parts, ", ") + "."
}

// notes says once what many units have to say.
func notes(result *api.Result) []string {
	type noted struct{ target, alone, text string }
	each := seq.Flat(result.Targets, func(target api.Target) []noted {
		alone := target.Name
		if target.Unit != nil {
			alone = ""
		}
		return seq.Map(target.Notes, func(text string) noted { return noted{target.Name, alone, text} })
	})
	groups := seq.Group(each, func(note noted) [2]string { return [2]string{note.alone, note.text} })
	return slices.Concat(result.Notes, seq.Map(groups, func(alike []noted) string {
		if len(result.Targets) == 1 {
			return alike[0].text
		}
		return someOf(seq.Map(alike, func(note noted) string { return note.target })) + ": " + alike[0].text
	}))
}

// listedInFull are the objects for the full list. Of many units, it has only those with findings.
func listedInFull(result *api.Result) []api.ObjectResult {
	isQuiet := map[string]bool{}
	for _, target := range result.Targets {
		isQuiet[target.Name] = target.Unit != nil || result.Audit != nil
	}
	for _, object := range result.Objects {
		isQuiet[object.Target] = isQuiet[object.Target] && (!object.Fails || !object.Examined())
	}
	return seq.Where(result.Objects, func(object api.ObjectResult) bool {
		return !isQuiet[object.Target] && object.Cause != api.CauseSameAsBase
	})
}
