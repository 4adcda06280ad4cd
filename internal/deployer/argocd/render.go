package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// renderer does for an Application what Argo CD's repository server does.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/reposerver/repository/repository.go
type renderer struct {
	*planner
	app spec
	// current is nil if it is not known, or if no merge is in question.
	current *spec
	sources []located
	// server is the destination's address, if that is known.
	server string
	// project is nil if its limits are not known. projectIsAbsent is set when it is known not to exist.
	project         *project
	projectIsAbsent bool
	// forbidden are the Application's live objects that the project forbids, both before the change and after it.
	forbidden []kube.Key
	// isPart is set when the user's paths stand for only one of several sources.
	isPart bool
	// account is the service account that a sync impersonates, or empty.
	account string
}

// part is what one source renders.
type part struct {
	objects []model.Object
	problem *message.Problem
	// written are the texts that the render read.
	written []render.Written
	// files are all those of the repository that went into the render.
	files []model.File
	// around are the files in the source's folder, and foreign those of them that are not manifests.
	around, foreign []model.File
	notes           []message.Reason
	gaps            []message.Omission
	// varies is set when a second render may differ.
	varies bool
	locate func(ctx context.Context, object model.Object, path fields.Path) (file string, line int)
}

// pass is one render. A later one stands for another time and another commit.
type pass struct {
	*renderer
	fetcher *fetch.Fetcher
	later   bool
}

// useSources finds the Application's destination and its own sources.
func (r *renderer) useSources(ctx context.Context) *message.Problem {
	if len(r.app.sources()) == 0 {
		return invalid("it has neither source nor sources")
	}
	target, problem := r.destinationOf(ctx, r.app.Destination)
	if problem != nil {
		return problem
	}
	r.server, r.sources = target.server, seq.Map(r.app.sources(), r.locate)
	return cmp.Or(seq.Map(r.app.sources(), appSource.validate)...)
}

// validate follows validateSourcePermissions in https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/argo.go
// and Path in https://github.com/argoproj/argo-cd/blob/v3.5.1/util/app/path/path.go
func (s appSource) validate() *message.Problem {
	switch {
	case s.RepoURL == "" || s.Path+s.Chart+s.Ref == "":
		return invalid("a source needs repoURL, and one of path, chart and ref")
	case s.Ref != "" && s.Chart != "":
		return invalid("a source with ref cannot be a chart")
	case s.Chart != "" && s.TargetRevision == "":
		return invalid("a source with chart needs a targetRevision")
	case s.Chart == "" && s.Path != "" && !filepath.IsLocal(s.Path):
		return invalid("a source's path must be relative, and stay inside its repository")
	}
	return nil
}

func (r *renderer) effort() deployer.Effort {
	rendersFiles := func(each located) bool { return each.Chart == "" && !each.onlyLends() }
	r.OnlyCharts = !slices.ContainsFunc(r.sources, func(each located) bool { return each.fetch != nil })
	switch {
	case r.world.Paths() != nil:
	case slices.ContainsFunc(r.sources, r.declaresApplications):
		return deployer.Eager
	case r.world.Purpose() != deployer.Listing && r.OnlyCharts && !slices.ContainsFunc(r.sources, rendersFiles):
		return deployer.IfChecked
	}
	return deployer.IfCached // a chart or a kustomization in the repository may have something to fetch too
}

// declaresApplications is true of a chart whose values name a repository, as those of an app of apps do.
func (r *renderer) declaresApplications(from located) bool {
	if from.Helm == nil {
		return false
	}
	inline, _ := json.Marshal(from.Helm) // it was JSON before
	texts := seq.Map(r.localValues(from), func(file render.Written) string { return file.Text })
	namesRepository := func(text string) bool { return strings.Contains(text, "repoURL") }
	return slices.ContainsFunc(append(texts, string(inline)), namesRepository)
}

// reach gives all of the repository that could go into the Application, for when it is not rendered.
func (r *renderer) reach() (inputs []any, files []model.File) {
	for _, each := range r.sources {
		if each.tree != nil && !each.onlyLends() {
			folders := []string{each.folder()}
			if each.Kustomize != nil {
				for _, component := range each.Kustomize.Components {
					folders = append(folders, render.Clean(path.Join(each.folder(), component)))
				}
			}
			tree := each.tree.WithLinks(true)
			reached := r.repository.Reach(tree, folders)
			inputs = append(inputs, reached)
			files = append(files, tree.FilesIn(reached)...)
			if chart, err := tree.Chart(each.folder()); err == nil {
				inputs = append(inputs, chart.Digest)
			}
		}
		values := r.localValues(each)
		inputs = append(inputs, values)
		files = append(files, r.filesOf(values)...)
	}
	return inputs, files
}

func (r *renderer) filesOf(written []render.Written) []model.File {
	return seq.Pick(written, func(file render.Written) (model.File, bool) {
		found, exists := r.repository.WithLinks(true).File(file.Name)
		return found, exists && found.Shown == file.Shown
	})
}

// namesRevision reports whether a source may use the commit, which is not known before the merge.
func (r *renderer) namesRevision(from located) bool {
	if from.tree != nil {
		from.appSource, _, _ = r.overridden(from.appSource, from.tree.Reader(from.folder()))
	}
	encoded, _ := json.Marshal(from.appSource) // it was JSON before
	return strings.Contains(string(encoded), "ARGOCD_APP_REVISION")
}

// expand fills the build variables. Any other is empty.
func (p pass) expand(from appSource, text string) string {
	revision := strings.Repeat("f", 40)
	if p.later {
		revision = strings.Repeat("e", 40)
	}
	if from.Chart != "" || commitHash.MatchString(from.TargetRevision) {
		revision = from.TargetRevision
	}
	variables := map[string]string{
		"NAME": p.instance(), "NAMESPACE": p.app.Destination.Namespace, "PROJECT_NAME": p.app.Project,
		"REVISION":         revision,
		"REVISION_SHORT":   revision[:min(len(revision), 7)],
		"REVISION_SHORT_8": revision[:min(len(revision), 8)],
		"SOURCE_REPO_URL":  from.RepoURL, "SOURCE_PATH": from.Path, "SOURCE_TARGET_REVISION": from.TargetRevision,
	}
	return os.Expand(text, func(name string) string {
		if variable, isOurs := strings.CutPrefix(name, "ARGOCD_APP_"); isOurs {
			return variables[variable]
		}
		return map[string]string{"$": "$"}[name]
	})
}

// overridden lays a source's .argocd-source files over the Application's own settings.
func (r *renderer) overridden(
	from appSource, read func(name string) (render.Written, bool),
) (merged appSource, used []render.Written, problem *message.Problem) {
	merged = from
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + r.instance() + ".yaml"} {
		file, exists := read(name)
		if !exists {
			continue
		}
		used = append(used, file)
		values, err := render.ReadValues(file.Title(), file.Text)
		if err != nil {
			return from, used, invalid("%v", err)
		}
		before, _ := json.Marshal(merged) // both were JSON before
		patch, _ := json.Marshal(values)
		after, _ := jsonpatch.MergePatch(before, patch)
		var patched appSource
		if yaml.Unmarshal(after, &patched) != nil {
			return from, used, invalid("a setting in %s has the wrong type", file.Title())
		}
		merged.Helm = cmp.Or(patched.Helm, merged.Helm)
		merged.Kustomize = cmp.Or(patched.Kustomize, merged.Kustomize)
		merged.Directory = cmp.Or(patched.Directory, merged.Directory)
		merged.Plugin = cmp.Or(patched.Plugin, merged.Plugin)
	}
	return merged, used, nil
}

func (p pass) renderSource(ctx context.Context, from located) (result part) {
	if from.paths != nil && from.tree == nil {
		return p.renderPaths(ctx, from)
	}
	if from.Chart != "" {
		return p.renderRemoteChart(ctx, from)
	}
	tree, problem := from.open(ctx, p.fetcher)
	if problem != nil || from.onlyLends() {
		return part{problem: problem}
	}
	linked, folder := tree.WithLinks(true), from.folder()
	_, hasChart := linked.File(path.Join(folder, "Chart.yaml"))
	isRecursive := hasChart || cmp.Or(from.Directory, &directorySource{}).Recurse
	if problem := p.repository.LackingSubmodule(linked, folder, isRecursive); problem != nil {
		return part{problem: problem}
	}
	if !linked.IsFolder(folder) {
		return part{problem: message.PathMissing.With(message.Evidence{Kind: "folder", File: folder})}
	}
	var overrides []render.Written
	from.appSource, overrides, problem = p.overridden(from.appSource, linked.Reader(folder))
	if problem != nil {
		return part{problem: problem}
	}
	hasType := []bool{from.Helm != nil, from.Kustomize != nil, from.Directory != nil, from.Plugin != nil}
	types := seq.Where(hasType, func(isSet bool) bool { return isSet })
	switch {
	case len(types) > 1:
		return part{problem: invalid("a source may have only one of helm, kustomize, directory and plugin")}
	case from.Plugin != nil:
		return part{problem: message.NeedsPlugin.With(message.Evidence{Name: from.Plugin.Name})}
	case from.Kustomize != nil || from.pluginBuild != nil || (len(types) == 0 && linked.KustomizationIn(folder) != ""):
		result = p.build(ctx, from, linked)
	case from.Helm != nil || (len(types) == 0 && hasChart):
		result = p.renderChartIn(ctx, from, linked)
	case tree.IsFolder(folder):
		result = p.readDirectory(from, tree.WithLinks(false))
	default:
		result = p.readDirectory(from, linked)
	}
	result.written = append(result.written, overrides...)
	result.files = append(result.files, p.filesOf(overrides)...)
	return result
}

func (p pass) renderAll(ctx context.Context) []part {
	return seq.Map(p.sources, func(from located) part { return p.renderSource(ctx, from) })
}

// installation is what `helm template` is told of the destination.
func (p pass) installation(ctx context.Context, stated capabilities) model.Installation {
	return model.Installation{
		Catalog:     p.world.Capabilities(ctx, p.Cluster),
		KubeVersion: stated.KubeVersion,
		APIVersions: strings.Join(stated.APIVersions, ","),
		Later:       p.later,
	}
}

func objectsOf(parts []part) []model.Object {
	return seq.Flat(parts, func(each part) []model.Object { return each.objects })
}

func (r *renderer) render(ctx context.Context, fetcher *fetch.Fetcher) (rendered deployer.Rendered) {
	parts := pass{r, fetcher, false}.renderAll(ctx)
	for _, each := range parts {
		rendered.Problem = cmp.Or(rendered.Problem, each.problem)
		rendered.Written = append(rendered.Written, each.written...)
		rendered.Gaps = append(rendered.Gaps, each.gaps...)
		rendered.Files = append(rendered.Files, each.files...)
		rendered.Around = append(rendered.Around, each.around...)
		rendered.Foreign = append(rendered.Foreign, each.foreign...)
		rendered.Spec.Notes = append(rendered.Spec.Notes, each.notes...)
	}
	rendered.Spec.Notes = seq.Unique(rendered.Spec.Notes, func(note message.Reason) message.Code { return note.Code })
	objects := objectsOf(parts)
	namesRevision := slices.ContainsFunc(r.sources, r.namesRevision)
	mayVary := namesRevision || slices.ContainsFunc(parts, func(each part) bool { return each.varies })
	if r.world.Purpose() == deployer.Scanning && rendered.Problem == nil && mayVary {
		objects = render.PairRerendered(objects, objectsOf(pass{r, fetcher, true}.renderAll(ctx)), true)
	}
	if r.Assumed {
		rendered.Spec.Note(message.RootAssumed, message.Evidence{})
	}
	if namesRevision {
		rendered.Spec.Note(message.RevisionUnknown, message.Evidence{})
	}
	r.complete(&rendered, objects)
	if rendered.Problem != nil {
		inputs, files := r.reach()
		rendered.Inputs = inputs
		rendered.Files = append(rendered.Files, files...)
	}
	r.limitObjects(ctx, &rendered)
	r.reportMissingProject(ctx, &rendered)
	rendered.Locate = func(ctx context.Context, object model.Object, path fields.Path) (string, int) {
		isObject := func(own model.Object) bool { return own.Manifest == object.Manifest }
		for _, each := range slices.Backward(parts) {
			if each.locate != nil && slices.ContainsFunc(each.objects, isObject) {
				return each.locate(ctx, object, path)
			}
		}
		return "", 0
	}
	return rendered
}
