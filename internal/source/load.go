package source

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	// maxObjects is ten times the size at which speed and memory are measured.
	maxObjects = 100_000
	// maxEntries bounds a file's lines and commas. Each may be a value, which costs the parser some 200 bytes.
	maxEntries = 2_000_000
)

// Files are the renderers of the manifests that kubectl can apply from disk: none, and Kustomize.
var Files = []api.Renderer{"", api.RendererKustomize}

// Sources is what a list of paths holds.
type Sources struct {
	// Objects come from files, stdin and kustomizations, in input order.
	Objects []api.Object
	// Charts wait for a cluster's capabilities before they can be rendered.
	Charts []*Chart
	// PassedOver counts the files that are plainly not Kubernetes.
	PassedOver int
	// Bases are the kustomizations that a search found, and that are checked only as part of another.
	Bases []string
}

type loaded struct {
	objects    []api.Object
	chart      *Chart
	passedOver bool
	// consumed are the files that a kustomization read.
	consumed []string
	built    bool
	err      error
}

// Load reads the paths. A broken document becomes an object with a Problem; an error means that a path is unusable.
func Load(paths []string, options Options) (*Sources, error) {
	inputs, err := options.find(paths)
	if err != nil {
		return nil, err
	}
	results := make([]loaded, len(inputs))
	consumed, builtOn := map[string]bool{}, map[string]bool{}
	for index, in := range inputs {
		if in.kind == kustomization { // one at a time: the library keeps its schema in a global
			results[index] = options.buildKustomization(in)
			for _, file := range results[index].consumed {
				consumed[file], builtOn[file] = true, builtOn[file] || results[index].built
			}
		}
	}
	// A kustomization that does not build always reports, or two that include each other would both vanish.
	for index, in := range inputs {
		if in.kind == kustomization && !results[index].built && !builtOn[canonical(in.path)] {
			delete(consumed, canonical(in.path))
		}
	}
	isPart := func(in input) bool {
		return (in.kind == plainFile || !in.named) && len(consumed) > 0 && consumed[canonical(in.path)]
	}
	seq.Parallel(inputs, runtime.GOMAXPROCS(0), func(index int, in input) {
		switch {
		case in.kind == chart:
			results[index].chart, results[index].err = options.loadChart(in)
		case in.kind == plainFile && !isPart(in):
			results[index] = options.loadFile(in)
		}
	})

	sources := &Sources{}
	for index, result := range results {
		switch in := inputs[index]; {
		case isPart(in) && in.kind == kustomization && result.built:
			sources.Bases = append(sources.Bases, options.display(in.path))
		case isPart(in): // a patch, which its overlay covers
		case result.err != nil:
			return nil, result.err
		case result.chart != nil:
			sources.Charts = append(sources.Charts, result.chart)
		case result.passedOver:
			sources.PassedOver++
		default:
			sources.Objects = append(sources.Objects, result.objects...)
		}
	}
	switch {
	case len(sources.Objects) > maxObjects:
		return nil, errTooManyObjects
	case len(sources.Objects)+len(sources.Charts) > 0 || options.MayBeEmpty:
	case slices.Equal(paths, []string{Stdin}):
		return nil, errors.New("standard input holds no manifests; check that the command before the pipe succeeded")
	default:
		return nil, fmt.Errorf("found no Kubernetes manifests in %s; check that the files are not empty, and are named .yaml, .yml or .json", strings.Join(paths, ", "))
	}
	return sources, nil
}

var errTooManyObjects = fmt.Errorf("the paths hold more than the limit of %d objects; check them as several targets", maxObjects)

func (o Options) loadFile(in input) loaded {
	source := api.Source{File: o.display(in.path)}
	var text string
	var err error
	if in.path == Stdin {
		source = api.Source{File: "<stdin>", Renderer: api.RendererStdin}
		if text, err = document.Read(o.Stdin, document.MaxFileSize); err != nil {
			err = fmt.Errorf("cannot read standard input: %w", err)
		}
	} else {
		text, err = document.ReadFile(in.path, document.MaxFileSize)
	}
	if err != nil {
		return loaded{err: err}
	}
	if strings.Count(text, ",")+max(strings.Count(text, "\n"), strings.Count(text, "\r")) > maxEntries {
		if !in.named && !manifestKey.MatchString(text[:min(len(text), 1<<20)]) {
			return loaded{passedOver: true}
		}
		return loaded{err: fmt.Errorf("%s has more than the limit of %d lines and commas; split it into smaller files", source.File, maxEntries)}
	}
	documents, err := o.Cache.decode(text)
	if err != nil {
		return loaded{err: fmt.Errorf("%s: %w", source.File, err)}
	}
	if !in.named && !slices.ContainsFunc(documents, decoded.resemblesManifest) {
		return loaded{passedOver: len(documents) > 0}
	}
	return loaded{objects: seq.Flat(documents, func(each decoded) []api.Object { return each.objects(source) })}
}
