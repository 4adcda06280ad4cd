// Package remote fetches charts, OCI artifacts and Git commits into a cache. A pull request chooses the addresses,
// so every request is held to the rule on hosts, and to limits on size and time.
package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fluxcd/pkg/tar"
	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"
)

const (
	maxDownload = 128 << 20
	maxUnpacked = 512 << 20
	maxDuration = 2 * time.Minute
	maxAtOnce   = 8
)

var (
	// ErrNotCached is the answer to what only a request could tell, when none may be sent.
	ErrNotCached = errors.New("it is not in the cache")
	errTooLarge  = fmt.Errorf("it is larger than the limit of %d MB, or %d MB unpacked", maxDownload>>20, maxUnpacked>>20)
)

// Fetcher is one run's access to remote sources.
type Fetcher struct {
	folder    string
	offline   bool
	transport *guarded
	slots     chan struct{}
	// answers and indexes are what the run has asked already.
	answers, indexes *sync.Map
}

// New keeps its cache in the folder, which is made when it is first needed.
func New(folder string, offline bool, allowed Hosts) *Fetcher {
	return &Fetcher{folder, offline, &guarded{hosts: allowed}, make(chan struct{}, maxAtOnce), &sync.Map{}, &sync.Map{}}
}

// Offline is the same cache, with no request.
func (f *Fetcher) Offline() *Fetcher {
	quiet := *f
	quiet.offline = true
	return &quiet
}

// Artifact is a gzipped tar file in the cache.
type Artifact struct {
	Digest digest.Digest `json:"digest"`
	// Version is the chart's version or the tag that was chosen, and Revision the OCI manifest's digest or the commit.
	Version  string `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// Path is where the artifact lies.
func (f *Fetcher) Path(artifact Artifact) string {
	return filepath.Join(f.folder, "blobs", artifact.Digest.Encoded())
}

// has reads the whole file, since a cache that a workflow restores may be cut short.
func (f *Fetcher) has(artifact Artifact) bool {
	if artifact.Digest.Validate() != nil {
		return false
	}
	file, err := os.Open(f.Path(artifact))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	found, err := digest.FromReader(file)
	return err == nil && found == artifact.Digest
}

func (f *Fetcher) recordOf(question string) string {
	return filepath.Join(f.folder, "answers", fmt.Sprintf("%x.json", sha256.Sum256([]byte(question))))
}

func (f *Fetcher) recall(question string) (artifact Artifact, known bool) {
	record, _ := os.ReadFile(f.recordOf(question))
	known = json.Unmarshal(record, &artifact) == nil && f.has(artifact)
	return artifact, known
}

func (f *Fetcher) remember(question string, artifact Artifact) error {
	record, _ := json.Marshal(artifact) // it is only strings
	if err := os.MkdirAll(filepath.Dir(f.recordOf(question)), 0o755); err != nil {
		return unwritable(err)
	}
	return unwritable(renameio.WriteFile(f.recordOf(question), record, 0o644))
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the cache cannot be written (%w); set --cache-dir to a writable folder", err)
}

// answer asks once in a run. A question that is fixed always has the same answer, so the cache's is enough.
func (f *Fetcher) answer(ctx context.Context, question string, fixed bool, ask func(context.Context) (Artifact, error)) (Artifact, error) {
	if f.offline || fixed {
		if artifact, known := f.recall(question); known {
			return artifact, nil
		} else if f.offline {
			return artifact, ErrNotCached
		}
	}
	first, _ := f.answers.LoadOrStore(question, sync.OnceValues(func() (Artifact, error) {
		f.slots <- struct{}{}
		defer func() { <-f.slots }()
		limited, cancel := context.WithTimeout(ctx, maxDuration)
		defer cancel()
		artifact, err := ask(limited)
		switch refusal, refused := errors.AsType[Refusal](err); {
		case err == nil:
			return artifact, f.remember(question, artifact)
		case refused:
			return artifact, refusal
		case limited.Err() != nil && ctx.Err() == nil:
			return artifact, fmt.Errorf("it took longer than the limit of %s", maxDuration)
		}
		if failure, quotesAddress := errors.AsType[*url.Error](err); quotesAddress {
			err = failure.Err // after a redirect, the address may carry a token
		}
		return artifact, err
	}))
	return first.(func() (Artifact, error))()
}

// store keeps what write gives it. If a digest is wanted, nothing else is kept.
func (f *Fetcher) store(wanted digest.Digest, write func(io.Writer) error) (digest.Digest, error) {
	folder := filepath.Join(f.folder, "blobs")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", unwritable(err)
	}
	file, err := os.CreateTemp(folder, ".partial-")
	if err != nil {
		return "", unwritable(err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	digester := digest.SHA256.Digester()
	if err := cmp.Or(write(io.MultiWriter(file, digester.Hash())), unwritable(file.Chmod(0o644)), unwritable(file.Close())); err != nil {
		return "", err
	}
	if wanted != "" && wanted != digester.Digest() {
		return "", errors.New("what was sent does not have the digest that was listed for it")
	}
	return digester.Digest(), unwritable(os.Rename(file.Name(), f.Path(Artifact{Digest: digester.Digest()})))
}

// Unpack gives the folder that holds an artifact's files. Links are left out, as Flux leaves them out.
func (f *Fetcher) Unpack(artifact Artifact) (string, error) {
	folder := filepath.Join(f.folder, "trees", artifact.Digest.Encoded())
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	} else if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return "", unwritable(err)
	}
	partial, err := os.MkdirTemp(filepath.Dir(folder), ".partial-")
	if err != nil {
		return "", unwritable(err)
	}
	defer func() { _ = os.RemoveAll(partial) }()
	archive, err := os.Open(f.Path(artifact))
	if err != nil {
		return "", err
	}
	defer func() { _ = archive.Close() }()
	if err := tar.Untar(archive, partial, tar.WithMaxUntarSize(maxUnpacked), tar.WithSkipSymlinks()); err != nil {
		return "", fmt.Errorf("it cannot be unpacked: %w", err)
	}
	if err := cmp.Or(os.Chmod(partial, 0o755), os.Rename(partial, folder)); err != nil && !os.IsExist(err) { // another unit may have been faster
		return "", unwritable(err)
	}
	return folder, nil
}

// Shown spells an address without the password or the token that it may carry.
func Shown(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an address that is no URL"
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return strings.TrimSuffix(parsed.String(), "/")
}
