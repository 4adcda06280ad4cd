package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func gatherEvidence(o *observation, c *conflict) message.Evidence {
	evidence := evidenceOn(o, c)
	evidence.Delegate, evidence.Annotation = delegateOf(o, c.path)
	if o.Live == nil {
		return evidence
	}
	if reference := metav1.GetControllerOfNoCopy(o.Live); reference != nil {
		evidence.Controller = reference.Kind + " " + reference.Name
	}
	// A rival keeps the whole object in line with a source of its own.
	tracker, mark := known.Tracker(o.Live, o.Owners)
	if o.Live.GetLabels()["addonmanager.kubernetes.io/mode"] == "Reconcile" {
		evidence.Rival = message.AddOnManager.String()
	} else if mark != "" && !ownership.SameTool(o.Unit.FieldManager, ownership.Owner{Manager: tracker.Manager}) {
		evidence.Rival = fmt.Sprintf("%s (%s)", tracker.Title, mark)
	}
	return evidence
}

// injectors are the annotations that ask a controller to fill in an object's CA bundles.
var injectors = []struct{ annotation, controller string }{
	{"cert-manager.io/inject-ca-from", "cert-manager's CA injector"},
	{"cert-manager.io/inject-ca-from-secret", "cert-manager's CA injector"},
	{"cert-manager.io/inject-apiserver-ca", "cert-manager's CA injector"},
	{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA"},
}

// delegateOf finds the manifest's own word that a controller fills the field.
func delegateOf(o *observation, path fields.Path) (controller, annotation string) {
	if _, aggregated := o.body["aggregationRule"]; aggregated && fields.Name(path, 0) == "rules" {
		return "the ClusterRole aggregation controller", ""
	}
	if fields.Name(path, -1) == "caBundle" || fields.Name(path, -1) == "service-ca.crt" {
		for _, injector := range injectors {
			if value := o.Manifest.GetAnnotations()[injector.annotation]; value != "" && value != "false" {
				return injector.controller, injector.annotation
			}
		}
	}
	return "", ""
}

func isDelegated(o *observation, path fields.Path) bool {
	controller, _ := delegateOf(o, path)
	return controller != ""
}

// isBlank reports whether the manifest only holds the field's place.
func isBlank(o *observation, path fields.Path) bool {
	value, _ := fields.Get(o.body, path)
	// Where bytes are required, the usual stand-in is `Cg==`, an encoded line end.
	holdsBytes := fields.Name(path, -1) == "caBundle" || (o.redactor.secret && fields.Name(path, 0) == "data")
	if encoded, isText := value.(string); isText && holdsBytes {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && len(bytes.TrimSpace(decoded)) == 0
	}
	return isEmpty(o.body, path)
}

func isEmpty(object map[string]any, path fields.Path) bool {
	value, _ := fields.Get(object, path)
	return value == nil || value == "" || fields.Equal(value, map[string]any{}) || fields.Equal(value, []any{})
}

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

func listAutoscalers(ctx context.Context, server *kube.Server, refs []kube.Ref) (listed []*unstructured.Unstructured, unread []string) {
	collections := server.Catalog.AutoscalersOf(refs)
	lists, unread := make([][]*unstructured.Unstructured, len(collections)), make([]string, len(collections))
	seq.Parallel(collections, server.Concurrency, func(index int, collection kube.Ref) {
		var err error
		if lists[index], err = server.List(ctx, collection, ""); err != nil {
			unread[index] = collection.Namespace
		}
	})
	return slices.Concat(lists...), slices.DeleteFunc(unread, func(namespace string) bool { return namespace == "" })
}

func findAutoscalers(ctx context.Context, server *kube.Server, change *change) autoscalers {
	listed, unread := listAutoscalers(ctx, server, change.open())
	if change.copy.UnreadAutoscalers != nil {
		unread = append(unread, change.copy.UnreadAutoscalers(change.open())...)
	}
	all := map[kube.Key]*unstructured.Unstructured{}
	for _, object := range slices.Concat(listed, change.copy.Autoscalers) {
		all[kube.KeyOf(object)] = object
	}
	for key, entries := range change.byKey {
		if slices.Contains(kube.Autoscalers, key.GroupKind) {
			all[kube.KeyIn(entries[0].Manifest, change.unit.Namespace)] = entries[0].Manifest // the change has the last word
		}
	}
	found := autoscalers{map[workload]autoscaler{}, seq.Set(unread)}
	// A ScaledObject sorts after the HPA that KEDA makes for it, and so is the one named.
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b kube.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		spec := all[key].Object["spec"]
		kind, name := fields.Or(spec, "", "scaleTargetRef", "kind"), fields.Or(spec, "", "scaleTargetRef", "name")
		least, most := fields.Or[int64](spec, 1, "minReplicas"), fields.Or[int64](spec, 1, "maxReplicas")
		if key.GroupKind == kube.ScaledObject {
			kind, least, most = cmp.Or(kind, "Deployment"), fields.Or[int64](spec, 0, "minReplicaCount"), fields.Or[int64](spec, 100, "maxReplicaCount")
		}
		found.byWorkload[workload{kind, key.Namespace, name}] = autoscaler{fmt.Sprintf("%s (%d to %d replicas)", key, least, most), least == 0 || key.GroupKind == kube.ScaledObject}
	}
	return found
}
