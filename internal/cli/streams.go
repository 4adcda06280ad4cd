package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// guardedLog keeps whatever passes through it from being a workflow command. Each write must be whole lines.
type guardedLog struct{ io.Writer }

func (w guardedLog) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, escape.Log(string(text)))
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
	// starting is held by each control plane that has files and no step yet.
	// The end waits for those, and lets no more begin.
	starting sync.RWMutex
}

func (c *cleanups) add(step func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.steps = append(c.steps, step)
}

func (c *cleanups) run() {
	c.starting.Lock()
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, step := range slices.Backward(c.steps) {
		step()
	}
}

// tracked makes sure that a control plane stops even if its command is abandoned.
func (a *app) tracked(start sandbox.Starter) sandbox.Starter {
	return func(ctx context.Context, options sandbox.StartOptions) (*sandbox.ControlPlane, error) {
		a.cleanups.starting.RLock()
		defer a.cleanups.starting.RUnlock()
		options.Broke = a.abandon
		plane, err := start(ctx, options)
		if err == nil {
			a.cleanups.add(plane.Stop)
		}
		return plane, err
	}
}

// deliver sends content to the file, or to stdout without one.
func (a *app) deliver(path string, content []byte) error {
	if path != "" && path != "-" {
		return a.writeFile(path, content, 0o644)
	}
	if os.Getenv("GITHUB_ACTIONS") == "true" || a.inAction {
		content = []byte(escape.Log(string(content)))
	}
	if _, err := a.stdout.Write(content); err != nil {
		return fmt.Errorf("cannot write to standard output: %w", err)
	}
	return nil
}
