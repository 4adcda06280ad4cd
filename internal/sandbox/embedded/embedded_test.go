package embedded_test

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

const (
	rbac      = `apiVersion: rbac.authorization.k8s.io/v1`
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`
	secret    = `{apiVersion: v1, kind: Secret, metadata: {name: a}}`
	account   = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`
)

func deployerIn(namespace string) string { return "system:serviceaccount:" + namespace + ":deployer" }

func rulesFor(resource string) string {
	return `rules: [{apiGroups: [""], resources: [` + resource + `], verbs: [create, patch]}]`
}

func bindingTo(kind string) string {
	return `{` + rbac + `, kind: RoleBinding, metadata: {name: a}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ` + kind + `, name: SPACE},
		subjects: [{kind: ServiceAccount, name: deployer, namespace: SPACE}]}`
}

func wantForbidden(t *testing.T, err error) {
	t.Helper()
	if !kube.LacksRight(err) {
		t.Errorf("got %v, want a refusal by RBAC", err)
	}
}

func TestRoles(t *testing.T) {
	space := namespaceOf(t)
	role := func(resource string) string {
		return `{` + rbac + `, kind: Role, metadata: {name: SPACE}, ` + rulesFor(resource) + `}`
	}
	wantForbidden(t, send(t, space, deployerIn(space), configMap))

	enforce(t, space, role("configmaps"), bindingTo("Role"))
	must(t, send(t, space, deployerIn(space), configMap))
	wantForbidden(t, send(t, space, deployerIn(space), secret))
	wantForbidden(t, send(t, "default", deployerIn(space), configMap))

	enforce(t, space, role("secrets"))
	wantForbidden(t, send(t, space, deployerIn(space), configMap))
}

// The outer role selects the inner one, which selects a part and the outer role again.
func TestAggregatedRoles(t *testing.T) {
	space := namespaceOf(t)
	role := func(name, partOf, content string) string {
		return `{` + rbac + `, kind: ClusterRole, metadata: {name: ` + name + `, labels: {SPACE: ` + partOf + `}}, ` + content + `}`
	}
	selecting := func(label string) string {
		return `aggregationRule: {clusterRoleSelectors: [{matchLabels: {SPACE: ` + label + `}}]}`
	}
	enforce(t, space, bindingTo("ClusterRole"),
		role("SPACE", "inner", selecting("outer")),
		role("SPACE-inner", "outer", selecting("inner")),
		role("SPACE-near", "outer", rulesFor("configmaps")),
		role("SPACE-far", "inner", rulesFor("secrets")),
		role("SPACE-apart", "none", rulesFor("serviceaccounts")),
	)
	must(t, send(t, space, deployerIn(space), configMap))
	must(t, send(t, space, deployerIn(space), secret))
	wantForbidden(t, send(t, space, deployerIn(space), account))
}

func TestPolicySeesNoAdministrator(t *testing.T) {
	space := namespaceOf(t)
	enforce(t, space,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: SPACE}, spec: {
			matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
			validations: [{expression: "'system:masters' in request.userInfo.groups", message: only administrators}]}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: SPACE}, spec: {policyName: SPACE, validationActions: [Deny]}}`,
	)
	if err := send(t, space, "", configMap); err == nil || !strings.Contains(err.Error(), "only administrators") {
		t.Errorf("got %v, want the policy's refusal", err)
	}

	loader, err := kube.NewWriter(server.Loader)
	must(t, err)
	object := parse(t, configMap)
	must(t, loader.Write(t.Context(), server.Catalog.Address(object, space), kube.Apply("loader", object.Object, true)).Err)
}

func TestPut(t *testing.T) {
	space := namespaceOf(t)
	for _, each := range []struct {
		name, content      string
		drops, isMalformed bool
	}{
		{name: "whole", content: `data: {a: b}`},
		{name: "invalid", content: `data: {"no valid key": b}`},
		{name: "newer", content: `unknown: b`, drops: true},
		{name: "mistyped", content: `data: [a]`, isMalformed: true},
	} {
		object := parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: `+each.name+`, namespace: `+space+`, uid: original}, `+each.content+`}`)
		ref := server.Catalog.Address(object, space)
		drops, err := server.Storage.Put(ref, object, false)
		if drops != each.drops || (err != nil) != each.isMalformed {
			t.Errorf("%s gives %t and %v", each.name, drops, err)
		}
		stored, err := server.Server().Read(t.Context(), ref).Object(ref)
		must(t, err)
		if isStored := stored != nil && stored.GetUID() == "original"; isStored == each.isMalformed {
			t.Errorf("%s is stored as %v", each.name, stored)
		}
	}
}
