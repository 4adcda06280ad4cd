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
			remedy := message.KeepRelease.With(each.Reason.Evidence)
			recreation := hazard{code: api.HazardRecreated, reason: each.Reason, remedies: []message.Remedy{remedy}}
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

// recreatedByApply warns of data loss on the objects that the engine found to be recreated.
// It returns them as deletions, so that the reads that failed for them are reported.
func (r *run) recreatedByApply(ctx context.Context, departures []*departure) (recreated []*deletion) {
	continues := func(d *departure) bool { return d.member != nil && d.Ending == deployer.Continues }
	for _, d := range seq.Where(departures, continues) {
		for _, object := range d.member.Found.Objects {
			found := object.Hazard(api.HazardRecreated)
			if found == nil {
				continue
			}
			key := object.Key()
			each := &deletion{place: place{d.spec.Cluster, key}, from: d, comesBack: true}
			each.existing = d.member.Found.Older.Has(found)
			each.Fate = api.FateDeleted
			each.live = r.Cluster(each.cluster).Outline(ctx, key).One()
			each.candidate.Seen = each.live.Object != nil
			if !each.candidate.Seen {
				each.live = known.Outline(key.Stub("v1"))
			}
			r.warnOfDataLoss(ctx, each)
			r.warnOfStaying(each, each.hazards)
			recreated = append(recreated, each)
		}
	}
	return recreated
}
