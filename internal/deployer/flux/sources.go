package flux

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// opener gives a source's files. It needs no fetcher unless its planner fetches.
type opener func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem)

func opened(tree *render.Tree) opener {
	return func(context.Context, *fetch.Fetcher) (*render.Tree, *message.Problem) { return tree, nil }
}

// maxIncludes bounds how deep sources may be made of each other.
const maxIncludes = 8

func sourceKey(kind, namespace, name string) kube.Key {
	groupKind := schema.GroupKind{Group: sourcev1.GroupVersion.Group, Kind: kind}
	return kube.Key{GroupKind: groupKind, Namespace: namespace, Name: name}
}

var bootstrapSource = sourceKey(sourcev1.GitRepositoryKind, system, system)

// find gives a source as the change renders it, or else the live one.
// If there is neither, it gives an empty object and the reason.
func (p *planner) find(ctx context.Context, key kube.Key) (*unstructured.Unstructured, *message.Problem) {
	found, problem := &unstructured.Unstructured{}, (*message.Problem)(nil)
	switch rendered := p.world.Rendered(key); {
	case rendered.Manifest != nil && (rendered.Problem != nil || rendered.Encrypted):
		because := cmp.Or(rendered.Problem, message.Encrypted.Problem()).Reasons()
		problem = message.DeclarerUnknown.With(message.Evidence{Name: nameOf(key), Because: because})
	case rendered.Manifest != nil && len(fromSecret(rendered)) > 0:
		problem = message.SourceIsSecret.Problem()
	case rendered.Manifest != nil:
		found = rendered.Manifest
	case p.world.Removed(key):
		problem = message.SourceRemoved.With(message.Evidence{Name: nameOf(key)})
	default:
		live := p.world.Live(ctx, key)
		if live.Object == nil {
			live.Object = p.impliedSource(key)
		}
		found = cmp.Or(live.Object, found)
		if live.Object == nil {
			problem = message.SourceUnknown.With(message.Evidence{Name: nameOf(key), Because: live.Problem.Reasons()})
		}
	}
	p.Inputs = append(p.Inputs, effective(found), problem)
	if effective(found)["suspend"] == true {
		p.Gaps = append(p.Gaps, message.SourceSuspended.With(message.Evidence{Name: nameOf(key)}))
	}
	return found, problem
}

// impliedSource is one that a FluxInstance makes, or one that a root deploys for itself. It may be nil.
func (p *planner) impliedSource(key kube.Key) *unstructured.Unstructured {
	l := layoutOf(p.repository)
	if source := l.syncedSource(key); source != nil {
		return source
	}
	own := seq.First(l.declarations, func(each declaration) bool {
		address := fields.Or(each.Object, "", "spec", "url")
		isOwn := p.repository.IsAt(address) || l.topOf(address) != ""
		return isOwn && kube.KeyIn(each.Unstructured, key.Namespace) == key
	})
	if own.Unstructured == nil || p.key.GroupKind != kustomizationKind {
		return nil
	}
	root := l.ownRoot(p.repository, l.folderOf(p.declared.Manifest)).Manifest
	if root == nil || kube.KeyOf(root) != p.key {
		return nil
	}
	return own.Unstructured
}

// located is a source, with any replacement from --source applied.
type located struct {
	object  *unstructured.Unstructured
	address string
	// folder is set if a local folder stands in for the source.
	folder *render.Tree
}

func (p *planner) locate(ctx context.Context, key kube.Key) (at located, problem *message.Problem) {
	at.object, problem = p.find(ctx, key)
	at.address = fields.Or(at.object.Object, "", "spec", "url")
	mirror, folder, err := p.repository.Replacement(nameOf(key), at.address)
	switch {
	case err != nil:
		problem = message.SourceNotFetched.With(message.Evidence{Name: nameOf(key), Err: err})
	case folder != nil:
		at.folder, problem = folder, nil
		p.local = true
		p.merged = p.merged || folder == p.repository.Tree
	case mirror != "":
		at.address = mirror
	}
	return at, problem
}

// artifact resolves a source of files as source-controller would pack it.
func (p *planner) artifact(ctx context.Context, key kube.Key, depth int) (opener, *message.Problem) {
	if depth > maxIncludes {
		detail := "the source " + nameOf(key) + " includes itself"
		return nil, message.InvalidDeclaration.With(message.Evidence{Detail: detail})
	}
	if key.Kind == sourcev1.ExternalArtifactKind && p.repository.Replacements[nameOf(key)] == "" {
		return p.generated(ctx, key, depth)
	}
	at, problem := p.locate(ctx, key)
	isBootstrap := key.Namespace == system && key.Name == system
	if problem != nil && (!isBootstrap || p.world.Removed(key)) {
		p.Unknown = true // it may be this repository
		return nil, problem
	}
	git, problem := specOf[sourcev1.GitRepositorySpec](at.object)
	// A source that is not known, or that a pipeline packs, is taken to have the submodules.
	git.RecurseSubmodules = git.RecurseSubmodules || at.address == "" || key.Kind != sourcev1.GitRepositoryKind
	open := opened(at.folder)
	switch {
	case problem != nil:
	case at.folder != nil:
	case key.Kind == sourcev1.GitRepositoryKind:
		open = p.git(ctx, key, at.address, git)
	case p.packedFolder(at, isBootstrap) != "":
		open, p.local = opened(p.repository.Inside(p.packedFolder(at, isBootstrap))), true
	case key.Kind == sourcev1.OCIRepositoryKind:
		open, problem = p.registry(at)
	default:
		evidence := message.Evidence{Name: nameOf(key), Detail: "is of the kind " + key.Kind}
		problem = message.SourceUnsupported.With(evidence)
	}
	if problem != nil {
		return nil, problem
	}
	parts := make([]opener, len(git.Include))
	for index, include := range git.Include {
		included := sourceKey(key.Kind, key.Namespace, include.GitRepositoryRef.Name)
		parts[index], problem = p.artifact(ctx, included, depth+1)
		if problem != nil {
			return nil, problem
		}
	}
	return func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
		trees, problem := openAll(ctx, fetcher, append([]opener{open}, parts...))
		if problem != nil {
			return nil, problem
		}
		return packed(trees[0], trees[1:], git), nil
	}, nil
}

// packedFolder is the folder of this repository that a pipeline packs into the source on each merge, or empty.
func (p *planner) packedFolder(at located, isBootstrap bool) string {
	top := layoutOf(p.repository).topOf(fields.Or(at.object.Object, "", "spec", "url"))
	if isBootstrap {
		return cmp.Or(top, ".")
	}
	reference, _ := ociReference(at.object) // the fetch reports it
	_, isNoVersion := semver.NewVersion(reference.Tag)
	if reference.Digest+reference.Semver != "" || isNoVersion == nil {
		return "" // it follows releases
	}
	return top
}

func openAll(
	ctx context.Context, fetcher *fetch.Fetcher, all []opener,
) (trees []*render.Tree, problem *message.Problem) {
	trees = make([]*render.Tree, len(all))
	for index := 0; index < len(all) && problem == nil; index++ {
		trees[index], problem = all[index](ctx, fetcher)
	}
	return trees, problem
}

// isOwn reports whether a GitRepository is this repository.
func (p *planner) isOwn(ctx context.Context, key kube.Key, address string) bool {
	if key == bootstrapSource || p.repository.IsAt(address) {
		return true
	}
	bootstrap := p.world.Rendered(bootstrapSource).Manifest
	if bootstrap == nil && len(p.repository.Remotes) == 0 {
		bootstrap = p.world.Live(ctx, bootstrapSource).Object
	}
	own, _ := fields.At(bootstrap, fields.Named("spec", "url")).(string)
	return own != "" && render.Normalized(own) == render.Normalized(address)
}

// pinOf gives the commit, tag or branch that keeps a source off the branch that the change is merged into, or "".
// If that branch is not known, the bootstrap source's own branch is taken for it.
func (p *planner) pinOf(key kube.Key, reference *sourcev1.GitRepositoryRef) string {
	branch := cmp.Or(strings.TrimPrefix(reference.Name, "refs/heads/"), reference.Branch)
	branches := p.repository.Branches
	if branches == nil {
		branches = render.UsualBranches
		if key == bootstrapSource && !strings.HasPrefix(branch, "refs/") {
			branches = []string{branch}
		}
	}
	switch {
	case reference.Commit != "" || (reference.Name == "" && reference.SemVer+reference.Tag != ""):
		return cmp.Or(reference.Commit, reference.SemVer, reference.Tag)
	case slices.Contains(branches, branch):
		return ""
	}
	return branch
}

func (p *planner) git(ctx context.Context, key kube.Key, address string, spec sourcev1.GitRepositorySpec) opener {
	reference := cmp.Or(spec.Reference, &sourcev1.GitRepositoryRef{})
	isOwn := p.isOwn(ctx, key, address)
	pin := p.pinOf(key, reference)
	if isOwn && pin == "" {
		p.local, p.merged = true, true
		return opened(p.repository.Tree)
	} else if isOwn {
		p.pins = append(p.pins, message.SourcePinned.With(message.Evidence{Name: nameOf(key), Other: pin}))
	}
	p.fetches = true
	source := render.GitSource{Address: address, IsOwn: isOwn, WithSubmodules: spec.RecurseSubmodules}
	source.GitReference = fetch.GitReference{
		Commit: reference.Commit,
		Name:   reference.Name,
		Semver: reference.SemVer,
		Tag:    reference.Tag,
		Branch: reference.Branch,
	}
	return func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
		return p.repository.FetchGit(ctx, fetcher, source)
	}
}

func ociReference(object *unstructured.Unstructured) (fetch.OCIReference, *message.Problem) {
	spec, problem := specOf[sourcev1.OCIRepositorySpec](object)
	ref := cmp.Or(spec.Reference, &sourcev1.OCIRepositoryRef{})
	return fetch.OCIReference{
		Digest:    ref.Digest,
		Semver:    ref.SemVer,
		Filter:    ref.SemverFilter,
		Tag:       ref.Tag,
		MediaType: cmp.Or(spec.LayerSelector, &sourcev1.OCILayerSelector{}).MediaType,
	}, problem
}

func (p *planner) registry(at located) (opener, *message.Problem) {
	p.fetches = true
	reference, problem := ociReference(at.object)
	return func(ctx context.Context, fetcher *fetch.Fetcher) (*render.Tree, *message.Problem) {
		artifact, err := fetcher.OCI(ctx, at.address, reference)
		return render.Unpacked(fetcher, at.address, artifact, err)
	}, problem
}
