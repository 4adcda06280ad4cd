package flow

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// needsOf keeps the cedes that still stand, by the position of their object in the whole unit.
// It looks for the chart values that make them now, while the cluster that a chart may look things up in is open.
func needsOf(ctx context.Context, u *model.Unit, found examined, positions []int) map[int]*edit.Need {
	needs := map[int]*edit.Need{}
	for index, remedies := range found.remedies {
		if remedies.Cede != nil && len(found.Cedes(found.Objects[index])) > 0 {
			needs[positions[index]] = &edit.Need{Cede: remedies.Cede, Unit: u}
		}
	}
	edit.FindValues(ctx, u, slices.Collect(maps.Values(needs)))
	return needs
}

// findEdits gives new advice that says where each cede is made. The run's objects are all the tasks', in order.
func (r *Run) findEdits(ctx context.Context, tasks []*task, found finding.Run) map[*finding.Finding]finding.Advice {
	needs, first := map[int]*edit.Need{}, 0
	for _, t := range tasks {
		for position, need := range t.needs {
			needs[first+position] = need
		}
		first += len(t.found.Objects)
	}
	readers := sync.OnceValue(func() discover.Readers {
		return r.ReadersOf(ctx, seq.Map(tasks, func(t *task) model.Spec { return t.Spec }))
	})
	return edit.Repository{Options: r.Roots[0].Reading, Readers: readers}.Advise(ctx, found, needs)
}
