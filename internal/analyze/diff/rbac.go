package diff

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// rights has the fields of a role and of a binding.
type rights struct {
	Rules    []rbacv1.PolicyRule `json:"rules"`
	Subjects []rbacv1.Subject    `json:"subjects"`
	RoleRef  rbacv1.RoleRef      `json:"roleRef"`
}

func rightsIn(object *unstructured.Unstructured) (found rights) {
	if object != nil && slices.Contains(kube.RightsKinds, kube.KeyOf(object).GroupKind) {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &found) // the server reports a fault
	}
	return found
}

// widerRole names what the role allows that it did not, as the server works that out to prevent an escalation.
func widerRole(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	_, added := validation.Covers(rightsIn(from).Rules, rightsIn(to).Rules)
	subjectOf := func(rule rbacv1.PolicyRule) string { return slices.Concat(rule.Resources, rule.NonResourceURLs)[0] }
	text := func(word string) string { return d.text(fields.Named("rules"), word) }
	groups := seq.Group(added, subjectOf)
	// A reader sees only the first few, so those that give the most away go first.
	grave, others := seq.Split(groups, func(alike []rbacv1.PolicyRule) bool {
		return slices.Contains([]string{"*", "secrets", "pods/exec"}, subjectOf(alike[0]))
	})
	names := seq.Map(slices.Concat(grave, others), func(alike []rbacv1.PolicyRule) string {
		verbs := seq.Set(seq.Map(alike, func(rule rbacv1.PolicyRule) string { return text(rule.Verbs[0]) }))
		return strings.Join(verbs, ", ") + " on " + text(subjectOf(alike[0]))
	})
	return markOf(api.MarkWiderRBAC, message.RoleAllowsMore, message.Evidence{Names: names}), len(names) > 0
}

// newGrant names those who get a role through the binding.
func newGrant(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	before, after := rightsIn(from), rightsIn(to)
	text := func(word string) string { return d.text(fields.Named("subjects"), word) }
	isSameRole := before.RoleRef.Kind == after.RoleRef.Kind && before.RoleRef.Name == after.RoleRef.Name
	names := seq.Pick(after.Subjects, func(subject rbacv1.Subject) (string, bool) {
		hadIt := isSameRole && slices.ContainsFunc(before.Subjects, func(old rbacv1.Subject) bool {
			return old.Kind == subject.Kind && old.Namespace == subject.Namespace && old.Name == subject.Name
		})
		return text(subject.Kind) + " " + text(subject.Name), !hadIt
	})
	if len(names) == 0 {
		return finding.Mark{}, false
	}
	evidence := message.Evidence{Name: text(after.RoleRef.Kind) + " " + text(after.RoleRef.Name), Names: names}
	return markOf(api.MarkWiderRBAC, message.RoleIsGranted, evidence), true
}
