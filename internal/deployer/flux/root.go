package flux

import (
	"context"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// RootKey is the Kustomization that a bootstrap or the Flux Operator makes.
func (Follower) RootKey() kube.Key {
	return kube.Key{GroupKind: kustomizationKind, Namespace: system, Name: system}
}

// FolderOf gives a Kustomization's path in the repository.
func (Follower) FolderOf(repository *render.Repository, root *unstructured.Unstructured) string {
	return layoutOf(repository).folderOf(root)
}

// Root gives the Kustomization that deploys a root folder. It prefers the one in the folder by which the folder
// deploys itself, or points the cluster at another folder. Next comes the live one, and last an assumed one.
func (f Follower) Root(ctx context.Context, world deployer.World, folder string) model.Object {
	repository := world.Repository()
	l := layoutOf(repository)
	own := l.ownRoot(repository, folder)
	if own.Manifest != nil && !hasVariablePath(own.Manifest) {
		return own
	}
	root := model.Object{Manifest: l.assumedRoot(folder), Source: api.Source{File: repository.Shown(folder)}}
	switch live := world.Live(ctx, kube.KeyOf(root.Manifest)); {
	case live.Object != nil && l.folderOf(live.Object) == folder:
		root.Manifest = live.Object
	case live.Problem != nil && !live.Problem.Is(message.NoCluster):
		root.Inexact = &live.Problem.Reason
	}
	return root
}

func hasVariablePath(kustomization *unstructured.Unstructured) bool {
	return strings.Contains(pathOf(kustomization), "$")
}

// assumedRoot is what a FluxInstance makes for the folder, or else what a bootstrap does.
func (l layout) assumedRoot(folder string) *unstructured.Unstructured {
	source, inSource := bootstrapSource, folder
	if sync := seq.First(l.syncs, func(each instanceSync) bool { return each.folder() == folder }); sync.source != nil {
		source, inSource = kube.KeyOf(sync.source), sync.path
	}
	key := kube.Key{GroupKind: kustomizationKind, Namespace: source.Namespace, Name: source.Name}
	root := key.Stub(kustomizev1.GroupVersion.Version)
	deployer.MarkAssumed(root)
	root.Object["spec"] = map[string]any{
		"path":      inSource,
		"sourceRef": map[string]any{"kind": source.Kind, "name": source.Name},
	}
	return root
}

// ownRoot builds the folder, and gives its Kustomization that deploys the folder itself, or else its flux-system.
// An overlay may patch in the path and the variables, which Flux then fills into that Kustomization too.
func (l layout) ownRoot(repository *render.Repository, folder string) model.Object {
	name, text, _, err := generate(repository, l.tree, folder, l.assumedRoot(folder))
	if err != nil {
		return model.Object{}
	}
	built := repository.Build(l.tree, name, text, buildSettings).Objects
	kustomizations := seq.Pick(built, func(object model.Object) (model.Object, bool) {
		return object, object.Problem == nil && kube.KeyOf(object.Manifest).GroupKind == kustomizationKind
	})
	kustomizations = seq.Map(kustomizations, func(object model.Object) model.Object {
		variables := inlineVariables(object.Manifest)
		if len(variables) == 0 {
			return object
		}
		filled := Substitute([]model.Object{object}, labels.Merge(l.mayBeEmpty(), variables), false)[0]
		object.Manifest = filled.Manifest // which is as it was if a variable is not known
		return object
	})
	deploysFolder := func(object model.Object) bool {
		// Another source may have a folder of the same name.
		from := sourceOf(object.Manifest)
		isSource := func(manifest *unstructured.Unstructured) bool { return kube.KeyOf(manifest) == from }
		address, _ := setting(seq.First(model.Manifests(built), isSource), "url").(string)
		isOwn := from.Name == system || address == "" || repository.IsAt(address) || l.topOf(address) != ""
		return isOwn && l.folderOf(object.Manifest) == folder
	}
	if own := seq.First(kustomizations, deploysFolder); own.Manifest != nil {
		return own
	}
	return seq.First(kustomizations, func(object model.Object) bool {
		return kube.KeyOf(object.Manifest) == Follower{}.RootKey()
	})
}

// LiveRoots gives the cluster's Kustomizations that deploy a folder of the repository, and that no other such deploys.
// Of those that the repository's files declare, it gives only flux-system.
func (f Follower) LiveRoots(
	ctx context.Context, cluster model.Finder, repository *render.Repository,
) []*unstructured.Unstructured {
	l, isOwn := layoutOf(repository), map[kube.Key]bool{}
	live := cluster.Look(ctx, kustomizationKind.WithVersion(""), "", "", "").Objects
	for _, key := range seq.Unique(seq.Map(live, sourceOf), func(key kube.Key) kube.Key { return key }) {
		source := cluster.Look(ctx, key.WithVersion(""), key.Namespace, key.Name, "").Objects
		address, _ := setting(append(source, nil)[0], "url").(string)
		isOwn[key] = repository.IsAt(address) || l.topOf(address) != ""
	}
	own := seq.Where(live, func(each *unstructured.Unstructured) bool {
		return isOwn[sourceOf(each)] && l.tree.IsFolder(l.folderOf(each))
	})
	keys := seq.Map(own, kube.KeyOf)
	return seq.Where(own, func(each *unstructured.Unstructured) bool {
		key, parent := kube.KeyOf(each), Kustomization.Tracker(each)
		isInGit := slices.ContainsFunc(l.declarations, func(declared declaration) bool {
			return kube.KeyIn(declared.Unstructured, key.Namespace) == key
		})
		return key == f.RootKey() || (!isInGit && (parent == key || !slices.Contains(keys, parent)))
	})
}
