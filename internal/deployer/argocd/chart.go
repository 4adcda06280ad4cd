package argocd

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// shelf is where a source's values files are: a tree, or a chart from a Helm repository.
type shelf struct {
	tree   *render.Tree
	chart  *render.ChartFiles
	folder string
}

func (s shelf) names() []string {
	if s.tree != nil {
		return s.tree.Under(".")
	}
	return s.chart.Names()
}

func (s shelf) read(name string) (render.Written, *message.Problem) {
	if s.tree != nil {
		return s.tree.ValuesFile(name)
	} else if text, exists := s.chart.Text(name); exists {
		return render.Written{Name: name, Text: text}, nil
	}
	return render.Written{}, message.PathMissing.With(message.Evidence{Kind: "values file", File: name})
}

// entry is one of valueFiles or fileParameters: a name or a pattern on a shelf, or else an address.
type entry struct {
	shelf
	name string
}

func (e entry) isPattern() bool { return strings.ContainsAny(e.name, "*?[") }
func (e entry) isAddress() bool { return strings.Contains(e.name, "://") }

// matches gives the names that it stands for, with a folder's own files before those below it.
func (e entry) matches() []string {
	found := seq.Where(e.names(), func(name string) bool {
		return name == e.name || (e.isPattern() && doublestar.MatchUnvalidated(e.name, name))
	})
	slices.SortStableFunc(found, func(a, b string) int {
		return slices.Compare(strings.Split(path.Dir(a), "/"), strings.Split(path.Dir(b), "/"))
	})
	return found
}

// lender finds the source that a path's $NAME stands for, and gives the rest of the path.
func (r *renderer) lender(text string) (from located, rest string, isLent bool) {
	first, rest, _ := strings.Cut(text, "/")
	from = seq.First(r.sources, func(each located) bool { return each.Ref != "" && "$"+each.Ref == first })
	return from, rest, from.Ref != ""
}

func (p pass) entryAt(ctx context.Context, from located, own shelf, text string) (entry, *message.Problem) {
	if lender, rest, isLent := p.lender(text); isLent {
		tree, problem := lender.open(ctx, p.fetcher)
		if problem != nil {
			return entry{}, problem
		}
		own, text = shelf{tree: tree.WithLinks(true), folder: "."}, rest
	}
	text = withoutSecretsScheme(p.expand(from.appSource, text))
	if strings.Contains(text, "://") {
		return entry{name: text}, nil
	}
	if !path.IsAbs(text) {
		text = path.Join(own.folder, text)
	}
	if strings.HasPrefix(text, "../") {
		return entry{}, invalid("the values file %s lies outside its source", text)
	}
	return entry{own, render.Clean(text)}, nil
}

// localValues gives the files of a source's Helm settings that can be read with no fetch.
func (r *renderer) localValues(from located) (files []render.Written) {
	helm := cmp.Or(from.Helm, &helmSource{})
	texts := slices.Clone(helm.ValueFiles)
	for _, parameter := range helm.FileParameters {
		texts = append(texts, parameter.Path)
	}
	for _, text := range texts {
		own := shelf{folder: from.folder()}
		lender, _, isLent := r.lender(text)
		needsFetch := (isLent && lender.tree == nil) || (!isLent && from.tree == nil)
		if needsFetch {
			continue
		}
		if !isLent {
			own.tree = from.tree.WithLinks(true)
		}
		found, problem := pass{renderer: r}.entryAt(context.Background(), from, own, text)
		if problem != nil || found.isAddress() {
			continue
		}
		for _, name := range found.matches() {
			file, _ := found.read(name)
			files = append(files, file)
		}
	}
	return files
}

func (p pass) download(ctx context.Context, address string) (render.Written, *message.Problem) {
	text, err := p.repository.FetchText(ctx, p.fetcher, address)
	file := render.Written{Name: path.Base(render.Normalized(address)), Text: text}
	return file, render.FetchProblem("values file", address, err)
}

// valueFiles reads each file once.
// A file that is both listed by name and matched by a pattern takes the position of its name.
func (p pass) valueFiles(
	ctx context.Context, from located, own shelf,
) (files []render.Written, problem *message.Problem) {
	type identity struct {
		tree *render.Tree
		name string
	}
	entries := make([]entry, len(from.Helm.ValueFiles))
	named, seen := map[identity]bool{}, map[identity]bool{}
	for index, text := range from.Helm.ValueFiles {
		entries[index], problem = p.entryAt(ctx, from, own, text)
		if problem != nil {
			return nil, problem
		}
		named[identity{entries[index].tree, entries[index].name}] = true
	}
	for _, each := range entries {
		if each.isAddress() {
			file, problem := p.download(ctx, each.name)
			if problem != nil {
				return nil, problem
			}
			files = append(files, file)
			continue
		}
		names := each.matches()
		if len(names) == 0 && !from.Helm.IgnoreMissingValueFiles {
			return nil, message.PathMissing.With(message.Evidence{Kind: "values file", File: each.name})
		}
		for _, name := range names {
			which := identity{each.tree, name}
			isListedElsewhere := name != each.name && named[which]
			if seen[which] || isListedElsewhere {
				continue
			}
			file, problem := each.read(name)
			if problem != nil {
				return nil, problem
			}
			files = append(files, file)
			seen[which] = true
		}
	}
	return files, nil
}

var bareComma = regexp.MustCompile(`\\?,`)

// assignment lets a value have commas, unless it is a list in braces.
func assignment(name, value string) string {
	if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
		value = bareComma.ReplaceAllLiteralString(value, `\,`)
	}
	return name + "=" + value
}

// values gives all that the Application hands to the chart, and the files that they come from.
func (p pass) values(
	ctx context.Context, from located, own shelf,
) (values map[string]any, files []render.Written, problem *message.Problem) {
	helm := from.Helm
	files, problem = p.valueFiles(ctx, from, own)
	if problem != nil {
		return nil, nil, problem
	}
	inline := render.Written{Name: "helm.values", Text: helm.Values}
	if helm.ValuesObject != nil {
		inline.Text = ""
	}
	values, err := render.MergeValues(append(slices.Clip(files), inline))
	object, _ := decode[map[string]any](helm.ValuesObject, "") // a copy, which the parameters may modify
	var set render.Assignments
	for _, parameter := range helm.Parameters {
		list := &set.Set
		if parameter.ForceString {
			list = &set.String
		}
		*list = append(*list, assignment(parameter.Name, p.expand(from.appSource, parameter.Value)))
	}
	for _, parameter := range helm.FileParameters {
		set.File = append(set.File, assignment(parameter.Name, parameter.Path))
	}
	if err == nil {
		values, err = set.Over(loader.MergeMaps(values, object), func(text string) (string, error) {
			var found entry
			var file render.Written
			found, problem = p.entryAt(ctx, from, own, text)
			if problem == nil && found.isAddress() {
				file, problem = p.download(ctx, found.name)
			} else if problem == nil {
				file, problem = found.read(found.name)
			}
			files = append(files, file)
			if problem != nil {
				return "", errors.ErrUnsupported
			} else if found.tree != nil {
				return found.tree.Bytes(found.name)
			}
			return file.Text, nil
		})
	}
	if err != nil && problem == nil {
		problem = invalid("%v", err)
	}
	return values, files, problem
}

func (p pass) renderRemoteChart(ctx context.Context, from located) part {
	wanted := render.RemoteChart{Repository: from.RepoURL, Name: from.Chart, Version: from.TargetRevision}
	if strings.HasPrefix(from.RepoURL, "oci://") { // since 3.1 Argo CD pulls that very address, and ignores `chart`
		wanted = render.InRegistry(from.RepoURL, from.TargetRevision)
	} else if !strings.Contains(wanted.Repository, "://") {
		wanted.Repository = "oci://" + wanted.Repository
	}
	if from.Plugin != nil {
		return part{problem: message.NeedsPlugin.With(message.Evidence{Name: from.Plugin.Name})}
	}
	files, problem := p.repository.FetchChart(ctx, p.fetcher, wanted)
	if problem != nil {
		return part{problem: problem}
	}
	return p.renderChart(ctx, from, files, shelf{chart: files, folder: "."})
}

func (p pass) renderChartIn(ctx context.Context, from located, tree *render.Tree) part {
	files, problem := tree.ChartAt(from.folder())
	if problem != nil {
		return part{problem: problem}
	}
	return p.renderChart(ctx, from, files, shelf{tree: tree, folder: from.folder()})
}

func (p pass) renderChart(ctx context.Context, from located, files *render.ChartFiles, own shelf) (result part) {
	from.Helm = cmp.Or(from.Helm, &helmSource{})
	helm := from.Helm
	run := render.Templating{
		SkipCRDs:  helm.SkipCRDs,
		SkipTests: helm.SkipTests,
		Settings:  render.ChartSettings{SkipSchema: helm.SkipSchemaValidation, Place: p.place()},
	}
	run.Settings.Values, result.written, result.problem = p.values(ctx, from, own)
	if result.problem == nil {
		files, result.problem = p.repository.BuildDependencies(ctx, p.fetcher, files)
	}
	name := cmp.Or(helm.ReleaseName, p.key.Name)
	if given := from.paths; given != nil && given.Chart != nil { // flags and the config file have the last word
		name = cmp.Or(given.Release.Name, name)
		run.Settings.Values = loader.MergeMaps(run.Settings.Values, given.Chart.Values())
	}
	if result.problem == nil && chartutil.ValidateReleaseName(name) != nil {
		result.problem = invalid("Helm refuses the release name %s, "+
			"so helm.releaseName must give one of up to 53 lower-case letters, digits, dashes and dots", name)
	}
	if result.problem != nil {
		return result
	}
	standInForEncrypted(&run.Settings)
	run.Installation = p.installation(ctx, helm.capabilities)
	run.Release = name
	run.Namespace = cmp.Or(helm.Namespace, p.app.Destination.Namespace, "default")
	rendering := p.repository.Template(ctx, files, run)
	result.objects = rendering.Objects
	result.varies = true
	result.files = append(files.InTree(), p.filesOf(result.written)...)
	if len(rendering.Objects) == 1 && rendering.Objects[0].Manifest == nil {
		result.objects, result.problem = nil, rendering.Objects[0].Problem
	}
	if rendering.LooksUp {
		result.notes = append(result.notes, message.LookupIsEmpty.With(message.Evidence{Deployer: Application.Title}))
	}
	if rendering.UnreadSchema != "" {
		result.gaps = append(result.gaps, message.SchemaUnread.With(message.Evidence{Detail: rendering.UnreadSchema}))
	}
	result.locate = p.locateInValues(files, run, result.written)
	return result
}

// locateInValues finds the value that decides a field, and then its line:
// in the Application, in a values file, or in the chart's own values.
func (p pass) locateInValues(
	files *render.ChartFiles, run render.Templating, written []render.Written,
) func(context.Context, model.Object, fields.Path) (string, int) {
	defaults := render.Written{Shown: files.Origins[chartutil.ValuesfileName].Shown}
	defaults.Text, _ = files.Text(chartutil.ValuesfileName)
	tracer := sync.OnceValue(func() *render.Tracer {
		chart, _ := p.repository.ChartOf(files, run.Settings) // it has rendered
		var values map[string]any
		if defaults.Shown != "" { // the user cannot edit the defaults of a fetched chart
			values, _ = render.ReadValues("", defaults.Text)
		}
		run.AsTemplate = true
		merged := loader.MergeMaps(values, run.Settings.Values)
		return &render.Tracer{Chart: chart, Installation: run.Installation, Values: merged}
	})
	return func(ctx context.Context, object model.Object, path fields.Path) (string, int) {
		value, isTraced := tracer().Trace(ctx, object, path)
		if !isTraced {
			return "", 0
		}
		wanted := render.Spelled(fields.At(object.Manifest, path))
		last := value.Keys[len(value.Keys)-1]
		givesValue := func(setting render.Setting) bool { return value.IsGivenBy(setting, value.Keys, wanted) }
		found := render.Search(p.world.Written(p.key), last, func(setting render.Setting) bool {
			isParameter := setting.EndsIn([]string{"parameters", "value"}) == 2 && setting.Value == value.Text
			return render.IsAbout(setting, p.declared.Manifest) && (isParameter || givesValue(setting))
		})
		if found.File == "" {
			found = render.Search(append([]render.Written{defaults}, written...), last, givesValue)
		}
		return found.File, found.Line
	}
}
