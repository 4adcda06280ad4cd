package admission

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func TestGuardsOfADelete(t *testing.T) {
	policy := func(name, resource, operation, action, expression string) []*unstructured.Unstructured {
		const head = "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy"
		return []*unstructured.Unstructured{
			parsed(t, fmt.Sprintf(`{%s, metadata: {name: %s}, spec: {validations: [{expression: %q}], matchConstraints: {
				objectSelector: {matchLabels: {protected: 'yes'}},
				resourceRules: [{apiGroups: ['*'], resources: [%s], operations: [%q]}]}}}`, head, name, expression, resource, operation)),
			parsed(t, fmt.Sprintf("{%sBinding, spec: {policyName: %s, validationActions: [%s]}}", head, name, action)),
		}
	}
	bearings := NewBearings(&kube.Catalog{}, slices.Concat(
		policy("deletes", "configmaps", "DELETE", "Deny", "false"),
		policy("everything", "configmaps", "*", "Deny", "false"),
		policy("writes", "deployments", "UPDATE", "Deny", "false"),
		policy("warns", "deployments", "DELETE", "Warn", "false"),
		policy("admins", "secrets", "DELETE", "Deny", "request.userInfo.username == 'admin'"),
	))
	for ref, want := range map[kube.Ref]struct {
		policies, askingWho string
		canBeTried          bool
	}{
		configMaps.Ref("shop", "a"):       {"[deletes everything]", "[]", true},
		deployments.Ref("shop", "a"):      {"[]", "[]", false},
		secrets.Ref("shop", "a"):          {"[]", "[admins]", false},
		namespaces.Ref("", "shop"):        {"[]", "[]", false},
		namespaces.Ref("", "kube-system"): {"[]", "[]", true},
	} {
		guards, got := bearings.GuardsOf(ref), want
		got.policies, got.askingWho = fmt.Sprint(guards.Policies), fmt.Sprint(guards.AskingWho)
		got.canBeTried = guards.CanBeTried()
		if got != want {
			t.Errorf("%s: got %v, want %v", ref.Key(), got, want)
		}
	}
}
