package flux

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// packed is what source-controller keeps of a checkout, together with the repositories that it includes.
func packed(checkout *render.Tree, included []*render.Tree, spec sourcev1.GitRepositorySpec) *render.Tree {
	ignore := *cmp.Or(spec.Ignore, new(""))
	cacheKey := fmt.Sprintf("%q %q %q %v %t",
		ignore, spec.SparseCheckout, spec.Include, addresses(included), spec.RecurseSubmodules)
	return checkout.Derived(cacheKey, func() map[string]model.File {
		files := map[string]model.File{}
		for _, name := range checkout.Under(".") {
			within := func(folder string) bool { return strings.HasPrefix(name, render.Clean(folder)+"/") }
			isCheckedOut := len(spec.SparseCheckout) == 0 || slices.ContainsFunc(spec.SparseCheckout, within)
			if isCheckedOut && (spec.RecurseSubmodules || !checkout.InSubmodule(name)) {
				files[name], _ = checkout.File(name)
			}
		}
		for index, include := range spec.Include {
			copyInto(files, included[index], render.Clean(include.GetFromPath()), render.Clean(include.GetToPath()))
		}
		matcher := ignoring(render.NewTree(maps.Clone(files)), ignore)
		isIgnored := func(name string, _ model.File) bool { return matcher.Match(strings.Split(name, "/"), false) }
		maps.DeleteFunc(files, isIgnored)
		return files
	})
}

// packedByDefault is packed for a source whose settings are not known.
func packedByDefault(checkout *render.Tree) *render.Tree {
	return packed(checkout, nil, sourcev1.GitRepositorySpec{RecurseSubmodules: true})
}

func addresses(trees []*render.Tree) []string {
	return seq.Map(trees, func(tree *render.Tree) string { return fmt.Sprintf("%p", tree) })
}

// ignoring matches the files that source-controller leaves out of an artifact. As in source-controller, the default
// patterns apply only if the user gives none, in a .sourceignore file or in spec.ignore.
func ignoring(tree *render.Tree, ignore string) gitignore.Matcher {
	names := seq.Where(tree.Under("."), func(name string) bool { return path.Base(name) == sourceignore.IgnoreFile })
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	var patterns []gitignore.Pattern
	for _, name := range names {
		text, _ := tree.Text(name)
		folders := strings.Split(name, "/")
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(text), folders[:len(folders)-1])...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)
	if len(patterns) == 0 {
		return sourceignore.NewDefaultMatcher(nil, nil)
	}
	return sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
}

func copyInto(files map[string]model.File, tree *render.Tree, from, to string) {
	if file, isFile := tree.File(from); isFile {
		files[to] = file
	}
	for _, name := range tree.Under(from) {
		files[path.Join(to, strings.TrimPrefix(name, from+"/"))], _ = tree.File(name)
	}
}

// generatorSpec is the part of source-watcher's ArtifactGenerator that says which files go where.
type generatorSpec struct {
	PathPattern string
	Sources     []generatorSource
	Artifacts   []struct {
		Name string
		Copy []copyStep
	}
}

type generatorSource struct{ Alias, Kind, Namespace, Name string }

type copyStep struct {
	From, To, Strategy string
	Exclude            []string
}

// generated resolves an ExternalArtifact that an ArtifactGenerator makes by copying.
func (p *planner) generated(ctx context.Context, key kube.Key, depth int) (opener, *message.Problem) {
	unsupported := func(detail string) (opener, *message.Problem) {
		p.Unknown = true
		return nil, message.SourceUnsupported.With(message.Evidence{Name: nameOf(key), Detail: detail})
	}
	for _, generator := range p.world.AllRendered(generatorKind) {
		spec, problem := specOf[generatorSpec](generator.Manifest)
		isReadable := cmp.Or(problem, generator.Problem) == nil && generator.Masked == nil
		usable := generator.Manifest.GetNamespace() == key.Namespace && isReadable && spec.PathPattern == ""
		for _, artifact := range spec.Artifacts {
			if !usable || artifact.Name != key.Name {
				continue
			}
			p.Inputs = append(p.Inputs, artifact)
			parts := make([]opener, len(artifact.Copy))
			for index, step := range artifact.Copy {
				alias, _, _ := strings.Cut(strings.TrimPrefix(step.From, "@"), "/")
				from := seq.First(spec.Sources, func(each generatorSource) bool { return each.Alias == alias })
				if cmp.Or(step.Strategy, "Overwrite") != "Overwrite" {
					return unsupported("is made with the strategy " + escape.Code(step.Strategy))
				}
				source := sourceKey(from.Kind, cmp.Or(from.Namespace, key.Namespace), from.Name)
				parts[index], problem = p.artifact(ctx, source, depth+1)
				if problem != nil {
					return nil, problem
				}
			}
			return func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
				trees, problem := openAll(ctx, fetcher, parts)
				if problem != nil || len(trees) == 0 {
					return render.NewTree(nil), problem
				}
				cacheKey := fmt.Sprintf("%q %v", artifact.Copy, addresses(trees))
				copyFiles := func() map[string]model.File { return copied(trees, artifact.Copy) }
				return trees[0].Derived(cacheKey, copyFiles), nil
			}, nil
		}
	}
	return unsupported("is made by something else than a plain ArtifactGenerator in Git")
}

// copied works as cp does, and keeps the whole path of what a pattern other than DIR/** matches.
func copied(trees []*render.Tree, steps []copyStep) map[string]model.File {
	files := map[string]model.File{}
	for index, step := range steps {
		_, from, _ := strings.Cut(step.From, "/")
		_, to, _ := strings.Cut(step.To, "/")
		tree, intoFolder := trees[index], to == "" || strings.HasSuffix(to, "/")
		from, to = render.Clean(from), render.Clean(to)
		for _, name := range tree.Under(".") {
			relative, isBelow := strings.CutPrefix(name, strings.TrimSuffix(from, "/**")+"/")
			matches, _ := doublestar.Match(from, name)
			var target string
			switch {
			case name == from && intoFolder:
				target = path.Join(to, path.Base(name))
			case name == from:
				target = to
			case matches:
				target = path.Join(to, relative)
			case isBelow || from == ".":
				target = path.Join(to, path.Base(from), relative)
			}
			excluded := slices.ContainsFunc(step.Exclude, func(pattern string) bool {
				matchesPattern := func(form string) bool { return doublestar.MatchUnvalidated(pattern, form) }
				return slices.ContainsFunc([]string{name, relative, path.Base(name)}, matchesPattern)
			})
			if target != "" && !excluded {
				files[target], _ = tree.File(name)
			}
		}
	}
	return files
}
