// Package deployer is the interface to what a deploy tool does beyond a plain server-side apply.
// Each tool is a package beneath this one, and package known lists them.
package deployer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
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
	encoded, _ := json.Marshal(fields.At(u.Resource, fields.Named("spec"))) // it was JSON before
	err = json.Unmarshal(encoded, &spec)
	return spec, err
}

// Object is a manifest about to be deployed.
type Object struct {
	api.Object
	Unit *unit.Unit
	Key  kube.Key
	// Live is nil for a new object, and for one that may not be read.
	Live   *unstructured.Unstructured
	Owners ownership.Entries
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

// Mark is a label or an annotation.
type Mark struct{ section, key string }

// Label names a label.
func Label(key string) Mark { return Mark{"labels", key} }

// Annotation names an annotation.
func Annotation(key string) Mark { return Mark{"annotations", key} }

// On reads the mark from an object, which may be nil.
func (m Mark) On(object *unstructured.Unstructured) string {
	value, _ := fields.At(object, fields.Named("metadata", m.section, m.key)).(string)
	return value
}

// Words reads a mark that holds a list, in lower case.
func (m Mark) Words(object *unstructured.Unstructured) []string {
	return strings.FieldsFunc(strings.ToLower(m.On(object)), func(r rune) bool { return r == ',' || r == ' ' })
}

// Treatment is what a deployer does with one object.
type Treatment struct {
	// Skip passes the object over, and Refuse fails on it. Misuse fails on the unit's settings, and so in a drift scan too.
	Skip, Refuse, Misuse *api.Problem
	ServerSide, Force    bool
	// Recreate is set when the old object is deleted first, and RecreateIfImmutable when only a refused update does that.
	Recreate, RecreateIfImmutable bool
	// Replace is set when the whole object is overwritten, so that what the manifest lacks is lost.
	Replace bool
	// Metadata is added to the manifest.
	Metadata map[Mark]string
	// Absorbs lists the owners whose fields the tool makes its own before it applies.
	Absorbs []ownership.Owner
	// Migrates is set when a second apply then takes over from client-side apply, and deletes what only that had set.
	Migrates bool
	// Reverts is a name pattern for owners whose additions the tool removes.
	Reverts string
	// Previous is the manifest that a client-side patch is computed against, if known. FromRecord is set when a release's
	// record has it and not the object's annotation, and KeepsDrift when the patch holds only what changed since.
	Previous               map[string]any
	FromRecord, KeepsDrift bool
	// WrongType explains a value that does not fit the schema.
	WrongType message.Obstacle
}

// Treat works out what the tool does with an object.
func Treat(tool Deployer, object Object) Treatment {
	u, profile := object.Unit, tool.Describe()
	treatment := Treatment{ServerSide: u.ServerSide, Force: u.Force, Metadata: map[Mark]string{}, WrongType: message.WrongType}
	if json.Unmarshal([]byte(Annotation(kube.LastApplied).On(object.Live)), &treatment.Previous) != nil {
		treatment.Previous = nil
	}
	// A mark that the tool has written stays, even where we cannot work out its value.
	for _, mark := range profile.Marks {
		if value := mark.On(object.Live); value != "" && mark.On(object.Manifest) == "" {
			treatment.Metadata[mark] = value
		}
	}
	tool.Treat(object, &treatment)
	if !treatment.ServerSide || profile.Forces {
		treatment.Absorb(u.FieldManager)
	}
	treatment.Force = treatment.Force || !treatment.ServerSide // only an apply can conflict
	return treatment
}

// Absorb adds to Absorbs what the manager wrote by other means than an apply.
func (t *Treatment) Absorb(manager string) {
	t.Absorbs = append(t.Absorbs, ownership.Owner{Manager: manager, Operation: ownership.Update})
}

// Absorbed reports whether the tool takes over the owner's fields as a matter of course.
func (t *Treatment) Absorbed(owner ownership.Owner) bool {
	owner.APIVersion = ""
	return slices.Contains(t.Absorbs, owner)
}

// Body is the manifest as the tool sends it. The manifest itself is untouched.
func (t *Treatment) Body(object Object) map[string]any {
	body := maps.Clone(object.Manifest.Object)
	metadata := cloneSection(body, "metadata")
	delete(metadata, "namespace")
	if object.Key.Namespace != "" {
		metadata["namespace"] = object.Key.Namespace
	}
	for mark, value := range t.Metadata {
		cloneSection(metadata, mark.section)[mark.key] = value
	}
	return body
}

func cloneSection(parent map[string]any, name string) map[string]any {
	section := map[string]any{}
	original, _ := parent[name].(map[string]any)
	maps.Copy(section, original)
	parent[name] = section
	return section
}
