package deployers

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

const clientSideKubectl = "kubectl-client-side-apply"

// LastApplied decodes the manifest that client-side apply last sent, or is nil.
func LastApplied(live *unstructured.Unstructured) map[string]any {
	var previous map[string]any
	if text := (Mark{annotations, kube.LastApplied}).On(live); text == "" || utiljson.Unmarshal([]byte(text), &previous) != nil {
		return nil
	}
	return previous
}

func kubectlForce(run Run, object Subject) string {
	command := "kubectl apply --server-side --force-conflicts --field-manager=" + plain.Shell(run.FieldManager)
	// The flag is a default for the whole file, and kubectl refuses objects that name another namespace.
	if object.Key.Namespace != "" && object.Manifest.GetNamespace() == "" {
		command += " -n " + plain.Shell(object.Key.Namespace)
	}
	switch object.Source {
	case Kustomize:
		return command + " -k " + plain.Shell(object.Root)
	case Chart, Piped:
		return command + " -f -"
	default:
		return command + " -f " + plain.Shell(object.File)
	}
}
