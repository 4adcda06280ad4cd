package preflight

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// compareObjects adds the findings that no single object shows.
func (c *checker) compareObjects(entries []*entry) {
	c.findDuplicates(entries)
	c.findNeedlessForce(entries)
	c.warnOfWideForce(entries)
}

func (c *checker) findDuplicates(entries []*entry) {
	for _, e := range entries {
		if e.Manifest == nil || e.Manifest.GetName() == "" || e.result.Status == StatusSkipped || deployers.IsHook(e.Manifest) {
			continue
		}
		if first := c.change.entries[e.ref.Key()]; first[0] != e || (len(first) > 1 && first[1].isRelated) {
			other := first[0]
			if other == e {
				other = first[1]
			}
			place := other.Source.File
			if other.Source.Line > 0 {
				place = fmt.Sprintf("%s:%d", place, other.Source.Line)
			}
			if other.Source.Root != e.Source.Root {
				place = cmp.Or(other.Source.Root, place)
			}
			e.result.Hazards = append(e.result.Hazards, Hazard{Code: HazardDuplicate, Line: e.Source.Line, Message: fmt.Sprintf(
				"This object is also defined in %s. The one applied last wins, and removes what only the other sets. Keep one definition.", plain.Code(place))})
		}
	}
}

// findNeedlessForce speaks only when the whole deploy was checked, since any other object might need the force.
func (c *checker) findNeedlessForce(entries []*entry) {
	partial := slices.ContainsFunc(c.options.Related, func(o Object) bool {
		return len(entries) > 0 && o.Source.File != "" && o.Source.Root == entries[0].Source.Root
	})
	if !c.options.Apply.Force || c.run.Forces || partial ||
		slices.ContainsFunc(entries, func(e *entry) bool { return e.result.Status == StatusConflict || e.result.Status == StatusUnchecked }) {
		return
	}
	if first := slices.IndexFunc(entries, func(e *entry) bool { return e.result.Status != StatusSkipped && e.result.Status != StatusRejected }); first >= 0 {
		entries[first].result.Hazards = append(entries[first].result.Hazards, Hazard{
			Code:    HazardNeedlessForce,
			Message: "The deploy is set to always force conflicts, and takes nothing this time. It would hide the next dispute, so turn `forceConflicts` off.",
		})
	}
}

// warnOfWideForce puts a warning before each force command that would also hit another object's contested fields.
func (c *checker) warnOfWideForce(entries []*entry) {
	scope := func(e *entry) string {
		if c.run.ForcesAll {
			return ""
		}
		return cmp.Or(e.Source.Root, e.Source.File)
	}
	contested := map[string][]*entry{}
	for _, e := range entries {
		if slices.ContainsFunc(e.result.Conflicts, func(c Conflict) bool { return c.Effect != EffectHandled && c.Decision != DecisionForce }) {
			contested[scope(e)] = append(contested[scope(e)], e)
		}
	}
	for _, e := range entries {
		var others []string
		for index := range e.result.Conflicts {
			conflict := &e.result.Conflicts[index]
			last := len(conflict.Steps) - 1
			if conflict.Decision != DecisionForce || last < 0 || conflict.Steps[last].Code == "" {
				continue
			}
			if others == nil {
				for _, other := range contested[scope(e)] {
					if other != e {
						others = append(others, plain.Code(other.result.Title()))
					}
				}
			}
			if len(others) > 0 {
				conflict.Steps = slices.Insert(conflict.Steps, last, Step{Text: fmt.Sprintf("The same command also forces %s, so cede or settle the fields there first.", plain.List(others))})
				conflict.Fix = stepsAsText(conflict.Steps)
			}
		}
	}
}
