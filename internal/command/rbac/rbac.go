// Package rbac writes the roles that a check needs: the least ones, or broad ones that also cover later changes.
package rbac

import (
	"cmp"
	"crypto/sha256"
	"fmt"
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

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Request says whose rights to write, and for what.
type Request struct {
	// Subject is a User or a ServiceAccount.
	Subject rbacv1.Subject
	// DryRuns is set for --cluster live. Without it the rights are those of --cluster mirror.
	DryRuns bool
	// Broad reads every kind but Secrets, and those of the Aggregated groups. AllSecrets reads every Secret.
	Broad, AllSecrets bool
	Aggregated        []string
	// Deploy tells these roles from those that the same identity has for another deploy.
	Deploy  string
	Catalog *kube.Catalog
	// Checked are the manifests' objects. Read is what a check's render and its copy read, and Outlined what its search
	// for deletions does.
	Checked, Read, Outlined []kube.Ref
	// DecryptionKeys are the Secrets that no role names, whatever needs them.
	DecryptionKeys sets.Set[kube.Key]
	// Absent are namespaces that do not exist, and so cannot hold a Role.
	Absent []string
	// Sweep is set for a command that has no manifests, and so needs every kind.
	Sweep *Sweep
}

// right is some verbs on an object, or on a whole collection.
type right struct {
	kube.Ref
	verbs []string
}

func (r Request) rights() (rights []right) {
	if r.Sweep != nil {
		return r.sweepRights()
	}
	for _, ref := range r.Checked {
		// A dry run returns the live object, so on Secrets even patch is limited to the names in the manifests.
		needed := right{ref, []string{"get"}}
		if ref.GroupKind() != kube.Secret {
			needed = right{ref.Collection(), []string{"get", "list"}}
		}
		// The confining policy does not apply to policies, so a write verb on them would let the identity remove it.
		if r.DryRuns && !kube.IsAdmissionPolicy(ref.Resource) {
			needed.verbs = append(needed.verbs, "create", "patch")
		}
		rights = append(rights, needed)
	}
	for _, ref := range r.Read {
		if ref.Name != "" {
			rights = append(rights, right{ref, []string{"get"}})
		} else if ref.GroupKind() != kube.Secret {
			rights = append(rights, right{ref, []string{"list"}})
		}
	}
	for _, ref := range r.Outlined {
		switch {
		case ref.GroupKind() == kube.Secret: // only those that the manifests have or read, which are granted above
		case ref.GroupKind() == kube.Claim: // a PersistentVolumeClaim may be bound to any volume
			rights = append(rights,
				right{ref.Collection(), reading},
				right{r.collection(kube.Volume), []string{"get"}},
				right{r.collection(kube.StorageClass), []string{"get"}},
			)
		case ref.Name == "":
			rights = append(rights, right{ref, reading})
		default:
			rights = append(rights, right{ref.Collection(), []string{"get"}})
		}
	}
	slices.SortFunc(rights, func(a, b right) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.FullName(), b.FullName()))
	})
	return slices.DeleteFunc(rights, func(needed right) bool {
		return slices.Contains(r.Absent, needed.Namespace) ||
			r.isBroad(needed.Resource) ||
			r.DecryptionKeys.Has(needed.Key())
	})
}

func (r Request) collection(kind schema.GroupKind) kube.Ref {
	resource, _ := r.Catalog.Find(kind.WithVersion("")) // it is built in
	return resource.Ref("", "")
}

// merged joins the rules that differ only in their resource, since a Namespace's contents take one for every kind.
func merged(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	alike := seq.Group(rules, func(rule rbacv1.PolicyRule) string {
		return fmt.Sprintf("%q", [][]string{rule.APIGroups, rule.Verbs, rule.ResourceNames})
	})
	return seq.Map(alike, func(rules []rbacv1.PolicyRule) rbacv1.PolicyRule {
		rules[0].Resources = seq.Flat(rules, func(rule rbacv1.PolicyRule) []string { return rule.Resources })
		return rules[0]
	})
}

func ruleFor(rights []right) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{rights[0].Group}, Resources: []string{rights[0].Plural}}
	rule.Verbs = seq.Set(seq.Flat(rights, func(needed right) []string { return needed.verbs }))
	if names := seq.Set(seq.Map(rights, func(needed right) string { return needed.Name })); names[0] != "" {
		rule.ResourceNames = names
	}
	return rule
}

// Manifests are the objects to apply, the confining policy first, so that the rights never exist without it.
func Manifests(request Request) (manifests []byte) {
	subject, username := request.Subject, request.Subject.Name
	var objects []runtime.Object
	if subject.Kind == rbacv1.ServiceAccountKind {
		username = "system:serviceaccount:" + subject.Namespace + ":" + subject.Name
		objects = append(objects, &corev1.ServiceAccount{
			TypeMeta:   typeOf("v1", subject.Kind),
			ObjectMeta: metav1.ObjectMeta{Namespace: subject.Namespace, Name: subject.Name},
		})
	}
	// Neither two identities nor two deploys may overwrite each other's roles.
	identity := fmt.Sprintf("%.4x", sha256.Sum256([]byte(username)))
	name := outline.OwnRoles + "read-" + identity
	if request.DryRuns {
		name = admission.Confinement + identity
		objects = append(confinement(name, username), objects...)
	}
	name = fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(request.Deploy)))
	rules := map[string][]rbacv1.PolicyRule{"": request.broadRules()}
	for _, rights := range seq.Group(request.rights(), func(needed right) string { return needed.Namespace }) {
		namespace := rights[0].Namespace
		perResource := seq.Map(seq.Group(rights, right.FullName), ruleFor)
		rules[namespace] = append(rules[namespace], merged(perResource)...)
	}
	version := rbacv1.SchemeGroupVersion.String()
	bind := func(role runtime.Object, kind string, meta metav1.ObjectMeta) {
		objects = append(objects, role, &rbacv1.RoleBinding{
			TypeMeta: typeOf(version, kind+"Binding"), ObjectMeta: meta, Subjects: []rbacv1.Subject{subject},
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name},
		})
	}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		// A ClusterRole and a Role have the same shape.
		kind, meta := "Role", metav1.ObjectMeta{Namespace: namespace, Name: name}
		if namespace == "" {
			kind = "ClusterRole"
		}
		if len(rules[namespace]) > 0 {
			bind(&rbacv1.Role{TypeMeta: typeOf(version, kind), ObjectMeta: meta, Rules: rules[namespace]}, kind, meta)
		}
	}
	if request.Broad {
		bind(viewer(name+"-view"), "ClusterRole", metav1.ObjectMeta{Name: name + "-view"})
	}
	for _, line := range request.Reach() {
		manifests = fmt.Appendf(manifests, "# %s\n", escape.Line(line))
	}
	for _, object := range objects {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // neither step fails on these types
		maps.DeleteFunc(content, func(key string, value any) bool { return key == "status" || value == nil })
		text, _ := yaml.Marshal(content)
		manifests = fmt.Appendf(manifests, "---\n%s", text)
	}
	return manifests
}

func typeOf(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

func confinement(name string, username string) []runtime.Object {
	version := admissionv1.SchemeGroupVersion.String()
	meta := metav1.ObjectMeta{Name: name}
	everything := []string{"*"}
	everyWrite := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.OperationAll},
		Rule:       admissionv1.Rule{APIGroups: everything, APIVersions: everything, Resources: []string{"*/*"}},
	}
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: typeOf(version, "ValidatingAdmissionPolicy"), ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy: new(admissionv1.Fail),
				MatchConstraints: &admissionv1.MatchResources{
					ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: everyWrite}},
				},
				MatchConditions: []admissionv1.MatchCondition{{
					Name:       "ssa-preflight",
					Expression: "request.userInfo.username == " + strconv.Quote(username),
				}},
				Validations: []admissionv1.Validation{{
					Expression: "has(request.dryRun) && request.dryRun",
					Reason:     new(metav1.StatusReasonForbidden),
					Message:    "the ssa-preflight identity is confined to dry runs",
				}},
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typeOf(version, "ValidatingAdmissionPolicyBinding"), ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName:        name,
				ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		},
	}
}
