package remedy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	// longestPatch stays below the 128 kB that Linux allows one argument.
	longestPatch = 100_000
	// A patch also tests the first few values that are short,
	// since an owner's time is in whole seconds, and a scale has none.
	testedValues, longestTested = 3, 100
)

// isReleasable is true of a force that a patch of managedFields can stand in for.
func (a *advisor) isReleasable(d *dispute) bool {
	return d.decision == api.DecisionForce && d.Effect == api.EffectBlocks && d.Path != nil && a.Before != nil
}

// handOverOwnership is the one patch of managedFields after which the ordinary deploy takes the forced fields,
// removes the blockers and has no stale owner. There may be none.
func (a *advisor) handOverOwnership(ctx context.Context) []step {
	forced, stale := seq.Where(a.disputes, a.isReleasable), analyze.StaleOwnersOf(a.Change)
	handover := managedfields.Handover{
		To:       managedfields.Owner{Manager: a.Unit.FieldManager, APIVersion: a.Ref.APIVersion()},
		Released: map[managedfields.Owner][]fields.Path{}, Cleared: map[managedfields.Owner][]fields.Path{},
	}
	if a.Treatment.ServerSide && a.isClearable() {
		handover.Unwanted = a.blockers
	}
	if len(forced)+len(handover.Unwanted)+len(stale) == 0 {
		return nil
	}
	original := a.probe.Original(a.Change)
	entries := managedfields.EntriesOf(original)
	spelled := slices.Concat(pathsOf(forced), handover.Unwanted)
	for _, d := range forced {
		for _, owner := range recordedAs(entries, a.Owners, d.Owner) {
			handover.Released[owner] = append(handover.Released[owner], d.Path)
		}
	}
	if !a.Unit.Audit { // where an entry of the applier would make the object look moved
		handover.Taken = pathsOf(forced)
	}
	if len(stale) > 0 {
		asNew := a.probe.AsNew(ctx, a.Change)
		for _, old := range stale {
			handover.Released[old.Owner] = append(handover.Released[old.Owner], old.Shared...)
			handover.Cleared[old.Owner] = a.needless(old, asNew)
			spelled = slices.Concat(spelled, old.Shared, handover.Cleared[old.Owner])
		}
	}
	changes := handover.Patch(entries)
	if len(changes) == 0 || len(fields.JSON(changes)) > longestPatch || a.Sensitive.HidesAny(spelled...) {
		return nil
	}
	if a.StateIsBase { // the times are the sandbox's own, and the tests of the managers' names remain
		changes = slices.DeleteFunc(changes, testsStamp)
	}
	evidence := a.evidenceOfHandover(forced, handover.Unwanted, stale)
	patch := patching(message.Release, evidence, append(valueTests(original, forced), changes...))
	if len(handover.Unwanted) > 0 {
		patch = a.afterMergeIfReconciled(patch)
	}
	return []step{patch}
}

func (a *advisor) evidenceOfHandover(
	forced []*dispute, unwanted []fields.Path, stale []analyze.StaleOwner,
) message.Evidence {
	evidence := a.Evidence()
	evidence.Names, evidence.Detail = a.Sensitive.Names(pathsOf(forced)), phrase.Codes(a.Sensitive.Names(unwanted))
	evidence.Might = slices.ContainsFunc(forced, a.mayBeWanted)
	evidence.Stale = seq.Set(seq.Map(stale, func(old analyze.StaleOwner) string { return old.Manager }))
	holders := seq.Flat(unwanted, func(path fields.Path) []*managedfields.Entry { return a.HoldersOf(path) })
	applies := func(holder *managedfields.Entry) bool { return holder.Operation == managedfields.Apply }
	if applier := seq.First(holders, applies); applier != nil {
		evidence.Manager = applier.Manager
	}
	return evidence
}

// valueTests make the patch fail if someone has changed a forced field since the check.
func valueTests(original *unstructured.Unstructured, forced []*dispute) (tests []fields.Operation) {
	for _, d := range forced[:min(len(forced), testedValues)] {
		live, pointer := d.Values.Live.Content(), fields.Pointer(original.Object, d.Path)
		isShort := fields.IsScalar(live) && len(fields.JSON(live)) <= longestTested
		if isShort && pointer != "" && !d.IsOtherVersion {
			tests = append(tests, fields.Test(pointer, live))
		}
	}
	return seq.Unique(tests, func(test fields.Operation) string { return test.Path })
}

// recordedAs gives an owner, and the entries of the original that a copy has restated under that owner's API version.
func recordedAs(original, copied managedfields.Entries, owner managedfields.Owner) []managedfields.Owner {
	return append(seq.Pick(original, func(entry *managedfields.Entry) (managedfields.Owner, bool) {
		restated := entry.Owner
		restated.APIVersion = owner.APIVersion
		return entry.Owner, restated == owner && copied.Find(entry.Owner) == nil
	}), owner)
}

// needless are the branches of an old entry that hold only what Git sets, and defaults.
// Any other value must keep its owner, or it would go with its map once Git has nothing left in that.
func (a *advisor) needless(old analyze.StaleOwner, asNew *unstructured.Unstructured) []fields.Path {
	stated, kept := a.AppliedAfter().Fields(), fieldpath.NewSet()
	for _, path := range old.Leaves() {
		isDefault := asNew != nil && a.SameIn(asNew, path)
		if a.IsLeftToOthers(path) || (!stated.Has(path) && !isDefault) {
			for length := range path {
				kept.Insert(path[:length+1])
			}
		}
	}
	return fields.Outermost(seq.Pick(old.Leaves(), func(path fields.Path) (fields.Path, bool) {
		for length := range path {
			if !kept.Has(path[:length+1]) {
				return path[:length+1], true
			}
		}
		return nil, false
	}))
}

// afterMergeIfReconciled moves a step that the old manifests would undo, or turn to harm,
// where the deployer applies them again by itself.
func (a *advisor) afterMergeIfReconciled(command step) step {
	when := message.RunLast
	if managedfields.Identify(managedfields.Owner{Manager: a.Unit.FieldManager}).Reconciles {
		command.When, when = api.WhenAtDeploy, message.RunAfterMerge
	}
	command.Evidence.Then = message.Given(when.With(a.Evidence()))
	return command
}
