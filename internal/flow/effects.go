package flow

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze/diff"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// subject is what a change means for other objects, with the position of its object in the run.
type subject struct {
	diff.Subject
	task     *task
	position int
}

// withEffects adds what only all the units together show: the Pods that use an edited ConfigMap or Secret,
// and the marks of deletions. The run's objects are all the tasks', in order.
func (r *Run) withEffects(ctx context.Context, tasks []*task, found finding.Run) finding.Run {
	found.Objects = slices.Clone(found.Objects)
	found.Deletions = seq.Map(found.Deletions, func(deletion finding.Deletion) finding.Deletion {
		if found.Command == api.CommandCheck {
			deletion.Marks = diff.OfDeletion(deletion)
		}
		return deletion
	})

	var subjects []subject
	first := 0
	for _, t := range tasks {
		for index, each := range t.subjects {
			if each != (diff.Subject{}) {
				subjects = append(subjects, subject{each, t, first + t.positions[index]})
			}
		}
		first += len(t.found.Objects)
	}
	deleted := r.deletedByCluster(tasks, found)
	addRecreations(subjects, deleted, found)
	type scope struct{ cluster, namespace string }
	for _, neighbours := range seq.Group(subjects, func(each subject) scope {
		return scope{each.task.Spec.Cluster, found.Objects[each.position].Namespace}
	}) {
		r.addRestarts(ctx, tasks, neighbours, deleted[neighbours[0].task.Spec.Cluster], found)
	}
	return found
}

// deletedObjects are those that the deploy deletes from one cluster.
type deletedObjects map[kube.Key]finding.Deletion

// deletedByCluster goes by the clusters' aliases, since two environments often have objects of the same name.
func (r *Run) deletedByCluster(tasks []*task, found finding.Run) map[string]deletedObjects {
	aliases, deleted := map[string]string{}, map[string]deletedObjects{}
	for _, spec := range slices.Concat(r.Removed, seq.Map(tasks, func(t *task) model.Spec { return t.Spec })) {
		aliases[spec.Name] = spec.Cluster
	}
	for _, deletion := range found.Deletions {
		if deletion.Fate != api.FateDeleted {
			continue
		}
		alias := aliases[deletion.Target]
		if deleted[alias] == nil {
			deleted[alias] = deletedObjects{}
		}
		deleted[alias][deletion.Key()] = deletion
	}
	return deleted
}

// addRecreations adds the restarts that only the search for deletions knows of: those of a release that is installed
// again, and of a workload that one unit deletes while another deploys it. It writes to the run's objects.
func addRecreations(subjects []subject, deleted map[string]deletedObjects, found finding.Run) {
	isShared := func(hazard *finding.Finding) bool { return hazard.IsHazard(api.HazardShared) }
	for _, each := range seq.Where(subjects, func(each subject) bool { return each.Workload != nil }) {
		object := &found.Objects[each.position]
		isLostInMove := slices.ContainsFunc(deleted[each.task.Spec.Cluster][each.Workload.Key].Hazards, isShared)
		if object.Hazard(api.HazardRecreated) != nil || isLostInMove {
			object.Effects.Restarts = []finding.Restart{diff.Recreation(each.Workload.Key)}
			object.Effects.Rollout = true
		}
	}
}

// addRestarts says what the edits in one namespace do to the workloads there. It writes to the run's objects.
func (r *Run) addRestarts(
	ctx context.Context, tasks []*task, subjects []subject, deleted deletedObjects, found finding.Run,
) {
	edits := seq.Where(subjects, func(each subject) bool { return each.Edit != nil })
	if len(edits) == 0 {
		return
	}
	var workloads []*diff.Workload
	positions, rolling := map[kube.Key]int{}, map[kube.Key]bool{}
	for _, each := range seq.Where(subjects, func(each subject) bool { return each.Workload != nil }) {
		key := each.Workload.Key
		workloads, positions[key] = append(workloads, each.Workload), each.position
		rolling[key] = found.Objects[each.position].Effects.Rollout
	}
	live, inGit := r.otherWorkloads(ctx, tasks, edits[0].task.Spec.Cluster, edits[0].Edit.Namespace)
	workloads = seq.Unique(slices.Concat(workloads, live, inGit), func(w *diff.Workload) kube.Key { return w.Key })
	workloads = seq.Where(workloads, func(w *diff.Workload) bool { return deleted[w.Key].Fate != api.FateDeleted })
	stated := sets.New(seq.Map(inGit, func(w *diff.Workload) kube.Key { return w.Key })...)

	users := diff.UsersAmong(workloads)
	for _, edit := range edits {
		restarts := edit.Edit.Restarts(users, rolling)
		for index, restart := range restarts {
			if position, isChecked := positions[restart.Workload]; isChecked {
				found.Objects[position].Effects.Rollout = found.Objects[position].Effects.Rollout || restart.Restarts
			} else if edit.task.Made.HasSecretInput && !stated.Has(restart.Workload) {
				restarts[index].Workload.Name = redact.Mark // an earlier deploy may have made it from a Secret
			}
		}
		found.Objects[edit.position].Effects.Restarts = restarts
	}
}

// otherWorkloads gives those of a namespace that the cluster has, as far as it may be asked, and those in Git.
func (r *Run) otherWorkloads(
	ctx context.Context, tasks []*task, alias, namespace string,
) (live, inGit []*diff.Workload) {
	workloadOf := func(object *unstructured.Unstructured) (*diff.Workload, bool) {
		if object.GetNamespace() != namespace {
			return nil, false
		}
		w := diff.WorkloadOf(kube.KeyOf(object), object)
		return w, w != nil
	}
	for _, t := range seq.Where(tasks, func(t *task) bool { return t.Spec.Cluster == alias }) {
		inGit = append(inGit, seq.Pick(t.manifestsIn(namespace), workloadOf)...)
	}
	connection, _ := r.Clusters.ConnectionOf(ctx, alias) // its units were deployed through it
	lists := make([][]*diff.Workload, len(diff.WorkloadKinds))
	seq.Parallel(diff.WorkloadKinds, len(lists), func(index int, kind schema.GroupKind) {
		listed := connection.Look(model.Unrecorded(ctx), kind.WithVersion(""), namespace, "", "")
		lists[index] = seq.Pick(listed.Objects, workloadOf)
	})
	return slices.Concat(lists...), inGit
}

// manifestsIn indexes the unit's manifests on first use.
func (t *task) manifestsIn(namespace string) []*unstructured.Unstructured {
	if t.byNamespace == nil {
		t.byNamespace = map[string][]*unstructured.Unstructured{}
		for _, manifest := range t.manifests() {
			t.byNamespace[manifest.GetNamespace()] = append(t.byNamespace[manifest.GetNamespace()], manifest)
		}
	}
	return t.byNamespace[namespace]
}
