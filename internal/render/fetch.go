package render

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// RemoteChart is a chart in a Helm repository or, with oci://, in a registry. The Version may be a range.
type RemoteChart struct{ Repository, Name, Version string }

// InRegistry reads oci://HOST/PATH/NAME, which may end in a tag or a digest.
func InRegistry(address, version string) RemoteChart {
	repository, stated := fetch.SplitReference(address)
	if !strings.HasPrefix(stated, "sha256:") {
		stated = cmp.Or(version, stated)
	}
	parent, name := path.Split(repository)
	return RemoteChart{strings.TrimSuffix(parent, "/"), name, stated}
}

// FetchChart gets a chart from wherever --source says that its repository is.
func (r *Repository) FetchChart(
	ctx context.Context, fetcher *fetch.Fetcher, wanted RemoteChart,
) (*ChartFiles, *message.Problem) {
	address := fetch.Saved(wanted.Repository)
	mirror, folder, err := r.Replacement("", address)
	if whole := address + "/" + wanted.Name; mirror == "" && folder == nil && err == nil {
		_, folder, err = r.Replacement("", whole)
	}
	if err != nil {
		return nil, FetchProblem("chart", address, err)
	} else if folder != nil {
		return folder.ChartInRepository(wanted.Name, wanted.Version)
	}
	address = cmp.Or(mirror, address)
	artifact, err := fetcher.Chart(ctx, address, wanted.Name, wanted.Version)
	return FetchedChart(fetcher, address, artifact, err)
}

// FetchText gets one file, such as values or a part of a schema, from its mirror if it has one.
func (r *Repository) FetchText(ctx context.Context, fetcher *fetch.Fetcher, address string) (string, error) {
	mirror, _, err := r.Replacement("", address)
	if err != nil {
		return "", err
	}
	return fetcher.Text(ctx, cmp.Or(mirror, address))
}

// Complete fetches the dependencies that the chart does not bring.
func (r *Repository) Complete(
	ctx context.Context, fetcher *fetch.Fetcher, chart *ChartFiles,
) (*ChartFiles, *message.Problem) {
	for _, dependency := range chart.Missing() {
		wanted := RemoteChart{dependency.Repository, dependency.Name, dependency.Version}
		needed, problem := r.FetchChart(ctx, fetcher, wanted)
		if problem != nil {
			return chart, problem
		}
		chart = chart.WithDependency(dependency.Name, needed)
	}
	return chart, nil
}

// BuildDependencies is Complete as `helm dependency build` does it, which refuses a lock that is out of date.
func (r *Repository) BuildDependencies(
	ctx context.Context, fetcher *fetch.Fetcher, chart *ChartFiles,
) (*ChartFiles, *message.Problem) {
	if name := chart.staleInLock(); name != "" {
		return chart, message.LockIsStale.With(message.Evidence{Name: chart.Name, Other: name})
	}
	return r.Complete(ctx, fetcher, chart)
}

// ChartAt reads the chart in a folder or a package. At the top of a tree, it also finds one as a package unpacks.
func (t *Tree) ChartAt(name string) (*ChartFiles, *message.Problem) {
	if _, isChart := t.File("Chart.yaml"); name == "." && !isChart {
		chartFile := seq.First(t.Under("."), func(file string) bool {
			return path.Base(file) == "Chart.yaml" && strings.Count(file, "/") == 1
		})
		name, _, _ = strings.Cut(cmp.Or(chartFile, "."), "/")
	}
	if _, isFile := t.File(name); !isFile && !t.IsFolder(name) {
		return nil, message.PathMissing.With(message.Evidence{Kind: "chart", File: name})
	}
	files, err := t.Chart(name)
	if err != nil {
		return nil, message.ChartInvalid.With(message.Evidence{Name: name, Err: err})
	}
	return files, nil
}

// ChartInRepository finds a chart in a tree that stands in for a Helm repository. The tree holds packages with an
// index, or charts by name, or the chart itself.
func (t *Tree) ChartInRepository(name, version string) (*ChartFiles, *message.Problem) {
	if index, err := t.Text("index.yaml"); err == nil {
		entry, err := fetch.FindInIndex(index, name, version)
		if err != nil {
			return nil, message.SourceNotFetched.With(message.Evidence{Name: name, Err: err})
		}
		name = path.Base(entry.URLs[0])
	} else if _, isChart := t.File("Chart.yaml"); isChart {
		name = "."
	}
	return t.ChartAt(Clean(name))
}

// FetchedChart opens what a fetch gave.
func FetchedChart(
	fetcher *fetch.Fetcher, address string, artifact fetch.Artifact, err error,
) (files *ChartFiles, problem *message.Problem) {
	if err == nil {
		files, err = ReadChartArchive(fetcher.Path(artifact))
	}
	return files, FetchProblem("chart", address, err)
}

// Unpacked lists what a fetch gave.
func Unpacked(
	fetcher *fetch.Fetcher, address string, artifact fetch.Artifact, err error,
) (tree *Tree, problem *message.Problem) {
	var folder string
	if err == nil {
		folder, err = fetcher.Unpack(artifact)
	}
	if err == nil {
		tree, err = FetchedTree(folder)
	}
	return tree, FetchProblem("source", address, err)
}

// FetchProblem names no address where many units would each repeat the one reason.
func FetchProblem(what, address string, err error) *message.Problem {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fetch.ErrNotCached):
		return message.SourceNotCached.With(message.Evidence{Kind: what})
	case errors.Is(err, fetch.ErrIndexNamesRegistry):
		return message.IndexNamesRegistry.With(message.Evidence{Name: redact.Address(address)})
	case !strings.Contains(address, "://"): // as scp spells it
		return message.SourceNotFetched.With(message.Evidence{Name: Normalized(address), Err: err})
	}
	return message.SourceNotFetched.With(message.Evidence{Name: redact.Address(address), Err: err})
}
