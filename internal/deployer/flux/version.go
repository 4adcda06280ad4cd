package flux

import (
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// versionSuffix is what Flux puts after a plus in a chart's version. A label that is made of the version is then
// invalid, unless the chart replaces the plus.
// See VersionMetadata in
// https://github.com/fluxcd/source-controller/blob/v1.9.1/internal/controller/helmchart_controller.go
// and mutateChartWithSourceRevision in
// https://github.com/fluxcd/helm-controller/blob/v1.6.3/internal/controller/helmrelease_controller.go
type versionSuffix struct {
	// hasRevision is for twelve digits of the source's commit or digest.
	hasRevision bool
	// hasGeneration is for the generation of the HelmChart, which has valuesFiles.
	hasGeneration bool
}

// addTo gives the version with its suffix. The merge's commit is not known yet, so the suffix is the deployed
// version's if that has the same form, and else a stand-in.
func (s versionSuffix) addTo(version, deployed string) string {
	own, err := semver.NewVersion(version)
	if err != nil {
		return version // loading the chart reports it
	}
	var standIns, forms []string
	if s.hasRevision {
		standIns, forms = append(standIns, "0123456789ab"), append(forms, `[0-9a-f]{12}`)
	}
	if s.hasGeneration {
		standIns, forms = append(standIns, "1"), append(forms, `[0-9]{1,11}`)
	}
	bare, _ := own.SetMetadata("") // which is always valid
	sameForm := regexp.MustCompile("^" + regexp.QuoteMeta(bare.String()+"+") + strings.Join(forms, `\.`) + "$")
	if sameForm.MatchString(deployed) {
		return deployed
	}
	return bare.String() + "+" + strings.Join(standIns, ".")
}

// deployedVersion is the chart's version in a live HelmRelease's last revision, or empty.
func deployedVersion(release *unstructured.Unstructured) string {
	history, _ := fields.At(release, fields.Named("status", "history")).([]any)
	if len(history) == 0 {
		return ""
	}
	return fields.Or(history[0], "", "chartVersion")
}
