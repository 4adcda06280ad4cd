package admission

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Write is the deploy of one object.
type Write struct {
	kube.Ref
	// Manifest is nil for a delete. Live is nil if the object is new, or for a delete if it was not read.
	// Space is its Namespace, or nil if that is not known.
	Manifest, Live, Space *unstructured.Unstructured
}

func (w Write) operation() admissionv1.OperationType {
	switch {
	case w.Manifest == nil:
		return admissionv1.Delete
	case w.Live == nil:
		return admissionv1.Create
	}
	return admissionv1.Update
}

// Webhook is a name with the writes that it gets. Its address is left behind, since nothing may call it.
type Webhook struct {
	Name  string                     `json:"name"`
	Match admissionv1.MatchResources `json:"match"`
}

// WebhooksOf reads a configuration of either sort.
func WebhooksOf(configuration *unstructured.Unstructured) []Webhook {
	hooks := typed[admissionv1.ValidatingWebhookConfiguration](configuration).Webhooks
	return seq.Map(hooks, func(hook admissionv1.ValidatingWebhook) Webhook {
		rules := seq.Map(hook.Rules, func(rule admissionv1.RuleWithOperations) admissionv1.NamedRuleWithOperations {
			return admissionv1.NamedRuleWithOperations{RuleWithOperations: rule}
		})
		return Webhook{Name: hook.Name, Match: admissionv1.MatchResources{
			NamespaceSelector: hook.NamespaceSelector,
			ObjectSelector:    hook.ObjectSelector,
			ResourceRules:     rules,
		}}
	})
}

func typed[Object any](object *unstructured.Unstructured) (converted Object) {
	// The error is left to the sandbox, which refuses an object that does not fit its type.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &converted)
	return converted
}

// Sees reports whether the webhook may get the write. It errs towards true: it ignores API versions and match
// conditions.
func (w Webhook) Sees(write Write) bool {
	return write.Group != kube.AdmissionGroup && matches(w.Match, write)
}

// matches approximates the server's Matcher:
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/admission/plugin/policy/matching/matching.go
func matches(match admissionv1.MatchResources, write Write) bool {
	covers := func(rule admissionv1.NamedRuleWithOperations) bool {
		isNamed := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, write.Name)
		return isNamed && allows(rule.Operations, write.operation()) && coversResource(rule.Rule, write.Resource)
	}
	excludes := func(rule admissionv1.NamedRuleWithOperations) bool {
		return covers(rule) && allows(rule.APIGroups, write.Group) && allows(rule.APIVersions, write.Version)
	}
	if !slices.ContainsFunc(match.ResourceRules, covers) || slices.ContainsFunc(match.ExcludeResourceRules, excludes) {
		return false
	}
	return selectsNamespace(match.NamespaceSelector, write) && selectsObject(match.ObjectSelector, write)
}

func allows[Item ~string](list []Item, item Item) bool {
	return slices.Contains(list, item) || slices.Contains(list, "*")
}

func coversResource(rule admissionv1.Rule, resource kube.Resource) bool {
	otherScope := admissionv1.NamespacedScope
	if resource.Namespaced {
		otherScope = admissionv1.ClusterScope
	}
	resources := seq.Map(rule.Resources, func(name string) string { return strings.TrimSuffix(name, "/*") })
	inGroup := allows(rule.APIGroups, resource.Group)
	// Events are one resource in two groups, so a rule for either group covers both.
	eventGroups := []string{corev1.GroupName, eventsv1.GroupName}
	if resource.Plural == "events" && slices.Contains(eventGroups, resource.Group) {
		inGroup = slices.ContainsFunc(eventGroups, func(group string) bool { return allows(rule.APIGroups, group) })
	}
	return inGroup && allows(resources, resource.Plural) && (rule.Scope == nil || *rule.Scope != otherScope)
}

// selectsObject is true of an object whose labels are not known.
func selectsObject(selector *metav1.LabelSelector, write Write) bool {
	if write.Manifest == nil && write.Live == nil {
		return true
	}
	return slices.ContainsFunc(write.labels(), func(set labels.Set) bool { return selects(selector, set) })
}

// labels are those that the object may have before or after the write.
func (w Write) labels() []labels.Set {
	if w.Manifest == nil {
		return []labels.Set{w.Live.GetLabels()}
	}
	stated := labels.Set(w.Manifest.GetLabels())
	if w.GroupKind() == kube.Namespace {
		stated = labels.Merge(stated, labels.Set{corev1.LabelMetadataName: w.Name})
	}
	if w.Live == nil {
		return []labels.Set{stated}
	}
	return []labels.Set{stated, w.Live.GetLabels(), labels.Merge(w.Live.GetLabels(), stated)}
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(set)
}

func selectsNamespace(selector *metav1.LabelSelector, write Write) bool {
	switch {
	case write.GroupKind() == kube.Namespace:
		return selectsObject(selector, write)
	case write.Namespace == "" || selector == nil:
		return true
	case write.Space != nil:
		nameLabel := labels.Set{corev1.LabelMetadataName: write.Namespace}
		return selects(selector, labels.Merge(write.Space.GetLabels(), nameLabel))
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return true
	}
	requirements, _ := parsed.Requirements()
	// Of an unknown Namespace, only the label with its name can rule it out.
	nameLabel := labels.Set{corev1.LabelMetadataName: write.Namespace}
	return !slices.ContainsFunc(requirements, func(each labels.Requirement) bool {
		return each.Key() == corev1.LabelMetadataName && !each.Matches(nameLabel)
	})
}
