package fetch

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/fluxcd/pkg/tar"
	"github.com/opencontainers/go-digest"
)

// Artifact is a file in the cache.
type Artifact struct {
	Digest digest.Digest `json:"digest"`
	// Version is the chart's version or the tag that was chosen, and Revision the OCI manifest's digest or the commit.
	Version  string `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Submodules has the commit that each of a commit's submodules points at, by its path.
	Submodules map[string]string `json:"submodules,omitempty"`
	// IsFromRegistry is set for a chart to which a repository's index gives an oci:// address.
	IsFromRegistry bool `json:"isFromRegistry,omitempty"`
}

// cache keeps files by their digests in blobs/, and in answers/ which file each question led to.
// A workflow may restore it cut short, and several runs may share it. So each file is put in place in one step,
// and is checked against its digest before it is used.
type cache struct {
	folder string

	lock sync.Mutex
	// scratch is this run's own folder, or empty until it needs one. It has the unpacked trees, and the files that
	// a read-only cache could not take.
	scratch string
	trees   sync.Map
}

// Close deletes what only this run needed.
func (c *cache) Close() {
	c.lock.Lock()
	defer c.lock.Unlock()
	_ = os.RemoveAll(c.scratch) // it is in the system's folder for temporary files
}

func (c *cache) scratchFolder() (string, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.scratch != "" {
		return c.scratch, nil
	}
	folder, err := os.MkdirTemp("", "ssa-preflight-sources-")
	c.scratch = folder
	return folder, unwritable(err)
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it cannot be saved (%w); see that --cache-dir or $TMPDIR is writable and has free space", err)
}

// Path is where the artifact lies.
func (c *cache) Path(artifact Artifact) string {
	c.lock.Lock()
	defer c.lock.Unlock()
	name := artifact.Digest.Encoded()
	if c.scratch != "" {
		if _, err := os.Stat(filepath.Join(c.scratch, name)); err == nil {
			return filepath.Join(c.scratch, name)
		}
	}
	return filepath.Join(c.folder, "blobs", name)
}

// has reports whether the artifact is there, whole and in the format.
func (c *cache) has(artifact Artifact, expected format) bool {
	if artifact.Digest.Validate() != nil {
		return false
	}
	file, err := os.Open(c.Path(artifact))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	verifier := artifact.Digest.Verifier()
	content := io.TeeReader(file, verifier)
	if expected(content) != nil {
		return false
	}
	_, err = io.Copy(io.Discard, content)
	return err == nil && verifier.Verified()
}

func (c *cache) recordOf(question string) string {
	return filepath.Join(c.folder, "answers", fmt.Sprintf("%x.json", sha256.Sum256([]byte(question))))
}

func (c *cache) recall(question string, expected format) (artifact Artifact, known bool) {
	record, _ := os.ReadFile(c.recordOf(question)) // without one, the question is asked
	known = json.Unmarshal(record, &artifact) == nil && c.has(artifact, expected)
	return artifact, known
}

// remember does nothing in a cache that cannot be written, which only costs the next run a request.
func (c *cache) remember(question string, artifact Artifact) {
	record := c.recordOf(question)
	file, err := createIn(filepath.Dir(record))
	if err != nil {
		return
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if cmp.Or(json.NewEncoder(file).Encode(artifact), file.Close()) == nil {
		_ = os.Rename(file.Name(), record)
	}
}

// store keeps what write gives it, if that is in the format. If a digest is wanted, nothing else is kept.
func (c *cache) store(wanted digest.Digest, expected format, write func(io.Writer) error) (digest.Digest, error) {
	file, err := createIn(filepath.Join(c.folder, "blobs"))
	if err != nil {
		var scratch string
		if scratch, err = c.scratchFolder(); err != nil {
			return "", err
		}
		if file, err = createIn(scratch); err != nil {
			return "", unwritable(err)
		}
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()

	digester := digest.SHA256.Digester()
	if err := write(io.MultiWriter(file, digester.Hash())); err != nil {
		return "", err
	}
	if wanted != "" && wanted != digester.Digest() {
		return "", errors.New("what was sent does not have the digest that was listed for it")
	}
	if err := expected(io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
		return "", err
	}
	final := filepath.Join(filepath.Dir(file.Name()), digester.Digest().Encoded())
	return digester.Digest(), unwritable(os.Rename(file.Name(), final))
}

// Unpack gives a folder with an artifact's files. Links are left out, as Flux leaves them out.
// Each run unpacks for itself, since a kept folder could only be verified by reading the archive again.
func (c *cache) Unpack(artifact Artifact) (string, error) {
	unpack, _ := c.trees.LoadOrStore(artifact.Digest, sync.OnceValues(func() (string, error) {
		scratch, err := c.scratchFolder()
		if err != nil {
			return "", err
		}
		archive, err := os.Open(c.Path(artifact))
		if err != nil {
			return "", err
		}
		defer func() { _ = archive.Close() }()
		folder := filepath.Join(scratch, "trees", artifact.Digest.Encoded())
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return "", unwritable(err)
		}
		if err := tar.Untar(archive, folder, tar.WithMaxUntarSize(maxUnpacked), tar.WithSkipSymlinks()); err != nil {
			return "", fmt.Errorf("it cannot be unpacked: %w", err)
		}
		return folder, nil
	}))
	return unpack.(func() (string, error))()
}

// createIn makes a file under a temporary name, which every user may read.
func createIn(folder string) (*os.File, error) {
	if err := makeFolder(folder); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, ".partial-")
	if err != nil {
		return nil, err
	}
	_ = file.Chmod(0o644) // some file systems have no modes
	inheritOwner(file.Name())
	return file, nil
}

func makeFolder(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(folder)); err != nil {
		return err
	}
	err := os.Mkdir(folder, 0o755)
	if err == nil {
		inheritOwner(folder)
	} else if !errors.Is(err, fs.ErrExist) { // another run may have been faster
		return err
	}
	return nil
}

// inheritOwner gives a new file to the owner of its folder. The action runs as root, and the runner's own user
// must be able to save the cache and to delete it.
func inheritOwner(path string) {
	if info, err := os.Stat(filepath.Dir(path)); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
	}
}
