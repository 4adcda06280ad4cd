package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// compareObjects adds the findings that no single object shows.
func compareObjects(c *change) {
	for _, e := range c.checked {
		if twin, found := duplicateOf(c, e); found {
			e.result.Hazards = append(e.result.Hazards, api.Hazard{
				Code: api.HazardDuplicate, Line: e.Source.Line, Message: message.Duplicate.Say(message.Evidence{File: twin}),
			})
		}
	}
	sent := func(e *entry) bool {
		return e.result.Status != api.StatusSkipped && e.result.Status != api.StatusRejected
	}
	if first := slices.IndexFunc(c.checked, sent); first >= 0 && forcesNeedlessly(c) {
		result := &c.checked[first].result
		result.Hazards = append(result.Hazards, api.Hazard{Code: api.HazardNeedlessForce, Message: message.NeedlessForce.String()})
	}
	warnOfWideForce(c)
}

// duplicateOf is where an object is defined before, or among the related manifests.
func duplicateOf(c *change, e *entry) (place string, found bool) {
	twins := c.byKey[e.ref.Key()]
	if len(twins) < 2 || e.Manifest == nil || e.Manifest.GetName() == "" || e.result.Status == api.StatusSkipped || known.IsHook(e.Manifest) {
		return "", false
	}
	twin := twins[0]
	if twin == e {
		twin = twins[1]
	}
	switch {
	case twins[0] == e && !twin.related:
		return "", false
	case twin.Source.Root != e.Source.Root && twin.Source.Root != "":
		return twin.Source.Root, true
	case twin.Source.Line > 0:
		return fmt.Sprintf("%s:%d", twin.Source.File, twin.Source.Line), true
	}
	return twin.Source.File, true
}

// forcesNeedlessly is true only when the whole deploy was checked, since any other object might need the force.
func forcesNeedlessly(c *change) bool {
	unsent := func(o api.Object) bool { return o.Source.File != "" && o.Source.Root == c.checked[0].Source.Root }
	mayNeed := func(e *entry) bool {
		return e.result.Status == api.StatusConflict || e.result.Status == api.StatusUnchecked
	}
	return c.unit.Apply.Force && !c.tool.Describe().Forces && !slices.ContainsFunc(c.unit.Related, unsent) && !slices.ContainsFunc(c.checked, mayNeed)
}

// warnOfWideForce puts a warning before each force command that would also hit another object's contested fields.
func warnOfWideForce(c *change) {
	scope := func(e *entry) string {
		if c.tool.Describe().ForcesAll {
			return ""
		}
		return cmp.Or(e.Source.Root, e.Source.File)
	}
	contested := map[string][]*entry{}
	for _, e := range c.checked {
		if slices.ContainsFunc(e.conflicts, func(c *conflict) bool { return c.open() && c.Decision != api.DecisionForce }) {
			contested[scope(e)] = append(contested[scope(e)], e)
		}
	}
	for _, e := range c.checked {
		if len(decided(e.conflicts, api.DecisionForce)) == 0 {
			continue
		}
		others := seq.Pick(contested[scope(e)], func(other *entry) (string, bool) { return other.result.Title(), other != e })
		for index, each := range e.conflicts {
			last := len(each.remedies) - 1
			if len(others) > 0 && each.open() && each.Decision == api.DecisionForce && each.remedies[last].Evidence.Snippet != "" {
				each.remedies = slices.Insert(each.remedies, last, message.MindOtherForces.With(message.Evidence{Names: others}))
				e.result.Conflicts[index] = each.worded()
			}
		}
	}
}
