package discover

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// followStandalone follows the declarations, in Git or only in a cluster, that the units so far do not reach.
func (r *Search) followStandalone(ctx context.Context, root follow.Root, soFar []model.Spec) []model.Spec {
	reached := seq.Where(soFar, func(spec model.Spec) bool { return spec.Removal == 0 })
	used := filesOf(reached)
	gather := func(repository *render.Repository) []deployer.Standalone {
		all := known.DeclarationFinder.FindDeclarations(ctx, repository)
		return seq.Where(all, func(each deployer.Standalone) bool {
			file, _ := root.Head.File(each.Name)
			return !used.Has(file.Path) && !hasFollowed(reached, each)
		})
	}
	head, base := gather(root.Head), []deployer.Standalone(nil)
	if root.Base != nil && (len(head) > 0 || len(reached) == 0) {
		base = gather(root.Base)
	}
	recognise(&root, seq.Flat(slices.Concat(head, base), func(each deployer.Standalone) []model.Object {
		return append([]model.Object{each.Object}, each.Declares...)
	}))

	clusters := r.clustersOfEnvironments(ctx, root.Cluster, seq.Unique(slices.Concat(base, head), fileOf))
	head, base = onClusters(head, clusters), onClusters(base, clusters)
	head = append(head, stranded(root.Head, base)...)
	var live []deployer.Standalone
	if len(head)+len(base) > 0 || len(soFar) == 0 { // a repository that Flux deploys whole needs no question
		for _, alias := range seq.Set(append(slices.Collect(maps.Values(clusters)), root.Cluster)) {
			live = append(live, r.liveRoots(ctx, root, alias, known.DeclarationFinder)...)
		}
	}
	live = seq.Where(live, func(each deployer.Standalone) bool {
		isInGit := func(other deployer.Standalone) bool {
			isStated := other.Origin == deployer.InFile || other.Origin == deployer.FromValues
			return isStated && kube.KeyOf(other.Manifest) == kube.KeyOf(each.Manifest)
		}
		return !slices.ContainsFunc(head, isInGit) && !slices.ContainsFunc(base, isInGit) && !hasFollowed(soFar, each)
	})
	root.Standalone, root.StandaloneBefore = slices.Concat(live, head), slices.Concat(live, base)
	if len(root.Standalone)+len(root.StandaloneBefore) == 0 {
		return nil
	}
	r.followed = append(r.followed, root)
	return r.following().Specs(ctx, root)
}

func fileOf(each deployer.Standalone) string { return each.Name }

func hasFollowed(specs []model.Spec, declared deployer.Standalone) bool {
	key := kube.KeyOf(declared.Manifest)
	return slices.ContainsFunc(specs, func(spec model.Spec) bool { return spec.Origin.Followed[key] })
}

// homeOf is the alias of the cluster that a root's own objects are in.
// A flag may map that cluster by the name that the deployer has for it.
func (r *Search) homeOf(alias string) string {
	if _, isMapped := r.Clusters.Mapped[known.DeclarationFinder.Home()]; isMapped && alias == "" {
		return known.DeclarationFinder.Home()
	}
	return alias
}

// recognise guesses the addresses of a checkout that has no remote, such as an archive.
// It takes those by which the declarations seem to refer to the checkout.
func recognise(root *follow.Root, declared []model.Object) {
	if slices.ContainsFunc(root.Head.Remotes, func(address string) bool {
		return strings.Contains(address, ":") && !strings.HasPrefix(address, "file:")
	}) {
		return
	}
	guessed := known.DeclarationFinder.Addresses(root.Head, declared)
	root.Head.Remotes = slices.Concat(root.Head.Remotes, guessed)
	if root.Base != nil {
		root.Base.Remotes = root.Head.Remotes
	}
	if len(guessed) > 0 {
		root.Note(message.AssumedAddress, message.Evidence{Names: seq.Map(guessed, render.Normalized)})
	}
}
