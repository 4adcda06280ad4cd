package admission

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Confinement starts the name of the policy that keeps one of our own identities to dry runs. No deploy meets it.
const Confinement = "ssa-preflight-dry-run-"

// Bound is a policy, validating or mutating, with one of its bindings.
// The two sorts have one shape, as far as it is read here.
type Bound struct {
	Policy, Binding *unstructured.Unstructured
	// Decides is false where a violation only warns, or is only logged.
	// AsksWho is set when the answer may depend on the identity.
	Decides, AsksWho bool

	policy  admissionv1.ValidatingAdmissionPolicySpec
	binding admissionv1.ValidatingAdmissionPolicyBindingSpec
}

var readsIdentity = regexp.MustCompile(`\b(userInfo|authorizer)\b`)

// Bind pairs the bindings among the objects with their policies.
func Bind(objects []*unstructured.Unstructured) []Bound {
	objects = seq.Where(objects, func(object *unstructured.Unstructured) bool {
		return strings.HasPrefix(object.GetAPIVersion(), kube.AdmissionGroup)
	})
	return seq.Pick(objects, func(binding *unstructured.Unstructured) (b Bound, found bool) {
		policyName := fields.Or(binding.Object, "", "spec", "policyName")
		b.Binding = binding
		b.Policy = seq.First(objects, func(policy *unstructured.Unstructured) bool {
			return policy.GetKind()+"Binding" == binding.GetKind() && policy.GetName() == policyName
		})
		if b.Policy == nil || strings.HasPrefix(b.Policy.GetName(), Confinement) {
			return b, false
		}
		b.policy = typed[admissionv1.ValidatingAdmissionPolicy](b.Policy).Spec
		b.binding = typed[admissionv1.ValidatingAdmissionPolicyBinding](binding).Spec
		mutates := b.Policy.GetKind() == kube.MutatingPolicy.Kind
		b.Decides = mutates || slices.Contains(b.binding.ValidationActions, admissionv1.Deny)
		b.AsksWho = readsIdentity.MatchString(fields.JSON(b.Policy.Object["spec"]))
		return b, b.policy.MatchConstraints != nil
	})
}

// Name is the policy's.
func (b Bound) Name() string { return b.Policy.GetName() }

// Sees errs towards true, as a Webhook's does.
func (b Bound) Sees(write Write) bool {
	narrowed := *cmp.Or(b.binding.MatchResources, &admissionv1.MatchResources{})
	if len(narrowed.ResourceRules) == 0 {
		narrowed.ResourceRules = b.policy.MatchConstraints.ResourceRules
	}
	if kube.IsAdmissionPolicy(write.Resource) {
		return false
	}
	return matches(*b.policy.MatchConstraints, write) && matches(narrowed, write)
}

// Covered gives the collections of those objects that are of a kind which the policy is about.
func (b Bound) Covered(refs []kube.Ref) []kube.Ref {
	return seq.Where(seq.Unique(seq.Map(refs, kube.Ref.Collection), kube.Ref.Key), func(ref kube.Ref) bool {
		rules := b.policy.MatchConstraints.ResourceRules
		return slices.ContainsFunc(rules, func(rule admissionv1.NamedRuleWithOperations) bool {
			return coversResource(rule.Rule, ref.Resource)
		})
	})
}

// Param is a policy's parameter: one object, or with no name those of a collection that the Selector picks.
type Param struct {
	kube.Ref
	Selector string
}

// Params lists what the policy reads to judge the objects. A kind that the catalog lacks gives one with no Plural.
func (b Bound) Params(catalog *kube.Catalog, refs []kube.Ref) []Param {
	kind, wanted := b.policy.ParamKind, b.binding.ParamRef
	if kind == nil || wanted == nil {
		return nil
	}
	resource, _ := catalog.Find(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind))
	selector := ""
	if parsed, err := metav1.LabelSelectorAsSelector(wanted.Selector); err == nil && wanted.Selector != nil {
		selector = parsed.String()
	}
	return seq.Unique(seq.Pick(b.Covered(refs), func(ref kube.Ref) (Param, bool) {
		param := Param{resource.Ref(cmp.Or(wanted.Namespace, ref.Namespace), wanted.Name), selector}
		return param, param.Namespace != "" || !resource.Namespaced
	}), func(param Param) Param { return param })
}

// IsCopied is false of a Secret, which is not read for a policy's sake.
func (p Param) IsCopied() bool { return p.Plural != "" && p.GroupKind() != kube.Secret }
