package helm

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

var hook, hookPolicy = kube.Annotation("helm.sh/hook"), kube.Annotation("helm.sh/hook-delete-policy")

func phaseOf(u *model.Unit) string {
	if u.Installed.Exists {
		return "upgrade"
	}
	return "install"
}

// runs says whether a hook runs before the release's objects are deployed, and after.
func runs(u *model.Unit, manifest *unstructured.Unstructured) (before, after bool) {
	if u.Helm.NoHooks {
		return false, false
	}
	events := hook.Words(manifest)
	return slices.Contains(events, "pre-"+phaseOf(u)), slices.Contains(events, "post-"+phaseOf(u))
}

func outlivesItsRun(manifest *unstructured.Unstructured) bool {
	return !slices.Contains(hookPolicy.Words(manifest), "hook-succeeded")
}

// treatHook says whether Helm skips, recreates or refuses a hook.
// https://github.com/helm/helm/blob/v4.3.2/pkg/action/hooks.go
func treatHook(object deployer.Object, treatment *model.Treatment) {
	clear(treatment.Metadata)
	treatment.Force = false // --force-conflicts does not reach hooks
	before, after := runs(object.Unit, object.Manifest)
	switch policies := hookPolicy.Words(object.Manifest); {
	case hasNestedAnnotation(object.Manifest):
		treatment.Refuse = message.NestedAnnotation.Problem()
	case object.Unit.Helm.NoHooks:
		treatment.Skip = message.HooksDisabled.Problem()
	case !before && !after:
		treatment.Skip = message.HookOfOtherPhase.With(message.Evidence{Name: phaseOf(object.Unit)})
	case len(policies) == 0 || slices.Contains(policies, "before-hook-creation"):
		treatment.Recreate, treatment.RecreatesBy = true, "helm.sh/hook"
	case !object.Unit.ServerSide && (object.Live != nil || (before && after && outlivesItsRun(object.Manifest))):
		treatment.Refuse = message.HookExists.Problem()
	}
}

// hasNestedAnnotation reports whether an annotation's value is a map or a list. That fails Helm's render,
// which reads the annotations even of a hook that will not run.
func hasNestedAnnotation(manifest *unstructured.Unstructured) bool {
	for _, value := range fields.Or[map[string]any](manifest.Object, nil, "metadata", "annotations") {
		switch value.(type) {
		case map[string]any, []any:
			return true
		}
	}
	return false
}

// createdTwice finds the objects that the chart has twice, or also as a hook that is still there when their turn comes.
func createdTwice(u *model.Unit) map[kube.Key]bool {
	seen, twice := map[kube.Key]bool{}, map[kube.Key]bool{}
	for _, manifest := range model.Manifests(u.Objects) {
		key := kube.KeyIn(manifest, u.Namespace)
		before, _ := runs(u, manifest)
		isLingeringHook := before && !u.Installed.Exists && outlivesItsRun(manifest)
		if hook.On(manifest) == "" || isLingeringHook {
			if seen[key] {
				twice[key] = true
			}
			seen[key] = true
		}
	}
	return twice
}
