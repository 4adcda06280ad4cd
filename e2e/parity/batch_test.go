package parity

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// batch is the trials that share one API server, one run of each controller, and one check in each mode.
// Each batch starts its own server, since every client slows down as CRDs add up.
type batch struct {
	trials []*trial
	dir    string
	*cluster
	janitor   *janitor
	artifacts *artifactHost
	// predictions are by mode, and then by a trial's namespace.
	predictions map[string]map[string]*prediction
	// cleanups run last to first.
	cleanups []func()
}

// trialsAtOnce is well above the number of cores, since a deploy mostly waits: for a CRD, a hook or a controller.
const trialsAtOnce = 16

// runBatch leaves its results in the trials, and says how long each stage took.
func runBatch(ctx context.Context, trials []*trial) (timings string) {
	b := &batch{trials: trials, predictions: map[string]map[string]*prediction{}}
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
	}()
	stages := []struct {
		name string
		run  func(context.Context) error
	}{
		{"start", b.start},
		{"base", b.makeHistories},
		{"check", b.checkHeads},
		{"head", b.deployHeads},
	}
	var took []string
	for _, stage := range stages {
		start := time.Now()
		if err := stage.run(ctx); err != nil {
			for _, t := range b.trials {
				t.breaks(fmt.Errorf("its batch failed at the stage %q: %w", stage.name, err))
			}
			break
		}
		took = append(took, fmt.Sprintf("%s %.1fs", stage.name, time.Since(start).Seconds()))
	}
	b.forEach(b.trials, b.compare)
	for _, t := range b.trials { // a long run would else keep every object
		t.checked, t.real.Before, t.real.After, t.real.Hooks = nil, nil, nil, nil
	}
	return strings.Join(took, ", ")
}

// forEach works on those of the trials that are not broken. An error breaks only its own trial.
func (b *batch) forEach(trials []*trial, work func(*trial) error) {
	seq.Parallel(trials, trialsAtOnce, func(_ int, t *trial) {
		if t.isBroken {
			return
		}
		if err := work(t); err != nil {
			t.breaks(err)
		}
	})
}

func (b *batch) start(ctx context.Context) (err error) {
	// The folder's path must be short, since it gets sockets.
	if b.dir, err = os.MkdirTemp("", "parity-"); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, func() { _ = os.RemoveAll(b.dir) })
	server, err := lab.StartServer(binary, b.dir)
	if err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, server.Stop)
	if b.cluster, err = connect(server); err != nil {
		return err
	}
	if b.janitor, err = startJanitor(ctx, server.Config); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, b.janitor.stop)
	b.artifacts = newArtifactHost()
	b.cleanups = append(b.cleanups, b.artifacts.Close)

	for _, each := range seq.Unique(b.trials, func(t *trial) tool { return t.deployer.tool }) {
		if err := each.deployer.tool.start(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// makeHistories brings the cluster to the state that the merge meets.
func (b *batch) makeHistories(ctx context.Context) error {
	recorded, played := seq.Split(b.trials, (*trial).isRecorded)
	// A recording has addresses and ports that a server once allocated, so it goes in before any is allocated here.
	b.forEach(recorded, func(t *trial) error { return b.restore(ctx, t) })

	b.forEach(played, func(t *trial) error { return b.prepare(ctx, t) })
	if err := b.awaitAdmission(ctx); err != nil {
		return err
	}
	b.forEach(played, func(t *trial) error {
		if err := b.deployBase(ctx, t); err != nil {
			return err
		}
		return b.play(ctx, t.namespace, t.history)
	})
	return b.awaitAdmission(ctx)
}

func (b *batch) prepare(ctx context.Context, t *trial) error {
	// A controller manager would make the ServiceAccount.
	own := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n---\n", t.namespace) +
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}\n---\n"
	if err := b.apply(ctx, "platform", t.namespace, own+t.existing.String()); err != nil {
		return err
	}
	return b.play(ctx, t.namespace, t.before)
}

func (b *batch) deployBase(ctx context.Context, t *trial) error {
	if t.base.isEmpty() {
		return nil
	}
	attempts, err := b.deployInsistently(ctx, t, t.base)
	if err != nil {
		return err
	}
	if last := attempts[len(attempts)-1]; last.failed {
		return errors.New("the base does not deploy: " + last.message)
	}
	return nil
}

// checkHeads makes the predictions, and requires that the cluster is the same afterwards.
func (b *batch) checkHeads(ctx context.Context) error {
	before, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	if err := b.check(ctx); err != nil {
		return err
	}
	after, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	b.forEach(b.trials, func(t *trial) error {
		t.checked = before[t.namespace]
		if changes := differences(t.checked, after[t.namespace]); len(changes) > 0 {
			return fmt.Errorf("the cluster changed while the check ran: %s", strings.Join(changes, "; "))
		}
		return nil
	})
	return nil
}

// deployHeads finds out what really happens.
func (b *batch) deployHeads(ctx context.Context) error {
	recorded, played := seq.Split(b.trials, (*trial).isRecorded)
	b.forEach(recorded, (*trial).adoptRecording)

	b.janitor.forgetHooks()
	b.forEach(played, func(t *trial) error {
		attempts, err := b.deployInsistently(ctx, t, t.head)
		if err == nil {
			t.real = outcomeOf(attempts)
		}
		return err
	})
	after, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	b.forEach(played, func(t *trial) error {
		t.real.Before = t.checked
		t.real.After = after[t.namespace]
		t.real.Hooks = b.janitor.hooksOf(t.namespace)
		return nil
	})
	b.forEach(played, func(t *trial) error {
		if err := b.findHiddenFailures(ctx, t); err != nil {
			return err
		}
		return b.keepRecording(t)
	})
	return nil
}

// command runs in the batch's folder, and sees no settings of the user's.
func (b *batch) command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir = b.dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "TMPDIR=" + b.dir, "KUBECONFIG=" + b.server.Kubeconfig,
		// These programs are short-lived and allocate much, so collecting less often saves a good part of their time.
		"GOGC=400",
	}
	return command
}

// background runs a controller until the batch ends. Its output goes to the batch's file of logs.
func (b *batch) background(command *exec.Cmd) error {
	log, err := os.OpenFile(b.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return nil
}

func (b *batch) logPath() string { return filepath.Join(b.dir, "controllers.log") }

// lastLogOf gives the last lines that the controllers wrote about a trial.
func (b *batch) lastLogOf(t *trial) string {
	log, _ := os.ReadFile(b.logPath()) // without the file, there is nothing to show
	lines := seq.Where(strings.Split(string(log), "\n"), func(line string) bool {
		return strings.Contains(line, t.namespace)
	})
	return strings.Join(lines[max(len(lines)-3, 0):], "\n")
}

// files are texts by their paths.
type files map[string]string

func (f files) writeTo(dir string) error {
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// checkOut writes a revision where the real deployer reads it, and gives the top of that repository.
func (b *batch) checkOut(t *trial, r revision) (string, error) {
	top := b.repositoryOf(t)
	folder := filepath.Join(top, t.namespace)
	if err := os.RemoveAll(folder); err != nil {
		return "", err
	}
	return top, t.deployer.tool.files(b, t, r).writeTo(folder)
}

func (b *batch) repositoryOf(t *trial) string { return filepath.Join(b.dir, "real", t.namespace) }
