package deployer

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// Paths are what the user gives in place of a declaration's source, with --application or --kustomization.
// The unit deploys to the run's own cluster, whatever the declaration says.
type Paths struct {
	// Spec has the settings from flags and the config file, and the objects or the chart that the paths hold.
	model.Spec
	// Tree is set when the deployer can read the paths itself, as the Folder of a source.
	Tree   *render.Tree
	Folder string
	// Packaged is set for a chart that is an archive, or comes from a chart repository.
	Packaged *render.ChartFiles
	// DefaultNamespace is the kubeconfig's, or empty.
	DefaultNamespace string
}

// AreOutputOf reports whether every object has the label or annotation by which a deployer tracks it.
// They have then come from that deployer's own build, and must not be built again.
func (p *Paths) AreOutputOf(isTracked func(manifest *unstructured.Unstructured) bool) bool {
	manifests := model.Manifests(p.Objects)
	for _, manifest := range manifests {
		if !isTracked(manifest) {
			return false
		}
	}
	return len(manifests) > 0
}
