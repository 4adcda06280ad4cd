package deployer

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/source/remote"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Follower is a tool whose own objects declare further units.
type Follower interface {
	// Deployer is the name of the one that deploys a root.
	Deployer() string
	// Roots finds the folders, at or below a name of the repository, from which the tool deploys a cluster.
	Roots(repository *source.Repository, under string) []string
	// RootKey is the live object that says which root a cluster follows, and FolderOf reads that from it.
	RootKey() kube.Key
	FolderOf(root *unstructured.Unstructured) string
	// Root gives the object that deploys a root's folder.
	Root(ctx context.Context, world World, folder string) api.Object
	// Declares is true of the kinds that are units, and Consults also of those that a unit may refer to.
	Declares(kind schema.GroupKind) bool
	Consults(kind schema.GroupKind) bool
	// Agree reports whether two declarations of one unit deploy the same.
	Agree(first, second *unstructured.Unstructured) bool
	// DeployedBy names the units whose marks a live object bears, and SecretsOf the Secrets that a unit's object takes values from.
	DeployedBy(live *unstructured.Unstructured) []kube.Key
	SecretsOf(resource *unstructured.Unstructured) []string
	// Follow reads an object that declares a unit. It fetches nothing.
	Follow(ctx context.Context, world World, declared api.Object) *Plan
}

// World is what a unit can see from the cluster that its own object is in, as one commit has it.
type World interface {
	Repository() *source.Repository
	// Before is the same in the base, or nil.
	Before() World
	// Rendered has no Manifest if no unit renders the object.
	Rendered(key kube.Key) api.Object
	AllRendered(kind schema.GroupKind) []api.Object
	// Removed reports whether the change takes the object out of its unit.
	Removed(key kube.Key) bool
	Live(ctx context.Context, key kube.Key) Lookup
	// Written are the files that an object was rendered from, those with the last word last.
	Written(key kube.Key) []source.Written
	// Variables are the values of --substitute.
	Variables() map[string]string
}

// Lookup is a live object. With neither Object nor Problem, it is known not to exist.
type Lookup struct {
	Object  *unstructured.Unstructured
	Problem *api.Problem
	// Redacted is set for a Secret that has only its keys.
	Redacted bool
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
)

// Plan is a unit before it is rendered.
type Plan struct {
	// Cluster is the alias of another cluster that it deploys to, or empty.
	Cluster   string
	DependsOn []kube.Key
	Suspended bool
	// Assumed is set when neither Git nor the cluster has the object that declares it.
	Assumed bool
	// ReadsSecret is set when a Secret's value may go into its objects.
	ReadsSecret bool
	// Inputs decide, together with the objects that Render gives, whether a change touches it. If they are Unknown, every change does.
	Inputs  []any
	Unknown bool
	// EveryCommit is set when any commit makes the deployer apply all its objects again.
	EveryCommit bool
	// Variables are the inputs that the units among its objects depend on when those cannot be filled in.
	Variables []any
	Gaps      []api.Omission
	// Files are those of the repository that it is known to be made of.
	Files []source.File

	Effort Effort
	// Render is nil if there is a Problem.
	Render  func(ctx context.Context, fetcher *remote.Fetcher) Rendered
	Problem *api.Problem
}

// Rendered is a unit as far as it can be made without its cluster.
type Rendered struct {
	// Spec has its Objects or its Chart, unless there is a Problem.
	Spec    unit.Spec
	Problem *api.Problem
	// Preview are the objects that other units may need to know of, even with a Problem.
	Preview []api.Object
	// Inputs and Gaps add to the Plan's. Trigger is what makes a deployer that otherwise rests apply every object, or nil.
	Inputs  []any
	Gaps    []api.Omission
	Trigger any
	// Upkeep is nil if such a deployer leaves drift alone in between.
	Upkeep *Upkeep
	// Written are the texts that it read, and Files those of them that are in the repository.
	Written []source.Written
	Files   []source.File
	// Around are all the files in its folder, and Foreign those of them that were passed over as no manifests.
	Around, Foreign []source.File
	Locate          func(ctx context.Context, object api.Object, path fields.Path) (file string, line int)
}

// Upkeep is what a deployer puts back between two applies.
type Upkeep struct {
	Covers func(manifest *unstructured.Unstructured) bool
	// Exceptions are the rules that leave fields of those objects alone.
	Exceptions []string
}
