package sandbox_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

const (
	widget = `{apiVersion: SPACE.example.com/v1, kind: Widget, metadata: {name: a}, size: large}`
	quota  = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {configmaps: "1"}}}`
)

func definition(sizeType string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.SPACE.example.com},
		spec: {group: SPACE.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, properties: {size: {type: ` + sizeType + `}}}}}]}}`
}

func configMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}`, name, value)
}

func service(name string, port int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}`, name, port)
}

func TestDryRunStoresNothing(t *testing.T) {
	kept, added := configMap("kept", "old"), configMap("added", "new")
	s := newSpace(t, kept)
	must(t, s.sendAs(sandbox.Sender{DryRun: true}, added))
	must(t, server.Delete(t.Context(), s.ref(kept), sandbox.Sender{DryRun: true}))
	if s.read(added).Body != nil || s.read(kept).Body == nil {
		t.Error("a dry run has changed the sandbox")
	}
}

func TestDeleteWaitsForNoFinalizer(t *testing.T) {
	const held = `{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}`
	s := newSpace(t, held)
	must(t, server.Delete(t.Context(), s.ref(held), sandbox.Sender{}))
	if s.read(held).Body != nil {
		t.Error("the object is still there")
	}
	must(t, server.Delete(t.Context(), s.ref(held), sandbox.Sender{}))
}

func TestCatchUpServesDefinition(t *testing.T) {
	s := newSpace(t)
	must(t, s.send(definition("integer")))
	must(t, server.CatchUp(t.Context()))
	s.wantRefusal(widget, "expected numeric")

	must(t, s.send(definition("string")))
	must(t, server.CatchUp(t.Context()))
	must(t, s.send(widget))
}

func TestCatchUpEnforces(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: "2"}}}]}}`
	for _, each := range []struct {
		name, object, reason string
		rules                []string
	}{
		{"limits", pod, "maximum cpu usage", []string{
			`{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: "1"}}]}}`,
		}},
		{"label", pod, "violates PodSecurity", []string{
			`{apiVersion: v1, kind: Namespace, metadata: {name: SPACE, labels: {pod-security.kubernetes.io/enforce: restricted}}}`,
		}},
		{"quota", configMap("a", "a"), "exceeded quota", []string{
			`{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {configmaps: "0"}}}`,
		}},
		{"policy", configMap("a", "a"), "no ConfigMaps", []string{
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: SPACE}, spec: {
				matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
				validations: [{expression: "false", message: no ConfigMaps}]}}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: SPACE}, spec: {policyName: SPACE, validationActions: [Deny]}}`,
		}},
	} {
		t.Run(each.name, func(t *testing.T) {
			s := newSpace(t)
			must(t, s.sendAs(sandbox.Sender{DryRun: true}, each.object))
			for _, rule := range each.rules {
				must(t, s.send(rule))
			}
			must(t, server.CatchUp(t.Context()))
			s.wantRefusal(each.object, each.reason)

			s.rewind()
			must(t, s.send(each.object))
		})
	}
}

func TestRewindObjects(t *testing.T) {
	edited, deleted, added := configMap("edited", "old"), configMap("deleted", "old"), configMap("added", "new")
	s := newSpace(t, edited, deleted)
	must(t, s.send(configMap("edited", "new")))
	must(t, s.send(added))
	must(t, server.Delete(t.Context(), s.ref(deleted), sandbox.Sender{}))

	s.rewind()
	for _, original := range []string{edited, deleted} {
		if body := s.read(original).Body; !bytes.Contains(body, []byte(`"key":"old"`)) {
			t.Errorf("%s is %s", s.ref(original).Name, body)
		}
	}
	if s.read(added).Body != nil {
		t.Error("the new object is still there")
	}
}

func TestRewindNodePorts(t *testing.T) {
	s := newSpace(t, service("old", 101))
	must(t, server.Delete(t.Context(), s.ref(service("old", 101)), sandbox.Sender{}))
	must(t, s.send(service("new", 102)))
	s.wantRefusal(service("rival", 102), "already allocated")

	s.rewind()
	s.wantRefusal(service("rival", 101), "already allocated")
	must(t, s.send(service("rival", 102)))
	must(t, server.Rewind(t.Context()))
	must(t, server.Delete(t.Context(), s.ref(service("old", 101)), sandbox.Sender{})) // ports belong to no namespace
}

func TestRewindQuotaUsage(t *testing.T) {
	s := newSpace(t, quota)
	must(t, s.send(configMap("first", "a")))
	s.wantRefusal(configMap("second", "a"), "exceeded quota")

	s.rewind()
	must(t, s.send(configMap("second", "a")))
}

func TestRewindNewDefinition(t *testing.T) {
	s := newSpace(t)
	must(t, s.send(definition("string")))
	must(t, server.CatchUp(t.Context()))
	must(t, s.send(widget))

	s.rewind()
	if server.Catalog.Serves(s.ref(widget).Resource) {
		t.Error("the catalog still has the kind")
	}
	s.wantRefusal(widget, "404")

	must(t, s.send(definition("string")))
	must(t, server.CatchUp(t.Context()))
	if s.read(widget).Body != nil {
		t.Error("the custom resource has come back with its CRD")
	}
}

func TestRewindChangedDefinition(t *testing.T) {
	s := newSpace(t)
	must(t, s.send(definition("string")))
	must(t, server.CatchUp(t.Context()))
	s.mark()
	must(t, s.send(definition("integer")))
	must(t, server.CatchUp(t.Context()))
	s.wantRefusal(widget, "expected numeric")

	s.rewind()
	must(t, s.send(widget))
}
