// Package prune says what becomes of the objects that leave their units, and what that harms. It only reads outlines,
// so it needs no sandbox. It names no deployer: a deployer.Pruner says what each does.
package prune

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// readsAtOnce is how many units or objects wait for the cluster together.
const readsAtOnce = 32

// Unit is one that the change has.
type Unit struct {
	*model.Unit
	// Found is nil unless it was checked, and has no objects if another run does that.
	// Only then are its deletions in question.
	Found *finding.Run
	// Pruned has each object that its deployer's own code has decided on.
	Pruned map[kube.Key]model.Pruning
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
	// HasOnlyBase, if set, is true of a cluster for which a deploy of the base stands in.
	HasOnlyBase func(alias string) bool
	// Guards, if set, names the cluster's admission checks that may get the delete of an object.
	Guards func(alias string, ref kube.Ref) []api.AdmissionCheck
	// Context is what a command calls the cluster.
	Context func(alias string) string
}

func (d Deploy) hasOnlyBase(alias string) bool { return d.HasOnlyBase != nil && d.HasOnlyBase(alias) }

// Findings are what the search for deletions adds to a run.
type Findings struct {
	// Own has the deletions, the units that go, and an unchecked object for each unit whose cluster broke down.
	// Unclaimed has the same for the unselected units that go with no parent.
	Own, Unclaimed finding.Run
	// Hazards and Notes are for the units that stay, by their names. Own has the advice on those hazards.
	Hazards map[Position][]*finding.Finding
	Notes   map[string][]message.Reason
	// Dismissed are those of the objects' Suspected hazards that the other units disprove.
	Dismissed sets.Set[*finding.Finding]
}

// Position is that of an object among its unit's.
type Position struct {
	Unit  string
	Index int
}

// of gives where a departure's findings go. Those of a unit that another run checks go nowhere.
func (f *Findings) of(d *departure) *finding.Run {
	switch {
	case d.cause != nil:
		return f.of(d.cause.from)
	case !d.spec.IsUnselected():
		return &f.Own
	case d.member == nil:
		return &f.Unclaimed
	}
	return new(finding.Join(""))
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

	lock     sync.Mutex
	findings Findings
}

// place is an object in the cluster with an alias.
type place struct {
	cluster string
	kube.Key
}

// Judge gives the deletions, and the hazards of the units' objects that depend on other units.
func Judge(ctx context.Context, deploy Deploy) Findings {
	r := index(deploy)
	r.findings = Findings{
		Own: finding.Join(""), Unclaimed: finding.Join(""),
		Hazards: map[Position][]*finding.Finding{}, Notes: map[string][]message.Reason{},
		Dismissed: sets.New[*finding.Finding](),
	}
	departures := r.departures(ctx)
	r.ending = seq.Pick(departures, func(d *departure) (kube.Key, bool) {
		return d.ID, d.member == nil && d.Ending == deployer.Uninstalled
	})
	all := seq.Flat(departures, func(d *departure) []*deletion { return d.deletions })
	deletions := seq.Unique(all, func(each *deletion) [2]place {
		return [2]place{each.place, {Key: cmp.Or(each.from.ID, kube.Key{Name: each.from.target.Name})}}
	})
	r.settleFates(ctx, deletions)
	seq.Parallel(deletions, readsAtOnce, func(_ int, each *deletion) {
		r.warnOfDataLoss(ctx, each)
		r.warnOfUse(ctx, each)
		each.unasked = r.unaskedGuards(each)
	})
	r.warnOfSharing(ctx, departures)
	r.warnOfRecreation(deletions)
	deletions = slices.Concat(deletions, r.recreatedByApply(ctx, departures), r.scaledAway(ctx, departures))

	return r.collect(departures, deletions)
}

func (r *run) collect(departures []*departure, deletions []*deletion) Findings {
	findings := &r.findings
	for _, each := range deletions {
		found := findings.of(each.from)
		if each.isListed() {
			found.Deletions = append(found.Deletions, each.finding(found, r.Context(each.cluster)))
		}
		found.LeftOut = append(found.LeftOut, seq.Map(each.gaps(), finding.OfOmission)...)
		found.Objects = append(found.Objects, each.from.faults(each.doubts...)...)
	}
	for _, d := range departures {
		found := findings.of(d)
		if d.member != nil {
			findings.Notes[d.member.Name] = append(findings.Notes[d.member.Name], d.target.Notes...)
		} else if len(d.gaps) > 0 || slices.ContainsFunc(d.deletions, (*deletion).isListed) {
			found.Targets = append(found.Targets, d.target)
		}
		found.LeftOut = append(found.LeftOut, seq.Map(slices.Concat(d.gaps, d.untried()), finding.OfOmission)...)
		found.Objects = append(found.Objects, d.faults(doubt{Answer: d.Unread})...)
	}
	for _, found := range []*finding.Run{&findings.Own, &findings.Unclaimed} {
		found.Targets = seq.Unique(found.Targets, func(target finding.Target) string { return target.Name })
		found.Objects = seq.Unique(found.Objects, func(fault finding.Object) string { return fault.Target })
	}
	return *findings
}

// warn gives one of a unit's objects more hazards.
func (r *run) warn(m *member, index int, isOlder bool, hazards ...hazard) {
	r.lock.Lock()
	defer r.lock.Unlock()
	at := Position{m.Name, index}
	for _, each := range hazards {
		found := each.finding(&r.findings.Own, m.Found.Objects[index].Line, isOlder)
		r.findings.Hazards[at] = append(r.findings.Hazards[at], found)
	}
}

// dismiss says that suspected hazards do not hold.
func (r *run) dismiss(suspected ...*finding.Finding) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.findings.Dismissed.Insert(suspected...)
}
