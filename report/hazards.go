package report

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// hazardTitles say in a few words what each hazard does.
var hazardTitles = map[api.HazardCode]string{
	api.HazardAutoscaled:      "Git pins what an autoscaler decides",
	api.HazardReset:           "a live value is reset",
	api.HazardSilentOverwrite: "a live value is overwritten",
	api.HazardLingers:         "something removed from Git stays live",
	api.HazardCollateral:      "someone else's settings are removed",
	api.HazardOrder:           "the first deploy may fail",
	api.HazardDuplicate:       "an object is defined twice",
	api.HazardCeded:           "Git sets a field that it has ceded",
	api.HazardPruned:          "a field is deleted",
	api.HazardFight:           "two tools will fight over a field",
	api.HazardNeedlessForce:   "the deploy forces for no reason",
	api.HazardDataLoss:        "data is destroyed",
	api.HazardInUse:           "something in use is deleted",
	api.HazardShared:          "two deploys claim one object",
	api.HazardWiped:           "another pipeline's fields are wiped",
	api.HazardStaleOwner:      "an old owner would keep removed fields alive",
	api.HazardRecreated:       "an object is deleted and created again",
}

func hazardTitle(hazard api.Hazard) string {
	if hazard.Code == api.HazardReset && hazard.Field == ".spec.replicas" {
		return "replicas drop to 1"
	}
	return cmp.Or(hazardTitles[hazard.Code], string(hazard.Code))
}

// addHazards says what the hazards do, and to which object if there is one.
// It leaves out a loss of data, which the headline has named already.
func (c *counted) addHazards(result *api.Result, counts Counts) {
	type harmed struct{ title, harm string }
	var all []harmed
	add := func(title string, hazards []api.Hazard) {
		for _, hazard := range hazards {
			if hazard.Code != api.HazardDataLoss {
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
	detail := phrase.List(seq.Set(seq.Map(all, func(each harmed) string { return each.harm })))
	if titles := seq.Set(seq.Map(all, func(each harmed) string { return each.title })); len(titles) == 1 {
		detail = escape.Code(phrase.Shorten(titles[0], 200)) + ": " + detail
	}
	if detail != "" {
		detail = " (" + detail + ")"
	}
	c.add(counts.Hazards, "hazard"+detail, "hazards"+detail)
}
