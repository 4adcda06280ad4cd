package render

import (
	"cmp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// capabilitiesOf gives what a chart sees as .Capabilities.
func capabilitiesOf(installation model.Installation) *common.Capabilities {
	capabilities, catalog := common.DefaultCapabilities.Copy(), cmp.Or(installation.Catalog, &kube.Catalog{})
	named := cmp.Or(installation.KubeVersion, catalog.ServerVersion)
	if bare, err := utilversion.ParseGeneric(named); err == nil && installation.AsTemplate {
		named = "v" + bare.String()
	}
	if version, err := common.ParseKubeVersion(named); err == nil {
		capabilities.KubeVersion = *version
		if installation.AsInstall {
			capabilities.KubeVersion = asServerReports(*version)
		}
	}
	offered := seq.Flat(catalog.Resources, func(resource kube.Resource) []string {
		return []string{resource.APIVersion(), resource.APIVersion() + "/" + resource.Kind}
	})
	if installation.APIVersions != "" {
		offered = strings.Split(installation.APIVersions, ",")
	}
	if installation.AsTemplate || installation.Catalog == nil {
		offered = append(offered, capabilities.APIVersions...)
	}
	capabilities.APIVersions = seq.Set(offered)
	return capabilities
}

// asServerReports gives the version as an install has it. Unlike `helm template`, an install keeps the suffix of
// v1.34.1-eks-3cfe0ce, which a chart's kubeVersion then takes for a prerelease.
// See getCapabilities in https://github.com/helm/helm/blob/v4.3.2/pkg/action/action.go
func asServerReports(parsed common.KubeVersion) common.KubeVersion {
	reported := common.KubeVersion{Version: parsed.Version, Major: parsed.Major, Minor: parsed.Minor}
	// A catalog has only the whole version. Kubernetes' build adds a plus to the minor of one with such a suffix:
	// https://github.com/kubernetes/kubernetes/blob/v1.34.1/hack/lib/version.sh
	if version, err := utilversion.ParseSemantic(parsed.Version); err == nil && version.PreRelease() != "" {
		reported.Minor += "+"
	}
	return reported
}

// failsOnSuffix reports whether a chart's kubeVersion takes the cluster's version only without its suffix.
// `helm template` drops the suffix, so it cannot show that failure.
func failsOnSuffix(wanted string, installation model.Installation) bool {
	takes := func(asInstall bool) bool {
		installation.AsInstall = asInstall
		return chartutil.IsCompatibleRange(wanted, capabilitiesOf(installation).KubeVersion.String())
	}
	return wanted != "" && installation.AsInstall && !takes(true) && takes(false)
}
