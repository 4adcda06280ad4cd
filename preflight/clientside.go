package preflight

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// secondOpinion sends the patch that a client-side deployer would, when the apply that stands in
// for it is refused. An apply cannot remove what earlier patches wrote, so swapping one probe
// handler for another looks invalid to it, and it refuses repeated list keys that a patch accepts.
func (i *inspection) secondOpinion(ctx context.Context, refusal kube.Answer) kube.Answer {
	migrates := len(i.owners.Where(func(owner *ownership.Entry) bool { return i.treatment.Absorbed(owner.Owner) })) > 0
	invalid := apierrors.IsInvalid(refusal.Err)
	if i.treatment.ServerSide && (!invalid || !migrates) || !invalid && !kube.IsSchemaMismatch(refusal.Err.Error()) {
		return refusal
	}
	write := kube.Write{Manager: i.run.FieldManager, Body: i.body}
	if i.live != nil {
		patchType, patch, err := i.threeWayPatch()
		if err != nil {
			return refusal
		}
		write.Patch, write.Body = patchType, patch
	}
	if answer := i.client.DryRun(ctx, i.ref, write); answer.Err == nil {
		return answer
	}
	return refusal
}

// takenFields stands in for the conflicts of an apply that was refused before it compared owners.
// The server's record of the patch shows which fields it took from whom.
func (i *inspection) takenFields() []metav1.StatusCause {
	var causes []metav1.StatusCause
	after := ownership.EntriesOf(i.outcome)
	for _, owner := range i.others() {
		for _, path := range fields.Paths(owner.Fields().Difference(after.Find(owner.Owner).Fields()).Leaves()) {
			if fields.Has(i.body, path) {
				causes = append(causes, metav1.StatusCause{Field: path.String(), Message: owner.Cause()})
			}
		}
	}
	return causes
}

func (i *inspection) threeWayPatch() (types.PatchType, json.RawMessage, error) {
	var documents [3][]byte
	for index, object := range []map[string]any{i.treatment.Previous, i.body, i.live.Object} {
		if object != nil {
			var err error
			if documents[index], err = json.Marshal(object); err != nil {
				return "", nil, err
			}
		}
	}
	typed, err := scheme.Scheme.New(i.Manifest.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(documents[0], documents[1], documents[2])
		return types.MergePatchType, patch, err
	}
	strategy, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(documents[0], documents[1], documents[2], strategy, true)
	return types.StrategicMergePatchType, patch, err
}

var lastAppliedPath = fields.Named("metadata", "annotations", kube.LastApplied)

// migrated reports whether kubectl, after its first server-side apply, folds the owner into its own entry.
func (i *inspection) migrated(owner *ownership.Entry) bool {
	return i.run.PrunesLastApplied && owner.Operation == ownership.Update && owner.Subresource == "" && owner.Fields().Has(lastAppliedPath)
}

// isOurs reports whether the deployer treats the owner's fields as its own.
func (i *inspection) isOurs(owner *ownership.Entry) bool {
	return owner == i.owners.Applied(i.run.FieldManager) || i.treatment.Absorbed(owner.Owner) || i.migrated(owner)
}

func (i *inspection) others() ownership.Entries {
	return i.owners.Where(func(owner *ownership.Entry) bool { return !i.isOurs(owner) })
}

// lostIfOmitted reports whether a deploy without the field would take its live value away.
func (i *inspection) lostIfOmitted(path fields.Path) bool {
	if i.treatment.Replace {
		return i.live != nil
	}
	if !i.treatment.ServerSide && i.treatment.Previous != nil {
		return fields.Has(i.treatment.Previous, path) // a patch deletes it whoever owns it
	}
	return len(i.owners.Owning(path)) > 0 && len(i.others().Owning(path)) == 0
}

// pruned lists what kubectl's migration deletes. That is a second apply, which no dry run shows.
func (i *inspection) pruned() []fields.Path {
	migrating := i.owners.Where(i.migrated)
	if len(migrating) == 0 {
		return nil
	}
	previous := deployers.LastApplied(i.live)
	var paths []fields.Path
	for _, owner := range migrating {
		for _, path := range fields.Paths(owner.Fields().Leaves()) {
			if !fields.Has(previous, path) || fields.Has(i.body, path) || !i.lostIfOmitted(path) || isEmpty(previous, path) {
				continue
			}
			if item := fields.MissingItem(i.body, path); item != nil {
				path = item
			}
			paths = append(paths, path)
		}
	}
	return slices.DeleteFunc(fields.Outermost(paths), lastAppliedPath.Equals)
}

// removesUnseen reports whether the deploy may delete fields in a way that the dry run cannot show.
func (i *inspection) removesUnseen() bool {
	if i.treatment.ServerSide {
		return len(i.pruned()) > 0
	}
	for section, previous := range i.treatment.Previous {
		if section != "metadata" && !fields.Equal(previous, i.Manifest.Object[section]) {
			return true
		}
	}
	return i.treatment.Replace
}

// isEmpty reports whether the field is absent, null, "" or an empty map or list.
func isEmpty(object any, path fields.Path) bool {
	value, _ := fields.Get(object, path)
	return value == nil || value == "" || fields.Equal(value, map[string]any{}) || fields.Equal(value, []any{})
}
