package kube

import (
	"net/netip"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// AdmissionGroup has the policies and the webhooks.
const AdmissionGroup = "admissionregistration.k8s.io"

// Kinds that get special treatment.
var (
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Service        = schema.GroupKind{Kind: "Service"}
	Claim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume         = schema.GroupKind{Kind: "PersistentVolume"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	StorageClass   = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	StatefulSet    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	HPA            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ScaledObject   = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}

	// What admission reads.
	Pod               = schema.GroupKind{Kind: "Pod"}
	Quota             = schema.GroupKind{Kind: "ResourceQuota"}
	LimitRange        = schema.GroupKind{Kind: "LimitRange"}
	PriorityClass     = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass      = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	Ingress           = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	IngressClass      = schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}
	ServiceRange      = schema.GroupKind{Group: "networking.k8s.io", Kind: "ServiceCIDR"}
	ValidatingPolicy  = schema.GroupKind{Group: AdmissionGroup, Kind: "ValidatingAdmissionPolicy"}
	ValidatingBinding = schema.GroupKind{Group: AdmissionGroup, Kind: "ValidatingAdmissionPolicyBinding"}
	MutatingPolicy    = schema.GroupKind{Group: AdmissionGroup, Kind: "MutatingAdmissionPolicy"}
	MutatingBinding   = schema.GroupKind{Group: AdmissionGroup, Kind: "MutatingAdmissionPolicyBinding"}
	ValidatingWebhook = schema.GroupKind{Group: AdmissionGroup, Kind: "ValidatingWebhookConfiguration"}
	MutatingWebhook   = schema.GroupKind{Group: AdmissionGroup, Kind: "MutatingWebhookConfiguration"}

	// What says who may do what.
	Role               = schema.GroupKind{Group: rbacv1.GroupName, Kind: "Role"}
	RoleBinding        = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	ClusterRole        = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}
	ClusterRoleBinding = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}
	RightsKinds        = []schema.GroupKind{Role, RoleBinding, ClusterRole, ClusterRoleBinding}

	// Autoscalers are the kinds that advice about replicas draws on.
	Autoscalers = []schema.GroupKind{HPA, ScaledObject}
)

// IsFoundation reports whether other objects depend on the kind's: it is a Namespace or a CRD.
func IsFoundation(kind schema.GroupKind) bool { return kind == Namespace || kind == CRD }

// IsConfig is true of a ConfigMap and a Secret, from which Pods take variables and files.
func IsConfig(kind schema.GroupKind) bool { return kind == ConfigMap || kind == Secret }

// HoldsData reports whether an object of the kind has more in it than its manifest can bring back.
func HoldsData(kind schema.GroupKind) bool {
	return kind == Claim || kind == Volume || IsFoundation(kind)
}

// NamespaceKey identifies a Namespace.
func NamespaceKey(name string) Key { return Key{GroupKind: Namespace, Name: name} }

// NewNamespace is the manifest of a bare Namespace.
func NewNamespace(name string) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": Namespace.Kind, "metadata": map[string]any{"name": name}}
}

// IsAdmissionPolicy reports whether the kind is one that admission policies themselves cannot restrict.
func IsAdmissionPolicy(resource Resource) bool {
	return resource.Group == AdmissionGroup && strings.Contains(resource.Kind, "AdmissionPolicy")
}

// MayBeCustom is false for the groups that are built into every API server.
func MayBeCustom(group string) bool {
	return strings.Contains(group, ".") && !scheme.Scheme.IsGroupRegistered(group) &&
		group != CRD.Group && group != APIService.Group
}

// The annotations in which client-side apply keeps the previous manifest, and a restart its time.
const (
	LastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	RestartedAt = "kubectl.kubernetes.io/restartedAt"
)

// Revision is the annotation in which the Deployment controller counts rollouts. It writes it again if it goes.
const Revision = "deployment.kubernetes.io/revision"

// LastAppliedPath is where an object has that annotation.
var LastAppliedPath = fields.Named("metadata", "annotations", LastApplied)

// IsAddressable reports whether the object's name and namespace can be parts of a path.
func IsAddressable(object *unstructured.Unstructured) bool {
	return len(content.IsPathSegmentName(object.GetName()))+len(content.IsPathSegmentName(object.GetNamespace())) == 0
}

// NodePortsOf lists the node ports that a Service states. Any other object has none.
func NodePortsOf(service *unstructured.Unstructured) []int64 {
	if service == nil || KeyOf(service).GroupKind != Service {
		return nil
	}
	nodePortOf := func(port any) int64 { return fields.Or[int64](port, 0, "nodePort") }
	ports := seq.Map(fields.Or[[]any](service.Object, nil, "spec", "ports"), nodePortOf)
	ports = append(ports, fields.Or[int64](service.Object, 0, "spec", "healthCheckNodePort"))
	return slices.DeleteFunc(ports, func(port int64) bool { return port == 0 })
}

// ClusterIPsOf lists the addresses that a Service states. Any other object has none.
func ClusterIPsOf(service *unstructured.Unstructured) []string {
	if service == nil || KeyOf(service).GroupKind != Service {
		return nil
	}
	stated, _, _ := unstructured.NestedStringSlice(service.Object, "spec", "clusterIPs") // the server reports a fault
	stated = append(stated, fields.Or(service.Object, "", "spec", "clusterIP"))
	return seq.Set(seq.Where(stated, func(text string) bool {
		_, err := netip.ParseAddr(text)
		return err == nil
	}))
}

// FamiliesOf gives the IP families without which a Service is refused. The object may be nil, or of another kind.
func FamiliesOf(service *unstructured.Unstructured) []string {
	if service == nil || KeyOf(service).GroupKind != Service {
		return nil
	}
	if fields.Or(service.Object, "", "spec", "ipFamilyPolicy") == "RequireDualStack" {
		return []string{"IPv4", "IPv6"}
	}
	stated, _, _ := unstructured.NestedStringSlice(service.Object, "spec", "ipFamilies") // the server reports a fault
	return stated
}
