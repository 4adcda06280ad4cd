package argocd

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

var installationID = kube.Annotation("argocd.argoproj.io/installation-id")

// tracking is how Argo CD marks an Application's objects.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/resource_tracking.go
type tracking struct {
	Method       string `json:"method,omitempty"`
	Label        string `json:"label,omitempty"`
	Installation string `json:"installation,omitempty"`
	Instance     string `json:"instance,omitempty"`
}

func (t tracking) marks(object deployer.Object) map[kube.MetadataKey]string {
	marks, key := map[kube.MetadataKey]string{}, object.Key
	if key.GroupKind == kube.CRD || object.Source.Root == createdBySync {
		return marks
	}
	if t.Method != "label" {
		namespace := cmp.Or(key.Namespace, object.Unit.Namespace)
		marks[trackingID] = fmt.Sprintf("%s:%s/%s:%s/%s", t.Instance, key.Group, key.Kind, namespace, key.Name)
		if t.Installation != "" {
			marks[installationID] = t.Installation
		}
	}
	switch label := kube.Label(cmp.Or(t.Label, instanceLabel)); t.Method {
	case "label":
		marks[label] = t.Instance
	case "annotation+label":
		marks[label] = t.Instance
		if len(t.Instance) > maxLabel {
			marks[label] = strings.TrimRight(t.Instance[:maxLabel], "-_.")
		}
	}
	return marks
}

// rival names the other Application that a live object is marked as belonging to, if any.
func (t tracking) rival(live *unstructured.Unstructured) string {
	owner, _, _ := strings.Cut(trackingID.On(live), ":")
	if t.Method == "label" {
		owner = kube.Label(cmp.Or(t.Label, instanceLabel)).On(live)
	}
	if owner == t.Instance || (t.Installation != "" && installationID.On(live) != t.Installation) {
		return ""
	}
	return owner
}

const maxLabel = 63

// ApplicationOf names the Application that tracks an object, by whichever method.
// The key has no namespace for an Application in Argo CD's own namespace.
func ApplicationOf(live *unstructured.Unstructured) kube.Key {
	key := Application.Tracker(live)
	if key.GroupKind != applicationKind {
		instance, _, _ := strings.Cut(trackingID.On(live), ":")
		name := cmp.Or(instance, ownLabel.On(live), kube.Label(instanceLabel).On(live))
		key = kube.Key{GroupKind: applicationKind, Name: name}
	}
	return key
}

// SyncSettings keeps of an Application how it syncs, and drops its sources.
func SyncSettings(application *unstructured.Unstructured) *unstructured.Unstructured {
	kept := append(outline.Dotted("spec.ignoreDifferences", "spec.syncPolicy.syncOptions"), migrates.Path())
	return outline.Of(application, kept...).Object
}
