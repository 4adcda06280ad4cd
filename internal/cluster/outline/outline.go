// Package outline reduces a live object to what decides a deletion and its harm. An outline has none of the
// object's content, so a snapshot may keep it, and every cluster mode answers from the same facts.
package outline

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Outline is one object.
type Outline struct {
	// Object has its identity, its owners and finalizers, and the few fields that were asked for.
	Object *unstructured.Unstructured `json:"object"`
	// Needs are the objects that it cannot do without.
	Needs []kube.Key `json:"needs,omitempty"`
	// Members are the outlines of what a release's record lists.
	Members []*unstructured.Unstructured `json:"members,omitempty"`
}

// Key is the object's.
func (o Outline) Key() kube.Key { return kube.KeyOf(o.Object) }

// Text reads a field that was kept, or gives the empty string.
func (o Outline) Text(names ...string) string {
	text, _ := fields.At(o.Object, fields.Named(names...)).(string)
	return text
}

// Answer is what a cluster says of an object, or of a collection if the key has no name.
type Answer struct {
	Of       kube.Key  `json:"of"`
	Outlines []Outline `json:"outlines,omitempty"`
	// Stored has a Cause if there may be more than the Outlines.
	message.Stored
}

// Failed adds the reason, if any, why the answer may not be whole.
func (a Answer) Failed(problem *message.Problem) Answer {
	if problem != nil {
		a.Stored = message.Store(problem)
	}
	return a
}

// One is the only outline of an answer about an object. Its Object is nil if there is none.
func (a Answer) One() Outline { return seq.First(a.Outlines, func(Outline) bool { return true }) }

// IsAbsent reports whether there is known to be nothing.
func (a Answer) IsAbsent() bool { return len(a.Outlines) == 0 && a.Cause == "" }

// Reader is a cluster, or a copy of one.
type Reader interface {
	Outline(ctx context.Context, key kube.Key) Answer
	// Capabilities is nil if the cluster did not answer.
	Capabilities() *kube.Catalog
}

// Release is the kind under which a Reader gives a Helm release, by the namespace of its record.
var Release = schema.GroupKind{Group: "ssa-preflight.invalid", Kind: "Release"}

// storage are the fields that say what is stored, and whether that outlasts the object.
var storage = map[schema.GroupKind][]string{
	kube.Claim:        {"spec.volumeName", "spec.storageClassName", "spec.resources.requests.storage"},
	kube.Volume:       {"spec.persistentVolumeReclaimPolicy", "spec.capacity.storage"},
	kube.StorageClass: {"reclaimPolicy"},
	kube.StatefulSet: {
		"spec.persistentVolumeClaimRetentionPolicy", "spec.volumeClaimTemplates", "spec.replicas", "spec.ordinals",
	},
}

// Dotted reads paths such as "spec.prune".
func Dotted(paths ...string) []fields.Path {
	return seq.Map(paths, func(path string) fields.Path { return fields.Named(strings.Split(path, ".")...) })
}

// Of outlines an object, and keeps the given fields of maps too.
func Of(object *unstructured.Unstructured, kept ...fields.Path) Outline {
	key := kube.KeyOf(object)
	reduced := key.Stub(object.GroupVersionKind().Version)
	metadata := Dotted("metadata.ownerReferences", "metadata.finalizers", "metadata.deletionTimestamp")
	for _, path := range slices.Concat(kept, metadata, Dotted(storage[key.GroupKind]...)) {
		if value := fields.At(object, path); value != nil {
			names := seq.Map(path, func(step fieldpath.PathElement) string { return *step.FieldName })
			_ = unstructured.SetNestedField(reduced.Object, value, names...) // its parents are maps, as in the object
		}
	}
	outline := Outline{Object: reduced}
	if !hasFinished(object) {
		outline.Needs = NeedsOf(object, key.Namespace)
	}
	return outline
}

func hasFinished(object *unstructured.Unstructured) bool {
	status := object.Object["status"]
	switch object.GetKind() {
	case "Pod":
		return slices.Contains([]string{"Succeeded", "Failed"}, fields.Or(status, "", "phase"))
	case "Job":
		return slices.ContainsFunc(fields.Or[[]any](status, nil, "conditions"), func(condition any) bool {
			isFinal := slices.Contains([]string{"Complete", "Failed"}, fields.Or(condition, "", "type"))
			return isFinal && fields.Or(condition, "", "status") == "True"
		})
	}
	return false
}

// Owners are the object's ownerReferences. The garbage collector deletes the object once all of them are gone.
func (o Outline) Owners() []kube.Key {
	return seq.Map(o.Object.GetOwnerReferences(), func(owner metav1.OwnerReference) kube.Key {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		return kube.Key{GroupKind: kind, Namespace: o.Object.GetNamespace(), Name: owner.Name}
	})
}

// IsTransient is true of the kinds that only record what goes on, so that nothing is lost with one.
func IsTransient(kind schema.GroupKind) bool {
	transient := []string{"Event", "Lease", "Endpoints", "EndpointSlice", "ControllerRevision"}
	return !kube.MayBeCustom(kind.Group) && slices.Contains(transient, kind.Kind)
}

// inEveryNamespace are what Kubernetes and the common platforms put there by themselves.
var inEveryNamespace = []string{
	"ServiceAccount default",
	"ConfigMap kube-root-ca.crt",
	"ConfigMap istio-ca-root-cert",
	"ConfigMap openshift-service-ca.crt",
}

// OwnRoles starts the names of the roles that let us read a namespace, and of their bindings.
const OwnRoles = "ssa-preflight-"

// IsByproduct is true of what is only there for the sake of another object, so that nothing is lost with it.
func IsByproduct(object *unstructured.Unstructured) bool {
	if object.GroupVersionKind().Group == rbacv1.GroupName {
		return strings.HasPrefix(object.GetName(), OwnRoles) && object.GetNamespace() != ""
	}
	isRun := slices.Contains([]string{"Pod", "ReplicaSet", "Job"}, object.GetKind())
	isControlled := isRun && metav1.GetControllerOfNoCopy(object) != nil
	isToken := object.Object["type"] == "kubernetes.io/service-account-token"
	return isControlled || isToken || slices.Contains(inEveryNamespace, object.GetKind()+" "+object.GetName())
}
