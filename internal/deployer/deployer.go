// Package deployer is the interface to what a deploy tool does beyond a plain server-side apply.
// Each tool is a package beneath this one, and package known lists them.
package deployer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Deployer is one tool. Render and Settle make a unit, in that order. The rest only read it.
type Deployer interface {
	Describe() Profile
	// Validate refuses an object of the tool's Resource kind that the tool could not use either.
	Validate(resource *unstructured.Unstructured) error
	// Render turns the unit's sources into the objects that the tool deploys.
	Render(ctx context.Context, u *model.Unit, cluster Cluster)
	// Settle decides how the unit is applied where no setting says so, or fails if only a setting can decide.
	// Calling live reads the live objects.
	Settle(u *model.Unit, live func() Survey) error

	// Deploy is the tool's driver. It really applies and prunes the unit, with the tool's own code where that can be
	// imported.
	Deploy(ctx context.Context, deploy Deploy)
	// Treat describes how the tool handles one object, for the sake of explaining what its deploy did.
	Treat(object Object, treatment *model.Treatment)
	// Ignores reports whether a setting of the tool leaves the field to others. The caveat explains a near miss.
	Ignores(object Object, path fields.Path) (ignored bool, caveat message.Code)
	// Stalls reports whether the tool deploys none of the unit for as long as the object lacks its Namespace or CRD.
	// A unit that this one declares can then never bring it.
	Stalls(u *model.Unit, manifest *unstructured.Unstructured, lacking schema.GroupKind) bool
	// Cede is the tool's own way to leave fields to others. Without one, they leave the manifest.
	Cede(object Object, paths []fields.Path) []message.Remedy
	// Force has the one-time command that takes the fields as its Snippet. A tool that always forces has none.
	Force(object Object) message.Evidence

	Pruner
}

// Profile is what is always true of a tool.
type Profile struct {
	// Name is the value of --deployer, Title what a sentence calls it, and Manager its field manager.
	Name, Title, Manager string
	// Managers is a pattern for the names that it writes under, where each installation has its own.
	Managers string
	// ClientSide is the default mode. Switchable is set when a setting can change it.
	ClientSide, Switchable bool
	// Forces is set for a tool that never fails on ownership, and ForcesAll when one force covers more than a file.
	Forces, ForcesAll bool
	// InOrder is set for a tool that looks up every kind first, and then applies the objects as they come.
	InOrder bool
	// ContinuesOnError is set for a tool that applies the other objects although one fails.
	ContinuesOnError bool
	// ReadsWholeFolders is set for a tool that fails on a YAML or JSON file in its folder that is no manifest.
	ReadsWholeFolders bool
	// OnlyDeclared is set for a tool that takes its manifests from its Resource, and so deploys nobody's files.
	OnlyDeclared bool
	// Generates is set when the manifests are the tool's output, so that editing them is pointless.
	Generates bool
	// Substitutes is set when Render fills in the unit's Variables.
	Substitutes bool
	// Unrestricted is set when its kustomizations may read files outside their folders.
	Unrestricted bool
	// Renderers limits what the tool can deploy. Empty means anything. ForCharts takes over when the source is a chart.
	Renderers []api.Renderer
	ForCharts Deployer
	// Marks are how the tool tracks an object, the telling one first. Hook is on the objects that it runs as hooks.
	Marks []kube.MetadataKey
	Hook  kube.MetadataKey
	// Signals are the annotations by which a person asks the tool to act. They are not reported as drift.
	Signals []string
	// Resource is the kind that configures the tool. Overrides are its settings that change what its source renders.
	Resource  schema.GroupKind
	Overrides []string
	// Keeps are the kinds of the keys by which the tool knows its units.
	Keeps []schema.GroupKind
	// Recorded are the fields, by kind, that decide what the tool deletes.
	Recorded map[schema.GroupKind][]string
	// Markers are the labels and annotations, besides Marks, that decide what the tool deletes, and when.
	Markers []kube.MetadataKey
	// Folder is the field of its Resource that names what it deploys.
	Folder string
	// Values is the field of its Resource that holds a chart's values. Such a Resource takes post-renderers too.
	Values string
	// Switch is how it is moved from client-side to server-side apply.
	Switch message.Action
	// LeavesOrphans is set when the tool has an inventory, but deletes nothing unless it is told to.
	LeavesOrphans bool
}

// Cluster is what a render may ask.
type Cluster interface {
	model.Finder
	Reachable() bool
	// Namespace is the kubeconfig's default, or empty.
	Namespace() string
	// Capabilities is what the cluster offers, or nil if that is unknown.
	Capabilities() *kube.Catalog
	// Find and Release give nil for an object that is absent, and for a record that cannot be read.
	Find(ctx context.Context, key kube.Key) (*unstructured.Unstructured, error)
	Release(ctx context.Context, namespace, name string) *model.ReleaseRecord
	// Lacks and LacksKind are true only where the absence is certain, which a dump or a missing right leaves open.
	Lacks(ctx context.Context, key kube.Key) bool
	LacksKind(kind schema.GroupVersionKind) bool
}

// Survey is what a unit's live objects say about who deploys them.
type Survey []Metadata

// Metadata is the part of a live object that a Survey keeps.
type Metadata struct {
	Namespace, Name string
	Annotations     map[string]string
	ManagedFields   []managedfields.Owner
}

// Writers lists the managers that match the pattern, and have written to any of the objects in that way.
func (s Survey) Writers(pattern, operation string) []string {
	owners := seq.Flat(s, func(live Metadata) []managedfields.Owner { return live.ManagedFields })
	return seq.Set(seq.Pick(owners, func(owner managedfields.Owner) (string, bool) {
		isSameWay := owner.Operation == operation && owner.Subresource == ""
		return owner.Manager, pattern != "" && isSameWay && fields.MatchName(pattern, owner.Manager)
	}))
}

// Wrote reports whether there are such Writers.
func (s Survey) Wrote(pattern, operation string) bool { return len(s.Writers(pattern, operation)) > 0 }

// Plain is a tool that only applies. A deployer embeds it, and overrides what its tool does differently.
type Plain Profile

// Describe gives the profile.
func (p Plain) Describe() Profile { return Profile(p) }

// Validate has no resource to read.
func (Plain) Validate(*unstructured.Unstructured) error { return nil }

// Render renders a chart as `helm template` does, and leaves other objects as they are.
func (p Plain) Render(ctx context.Context, u *model.Unit, cluster Cluster) {
	if u.Chart == nil {
		return
	}
	RenderChart(ctx, u, model.Installation{Catalog: cluster.Capabilities()})
	if u.LooksUp {
		u.Note(message.LookupIsEmpty, message.Evidence{Deployer: p.Title})
	}
}

// Settle keeps the default mode.
func (Plain) Settle(*model.Unit, func() Survey) error { return nil }

// Treat keeps the default handling.
func (Plain) Treat(Object, *model.Treatment) {}

// Ignores ignores nothing.
func (Plain) Ignores(Object, fields.Path) (bool, message.Code) { return false, "" }

// Stalls deploys the other objects.
func (Plain) Stalls(*model.Unit, *unstructured.Unstructured, schema.GroupKind) bool { return false }

// Cede has no setting to offer.
func (Plain) Cede(Object, []fields.Path) []message.Remedy { return nil }

// Force has no command to offer.
func (Plain) Force(Object) message.Evidence { return message.Evidence{} }

// RenderChart renders the unit's chart, if it has one. The unit completes the installation.
func RenderChart(ctx context.Context, u *model.Unit, installation model.Installation) {
	if u.Chart != nil {
		installation.Release = u.Release.Name
		installation.Namespace = u.Namespace
		installation.ForDrift = u.Drift
		u.Rendering = u.Chart.Render(ctx, installation)
		u.RenderedChart = u.Chart
		u.Installation = installation
	}
}

// SpecOf decodes the spec of the unit's Resource. Without one it gives the zero spec.
func SpecOf[Spec any](u *model.Unit) (Spec, error) { return SettingsIn[Spec](u.Resource) }

// Object is a manifest about to be deployed.
type Object struct {
	model.Object
	Unit *model.Unit
	Key  kube.Key
	// Live is nil for a new object, and for one that may not be read.
	Live   *unstructured.Unstructured
	Owners managedfields.Entries
	// Untouched is set when the base has the manifest exactly as it is.
	Untouched bool
}

// LacksNamespace reports whether the object needs one, and neither it nor a setting names one.
func (o Object) LacksNamespace() bool {
	return o.Key.Namespace != "" && o.Manifest.GetNamespace() == "" && !o.Unit.EnforceNamespace
}

// Pointer spells a field as a JSON Pointer into the manifest, or else into the live object.
func (o Object) Pointer(path fields.Path) string {
	return cmp.Or(fields.Pointer(o.Manifest.Object, path), fields.Pointer(cmp.Or(o.Live, o.Manifest).Object, path))
}

// Covered reports whether the field is at or beneath one of the JSON Pointers.
func (o Object) Covered(path fields.Path, pointers []string) bool {
	pointer := o.Pointer(path)
	return pointer != "" && slices.ContainsFunc(pointers, func(prefix string) bool {
		return strings.HasPrefix(pointer+"/", strings.TrimSuffix(prefix, "/")+"/")
	})
}
