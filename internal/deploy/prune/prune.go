// Package prune says what becomes of the objects that leave their units, and what that harms. It only reads outlines,
// so it needs no sandbox. It names no deployer: a deployer.Pruner says what each does.
package prune

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// readsAtOnce is how many units or objects wait for the cluster together.
const readsAtOnce = 32

// Unit is one that the change has.
type Unit struct {
	*model.Unit
	// Result is nil unless it was checked, and has no objects if another run does that. Only then are its deletions in question.
	Result *api.Result
}

// Removed is a unit that only the base has.
type Removed struct {
	model.Spec
	// Draft renders it, or gives nil.
	Draft func() *model.Unit
}

// Deploy is all the units of a run.
type Deploy struct {
	Units   []Unit
	Removed []Removed
	// Cluster is nil for an alias that no flag maps.
	Cluster func(alias string) outline.Reader
	// Context is what a command calls the cluster.
	Context func(alias string) string
}

// Findings are to be added to the units' results. Unclaimed has those of the unselected units that go with no parent.
type Findings struct{ Own, Unclaimed api.Removals }

// of gives where a departure's findings go. Those of a unit that another run checks go nowhere.
func (f *Findings) of(d *departure) *api.Removals {
	switch {
	case d.cause != nil:
		return f.of(d.cause.from)
	case !d.spec.IsUnselected():
		return &f.Own
	case d.member == nil:
		return &f.Unclaimed
	}
	return &api.Removals{}
}

// run is a Deploy with its objects indexed.
type run struct {
	Deploy
	members []*member
	holders map[place][]holding
	needs   func() needs
	// leaving has the deletions by their objects, once all fates are known.
	leaving map[place]*deletion
	// ending are the units that their deployers take down.
	ending []kube.Key
	// listings has one for each unit that was asked about.
	listings sync.Map
}

// place is an object in the cluster with an alias.
type place struct {
	cluster string
	kube.Key
}

// Judge gives the deletions. It also settles, in the units' results, the hazards that depend on other units.
func Judge(ctx context.Context, deploy Deploy) (findings Findings) {
	r := index(deploy)
	departures := r.departures(ctx)
	r.ending = seq.Pick(departures, func(d *departure) (kube.Key, bool) { return d.ID, d.member == nil && d.Ending == deployer.Uninstalled })
	deletions := seq.Unique(seq.Flat(departures, func(d *departure) []*deletion { return d.deletions }), func(each *deletion) [2]place {
		return [2]place{each.place, {Key: cmp.Or(each.from.ID, kube.Key{Name: each.from.target.Name})}}
	})
	r.settleFates(ctx, deletions)
	seq.Parallel(deletions, readsAtOnce, func(_ int, each *deletion) {
		r.warnOfDataLoss(ctx, each)
		r.warnOfUse(ctx, each)
	})
	r.warnOfSharing(ctx, departures)
	warnOfRecreation(deletions)
	deletions = slices.Concat(deletions, r.recreatedByApply(ctx, departures), r.scaledAway(ctx, departures))

	for _, each := range deletions {
		found := findings.of(each.from)
		if each.isListed() {
			found.Deletions = append(found.Deletions, each.worded(deploy.Context(each.cluster)))
		}
		found.LeftOut = append(found.LeftOut, seq.Map(each.gaps(), wording.Omission)...)
		found.Faults = append(found.Faults, each.from.faults(each.doubts...)...)
	}
	for _, d := range departures {
		found := findings.of(d)
		if d.member == nil && len(d.gaps)+len(seq.Where(d.deletions, (*deletion).isListed)) > 0 {
			found.Targets = append(found.Targets, d.target)
		} else if d.member != nil {
			notes := &d.member.Result.Targets[0].Notes
			*notes = append(*notes, d.target.Notes...)
		}
		found.LeftOut, found.Faults = append(found.LeftOut, seq.Map(d.gaps, wording.Omission)...), append(found.Faults, d.faults(doubt{Answer: d.Unread})...)
	}
	for _, found := range []*api.Removals{&findings.Own, &findings.Unclaimed} {
		found.Targets = seq.Unique(found.Targets, func(target api.Target) string { return target.Name })
		found.Faults = seq.Unique(found.Faults, func(fault api.ObjectResult) string { return fault.Target })
	}
	return findings
}
