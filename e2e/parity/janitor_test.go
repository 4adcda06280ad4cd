package parity

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// janitor does the little of a controller manager's work that a deployer waits for: it ends Helm's hooks, and lets
// deleted Namespaces and PersistentVolumeClaims go. It also keeps each hook as it was created, since many are deleted.
type janitor struct {
	client dynamic.Interface
	stop   func()

	mutex sync.Mutex
	hooks map[string]state
}

const (
	janitorManager = "parity-janitor"
	helmHook       = "helm.sh/hook"
	argoHook       = "argocd.argoproj.io/hook"
)

// watched has the kinds that the janitor works on, and those that a case may use for a hook that is deleted.
var watched = []schema.GroupVersionResource{
	{Version: "v1", Resource: "namespaces"},
	{Version: "v1", Resource: "persistentvolumeclaims"},
	{Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "serviceaccounts"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
}

// endings are the status of a hook that has succeeded, by kind.
var endings = map[string]string{
	"Pod": `{"status": {"phase": "Succeeded"}}`,
	"Job": `{"status": {"succeeded": 1, "startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T00:00:00Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`,
}

func isHook(object *unstructured.Unstructured) bool {
	annotations := object.GetAnnotations()
	return annotations[helmHook] != "" || annotations[argoHook] != ""
}

// isEndedByJanitor is false of Argo CD's hooks, which its settings declare healthy.
func isEndedByJanitor(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[helmHook] != "" && endings[object.GetKind()] != "" && !isArgoCDs(object)
}

func isArgoCDs(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()["argocd.argoproj.io/tracking-id"] != ""
}

func startJanitor(ctx context.Context, config *rest.Config) (*janitor, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	informers := dynamicinformer.NewDynamicSharedInformerFactory(client, 0)
	j := &janitor{client: client, hooks: map[string]state{}}
	j.stop = func() {
		cancel()
		informers.Shutdown()
	}
	for _, resource := range watched {
		_, err := informers.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { j.created(ctx, resource, object.(*unstructured.Unstructured)) },
			UpdateFunc: func(_, object any) { j.updated(ctx, resource, object.(*unstructured.Unstructured)) },
		})
		if err != nil {
			cancel()
			return nil, err
		}
	}
	informers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	return j, nil
}

func (j *janitor) created(ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured) {
	if isHook(object) {
		j.mutex.Lock()
		addTo(j.hooks, object)
		j.mutex.Unlock()
	}
	if isEndedByJanitor(object) {
		j.patch(ctx, kind, object, endings[object.GetKind()], "status")
	}
}

func (j *janitor) updated(ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured) {
	if object.GetDeletionTimestamp() == nil {
		return
	}
	if slices.Contains(object.GetFinalizers(), "kubernetes.io/pvc-protection") {
		j.patch(ctx, kind, object, `{"metadata": {"finalizers": null}}`)
	}
	if object.GetKind() == "Namespace" {
		finalized := object.DeepCopy()
		unstructured.RemoveNestedField(finalized.Object, "spec", "finalizers")
		// A conflict means that another update follows, which brings it here again.
		_, _ = j.client.Resource(kind).Update(ctx, finalized, metav1.UpdateOptions{}, "finalize")
	}
}

func (j *janitor) patch(
	ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured,
	body string, subresource ...string,
) {
	resource := j.client.Resource(kind).Namespace(object.GetNamespace())
	options := metav1.PatchOptions{FieldManager: janitorManager}
	_, err := resource.Patch(ctx, object.GetName(), types.MergePatchType, []byte(body), options, subresource...)
	if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		// The deploy that waits for this write times out, and fails its own case.
		fmt.Printf("the janitor cannot patch %s: %v\n", idOfObject(object), err)
	}
}

func (j *janitor) forgetHooks() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	clear(j.hooks)
}

// hooksOf gives the hooks that were created in a trial since forgetHooks.
func (j *janitor) hooksOf(namespace string) state {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return maps.Clone(j.hooks[namespace])
}
