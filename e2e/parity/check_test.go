package parity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	product "github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

var modes = []string{"live", "mirror"}

// baseDir is the base's checkout, from the head's.
const baseDir = "../base"

// prediction is what the check says of one trial in one mode.
type prediction struct {
	changes map[objectID]*model.Change
	// inProcess is the report of the run that made the changes, and built that of the binary.
	inProcess, built report
}

// report is one trial's part of a result.
type report struct {
	objects   []api.ObjectResult
	deletions []api.Deletion
}

func reportOf(result *api.Result, t *trial) report {
	return report{
		objects:   seq.Where(result.Objects, func(o api.ObjectResult) bool { return ownerIn(o.Target) == t.namespace }),
		deletions: seq.Where(result.Deletions, func(d api.Deletion) bool { return ownerIn(d.Target) == t.namespace }),
	}
}

// check runs on one repository that has a target for each trial: in each mode, both in this process and as the binary.
func (b *batch) check(ctx context.Context) error {
	trials := seq.Where(b.trials, func(t *trial) bool { return !t.isBroken })
	if len(trials) == 0 {
		return nil
	}
	head := filepath.Join(b.dir, "head")
	err := errors.Join(
		b.writeRepository(head, trials, func(t *trial) revision { return t.head }),
		b.writeRepository(filepath.Join(head, baseDir), trials, func(t *trial) revision { return t.base }),
	)
	if err != nil {
		return err
	}
	for _, mode := range modes {
		var built *api.Result
		var builtErr error
		var running sync.WaitGroup
		running.Go(func() { built, builtErr = b.checkWithBinary(ctx, head, mode) })
		result, changes, err := b.checkInProcess(ctx, head, mode)
		running.Wait()
		if err := errors.Join(err, builtErr); err != nil {
			return fmt.Errorf("--cluster %s: %w", mode, err)
		}
		b.predictions[mode] = map[string]*prediction{}
		for _, t := range trials {
			b.predictions[mode][t.namespace] = &prediction{
				changes: changes[t.namespace], inProcess: reportOf(result, t), built: reportOf(built, t),
			}
		}
	}
	return nil
}

func (b *batch) writeRepository(dir string, trials []*trial, revisionOf func(*trial) revision) error {
	var targets []map[string]any
	for _, t := range trials {
		r := revisionOf(t)
		if r.isBase && r.isEmpty() {
			continue
		}
		if err := t.deployer.tool.files(b, t, r).writeTo(filepath.Join(dir, t.namespace)); err != nil {
			return err
		}
		target := t.deployer.tool.target(b, t)
		target["name"] = t.namespace
		targets = append(targets, target)
	}
	return files{config.DefaultPath: toYAML(map[string]any{"version": 1, "targets": targets})}.writeTo(dir)
}

func (b *batch) checkWithBinary(ctx context.Context, dir, mode string) (*api.Result, error) {
	command := b.command(ctx, binary, "check", "--format=json", "--offline", "--cluster", mode, "--base", baseDir)
	command.Dir = dir
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, ended := command.Output() // a verdict other than pass has an exit code too
	var result api.Result
	if err := json.Unmarshal(stdout, &result); err != nil {
		return nil, fmt.Errorf("the binary gave no report: %w: %s", cmp.Or(ended, err), stderr.String())
	}
	return &result, nil
}

// oneCheck is held by a check in this process, which has one working directory and one set of feature gates.
var oneCheck sync.Mutex

// checkInProcess also gives the changes, by their trial's namespace.
func (b *batch) checkInProcess(
	ctx context.Context, dir, mode string,
) (*api.Result, map[string]map[objectID]*model.Change, error) {
	oneCheck.Lock()
	defer oneCheck.Unlock()
	if err := os.Chdir(dir); err != nil {
		return nil, nil, err
	}
	defer func() { _ = os.Chdir(filepath.Dir(testdata)) }()

	var cleanups []func()
	defer func() {
		for _, cleanup := range cleanups {
			cleanup()
		}
	}()
	host := job.Host{
		Stdin: strings.NewReader(""), Guard: &redact.Guard{}, StartEmbedded: embedded.Start,
		OnExit: func(cleanup func()) { cleanups = append(cleanups, cleanup) },
		Status: func(string) {}, Commit: func() string { return "" }, OwnFiles: []string{baseDir},
	}
	request := job.Request{
		Mode: mode, Credentials: product.Credentials{Kubeconfig: b.server.Kubeconfig},
		Offline: new(true), CacheDir: filepath.Join(b.dir, "cache"), Concurrency: kube.DefaultConcurrency,
	}
	base, err := job.BaseAt(baseDir)
	if err != nil {
		return nil, nil, err
	}
	run, err := job.ForManifests(request, host, nil, base)
	if err != nil {
		return nil, nil, errors.New(wording.Explain(err))
	}

	changes := map[string]map[objectID]*model.Change{}
	var mutex sync.Mutex
	run.Observe = func(change *model.Change) {
		mutex.Lock()
		defer mutex.Unlock()
		key := change.Key()
		owner := ownerIn(key.Namespace, key.Name)
		if changes[owner] == nil {
			changes[owner] = map[objectID]*model.Change{}
		}
		changes[owner][idOf(key.Kind, key.Name)] = change
	}
	result, err := run.Check(ctx)
	if err != nil {
		return nil, nil, errors.New(wording.Explain(err))
	}
	return result, changes, nil
}
