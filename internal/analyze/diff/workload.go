package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// WorkloadKinds replace their Pods when their template changes.
var WorkloadKinds = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"}, kube.StatefulSet, {Group: "apps", Kind: "DaemonSet"},
	{Group: "argoproj.io", Kind: "Rollout"},
}

// keepers run Pods from a template too, and never replace one for a change of it.
var keepers = []schema.GroupKind{{Group: "apps", Kind: "ReplicaSet"}, {Kind: "ReplicationController"}}

var template = fields.Named("spec", "template")

// Workload is as much of an object with running Pods as decides whether they restart.
type Workload struct {
	kube.Key
	// holdsBack is why a new template replaces no Pod, or empty.
	holdsBack message.Code
	isIdle    bool
	uses      []use
	reloader  reloader
}

// use is a container's use of a ConfigMap or a Secret.
type use struct {
	kind, name string
	// keys are those that it takes, or nil for all.
	keys []string
	// isRefreshed is set for a file that the kubelet keeps up to date. All else is read when the container starts.
	isRefreshed bool
}

// WorkloadOf is nil for any other kind. The key is the object's address.
func WorkloadOf(key kube.Key, object *unstructured.Unstructured) *Workload {
	isKeeper := slices.Contains(keepers, key.GroupKind)
	if !isKeeper && !slices.Contains(WorkloadKinds, key.GroupKind) {
		return nil
	}
	spec := object.Object["spec"]
	replicas := fields.Or[int64](spec, 1, "replicas")
	w := &Workload{Key: key, isIdle: replicas == 0, uses: usesOf(podSpecOf(object)), reloader: reloaderOf(object)}
	switch {
	case isKeeper:
		w.holdsBack = message.OnlyNewPods
	case fields.Or(spec, false, "paused"):
		w.holdsBack = message.RolloutPaused
	case fields.Or(spec, "", "updateStrategy", "type") == "OnDelete":
		w.holdsBack = message.WaitsForDelete
	case fields.Or[int64](spec, 0, "updateStrategy", "rollingUpdate", "partition") >= replicas:
		w.holdsBack = message.WaitsForDelete
	}
	return w
}

func usesOf(pod any) (uses []use) {
	for _, container := range containersOf(pod) {
		for _, source := range fields.Or[[]any](container, nil, "envFrom") {
			uses = append(uses,
				use{kind: kube.ConfigMap.Kind, name: fields.Or(source, "", "configMapRef", "name")},
				use{kind: kube.Secret.Kind, name: fields.Or(source, "", "secretRef", "name")})
		}
		for _, variable := range fields.Or[[]any](container, nil, "env") {
			byKey := func(kind schema.GroupKind, field string) use {
				ref := fields.Or[any](variable, nil, "valueFrom", field)
				return use{kind: kind.Kind, name: fields.Or(ref, "", "name"), keys: []string{fields.Or(ref, "", "key")}}
			}
			uses = append(uses, byKey(kube.ConfigMap, "configMapKeyRef"), byKey(kube.Secret, "secretKeyRef"))
		}
		for _, mount := range fields.Or[[]any](container, nil, "volumeMounts") {
			uses = append(uses, usesOfMount(pod, mount)...)
		}
	}
	return slices.Clone(seq.Where(uses, func(each use) bool { return each.name != "" }))
}

func usesOfMount(pod, mount any) (uses []use) {
	volume := seq.First(fields.Or[[]any](pod, nil, "volumes"), func(volume any) bool {
		return fields.Or(volume, "", "name") == fields.Or(mount, "", "name")
	})
	// The kubelet never updates a file that is mounted by its subPath.
	subPath := fields.Or(mount, "", "subPath")
	isRefreshed := subPath == "" && fields.Or(mount, "", "subPathExpr") == ""
	for _, source := range append([]any{volume}, fields.Or[[]any](volume, nil, "projected", "sources")...) {
		for field, kind := range map[string]string{"configMap": kube.ConfigMap.Kind, "secret": kube.Secret.Kind} {
			ref := fields.Or[any](source, nil, field)
			keys := seq.Pick(fields.Or[[]any](ref, nil, "items"), func(item any) (string, bool) {
				return fields.Or(item, "", "key"), true
			})
			if keys == nil && subPath != "" {
				keys = []string{subPath}
			}
			uses = append(uses, use{kind, fields.Or(ref, fields.Or(ref, "", "name"), "secretName"), keys, isRefreshed})
		}
	}
	return uses
}
