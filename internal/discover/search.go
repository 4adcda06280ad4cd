package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/skip"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Search finds the units of one run.
type Search struct {
	model.Query
	Clusters *cluster.Pool
	Roots    []Root
	// OtherTargets are those of the config file that the run does not check.
	// With ProtectsOtherTargets, an edit must leave their files alone.
	// AdHoc is set when the run has paths of its own, and so may stand for one of them.
	OtherTargets                []Root
	ProtectsOtherTargets, AdHoc bool
	// HasBase is set when the run has a base, be that only rendered output. LacksSandbox is set in the Go API.
	HasBase, LacksSandbox bool
	// Base is nil unless the run has a checkout of the base to compare its own with.
	Base *Base
	// BaseConfig is the base's config file, or nil without a base. SameConfig is set when it is unchanged.
	BaseConfig *config.File
	SameConfig bool
	Following

	// Removed are the units that only the base has. Find sets them, and Change.
	Removed []model.Spec
	// Change is nil unless there is a Base, and the units are made from the checkout's files.
	Change *edits.Change
}

// Found is a unit that a search has found.
type Found struct {
	Spec model.Spec
	// Named is set when errors must say which of several units they are about.
	Named bool
	// Optional is set when the config file does not select the unit.
	Optional bool
	// Follows is false under --follow=false.
	Follows bool
	// Unchanged are the objects of a unit that IsSkippedPaths.
	Unchanged []model.Object
}

// IsSkippedPaths is true of a skipped unit that has paths and no declaration.
func (f Found) IsSkippedPaths() bool {
	return f.Spec.Comparison.Skipped && !f.Spec.IsDeclared() && !f.IsOmitted()
}

// IsOmitted is true of a unit that is no part of the result, but for what is left out with it.
func (f Found) IsOmitted() bool { return f.Spec.Origin != nil && f.Spec.Origin.Omitted }

// Find reads every root before any cluster is contacted, and tells which units the change leaves as they were.
func (r *Search) Find(ctx context.Context) (units []Found, err error) {
	r.Clusters.Status("reading manifests")
	r.Roots = seq.Map(r.Roots, func(root Root) Root { return root.Fetching(ctx, r.Fetcher) })
	if err := r.completeBase(ctx); err != nil {
		return nil, err
	}
	if r.Change, err = r.compareWithBase(ctx); err != nil {
		return nil, err
	}
	// A program that lists releases can take values from anywhere.
	r.IsCommitted = r.SafeValues && r.Change != nil && r.Listing.Lister == nil && r.Change.IsCommitted()
	for _, root := range r.Roots {
		specs, err := r.specsOf(ctx, root)
		if err != nil {
			return nil, About(root.Name, len(r.Roots) > 1, err)
		}
		specs = r.setAside(specs)
		for _, spec := range specs {
			found := Found{
				Spec: spec, Follows: root.Follows(),
				Named: len(r.Roots)+len(specs) > 2, Optional: !root.Configured.Has(spec.Name),
			}
			if found.IsSkippedPaths() {
				found.Unchanged = r.objectsOf(ctx, spec)
			}
			units = append(units, found)
		}
	}
	r.standIn(ctx, units)
	return units, nil
}

// setAside keeps the units that only the base has, and gives the others.
func (r *Search) setAside(specs []model.Spec) []model.Spec {
	isRemoved := func(spec model.Spec) bool { return spec.Removal != 0 }
	r.Removed = append(r.Removed, seq.Where(specs, isRemoved)...)
	return slices.DeleteFunc(specs, isRemoved)
}

// specsOf follows a root unless its paths plainly declare nothing, which spares them a walk of the whole repository.
func (r *Search) specsOf(ctx context.Context, root Root) ([]model.Spec, error) {
	given := sync.OnceValues(func() ([]model.Spec, error) { return root.Specs(r.Query) })
	isAsked := config.IsSet(root.Follow) || len(root.Paths) == 0 || len(root.Units) > 0
	if !isAsked && !root.namesDeclaration() {
		if specs, err := given(); err == nil && !slices.ContainsFunc(specs, known.MayDeclare) {
			for index, spec := range specs {
				unit := r.digestPaths(ctx, spec)
				unit.ConfigEdited = !r.SameConfig
				specs[index].Comparison = unit.Compare()
			}
			return specs, nil
		}
	}
	return r.follow(ctx, root, given)
}

func (r *Search) digestPaths(ctx context.Context, spec model.Spec) skip.Unit {
	return skip.OfPaths(ctx, spec, r.Clusters.Targets[spec.Cluster].DefaultNamespace())
}

// objectsOf gives what some paths hold, with no cluster.
func (r *Search) objectsOf(ctx context.Context, spec model.Spec) []model.Object {
	if spec.Chart == nil {
		return spec.Objects
	}
	namespace := cmp.Or(r.Clusters.Targets[spec.Cluster].DefaultNamespace(), "default")
	return spec.Chart.Render(ctx, spec.Installation(namespace)).Objects
}

// SelectsNone is the error of a run that has no unit to speak for, or else nil.
func (r *Search) SelectsNone(units []Found) error {
	isDropped := slices.ContainsFunc(r.Removed, func(spec model.Spec) bool {
		return spec.Removal != model.FromParent && !spec.IsUnselected()
	})
	if isDropped || slices.ContainsFunc(units, func(found Found) bool { return !found.IsOmitted() }) {
		return nil
	}
	const cause = "no unit is selected on a cluster that is mapped; " +
		"`ssa-preflight units` lists the names that --unit can match"
	gaps := seq.Flat(units, func(found Found) []message.Omission { return found.Spec.Origin.Gaps })
	unmapped := seq.First(gaps, func(gap message.Omission) bool { return gap.Cause == api.OmittedOtherCluster })
	if unmapped.Name != "" {
		return fmt.Errorf("%s. %s: %w", cause, unmapped.Title(), &message.Error{Reason: unmapped.Reason})
	}
	return errors.New(cause)
}

// IsShare is true of a run that --unit narrows.
func (r *Search) IsShare() bool {
	return slices.ContainsFunc(r.Roots, func(root Root) bool { return len(root.Units) > 0 })
}

// About says which target an error is about, where there are several.
func About(name string, several bool, err error) error {
	if several && err != nil {
		return fmt.Errorf("target %s: %w", name, err)
	}
	return err
}
