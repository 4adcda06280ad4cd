// Package follow goes from a root to every unit that it leads to, in the change and in its base,
// and tells which of those units the change touches.
package follow

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/skip"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Options are the same for every root of a run.
type Options struct {
	Follower          deployer.Follower
	RootFinder        deployer.RootFinder
	DeclarationFinder deployer.DeclarationFinder
	Fetcher           *fetch.Fetcher
	Clusters          Clusters
	// ConfigEdited is set unless the base has the same config file.
	ConfigEdited bool
	// StandsIn is set when an edited unit on a cluster that is not mapped can be checked against its base.
	StandsIn bool
	// Checking and Scanning leave the suspended units alone. Listing renders only what may declare units.
	Purpose deployer.Purpose
}

// Clusters gives access to a run's clusters, by alias.
type Clusters interface {
	// Mapped reports whether a flag says which cluster the alias stands for.
	Mapped(alias string) bool
	LookUp(ctx context.Context, alias string, key kube.Key) model.Lookup
	Look(ctx context.Context, alias string, kind schema.GroupVersionKind, namespace, name, selector string) model.Found
	Capabilities(ctx context.Context, alias string) *kube.Catalog
}

func (o Options) lists() bool { return o.Purpose == deployer.Listing }

// Given is a unit that has paths and no declaration.
type Given struct {
	*model.Unit
	// Digested compares it with its base.
	Digested skip.Unit
}

// Named is a declaration that the user names, with the paths that stand for its source.
type Named struct {
	model.Object
	Paths *deployer.Paths
}

// Root is where following starts: a folder that the RootFinder deploys, Given units of any deployer,
// a Named declaration, or Standalone declarations.
type Root struct {
	// Spec has what all the units share. Its Name is the root's.
	model.Spec
	Folder string
	// FolderBefore is the Folder in the base, or empty if the root is new.
	FolderBefore string
	Given        []Given
	// Either is nil if its commit does not have the unit.
	Named, NamedBefore *Named
	// Following starts at those Standalone declarations that no other reaches.
	// With Listed, they are a program's own list, and following starts at all of them.
	Standalone, StandaloneBefore []deployer.Standalone
	Listed                       bool
	// Retired are those of such a list that the program uninstalls.
	Retired []deployer.Standalone
	// Base is nil without one.
	Head, Base *render.Repository
	// Change compares the two. It may be nil even with a Base.
	Change *edits.Change
	Flags  model.FlagValues
	// Units are the values of --unit.
	Units model.Selection
	// Whole is set when the root stands for the repository, so that a changed manifest anywhere is its concern.
	Whole bool
	// Elsewhere is set when no flag maps its cluster.
	Elsewhere bool
	// Shallow is --follow=false: the units that the root's objects declare are not followed.
	Shallow bool
	// BaseIsOutput is set when the base is only what the paths held. Base is then a copy of Head, and proves nothing.
	BaseIsOutput bool
}

// Specs gives the root's units, each after the one that declares it, and then those that only the base has.
func (o Options) Specs(ctx context.Context, root Root) []model.Spec {
	run := &run{Options: o, root: root, wanted: map[id]bool{}}
	if root.Base != nil {
		run.base = run.newWalk(ctx, root.Base, nil)
	}
	run.head = run.newWalk(ctx, root.Head, run.base)
	// What is fetched may declare more units, or bring what others use.
	for more := true; more; more = run.wantMore() {
		if run.base != nil {
			run.base.settle(ctx)
		}
		run.head.settle(ctx)
		run.compare()
		run.readSuspensions(ctx)
	}
	run.reliedOn = sync.OnceValue(run.base.unconfirmed)
	return run.specs()
}

// run is one root's two walks.
type run struct {
	Options
	root       Root
	head, base *walk
	// wanted are the units that are fetched and checked.
	wanted map[id]bool
	// digested is what the rule for skipping is told of each of the change's units.
	digested map[id]*skip.Unit
	// suspensions are what the cluster says of the units that are to be checked.
	suspensions map[id]deployer.Suspension
	// reliedOn are the names that the base uses, and that nothing confirms.
	reliedOn func() sets.Set[string]
	// shifted are the CRDs, autoscalers and Namespaces that the change adds or alters.
	shifted []*unstructured.Unstructured
	// editedConfig are the ConfigMaps and Secrets that it alters.
	editedConfig []kube.Key
	// opensAll is set once an object in shifted may govern any unit's objects.
	// Each unit is then rendered as far as it can be with no fetch.
	opensAll bool
}

func (r *run) isWanted(n *node) bool {
	switch {
	case r.lists():
		return n.plan.Effort != deployer.IfChecked
	case r.isLeftOut(n) || n.blocked != nil:
		return false
	case n.plan.Effort == deployer.Eager:
		return true
	case r.compared(n).Skipped:
		return r.mayUseEditedConfig(n)
	case r.Purpose == deployer.Copying && !r.selects(n):
		return n.plan.Effort == deployer.IfCached // it may be a selected unit's parent
	}
	return !r.rests(n) // a selected unit may need its CRDs, or share an object with it
}

func (r *run) standsIn() bool { return r.StandsIn && r.base != nil }

// isLeftOut is true of a unit on a cluster that is not mapped, unless its base can stand in for that cluster.
func (r *run) isLeftOut(n *node) bool { return n.elsewhere && (!r.standsIn() || !r.isEdited(n)) }

// mayUseEditedConfig is true of a unit whose declaration names a ConfigMap or a Secret that the change edits beside it.
// It is rendered, though not checked, to learn whether its Pods restart.
func (r *run) mayUseEditedConfig(n *node) bool {
	return slices.ContainsFunc(r.editedConfig, func(key kube.Key) bool {
		isBeside := n.given == nil && key.Namespace == n.Namespace
		return isBeside && strings.Contains(fields.JSON(n.declared.Manifest.Object), key.Name)
	})
}

func (r *run) wantMore() (more bool) {
	if !r.opensAll && slices.ContainsFunc(r.shifted, governs) {
		r.opensAll, more = true, true
	}
	for _, n := range r.head.nodes {
		if n.plan.Effort != deployer.Always && !r.wanted[n.id] && r.isWanted(n) {
			r.wanted[n.id], more = true, true
		}
	}
	// A dropped unit is rendered too, since its objects stand in where the deployer's inventory cannot be read.
	for _, n := range seq.Where(r.gone(), func(n *node) bool {
		return n.plan.Effort != deployer.Always && !r.wanted[n.id] && (!n.elsewhere || r.standsIn()) && r.isDropped(n)
	}) {
		r.wanted[n.id], more = true, true
	}
	return more
}

func (r *run) selects(n *node) bool { return r.root.Units.Has(n.name) }
