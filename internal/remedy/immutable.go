package remedy

import (
	"cmp"
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// frozenFields names the fields that cannot change. Where the server refuses the whole spec, those are the parts
// that differ in a new object, and that the server does not name as free.
func (a *advisor) frozenFields(ctx context.Context) (frozen []string) {
	asNew := sync.OnceValue(func() *unstructured.Unstructured { return a.probe.AsNew(ctx, a.Change) })
	for _, cause := range kube.CausesOf(a.Refusal) {
		if !kube.Immutable.MatchString(cause.Message) {
			continue
		}
		if cause.Field != "spec" || asNew() == nil {
			field, _, _ := strings.Cut(cause.Field, "[")
			frozen = append(frozen, field)
			continue
		}
		for name := range fields.Or[map[string]any](a.Sent, nil, "spec") {
			if !a.SameIn(asNew(), fields.Named("spec", name)) && !strings.Contains(cause.Message, "'"+name+"'") {
				frozen = append(frozen, "spec."+name)
			}
		}
	}
	return seq.Set(frozen)
}

// interruptions say what deleting an object of each kind does until it is deployed again.
var interruptions = map[string]message.Code{
	"StatefulSet": message.ReplacesPods, "Job": message.StopsJob, "Service": message.DropsTraffic,
	"Deployment": message.StopsPods, "DaemonSet": message.StopsPods,
	"ReplicaSet": message.StopsPods, "Pod": message.StopsPods,
	"RoleBinding": message.DropsAccess, "ClusterRoleBinding": message.DropsAccess,
	"ConfigMap": message.BlocksStarts, "Secret": message.BlocksStarts,
}

// replacement gives a command only where the manifest can bring back all that it deletes.
func (a *advisor) replacement(frozen []string) step {
	kind, evidence := a.Ref.GroupKind(), a.Evidence()
	evidence.Names, evidence.Other = frozen, string(a.probe.Original(a.Change).GetUID())
	interrupts, isSafe := cmp.Or(interruptions[kind.Kind], message.MissedByUsers), evidence.Other != ""
	claimPolicy := fields.Or(a.Before.Object, "", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	switch {
	case kube.HoldsData(kind):
		interrupts, isSafe = message.DestroysData, false
	case kube.MayBeCustom(kind.Group):
		interrupts, isSafe = message.MayTearDown, false
	case kind != kube.StatefulSet:
	case a.adoptsOldPods():
		interrupts, evidence.Snippet = message.OrphansPods, "--cascade=orphan"
	case claimPolicy == "Delete":
		interrupts, isSafe = message.TakesClaims, false
	}
	evidence.Because = message.Given(interrupts.Reason())
	switch {
	case !isSafe, a.StateIsBase && evidence.Snippet != "":
		return manual(message.KeepOrReplace.With(evidence))
	case a.StateIsBase: // only the real object's uid could keep the command from deleting its successor
		return manual(message.RecreateByHand.With(evidence))
	}
	return step{Remedy: message.Recreate.With(evidence), deletes: true}
}

// adoptsOldPods reports whether a StatefulSet's new selector matches the Pods that the live one has made.
// If it does not, an orphaned Pod keeps its name, and the new StatefulSet can never make its own.
func (a *advisor) adoptsOldPods() bool {
	var stated metav1.LabelSelector
	content := fields.Or[map[string]any](a.Sent, nil, "spec", "selector")
	decodeErr := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &stated)
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	podLabels, _, _ := unstructured.NestedStringMap(a.Before.Object, "spec", "template", "metadata", "labels")
	return decodeErr == nil && err == nil && selector.Matches(labels.Set(podLabels))
}
