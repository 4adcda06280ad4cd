package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// DataAtRisk names the objects whose data the deploy would destroy.
// With older, it names those whose data a deploy of the base would destroy too.
func DataAtRisk(result *api.Result, older bool) []string {
	losing := func(hazards []api.Hazard, isOld func(existing bool) bool) bool {
		return slices.ContainsFunc(hazards, func(h api.Hazard) bool {
			return h.Code == api.HazardDataLoss && isOld(h.Existing) == older
		})
	}
	titles := seq.Pick(result.Deletions, func(d api.Deletion) (string, bool) {
		return d.Title(), losing(d.Hazards, func(existing bool) bool { return existing })
	})
	titles = append(titles, seq.Pick(result.Objects, func(o api.ObjectResult) (string, bool) {
		return o.Title(), losing(o.Hazards, o.IsOld)
	})...)
	return seq.Unique(titles, strings.Clone)
}

// destroys words the loss of data, less firmly where each loss depends on a race or an approval.
func destroys(result *api.Result) string {
	certain := *result
	certain.Deletions = seq.Where(result.Deletions, func(d api.Deletion) bool { return d.Fate == api.FateDeleted })
	if len(DataAtRisk(&certain, false)) == 0 {
		return "may destroy"
	}
	return "destroys"
}

// deletionsOf gives this change's deletions, or else those that the base has too.
// Those with a hazard come first, and then those whose object is really deleted.
func deletionsOf(result *api.Result, older bool) []api.Deletion {
	rank := func(d api.Deletion) int {
		switch {
		case slices.ContainsFunc(d.Hazards, func(h api.Hazard) bool { return h.Code == api.HazardDataLoss }):
			return 0
		case len(d.Hazards) > 0:
			return 1
		}
		return 2 + slices.Index([]api.Fate{api.FateDeleted, api.FateOrphaned, api.FateMoved}, d.Fate)
	}
	chosen := seq.Where(result.Deletions, func(d api.Deletion) bool { return d.Existing == older })
	slices.SortStableFunc(chosen, func(a, b api.Deletion) int { return rank(a) - rank(b) })
	return chosen
}

// isRoutine is true of a harmless deletion by this change. A comment lists it with the changes, and not as a finding.
func isRoutine(result *api.Result, d api.Deletion) bool {
	return result.Command == api.CommandCheck && d.Fate == api.FateDeleted && len(d.Hazards) == 0 && !d.Existing
}

// harm is one hazard that several deletions have alike.
type harm struct {
	api.Hazard
	titles []string
}

func harmsOf(deletions []api.Deletion) []harm {
	all := seq.Flat(deletions, func(d api.Deletion) []harm {
		return seq.Map(d.Hazards, func(h api.Hazard) harm { return harm{h, []string{d.Title()}} })
	})
	groups := seq.Group(all, func(h harm) string { return string(h.Code) + h.Message })
	harms := seq.Map(groups, func(alike []harm) harm {
		joined := alike[0]
		joined.titles = seq.Flat(alike, func(h harm) []string { return h.titles })
		joined.Steps = joinSteps(seq.Flat(alike, func(h harm) []api.Step { return h.Steps }))
		return joined
	})
	isLoss := func(h harm) bool { return h.Code == api.HazardDataLoss }
	return append(seq.Where(harms, isLoss), slices.DeleteFunc(harms, isLoss)...)
}

// joinSteps makes one step of those that say the same, with all their code.
func joinSteps(steps []api.Step) []api.Step {
	return seq.Map(seq.Group(steps, func(step api.Step) string { return step.Text }), func(alike []api.Step) api.Step {
		codes := seq.Map(alike, func(step api.Step) string { return step.Code })
		alike[0].Code = strings.Join(seq.Unique(codes, strings.Clone), "\n")
		return alike[0]
	})
}

func cleanUp(deletions []api.Deletion) []api.Step {
	return joinSteps(seq.Flat(deletions, func(d api.Deletion) []api.Step { return d.Steps }))
}

func reasonOf(d api.Deletion) string {
	if d.Rule > 0 && d.Fate == api.FateDeleted {
		return fmt.Sprintf("%s Rule %d in the config file accepts that.", d.Reason, d.Rule)
	}
	return d.Reason
}

func deletionsTitle(result *api.Result) string {
	if result.Command == api.CommandDrift {
		return "No longer in Git"
	}
	return "Removed by this change"
}

// fateOf words a deletion's fate. A drift scan puts it in the future, since nothing is about to be merged.
func fateOf(result *api.Result, d api.Deletion) string {
	if result.Command == api.CommandDrift && d.Fate == api.FateDeleted {
		return "deleted by the next deploy"
	}
	return string(d.Fate)
}

func (w *textWriter) deletions(heading string, deletions []api.Deletion) {
	if len(deletions) == 0 {
		return
	}
	w.WriteString("\n")
	w.line(0, bold, "%s", heading)
	groups := seq.Group(deletions, func(d api.Deletion) [3]string {
		return [3]string{d.Target, string(d.Fate), reasonOf(d)}
	})
	for _, alike := range groups {
		for _, each := range alike {
			style, from := unstyled, ""
			if each.Fate == api.FateDeleted {
				style = yellow
			}
			if len(w.result.Targets) > 1 {
				from = "  (from " + each.Target + ")"
			}
			w.line(2, style, "%s  %s%s", strings.ToUpper(fateOf(w.result, each)), each.Title(), from)
		}
		w.line(4, unstyled, "%s", reasonOf(alike[0]))
	}
	w.steps(cleanUp(deletions))
	for _, each := range harmsOf(deletions) {
		style := yellow
		if each.Code == api.HazardDataLoss {
			style = red
		}
		w.line(2, style, "HAZARD %s  %s", each.Code, phrase.List(each.titles))
		w.line(4, unstyled, "%s", each.Message)
		w.steps(each.Steps)
	}
}
