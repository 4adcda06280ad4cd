package flux

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// layout is what a repository's files say of Flux, with nothing rendered.
type layout struct {
	tree         *render.Tree
	declarations []declaration
	syncs        []instanceSync
	// pushed has the folder that a pipeline packs into each OCI repository, by its normalized address.
	pushed map[string]string
	// versions are those of Flux that the bootstrap's files state.
	versions []string
}

// declaration is a Flux object as its file has it.
type declaration struct {
	file string
	*unstructured.Unstructured
}

// instanceSync is the source and the Kustomization that the Flux Operator makes for a FluxInstance. Both have one name.
// https://fluxoperator.dev/docs/crd/fluxinstance/
type instanceSync struct {
	file   string
	source *unstructured.Unstructured
	// path is the Kustomization's, and top the folder of the repository that the source's files start from.
	path, top string
}

func (s instanceSync) folder() string { return path.Join(s.top, s.path) }

// isBootstrapComponent is true of a file such as flux-system/gotk-components.yaml, which installs Flux itself.
func isBootstrapComponent(name string) bool { return path.Base(name) == "gotk-components.yaml" }

var versionComment = regexp.MustCompile(`# Flux Version: \S+`)

func layoutOf(repository *render.Repository) layout {
	type surveying struct{ *render.Tree }
	return render.Once(repository.Cache, surveying{repository.Tree}, func() layout {
		l := layout{tree: packedByDefault(repository.Tree), pushed: pushedFolders(repository)}
		for _, name := range l.tree.Under(".") {
			if render.IsHidden(name) || !hasYAMLExtension(name) {
				continue
			}
			text, _ := l.tree.Text(name)
			if isBootstrapComponent(name) { // it is large, and declares nothing
				_, version, _ := strings.Cut(versionComment.FindString(text[:min(len(text), 200)]), ": ")
				l.versions = append(l.versions, version)
				continue
			}
			if !strings.Contains(text, "toolkit.fluxcd.io/") && !strings.Contains(text, operatorPrefix) {
				continue
			}
			for _, manifest := range model.Manifests(repository.Objects(name, text)) {
				l.declarations = append(l.declarations, declaration{name, manifest})
				l.syncs = append(l.syncs, l.syncsOf(name, manifest)...)
			}
		}
		return l
	})
}

// syncsOf reads a FluxInstance, or the values of the release that installs one.
func (l layout) syncsOf(file string, manifest *unstructured.Unstructured) []instanceSync {
	settings, _ := setting(manifest, "sync").(map[string]any)
	if kube.KeyOf(manifest).GroupKind == releaseKind {
		settings = fields.Or[map[string]any](manifest.Object, nil, "spec", "values", "instance", "sync")
	} else if manifest.GetKind() != "FluxInstance" {
		return nil
	}
	text := func(key string) string { return fields.Or(settings, "", key) }
	if text("path") == "" {
		return nil
	}
	kind, namespace := cmp.Or(text("kind"), sourcev1.GitRepositoryKind), cmp.Or(manifest.GetNamespace(), system)
	sync := instanceSync{file: file, path: render.Clean(text("path")), top: "."}
	sync.source = sourceKey(kind, namespace, cmp.Or(text("name"), namespace)).Stub(sourcev1.GroupVersion.Version)
	sync.source.Object["spec"] = map[string]any{"url": text("url")}
	if kind != sourcev1.GitRepositoryKind {
		sync.top = cmp.Or(l.pushed[render.Normalized(text("url"))], l.topAround(file, sync.path))
	}
	return []instanceSync{sync}
}

// topAround guesses which folder is packed into an artifact: the outermost one above the file that has the path.
func (l layout) topAround(file, inArtifact string) (top string) {
	for folder := path.Dir(file); ; folder = path.Dir(folder) {
		if l.tree.IsFolder(path.Join(folder, inArtifact)) {
			top = folder
		}
		if folder == "." {
			return cmp.Or(top, ".")
		}
	}
}

// syncedSource is the source that a FluxInstance makes under the key, or nil.
func (l layout) syncedSource(key kube.Key) *unstructured.Unstructured {
	return seq.First(l.syncs, func(each instanceSync) bool {
		return kube.KeyOf(each.source) == key && l.tree.IsFolder(each.folder())
	}).source
}

// topOf is the folder of the repository that an artifact's address stands for, or empty if it is another's.
func (l layout) topOf(address string) string {
	synced := seq.First(l.syncs, func(each instanceSync) bool {
		return setting(each.source, "url") == address && l.tree.IsFolder(each.folder())
	})
	return cmp.Or(l.pushed[render.Normalized(address)], synced.top)
}

func sourceOf(kustomization *unstructured.Unstructured) kube.Key {
	stated := func(key string) string { return fields.Or(kustomization.Object, "", "spec", "sourceRef", key) }
	namespace := cmp.Or(stated("namespace"), kustomization.GetNamespace(), system)
	return sourceKey(stated("kind"), namespace, stated("name"))
}

func pathOf(kustomization *unstructured.Unstructured) string {
	return render.Clean(fields.Or(kustomization.Object, "", "spec", "path"))
}

// folderOf is a Kustomization's path in the repository, of which its source may hold only one folder.
func (l layout) folderOf(kustomization *unstructured.Unstructured) string {
	key, own := sourceOf(kustomization), pathOf(kustomization)
	if key.Kind == sourcev1.GitRepositoryKind {
		return own
	}
	sources := seq.Map(l.syncs, func(each instanceSync) *unstructured.Unstructured { return each.source })
	for _, each := range l.declarations {
		sources = append(sources, each.Unstructured)
	}
	for _, source := range sources {
		if source.GetKind() != key.Kind || source.GetName() != key.Name {
			continue
		}
		top := l.topOf(fields.Or(source.Object, "", "spec", "url"))
		if top != "" && l.tree.IsFolder(path.Join(top, own)) {
			return path.Join(top, own)
		}
	}
	return own
}

var (
	pushCommand = regexp.MustCompile(`\bflux +push +artifact\b[^\n|;&]*`)
	pushedTo    = regexp.MustCompile(`oci://[^\s"']+`)
	pushedFrom  = regexp.MustCompile(`(?:--path|\s-f)[= ]+["']?([^\s"']+)`)
)

// pushedFolders reads each `flux push artifact` in the repository's pipelines.
func pushedFolders(repository *render.Repository) map[string]string {
	pushed := map[string]string{}
	for _, name := range seq.Where(repository.Under("."), render.IsPipeline) {
		text, _ := repository.Text(name) // one that cannot be read has no command
		if !pushCommand.MatchString(text) {
			continue
		}
		for _, command := range pushCommand.FindAllString(repository.Resolved(text), -1) {
			address, _ := fetch.SplitReference(pushedTo.FindString(command))
			from := pushedFrom.FindStringSubmatch(command)
			if from != nil && address != "" && repository.IsFolder(render.Clean(from[1])) {
				pushed[render.Normalized(address)] = render.Clean(from[1])
			}
		}
	}
	return pushed
}
