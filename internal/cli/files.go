package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ssa-preflight/ssa-preflight/internal/atomicfile"
)

// writeFile replaces a file whole or not at all.
func (a *app) writeFile(path string, content []byte, permissions fs.FileMode) error {
	target := path
	// In the action, a link that a pull request planted must be replaced and not followed.
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !a.inAction {
		target = resolved
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() && !a.inAction {
		return atomicfile.Explain(path, os.WriteFile(target, content, permissions)) // a device or a pipe
	}
	pending, err := atomicfile.Stage(target, content, permissions)
	if err != nil {
		return atomicfile.Explain(path, err)
	}
	defer func() { _ = pending.Cleanup() }()
	a.giveToWorkspaceOwner(pending.Name())
	return atomicfile.Explain(path, pending.CloseAtomicallyReplace())
}

// giveToWorkspaceOwner undoes the container's root, whose files later steps could not clean up.
func (a *app) giveToWorkspaceOwner(path string) {
	if info, err := os.Stat(workspace()); a.inAction && err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
	}
}
