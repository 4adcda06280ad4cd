package job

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

// Reading says where the sources are, and what a repository's files may lead to.
func Reading(r Request, host Host, paths []string) render.Options {
	reading := render.Options{
		Stdin: host.Stdin, Objects: r.Objects, Cache: &render.Cache{}, Guard: host.Guard, Abort: host.Abort,
	}
	own := append([]string{r.State, r.HelmfileOutput, r.AtmosOutput}, host.OwnFiles...)
	states, _ := pairMap("cluster-state", "", r.ClusterState) // reported when the clusters are chosen
	reading.Exclude = seq.Where(slices.AppendSeq(own, maps.Values(states)), isNotEmpty)

	checkout := cmp.Or(render.WorkTreeOf("."), host.Workspace)
	if checkout == "" { // with no repository, there is no pull request
		return reading
	}
	reading.Roots = append([]string{checkout}, r.AllowedPaths...)
	reading.Credentials = clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	if kubeconfig := r.Credentials.Kubeconfig; kubeconfig != "" && !cluster.IsContent(kubeconfig) {
		reading.Credentials = append(reading.Credentials, kubeconfig)
	}

	// A flag may point outside, at what an earlier step has made. The repository's files may not.
	for _, path := range seq.Where(r.namedPaths(host, paths), isNotEmpty) {
		if !isSpelledInside(checkout, path) {
			folder, _ := doublestar.SplitPattern(path + "/*")
			reading.Roots = append(reading.Roots, cmp.Or(render.WorkTreeOf(folder), folder))
		}
	}
	return reading
}

func isNotEmpty(text string) bool { return text != "" }

// namedPaths are the files and folders that the command line gives.
func (r Request) namedPaths(host Host, paths []string) []string {
	named := append([]string{r.Config, r.Settings.Application, r.Settings.Kustomization}, paths...)
	// A config file's paths start from its folder. On a runner, that folder has the job's secrets.
	if r.Config != "" && !host.posts() {
		named = append(named, filepath.Dir(r.Config))
	}
	settings := r.Settings
	settings.MapFiles(func(path string) string {
		named = append(named, path)
		return path
	})
	seeds, _ := pairs("seed", "", r.Seeds) // both are reported when they are used
	sources, _ := pairs("source", "", r.Sources)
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
