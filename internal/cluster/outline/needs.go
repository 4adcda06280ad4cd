package outline

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const gatewayGroup = "gateway.networking.k8s.io"

var (
	role           = schema.GroupKind{Group: rbacv1.GroupName, Kind: "Role"}
	clusterRole    = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}
	roleBinding    = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	clusterBinding = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}
	ingress        = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	ingressClass   = schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}
	priority       = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	gateway        = schema.GroupKind{Group: gatewayGroup, Kind: "Gateway"}
	application    = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
	appProject     = schema.GroupKind{Group: "argoproj.io", Kind: "AppProject"}

	workloads = kinds(
		"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch", "Job.batch", "Pod",
		"Rollout.argoproj.io",
	)
	routes   = kinds("HTTPRoute."+gatewayGroup, "GRPCRoute."+gatewayGroup)
	webhooks = kinds(
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io",
	)
)

func kinds(names ...string) []schema.GroupKind { return seq.Map(names, schema.ParseGroupKind) }

// users are the kinds that are searched in the cluster for what needs an object of a kind.
var users = map[schema.GroupKind][]schema.GroupKind{
	kube.ConfigMap:      workloads,
	kube.Secret:         slices.Concat(workloads, []schema.GroupKind{ingress, gateway, kube.ServiceAccount}),
	kube.Claim:          workloads,
	kube.ServiceAccount: workloads,
	kube.Service:        slices.Concat(routes, webhooks, []schema.GroupKind{ingress, kube.APIService}),
	role:                {roleBinding},
	clusterRole:         {clusterBinding},
	appProject:          {application},
}

// UsersOf gives the kinds whose objects, in its namespace or at the cluster scope, may need an object of the kind.
func UsersOf(kind schema.GroupKind) []schema.GroupKind { return users[kind] }

// reference says how a field names another object of the kind: by the first of the subfields in names that is set, or
// with no names by its own value.
type reference struct {
	kind  schema.GroupKind
	names []string
}

func named(kind schema.GroupKind, names ...string) reference { return reference{kind, names} }

var (
	inPod = map[string]reference{
		"configMap":             named(kube.ConfigMap, "name"),
		"configMapRef":          named(kube.ConfigMap, "name"),
		"configMapKeyRef":       named(kube.ConfigMap, "name"),
		"secret":                named(kube.Secret, "secretName", "name"),
		"secretRef":             named(kube.Secret, "name"),
		"secretKeyRef":          named(kube.Secret, "name"),
		"imagePullSecrets":      named(kube.Secret, "name"),
		"persistentVolumeClaim": named(kube.Claim, "claimName"),
		"serviceAccountName":    named(kube.ServiceAccount),
		"priorityClassName":     named(priority),
	}
	calls   = map[string]reference{"service": named(kube.Service, "name")}
	toRoute = map[string]reference{"backendRefs": named(kube.Service, "name"), "parentRefs": named(gateway, "name")}
	byKind  = map[schema.GroupKind]map[string]reference{
		ingress: {
			"service":          named(kube.Service, "name"),
			"tls":              named(kube.Secret, "secretName"),
			"ingressClassName": named(ingressClass),
		},
		gateway:             {"certificateRefs": named(kube.Secret, "name")},
		routes[0]:           toRoute,
		routes[1]:           toRoute,
		webhooks[0]:         calls,
		webhooks[1]:         calls,
		kube.APIService:     calls,
		kube.ServiceAccount: {"imagePullSecrets": named(kube.Secret, "name")},
		kube.Claim:          {"volumeName": named(kube.Volume)},
	}
	clusterScoped = []schema.GroupKind{priority, ingressClass, kube.Volume, clusterRole}
)

// NeedsOf lists what an object in the namespace cannot do without. It finds a pod's template in any kind.
func NeedsOf(object *unstructured.Unstructured, namespace string) []kube.Key {
	s := &search{namespace: namespace}
	switch kind := kube.KeyOf(object).GroupKind; kind {
	case kube.CRD:
		s.visit(fields.At(object, fields.Named("spec", "conversion")), calls)
	case roleBinding, clusterBinding:
		target := schema.GroupKind{Group: rbacv1.GroupName, Kind: fields.Or(object.Object, "", "roleRef", "kind")}
		s.add(object.Object["roleRef"], named(target, "name"))
	case application:
		s.add(object.Object["spec"], named(appProject, "project"))
	default:
		s.visit([]any{object.Object["spec"], object.Object["webhooks"]}, byKind[kind])
		s.add(object.Object["imagePullSecrets"], byKind[kind]["imagePullSecrets"])
	}
	slices.SortFunc(s.found, kube.CompareKeys)
	return slices.Compact(s.found)
}

type search struct {
	namespace string
	found     []kube.Key
}

func (s *search) visit(node any, references map[string]reference) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			s.visit(item, references)
		}
	case map[string]any:
		if _, isPod := node["containers"].([]any); isPod {
			references = inPod
		}
		for key, child := range node {
			if to, refers := references[key]; refers {
				s.add(child, to)
			} else {
				s.visit(child, references)
			}
		}
	}
}

func (s *search) add(node any, to reference) {
	if items, isList := node.([]any); isList {
		for _, item := range items {
			s.add(item, to)
		}
		return
	}
	name, _ := node.(string)
	for _, field := range to.names {
		name = cmp.Or(name, fields.Or(node, "", field))
	}
	key := kube.Key{GroupKind: to.kind, Namespace: cmp.Or(fields.Or(node, "", "namespace"), s.namespace), Name: name}
	if slices.Contains(clusterScoped, to.kind) {
		key.Namespace = ""
	}
	if name != "" && !fields.Or(node, false, "optional") && fields.Or(node, to.kind.Kind, "kind") == to.kind.Kind {
		s.found = append(s.found, key)
	}
}

// Provides is the Secret that a controller writes for the object, or the zero key.
func Provides(object *unstructured.Unstructured, namespace string) kube.Key {
	name := map[string]string{
		"ExternalSecret.external-secrets.io": fields.Or(object.Object, object.GetName(), "spec", "target", "name"),
		"SealedSecret.bitnami.com":           object.GetName(),
		"Certificate.cert-manager.io":        fields.Or(object.Object, "", "spec", "secretName"),
	}[kube.KeyOf(object).GroupKind.String()]
	if name == "" {
		return kube.Key{}
	}
	return kube.Key{GroupKind: kube.Secret, Namespace: namespace, Name: name}
}
