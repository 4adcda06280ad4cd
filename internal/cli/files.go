package cli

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

// writeFile replaces a file whole or not at all.
func (a *app) writeFile(path string, content []byte, permissions fs.FileMode) error {
	target := path
	// In the action, a link that a pull request planted must be replaced and not followed.
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !a.inAction {
		target = resolved
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() && !a.inAction {
		return cannotWrite(path, os.WriteFile(target, content, permissions)) // a device or a pipe
	}
	pending, _, err := stage(target, content, permissions)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer func() { _ = pending.Cleanup() }()
	a.giveToWorkspaceOwner(pending.Name())
	return cannotWrite(path, pending.CloseAtomicallyReplace())
}

// stage writes a file's new content beside it, with the permissions and the owner that the file has.
// Only root can give a file to another user, so keepsOwner may be false.
func stage(path string, content []byte, permissions fs.FileMode) (pending *renameio.PendingFile, keepsOwner bool, err error) {
	pending, err = renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(permissions), renameio.WithExistingPermissions())
	if err != nil {
		return nil, false, err
	}
	_, err = pending.Write(content)
	if err := cmp.Or(err, pending.Sync()); err != nil {
		_ = pending.Cleanup()
		return nil, false, err
	}
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return pending, true, nil
	}
	old := info.Sys().(*syscall.Stat_t)
	return pending, pending.Chown(int(old.Uid), int(old.Gid)) == nil, nil
}

func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	} else if failure, isPath := errors.AsType[*fs.PathError](err); isPath {
		err = failure.Err // its path is the temporary file's
	}
	return fmt.Errorf("cannot write %s: %w; check that its folder exists, is writable and has free space", path, err)
}

// giveToWorkspaceOwner undoes the container's root, whose files later steps could not clean up.
func (a *app) giveToWorkspaceOwner(path string) {
	if info, err := os.Stat(workspace()); a.inAction && err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
	}
}
