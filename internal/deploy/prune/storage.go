package prune

import (
	"cmp"
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const retain = "Retain"

func (r *run) warnOfDataLoss(ctx context.Context, each *deletion) {
	if !each.isAtRisk() {
		return
	}
	evidence := message.Evidence{Kind: each.Kind, Might: each.Fate != api.FateDeleted}
	var loss message.Code
	remedies := []message.Remedy{each.Remedy}
	switch each.GroupKind {
	case kube.Claim:
		volume := r.volumeOf(ctx, each, each.live)
		evidence.Name, evidence.Unseen = volume.name, volume.isUnread
		evidence.Other = each.live.Text("spec", "resources", "requests", "storage")
		each.isRetained = volume.isRetained
		if !each.isRetained {
			loss, remedies = message.LosesClaim, append(remedies, volume.remedy())
		}
	case kube.Volume:
		evidence.Other, evidence.Unseen = each.live.Text("spec", "capacity", "storage"), !each.candidate.Seen
		policy := each.live.Text("spec", "persistentVolumeReclaimPolicy")
		each.isRetained = policy == retain
		if !each.isRetained {
			loss, remedies = message.LosesVolume, append(remedies, volume{name: each.Name}.remedy())
		}
	default:
		lost, mayBeMore := r.contents(ctx, each)
		evidence.Names, evidence.Count = lost, len(lost)
		if len(lost) > 0 || mayBeMore {
			loss = message.LosesContents
		}
	}
	if loss != "" {
		each.warn(api.HazardDataLoss, loss.With(evidence), remedies...)
	}
}

// volume is what stands behind a claim.
type volume struct {
	name                 string
	isRetained, isUnread bool
}

func (v volume) remedy() message.Remedy {
	if v.name == "" {
		return message.Remedy{}
	}
	return message.RetainVolume.With(message.Evidence{Resource: "persistentvolumes", Name: v.name})
}

// behind is the object whose reclaim policy counts for a claim: its volume, or its StorageClass until it has a volume.
// It is the zero key if the claim names neither.
func behind(claim outline.Outline) kube.Key {
	if name := claim.Text("spec", "volumeName"); name != "" {
		return kube.Key{GroupKind: kube.Volume, Name: name}
	} else if name := claim.Text("spec", "storageClassName"); name != "" {
		return kube.Key{GroupKind: kube.StorageClass, Name: name}
	}
	return kube.Key{}
}

func (r *run) volumeOf(ctx context.Context, each *deletion, claim outline.Outline) volume {
	isUnseen := claim.Object == each.live.Object && !each.candidate.Seen
	// The real cluster has volumes and classes that no base shows.
	hasOnlyBase := r.hasOnlyBase(each.cluster)
	found := volume{name: claim.Text("spec", "volumeName"), isUnread: isUnseen || hasOnlyBase}
	if key := behind(claim); key.Name != "" && (found.name != "" || !isUnseen) {
		answer := r.Cluster(each.cluster).Outline(ctx, key)
		policy := cmp.Or(answer.One().Text("spec", "persistentVolumeReclaimPolicy"), answer.One().Text("reclaimPolicy"))
		found.isRetained = policy == retain
		found.isUnread = answer.Cause != "" || (hasOnlyBase && answer.IsAbsent())
		if answer.Cause != "" {
			each.doubt(message.StorageUnread, answer)
		}
		// A deploy applies before it prunes, so a reclaim policy that the change sets is the one that counts.
		stopsRetaining := func(next holding) bool {
			return fields.Or(next.Manifest.Object, retain, "spec", "persistentVolumeReclaimPolicy") != retain
		}
		if found.isRetained && slices.ContainsFunc(r.holdersBeside(each.from.spec, key), stopsRetaining) {
			found.isRetained = false
		}
	}
	return found
}

// containedBy are the collections that may have objects which go with the given one.
func containedBy(catalog *kube.Catalog, key kube.Key) []kube.Key {
	isStored := func(resource kube.Resource) bool {
		return !resource.Virtual && !outline.IsTransient(resource.GroupKind())
	}
	resources := seq.Unique(seq.Where(catalog.Resources, isStored), kube.Resource.GroupKind)
	switch {
	case key.GroupKind == kube.Namespace:
		return seq.Pick(resources, func(resource kube.Resource) (kube.Key, bool) {
			return resource.Ref(key.Name, "").Key(), resource.Namespaced
		})
	case key.GroupKind == kube.CRD:
		return seq.Pick(resources, func(resource kube.Resource) (kube.Key, bool) {
			return resource.Ref("", "").Key(), resource.FullName() == key.Name
		})
	case (key.GroupKind != kube.StatefulSet && !kube.MayBeCustom(key.Group)) || known.Keeper(key.GroupKind) != nil:
		return nil
	case key.Namespace == "":
		return []kube.Key{{GroupKind: kube.Claim}, {GroupKind: kube.Namespace}}
	}
	return []kube.Key{
		{GroupKind: kube.Claim, Namespace: key.Namespace},
		{GroupKind: kube.StatefulSet, Namespace: key.Namespace},
	}
}

// contents names what is lost with a Namespace, a CRD or the owner of claims, the claims first. What the change removes
// anyway is no loss, unless it is a claim. mayBeMore is set when that cannot be told for a Namespace or a CRD.
func (r *run) contents(ctx context.Context, each *deletion) (lost []string, mayBeMore bool) {
	found, unread := r.list(ctx, each.cluster, containedBy(r.catalog(each.cluster), each.Key))
	isFoundation := kube.IsFoundation(each.GroupKind)
	if each.GroupKind != kube.StatefulSet || deletesItsClaims(each.live) {
		each.doubt(message.StorageUnread, unread...)
	}
	var claims, others []kube.Key
	for _, object := range found {
		key := object.Key()
		leaves := r.leaving[place{each.cluster, key}]
		switch {
		case key.GroupKind == kube.Claim:
			isSaid := leaves != nil && leaves.isAtRisk()
			goes := isFoundation || (!isSaid && r.takesClaim(ctx, each, object, found))
			if goes && !r.volumeOf(ctx, each, object).isRetained {
				claims = append(claims, key)
			}
		case !isFoundation || (leaves != nil && leaves.isAtRisk() && !leaves.wasSpared):
		case len(object.Owners()) == 0 || (each.GroupKind == kube.CRD && !r.goesWithOwners(each.cluster, object)):
			others = append(others, key)
		}
	}
	// A role that may not list Secrets is the usual one, and must not make a loss of every Namespace.
	mayBeMore = slices.ContainsFunc(unread, func(answer outline.Answer) bool {
		return answer.Of.GroupKind != kube.Secret
	})
	if each.GroupKind == kube.CRD && len(containedBy(r.catalog(each.cluster), each.Key)) == 0 {
		mayBeMore = !each.candidate.Seen
	}
	return slices.Concat(r.titles(each, claims), r.titles(each, others)), isFoundation && mayBeMore
}

func (r *run) isDeleted(cluster string, key kube.Key) bool {
	leaves := r.leaving[place{cluster, key}]
	return leaves != nil && leaves.Fate == api.FateDeleted
}

func (r *run) goesWithOwners(cluster string, object outline.Outline) bool {
	owners := object.Owners()
	stays := func(owner kube.Key) bool { return !r.isDeleted(cluster, owner) }
	return len(owners) > 0 && !slices.ContainsFunc(owners, stays)
}
