package flux

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// assumedKey marks the stand-in for a root's Kustomization.
const assumedKey = "ssa-preflight.invalid/assumed"

// RootKey is the Kustomization that a bootstrap or the Flux Operator makes.
func (Follower) RootKey() kube.Key {
	return kube.Key{GroupKind: kustomizationKind, Namespace: system, Name: system}
}

// FolderOf reads a Kustomization's path.
func (Follower) FolderOf(root *unstructured.Unstructured) string {
	return render.Clean(fields.Or(root.Object, "", "spec", "path"))
}

// Root gives the Kustomization that deploys a root folder. It prefers the one in the folder by which the folder
// deploys itself, or points the cluster at another folder. Next comes the live one, and last an assumed one.
func (f Follower) Root(ctx context.Context, world deployer.World, folder string) model.Object {
	assumed := model.Object{Manifest: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": kustomizev1.GroupVersion.String(), "kind": kustomizationKind.Kind,
		"metadata": map[string]any{
			"namespace": system, "name": system,
			"annotations": map[string]any{assumedKey: "true"},
		},
		"spec": map[string]any{
			"path":      folder,
			"sourceRef": map[string]any{"kind": bootstrapSource.Kind, "name": system},
		},
	}}}
	p := &planner{Plan: &deployer.Plan{}, world: world, repository: world.Repository(), declared: assumed}
	objects := p.build(packedByDefault(p.repository.Tree), folder).Spec.Objects
	for _, object := range objects {
		isKustomization := object.Problem == nil && kube.KeyOf(object.Manifest).GroupKind == kustomizationKind
		if !isKustomization || f.FolderOf(object.Manifest) != folder {
			continue
		}
		// Another source may have a folder of the same name.
		sourceKind := fields.Or(object.Manifest.Object, "", "spec", "sourceRef", "kind")
		sourceName := fields.Or(object.Manifest.Object, "", "spec", "sourceRef", "name")
		from := sourceKey(sourceKind, object.Manifest.GetNamespace(), sourceName)
		isSource := func(manifest *unstructured.Unstructured) bool { return kube.KeyOf(manifest) == from }
		source := seq.First(model.Manifests(objects), isSource)
		address, _ := fields.At(source, fields.Named("spec", "url")).(string)
		if from.Name == system || address == "" || p.repository.IsAt(address) {
			return object
		}
	}
	for _, object := range objects {
		isRoot := object.Problem == nil && kube.KeyOf(object.Manifest) == f.RootKey()
		if isRoot && !strings.Contains(f.FolderOf(object.Manifest), "$") {
			return object
		}
	}
	assumed.Source.File = p.repository.Shown(folder)
	switch live := world.Live(ctx, f.RootKey()); {
	case live.Object != nil && f.FolderOf(live.Object) == folder:
		assumed.Manifest = live.Object
	case live.Problem != nil && !live.Problem.Is(message.NoCluster):
		assumed.Inexact = &live.Problem.Reason
	}
	return assumed
}

// declaration is a Flux object as its file has it.
type declaration struct {
	file string
	*unstructured.Unstructured
}

func isWithin(name, folder string) bool {
	return folder == "." || strings.HasPrefix(name+"/", folder+"/")
}

// isBootstrapComponent is true of a file such as flux-system/gotk-components.yaml, which installs Flux itself.
func isBootstrapComponent(name string) bool {
	file := path.Base(name)
	return path.Base(path.Dir(name)) == system && strings.HasPrefix(file, "gotk-") && file != "gotk-sync.yaml"
}

// Roots finds the root folders by the files that a bootstrap or the Flux Operator leaves.
// Without those files, a root is a folder that declares units and that no unit reaches.
func (f Follower) Roots(repository *render.Repository, under string) []string {
	tree := packedByDefault(repository.Tree)
	var declarations []declaration
	var certain []string
	for _, name := range tree.Under(".") {
		if render.IsHidden(name) || !hasYAMLExtension(name) {
			continue
		}
		if isBootstrapComponent(name) {
			continue // it is large, and declares nothing
		}
		text, _ := tree.Text(name)
		var stated []string
		if strings.Contains(text, "toolkit.fluxcd.io/") || strings.Contains(text, "fluxcd.controlplane.io/") {
			for _, manifest := range model.Manifests(repository.Objects(name, text)) {
				declarations = append(declarations, declaration{name, manifest})
				stated = append(stated, f.rootsStatedBy(name, manifest)...)
			}
		}
		if path.Base(name) == "gotk-sync.yaml" && len(stated) == 0 {
			stated = []string{path.Dir(path.Dir(name))}
		}
		certain = append(certain, seq.Where(stated, tree.IsFolder)...)
	}

	mayBeRoot := func(folder string) bool {
		isSibling := func(root string) bool { return path.Dir(root) == path.Dir(folder) }
		return len(certain) == 0 || slices.ContainsFunc(certain, isSibling)
	}
	roots := slices.Concat(certain, seq.Where(f.unreached(repository, tree, declarations, certain), mayBeRoot))
	roots = seq.Where(seq.Set(roots), func(root string) bool { return isWithin(root, under) })
	// A folder that the user names is the root itself, unless it holds a certain root,
	// or also holds the paths that its Kustomizations point at.
	declares, holdsPaths := false, false
	for _, each := range declarations {
		kind := kube.KeyOf(each.Unstructured).GroupKind
		if kind != kustomizationKind || !isWithin(each.file, under) {
			continue
		}
		declares = true
		folder := f.FolderOf(each.Unstructured)
		holdsPaths = holdsPaths || (folder != under && isWithin(folder, under))
	}
	if !declares && under != "." && len(certain) == 0 { // HelmReleases alone do not say what applies them
		return nil
	}
	holdsCertain := slices.ContainsFunc(certain, func(root string) bool { return isWithin(root, under) })
	isParentOfClusters := path.Base(under) == "clusters" || under == "."
	holdsRoots := holdsCertain || holdsPaths || isParentOfClusters
	if !holdsRoots && declares && !f.reached(repository, tree, declarations, certain)(under) {
		return []string{under}
	}
	return roots
}

func (f Follower) rootsStatedBy(file string, manifest *unstructured.Unstructured) []string {
	key := kube.KeyOf(manifest)
	sync := cmp.Or(
		fields.Or(manifest.Object, "", "spec", "sync", "path"),
		fields.Or(manifest.Object, "", "spec", "values", "instance", "sync", "path"),
	)
	isFromBootstrap := key == f.RootKey() || path.Base(file) == "gotk-sync.yaml"
	hasSource := fields.Has(manifest.Object, fields.Named("spec", "sourceRef"))
	switch {
	case (key.Kind == "FluxInstance" || key.GroupKind == releaseKind) && sync != "":
		return []string{render.Clean(sync)}
	case key.GroupKind == kustomizationKind && isFromBootstrap && hasSource:
		return []string{f.FolderOf(manifest)}
	}
	return nil
}

// reached gives a function that tells whether a name lies in a root, in some Kustomization's path,
// or in what a kustomization there is made of.
func (f Follower) reached(
	repository *render.Repository, tree *render.Tree, declarations []declaration, roots []string,
) func(name string) bool {
	waiting, seen := slices.Clone(roots), map[string]bool{}
	for _, each := range declarations {
		folder := f.FolderOf(each.Unstructured)
		if kube.KeyOf(each.Unstructured).GroupKind == kustomizationKind && !isWithin(each.file, folder) {
			waiting = append(waiting, folder)
		}
	}
	for len(waiting) > 0 {
		next := waiting[0]
		waiting = waiting[1:]
		if !seen[next] {
			seen[next] = true
			kustomizations := seq.Where(tree.Under(next), render.IsKustomization)
			waiting = append(waiting, seq.Flat(kustomizations, repository.Entries)...)
		}
	}
	return func(name string) bool {
		for ; name != "."; name = path.Dir(name) {
			if seen[name] {
				return true
			}
		}
		return seen["."]
	}
}

// unreached gives the outermost folders of the Kustomizations that nothing reaches.
// If there are none, and no roots either, it gives those of the HelmReleases.
func (f Follower) unreached(
	repository *render.Repository, tree *render.Tree, declarations []declaration, roots []string,
) (folders []string) {
	isReached := f.reached(repository, tree, declarations, roots)
	outermost := repository.Outermost()
	for _, kind := range []schema.GroupKind{kustomizationKind, releaseKind} {
		for _, each := range declarations {
			isTemplate := slices.Contains(strings.Split(each.file, "/"), "templates")
			if kube.KeyOf(each.Unstructured).GroupKind != kind || isReached(each.file) || isTemplate {
				continue
			}
			tops := seq.Map(outermost(each.file), path.Dir)
			if cluster := clusterFolder.FindString(each.file); cluster != "" && tops[0] == path.Dir(each.file) {
				tops = []string{path.Clean(cluster)}
			}
			folders = append(folders, tops...)
		}
		if len(folders)+len(roots) > 0 {
			break
		}
	}
	return seq.Where(seq.Set(folders), func(folder string) bool {
		encloses := func(outer string) bool { return outer != folder && isWithin(folder, outer) }
		return !slices.ContainsFunc(folders, encloses)
	})
}

var clusterFolder = regexp.MustCompile(`^(.*?/)?clusters/[^/]+/`)
