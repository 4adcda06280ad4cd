package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// roundsOf deals the batches into rounds, each of which starts from the cluster as it is.
//
// The units of one target, or of one root of a repository, are one deploy, and meet what each other writes.
// Other targets may be other pipelines, or stand for other clusters. They share a round only if neither can tell.
func roundsOf(ctx context.Context, batches []*batch) (rounds [][]*batch) {
	variantOf := func(b *batch) string { return b.engine.connection.SeedVariant(ctx, b.unit) }
	for _, seededAlike := range seq.Group(batches, variantOf) {
		deploys := seq.Group(seededAlike, func(b *batch) string {
			return cmp.Or(cmp.Or(b.unit.Origin, &model.Origin{}).Root, b.unit.Target)
		})
		if len(deploys) == 1 {
			rounds = append(rounds, seededAlike)
			continue
		}
		bearingOf := func(deploy []*batch) admission.Bearing {
			return admission.Join(seq.Map(deploy, (*batch).bearingBeside)...)
		}
		for _, apart := range admission.Stages(deploys, bearingOf) {
			rounds = append(rounds, slices.Concat(apart...))
		}
	}
	return rounds
}

// inOrder puts each unit after those that it waits for. Where a deployer has no order, it retries until all is
// deployed. So a unit also goes after those that bring what it needs, such as a CRD or a policy.
func inOrder(round []*batch) (ordered []*batch) {
	setters := map[kube.Key][]*batch{}
	for _, b := range round {
		for _, topic := range b.bearing().Sets {
			setters[topic] = append(setters[topic], b)
		}
	}
	isPlaced := map[*batch]bool{}
	var place func(b *batch, waiting []*batch)
	place = func(b *batch, waiting []*batch) {
		if isPlaced[b] {
			return
		}
		isPlaced[b], waiting = true, append(slices.Clip(waiting), b)
		awaited := seq.Where(round, func(other *batch) bool { return b.follows(other) })
		needed := seq.Flat(b.bearing().Needs, func(topic kube.Key) []*batch { return setters[topic] })
		for _, earlier := range slices.Concat(awaited, needed) {
			if !slices.ContainsFunc(waiting, earlier.follows) {
				place(earlier, waiting)
			}
		}
		ordered = append(ordered, b)
	}
	for _, b := range round {
		place(b, nil)
	}
	return ordered
}

func (b *batch) follows(other *batch) bool {
	return b.unit.Origin != nil && b.unit.Origin.Order.Follows(other.unit.Name)
}

// bearing is that of all the unit's writes.
func (b *batch) bearing() admission.Bearing {
	return admission.Join(seq.Pick(slices.Concat(b.checked, b.leaving), func(e *entry) (admission.Bearing, bool) {
		if e.settled.Status == "" && e.bearing.Sets == nil { // its live object is not read yet
			return b.bearingOf(e, kube.Read{}), true
		}
		return e.bearing, e.settled.Status == ""
	})...)
}

// bearingBeside is bearing with what the unit takes to have been deployed, which another target must not meet.
func (b *batch) bearingBeside() admission.Bearing {
	assumed := seq.Map(b.prerequisites, func(e *entry) admission.Bearing { return b.bearingOf(e, kube.Read{}) })
	return admission.Join(append(assumed, b.bearing())...)
}

func (b *batch) bearingOf(e *entry, live kube.Read) admission.Bearing {
	bearing := b.bearings.Of(e.ref, e.Manifest, live)
	if b.account != "" {
		return b.bearings.AsAccount(bearing, e.ref)
	}
	return bearing
}
