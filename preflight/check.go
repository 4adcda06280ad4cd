// Package preflight predicts whose fields a deploy will collide with, and advises on each.
//
// Every conflict comes from a dry run on a real API server. Check never writes: its transport
// refuses any request that is neither a read nor a dry run.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/parallel"
)

const defaultTarget = "default"

// checker is what all the objects of one Check share.
type checker struct {
	options     Options
	client      *kube.Client
	catalog     *kube.Catalog
	managers    []ownership.Manager
	change      change
	autoscalers *autoscalers
	run         deployers.Run
}

// Check dry-runs the objects against the cluster and judges the outcome with the default Gate.
//
// Whatever goes wrong with an object or with the cluster is in the Result. An error means that
// the options are wrong, the deployer cannot be inferred, or the cluster failed with no object to send.
func Check(ctx context.Context, config *rest.Config, objects []Object, options Options) (*Result, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.Namespace = cmp.Or(options.Namespace, "default")
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	client, err := kube.NewClient(config, options.Concurrency)
	if err != nil {
		return nil, err
	}
	c := &checker{options: options, client: client}
	for _, manager := range options.Managers {
		c.managers = append(c.managers, row(manager))
	}

	var unreachable *Problem
	if c.catalog, err = client.Discover(ctx); err != nil {
		c.catalog, unreachable = &kube.Catalog{}, Explain(ctx, err)
	}
	entries := c.plan(objects, unreachable)
	if unreachable != nil && !slices.ContainsFunc(entries, func(e *entry) bool { return e.result.Cause == unreachable.Cause }) {
		return nil, errors.New(unreachable.Message) // no object is left to say so
	}
	c.read(ctx, entries)
	target, err := c.chooseRun(entries)
	if err != nil {
		return nil, err
	}
	c.rejectTemplatedCRDs(entries)
	c.inspectAll(ctx, entries)
	if !options.Drift {
		c.compareObjects(entries)
	}

	target.Notes = append(target.Notes, c.autoscalers.notes()...)
	result := &Result{SchemaVersion: SchemaVersion, Command: CommandCheck, Targets: []Target{target}, Objects: make([]ObjectResult, len(objects))}
	if options.Drift {
		result.Command = CommandDrift
	}
	for index, planned := range entries {
		result.Objects[index] = planned.result
	}
	if options.HaltOnError {
		Halt(result.Objects)
	}
	Gate{}.Judge(result)
	return result, nil
}

// read fetches the live objects and the evidence at the same time.
func (c *checker) read(ctx context.Context, entries []*entry) {
	var open []*entry
	var refs []kube.Ref
	for _, entry := range entries {
		if entry.result.Status == "" {
			open, refs = append(open, entry), append(refs, entry.ref)
		}
	}
	var evidence sync.WaitGroup
	evidence.Go(func() { c.autoscalers = c.findAutoscalers(ctx, refs) })
	for index, read := range c.client.ReadAll(ctx, refs) {
		open[index].stored = read
	}
	evidence.Wait()
}

// inspectAll takes Namespaces and CRDs first, since their outcome decides whether the rest can be checked.
func (c *checker) inspectAll(ctx context.Context, entries []*entry) {
	var done, haltAfter atomic.Int64
	haltAfter.Store(int64(len(entries)))
	for _, foundations := range []bool{true, false} {
		workers := c.client.Concurrency()
		if foundations {
			workers = min(workers, 2*runtime.GOMAXPROCS(0)) // a large CRD takes tens of MB while it is examined
		}
		parallel.Each(len(entries), workers, func(index int) {
			entry := entries[index]
			if isFoundation(entry.ref.GroupKind()) != foundations {
				return
			}
			if entry.result.Status == "" && int64(index) <= haltAfter.Load() {
				c.inspect(ctx, entry)
			}
			entry.stored = kube.Read{}
			if c.options.HaltOnError && !foundations && entry.result.Halts() {
				haltAfter.Store(min(haltAfter.Load(), int64(index)))
			}
			if c.options.Progress != nil {
				c.options.Progress(int(done.Add(1)), len(entries))
			}
		})
	}
}
