package flow

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// findValues keeps the cedes that still stand, and looks for the chart values that make them. positions are those of the objects that were sent.
func (t *task) findValues(ctx context.Context, u *model.Unit, positions []int) {
	t.needs = map[int]*edit.Need{}
	for index, sequel := range t.sequels {
		if sequel.Cede != nil && len(t.result.Objects[index].Cedes()) > 0 {
			t.needs[positions[index]] = &edit.Need{Cede: sequel.Cede, Unit: u}
		}
	}
	t.sequels = nil
	edit.FindValues(ctx, u, slices.Collect(maps.Values(t.needs)))
}

// findEdits settles where each cede is made. objects are all the tasks', in order.
func (r *Runner) findEdits(ctx context.Context, tasks []*task, objects []api.ObjectResult) {
	users := sync.OnceValue(func() discover.Readers {
		return r.ReadersOf(ctx, seq.Map(tasks, func(t *task) model.Spec { return t.Spec }))
	})
	markShared(objects, users)
	var needs []*edit.Need
	first := 0
	for _, t := range tasks {
		for _, position := range slices.Sorted(maps.Keys(t.needs)) {
			if need := t.needs[position]; len(objects[first+position].Cedes()) > 0 { // a halt may have taken them back
				need.Result, needs = &objects[first+position], append(needs, need)
			}
		}
		first += len(t.result.Objects)
	}
	reading := r.Roots[0].Reading
	edit.Repository{Options: reading, Users: func(file string) []string {
		return seq.Set(users().All[discover.Identify(reading.Resolve(file))])
	}}.Amend(ctx, needs)
}
