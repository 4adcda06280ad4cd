package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// workload has no group, which an autoscaler's target may omit.
type workload struct{ kind, namespace, name string }

type autoscaler struct {
	description string
	// reachesZero is false for one that a count of 0 switches off.
	reachesZero bool
}

// autoscalers are the HorizontalPodAutoscalers and ScaledObjects of the cluster and the change.
type autoscalers struct {
	byWorkload map[workload]autoscaler
	// unread are the namespaces in which they could not be listed.
	unread []string
}

func listAutoscalers(
	ctx context.Context, server *apiserver.Server, refs []kube.Ref,
) (listed []*unstructured.Unstructured, unread []string) {
	collections := server.Catalog.AutoscalersOf(refs)
	lists := make([][]*unstructured.Unstructured, len(collections))
	unread = make([]string, len(collections))
	seq.Parallel(collections, server.Concurrency, func(index int, collection kube.Ref) {
		var err error
		if lists[index], err = server.List(ctx, collection, ""); err != nil {
			unread[index] = collection.Namespace
		}
	})
	return slices.Concat(lists...), slices.DeleteFunc(unread, func(namespace string) bool { return namespace == "" })
}

func findAutoscalers(ctx context.Context, server *apiserver.Server, b *batch) autoscalers {
	listed, unread := listAutoscalers(ctx, server, b.open())
	if server.Copy.UnreadAutoscalers != nil {
		unread = append(unread, server.Copy.UnreadAutoscalers(b.open())...)
	}
	all := map[kube.Key]*unstructured.Unstructured{}
	for _, object := range slices.Concat(listed, server.Copy.Autoscalers) {
		all[kube.KeyOf(object)] = object
	}
	for key, entries := range b.byKey {
		if slices.Contains(kube.Autoscalers, key.GroupKind) {
			all[kube.KeyIn(entries[0].Manifest, b.unit.Namespace)] = entries[0].Manifest // the change has the last word
		}
	}
	found := autoscalers{map[workload]autoscaler{}, seq.Set(unread)}
	byText := func(a, b kube.Key) int { return cmp.Compare(a.String(), b.String()) }
	// A ScaledObject sorts after the HPA that KEDA makes for it, and so is the one named.
	for _, key := range slices.SortedFunc(maps.Keys(all), byText) {
		spec := all[key].Object["spec"]
		kind := fields.Or(spec, "", "scaleTargetRef", "kind")
		name := fields.Or(spec, "", "scaleTargetRef", "name")
		least := fields.Or[int64](spec, 1, "minReplicas")
		most := fields.Or[int64](spec, 1, "maxReplicas")
		if key.GroupKind == kube.ScaledObject {
			kind = cmp.Or(kind, "Deployment")
			least = fields.Or[int64](spec, 0, "minReplicaCount")
			most = fields.Or[int64](spec, 100, "maxReplicaCount")
		}
		found.byWorkload[workload{kind, key.Namespace, name}] = autoscaler{
			description: fmt.Sprintf("%s (%d to %d replicas)", key, least, most),
			reachesZero: least == 0 || key.GroupKind == kube.ScaledObject,
		}
	}
	return found
}
