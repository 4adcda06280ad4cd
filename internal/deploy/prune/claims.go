package prune

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxOwners bounds a chain of owners, which may be a cycle.
const maxOwners = 5

func deletesItsClaims(set outline.Outline) bool {
	return set.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

func shedsItsClaims(set outline.Outline) bool {
	return set.Key().GroupKind == kube.StatefulSet &&
		set.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete"
}

// ordinalOf is the number of the StatefulSet's Pod for which the claim was made.
func ordinalOf(claim, set outline.Outline) (ordinal int64, isOwn bool) {
	for _, template := range fields.Or[[]any](set.Object.Object, nil, "spec", "volumeClaimTemplates") {
		prefix := fields.Or(template, "", "metadata", "name") + "-" + set.Key().Name + "-"
		number, fits := strings.CutPrefix(claim.Key().Name, prefix)
		if ordinal, err := strconv.ParseInt(number, 10, 64); fits && err == nil {
			return ordinal, true
		}
	}
	return 0, false
}

// takesClaim reports whether the claim is garbage-collected with the deleted object:
// directly, or with a StatefulSet or a Namespace among the others.
func (r *run) takesClaim(ctx context.Context, each *deletion, claim outline.Outline, others []outline.Outline) bool {
	isMadeBy := func(set outline.Outline) bool {
		_, isOwn := ordinalOf(claim, set)
		return isOwn && deletesItsClaims(set)
	}
	if isMadeBy(each.live) || r.descends(ctx, each, claim, maxOwners) {
		return true
	}
	return slices.ContainsFunc(others, func(other outline.Outline) bool {
		holdsClaim := other.Key() == kube.NamespaceKey(claim.Key().Namespace) || isMadeBy(other)
		return holdsClaim && r.descends(ctx, each, other, maxOwners)
	})
}

// ownersOfData leaves out Pods, whose own claims are scratch space.
func ownersOfData(object outline.Outline) []kube.Key {
	return seq.Where(object.Owners(), func(owner kube.Key) bool { return owner.Kind != "Pod" || owner.Group != "" })
}

// descends follows owners only within the deleted object's namespace, where the role can read them.
func (r *run) descends(ctx context.Context, each *deletion, object outline.Outline, steps int) bool {
	return slices.ContainsFunc(ownersOfData(object), func(owner kube.Key) bool {
		if owner.GroupKind == each.GroupKind && owner.Name == each.Name {
			return true
		} else if each.Namespace == "" || each.GroupKind == kube.StatefulSet || steps == 0 {
			return false
		}
		above := r.Cluster(each.cluster).Outline(ctx, owner)
		if above.Cause != "" {
			each.doubt(message.StorageUnread, above)
		}
		return above.One().Object != nil && r.descends(ctx, each, above.One(), steps-1)
	})
}

// ordinals are the numbers of a StatefulSet's Pods, from first up to end. What it does not state is as in the other.
func ordinals(set, other outline.Outline) (first, end int64) {
	otherFirst := fields.Or[int64](other.Object.Object, 0, "spec", "ordinals", "start")
	otherReplicas := fields.Or[int64](other.Object.Object, 1, "spec", "replicas")
	first = fields.Or(set.Object.Object, otherFirst, "spec", "ordinals", "start")
	replicas := fields.Or(set.Object.Object, otherReplicas, "spec", "replicas")
	return first, first + replicas
}

// scaledAway warns of data loss on the StatefulSets that delete the claims of the Pods which they lose.
// It returns them as deletions, so that the reads that failed for them are reported.
func (r *run) scaledAway(ctx context.Context, departures []*departure) (scaled []*deletion) {
	isRedeployed := func(d *departure) bool {
		return d.member != nil && d.Ending == deployer.Continues && !d.member.Drift
	}
	for _, d := range seq.Where(departures, isRedeployed) {
		for _, object := range d.member.Found.Objects {
			key := object.Key()
			manifest := d.member.has[key].Manifest
			if manifest != nil && object.InCluster && shedsItsClaims(outline.Outline{Object: manifest}) {
				each := &deletion{place: place{d.spec.Cluster, key}, from: d, comesBack: true}
				r.warnOfScaling(ctx, each, outline.Outline{Object: manifest})
				r.warnOfStaying(each, each.hazards)
				scaled = append(scaled, each)
			}
		}
	}
	return scaled
}

func (r *run) warnOfScaling(ctx context.Context, each *deletion, next outline.Outline) {
	each.live = r.Cluster(each.cluster).Outline(ctx, each.Key).One()
	if each.live.Object == nil {
		return
	}
	oldFirst, oldEnd := ordinals(each.live, each.live)
	first, end := ordinals(next, each.live)
	if first <= oldFirst && end >= oldEnd {
		return
	}
	if before := each.from.had[each.Key].Manifest; before != nil && shedsItsClaims(outline.Outline{Object: before}) {
		baseFirst, baseEnd := ordinals(outline.Outline{Object: before}, each.live)
		each.existing = baseFirst >= first && baseEnd <= end && !each.from.spec.TakesFlagValues
	}
	claims, unread := r.list(ctx, each.cluster, []kube.Key{{GroupKind: kube.Claim, Namespace: each.Namespace}})
	each.doubt(message.StorageUnread, unread...)
	lost := seq.Set(seq.Pick(claims, func(claim outline.Outline) (string, bool) {
		ordinal, isOwn := ordinalOf(claim, each.live)
		goes := isOwn && ordinal >= oldFirst && ordinal < oldEnd && (ordinal < first || ordinal >= end)
		return claim.Key().String(), goes && !r.volumeOf(ctx, each, claim).isRetained
	}))
	if len(lost)+len(unread) > 0 {
		reason := message.LosesReplicas.With(message.Evidence{Names: lost})
		each.warn(api.HazardDataLoss, reason, message.Remedy{Action: message.RetainWhenScaled})
	}
}
