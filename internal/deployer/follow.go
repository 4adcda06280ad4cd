package deployer

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Follower is a tool whose own objects declare further units.
type Follower interface {
	// Declares is true of the kinds that are units, and Consults also of those that a unit may refer to.
	Declares(kind schema.GroupKind) bool
	Consults(kind schema.GroupKind) bool
	// Agree reports whether two declarations of one unit deploy the same.
	Agree(first, second *unstructured.Unstructured) bool
	// Follow reads an object that declares a unit. It fetches nothing.
	Follow(ctx context.Context, world World, declared model.Object) *Plan
}

// Followers is several as one, since each may deploy the others' objects.
type Followers []Follower

func (f Followers) of(kind schema.GroupKind) Follower {
	return seq.First(f, func(each Follower) bool { return each.Declares(kind) })
}

// Declares is true if any of them does.
func (f Followers) Declares(kind schema.GroupKind) bool { return f.of(kind) != nil }

// Consults is true if any of them does.
func (f Followers) Consults(kind schema.GroupKind) bool {
	return slices.ContainsFunc(f, func(each Follower) bool { return each.Consults(kind) })
}

// Agree asks the one whose kind it is.
func (f Followers) Agree(first, second *unstructured.Unstructured) bool {
	return f.of(kube.KeyOf(first).GroupKind).Agree(first, second)
}

// Follow asks the one whose kind it is.
func (f Followers) Follow(ctx context.Context, world World, declared model.Object) *Plan {
	return f.of(kube.KeyOf(declared.Manifest).GroupKind).Follow(ctx, world, declared)
}

// LiveRootFinder is a Follower whose first objects may be only in the cluster.
type LiveRootFinder interface {
	// LiveRoots gives the live objects from which the tool starts to deploy the repository.
	LiveRoots(ctx context.Context, cluster model.Finder, repository *render.Repository) []*unstructured.Unstructured
}

// RootFinder is a Follower that deploys a cluster from one folder, and may put a Secret's values into what it deploys.
type RootFinder interface {
	LiveRootFinder
	// Deployer is the name of the one that deploys a root.
	Deployer() string
	// Roots finds the folders, at or below a name of the repository, from which the tool deploys a cluster.
	Roots(repository *render.Repository, under string) []string
	// States is false of a root that only looks like one.
	States(repository *render.Repository, folder string) bool
	// RootKey is the live object that says which root a cluster follows, and FolderOf reads that from it.
	RootKey() kube.Key
	FolderOf(repository *render.Repository, root *unstructured.Unstructured) string
	// Root gives the object that deploys a root's folder.
	Root(ctx context.Context, world World, folder string) model.Object
	// DeployedBy names the units whose marks a live object bears.
	DeployedBy(live *unstructured.Unstructured) []kube.Key
	// TakesSecrets reports whether a unit's own object, which may be nil, gives the unit a secret input.
	TakesSecrets(resource *unstructured.Unstructured) bool
}

// DeclarationFinder is a Follower whose first objects a person applies, from anywhere in the repository.
type DeclarationFinder interface {
	LiveRootFinder
	Deployer() string
	// FindDeclarations finds every declaration, whether or not a unit deploys it.
	FindDeclarations(ctx context.Context, repository *render.Repository) []Standalone
	// Addresses are those that the declarations seem to mean the repository by.
	Addresses(repository *render.Repository, declared []model.Object) []string
	// Resembles reports whether a live object is the declared one, although the two may not Agree.
	Resembles(declared, live *unstructured.Unstructured) bool
	// Home is the alias of the cluster that it runs in.
	Home() string
}

// Origin says how a Standalone declaration was found.
type Origin int

// The origins.
const (
	// InFile is one that the repository spells out, or that a program lists.
	InFile Origin = iota
	// FromDefaults is one that a chart renders under its own values, which may not be those of any deploy.
	FromDefaults
	// FromValues is one that a chart renders under the values of the environment that its cluster has.
	FromValues
	// ForEnvironment is an assumed root, which deploys a chart with the values of one environment.
	ForEnvironment
	// InCluster is one that only the cluster has.
	InCluster
)

// Standalone is a declaration that following may start from.
type Standalone struct {
	model.Object
	Origin Origin
	// Chart is the folder of the chart that a root for an environment deploys.
	Chart string
	// Declares are the declarations that a root ForEnvironment renders.
	Declares []model.Object
	// Name is its file in the tree, or the kustomization, the Chart.yaml or the values file that renders it.
	Name string
	// Files are all the files that go into the declaration.
	Files []model.File
	// IsAlone is set when its file has nothing but declarations.
	IsAlone bool
	// Cluster is the alias of its cluster, where a Lister or its Origin says which that is.
	Cluster string
	// Release is its release's name, and IsRetired is set if that release is to be uninstalled.
	Release   string
	IsRetired bool
	// Logins are for its chart's repository, where a Lister has any.
	Logins fetch.Logins
}

// HasCluster reports whether its Origin says which cluster it is for.
func (s Standalone) HasCluster() bool { return s.Origin != InFile && s.Origin != FromDefaults }

// Purpose is what a run wants its units for.
type Purpose int

// The purposes.
const (
	Checking Purpose = iota
	Scanning
	Copying
	Listing
	Rendering
)

// World is what a unit can see from the cluster that its own object is in, as one commit has it.
type World interface {
	Repository() *render.Repository
	// Before is the same in the base, or nil.
	Before() World
	// Rendered has no Manifest if no unit renders the object.
	Rendered(key kube.Key) model.Object
	AllRendered(kind schema.GroupKind) []model.Object
	// Removed reports whether the change takes the object out of its unit.
	Removed(key kube.Key) bool
	Live(ctx context.Context, key kube.Key) model.Lookup
	// Look reads at once, where Live waits until nothing more can be rendered.
	model.Finder
	// Mapped reports whether a flag says where the cluster with an alias is.
	Mapped(alias string) bool
	// Capabilities are those of the cluster with the alias, or of this cluster if the alias is empty. They may be nil.
	Capabilities(ctx context.Context, alias string) *kube.Catalog
	Purpose() Purpose
	// Written are the files that an object was rendered from, those with the last word last.
	Written(key kube.Key) []render.Written
	// Variables are the values of --substitute.
	Variables() map[string]string
	// Paths is nil unless the user gives paths in place of this unit's source.
	Paths() *Paths
	// MaskedVariables has a placeholder for each of those that is a credential from the command line.
	MaskedVariables() map[string]string
}

// Effort says when a unit is rendered.
type Effort int

// The efforts.
const (
	// Always is for a unit that needs no fetch, and may declare others.
	Always Effort = iota
	// IfCached is for one that may declare others, and is fetched only if it is to be checked.
	IfCached
	// IfChecked is for one that is left alone unless it is to be checked.
	IfChecked
	// Eager is for one that is fetched in any case, since it is there to declare others.
	Eager
)

// Suspension is whether a cluster has a unit suspended, and what ends that.
type Suspension int

// The suspensions.
const (
	NotSuspended Suspension = iota
	// SuspendedUntilApplied ends when the unit's declaration is next applied.
	SuspendedUntilApplied
	// SuspendedUntilResumed outlasts that apply.
	SuspendedUntilResumed
)

// Plan is a unit before it is rendered.
type Plan struct {
	// Cluster is the alias of another cluster that it deploys to, or empty.
	Cluster string
	// DependsOn are the units that must be deployed before it, and Needs those that must only exist.
	DependsOn, Needs []kube.Key
	// StillRuns is set when it is Suspended in Git, and with no base to ask, not yet in the cluster.
	Suspended, StillRuns bool
	// Suspension reads the unit's live object. It is nil under a deployer that cannot be suspended.
	Suspension func(live *unstructured.Unstructured) Suspension
	// SyncedByHand is set when only a person deploys it.
	SyncedByHand bool
	// Assumed is set when neither Git nor the cluster has the object that declares it.
	Assumed bool
	// ReadsSecret is set when a Secret's value may go into its objects.
	ReadsSecret bool
	// Inputs decide, together with the objects that Render gives, whether a change touches the unit.
	// If the inputs are Unknown, every change touches it.
	Inputs  []any
	Unknown bool
	// EveryCommit is set when any commit makes the deployer apply all its objects again.
	EveryCommit bool
	// CorrectsOnCommit is set when any commit makes it do so if one of them has drifted.
	CorrectsOnCommit bool
	// OnlyCharts is set when it fetches nothing else, so that it hardly declares further units.
	OnlyCharts bool
	// Variables are the inputs that the units among its objects depend on when those cannot be filled in.
	Variables []any
	Gaps      []message.Omission
	// Unconfirmed are the names that it uses for things of which no file and no cluster shows that they exist.
	// Each is a gap only if no unit of the base uses that name.
	Unconfirmed []message.Omission
	// Refusals are why its deployer deploys nothing of it, although it can be rendered.
	Refusals []message.Reason
	// Files are those of the repository that it is known to be made of.
	Files []model.File

	Effort Effort
	// Render is nil if there is a Problem.
	Render  func(ctx context.Context, fetcher *fetch.Fetcher) Rendered
	Problem *message.Problem
}

// Rendered is a unit as far as it can be made without its cluster.
type Rendered struct {
	// Spec has its Objects or its Chart, unless there is a Problem.
	Spec    model.Spec
	Problem *message.Problem
	// Preview are the objects that other units may need to know of, even with a Problem.
	Preview []model.Object
	// Inputs and Gaps add to the Plan's.
	Inputs []any
	Gaps   []message.Omission
	// Trigger is what makes a deployer that otherwise rests apply every object, or nil.
	Trigger any
	// Unknown is set when it may declare any unit, so that every change touches it.
	Unknown bool
	// DriftCorrection is nil if such a deployer leaves drift alone in between.
	DriftCorrection *DriftCorrection
	// Written are the texts that it read, and Files those of them that are in the repository.
	Written []render.Written
	Files   []model.File
	// Around are all the files in its folder, and Foreign those of them that were passed over as no manifests.
	Around, Foreign []model.File
	Locate          func(ctx context.Context, object model.Object, path fields.Path) (file string, line int)
}

// DriftCorrection is what a deployer puts back between two applies.
type DriftCorrection struct {
	Covers func(manifest *unstructured.Unstructured) bool
	// Exceptions are the rules that leave fields of those objects alone.
	Exceptions []string
	// Lapsed is set when the cluster has it switched off for now.
	Lapsed bool
}

// Previewed is an object as other units may refer to it:
// in the deployer's namespace, if it names none and may need one.
func Previewed(object model.Object, namespace string) model.Object {
	place := func(manifest *unstructured.Unstructured) *unstructured.Unstructured {
		if manifest == nil || manifest.GetNamespace() != "" || kube.IsFoundation(kube.KeyOf(manifest).GroupKind) {
			return manifest
		}
		placed := &unstructured.Unstructured{Object: maps.Clone(manifest.Object)}
		placed.Object["metadata"] = maps.Clone(fields.Or(manifest.Object, map[string]any{}, "metadata"))
		placed.SetNamespace(namespace)
		return placed
	}
	object.Manifest = place(object.Manifest)
	object.Masked = place(object.Masked)
	object.Rerendered = nil
	return object
}

// AsDeclared gives a live object as a manifest would have it.
func AsDeclared(live *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := kube.KeyOf(live).Stub(live.GroupVersionKind().Version)
	manifest.Object["spec"] = live.Object["spec"]
	annotations := live.GetAnnotations()
	delete(annotations, kube.LastApplied)
	manifest.SetAnnotations(annotations)
	return manifest
}
