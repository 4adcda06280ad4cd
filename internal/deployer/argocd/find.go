package argocd

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// written is what a repository's files say of Argo CD, with nothing rendered.
type written struct {
	declarations []deployer.Standalone
	settings     []model.Object
	// charts are the folders of those whose templates declare units.
	charts []string
}

var declaringKind = regexp.MustCompile(`kind["']?: *["']?Application(Set)?\b`)

// mentionsDeclaration reports, with no parsing, whether a text seems to hold an Application or an ApplicationSet.
func mentionsDeclaration(text string) bool {
	return strings.Contains(text, applicationKind.Group+"/") && declaringKind.MatchString(text)
}

func survey(repository *render.Repository) written {
	type surveying struct{ *render.Tree }
	return render.Once(repository.Cache, surveying{repository.Tree}, func() (found written) {
		for _, name := range repository.Under(".") {
			mayDeclare := slices.Contains([]string{".yaml", ".yml", ".json", ".tpl"}, path.Ext(name))
			if !mayDeclare || !repository.MayHoldRoot(name) {
				continue
			}
			text, _ := repository.Text(name)
			declares := mentionsDeclaration(text)
			if chart := repository.ChartAround(name); chart != "" && declares {
				found.charts = append(found.charts, chart)
			} else if chart == "" && (declares || strings.Contains(text, settingsName)) {
				found.add(repository, name, text)
			}
		}
		found.charts = seq.Set(found.charts)
		return found
	})
}

func (w *written) add(repository *render.Repository, name, text string) {
	file, _ := repository.File(name)
	objects := repository.Documents(render.Written{Name: name, Shown: file.Shown, Text: text})
	isAlone := !slices.ContainsFunc(model.Manifests(objects), func(manifest *unstructured.Unstructured) bool {
		return !(Follower{}).Declares(kube.KeyOf(manifest).GroupKind)
	})
	for _, object := range objects {
		switch {
		case object.Manifest == nil && mentionsDeclaration(object.Source.Text) && !isTemplate(text):
			declared := deployer.Standalone{Object: unparsed(object), Name: name, Files: []model.File{file}}
			w.declarations = append(w.declarations, declared)
		case object.Manifest == nil:
		case (Follower{}).Declares(kube.KeyOf(object.Manifest).GroupKind):
			declared := deployer.Standalone{Object: object, Name: name, Files: []model.File{file}, IsAlone: isAlone}
			w.declarations = append(w.declarations, declared)
		case kube.KeyOf(object.Manifest).GroupKind == kube.ConfigMap && object.Manifest.GetName() == settingsName:
			w.settings = append(w.settings, object)
		}
	}
}

var bareAction = regexp.MustCompile(`(?m)(^|[:-] )\s*\{\{`)

// isTemplate tells another tool's template from an ApplicationSet, which has its own actions in quotes or in its patch.
func isTemplate(text string) bool {
	text, _, _ = strings.Cut(text, "templatePatch:")
	return bareAction.MatchString(text)
}

// unparsed names a declaration that does not parse after its file, so that it is a unit which says so.
func unparsed(object model.Object) model.Object {
	object.Manifest = (&planner{}).newApplication(map[string]any{})
	object.Manifest.SetName(normalize(object.Source.File))
	return object
}

func sourcesOf(declared model.Object) (sources []appSource) {
	var visit func(node any)
	visit = func(node any) {
		entries, _ := node.(map[string]any)
		items, _ := node.([]any)
		for _, child := range slices.AppendSeq(slices.Clone(items), maps.Values(entries)) {
			visit(child)
		}
		address, _ := entries["repoURL"].(string)
		if address != "" && entries["chart"] == nil && !strings.Contains(address, "{{") {
			paths, _ := decode[gitGenerator](entries, "")
			own, _ := entries["path"].(string)
			for _, rule := range slices.Concat(paths.Directories, paths.Files, []pathRule{{Path: own}}) {
				sources = append(sources, appSource{RepoURL: address, Path: rule.Path})
			}
		}
	}
	if declared.Manifest != nil && (Follower{}).Declares(kube.KeyOf(declared.Manifest).GroupKind) {
		visit(declared.Manifest.Object["spec"])
	}
	return sources
}

func (w written) addresses() []string {
	return seq.Set(seq.Flat(w.declarations, func(each deployer.Standalone) []string {
		return seq.Map(sourcesOf(each.Object), func(from appSource) string { return from.RepoURL })
	}))
}

var lentPath = regexp.MustCompile(`^\$\w+/`)

// Addresses gives the addresses from which a declaration takes a folder or a file that the repository has.
// It leaves out those that are already known to be the repository's own.
func (Follower) Addresses(repository *render.Repository, declared []model.Object) (addresses []string) {
	has := func(name string) bool {
		if pattern := strings.IndexAny(name, "*?[{"); pattern >= 0 {
			name = path.Dir(name[:pattern] + "x")
		}
		_, isFile := repository.File(render.Clean(name))
		return render.Clean(name) != "." && (isFile || repository.IsFolder(render.Clean(name)))
	}
	for _, each := range declared {
		if each.Manifest == nil {
			continue
		}
		app, _ := decode[spec](each.Manifest.Object["spec"], "")
		lent := seq.Flat(app.Sources, func(from appSource) []string {
			return cmp.Or(from.Helm, &helmSource{}).ValueFiles
		})
		lends := slices.ContainsFunc(lent, func(name string) bool {
			return lentPath.MatchString(name) && has(lentPath.ReplaceAllString(name, ""))
		})
		addresses = append(addresses, seq.Pick(sourcesOf(each), func(from appSource) (string, bool) {
			return from.RepoURL, !isOwn(repository, from.RepoURL) && (has(from.Path) || (from.Path == "" && lends))
		})...)
	}
	return seq.Set(addresses)
}

// FindDeclarations renders the outermost kustomizations that include a declaration.
// It also renders the charts that have a declaration.
func (f Follower) FindDeclarations(
	ctx context.Context, repository *render.Repository,
) (standalone []deployer.Standalone) {
	found, tree := survey(repository), repository.WithLinks(true)
	rendered := func(name string, objects []model.Object, files []model.File) []deployer.Standalone {
		return seq.Map(f.declarationsAmong(objects), func(object model.Object) deployer.Standalone {
			return deployer.Standalone{Object: object, Name: name, Files: files}
		})
	}
	outermost, isBuilt := repository.Outermost(), map[string]bool{}
	for _, each := range found.declarations {
		tops := outermost(each.Name)
		for _, name := range seq.Where(tops, render.IsKustomization) {
			if _, isTried := isBuilt[name]; !isTried {
				text, _ := tree.Text(name)
				built := repository.Build(tree, name, text, render.BuildSettings{})
				standalone = append(standalone, rendered(name, built.Objects, built.Files(tree))...)
				isBuilt[name] = !built.Failed
			}
		}
		// An Application with no project, in a file that another includes, is only a patch.
		// A file whose kustomization does not build is followed as it is.
		hasInSpec := func(key string) bool { return fields.Has(each.Manifest.Object, fields.Named("spec", key)) }
		isWhole := each.Problem != nil || hasInSpec("project") || hasInSpec("generators") || tops[0] == each.Name
		if isWhole && !slices.ContainsFunc(tops, func(name string) bool { return isBuilt[name] }) {
			standalone = append(standalone, each)
		}
	}
	for _, folder := range found.charts {
		standalone = append(standalone, f.declaredByChart(ctx, repository, folder)...)
	}
	return seq.Map(standalone, func(each deployer.Standalone) deployer.Standalone {
		each.Object = deployer.Previewed(each.Object, usualNamespace)
		return each
	})
}
