package deploy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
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
	// A patch also tests the first few values that are short, since an owner's time is in whole seconds, and a scale has none.
	testedValues, longestTested = 3, 100
)

// original is the object as the user's cluster has it. A copy has another uid, and may lack an owner.
func (o *observation) original() *unstructured.Unstructured {
	if find := o.change.copy.Original; find != nil {
		return cmp.Or(find(o.Key), o.Live)
	}
	return o.Live
}

// recordedAs gives an owner with the entries of the original that a copy has restated under that owner's API version.
func recordedAs(original, copied managedfields.Entries, owner managedfields.Owner) []managedfields.Owner {
	return append(seq.Pick(original, func(entry *managedfields.Entry) (managedfields.Owner, bool) {
		restated := entry.Owner
		restated.APIVersion = owner.APIVersion
		return entry.Owner, restated == owner && copied.Find(entry.Owner) == nil
	}), owner)
}

func patching(action message.Action, evidence message.Evidence, patch []fields.Operation) remedy {
	evidence.Snippet = fields.JSON(patch)
	return remedy{Remedy: action.With(evidence), write: &kube.Write{Manager: "kubectl-patch", Patch: types.JSONPatchType, Body: patch}}
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, int64, float64:
		return true
	}
	return false
}

// isReleasable is true of a force that a patch of the ownership record can stand in for.
func isReleasable(o *observation, c *conflict) bool {
	return c.Decision == api.DecisionForce && c.Effect == api.EffectBlocks && c.path != nil && o.Live != nil
}

// release is the one patch after which the ordinary deploy takes the forced fields, removes the blockers and has no stale owner. There may be none.
func release(o *observation, conflicts []*conflict, stale []staleOwner) []remedy {
	forced := seq.Where(conflicts, func(c *conflict) bool { return isReleasable(o, c) })
	handover := managedfields.Handover{
		To:       managedfields.Owner{Manager: o.Unit.FieldManager, APIVersion: o.ref.APIVersion()},
		Released: map[managedfields.Owner][]fields.Path{}, Cleared: map[managedfields.Owner][]fields.Path{},
	}
	if o.treatment.ServerSide && isClearable(o) {
		handover.Unwanted = o.blockers
	}
	if len(forced)+len(handover.Unwanted)+len(stale) == 0 {
		return nil
	}
	original := o.original()
	entries := managedfields.EntriesOf(original)
	var patch []fields.Operation
	for index, c := range forced {
		for _, owner := range recordedAs(entries, o.Owners, c.owner) {
			handover.Released[owner] = append(handover.Released[owner], c.path)
		}
		isShort := c.ValueState == api.ValueKnown && isScalar(c.Live) && len(fields.JSON(c.Live)) <= longestTested
		if pointer := fields.Pointer(original.Object, c.path); index < testedValues && isShort && pointer != "" && c.OwnerAPIVersion == "" {
			patch = append(patch, fields.Test(pointer, fields.At(original, c.path)))
		}
	}
	evidence := o.evidence()
	for _, old := range stale {
		handover.Released[old.Owner] = append(handover.Released[old.Owner], old.shared...)
		handover.Cleared[old.Owner] = needless(o, old)
		evidence.Stale = seq.Set(append(evidence.Stale, old.Manager))
	}
	changes := handover.Patch(entries)
	evidence.Names, evidence.Detail = fields.Labels(pathsOf(forced)), phrase.Codes(fields.Labels(handover.Unwanted))
	evidence.Might = slices.ContainsFunc(forced, func(c *conflict) bool { return mayBeWanted(o, c) })
	for _, blocker := range handover.Unwanted {
		applier := seq.First(holdersOf(o, blocker), func(holder *managedfields.Entry) bool { return holder.Operation == managedfields.Apply })
		evidence.Manager = cmp.Or(evidence.Manager, cmp.Or(applier, &managedfields.Entry{}).Manager)
	}
	if len(changes) == 0 || len(fields.JSON(changes)) > longestPatch {
		return nil
	}
	step := patching(message.Release, evidence, append(seq.Unique(patch, func(test fields.Operation) string { return test.Path }), changes...))
	if len(handover.Unwanted) > 0 {
		step = afterMergeIfReconciled(o, step)
	}
	return []remedy{step}
}
