package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// DataAtRisk names the objects whose data the deploy would destroy. With older, they are those that a deploy of the base would too.
func DataAtRisk(result *api.Result, older bool) []string {
	losing := func(hazards []api.Hazard, isOld func(existing bool) bool) bool {
		return slices.ContainsFunc(hazards, func(h api.Hazard) bool { return h.Code == api.HazardDataLoss && isOld(h.Existing) == older })
	}
	titles := seq.Pick(result.Deletions, func(d api.Deletion) (string, bool) {
		return d.Title(), losing(d.Hazards, func(existing bool) bool { return existing })
	})
	titles = append(titles, seq.Pick(result.Objects, func(o api.ObjectResult) (string, bool) { return o.Title(), losing(o.Hazards, o.IsOld) })...)
	return seq.Unique(titles, strings.Clone)
}

// destroys is less sure where only a race or an approval stands behind each loss.
func destroys(result *api.Result) string {
	certain := *result
	certain.Deletions = seq.Where(result.Deletions, func(d api.Deletion) bool { return d.Fate == api.FateDeleted })
	if len(DataAtRisk(&certain, false)) == 0 {
		return "may destroy"
	}
	return "destroys"
}

func (c *counted) addDeletions(result *api.Result, counts Counts) {
	if result.Command == api.CommandDrift {
		c.add(counts.Deleted+counts.Orphaned, "object that Git no longer has", "objects that Git no longer has")
		return
	}
	c.add(counts.Deleted, "object will be deleted", "objects will be deleted")
	c.add(counts.Orphaned, "removed object is not deleted", "removed objects are not deleted")
	c.add(counts.Moved, "object moves to another unit", "objects move to other units")
}

// deletionsOf gives this change's, or the older ones. The harmful come first, and then the deleted.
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

// harm is one hazard that several deletions have alike.
type harm struct {
	api.Hazard
	titles []string
}

func harmsOf(deletions []api.Deletion) []harm {
	all := seq.Flat(deletions, func(d api.Deletion) []harm {
		return seq.Map(d.Hazards, func(h api.Hazard) harm { return harm{h, []string{d.Title()}} })
	})
	harms := seq.Map(seq.Group(all, func(h harm) string { return string(h.Code) + h.Message }), func(alike []harm) harm {
		joined := alike[0]
		joined.titles, joined.Steps = seq.Flat(alike, func(h harm) []string { return h.titles }), joinSteps(seq.Flat(alike, func(h harm) []api.Step { return h.Steps }))
		return joined
	})
	isLoss := func(h harm) bool { return h.Code == api.HazardDataLoss }
	return append(seq.Where(harms, isLoss), slices.DeleteFunc(harms, isLoss)...)
}

// joinSteps makes one step of those that say the same, with all their code.
func joinSteps(steps []api.Step) []api.Step {
	return seq.Map(seq.Group(steps, func(step api.Step) string { return step.Text }), func(alike []api.Step) api.Step {
		alike[0].Code = strings.Join(seq.Unique(seq.Map(alike, func(step api.Step) string { return step.Code }), strings.Clone), "\n")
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

// fateOf is in the future for a drift scan, in which nothing is about to be merged.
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
	for _, alike := range seq.Group(deletions, func(d api.Deletion) [3]string { return [3]string{d.Target, string(d.Fate), reasonOf(d)} }) {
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
