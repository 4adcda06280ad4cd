// Package rbac writes the least rights that a check needs.
package rbac

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/state"
)

// Request says whose rights to write, and for what.
type Request struct {
	// Subject is a User or a ServiceAccount.
	Subject rbacv1.Subject
	// DryRuns is set for --cluster live. Without it the rights are those of --cluster mirror.
	DryRuns bool
	Catalog *kube.Catalog
	// Checked are the manifests' objects, and Read any others that are only read.
	Checked, Read []kube.Ref
	// Absent are namespaces that do not exist, and so cannot hold a Role.
	Absent []string
}

// grant is the verbs on one resource. Without names, it covers every object.
type grant struct {
	verbs, names sets.Set[string]
	unnamed      bool
}

type grants map[string]map[schema.GroupResource]*grant // by namespace; "" is the cluster

func (g grants) add(ref kube.Ref, byName bool, verbs ...string) {
	if g[ref.Namespace] == nil {
		g[ref.Namespace] = map[schema.GroupResource]*grant{}
	}
	resource := schema.GroupResource{Group: ref.Group, Resource: ref.Plural}
	if g[ref.Namespace][resource] == nil {
		g[ref.Namespace][resource] = &grant{verbs: sets.New[string](), names: sets.New[string]()}
	}
	granted := g[ref.Namespace][resource]
	granted.verbs.Insert(verbs...)
	granted.names.Insert(ref.Name)
	granted.unnamed = granted.unnamed || !byName
}

func (r Request) grants() grants {
	all := grants{}
	for _, ref := range r.Checked {
		// A dry run returns the live object, so on Secrets even patch is limited to the names in the manifests.
		secret := ref.GroupKind() == kube.Secret
		if all.add(ref, secret, "get"); !secret {
			all.add(ref, false, "list")
		}
		// The confining policy does not apply to policies, so a write verb on them would let the identity remove it.
		if r.DryRuns && !kube.IsAdmissionPolicy(ref.Resource) {
			all.add(ref, secret, "create", "patch")
		}
	}
	objects, collections := state.Needs(r.Catalog, r.Checked, state.Objects)
	for _, ref := range slices.Concat(objects, r.Read) {
		all.add(ref, true, "get")
	}
	for _, collection := range collections {
		all.add(collection, false, "list")
	}
	return all
}

// Write prints the objects to apply, the confining policy first, so that the rights never exist without it.
func Write(output io.Writer, request Request) error {
	subject := request.Subject
	name := "ssa-preflight-read"
	var objects []runtime.Object
	if request.DryRuns {
		name = "ssa-preflight-dry-run"
	}
	// Two identities must not overwrite each other's bindings and policy.
	name += "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(username(subject))))[:8]
	if request.DryRuns {
		objects = append(objects, confinement(name, subject)...)
	}
	if subject.Kind == rbacv1.ServiceAccountKind {
		objects = append(objects, &corev1.ServiceAccount{TypeMeta: typeOf("v1", subject.Kind), ObjectMeta: metav1.ObjectMeta{Namespace: subject.Namespace, Name: subject.Name}})
	}
	all := request.grants()
	for _, namespace := range slices.Sorted(maps.Keys(all)) {
		if slices.Contains(request.Absent, namespace) {
			continue
		}
		// A ClusterRole and a Role have the same shape.
		kind, meta := "Role", metav1.ObjectMeta{Namespace: namespace, Name: name}
		if namespace == "" {
			kind = "ClusterRole"
		}
		version := rbacv1.SchemeGroupVersion.String()
		objects = append(objects,
			&rbacv1.Role{TypeMeta: typeOf(version, kind), ObjectMeta: meta, Rules: rules(all[namespace])},
			&rbacv1.RoleBinding{
				TypeMeta: typeOf(version, kind+"Binding"), ObjectMeta: meta, Subjects: []rbacv1.Subject{subject},
				RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
			})
	}

	for _, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		delete(content, "status")
		text, err := yaml.Marshal(content)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(output, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

func typeOf(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

func rules(granted map[schema.GroupResource]*grant) []rbacv1.PolicyRule {
	var list []rbacv1.PolicyRule
	for _, resource := range slices.SortedFunc(maps.Keys(granted), func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) }) {
		rule := rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: sets.List(granted[resource].verbs)}
		if !granted[resource].unnamed {
			rule.ResourceNames = sets.List(granted[resource].names)
		}
		list = append(list, rule)
	}
	return list
}

func username(subject rbacv1.Subject) string {
	if subject.Kind == rbacv1.ServiceAccountKind {
		return "system:serviceaccount:" + subject.Namespace + ":" + subject.Name
	}
	return subject.Name
}

func confinement(name string, subject rbacv1.Subject) []runtime.Object {
	version, meta, everything := admissionv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: name}, []string{"*"}
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: typeOf(version, "ValidatingAdmissionPolicy"), ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy: new(admissionv1.Fail),
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.OperationAll},
					Rule:       admissionv1.Rule{APIGroups: everything, APIVersions: everything, Resources: []string{"*/*"}},
				}}}},
				MatchConditions: []admissionv1.MatchCondition{{Name: "ssa-preflight", Expression: "request.userInfo.username == " + strconv.Quote(username(subject))}},
				Validations: []admissionv1.Validation{{
					Expression: "has(request.dryRun) && request.dryRun", Reason: new(metav1.StatusReasonForbidden), Message: "the ssa-preflight identity is confined to dry runs",
				}},
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typeOf(version, "ValidatingAdmissionPolicyBinding"), ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		},
	}
}
