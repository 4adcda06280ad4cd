package discover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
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
func (r *Search) OpenSides(ctx context.Context) (head, base *render.Repository, err error) {
	if r.StandsForRepository() {
		head, err = r.open(ctx, r.Roots[0])
	} else {
		head, err = r.Roots[0].Reading.OpenWorkingDir()
	}
	if err != nil || r.Base == nil {
		return head, nil, err
	}
	if base, err = r.openBase(ctx, head, r.Base.Reading); err != nil {
		return head, nil, nil // the roots say that the base cannot be read, and check everything
	}
	return head, base, nil
}

// openBase fetches the base's submodules if the head is a whole checkout, whose own were fetched.
func (r *Search) openBase(
	ctx context.Context, head *render.Repository, reading render.Options,
) (*render.Repository, error) {
	base, err := head.Before(reading)
	if err != nil || head.Checkout == "" {
		return base, err
	}
	commits := r.baseSubmodules(head)
	if commits == nil {
		commits = edits.SubmodulesOf(base)
	}
	base.FetchSubmodules(ctx, r.Fetcher, commits)
	return base, nil
}

// baseSubmodules are those of a base that is only an archive, by their names in the head. They may be nil.
func (r *Search) baseSubmodules(head *render.Repository) map[string]string {
	if r.Base == nil || r.Base.Submodules == nil {
		return nil
	}
	submodules := map[string]string{}
	for name, commit := range r.Base.Submodules {
		if inside := render.Within(head.FromTop(head.Top), name); inside != "" {
			submodules[inside] = commit
		}
	}
	return submodules
}

// compareWithBase gives nil where an earlier step has made the manifests, from files that this run cannot know.
func (r *Search) compareWithBase(ctx context.Context) (*edits.Change, error) {
	if r.Base == nil {
		return nil, nil
	}
	head, base, err := r.OpenSides(ctx)
	if base == nil {
		return nil, err
	}
	change := edits.Between(head, base, r.baseSubmodules(head))
	paths := seq.Flat(r.Roots, func(root Root) []string { return root.Paths })
	if slices.ContainsFunc(seq.Map(paths, change.NameOf), change.IsGenerated) {
		return nil, nil
	}
	return change, nil
}

// completeBase writes the submodules into a base that is an archive of our own, for the paths that are read from disk.
func (r *Search) completeBase(ctx context.Context) error {
	if r.Base == nil || len(r.Base.Submodules) == 0 || r.StandsForRepository() {
		return nil
	}
	head, err := r.open(ctx, r.Roots[0])
	if err != nil {
		return err
	}
	base, err := r.openBase(ctx, head, r.Base.Reading)
	if err != nil {
		return nil // the roots say that the base cannot be read
	}
	for _, name := range seq.Where(base.Under("."), base.HasFetched) {
		content, err := base.Bytes(name)
		to := filepath.Join(base.Top, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, []byte(content), 0o600))
		if err != nil {
			return fmt.Errorf("the base's submodules: %w", err)
		}
	}
	return nil
}
