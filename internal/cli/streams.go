package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// guardedLog keeps whatever passes through it from being a workflow command. Each write must be whole lines.
type guardedLog struct{ io.Writer }

func (w guardedLog) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, plain.Log(string(text)))
	return len(text), err
}

// progress is one line on a terminal that says what is going on. Elsewhere it is silent.
type progress struct {
	enabled bool
	redraw  rate.Sometimes
}

func (p *progress) status(activity string) {
	if p.enabled {
		_, _ = fmt.Fprintf(os.Stderr, "\r\x1b[K%s", activity)
	}
}

func (p *progress) count(done, total int) {
	p.redraw.Do(func() { p.status(fmt.Sprintf("checking %d of %d", done, total)) })
}

// cleanups run on every way out of Main. Each must be safe to run twice.
type cleanups struct {
	lock  sync.Mutex
	steps []func()
}

func (c *cleanups) add(step func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.steps = append(c.steps, step)
}

func (c *cleanups) run() {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, step := range slices.Backward(c.steps) {
		step()
	}
}

// tracked makes sure that a control plane stops even if its command is abandoned.
func (a *app) tracked(start sandbox.Starter) sandbox.Starter {
	return func(ctx context.Context, options sandbox.StartOptions) (*sandbox.ControlPlane, error) {
		plane, err := start(ctx, options)
		if err == nil {
			a.cleanups.add(plane.Stop)
		}
		return plane, err
	}
}

// writeFile replaces a file whole or not at all. A file that exists keeps its permissions.
func (a *app) writeFile(path string, content []byte, permissions fs.FileMode) (err error) {
	target := path
	// In the action, a link that a pull request planted must be replaced and not followed.
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !a.inAction {
		target = resolved
	}
	if info, statErr := os.Stat(target); statErr == nil && !info.Mode().IsRegular() && !a.inAction {
		err = os.WriteFile(target, content, permissions) // a device or a pipe
	} else if err = renameio.WriteFile(target, content, permissions, renameio.WithTempDir(filepath.Dir(target))); err == nil {
		a.giveToWorkspaceOwner(target)
	}
	if failure, isPath := errors.AsType[*fs.PathError](err); isPath {
		err = failure.Err // its path is the temporary file's
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; check that its folder exists, is writable and has free space", path, err)
	}
	return nil
}

// giveToWorkspaceOwner undoes the container's root, whose files later steps could not clean up.
func (a *app) giveToWorkspaceOwner(path string) {
	if info, err := os.Stat(workspace()); a.inAction && err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
	}
}

// deliver sends content to the file, or to stdout without one.
func (a *app) deliver(path string, content []byte) error {
	if path != "" && path != "-" {
		return a.writeFile(path, content, 0o644)
	}
	if os.Getenv("GITHUB_ACTIONS") == "true" || a.inAction {
		content = []byte(plain.Log(string(content)))
	}
	if _, err := a.stdout.Write(content); err != nil {
		return fmt.Errorf("cannot write to standard output: %w", err)
	}
	return nil
}
