package fetch

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// GitReference chooses a commit by the first of its fields that is set. With none, it is the branch master.
// A Name that does not start with refs/ is HEAD, a branch, a tag or a range of tags.
type GitReference struct{ Commit, Name, Semver, Tag, Branch string }

// choose finds the commit, or the tag object, among a repository's references.
func (r GitReference) choose(references map[string]plumbing.Hash) (plumbing.Hash, error) {
	name := plumbing.NewBranchReferenceName(cmp.Or(r.Branch, "master")).String()
	switch {
	case r.Commit != "":
		return plumbing.NewHash(r.Commit), nil
	case r.Name != "":
		exists := func(full string) bool { return !references[full].IsZero() }
		name = cmp.Or(seq.First([]string{"refs/heads/" + r.Name, "refs/tags/" + r.Name}, exists), r.Name)
		if _, err := semver.NewConstraint(name); err == nil && references[name].IsZero() {
			return GitReference{Semver: name}.choose(references)
		}
	case r.Semver != "":
		var tags []string
		for each := range references {
			if reference := plumbing.ReferenceName(each); reference.IsTag() {
				tags = append(tags, reference.Short())
			}
		}
		tags = seq.Set(tags)
		index, err := highest(tags, r.Semver)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		name = plumbing.NewTagReferenceName(tags[index]).String()
	case r.Tag != "":
		name = plumbing.NewTagReferenceName(r.Tag).String()
	}
	if references[name].IsZero() {
		return plumbing.ZeroHash, fmt.Errorf("it has no %s", name)
	}
	return references[name], nil
}

// Git fetches the files of one commit, over HTTP. No program is run, and no submodule is fetched.
func (f *Fetcher) Git(ctx context.Context, address string, reference GitReference) (Artifact, error) {
	origin, err := url.Parse(address)
	if err != nil || (origin.Scheme != "https" && origin.Scheme != "http") {
		return Artifact{}, errors.New("only HTTPS is used for Git, and no SSH key; " +
			"give --source a checkout of it, or its https:// address")
	}
	asked := question{fmt.Sprintf("git %q %q", redact.Address(address), reference), anyArchive, reference.Commit != ""}
	return f.answer(ctx, asked, func(ctx context.Context) (Artifact, error) {
		artifact, err := f.clone(ctx, origin, reference)
		if wrapped, isWrapped := errors.AsType[*plumbing.UnexpectedError](err); isWrapped {
			err = wrapped.Err
		}
		switch answer, answered := errors.AsType[*githttp.Err](err); {
		case answered:
			err = refused(origin.Host, answer.StatusCode(), "")
		case errors.Is(err, transport.ErrAuthenticationRequired),
			errors.Is(err, transport.ErrAuthorizationFailed),
			errors.Is(err, transport.ErrRepositoryNotFound):
			err = fmt.Errorf("%s does not have it, or wants a password; "+
				"if it is private, give --source a checkout of it", origin.Host)
		}
		return artifact, err
	})
}

func (f *Fetcher) clone(ctx context.Context, origin *url.URL, reference GitReference) (Artifact, error) {
	endpoint, err := transport.NewEndpoint(redact.Address(origin.String()))
	if err != nil {
		return Artifact{}, err
	}
	session, err := githttp.NewClient(f.signedIn(origin, origin.User)).NewUploadPackSession(endpoint, nil)
	if err != nil {
		return Artifact{}, err
	}
	offer, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return Artifact{}, err
	}
	if offer.Head != nil {
		offer.References[plumbing.HEAD.String()] = *offer.Head
	}
	wanted, err := reference.choose(offer.References)
	if err != nil {
		return Artifact{}, err
	}
	return f.export(wanted, func() (storer.EncodedObjectStorer, func(), error) {
		request := packp.NewUploadPackRequest()
		request.Wants = []plumbing.Hash{wanted}
		if offer.Capabilities.Supports(capability.Shallow) {
			request.Depth = packp.DepthCommits(1)
			_ = request.Capabilities.Set(capability.Shallow) // it fails only on arguments
		}
		if reference.Commit != "" && !offer.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
			// This server does not send a commit by its hash, so we fetch the whole history of every branch.
			request.Depth, request.Wants = packp.DepthCommits(0), nil
			for name, tip := range offer.References {
				if plumbing.ReferenceName(name).IsBranch() {
					request.Wants = append(request.Wants, tip)
				}
			}
		}
		folder, err := os.MkdirTemp("", "ssa-preflight-git-")
		if err != nil {
			return nil, func() {}, err
		}
		recent := gitcache.NewObjectLRU(16 * gitcache.MiByte)
		options := filesystem.Options{LargeObjectThreshold: 1 << 20}
		objects := filesystem.NewStorageWithOptions(osfs.New(folder), recent, options)
		pack, err := session.UploadPack(ctx, request)
		if err == nil {
			err = cmp.Or(packfile.UpdateObjectStorage(objects, pack), pack.Close())
		}
		return objects, func() { _ = os.RemoveAll(folder) }, err
	})
}

// Local takes a tag or a commit from a checkout's own history, if that has it. A branch may have moved on since.
func (f *Fetcher) Local(checkout string, reference GitReference) (Artifact, bool) {
	repository, err := git.PlainOpenWithOptions(checkout, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil || (reference.Commit == "" && (reference.Tag == "" || reference.Name+reference.Semver != "")) {
		return Artifact{}, false
	}
	revision := cmp.Or(reference.Commit, plumbing.NewTagReferenceName(reference.Tag).String())
	wanted, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return Artifact{}, false
	}
	open := func() (storer.EncodedObjectStorer, func(), error) { return repository.Storer, func() {}, nil }
	artifact, err := f.export(*wanted, open)
	return artifact, err == nil
}

// export packs the files of a commit or a tag, and calls open only if the cache lacks them.
func (f *Fetcher) export(
	wanted plumbing.Hash, open func() (objects storer.EncodedObjectStorer, done func(), err error),
) (Artifact, error) {
	asked := "commit " + wanted.String()
	if artifact, known := f.recall(asked, anyArchive); known {
		return artifact, nil
	}
	objects, done, err := open()
	defer done()
	if err != nil {
		return Artifact{}, err
	}
	if tag, err := object.GetTag(objects, wanted); err == nil {
		wanted = tag.Target
	}
	commit, err := object.GetCommit(objects, wanted)
	if err != nil {
		return Artifact{}, fmt.Errorf("it has no commit %s", wanted)
	}
	artifact := Artifact{Revision: wanted.String()}
	artifact.Digest, err = f.store("", anyArchive, func(into io.Writer) error { return pack(commit, into) })
	if err == nil {
		f.remember(asked, artifact)
	}
	return artifact, err
}

func pack(commit *object.Commit, into io.Writer) error {
	files, err := commit.Files()
	if err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(into, gzip.BestSpeed) // the level is valid
	archive, total := tar.NewWriter(zipped), int64(0)
	err = files.ForEach(func(file *object.File) error {
		if total += file.Size + 4096; total > maxUnpacked { // an empty file takes room too
			return errTooLarge
		} else if file.Mode == filemode.Symlink {
			return nil
		}
		content, err := file.Reader()
		header := &tar.Header{Name: file.Name, Size: file.Size, Mode: 0o644}
		if err := cmp.Or(err, archive.WriteHeader(header)); err != nil {
			return err
		}
		_, err = io.Copy(archive, content)
		return cmp.Or(err, content.Close())
	})
	return cmp.Or(err, archive.Close(), zipped.Close())
}
