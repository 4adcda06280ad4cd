package preflight

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/parallel"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// autoscalers are the HorizontalPodAutoscalers and ScaledObjects of the cluster and the change.
type autoscalers struct {
	// byWorkload describes the autoscaler of each workload. Its keys have no group, which a target may omit.
	byWorkload map[kube.Key]string
	unread     map[string]bool
}

func (c *checker) findAutoscalers(ctx context.Context, refs []kube.Ref) *autoscalers {
	found := &autoscalers{byWorkload: map[kube.Key]string{}, unread: map[string]bool{}}
	collections := c.catalog.AutoscalersOf(refs)
	lists, failures := make([][]*unstructured.Unstructured, len(collections)), make([]error, len(collections))
	parallel.Each(len(collections), c.client.Concurrency(), func(index int) {
		lists[index], failures[index] = c.client.List(ctx, collections[index], "")
	})
	for index, err := range failures {
		if err != nil && !apierrors.IsNotFound(err) {
			found.unread[collections[index].Namespace] = true
		}
	}
	if copied := c.options.Copy; copied != nil {
		lists = append(lists, copied.Autoscalers)
		for _, namespace := range copied.UnreadAutoscalers {
			found.unread[namespace] = true
		}
	}

	all := map[kube.Key]*unstructured.Unstructured{}
	for _, autoscaler := range slices.Concat(lists...) {
		all[kube.KeyOf(autoscaler)] = autoscaler
	}
	for key, entries := range c.change.entries {
		if slices.Contains(kube.Autoscalers, key.GroupKind) {
			key.Namespace = cmp.Or(key.Namespace, c.options.Namespace)
			all[key] = entries[0].Manifest // the change has the last word
		}
	}
	// A ScaledObject sorts after the HPA that KEDA makes for it, and so is the one named.
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b kube.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		workload, description := describeAutoscaler(key, all[key])
		found.byWorkload[workload] = description
	}
	return found
}

func describeAutoscaler(key kube.Key, autoscaler *unstructured.Unstructured) (workload kube.Key, description string) {
	spec := func(names ...string) any {
		return fields.At(autoscaler, fields.Named(append([]string{"spec"}, names...)...))
	}
	kind, _ := spec("scaleTargetRef", "kind").(string)
	name, _ := spec("scaleTargetRef", "name").(string)
	count := func(field string, fallback int64) int64 {
		if number, stated := spec(field).(int64); stated {
			return number
		}
		return fallback
	}
	least, most := count("minReplicas", 1), count("maxReplicas", 1)
	if key.GroupKind == kube.ScaledObject {
		kind, least, most = cmp.Or(kind, "Deployment"), count("minReplicaCount", 0), count("maxReplicaCount", 100)
	}
	return kube.Key{GroupKind: schema.GroupKind{Kind: kind}, Namespace: key.Namespace, Name: name},
		fmt.Sprintf("%s (%d to %d replicas)", key, least, most)
}

func (a *autoscalers) notes() []string {
	if len(a.unread) == 0 {
		return nil
	}
	var namespaces []string
	for _, namespace := range slices.Sorted(maps.Keys(a.unread)) {
		namespaces = append(namespaces, plain.Code(namespace))
	}
	return []string{fmt.Sprintf("The autoscalers in %s could not be listed, so advice on replicas there is weaker. Grant `list` on HorizontalPodAutoscalers and ScaledObjects.", plain.List(namespaces))}
}

// autoscaler describes what scales the object, or is empty.
func (i *inspection) autoscaler() string {
	if !i.ref.Scalable {
		return ""
	}
	key := i.ref.Key()
	key.Group = ""
	return i.autoscalers.byWorkload[key]
}

// injectors are the annotations that ask a controller to fill in an object's CA bundles.
var injectors = []struct{ annotation, controller string }{
	{"cert-manager.io/inject-ca-from", "cert-manager's CA injector"},
	{"cert-manager.io/inject-ca-from-secret", "cert-manager's CA injector"},
	{"cert-manager.io/inject-apiserver-ca", "cert-manager's CA injector"},
	{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA"},
}

// delegation finds the manifest's own word that a controller fills the field.
func (i *inspection) delegation(path fields.Path) (controller, sign string) {
	if _, aggregated := i.body["aggregationRule"]; aggregated && fields.Name(path, 0) == "rules" {
		return "the ClusterRole aggregation controller", "an `aggregationRule`"
	}
	if fields.Name(path, -1) == "caBundle" || fields.Name(path, -1) == "service-ca.crt" {
		for _, injector := range injectors {
			if value := i.Manifest.GetAnnotations()[injector.annotation]; value != "" && value != "false" {
				return injector.controller, "the annotation " + plain.Code(injector.annotation)
			}
		}
	}
	return "", ""
}

// isBlank reports whether the manifest only holds the field's place.
func (i *inspection) isBlank(path fields.Path) bool {
	value, _ := fields.Get(i.body, path)
	// Where bytes are required, the usual stand-in is `Cg==`, an encoded line end.
	if encoded, isText := value.(string); isText && (fields.Name(path, -1) == "caBundle" || (i.isSecret() && fields.Name(path, 0) == "data")) {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && len(bytes.TrimSpace(decoded)) == 0
	}
	return isEmpty(i.body, path)
}

// controllerOf returns the object's controlling owner, and whether the disputed manager put it there.
func (i *inspection) controllerOf(d *dispute) (description string, isOwner bool) {
	if i.live == nil {
		return "", false
	}
	reference := metav1.GetControllerOfNoCopy(i.live)
	if reference == nil {
		return "", false
	}
	return reference.Kind + " " + reference.Name, i.owners.Find(d.owner).Touches(fields.Named("metadata", "ownerReferences"))
}

// rivalDeployer describes another tool that keeps the whole object in line with a source of its own.
func (i *inspection) rivalDeployer() string {
	if i.live != nil && i.live.GetLabels()["addonmanager.kubernetes.io/mode"] == "Reconcile" {
		return "the platform's add-on manager"
	}
	tracker, mark := deployers.Tracker(i.live, i.owners)
	if tracker == nil || ownership.SameTool(i.run.FieldManager, ownership.Owner{Manager: tracker.Manager}) {
		return ""
	}
	return fmt.Sprintf("%s (%s)", tracker.Title, mark)
}
