package deploy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

var repeatedItem = regexp.MustCompile(`(\.\S+): duplicate entries for key (\[.*?])(?:$|\n)`)

// wayOut gives the fields behind a refusal, and its remedies. release is the object's handover, if it has one.
func wayOut(o *observation, release []remedy) ([]api.Blocker, []remedy) {
	switch {
	case o.status.Status != api.StatusRejected || o.refusal == nil:
	case len(o.blockers) > 0:
		return blockersOf(o), clearBlockers(o, release)
	case o.status.Cause == api.CauseImmutable && o.Live != nil && !o.cededAway:
		frozen := frozenFields(o)
		return seq.Map(frozen, func(field string) api.Blocker { return api.Blocker{Field: "." + field} }), []remedy{replacement(o, frozen)}
	case !o.redactor.secret && o.redactor.masked == nil:
		repeats := repeatedItem.FindAllStringSubmatch(kube.StatusOf(o.refusal).Message, -1)
		return seq.Map(repeats, func(match []string) api.Blocker { return api.Blocker{Field: match[1] + match[2]} }), seq.Map(repeats, func(match []string) remedy {
			return told(message.KeepOneItem.With(message.Evidence{Field: match[1][strings.LastIndex(match[1], ".")+1:], Other: match[2]}))
		})
	}
	return nil, nil
}

func clearBlockers(o *observation, release []remedy) []remedy {
	evidence := o.evidence()
	evidence.Names, evidence.Detail = fields.Labels(o.blockers), phrase.Codes(fields.Labels(o.blockers))
	if holder := restorer(o); holder != nil {
		evidence.Manager, evidence.Owner = holder.Manager, identify(o, holder.Owner).Description
		return []remedy{told(message.StopBlocker.With(evidence))}
	} else if len(release) > 0 {
		return release
	} else if patch := directPatch(o); patch != nil && !o.treatment.ServerSide {
		return []remedy{afterMergeIfReconciled(o, patching(message.ClearLive, evidence, patch))}
	}
	return []remedy{told(message.ClearByHand.With(evidence))}
}

// directPatch swaps the blockers for their counterparts, since neither half may be valid alone.
// It is nil if that would show a value that is withheld.
func directPatch(o *observation) []fields.Operation {
	original := o.original()
	patch := []fields.Operation{fields.Test("/metadata/resourceVersion", original.GetResourceVersion())}
	if generation := original.GetGeneration(); generation > 0 { // which a change of status leaves alone
		patch[0] = fields.Test("/metadata/generation", generation)
	}
	for _, position := range o.counterparts {
		blocker := seq.First(o.blockers, func(path fields.Path) bool { return fields.Position(o.body, path).Equals(position[:len(position)-1]) })
		parent := blocker[:len(blocker)-1]
		value, _ := fields.Get(o.body, position)
		if !o.redactor.mayShow(position, value) {
			return nil
		}
		patch = append(patch, fields.Add(fields.Pointer(original.Object, parent)+"/"+cmp.Or(fields.Escape(fields.Name(position, -1)), "-"), value))
	}
	lastFirst := func(a, b fields.Path) int {
		return fields.Position(original.Object, b).Compare(fields.Position(original.Object, a))
	}
	for _, blocker := range slices.SortedFunc(slices.Values(o.blockers), lastFirst) {
		patch = append(patch, fields.Remove(fields.Pointer(original.Object, blocker)))
	}
	return patch
}

// afterMergeIfReconciled moves a step that the old manifests would undo, or turn to harm, where the deployer applies them again by itself.
func afterMergeIfReconciled(o *observation, step remedy) remedy {
	step.Evidence.Other = wording.Text(message.RunLast, step.Evidence)
	if managedfields.Identify(managedfields.Owner{Manager: o.Unit.FieldManager}).Reconciles {
		step.When, step.Evidence.Other = api.WhenAtDeploy, wording.Text(message.RunAfterMerge, step.Evidence)
	}
	return step
}

// frozenFields narrows a refusal of the whole spec to the parts that differ in a new object, and that the server does not name as free.
func frozenFields(o *observation) []string {
	causes := seq.Where(kube.CausesOf(o.refusal), func(cause metav1.StatusCause) bool { return immutable.MatchString(cause.Message) })
	return seq.Set(seq.Flat(causes, func(cause metav1.StatusCause) []string {
		if cause.Field != "spec" || o.fresh == nil {
			return []string{strings.Split(cause.Field, "[")[0]}
		}
		spec, _ := o.body["spec"].(map[string]any)
		return seq.Pick(slices.Collect(maps.Keys(spec)), func(name string) (string, bool) {
			return "spec." + name, !o.keeps(o.fresh, fields.Named("spec", name)) && !strings.Contains(cause.Message, "'"+name+"'")
		})
	}))
}

var interruptions = map[string]message.Code{
	"StatefulSet": message.ReplacesPods, "Job": message.StopsJob, "Service": message.DropsTraffic,
	"Deployment": message.StopsPods, "DaemonSet": message.StopsPods, "ReplicaSet": message.StopsPods, "Pod": message.StopsPods,
	"RoleBinding": message.DropsAccess, "ClusterRoleBinding": message.DropsAccess, "ConfigMap": message.BlocksStarts, "Secret": message.BlocksStarts,
}

// replacement gives a command only where the manifest can bring back all that it deletes.
func replacement(o *observation, frozen []string) remedy {
	evidence := o.evidence()
	evidence.Names, evidence.Other = frozen, string(o.original().GetUID())
	interrupts := cmp.Or(interruptions[o.Key.Kind], message.MissedByUsers)
	isSafe := evidence.Other != ""
	switch {
	case kube.HoldsData(o.Key.GroupKind):
		interrupts, isSafe = message.DestroysData, false
	case kube.MayBeCustom(o.Key.Group):
		interrupts, isSafe = message.MayTearDown, false
	case o.Key.GroupKind != kube.StatefulSet:
	case adoptsOldPods(o):
		interrupts, evidence.Snippet = message.OrphansPods, "--cascade=orphan"
	case fields.Or(o.Live.Object, "", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
		interrupts, isSafe = message.TakesClaims, false
	}
	if evidence.Detail = wording.Say(interrupts.Reason()); !isSafe {
		return told(message.KeepOrReplace.With(evidence))
	}
	return remedy{Remedy: message.Recreate.With(evidence), deletes: true}
}

// adoptsOldPods reports whether a StatefulSet's new selector matches the Pods that the live one has made.
// If it does not, an orphaned Pod keeps its name, and the new StatefulSet can never make its own.
func adoptsOldPods(o *observation) bool {
	var stated metav1.LabelSelector
	content := fields.Or[map[string]any](o.body, nil, "spec", "selector")
	decodeErr := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &stated)
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	podLabels, _, _ := unstructured.NestedStringMap(o.Live.Object, "spec", "template", "metadata", "labels")
	return decodeErr == nil && err == nil && selector.Matches(labels.Set(podLabels))
}
