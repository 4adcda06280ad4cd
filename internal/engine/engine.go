// Package engine says what deploying a unit's objects would do. For each object it observes with dry runs,
// judges what it saw, tries its advice with more dry runs, and plans the remedies. Only a probe sends requests.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/parallel"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Engine checks units on one server, side by side if it is called from several goroutines.
type Engine struct {
	server *kube.Server
	// These bound the objects in memory, over all units. A large CRD takes tens of MB while it is examined.
	objectSlots, foundationSlots chan struct{}
	progress                     func(done, total int)
	done, total                  atomic.Int64
}

// New sends no request. progress, if not nil, is called from several goroutines as objects finish.
func New(server *kube.Server, progress func(done, total int)) *Engine {
	workers := server.Concurrency()
	return &Engine{
		server: server, progress: progress,
		objectSlots: make(chan struct{}, workers), foundationSlots: make(chan struct{}, min(workers, 2*runtime.GOMAXPROCS(0))),
	}
}

// Read fetches the units' live objects together, which takes far fewer requests than a unit at a time.
func (e *Engine) Read(ctx context.Context, units ...*unit.Unit) (reads []kube.Read) {
	var refs []kube.Ref
	for _, u := range units {
		refs = append(refs, address(e.server, u).open()...)
	}
	var evidence sync.WaitGroup
	defer evidence.Wait()
	evidence.Go(func() { listAutoscalers(ctx, e.server, refs) })
	return e.server.ReadAll(ctx, refs)
}

// Survey reads what the unit's live objects say about who deploys them.
func (e *Engine) Survey(ctx context.Context, u *unit.Unit) (survey deployer.Survey) {
	for _, read := range e.Read(ctx, u) {
		var live struct{ Metadata deployer.Metadata }
		if json.Unmarshal(read.Body, &live) == nil { // else it is absent, or reported when it is checked
			survey = append(survey, live.Metadata)
		}
	}
	return survey
}

// Check gives the unit's result, not yet judged by a gate. An error means that the server failed with no object to say so.
func (e *Engine) Check(ctx context.Context, u *unit.Unit) (*api.Result, error) {
	change := address(e.server, u)
	if failure := e.server.Failure; failure != nil && !slices.ContainsFunc(change.checked, func(e *entry) bool { return e.result.Cause == failure.Cause }) {
		return nil, errors.New(failure.Message)
	}
	refs := change.open()
	var evidence sync.WaitGroup
	evidence.Go(func() { change.autoscalers = findAutoscalers(ctx, e.server, change, refs) })
	e.server.ReadAll(ctx, refs)
	evidence.Wait()

	e.examineAll(ctx, change)
	if !u.Drift {
		compareObjects(change)
	}
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: u.Command(), Targets: []api.Target{e.describe(change)}, Objects: []api.ObjectResult{}}
	for _, each := range change.checked {
		result.Objects = append(result.Objects, each.result)
	}
	if u.HaltOnError {
		api.Halt(result.Objects)
	}
	return result, nil
}

// examineAll takes Namespaces and CRDs first, since their outcome decides whether the rest can be checked.
func (e *Engine) examineAll(ctx context.Context, change *change) {
	entries := change.checked
	e.total.Add(int64(len(entries)))
	var haltAfter atomic.Int64
	haltAfter.Store(int64(len(entries)))
	for _, slots := range []chan struct{}{e.foundationSlots, e.objectSlots} {
		foundations := slots == e.foundationSlots
		parallel.Each(len(entries), cap(slots), func(index int) {
			each := entries[index]
			if kube.IsFoundation(each.ref.GroupKind()) != foundations {
				return
			}
			if each.result.Status == "" && int64(index) <= haltAfter.Load() {
				slots <- struct{}{}
				examine(ctx, probe{e.server, each.ref, change.unit.FieldManager}, change, each)
				<-slots
			}
			if change.unit.HaltOnError && !foundations && each.result.Halts() {
				haltAfter.Store(min(haltAfter.Load(), int64(index)))
			}
			if e.progress != nil {
				e.progress(int(e.done.Add(1)), int(e.total.Load()))
			}
		})
	}
}

// examine takes one object from its first dry run to its result.
func examine(ctx context.Context, p probe, change *change, e *entry) {
	o := p.observe(ctx, change, e)
	conflicts := judge(o)
	p.omit(ctx, o, conflicts)
	if o.Unit.Drift {
		e.result.Changes = driftOf(o, conflicts, p.withoutDefaults(ctx, o, additionsTo(o)))
	} else {
		p.try(ctx, o, conflicts)
		e.result.Edits = plan(o, conflicts)
		for _, each := range hazardsOf(o, conflicts) {
			e.result.Hazards = append(e.result.Hazards, each.worded())
		}
	}
	e.conclude(o, conflicts)
}

// describe says what deploy was predicted.
func (e *Engine) describe(change *change) api.Target {
	u := change.unit
	target := api.Target{
		Name: u.Name, Cluster: "live", ServerVersion: e.server.Catalog.ServerVersion, ForcePreview: u.ForcePreview,
		Deployer: u.Deployer, FieldManager: u.FieldManager, ServerSide: api.ApplyClientSide, Release: u.Installed.Name,
		Notes: message.Each(u.Notes...),
	}
	if u.ServerSide {
		target.ServerSide = api.ApplyServerSide
	}
	if unread := change.autoscalers.unread; len(unread) > 0 {
		target.Notes = append(target.Notes, message.NoAutoscalers.Say(message.Evidence{Names: unread}))
	}
	return target
}
