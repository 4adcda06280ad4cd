package parity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// cluster reads and writes the real API server. It uses client-go alone, so that it shares no fault with the product.
type cluster struct {
	server    *lab.Server
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	// markers counts the calls of awaitAdmission.
	markers int
}

func connect(server *lab.Server) (*cluster, error) {
	config := rest.CopyConfig(server.Config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds))
	return &cluster{server: server, client: client, discovery: kinds, mapper: mapper}, nil
}

// patience is long, since the tests of other packages may have the processor.
const patience = 3 * time.Minute

func await(ctx context.Context, what string, holds func() (bool, error)) error {
	condition := func(context.Context) (bool, error) { return holds() }
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, condition); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// resourceOf waits until the object's kind is served. The namespace is for an object that names none.
func (c *cluster) resourceOf(
	ctx context.Context, object *unstructured.Unstructured, namespace string,
) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	var mapping *meta.RESTMapping
	err := await(ctx, "the kind "+kind.Kind, func() (bool, error) {
		var err error
		if mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			c.mapper.Reset()
			mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		}
		return err == nil, nil
	})
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.client.Resource(mapping.Resource), nil
	}
	return c.client.Resource(mapping.Resource).Namespace(cmp.Or(object.GetNamespace(), namespace)), nil
}

// awaitKinds waits until the kinds that the CRDs among the manifests define are served.
func (c *cluster) awaitKinds(ctx context.Context, manifests documents) error {
	for _, each := range manifests {
		if kube.KeyOf(each.object).GroupKind != kube.CRD {
			continue
		}
		for _, resource := range kube.Defined(each.object) {
			stub := kube.Key{GroupKind: resource.GroupKind()}.Stub(resource.Version)
			if _, err := c.resourceOf(ctx, stub, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) apply(ctx context.Context, manager, namespace, text string) error {
	manifests, err := parseDocuments(text)
	if err != nil {
		return err
	}
	steps := seq.Map(manifests, func(d document) step { return step{manager, verbApply, d.object.Object} })
	if err := c.play(ctx, namespace, steps); err != nil {
		return err
	}
	return c.awaitKinds(ctx, manifests)
}

func (c *cluster) play(ctx context.Context, namespace string, steps []step) error {
	for _, each := range steps {
		object := &unstructured.Unstructured{Object: each.Object}
		resource, err := c.resourceOf(ctx, object, namespace)
		if err == nil {
			err = each.send(ctx, resource)
		}
		if err != nil {
			return fmt.Errorf("%s of %s by %s: %w", each.Verb, idOfObject(object), each.Manager, err)
		}
	}
	return nil
}

func (s step) send(ctx context.Context, resource dynamic.ResourceInterface) error {
	object := (&unstructured.Unstructured{Object: s.Object}).DeepCopy()
	patch := func(kind types.PatchType, body any, subresource ...string) error {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		options := metav1.PatchOptions{FieldManager: s.Manager}
		_, err = resource.Patch(ctx, object.GetName(), kind, encoded, options, subresource...)
		return err
	}
	var err error
	switch s.Verb {
	case verbApply:
		options := metav1.ApplyOptions{FieldManager: s.Manager, Force: true}
		_, err = resource.Apply(ctx, object.GetName(), object, options)
	case verbClientSide:
		applied, _ := object.MarshalJSON() // it came from YAML
		annotate(object.Object, kube.LastApplied, string(applied))
		fallthrough
	case verbCreate:
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: s.Manager})
	case verbPatch:
		err = patch(types.StrategicMergePatchType, s.Object)
		if apierrors.IsUnsupportedMediaType(err) {
			err = patch(types.MergePatchType, s.Object)
		}
	case verbScale:
		err = patch(types.MergePatchType, map[string]any{"spec": s.Object["spec"]}, "scale")
	case verbStatus:
		err = patch(types.MergePatchType, map[string]any{"status": s.Object["status"]}, "status")
	case verbDelete:
		err = remove(ctx, resource, object.GetName())
	default:
		err = errors.New("there is no such verb")
	}
	return err
}

// remove deletes an object, and waits until its finalizers are done.
func remove(ctx context.Context, resource dynamic.ResourceInterface, name string) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := resource.Delete(ctx, name, options); err != nil {
		return err
	}
	return await(ctx, "the end of "+name, func() (bool, error) {
		_, err := resource.Get(ctx, name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
}

func annotate(object map[string]any, key, value string) {
	overlay(object, map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}})
}

// awaitAdmission waits until the server enforces every rule that has been written. Policies take the longest, up to
// a second, and arrive in order. So it writes one more, and waits until that one refuses a ConfigMap.
func (c *cluster) awaitAdmission(ctx context.Context) error {
	c.markers++
	name := fmt.Sprint("marker-", c.markers)
	err := c.apply(ctx, "platform", "", fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s},
 spec: {validations: [{expression: "false"}], matchConstraints: {resourceRules: [
  {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [%[1]s]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
 spec: {policyName: %[1]s, validationActions: [Deny]}}
`, name))
	if err != nil {
		return err
	}
	probe := kube.Key{GroupKind: kube.ConfigMap, Namespace: "default", Name: name}.Stub("v1")
	resource, err := c.resourceOf(ctx, probe, "")
	if err != nil {
		return err
	}
	return await(ctx, "the admission policies", func() (bool, error) {
		_, err := resource.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsInvalid(err), nil
	})
}

// state is the objects of one trial.
type state map[objectID]*unstructured.Unstructured

// snapshot reads every object of every kind, by its trial's namespace. One that is being deleted counts as gone.
func (c *cluster) snapshot(ctx context.Context) (map[string]state, error) {
	var lists []*metav1.APIResourceList
	// Discovery fails for a moment while a CRD goes.
	err := await(ctx, "discovery", func() (bool, error) {
		var err error
		lists, err = c.discovery.ServerPreferredResources()
		return err == nil, nil
	})
	if err != nil {
		return nil, err
	}
	listable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, lists)
	resources, err := discovery.GroupVersionResources(listable)
	if err != nil {
		return nil, err
	}
	var wanted []schema.GroupVersionResource
	for resource := range resources {
		if resource.Resource != "events" {
			wanted = append(wanted, resource)
		}
	}

	states := map[string]state{}
	var failures []error
	var mutex sync.Mutex
	seq.Parallel(wanted, trialsAtOnce, func(_ int, resource schema.GroupVersionResource) {
		list, err := c.client.Resource(resource).List(ctx, metav1.ListOptions{})
		mutex.Lock()
		defer mutex.Unlock()
		if err != nil {
			if !apierrors.IsNotFound(err) {
				failures = append(failures, err)
			}
			return
		}
		for _, object := range list.Items {
			// The server keeps an APIService for each CRD's group, which no deployer writes.
			isServers := object.GetLabels()["kube-aggregator.kubernetes.io/automanaged"] != ""
			if object.GetDeletionTimestamp() == nil && !isServers {
				addTo(states, &object)
			}
		}
	})
	return states, errors.Join(failures...)
}

func addTo(states map[string]state, object *unstructured.Unstructured) {
	owner := ownerIn(object.GetNamespace(), object.GetName())
	if states[owner] == nil {
		states[owner] = state{}
	}
	states[owner][idOfObject(object)] = object
}

// isBookkeeping reports whether an object is a deployer's own: its declaration, its source or its release record.
func (id objectID) isBookkeeping() bool {
	kind, name, _ := strings.Cut(string(id), "/")
	if kind == "Secret" {
		return strings.HasPrefix(name, "sh.helm.release.v1.")
	}
	return slices.Contains([]string{"Kustomization", "HelmRelease", "GitRepository", "HelmChart", "Application"}, kind)
}
