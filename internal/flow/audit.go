package flow

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// RunAudit checks the first server-side apply of each record, as Run checks a unit.
func (r *Runner) RunAudit(ctx context.Context, scope audit.Scope, settings model.Spec) (*api.Result, error) {
	defer r.Clusters.Close()
	connection, inventory, err := audit.TakeRecords(ctx, &r.Search, scope, settings)
	if err != nil {
		return nil, err
	}
	tasks := seq.Map(inventory.Units, func(u audit.Unit) *task {
		return &task{Unit: coverage.Unit{Found: discover.Found{Spec: u.Spec, Named: true}}}
	})
	if err := r.checkInBatches(ctx, connection, tasks); err != nil {
		return nil, err
	}
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: api.CommandAudit, Notes: inventory.Notes, LeftOut: inventory.LeftOut}
	result.Targets, result.Objects = []api.Target{}, []api.ObjectResult{}
	for index, t := range tasks {
		target := t.result.Targets[0]
		target.Root, target.Unit = t.Spec.Target, inventory.Units[index].Named
		result.Targets, result.Objects = append(result.Targets, target), append(result.Objects, t.result.Objects...)
	}
	hoistNotes(result)
	unenforced := seq.Pick(seq.Flat(tasks, func(t *task) []api.Omission { return t.result.LeftOut }), func(gap api.Omission) (api.Omission, bool) {
		return api.Omission{Cause: gap.Cause, Message: gap.Message}, gap.Cause == api.OmittedAdmission || gap.Cause == api.OmittedPartialState
	})
	result.LeftOut = slices.Concat(result.LeftOut, seq.Unique(unenforced, func(gap api.Omission) string { return gap.Message }))
	targets, objects := inventory.Unread()
	for _, target := range targets {
		target, _ = connection.Describe(target)
		target.Notes = nil
		result.Targets = append(result.Targets, target)
	}
	result.Objects = append(result.Objects, objects...)
	verdict.Accept(result, settings.Rules, r.Now)
	r.Gate.Judge(result)
	wording.Backstop(r.Guard, result)
	audit.Summarize(result, inventory.Tallies)
	return result, nil
}

// batchSize is about how many objects are held at once, in copies and in a sandbox. Each batch starts a new one, which takes a second or two.
const batchSize = 3_500

// checkInBatches keeps the memory of an audit from growing with the cluster, as it would with all its units side by side.
func (r *Runner) checkInBatches(ctx context.Context, connection *cluster.Connection, tasks []*task) error {
	total, progress := 0, r.Progress
	batches := seq.Group(tasks, func(t *task) int {
		before := total
		if total += len(t.Spec.Objects); connection.Mode == cluster.Kind { // which takes minutes to start
			return 0
		}
		return before / batchSize
	})
	finished := 0
	for _, batch := range batches {
		r.Progress = func(done, _ int) { progress(min(finished+done, total), total) }
		if err := r.sideBySide(ctx, batch, r.check); err != nil {
			return err
		}
		connection.Forget()
		debug.FreeOSMemory() // or the next batch would be allowed to grow on top of this one
		for _, t := range batch {
			finished += len(t.Spec.Objects)
		}
	}
	return nil
}

// hoistNotes says once what every target has to say.
func hoistNotes(result *api.Result) {
	notes := seq.Flat(result.Targets, func(target api.Target) []string { return target.Notes })
	shared := seq.Pick(seq.Group(notes, func(note string) string { return note }), func(alike []string) (string, bool) {
		return alike[0], len(alike) == len(result.Targets)
	})
	for index, target := range result.Targets {
		result.Targets[index].Notes = slices.DeleteFunc(target.Notes, func(note string) bool { return slices.Contains(shared, note) })
	}
	result.Notes = append(result.Notes, shared...)
}
