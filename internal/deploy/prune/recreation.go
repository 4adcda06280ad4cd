package prune

import (
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// warnOfRecreation gives to the objects themselves what is known of those that their unit deletes and creates again.
func (r *run) warnOfRecreation(deletions []*deletion) {
	for _, each := range deletions {
		if each.comesBack && each.Fate == api.FateDeleted {
			recreation := hazard{code: api.HazardRecreated, reason: each.Reason, remedies: []message.Remedy{message.KeepRelease.With(each.Reason.Evidence)}}
			r.warnOfStaying(each, append([]hazard{recreation}, each.hazards...))
		}
	}
}

// warnOfStaying puts a deletion's hazards on the object, which its unit still deploys.
func (r *run) warnOfStaying(d *deletion, hazards []hazard) {
	m := d.from.member
	for index, object := range m.Found.Objects {
		if len(hazards) > 0 && object.Name == d.Name && object.Key() == d.Key && object.Status != api.StatusSkipped {
			r.warn(m, index, d.existing, hazards...)
		}
	}
}

// recreatedByApply adds the loss of data to the objects that the engine found to be recreated. It gives them for their doubts.
func (r *run) recreatedByApply(ctx context.Context, departures []*departure) (recreated []*deletion) {
	for _, d := range seq.Where(departures, func(d *departure) bool { return d.member != nil && d.Ending == deployer.Continues }) {
		for _, object := range d.member.Found.Objects {
			found := object.Hazard(api.HazardRecreated)
			if found == nil {
				continue
			}
			key := object.Key()
			each := &deletion{place: place{d.spec.Cluster, key}, from: d, comesBack: true, existing: d.member.Found.Older.Has(found)}
			each.Fate, each.live = api.FateDeleted, r.Cluster(each.cluster).Outline(ctx, key).One()
			if each.leaver.Seen = each.live.Object != nil; !each.leaver.Seen {
				each.live = known.Outline(key.Stub("v1"))
			}
			r.warnOfDataLoss(ctx, each)
			r.warnOfStaying(each, each.hazards)
			recreated = append(recreated, each)
		}
	}
	return recreated
}
