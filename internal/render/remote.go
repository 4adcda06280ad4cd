package render

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// RemoteEntry is an address that a kustomization has in the place of a path.
type RemoteEntry struct {
	Address string
	// MayBeFolder is false where Kustomize takes only a file, as for a patch.
	MayBeFolder bool
}

// Remote is what a RemoteEntry stands for: a name in a fetched tree, or else a Problem.
type Remote struct {
	Tree    *Tree
	Name    string
	Problem *message.Problem
}

// FetchEntry gets a file by its URL, or else a folder of a Git repository. Kustomize tries them in that order.
// Each address is fetched once in a run, so that the change and its base meet the same content.
func (r *Repository) FetchEntry(ctx context.Context, fetcher *fetch.Fetcher, entry RemoteEntry) Remote {
	type fetching struct {
		RemoteEntry
		fetcher      *fetch.Fetcher
		replacements string
	}
	return Once(r.Cache, fetching{entry, fetcher, fmt.Sprint(r.Replacements)}, func() Remote {
		inGit, isGit := parseGitEntry(entry.Address)
		isGit = isGit && entry.MayBeFolder
		if isGit && (inGit.isCertain || !isHTTP(entry.Address)) {
			return r.fetchGitEntry(ctx, fetcher, inGit)
		}
		file := r.fetchFileEntry(ctx, fetcher, entry.Address)
		if file.Problem != nil && isGit && !hasManifestName(inGit.folder) {
			return r.fetchGitEntry(ctx, fetcher, inGit)
		}
		return file
	})
}

func isHTTP(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}

func (r *Repository) fetchFileEntry(ctx context.Context, fetcher *fetch.Fetcher, address string) Remote {
	mirror, _, err := r.Replacement("", address)
	var artifact fetch.Artifact
	if err == nil {
		artifact, err = fetcher.File(ctx, cmp.Or(mirror, address))
	}
	if err != nil {
		return Remote{Problem: FetchProblem("resource", address, err)}
	}
	name := path.Base(address) // a generator takes the name for its key
	return Remote{Tree: NewTree(map[string]model.File{name: {Path: fetcher.Path(artifact)}}), Name: name}
}

func (r *Repository) fetchGitEntry(ctx context.Context, fetcher *fetch.Fetcher, entry gitEntry) Remote {
	mirror, tree, err := r.Replacement("", entry.repository)
	problem := FetchProblem("resource", entry.repository, err)
	if tree == nil && problem == nil {
		source := GitSource{Address: cmp.Or(mirror, entry.repository), WithSubmodules: entry.withSubmodules}
		source.Name = cmp.Or(entry.ref, "HEAD")
		tree, problem = r.FetchGit(ctx, fetcher, source)
	}
	return Remote{Tree: tree, Name: Clean(entry.folder), Problem: problem}
}

// gitEntry is a folder of a Git repository, as a kustomization spells it.
type gitEntry struct {
	repository, folder, ref string
	withSubmodules          bool
	// isCertain is set when the spelling cannot be that of a file.
	isCertain bool
}

var (
	gitHost = regexp.MustCompile(`(?i)^(?:(?:https?|ssh)://[^/]+/|[a-z][\w-]*@[^/:]+[/:]|github\.com[/:])`)
	// repositoryEnds are the marks that end a repository's path, in the order in which they count.
	repositoryEnds = seq.Map([]string{
		`^(.*?_git/[^/]+)(.*)$`, `^(.*?)//(.*)$`, `^(.*?\.git)(/.*|)$`,
	}, regexp.MustCompile)
	ownerAndName = regexp.MustCompile(`^([^/]+/[^/]+)(.*)$`)
)

// parseGitEntry reads these forms:
// https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.2/examples/remoteBuild.md
// It is false of file://, which would read outside the checkout.
func parseGitEntry(address string) (entry gitEntry, isGit bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(address, "git::"), "?")
	options, _ := url.ParseQuery(query) // Kustomize ignores a query that does not parse
	entry.ref = cmp.Or(options.Get("ref"), options.Get("version"))
	withSubmodules, err := strconv.ParseBool(options.Get("submodules"))
	entry.withSubmodules = withSubmodules || err != nil

	host := gitHost.FindString(address)
	rest := strings.TrimPrefix(address, host)
	end := seq.First(repositoryEnds, func(pattern *regexp.Regexp) bool { return pattern.MatchString(rest) })
	parts := cmp.Or(end, ownerAndName).FindStringSubmatch(rest)
	if host == "" || parts == nil {
		return entry, false
	}
	if strings.HasPrefix(strings.ToLower(host), "github.com") {
		host = "https://github.com/"
	}
	entry.repository, entry.folder = host+parts[1], parts[2]
	entry.isCertain = end != nil || entry.ref != ""
	return entry, true
}
