package record

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file asks the user's own cluster, which takes only dry runs of creates and patches.

// maxReads bounds how often an object is read because it changed during its dry runs.
const maxReads = 4

// question identifies a request.
type question struct {
	ref     kube.Ref
	patch   types.PatchType
	manager string
	creates bool
	body    [sha256.Size]byte
}

func (r *Record) askCluster(ctx context.Context, q request, earlier bearers) outcome {
	isDeleted := slices.ContainsFunc(earlier.own, func(e *entry) bool { return e.after.Body == nil })
	q.write = asDryRun(q.write, isDeleted && q.live.Body == nil)

	body, isEncoded := q.write.Body.(json.RawMessage)
	asked := question{q.ref, q.write.Patch, q.write.Manager, isDeleted, sha256.Sum256(body)}
	if result, wasAsked := r.asked[asked]; wasAsked && isEncoded {
		return result
	}
	result := r.dryRun(ctx, q, len(earlier.own) == 0)
	// The server validates and admits an object before it looks for the name.
	if apierrors.IsAlreadyExists(result.Err) && (isDeleted || r.Before.Err != nil) {
		result.Err = nil
	}
	if r.asked == nil {
		r.asked = map[question]outcome{}
	}
	r.asked[asked] = result
	return result
}

// dryRun repeats the first write of an object until it has met the object as it was read.
func (r *Record) dryRun(ctx context.Context, q request, isFirst bool) outcome {
	live := r.journal.origin
	for reads := 1; ; reads++ {
		result := q.through(func(write kube.Write) kube.Answer { return live.DryRun(ctx, q.ref, write) })
		mayCompare := isFirst && q.forces && q.ref == r.Ref && result.Err == nil && r.Before.Err == nil
		if !mayCompare || result.Version() == r.Before.Version() {
			return result
		} else if reads == maxReads {
			r.KeptChanging = true
			return result
		}
		r.Before = live.Read(ctx, q.ref)
	}
}

// asDryRun gives the nearest write that the cluster can try: with the verb patch or create, and on the object that the
// cluster still has, even if the deployer has deleted it.
func asDryRun(write kube.Write, isDeleted bool) kube.Write {
	switch {
	case isDeleted && write.Patch == types.ApplyYAMLPatchType:
		write.Patch, write.Force = "", false
	case write.Replace:
		whole, _ := json.Marshal([]fields.Operation{{Op: "replace", Path: "", Value: &write.Body}}) // it is JSON
		write.Patch, write.Replace, write.Body = types.JSONPatchType, false, json.RawMessage(whole)
	}
	return write
}

// withMutations lays over the sandbox's answer to an apply what only the cluster's webhooks could have done to it.
// A value that the manifest does not state, and that the cluster has left as it was, follows the sandbox:
// an earlier write may have let it go.
func withMutations(q request, original, staged, opinion kube.Read) kube.Read {
	before, _ := original.Object(q.ref)
	result, _ := staged.Object(q.ref)
	mutated, _ := opinion.Object(q.ref)
	sent, _ := echo(q.ref, kube.Read{}, q.write).Object(q.ref)
	if result == nil || mutated == nil || sent == nil || q.write.Patch != types.ApplyYAMLPatchType {
		return staged
	}
	recorded := managedfields.Recorded(result, mutated)
	for _, path := range fields.Differences(kube.Content(result), kube.Content(mutated), recorded) {
		if item := fields.MissingItem(result.Object, path); item != nil {
			path = item
		}
		value := fields.At(mutated, path)
		isKept := !fields.Has(sent.Object, path) && fields.Equal(value, fields.At(before, path))
		switch {
		case value == nil || isKept:
		case fields.Has(result.Object, path):
			result.Object = fields.With(result.Object, fields.Position(result.Object, path), value)
		default:
			result.Object = fields.Graft(result.Object, path, value)
		}
	}
	body, err := json.Marshal(result.Object)
	return kube.Read{Body: body, Err: err}
}

// withTakeover is for a run with no sandbox, as in the Go API. The cluster has judged an apply without the patch by
// which the deployer first made other owners' fields its own. This removes those that the apply then lets go:
// https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/merge/update.go (prune)
func withTakeover(q request, opinion kube.Read) kube.Read {
	result, _ := opinion.Object(q.ref)
	if result == nil {
		return opinion
	}
	patched := ownersIn(q.ref, q.live)
	result.SetManagedFields(seq.Where(result.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		isOwn := entry.Manager == q.write.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
		return isOwn || slices.ContainsFunc(patched, func(left *managedfields.Entry) bool {
			return left.Manager == entry.Manager && left.Operation == string(entry.Operation)
		})
	}))
	left := managedfields.EntriesOf(result)
	dropped := seq.Where(fields.Paths(patched.Applied(q.write.Manager).Fields()), func(path fields.Path) bool {
		return !slices.ContainsFunc(left, func(entry *managedfields.Entry) bool { return entry.Touches(path) })
	})
	content, _ := fields.Without(result.Object, dropped)
	body, err := json.Marshal(content)
	return kube.Read{Body: body, Err: err}
}
