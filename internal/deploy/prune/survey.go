package prune

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Survey reads all that a later change could make Judge ask, by taking every object of the units for deleted.
// A snapshot saves the answers, and a role grants the reads.
func Survey(ctx context.Context, units []*model.Unit, cluster outline.Reader) {
	deploy := Deploy{Cluster: func(string) outline.Reader { return cluster }}
	deploy.Units = seq.Map(units, func(u *model.Unit) Unit { return Unit{Unit: u, Found: &finding.Run{}} })
	s := survey{index(deploy), cluster}
	var waiting []question
	for _, m := range s.members {
		// A plain apply deletes nothing. Where the deployer is only inferred, its marks on an object show it.
		deletes := len(m.tool.Describe().Keeps) > 0
		for key, object := range m.has {
			mayGo := deletes || shedsItsClaims(outline.Outline{Object: object.Manifest})
			waiting = append(waiting, question{key, mayGo})
		}
		if m.id.Name != "" {
			waiting = append(waiting, s.inventoryOf(ctx, m.id, m.Unit.Unit, true)...)
			waiting = append(waiting, seq.Map(m.swept(), evidence)...)
		}
	}
	for asked := sets.New[question](); len(waiting) > 0; {
		waiting = seq.Where(waiting, func(q question) bool { return q.Kind != "" && !asked.Has(q) })
		waiting = seq.Unique(waiting, func(q question) question { return q })
		asked.Insert(waiting...)
		next := make([][]question, len(waiting))
		seq.Parallel(waiting, readsAtOnce, func(index int, q question) { next[index] = s.ask(ctx, q) })
		waiting = slices.Concat(next...)
	}
}

type survey struct {
	*run
	cluster outline.Reader
}

// question is an object, a collection, or a unit by its id. mayGo is set for an object that a deploy could delete.
type question struct {
	kube.Key
	mayGo bool
}

func evidence(key kube.Key) question { return question{Key: key} }

func (s survey) inventoryOf(ctx context.Context, id kube.Key, next *model.Unit, mayGo bool) []question {
	inventory := s.inventory(ctx, "", id, next)
	if !mayGo || inventory.Elsewhere {
		return nil
	}
	return seq.Map(inventory.Entries, func(entry *unstructured.Unstructured) question {
		return question{s.address("", entry, inventory.Namespace).Key(), true}
	})
}

// ask reads one thing, and gives what that leads to.
func (s survey) ask(ctx context.Context, q question) (next []question) {
	if known.Keeper(q.GroupKind) != nil && q.Name != "" {
		next = s.inventoryOf(ctx, q.Key, nil, q.mayGo)
	}
	if q.mayGo {
		catalog := s.catalog("")
		affected := slices.Concat(usersAround(catalog, q.Key), containedBy(catalog, q.Key))
		next = append(next, seq.Map(affected, evidence)...)
	}
	for _, found := range s.cluster.Outline(ctx, q.Key).Outlines {
		trackers := known.Trackers(found.Object)
		isOurs := slices.ContainsFunc(trackers, func(id kube.Key) bool {
			return slices.ContainsFunc(s.members, func(m *member) bool { return deployer.IsSameUnit(m.id, id) })
		})
		if found.Key().GroupKind == kube.Claim {
			next = append(next, evidence(behind(found)))
		}
		isOnTheWay := q.Name != "" || q.GroupKind == kube.Claim || q.GroupKind == kube.StatefulSet
		if isOnTheWay && q.Namespace != "" && !q.mayGo { // from a claim up to what it goes with
			next = append(next, seq.Map(ownersOfData(found), evidence)...)
		}
		isTracked := q.Name != "" && len(trackers) > 0
		if isTracked {
			next = append(next, seq.Map(trackers, evidence)...)
		}
		mayBeLeftover := isOurs && len(found.Owners()) == 0 && q.Name == ""
		if (isTracked && known.Keeper(q.GroupKind) == nil) || mayBeLeftover {
			next = append(next, question{found.Key(), true})
		}
	}
	return next
}
