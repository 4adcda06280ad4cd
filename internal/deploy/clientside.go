package deploy

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	applyutil "k8s.io/kubectl/pkg/util"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// asSent gives a body with the copy of itself that a client-side apply adds.
func asSent(o *model.Change, body map[string]any) map[string]any {
	if !o.Treatment.KeepsLastApplied {
		return body
	}
	annotated := (&unstructured.Unstructured{Object: body}).DeepCopy()
	if applyutil.CreateApplyAnnotation(annotated, unstructured.UnstructuredJSONScheme) != nil {
		return body
	}
	return annotated.Object
}

// mayOutgrowAnnotations reports whether the last-applied annotation could make the annotations too large.
// The server-side apply that stands in for the deploy would not show that.
func mayOutgrowAnnotations(o *observation) bool {
	if !o.Treatment.KeepsLastApplied {
		return false
	}
	sent := &unstructured.Unstructured{Object: asSent(&o.Change, o.Sent)}
	annotations := labels.Merge(cmp.Or(o.Before, sent).GetAnnotations(), sent.GetAnnotations())
	return apivalidation.ValidateAnnotationsSize(annotations) != nil
}

var unknownField = regexp.MustCompile(`^unknown field (".*")$`)

// unknownFields finds the fields that the server's warnings say it dropped from the body.
func unknownFields(body map[string]any, warnings []string) []fields.Path {
	return seq.Flat(warnings, func(warning string) []fields.Path {
		name, err := strconv.Unquote(unknownField.ReplaceAllString(warning, "$1"))
		if err != nil {
			return nil
		}
		return fields.Locate("."+name, body)
	})
}

// clientSideWrite is the create, or the three-way patch, that a client-side deployer sends.
func clientSideWrite(o *observation, leftAlone []fields.Path) (kube.Write, error) {
	body, previous := o.Sent, withOwnClaims(o, o.Treatment.Previous)
	if len(leftAlone) > 0 {
		body, _ = fields.Without(body, leftAlone)
		previous, _ = fields.Without(previous, leftAlone)
	}
	body = asSent(&o.Change, body)
	write := kube.Write{Manager: o.Unit.FieldManager, Body: body, Lenient: o.Treatment.DropsUnknown}
	if o.Before == nil {
		return write, nil
	}
	var documents [3][]byte
	for index, object := range []map[string]any{previous, body, o.Before.Object} {
		if object != nil {
			documents[index], _ = json.Marshal(object) // each was JSON before
		}
	}
	typed, err := scheme.Scheme.New(o.Manifest.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(documents[0], documents[1], documents[2])
		write.Patch, write.Body = types.MergePatchType, json.RawMessage(patch)
		return write, err
	}
	strategy, _ := strategicpatch.NewPatchMetaFromStruct(typed) // the scheme has only structs
	patch, err := strategicpatch.CreateThreeWayMergePatch(documents[0], documents[1], documents[2], strategy, true)
	write.Patch, write.Body = types.StrategicMergePatchType, json.RawMessage(patch)
	return write, err
}

// withOwnClaims adds to the previous manifest the fields that only the deployer's applies hold, which a plan may have
// handed to it. An apply removes those fields too.
func withOwnClaims(o *observation, previous map[string]any) map[string]any {
	if !o.Treatment.ServerSide || previous == nil {
		return previous
	}
	for _, path := range o.AppliedBefore().Leaves() {
		isOnlyLive := !fields.Has(previous, path) && fields.Has(o.Before.Object, path) && !fields.Has(o.Sent, path)
		if isOnlyLive && len(o.Others.Owning(path)) == 0 {
			previous = fields.Graft(previous, path, fields.At(o.Before, path))
		}
	}
	return previous
}

// takenFields stands in for the conflicts of an apply that was refused before it compared owners.
// The server's record of the patch shows which fields it took from whom.
func takenFields(o *observation, from managedfields.Entries) []Claim {
	after := managedfields.EntriesOf(o.After)
	return seq.Flat(from, func(owner *managedfields.Entry) []Claim {
		lost := fields.Paths(owner.Fields().Difference(after.Find(owner.Owner).Fields()).Leaves())
		return seq.Pick(lost, func(path fields.Path) (Claim, bool) {
			return Claim{path.String(), owner.Owner}, fields.Has(o.Sent, path)
		})
	})
}

// changedByPatch lists those of an owner's fields that the patch alters, and each list item that it removes as one.
func changedByPatch(o *observation, owner *managedfields.Entry) []fields.Path {
	if o.patched == nil || owner.APIVersion != o.Ref.APIVersion() {
		return nil
	}
	kept := managedfields.EntriesOf(o.patched).Find(owner.Owner).Fields()
	return fields.Outermost(seq.Pick(owner.Leaves(), func(path fields.Path) (fields.Path, bool) {
		isLost := !kept.Has(path) && fields.Has(o.Before.Object, path)
		differs := isLost && !o.SameIn(o.patched, path) && !fields.IsEmpty(o.Before.Object, path)
		// Every value differs from a placeholder, so only a key that the manifest states counts.
		if o.HasPlaceholders() {
			differs = differs && fields.Has(o.Sent, underStringData(path))
		}
		counts := differs && !slices.Contains(kube.Bookkeeping, fields.Name(path, -1))
		return fields.ItemOr(o.patched.Object, path), counts
	}))
}

// lostToPatch finds what a patch takes from other owners although an apply would not: a field
// that has left the manifest, and their items in a custom resource's list, which it replaces whole.
func lostToPatch(o *observation) []model.Conflict {
	isKnown := func(path fields.Path) bool {
		overlaps := func(c model.Conflict) bool {
			return c.Path != nil && (fields.HasPrefix(path, c.Path) || fields.HasPrefix(c.Path, path))
		}
		// Replicas that an autoscaler sets are reported as a hazard of their own.
		isAutoscaled := path.Equals(fields.Replicas) && o.Autoscaler != ""
		return slices.ContainsFunc(o.Conflicts, overlaps) || isAutoscaled
	}
	conflicts := silently(o, seq.Flat(o.Others, func(owner *managedfields.Entry) []Claim {
		return seq.Pick(changedByPatch(o, owner), func(path fields.Path) (Claim, bool) {
			return Claim{path.String(), owner.Owner}, !isKnown(path)
		})
	}))
	for index, c := range conflicts {
		if !fields.Has(o.patched.Object, c.Path) {
			conflicts[index].Caveat = message.PatchRemoves
		}
	}
	return conflicts
}

// fillsEmptyMap is true of a conflict over a map that its owner applied with nothing in it.
// A patch takes nothing from that owner.
func fillsEmptyMap(o *observation, c model.Conflict) bool {
	stated, _ := fields.Get(o.Sent, c.Path)
	_, isMap := stated.(map[string]any)
	patchesMap := !o.Treatment.ServerSide && c.Path != nil && isMap
	return patchesMap && !c.IsOtherVersion && o.Before != nil && !fields.Has(o.Before.Object, c.Path)
}

// removedByPatch lists what the deployer wrote last time, and now takes away.
func removedByPatch(o *observation) []fields.Path {
	own := seq.Where(o.Owners, func(owner *managedfields.Entry) bool { return owner.Manager == o.Unit.FieldManager })
	changed := seq.Flat(own, func(owner *managedfields.Entry) []fields.Path { return changedByPatch(o, owner) })
	return seq.Where(changed, func(path fields.Path) bool {
		return !fields.Has(o.Sent, path) && fields.Has(o.Treatment.Previous, path)
	})
}
