package argocd

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file puts the tasks of a sync in Argo CD's order:
// https://github.com/argoproj/argo-cd/blob/v3.5.1/gitops-engine/pkg/sync/sync_tasks.go

var (
	syncWave   = kube.Annotation("argocd.argoproj.io/sync-wave")
	hookWeight = kube.Annotation("helm.sh/hook-weight")
)

// kindOrder has the kinds that go first within a wave.
var kindOrder = []string{
	"Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodSecurityPolicy", "PodDisruptionBudget",
	"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
	"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service", "DaemonSet",
	"Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet", "Job",
	"CronJob", "IngressClass", "Ingress", "APIService",
}

// task is the write or the prune of one object in one phase.
type task struct {
	*deployer.Item
	step
	prunes bool
}

// step is the tasks that run together.
type step struct {
	phase phase
	wave  int
}

func waveOf(object *unstructured.Unstructured) int {
	if wave, err := strconv.Atoi(syncWave.On(object)); err == nil {
		return wave
	}
	weight, _ := strconv.Atoi(hookWeight.On(object)) // one that is no number counts as 0
	return weight
}

// stepsOf gives the tasks of each phase and wave, in their order.
func stepsOf(written, pruned []*deployer.Item, settings spec) [][]task {
	var tasks []task
	for _, item := range written {
		for _, of := range phasesOf(item.Manifest) {
			tasks = append(tasks, task{Item: item, step: step{of, waveOf(item.Manifest)}})
		}
	}
	tasks = append(tasks, pruneTasks(pruned, tasks, settings)...)

	rank := func(t task) int {
		return cmp.Or(slices.Index(kindOrder, t.Ref.Kind)+1, len(kindOrder)+1)
	}
	slices.SortStableFunc(tasks, func(a, b task) int {
		return cmp.Or(
			cmp.Compare(a.phase, b.phase), cmp.Compare(a.wave, b.wave),
			cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Ref.Name, b.Ref.Name),
		)
	})
	tasks = hoist(tasks, kube.Namespace, func(t task) string { return t.Ref.Namespace })
	tasks = hoist(tasks, kube.CRD, func(t task) string { return t.Ref.FullName() })
	return seq.Group(tasks, func(t task) step { return t.step })
}

// pruneTasks go through their waves in reverse, or with PruneLast after all the others of the phase.
func pruneTasks(pruned []*deployer.Item, others []task, settings spec) []task {
	waves := seq.Set(seq.Map(pruned, func(item *deployer.Item) int { return waveOf(item.Manifest) }))
	last := slices.Max(append(slices.Clone(waves), 0))
	for _, other := range others {
		if other.phase == mainSync {
			last = max(last, other.wave)
		}
	}
	return seq.Map(pruned, func(item *deployer.Item) task {
		wave := waves[len(waves)-1-slices.Index(waves, waveOf(item.Manifest))]
		if settings.has("PruneLast=true") || syncOptions.Lists(item.Manifest, "PruneLast=true") {
			wave = last + 1
		}
		return task{Item: item, step: step{mainSync, wave}, prunes: true}
	})
}

// hoist moves each Namespace or CRD just before the first task that needs it, whatever its own phase and wave.
// needs gives the name of the one that a task needs.
func hoist(tasks []task, kind schema.GroupKind, needs func(task) string) []task {
	for index := range tasks {
		foundation := tasks[index]
		if foundation.prunes || foundation.Ref.GroupKind() != kind {
			continue
		}
		needsIt := func(t task) bool { return !t.prunes && needs(t) == foundation.Ref.Name }
		if first := slices.IndexFunc(tasks[:index], needsIt); first >= 0 {
			foundation.step = tasks[first].step
			tasks = slices.Insert(slices.Delete(tasks, index, index+1), first, foundation)
		}
	}
	return tasks
}
