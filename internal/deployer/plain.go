package deployer

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Plain is a tool that only applies. A deployer embeds it, and overrides what its tool does differently.
type Plain Profile

// Describe gives the profile.
func (p Plain) Describe() Profile { return Profile(p) }

// Configure has no resource to read.
func (Plain) Configure(*unit.Unit) error { return nil }

// Render renders a chart as for a first install, and leaves other objects as they are.
func (Plain) Render(ctx context.Context, u *unit.Unit, cluster Cluster) {
	RenderChart(ctx, u, cluster, 0)
}

// Settle keeps the default mode.
func (Plain) Settle(*unit.Unit, func() Survey) {}

// Treat keeps the default handling.
func (Plain) Treat(Object, *Treatment) {}

// Ignores ignores nothing.
func (Plain) Ignores(Object, fields.Path) (bool, message.Code) { return false, message.Code{} }

// LacksCRD applies CRDs in time.
func (Plain) LacksCRD(*unit.Unit, api.Source, api.Source) *api.Problem { return nil }

// Cede has no setting to offer.
func (Plain) Cede(Object, []fields.Path) []message.Remedy { return nil }

// Force has no command to offer.
func (Plain) Force(Object) message.Evidence { return message.Evidence{} }

// RenderChart renders the unit's chart, if it has one, on top of a release's revision.
func RenderChart(ctx context.Context, u *unit.Unit, cluster Cluster, revision int) {
	if u.Chart != nil {
		u.Rendering = u.Chart.Render(ctx, source.Installation{
			Release: u.Release.Name, Namespace: u.Namespace, Revision: revision, Catalog: cluster.Capabilities(), ForDrift: u.Drift,
		})
	}
}

// SpecOf decodes the spec of the unit's Resource. Without one it gives the zero spec.
func SpecOf[Spec any](u *unit.Unit) (spec Spec, err error) {
	content, _ := fields.At(u.Resource, fields.Named("spec")).(map[string]any)
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &spec)
	return spec, err
}
