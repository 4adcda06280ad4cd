package embedded

import (
	"runtime/debug"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/compatibility"
	baseversion "k8s.io/component-base/version"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// emulatedMinors is how far back Kubernetes keeps the code of its feature gates.
const emulatedMinors = 3

// emulate makes the server behave as the cluster's version, or the nearest that it can, and serve the beta APIs that
// the cluster has turned on.
// The feature gates belong to the process, so this also changes any other server that it runs.
func emulate(settings *options.ServerRunOptions, cluster *kube.Catalog) error {
	globals := settings.GenericServerRunOptions.ComponentGlobalsRegistry
	effective := globals.EffectiveVersionFor(compatibility.DefaultKubeComponent).(compatibility.MutableEffectiveVersion)
	own := effective.BinaryVersion()
	minor := own.Minor()
	if cluster != nil && cluster.Minor() != 0 {
		minor = min(max(cluster.Minor(), minor-emulatedMinors), minor)
		for _, resource := range cluster.Resources {
			if strings.Contains(resource.Version, "beta") && !kube.MayBeCustom(resource.Group) {
				settings.APIEnablement.RuntimeConfig[resource.APIVersion()+"/"+resource.Plural] = "true"
			}
		}
	}
	effective.SetEmulationVersion(utilversion.MajorMinor(own.Major(), minor))
	err := globals.Set()
	// A new CEL expression may use what the version before had. The library would stop at the oldest that it emulates.
	if older := olderThanEmulated(cluster); older != 0 {
		minor = uint(older)
	}
	effective.SetMinCompatibilityVersion(utilversion.MajorMinor(own.Major(), minor-1))
	return err
}

// olderThanEmulated is zero unless the cluster is older than the server can behave.
func olderThanEmulated(cluster *kube.Catalog) olderCluster {
	oldest := utilversion.MustParse(baseversion.DefaultKubeBinaryVersion).Minor() - emulatedMinors
	if cluster == nil || cluster.Minor() >= oldest {
		return 0
	}
	return olderCluster(cluster.Minor())
}

// builtVersion reports the Kubernetes release that is linked in. Without linker flags,
// which `go install` cannot pass, the server would call itself v0.0.0-master.
type builtVersion struct{ compatibility.EffectiveVersion }

func (v builtVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion, info.GitCommit = "v"+info.Major+"."+info.Minor+".0", ""
	if build, known := debug.ReadBuildInfo(); known {
		for _, module := range build.Deps {
			if module.Path == "k8s.io/kubernetes" {
				info.GitVersion = module.Version
			}
		}
	}
	return info
}
