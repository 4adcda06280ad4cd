package audit

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Run checks the first server-side apply of each record, as a check does a unit.
// The settings are those that all units share.
func Run(ctx context.Context, r *flow.Run, scope Scope, settings model.Spec) (*api.Result, error) {
	defer r.Clusters.Close()
	connection, inventory, err := TakeRecords(ctx, &r.Search, scope, settings)
	if err != nil {
		return nil, err
	}
	runs, err := checkInBatches(ctx, r, connection, inventory.Units)
	if err != nil {
		return nil, err
	}
	found := inventory.gather(runs)
	result := wording.Result(found, r.Gate.Judge(found, settings.Rules, r.Now), r.Guard)
	Summarize(result, inventory.Tallies)
	return result, nil
}

// batchSize is about how many objects are held at once, in copies and in a sandbox.
// Each batch starts a new sandbox, which takes a second or two.
const batchSize = 3_500

// checkInBatches keeps the memory of an audit from growing with the cluster, as it would with all units side by side.
func checkInBatches(
	ctx context.Context, r *flow.Run, connection *cluster.Connection, units []Unit,
) (runs []finding.Run, err error) {
	total, progress := 0, r.Progress
	batches := seq.Group(seq.Map(units, func(u Unit) model.Spec { return u.Spec }), func(spec model.Spec) int {
		before := total
		total += len(spec.Objects)
		if connection.Mode == cluster.Kind { // which takes minutes to start
			return 0
		}
		return before / batchSize
	})
	finished := 0
	for _, batch := range batches {
		r.Progress = func(done, _ int) { progress(min(finished+done, total), total) }
		found, err := r.CheckUnits(ctx, batch)
		if err != nil {
			return nil, err
		}
		runs = append(runs, found...)
		connection.Forget()
		debug.FreeOSMemory() // or the next batch would be allowed to grow on top of this one
		for _, spec := range batch {
			finished += len(spec.Objects)
		}
	}
	return runs, nil
}

// gather puts the runs of the inventory's units together with what could not be read.
func (i *Inventory) gather(runs []finding.Run) finding.Run {
	found := finding.Join(api.CommandAudit, runs...)
	shared := notesOfAll(found.Targets)
	for index, target := range found.Targets {
		target.Root, target.Unit = i.Units[index].Target, i.Units[index].Named
		target.Notes = seq.Where(target.Notes, func(note message.Reason) bool {
			isSame := func(other message.Reason) bool { return other.Identity() == note.Identity() }
			return !slices.ContainsFunc(shared, isSame)
		})
		found.Targets[index] = target
	}
	found.Notes = slices.Concat(i.Notes, shared)

	// What a sandbox lacks is the same for every unit, and is said once.
	ofSandbox := seq.Pick(found.LeftOut, func(gap *finding.Finding) (message.Omission, bool) {
		cause := gap.Omission.Cause
		isShared := cause == api.OmittedAdmission || cause == api.OmittedPartialState
		return message.Omission{Cause: cause, Reason: gap.Omission.Reason}, isShared
	})
	ofSandbox = seq.Unique(ofSandbox, func(gap message.Omission) string { return gap.Reason.Identity() })
	ofCensus := seq.Map(i.LeftOut, func(gap api.Omission) message.Omission {
		return message.Omission{
			Cause: gap.Cause, Reason: wording.Verbatim(gap.Message),
			File: gap.File, Kind: gap.Kind, Namespace: gap.Namespace, Name: gap.Name,
		}
	})
	found.LeftOut = seq.Map(append(ofCensus, ofSandbox...), finding.OfOmission)
	return finding.Join(api.CommandAudit, found, i.unread())
}

// notesOfAll are those that every target has.
func notesOfAll(targets []finding.Target) []message.Reason {
	notes := seq.Flat(targets, func(target finding.Target) []message.Reason { return target.Notes })
	return seq.Pick(seq.Group(notes, message.Reason.Identity), func(alike []message.Reason) (message.Reason, bool) {
		return alike[0], len(alike) == len(targets)
	})
}

// unread gives what could not be read as targets and objects, so that the gate sees it. A rule may exclude it.
func (i *Inventory) unread() (found finding.Run) {
	for _, each := range i.Unchecked {
		place := finding.Place{
			Target: "unread/" + each.Namespace,
			Kind:   each.Kind, Namespace: each.Namespace, Name: each.Name,
		}
		object := finding.Settled(place, message.Stored{Cause: each.Cause, Message: each.Message}.Problem())
		rule, number := (&model.Unit{Spec: i.settings}).Rule(api.ActionExclude, place.Key(), nil)
		if number > 0 && !each.Cause.IsFault() {
			object = finding.Settled(place, message.Excluded.With(message.Evidence{Rule: rule}))
			object.ExcludedBy = number
		}
		target, _ := i.connection.Describe(api.Target{Name: place.Target, Root: each.Namespace})
		found.Targets = append(found.Targets, finding.Target{Target: target})
		found.Objects = append(found.Objects, object)
	}
	found.Targets = seq.Unique(found.Targets, func(target finding.Target) string { return target.Name })
	return found
}
