package discover

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// followStandalone follows the declarations in the repository that the units so far do not reach.
func (r *Search) followStandalone(ctx context.Context, root follow.Root, reached []model.Spec) []model.Spec {
	used := sets.New(seq.Flat(reached, func(spec model.Spec) []string { return spec.FileUse.Used() })...)
	gather := func(repository *render.Repository) []deployer.Standalone {
		all := known.DeclarationFinder.FindDeclarations(ctx, repository)
		return seq.Where(all, func(each deployer.Standalone) bool {
			file, _ := root.Head.File(each.Name)
			hasFollowed := func(spec model.Spec) bool { return spec.Origin.Followed[kube.KeyOf(each.Manifest)] }
			return !used.Has(file.Path) && !slices.ContainsFunc(reached, hasFollowed)
		})
	}
	root.Standalone = gather(root.Head)
	if root.Base != nil && (len(root.Standalone) > 0 || len(reached) == 0) {
		root.StandaloneBefore = gather(root.Base)
	}
	if len(root.Standalone)+len(root.StandaloneBefore) == 0 {
		return nil
	}
	inEitherCommit := slices.Concat(root.Standalone, root.StandaloneBefore)
	recognise(&root, seq.Map(inEitherCommit, func(each deployer.Standalone) model.Object { return each.Object }))
	r.followed = append(r.followed, root)
	return r.following().Specs(ctx, root)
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
