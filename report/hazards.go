package report

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// hazardTitles say in a few words what each hazard does.
var hazardTitles = map[api.HazardCode]string{
	api.HazardAutoscaled:      "Git sets what an autoscaler decides",
	api.HazardReset:           "a live value is reset",
	api.HazardMayReset:        "replicas may drop to 1",
	api.HazardSilentOverwrite: "a live value is overwritten",
	api.HazardLingers:         "something removed from Git stays live",
	api.HazardCollateral:      "someone else's settings are removed",
	api.HazardOrder:           "the first deploy fails",
	api.HazardDuplicate:       "an object is defined twice",
	api.HazardCeded:           "Git sets a field that a rule leaves to others",
	api.HazardPruned:          "a field is deleted",
	api.HazardFight:           "two tools will fight over a field",
	api.HazardNeedlessForce:   "the deploy is forced for no reason",
	api.HazardDataLoss:        "data is destroyed",
	api.HazardInUse:           "something in use is deleted",
	api.HazardShared:          "two deploys manage one object",
	api.HazardWiped:           "another pipeline's fields are wiped",
	api.HazardStaleOwner:      "an old owner would keep removed fields alive",
	api.HazardIgnoredField:    "a field is unknown, and has no effect",
	api.HazardRecreated:       "an object is deleted and created again",
}

func hazardTitle(hazard api.Hazard) string {
	if hazard.Code == api.HazardReset && hazard.Field == ".spec.replicas" {
		return "replicas drop to 1"
	}
	return cmp.Or(hazardTitles[hazard.Code], string(hazard.Code))
}

// addHazards says what the hazards do, and to which object if there is one.
// It leaves out a loss of data and a failing deploy, which the headline has named already.
func (c *counted) addHazards(result *api.Result) {
	type harmed struct{ title, harm string }
	var all []harmed
	add := func(title string, hazards []api.Hazard) {
		for _, hazard := range hazards {
			if hazard.Code != api.HazardDataLoss && hazard.Code != api.HazardOrder {
				all = append(all, harmed{title, hazardTitle(hazard)})
			}
		}
	}
	for _, deletion := range deletionsOf(result, false) {
		add(deletion.Title(), deletion.Hazards)
	}
	for _, object := range result.Objects {
		add(object.Title(), seq.Where(object.Hazards, func(h api.Hazard) bool { return !object.IsOld(h.Existing) }))
	}
	harms := seq.Group(all, func(each harmed) string { return each.harm })
	for _, alike := range harms[:min(len(harms), mostHarmsNamed)] {
		of := subjects(seq.Map(alike, func(each harmed) subject { return subject{title: each.title} }))
		*c = append(*c, alike[0].harm+" ("+of.briefly("object")+")")
	}
	c.add(len(harms)-mostHarmsNamed, "more risk is listed below", "more risks are listed below")
}

const mostHarmsNamed = 3
