package flux

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func isWithin(name, folder string) bool {
	return folder == "." || strings.HasPrefix(name+"/", folder+"/")
}

// States reports whether the files of a bootstrap or of the Flux Operator say that the folder is a root.
func (Follower) States(repository *render.Repository, folder string) bool {
	return slices.Contains(layoutOf(repository).statedRoots(repository, folder), folder)
}

// Roots finds the root folders by the files that a bootstrap or the Flux Operator leaves.
// Without those files, a root is a folder that declares units and that no unit reaches.
func (Follower) Roots(repository *render.Repository, under string) []string {
	l := layoutOf(repository)
	certain := l.statedRoots(repository, under)
	l.declarations = seq.Where(l.declarations, func(each declaration) bool { return l.counts(each.file, under) })
	mayBeRoot := func(folder string) bool {
		isSibling := func(root string) bool { return path.Dir(root) == path.Dir(folder) }
		return len(certain) == 0 || slices.ContainsFunc(certain, isSibling)
	}
	roots := slices.Concat(certain, seq.Where(l.unreached(repository, certain), mayBeRoot))
	roots = seq.Where(seq.Set(roots), func(root string) bool { return isWithin(root, under) })
	// A folder that the user names is the root itself, unless it holds a certain root,
	// or also holds the paths that its Kustomizations point at.
	declares, holdsPaths := false, false
	for _, each := range l.declarations {
		kind := kube.KeyOf(each.Unstructured).GroupKind
		if kind != kustomizationKind || !isWithin(each.file, under) {
			continue
		}
		declares = true
		folder := l.folderOf(each.Unstructured)
		holdsPaths = holdsPaths || (folder != under && isWithin(folder, under))
	}
	if !declares && under != "." && len(certain) == 0 { // HelmReleases alone do not say what applies them
		return nil
	}
	holdsCertain := slices.ContainsFunc(certain, func(root string) bool { return isWithin(root, under) })
	isParentOfClusters := path.Base(under) == "clusters" || under == "."
	holdsRoots := holdsCertain || holdsPaths || isParentOfClusters
	if !holdsRoots && declares && !l.reached(repository, certain)(under) {
		return []string{under}
	}
	return roots
}

// counts is false of a sample, unless it lies in the folder that the user names.
func (l layout) counts(file, under string) bool {
	if under != "." && isWithin(file, under) {
		return !l.tree.IsSample(file, under)
	}
	return l.tree.MayHoldRoot(file)
}

func (l layout) statedRoots(repository *render.Repository, under string) (stated []string) {
	outermost := sync.OnceValue(repository.Outermost)
	isStated := map[string]bool{}
	for _, each := range l.declarations {
		key := kube.KeyOf(each.Unstructured)
		isFromBootstrap := key == Follower{}.RootKey() || path.Base(each.file) == "gotk-sync.yaml"
		isWhole := key.GroupKind == kustomizationKind && setting(each.Unstructured, "sourceRef") != nil
		if isFromBootstrap && isWhole && l.counts(each.file, under) {
			stated = append(stated, l.rootsOf(repository, each, outermost()(each.file))...)
			isStated[each.file] = true
		}
	}
	for _, name := range l.tree.Under(".") {
		if path.Base(name) == "gotk-sync.yaml" && !isStated[name] && l.counts(name, under) {
			stated = append(stated, path.Dir(path.Dir(name)))
		}
	}
	for _, each := range l.syncs {
		if l.counts(each.file, under) {
			stated = append(stated, each.folder())
		}
	}
	return seq.Where(seq.Set(stated), l.tree.IsFolder)
}

// rootsOf gives the folders that a bootstrap's Kustomization deploys. Many clusters may share its file, and each
// overlay that includes the file then patches in a path of its own.
func (l layout) rootsOf(repository *render.Repository, root declaration, includers []string) []string {
	stated := l.folderOf(root.Unstructured)
	overlays := seq.Pick(includers, func(name string) (string, bool) {
		return path.Dir(name), render.IsKustomization(name) && !isWithin(name, stated)
	})
	roots := seq.Where(overlays, func(folder string) bool {
		own := l.ownRoot(repository, folder).Manifest
		// One that does not build is still a root, so that its failure is reported.
		return own == nil || hasVariablePath(own) || l.folderOf(own) == folder
	})
	if len(roots) == 0 || len(overlays) < len(includers) {
		roots = append(roots, stated)
	}
	return roots
}

// reached gives a function that tells whether a name lies in a root, in some Kustomization's path,
// or in what a kustomization there is made of.
func (l layout) reached(repository *render.Repository, roots []string) func(name string) bool {
	waiting, seen := slices.Clone(roots), map[string]bool{}
	for _, each := range l.declarations {
		folder := l.folderOf(each.Unstructured)
		if kube.KeyOf(each.Unstructured).GroupKind == kustomizationKind && !isWithin(each.file, folder) {
			waiting = append(waiting, folder)
		}
	}
	for len(waiting) > 0 {
		next := waiting[0]
		waiting = waiting[1:]
		if !seen[next] {
			seen[next] = true
			kustomizations := seq.Where(l.tree.Under(next), render.IsKustomization)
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
func (l layout) unreached(repository *render.Repository, roots []string) (folders []string) {
	isReached := l.reached(repository, roots)
	outermost := repository.Outermost()
	for _, kinds := range [][]schema.GroupKind{{kustomizationKind, setKind}, {releaseKind}} {
		for _, each := range l.declarations {
			isTemplate := slices.Contains(strings.Split(each.file, "/"), "templates")
			if !slices.Contains(kinds, kube.KeyOf(each.Unstructured).GroupKind) || isReached(each.file) || isTemplate {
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
