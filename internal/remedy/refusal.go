package remedy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// wayOut gives the fields behind a refusal, and the steps that end it. handover is the object's, if it has one.
func (a *advisor) wayOut(ctx context.Context, handover []step) (blockers []api.Blocker, steps []step) {
	for _, correction := range a.Corrected {
		repeated, corrections := a.stepsToCorrect(correction)
		blockers, steps = append(blockers, repeated...), append(steps, corrections...)
	}
	var own []api.Blocker
	var ownSteps []step
	switch {
	case a.Status != api.StatusRejected || a.Refusal == nil:
	case len(a.blockers) > 0:
		own, ownSteps = a.HeldBlockers(), a.clearBlockers(handover)
	case a.Failure.Cause == api.CauseImmutable && a.Before != nil && !a.cededAway:
		frozen := a.frozenFields(ctx)
		own = seq.Map(frozen, func(field string) api.Blocker { return api.Blocker{Field: "." + field} })
		ownSteps = []step{a.replacement(frozen)}
	default:
		own, ownSteps = a.keepOneItem(a.Refusal)
	}
	if a.hasHiddenField() {
		ownSteps = nil
	}
	return append(blockers, own...), append(steps, ownSteps...)
}

func (a *advisor) stepsToCorrect(correction model.Correction) (blockers []api.Blocker, steps []step) {
	if len(correction.Fields) > 0 {
		names := seq.Map(correction.Fields, fields.Path.String)
		steps = append(steps, manual(message.DropExportFields.With(message.Evidence{Names: names})))
	}
	for _, err := range correction.Errors {
		repeated, keeping := a.keepOneItem(err)
		blockers, steps = append(blockers, repeated...), append(steps, keeping...)
		for _, match := range kube.UndeclaredField.FindAllStringSubmatch(kube.StatusOf(err).Message, -1) {
			steps = append(steps, manual(message.DropUnknownField.With(message.Evidence{Field: match[1]})))
		}
	}
	identity := func(each step) string { return each.Action.Code.With(each.Evidence).Identity() }
	return blockers, seq.Unique(steps, identity)
}

// keepOneItem is for a list that has two items with one key.
func (a *advisor) keepOneItem(refusal error) (blockers []api.Blocker, steps []step) {
	if !a.Sensitive.MayQuoteServer() {
		return nil, nil
	}
	for _, match := range kube.RepeatedItem.FindAllStringSubmatch(kube.StatusOf(refusal).Message, -1) {
		list, key := match[1], match[2]
		evidence := message.Evidence{Field: list[strings.LastIndex(list, ".")+1:], Other: key}
		blockers = append(blockers, api.Blocker{Field: list + key})
		steps = append(steps, manual(message.KeepOneItem.With(evidence)))
	}
	return blockers, steps
}

// isClearable reports whether the refusal is one that the plan's command ends.
func (a *advisor) isClearable() bool { return len(a.blockers) > 0 && a.restorer() == nil }

// restorer is a holder of a blocker that would put it back, or nil.
func (a *advisor) restorer() *managedfields.Entry {
	holders := seq.Flat(a.blockers, func(path fields.Path) []*managedfields.Entry { return a.HoldersOf(path) })
	return seq.First(holders, func(holder *managedfields.Entry) bool {
		manager := a.Identify(holder.Owner)
		isRival := manager.Reconciles && !managedfields.IsEarlierSelf(a.Unit.FieldManager, holder.Owner)
		return manager.Class == managedfields.Controller || isRival
	})
}

func (a *advisor) clearBlockers(handover []step) []step {
	evidence := a.Evidence()
	evidence.Names = a.Sensitive.Names(a.blockers)
	evidence.Detail = phrase.Codes(evidence.Names)
	if holder := a.restorer(); holder != nil {
		evidence.Manager, evidence.Owner = holder.Manager, a.Identify(holder.Owner).Description
		return []step{manual(message.StopBlocker.With(evidence))}
	}
	if len(handover) > 0 {
		return handover
	}
	if patch := a.swapBlockers(); patch != nil && !a.Treatment.ServerSide {
		return []step{a.afterMergeIfReconciled(patching(message.ClearLive, evidence, patch))}
	}
	return []step{manual(message.ClearByHand.With(evidence))}
}

// swapBlockers is a patch that puts the counterparts in the place of the blockers, since neither half may be valid
// alone. It is nil if that would show a hidden value or name, and with no cluster, whose object it must be pinned to.
func (a *advisor) swapBlockers() []fields.Operation {
	if a.StateIsBase || a.Sensitive.HidesAny(slices.Concat(a.blockers, a.Counterparts)...) {
		return nil
	}
	original := a.probe.Original(a.Change)
	patch := []fields.Operation{fields.Test("/metadata/resourceVersion", original.GetResourceVersion())}
	if generation := original.GetGeneration(); generation > 0 { // a change of status does not raise it
		patch[0] = fields.Test("/metadata/generation", generation)
	}
	for _, position := range a.Counterparts {
		blocker := seq.First(a.blockers, func(path fields.Path) bool {
			return fields.Position(a.Sent, path).Equals(position[:len(position)-1])
		})
		stated, _ := fields.Get(a.Sent, position)
		value := a.Sensitive.Value(position, stated)
		if !value.IsShown() {
			return nil
		}
		parent := fields.Pointer(original.Object, blocker[:len(blocker)-1])
		key := cmp.Or(fields.Escape(fields.Name(position, -1)), "-") // "-" appends to a list
		patch = append(patch, fields.Add(parent+"/"+key, value.Content()))
	}
	lastFirst := func(first, second fields.Path) int {
		return fields.Position(original.Object, second).Compare(fields.Position(original.Object, first))
	}
	for _, blocker := range slices.SortedFunc(slices.Values(a.blockers), lastFirst) {
		patch = append(patch, fields.Remove(fields.Pointer(original.Object, blocker)))
	}
	return patch
}
