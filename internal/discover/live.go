package discover

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A deploy often starts from an Application or a Kustomization that Terraform or a person made, and that only the
// cluster has. This file finds those roots.

// finder reads the cluster with one alias.
type finder struct {
	aliases
	alias string
}

func (f finder) Look(ctx context.Context, kind schema.GroupVersionKind, namespace, name, selector string) model.Found {
	return f.aliases.Look(ctx, f.alias, kind, namespace, name, selector)
}

// deployed is the commit that the cluster follows until the merge.
func deployed(root follow.Root) *render.Repository { return cmp.Or(root.Base, root.Head) }

// liveRoots is empty where the cluster may not be asked. An edit that no other unit reads is then reported as such.
func (r *Search) liveRoots(
	ctx context.Context, root follow.Root, alias string, tool deployer.LiveRootFinder,
) []deployer.Standalone {
	if r.hasNoCluster(alias) {
		return nil
	}
	live := tool.LiveRoots(ctx, finder{aliases{r}, alias}, deployed(root))
	return seq.Map(live, func(each *unstructured.Unstructured) deployer.Standalone {
		declared := model.Object{Manifest: deployer.AsDeclared(each)}
		return deployer.Standalone{Object: declared, Cluster: alias, Origin: deployer.InCluster}
	})
}

// followLiveFlux starts from the cluster's own Kustomizations, if none of the folders is the cluster's root.
// A repository whose files state its one root needs no question.
func (r *Search) followLiveFlux(ctx context.Context, root follow.Root, folders []string) []model.Spec {
	if len(folders) == 1 && known.RootFinder.States(root.Head, folders[0]) {
		return nil
	}
	live := r.liveRoots(ctx, root, root.Cluster, known.RootFinder)
	isFound := func(each deployer.Standalone) bool {
		folder := known.RootFinder.FolderOf(deployed(root), each.Manifest)
		isMoved := !root.Head.IsFolder(folder) && len(folders) > 0
		return kube.KeyOf(each.Manifest) == known.RootFinder.RootKey() && (isMoved || slices.Contains(folders, folder))
	}
	if len(live) == 0 || slices.ContainsFunc(live, isFound) {
		return nil
	}
	root.Standalone, root.StandaloneBefore = live, live
	r.followed = append(r.followed, root)
	return r.following().Specs(ctx, root)
}

// filesOf gives all that the units read.
func filesOf(specs []model.Spec) sets.Set[string] {
	return sets.New(seq.Flat(specs, func(spec model.Spec) []string { return spec.FileUse.Used() })...)
}

// unusedBy keeps the folders of which the units read nothing. The others only looked like roots.
func unusedBy(specs []model.Spec, repository *render.Repository, folders []string) []string {
	used := filesOf(specs)
	return seq.Where(folders, func(folder string) bool {
		isUsed := func(file model.File) bool { return used.Has(file.Path) }
		return !slices.ContainsFunc(repository.FilesUnder(folder), isUsed)
	})
}
