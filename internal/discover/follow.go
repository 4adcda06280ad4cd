package discover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Following is what following needs beyond the roots.
type Following struct {
	Fetcher *fetch.Fetcher
	// Remote and Branch are the repository's address and the branch that the change is merged into.
	// They are set only where a pipeline gives them.
	Remote, Branch string

	// Listing, if it has a Lister, takes the place of the paths.
	Listing Listing

	// Purpose is what the units are for.
	Purpose deployer.Purpose
	// followed are the roots that the run has followed so far. OtherRoots finds the rest from them.
	followed     []follow.Root
	repositories []*render.Repository
}

func (r *Search) following() follow.Options {
	options := follow.Options{
		Follower: known.Follower, RootFinder: known.RootFinder, DeclarationFinder: known.DeclarationFinder,
		Fetcher: r.Fetcher, Clusters: aliases{r}, ConfigEdited: !r.SameConfig, Purpose: r.Purpose,
		StandsIn: r.MayStandIn(),
	}
	if r.Drift {
		options.Purpose = deployer.Scanning
	}
	return options
}

// follow gives the units that a target leads to. given reads its paths as they are.
func (r *Search) follow(ctx context.Context, target Root, given func() ([]model.Spec, error)) ([]model.Spec, error) {
	root := follow.Root{Units: target.Units, Whole: len(target.Paths) == 0, Flags: target.Flags}
	root.Shallow = !target.Follows()
	root.Query = r.Query
	root.Name, root.Cluster = target.Name, target.Cluster
	root.Rules, root.Managers = target.File.Rules, target.File.Managers
	root.Variables = target.Substitute
	var err error
	if root.Head, err = r.open(ctx, target); err != nil {
		return nil, err
	}
	if target.Base != nil && target.Base.Reading.Dir != "" {
		if root.Base, err = r.openBase(ctx, root.Head, target.Base.Reading); err != nil {
			root.Base = nil
			root.Note(message.BaseUnread, message.Evidence{Err: err})
		}
	} else if target.IsBaseUnknown {
		root.Note(message.BaseNotHeld, message.Evidence{})
	}

	// A comparison that does not start at the repository's top has seen only a part of the change.
	if r.Change != nil && r.Change.NameOf(root.Head.Top) == "." {
		root.Change = r.Change
	}

	if r.Listing.Lister != nil {
		return r.followListed(ctx, root)
	}
	if target.namesDeclaration() && !root.Whole {
		return r.followNamed(ctx, target, root, given)
	}
	folders := foldersOf(target, root.Head)
	var fromCluster []model.Spec
	if root.Whole && isFor(target, known.RootFinder.Deployer()) {
		fromCluster = r.followLiveFlux(ctx, root, folders)
		folders = unusedBy(fromCluster, root.Head, folders)
	}
	roots := seq.Map(folders, func(folder string) follow.Root {
		root.Folder = folder
		return root
	})
	switch {
	case len(roots) > 0:
		findInBase(roots)
		err = cmp.Or(r.place(ctx, roots, len(fromCluster) > 0), r.stranded(ctx, roots[0]))
	case !root.Whole:
		root.Cluster = r.homeOf(target.Cluster)
		var specs []model.Spec
		if specs, err = given(); err != nil {
			return nil, err
		}
		root.Given, err = r.draftGiven(ctx, root.Cluster, specs)
		recognise(&root, seq.Flat(root.Given, func(u follow.Given) []model.Object { return u.Objects }))
		roots = []follow.Root{root}
	}
	if err != nil {
		return nil, err
	}
	r.followed = append(r.followed, roots...)
	specs := seq.Flat(roots, func(root follow.Root) []model.Spec { return r.following().Specs(ctx, root) })
	specs = slices.Concat(fromCluster, specs)
	if root.Whole && isFor(target, known.DeclarationFinder.Deployer()) {
		root.Folder, root.Cluster = "", r.homeOf(root.Cluster)
		specs = append(specs, r.followStandalone(ctx, root, specs)...)
	}
	if len(specs) == 0 {
		return nil, fmt.Errorf("no paths to check, and no Flux or Argo CD repository here; "+
			"run `ssa-preflight init`, name a file, a folder, a chart or `-`, "+
			"pass --helmfile or --atmos, or list `paths` in %s. "+
			"An audit needs none: see `ssa-preflight audit --help`", config.DefaultPath)
	}
	return specs, nil
}

// isFor is false if a setting describes another deploy than the tool's own.
func isFor(target Root, tool string) bool {
	ownSettings := target.FieldManager + target.Namespace + target.Release + target.Application + target.Kustomization
	return cmp.Or(target.Deployer, tool) == tool && ownSettings == ""
}

func (r *Search) open(ctx context.Context, target Root) (*render.Repository, error) {
	first := cmp.Or(seq.First(target.Paths, func(path string) bool { return path != model.Stdin }), ".")
	for _, earlier := range r.repositories {
		isAlike := maps.Equal(earlier.Replacements, target.Sources) &&
			reflect.DeepEqual(earlier.Plugins, target.Plugins)
		if earlier.Top == target.Reading.TopOf(first) && isAlike {
			return earlier, nil
		}
	}
	repository, err := target.Reading.Open(first)
	if err != nil {
		return nil, err
	}
	repository.Replacements, repository.Plugins = target.Sources, target.Plugins
	if r.Remote != "" {
		repository.Remotes = append(repository.Remotes, r.Remote)
	}
	if r.Branch != "" {
		repository.Branches = []string{r.Branch}
	}
	repository.FetchSubmodules(ctx, r.Fetcher, edits.SubmodulesOf(repository))
	r.repositories = append(r.repositories, repository)
	return repository, nil
}

// foldersOf gives the root folders that the paths stand for.
// It gives none if a setting describes another deploy, or if any path holds no root.
func foldersOf(target Root, repository *render.Repository) (folders []string) {
	if !isFor(target, known.RootFinder.Deployer()) {
		return nil
	}
	paths := target.Paths
	if len(paths) == 0 {
		paths = []string{repository.Top}
	}
	for _, name := range seq.Map(paths, repository.NameOf) {
		_, isChart := repository.File(path.Join(name, "Chart.yaml"))
		if name == "" || isChart || !repository.IsFolder(name) {
			return nil
		}
		found := known.RootFinder.Roots(repository, name)
		if len(found) == 0 {
			return nil
		}
		// --follow=false stops at the objects given, so it does not go down to the roots below a path.
		if !target.Follows() && (len(paths) > 1 || !slices.Equal(found, []string{name})) {
			return nil
		}
		folders = append(folders, found...)
	}
	named := seq.Where(folders, func(folder string) bool { return path.Base(folder) == target.Name })
	if len(named) == 1 {
		return named
	}
	return seq.Set(folders)
}

// findInBase gives each root its folder in the base.
// A repository's only root is the same root in both commits, wherever the change moves it.
func findInBase(roots []follow.Root) {
	base := roots[0].Base
	if base == nil {
		return
	}
	earlier := sync.OnceValue(func() []string { return known.RootFinder.Roots(base, ".") })
	for index := range roots {
		switch root := &roots[index]; {
		case root.Whole && len(roots) == 1 && len(earlier()) == 1:
			root.FolderBefore = earlier()[0]
		case base.IsFolder(root.Folder) && (!root.Whole || slices.Contains(earlier(), root.Folder)):
			root.FolderBefore = root.Folder
		}
	}
}

// stranded is the error for a change that takes away the folder which the cluster still syncs.
func (r *Search) stranded(ctx context.Context, root follow.Root) error {
	if root.FolderBefore == "" || root.Head.IsFolder(root.FolderBefore) {
		return nil
	}
	live := (aliases{r}).LookUp(ctx, root.Cluster, known.RootFinder.RootKey()).Object
	if live == nil || known.RootFinder.FolderOf(root.Base, live) != root.FolderBefore {
		return nil
	}
	return fmt.Errorf("the cluster is deployed from %s, which this change removes, so Flux would stop; "+
		"keep that folder until the cluster's flux-system points at %s",
		escape.Line(root.FolderBefore), escape.Line(root.Folder))
}

func (r *Search) draftGiven(ctx context.Context, alias string, specs []model.Spec) (units []follow.Given, err error) {
	for index := range specs {
		specs[index].Cluster = alias
	}
	for _, spec := range r.setAside(specs) {
		u, err := DraftOffline(ctx, spec, r.Clusters.Targets[spec.Cluster].DefaultNamespace())
		if err != nil {
			return nil, err
		}
		units = append(units, follow.Given{Unit: u, Digested: r.digestPaths(ctx, spec)})
	}
	return units, nil
}

// place says which cluster each root is checked against: the cluster that a flag maps the folder's name to,
// or else the run's own cluster, if that is deployed from the root. With isTaken, it is deployed from none of them.
func (r *Search) place(ctx context.Context, roots []follow.Root, isTaken bool) error {
	home := roots[0].Cluster
	names := seq.Map(roots, func(root follow.Root) string { return path.Base(root.Folder) })
	if len(seq.Set(names)) < len(names) {
		names = seq.Map(roots, func(root follow.Root) string { return root.Folder })
	}
	isMapped := func(name string) bool {
		_, mapped := r.Clusters.Mapped[name]
		return mapped && home == ""
	}
	isHere := func(follow.Root) bool { return !isTaken }
	isUnmapped := func(name string) bool { return !isMapped(name) }
	if len(roots) > 1 && !isTaken && slices.ContainsFunc(names, isUnmapped) && r.Purpose != deployer.Listing {
		folder, err := r.ownFolder(ctx, roots, names)
		switch {
		case err != nil && !slices.ContainsFunc(names, isMapped):
			return err
		case err != nil: // the run may well have no cluster of its own, beside those that it maps
			isHere = func(follow.Root) bool { return false }
		case folder != "":
			isHere = func(root follow.Root) bool { return root.Folder == folder }
		case r.isAmong(home, seq.Where(names, isMapped)): // so a flag says which root is its own
			isHere = func(follow.Root) bool { return false }
		}
	}
	for index, name := range names {
		root := &roots[index]
		if len(roots) > 1 || isTaken {
			root.Name = strings.TrimPrefix(root.Name+"/"+name, "default/")
		}
		root.Elsewhere = !isMapped(name) && !isHere(*root)
		if root.Elsewhere || isMapped(name) {
			root.Cluster = name
		}
	}
	return nil
}

// isAmong reports whether one alias stands for the same cluster as one of the others.
func (r *Search) isAmong(alias string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		return r.Clusters.AddressOf(other).Fingerprint() == r.Clusters.AddressOf(alias).Fingerprint()
	})
}

// ownFolder is the root that the run's own cluster is deployed from. It is empty for a cluster that has no Flux.
func (r *Search) ownFolder(ctx context.Context, roots []follow.Root, names []string) (string, error) {
	choose := fmt.Sprintf("name one as the path, or map each with --cluster-context %s=CONTEXT", names[0])
	live := (aliases{r}).LookUp(ctx, roots[0].Cluster, known.RootFinder.RootKey())
	if live.Problem != nil {
		return "", fmt.Errorf("the repository has the roots %s, and the cluster does not say which is its own; %s. %w",
			phrase.List(names), choose, live.Problem.Err())
	}
	if live.Object == nil {
		return "", nil
	}
	folder := known.RootFinder.FolderOf(roots[0].Head, live.Object)
	if !slices.ContainsFunc(roots, func(root follow.Root) bool { return root.Folder == folder }) {
		return "", fmt.Errorf("the cluster is deployed from %s, and the repository has the roots %s; "+
			"check the context, or %s",
			escape.Line(folder), phrase.List(names), choose)
	}
	return folder, nil
}

// OtherRoots gives the units of the repositories' roots that the run has not followed.
// An edit must leave their files alone.
func (r *Search) OtherRoots(ctx context.Context) (specs []model.Spec) {
	for _, alike := range seq.Group(r.followed, func(root follow.Root) *render.Repository { return root.Head }) {
		for _, folder := range known.RootFinder.Roots(alike[0].Head, ".") {
			covers := func(root follow.Root) bool { return root.Folder == folder || root.Folder == "" }
			if slices.ContainsFunc(alike, covers) {
				continue
			}
			other := follow.Root{Spec: model.Spec{Name: folder}, Folder: folder, Head: alike[0].Head, Elsewhere: true}
			specs = append(specs, r.following().Specs(ctx, other)...)
		}
	}
	return specs
}
