package model

import (
	"context"
	"crypto/sha256"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Installation is what a render needs to know of the cluster.
type Installation struct {
	Release, Namespace string
	// Revision is the release's last, or 0 before its first install.
	Revision int
	// Catalog is nil for Helm's default capabilities.
	Catalog *kube.Catalog
	// AsTemplate adds Helm's default API versions to the cluster's, as `helm template` does.
	AsTemplate bool
	// AsInstall is set where Helm itself installs or upgrades the release, and so asks the server for its version.
	AsInstall bool
	// KubeVersion and APIVersions, a comma list, replace the cluster's.
	KubeVersion, APIVersions string
	// SkipSchema leaves the values unvalidated.
	SkipSchema bool
	// Kustomized says which documents the deployer passes through Kustomize.
	Kustomized Kustomized
	// Later stands for a render at another time.
	Later bool
	// Finder answers `lookup`. Without one, that finds nothing.
	Finder Finder
	// ForDrift asks for a second render, which shows what differs from one to the next.
	ForDrift bool
	// Blind makes the render fail if it asks for anything that only the cluster knows.
	// That includes the namespace, if Namespace is empty.
	Blind bool
}

// Kustomized is the part of a chart's output that Kustomize reads before Helm applies it. Zero is none of it.
type Kustomized int

// The parts.
const (
	KustomizedButHooks Kustomized = iota + 1
	KustomizedWhole
)

// Rendering is a chart's objects, its crds/ first. A chart that does not render gives one object with a Problem.
type Rendering struct {
	Objects []Object
	// EmptyCRDs are the files in crds/ that hold no object, by their names in the chart.
	EmptyCRDs []string
	// LooksUp is set when the chart asked for a live object.
	LooksUp bool
	// UnreadSchema says why its values could not be validated, or is empty.
	UnreadSchema string
	// Unanswered are the lookups that a Finder could not answer.
	Unanswered []Question
	// UsedSecret is set when the chart looked a Secret up, or was given a value that Git does not have.
	UsedSecret bool
	// TooLargeToRecord is set when Helm's record of the release would not fit its Secret.
	TooLargeToRecord bool
}

// Omitting is what a search found for one object.
type Omitting struct {
	// Values drop its fields and change nothing else. They are nil if none do.
	Values map[string]any
	// NearMiss is a switch, as --set spells it, that drops a field but also changes, adds or removes objects
	// of the kinds in AlsoChanged.
	NearMiss    string
	AlsoChanged []string
}

// Chart is a Helm chart with its values, ready to render.
type Chart struct {
	// Name and Version are the chart's own, and Root its folder as reports show it.
	Name, Version, Root string
	// Digest covers every file of the chart, and the values.
	Digest [sha256.Size]byte
	// AsksRevision is set when what it renders may depend on whether the release exists.
	AsksRevision bool
	Templates
}

// Templates are a chart's files and values. Package render has them, since only it runs Helm.
type Templates interface {
	// Source stands for the chart as a whole.
	Source() api.Source
	// Mentions reports whether any of its files or values has the text.
	Mentions(text string) bool
	// Values are those that it was given. Nothing may modify them.
	Values() map[string]any
	// Defaults are the chart's own values. Nothing may modify them.
	Defaults() map[string]any
	// HasValues reports whether it was given any.
	HasValues() bool
	// Credentials are those among its values and its defaults.
	Credentials() sets.Set[string]
	// Render gives objects that are shared, so nothing may modify one. Preview is a Render that is not kept.
	Render(ctx context.Context, installation Installation) Rendering
	Preview(ctx context.Context, installation Installation) Rendering
	// Reusing is the chart with its values laid over a release's, and withDefaults with that release's defaults too.
	Reusing(record *ReleaseRecord, withDefaults bool) *Chart
	// ValuesWithout looks for the values under which each object lacks the unwanted fields.
	ValuesWithout(
		ctx context.Context, installation Installation, unwanted map[kube.Key][]fields.Path,
	) map[kube.Key]*Omitting
	// ValuesFile is the file in which a person would set those values.
	ValuesFile(values map[string]any) string
}
