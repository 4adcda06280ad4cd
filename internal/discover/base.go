package discover

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Base is a checkout of the commit before the change.
type Base struct {
	Reading render.Options
	// Submodules has the commit of each by its path from the top, for a base that is only an archive. It may be nil.
	Submodules map[string]string
}

// StandsForRepository is true when some root has no paths, and so answers for every file.
func (r *Search) StandsForRepository() bool {
	return r.Listing.Lister == nil && slices.ContainsFunc(r.Roots, func(root Root) bool { return len(root.Paths) == 0 })
}

// OpenSides lists the checkout and its base: from the top for a run with no paths, and else from the working directory.
func (r *Search) OpenSides() (head, base *render.Repository, err error) {
	if r.StandsForRepository() {
		head, err = r.open(r.Roots[0])
	} else {
		head, err = r.Roots[0].Reading.OpenWorkingDir()
	}
	if err != nil || r.Base == nil {
		return head, nil, err
	}
	if base, err = head.Before(r.Base.Reading); err != nil {
		return head, nil, nil // the roots say that the base cannot be read, and check everything
	}
	return head, base, nil
}

// compareWithBase gives nil where an earlier step has made the manifests, from files that this run cannot know.
func (r *Search) compareWithBase() (*edits.Change, error) {
	if r.Base == nil {
		return nil, nil
	}
	head, base, err := r.OpenSides()
	if base == nil {
		return nil, err
	}
	submodules := r.Base.Submodules
	if submodules != nil {
		submodules = map[string]string{}
		for name, commit := range r.Base.Submodules {
			if inside := render.Within(head.FromTop(head.Top), name); inside != "" {
				submodules[inside] = commit
			}
		}
	}
	change := edits.Between(head, base, submodules)
	paths := seq.Flat(r.Roots, func(root Root) []string { return root.Paths })
	if slices.ContainsFunc(seq.Map(paths, change.NameOf), change.IsGenerated) {
		return nil, nil
	}
	return change, nil
}
