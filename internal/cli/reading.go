package cli

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// reading says where the sources are, and what a repository's files may lead to.
func (a *app) reading(f *flags, paths []string) render.Options {
	reading := render.Options{Stdin: a.stdin, Cache: &render.Cache{}, Guard: &a.guard, Abort: a.abandon}
	own := []string{f.state, f.base, f.output, f.previous, f.reportDir, f.helmfileOutput, f.atmosOutput}
	states, _ := pairMap("cluster-state", "", f.clusterState) // reported when the clusters are chosen
	reading.Exclude = seq.Where(slices.AppendSeq(own, maps.Values(states)), isNotEmpty)

	checkout := render.WorkTreeOf(".")
	if checkout == "" && a.posts(f) {
		checkout = workspace()
	}
	if checkout == "" { // with no repository, there is no pull request
		return reading
	}
	reading.Roots = append([]string{checkout}, f.allowedPaths...)
	reading.Credentials = clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	if kubeconfig := f.credentials.Kubeconfig; kubeconfig != "" && !cluster.IsContent(kubeconfig) {
		reading.Credentials = append(reading.Credentials, kubeconfig)
	}

	// A flag may point outside, at what an earlier step has made. The repository's files may not.
	for _, path := range seq.Where(a.namedPaths(f, paths), isNotEmpty) {
		if !isSpelledInside(checkout, path) {
			folder, _ := doublestar.SplitPattern(path + "/*")
			reading.Roots = append(reading.Roots, cmp.Or(render.WorkTreeOf(folder), folder))
		}
	}
	return reading
}

func (a *app) posts(f *flags) bool { return f.github || a.inAction }

func isNotEmpty(text string) bool { return text != "" }

// namedPaths are the files and folders that the command line gives.
func (a *app) namedPaths(f *flags, paths []string) []string {
	named := append([]string{f.config, f.settings.Application, f.settings.Kustomization}, paths...)
	if f.config != "" && !a.posts(f) { // its paths start from its folder. On a runner, that folder has the job's secrets.
		named = append(named, filepath.Dir(f.config))
	}
	settings := f.settings
	settings.MapFiles(func(path string) string {
		named = append(named, path)
		return path
	})
	seeds, _ := pairs("seed", "", f.seeds) // both are reported when they are used
	sources, _ := pairs("source", "", f.sources)
	return append(named, seq.Map(slices.Concat(seeds, sources), func(pair [2]string) string { return pair[1] })...)
}

// isSpelledInside does not follow the links in the checkout, since a pull request could have put one there.
func isSpelledInside(checkout, path string) bool {
	if filepath.IsLocal(path) {
		return true
	}
	whole, _ := filepath.Abs(path) // it fails only without a working directory
	for folder := whole; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if isSameFile(folder, checkout) {
			return true
		}
	}
	return false
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
