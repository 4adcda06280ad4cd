package fetch

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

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

// Git fetches the files of one commit, over HTTP. No program is run.
func (f *Fetcher) Git(ctx context.Context, address string, reference GitReference) (Artifact, error) {
	origin, login, err := f.gitOrigin(address)
	if err != nil {
		return Artifact{}, err
	}
	text := fmt.Sprintf("git %q %q", redact.Address(origin.String()), reference)
	asked := question{text, anyArchive, reference.commit() != ""}
	return f.answer(ctx, asked, func(ctx context.Context) (Artifact, error) {
		artifact, err := f.clone(ctx, origin, login, reference)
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
				"if it is private, give --source a checkout of that revision", origin.Host)
		}
		return artifact, err
	})
}

func (f *Fetcher) clone(ctx context.Context, origin *url.URL, login Login, reference GitReference) (Artifact, error) {
	endpoint, err := transport.NewEndpoint(redact.Address(origin.String()))
	if err != nil {
		return Artifact{}, err
	}
	session, err := githttp.NewClient(f.signedIn(origin, login)).NewUploadPackSession(endpoint, nil)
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
	isShortened := err != nil && shortenedCommit.MatchString(reference.Revision)
	if err != nil && !isShortened {
		return Artifact{}, err
	}
	if artifact, known := f.recall(commitQuestion(wanted), anyArchive); known {
		return artifact, nil
	}

	request := packp.NewUploadPackRequest()
	sendsAnyCommit := offer.Capabilities.Supports(capability.AllowReachableSHA1InWant)
	if isShortened || (reference.commit() != "" && !sendsAnyCommit) { // only the whole history can have it
		for name, tip := range offer.References {
			if plumbing.ReferenceName(name).IsBranch() || plumbing.ReferenceName(name).IsTag() {
				request.Wants = append(request.Wants, tip)
			}
		}
	} else {
		request.Wants = []plumbing.Hash{wanted}
		if offer.Capabilities.Supports(capability.Shallow) {
			request.Depth = packp.DepthCommits(1)
			_ = request.Capabilities.Set(capability.Shallow) // it fails only on arguments
		}
	}
	folder, err := os.MkdirTemp("", "ssa-preflight-git-")
	if err != nil {
		return Artifact{}, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	recent := gitcache.NewObjectLRU(16 * gitcache.MiByte)
	options := filesystem.Options{LargeObjectThreshold: 1 << 20}
	objects := filesystem.NewStorageWithOptions(osfs.New(folder), recent, options)
	pack, err := session.UploadPack(ctx, request)
	if err == nil {
		err = cmp.Or(packfile.UpdateObjectStorage(objects, pack), pack.Close())
	}
	if err == nil && isShortened {
		wanted, err = lengthen(objects, reference.Revision)
	}
	if err != nil {
		return Artifact{}, err
	}
	return f.export(objects, wanted)
}

// lengthen finds the commit whose hash starts with the digits.
func lengthen(objects *filesystem.Storage, digits string) (plumbing.Hash, error) {
	wholeBytes, _ := hex.DecodeString(digits[:len(digits)/2*2]) // they are hex digits
	hashes, err := objects.HashesWithPrefix(wholeBytes)
	found := seq.First(hashes, func(hash plumbing.Hash) bool {
		_, isNoCommit := object.GetCommit(objects, hash)
		return isNoCommit == nil && strings.HasPrefix(hash.String(), strings.ToLower(digits))
	})
	if err == nil && found.IsZero() {
		err = fmt.Errorf("it has no branch, tag or commit %s", digits)
	}
	return found, err
}

// Local takes a tag or a commit from a checkout's own history, if that has it.
func (f *Fetcher) Local(checkout string, reference GitReference) (Artifact, bool) {
	repository, err := git.PlainOpenWithOptions(checkout, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return Artifact{}, false
	}
	for _, name := range reference.fixedNames() {
		if strings.ContainsAny(name, "~^:@{") { // Git would take it for an expression
			continue
		}
		if wanted, err := repository.ResolveRevision(plumbing.Revision(name)); err == nil {
			artifact, err := f.export(repository.Storer, *wanted)
			return artifact, err == nil
		}
	}
	return Artifact{}, false
}

func commitQuestion(hash plumbing.Hash) string { return "files and submodules of " + hash.String() }

// export packs the files of a commit or a tag, unless the cache has them.
func (f *Fetcher) export(objects storer.EncodedObjectStorer, wanted plumbing.Hash) (Artifact, error) {
	asked := commitQuestion(wanted)
	if artifact, known := f.recall(asked, anyArchive); known {
		return artifact, nil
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
		artifact.Submodules = submodulesOf(commit)
		f.remember(asked, artifact)
	}
	return artifact, err
}

// submodulesOf is for a commit that pack has read without a fault.
func submodulesOf(commit *object.Commit) map[string]string {
	tree, _ := commit.Tree()
	entries := object.NewTreeWalker(tree, true, nil)
	defer entries.Close()
	submodules := map[string]string{}
	for {
		name, entry, err := entries.Next()
		if err != nil {
			return submodules
		}
		if entry.Mode == filemode.Submodule {
			submodules[name] = entry.Hash.String()
		}
	}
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
