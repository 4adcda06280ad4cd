package flux

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
)

func TestWhatEndsASuspension(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	const live = "{metadata: {managedFields: [{manager: %s, operation: Update, fieldsType: FieldsV1, " +
		"fieldsV1: {'f:spec': {'f:suspend': {}}}}]}, spec: {suspend: %t}}"
	const createdOnce = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}}"
	for _, each := range []struct {
		declared, manager string
		isSuspended       bool
		want              deployer.Suspension
	}{
		{"spec: {suspend: true}", "flux", false, deployer.NotSuspended},
		{"spec: {}", "flux", true, deployer.SuspendedUntilResumed},
		{"spec: {}", "kubectl-patch", true, deployer.SuspendedUntilApplied},
		{"spec: {}", "kustomize-controller", true, deployer.SuspendedUntilApplied},
		{"spec: {suspend: true}", "kustomize-controller", true, deployer.SuspendedUntilResumed},
		{"spec: {suspend: false}", "flux", true, deployer.SuspendedUntilApplied},
		{"spec: {suspend: false}, " + createdOnce, "flux", true, deployer.SuspendedUntilResumed},
	} {
		got := suspensionOf(parse("{"+each.declared+"}"), parse(fmt.Sprintf(live, each.manager, each.isSuspended)))
		if got != each.want {
			t.Errorf("%+v: got %d", each, got)
		}
	}
}
