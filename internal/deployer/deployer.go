// Package deployer is the interface to what a deploy tool does beyond a plain server-side apply.
// Each tool is a package beneath this one, and package known lists them.
package deployer

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Deployer is one tool. Configure, Render and Settle make a unit, in that order. The rest only read it.
type Deployer interface {
	Describe() Profile
	// Configure fills the unit in from its Resource. An error means that the tool could not use that either.
	Configure(u *unit.Unit) error
	// Render turns the unit's sources into the objects that the tool deploys.
	Render(ctx context.Context, u *unit.Unit, cluster Cluster)
	// Settle decides how the unit is applied where no setting says so. Calling live reads the live objects.
	Settle(u *unit.Unit, live func() Survey)

	// Treat adjusts the default handling of one object.
	Treat(object Object, treatment *Treatment)
	// Ignores reports whether a setting of the tool leaves the field to others. The caveat explains a near miss.
	Ignores(object Object, path fields.Path) (ignored bool, caveat message.Code)
	// LacksCRD is the tool's refusal, if any, of an object whose CRD comes with the same change.
	LacksCRD(u *unit.Unit, object, crd api.Source) *api.Problem
	// Cede is the tool's own way to leave fields to others. Without one, they leave the manifest.
	Cede(object Object, paths []fields.Path) []message.Remedy
	// Force has the one-time command that takes the fields as its Snippet. A tool that always forces has none.
	Force(object Object) message.Evidence
}

// Profile is what is always true of a tool.
type Profile struct {
	// Name is the value of --deployer, Title what a sentence calls it, and Manager its field manager.
	Name, Title, Manager string
	// ClientSide is the default mode. Switchable is set when a setting can change it.
	ClientSide, Switchable bool
	// Forces is set for a tool that never fails on ownership, and ForcesAll when one force covers more than a file.
	Forces, ForcesAll bool
	// Generates is set when the manifests are the tool's output, so that editing them is pointless.
	Generates bool
	// Substitutes is set when Render fills in the unit's Variables.
	Substitutes bool
	// Renderers limits what the tool can deploy. Empty means anything. ForCharts takes over when the source is a chart.
	Renderers []api.Renderer
	ForCharts Deployer
	// Marks are how the tool tracks an object, the telling one first. Hook is on the objects that it runs as hooks.
	Marks []Mark
	Hook  Mark
	// Resource is the kind that configures the tool. Unread are its settings that change the deploy, and that we do not follow.
	Resource schema.GroupKind
	Unread   []string
}

// Cluster is what a render may ask.
type Cluster interface {
	Reachable() bool
	// Namespace is the kubeconfig's default, or empty.
	Namespace() string
	// Capabilities is what the cluster offers, or nil if that is unknown.
	Capabilities() *kube.Catalog
	// Find and Release give nil for an object that is absent, and for a record that cannot be read.
	Find(ctx context.Context, key kube.Key) (*unstructured.Unstructured, error)
	Release(ctx context.Context, namespace, name string) *api.ReleaseRecord
}

// Survey is what a unit's live objects say about who deploys them.
type Survey []Metadata

// Metadata is the part of a live object that a Survey keeps.
type Metadata struct {
	Annotations   map[string]string
	ManagedFields []ownership.Owner
}

// Wrote reports whether the manager has written to any of the objects in that way.
func (s Survey) Wrote(manager, operation string) bool {
	return slices.ContainsFunc(s, func(live Metadata) bool {
		return slices.ContainsFunc(live.ManagedFields, func(owner ownership.Owner) bool {
			return owner.Manager == manager && owner.Operation == operation && owner.Subresource == ""
		})
	})
}
