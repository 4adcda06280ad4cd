// Package atomicfile replaces a file whole or not at all, and keeps its permissions and its owner.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Pending is a file's new content, which lies beside the file until it takes its place.
type Pending struct {
	*renameio.PendingFile
	// KeepsOwner may be false, since only root can give a file to another user.
	KeepsOwner bool
}

// Stage writes a file's new content. The permissions are for a file that does not exist yet.
func Stage(path string, content []byte, permissions fs.FileMode) (Pending, error) {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(permissions),
		renameio.WithExistingPermissions())
	if err != nil {
		return Pending{}, err
	}
	_, err = file.Write(content)
	if err := cmp.Or(err, file.Sync()); err != nil {
		_ = file.Cleanup()
		return Pending{}, err
	}
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Pending{file, true}, nil
	}
	old := info.Sys().(*syscall.Stat_t)
	return Pending{file, file.Chown(int(old.Uid), int(old.Gid)) == nil}, nil
}

// Explain gives the error of a write its place and its next step. It passes nil on.
func Explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if failure, isPath := errors.AsType[*fs.PathError](err); isPath {
		err = failure.Err // its path is the temporary file's
	}
	return fmt.Errorf("cannot write %s: %w; check that its folder exists, is writable and has free space", path, err)
}
