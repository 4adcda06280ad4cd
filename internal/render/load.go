package render

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Files are the renderers of the manifests that kubectl can apply from disk: none, and Kustomize.
var Files = []api.Renderer{"", api.RendererKustomize}

// Sources is what a list of paths holds.
type Sources struct {
	// Objects come from files, stdin and kustomizations, in input order.
	Objects []model.Object
	// Charts wait for a cluster's capabilities before they can be rendered.
	Charts []*Chart
	// Bases are the kustomizations that a search found, and that are checked only as part of another.
	Bases   []string
	FileUse model.FileUse
}

type loaded struct {
	objects []model.Object
	chart   *Chart
	// read are the files that a kustomization or a chart reads, and the folders of the kustomizations among them.
	read []model.File
	// leftOut is set for a file that gives no object.
	leftOut *model.UnusedFile
	// built is set for a kustomization that builds, and isComponent for one that means nothing without an overlay.
	built, isComponent bool
	err                error
}

// Load reads the paths. A broken document becomes an object with a Problem; an error means that a path is unusable.
func Load(paths []string, options Options) (*Sources, error) {
	options.Cache = cmp.Or(options.Cache, &Cache{})
	finder, sources := options.newFinder(), &Sources{}
	var onDisk []string
	for _, path := range paths {
		if wanted, isRemote := options.RemoteChartAt(path); !isRemote {
			onDisk = append(onDisk, path)
		} else if chart, err := options.loadRemoteChart(path, wanted); err != nil {
			return nil, err
		} else {
			sources.Charts = append(sources.Charts, chart)
		}
	}
	inputs, err := finder.find(onDisk)
	if err != nil {
		return nil, err
	}
	results, isPart := options.loadAll(inputs)
	var bases listedBases
	if options.Reader == KustomizeReader {
		bases = options.basesAmong(inputs, results, isPart)
	}
	for index, result := range results {
		in := inputs[index]
		if !result.isComponent {
			sources.FileUse.AddRendered(result.read...)
		}
		switch {
		case isPart(in) && in.kind == kustomization && result.built:
			sources.Bases = append(sources.Bases, options.display(in.path))
		case isPart(in): // a patch, which its overlay covers
		case result.err != nil:
			return nil, result.err
		case result.chart != nil:
			sources.Charts = append(sources.Charts, result.chart)
		case result.leftOut != nil:
			sources.FileUse.Unused = append(sources.FileUse.Unused, *result.leftOut)
		case in.kind == plainFile:
			sources.FileUse.Direct = append(sources.FileUse.Direct, in.identity)
			fallthrough
		default:
			sources.Objects = append(sources.Objects, bases.refuseTwins(in, result.objects)...)
		}
	}
	finder.accountForFolders(inputs, results, &sources.FileUse)

	switch {
	case len(sources.Objects) > maxObjects:
		return nil, errTooManyObjects
	case len(sources.Objects)+len(sources.Charts) > 0 || options.MayBeEmpty:
	case slices.Equal(paths, []string{model.Stdin}):
		return nil, errors.New("standard input holds no manifests; check that the command before the pipe succeeded")
	default:
		return nil, fmt.Errorf("%w in %s; check that the files are not empty, and are named .yaml, .yml or .json",
			ErrNoManifests, strings.Join(paths, ", "))
	}
	return sources, nil
}

// ErrNoManifests means that the paths exist, and hold nothing to deploy.
var ErrNoManifests = errors.New("found no Kubernetes manifests")

// loadAll gives each input's result. isPart says whether an input is only a part of some kustomization.
func (o Options) loadAll(inputs []input) (results []loaded, isPart func(input) bool) {
	results = make([]loaded, len(inputs))
	consumed, builtOn := map[string]bool{}, map[string]bool{}
	for index, in := range inputs { // one at a time, since each is held to a limit on memory
		switch in.kind {
		case kustomization:
			results[index] = o.buildKustomization(in)
			for _, file := range results[index].read {
				consumed[file.Path], builtOn[file.Path] = true, builtOn[file.Path] || results[index].built
			}
		case chart:
			results[index] = o.loadChart(in)
		case jsonnetFile:
			results[index].leftOut = new(o.leaveOut(in.path, message.NotRendered, ""))
		}
	}
	// A kustomization that does not build always reports, or two that include each other would both vanish.
	for index, in := range inputs {
		if in.kind == kustomization && !results[index].built && !builtOn[in.identity] {
			delete(consumed, in.identity)
		}
	}
	isPart = func(in input) bool { return (in.kind == plainFile || !in.named) && consumed[in.identity] }
	var objects atomic.Int64
	seq.Parallel(inputs, runtime.GOMAXPROCS(0), func(index int, in input) {
		if in.kind == plainFile && !isPart(in) {
			results[index] = o.loadFile(in, &objects)
		}
	})
	return results, isPart
}

// loadFile adds to objects, and decodes nothing once they pass the limit.
func (o Options) loadFile(in input, objects *atomic.Int64) loaded {
	if in.path == model.Stdin && o.Objects != nil {
		return loaded{objects: o.Objects}
	}
	source := api.Source{File: o.display(in.path)}
	var text string
	var err error
	if in.path == model.Stdin {
		source = api.Source{File: "<stdin>", Renderer: api.RendererStdin}
		if text, err = yamledit.Read(o.Stdin, yamledit.MaxFileSize); err != nil {
			err = fmt.Errorf("cannot read standard input: %w", err)
		}
	} else {
		text, err = yamledit.ReadFile(in.path, yamledit.MaxFileSize)
	}
	if err != nil {
		return loaded{err: err}
	}
	if objects.Add(int64(estimateObjects(text))) > maxObjects {
		return loaded{err: errTooManyObjects}
	}
	o.Cache.remember(in.identity, text)
	documents, err := o.Cache.decode(text)
	foreign := !slices.ContainsFunc(documents, decoded.resemblesManifest)
	if err != nil {
		foreign = errors.Is(err, yamledit.ErrTooManyEntries) && !manifestKey.MatchString(text[:min(len(text), 1<<20)])
	}
	switch {
	case foreign && !in.named && (len(documents) > 0 || err != nil):
		unused := o.leaveOut(in.path, message.NotManifest, "")
		unused.StopsDeploy = o.Reader == KubectlReader && isReadByKubectl(in)
		return loaded{leftOut: &unused}
	case err != nil:
		return loaded{err: fmt.Errorf("%s: %w", source.File, err)}
	}
	read := func(each decoded) []model.Object { return o.read(each, source, o.Reader) }
	return loaded{objects: seq.Flat(documents, read)}
}
