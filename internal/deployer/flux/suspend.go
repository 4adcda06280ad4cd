package flux

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

var suspendField = fields.Named("spec", "suspend")

// suspensionOf says whether the live unit is suspended, and whether an apply of its declaration would end that.
func suspensionOf(declared, live *unstructured.Unstructured) deployer.Suspension {
	stated := fields.At(declared, suspendField)
	owners := managedfields.EntriesOf(live).Owning(suspendField).Managers()
	switch {
	case fields.At(live, suspendField) != true:
		return deployer.NotSuspended
	case stated == true, leavesLiveAlone(declared), Kustomization.option(live, "reconcile") == "disabled":
		return deployer.SuspendedUntilResumed
	case stated == nil && slices.ContainsFunc(owners, outlastsApply):
		return deployer.SuspendedUntilResumed
	}
	return deployer.SuspendedUntilApplied
}

// outlastsApply reports whether a field of the manager stays when a deployer applies a manifest that lacks the field,
// as that of `flux suspend` does. A deployer drops its own fields, and kustomize-controller also those of kubectl:
// https://github.com/fluxcd/kustomize-controller/blob/v1.9.6/internal/controller/kustomization_controller.go
func outlastsApply(manager string) bool {
	dropped := []string{"kustomize-controller", "helm-controller", "helm", "argocd-controller", "before-first-apply"}
	return !slices.Contains(dropped, manager) && !strings.HasPrefix(manager, "kubectl")
}
