package prune

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// warnOfRecreation moves to the objects' own results what is known of those that their unit deletes and creates again.
func warnOfRecreation(deletions []*deletion) {
	for _, each := range deletions {
		if each.comesBack && each.Fate == api.FateDeleted {
			recreation := hazard{code: api.HazardRecreated, reason: each.Reason, remedies: []message.Remedy{message.KeepRelease.With(each.Reason.Evidence)}}
			each.addTo(each.from.member, append([]hazard{recreation}, each.hazards...))
		}
	}
}

// addTo puts hazards on the result of the object as the unit deploys it.
func (d *deletion) addTo(m *member, hazards []hazard) {
	for index := range m.Result.Objects {
		if object := &m.Result.Objects[index]; keyOf(object) == d.Key && object.Status != api.StatusSkipped && len(hazards) > 0 {
			for _, each := range hazards {
				worded := each.worded(m.Context, d.existing)
				worded.Line, object.Hazards = object.Line, append(object.Hazards, worded)
			}
			object.Existing = object.Existing && d.existing
		}
	}
}

// recreatedByApply adds the loss of data to the objects that the engine found to be recreated. It gives them for their doubts.
func (r *run) recreatedByApply(ctx context.Context, departures []*departure) (recreated []*deletion) {
	for _, d := range seq.Where(departures, func(d *departure) bool { return d.member != nil && d.Ending == deployer.Continues }) {
		for _, object := range d.member.Result.Objects {
			found := seq.First(object.Hazards, func(h api.Hazard) bool { return h.Code == api.HazardRecreated })
			if found.Code == "" {
				continue
			}
			key := keyOf(&object)
			each := &deletion{place: place{d.spec.Cluster, key}, from: d, comesBack: true, existing: found.Existing}
			each.Fate, each.live = api.FateDeleted, r.Cluster(each.cluster).Outline(ctx, key).One()
			if each.leaver.Seen = each.live.Object != nil; !each.leaver.Seen {
				each.live = known.Outline(key.Stub("v1"))
			}
			r.warnOfDataLoss(ctx, each)
			each.addTo(d.member, each.hazards)
			recreated = append(recreated, each)
		}
	}
	return recreated
}
