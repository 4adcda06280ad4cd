package argocd

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// located is a source, after --source has had its say.
type located struct {
	appSource
	// tree is set if its files need no fetch, and isMerged if they are those of this very change.
	tree     *render.Tree
	isMerged bool
	// paths is set when the user's paths stand for it. With mayBeOutput they lie outside its folder, so an earlier
	// step may have rendered them with its settings.
	paths       *deployer.Paths
	mayBeOutput bool
	// pluginBuild is set when a declared plugin runs Kustomize on it.
	pluginBuild *model.KustomizePlugin
	// fetch is nil for a chart from a Helm repository.
	fetch func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem)
}

func (l located) folder() string { return render.Clean(l.Path) }

// onlyLends is true of a source that is there for its files alone.
func (l located) onlyLends() bool { return l.Ref != "" && l.Path == "" && l.Chart == "" }

func (l located) open(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
	if l.tree != nil {
		return l.tree, nil
	}
	return l.fetch(ctx, fetcher)
}

func isOwn(repository *render.Repository, address string) bool {
	return repository.IsAt(address) ||
		(address != "" && render.Normalized(address) == render.Normalized("file://"+repository.Checkout))
}

// follows reports whether a revision is the branch that the change is merged into.
func follows(repository *render.Repository, revision string) bool {
	branches := repository.Branches
	if branches == nil {
		branches = render.UsualBranches
	}
	branch := strings.TrimPrefix(revision, "refs/heads/")
	return revision == "" || revision == "HEAD" || slices.Contains(branches, branch)
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (p *planner) locate(from appSource) located {
	from.Helm, from.Kustomize, from.Directory = ifSet(from.Helm), ifSet(from.Kustomize), ifSet(from.Directory)
	at := p.withPluginReplaced(located{appSource: from})
	if from.Chart != "" {
		p.fetches = true
		return at
	}
	mirror, folder, err := p.repository.Replacement("", from.RepoURL)
	own := isOwn(p.repository, from.RepoURL)
	address := cmp.Or(mirror, from.RepoURL)
	revision := from.TargetRevision
	if own && folder == nil && follows(p.repository, revision) {
		folder = p.repository.Tree
	}
	at.tree = folder
	at.isMerged = folder == p.repository.Tree
	if folder != nil {
		p.merged = p.merged || at.isMerged
		return at
	}
	p.fetches = true
	p.reportElsewhere(at, own)
	at.fetch = func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
		if err != nil {
			return nil, render.FetchProblem("source", address, err)
		} else if strings.HasPrefix(address, "oci://") {
			return fromRegistry(ctx, fetcher, address, revision)
		}
		source := render.GitSource{Address: address, IsOwn: own, WithSubmodules: true}
		source.Revision, source.TagPrefix = cmp.Or(revision, "HEAD"), from.TagPrefix
		return p.repository.FetchGit(ctx, fetcher, source)
	}
	return at
}

// reportElsewhere says that a source's files do not come from this merge, where someone could think that they do.
func (p *planner) reportElsewhere(at located, own bool) {
	before := p.world.Before()
	edited := before != nil && p.repository.Differs(before.Repository().Tree, at.folder())
	shown := render.Normalized(at.RepoURL)
	gap := message.SourcePinned.With(message.Evidence{Name: shown, Other: at.TargetRevision})
	if !own {
		gap = message.SourceIsAnother.With(message.Evidence{Name: shown, File: at.folder()})
	}
	// Only a checkout with none of the repository's addresses leaves a doubt about a whole tree.
	isOwnAddress := func(address string) bool { return isOwn(p.repository, address) }
	doubtful := at.folder() != "." || !slices.ContainsFunc(survey(p.repository).addresses(), isOwnAddress)
	gap.Changed = edited
	if own || (edited && doubtful && !strings.HasPrefix(at.RepoURL, "oci://")) {
		p.Gaps = append(p.Gaps, gap)
	}
	if own && at.Path != "" {
		p.Files = append(p.Files, p.repository.FilesUnder(at.folder())...)
	}
}

// fromRegistry unpacks an artifact. A packaged chart loses the folder around it.
func fromRegistry(
	ctx context.Context, fetcher *fetch.Fetcher, address, revision string,
) (*render.Tree, *message.Problem) {
	reference := fetch.OCIReference{Tag: strings.ReplaceAll(revision, "+", "_")}
	if _, err := semver.NewVersion(revision); strings.HasPrefix(revision, "sha256:") {
		reference = fetch.OCIReference{Digest: revision}
	} else if _, isNoRange := semver.NewConstraint(revision); err != nil && isNoRange == nil {
		reference = fetch.OCIReference{Semver: revision}
	}
	reference.MediaType = fetch.OnlyContent
	artifact, err := fetcher.OCI(ctx, address, reference)
	tree, problem := render.Unpacked(fetcher, address, artifact, err)
	if problem != nil || len(tree.Under(".")) == 0 {
		return tree, problem
	}
	top, _, _ := strings.Cut(tree.Under(".")[0], "/")
	if _, isChart := tree.File(path.Join(top, "Chart.yaml")); !isChart || len(tree.Under(top)) != len(tree.Under(".")) {
		return tree, nil
	}
	return tree.Inside(top), nil
}
