// Package deploy says what deploying a unit's objects would do. For each object it observes with dry runs,
// judges what it saw, tries its advice with more dry runs, and plans the remedies. Only a probe sends requests.
package deploy

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Engine checks units on one server, side by side if it is called from several goroutines.
type Engine struct {
	server *apiserver.Server
	// These bound the objects in memory, over all units. A large CRD takes tens of MB while it is examined.
	objectSlots, foundationSlots chan struct{}
	progress                     func(done, total int)
	done, total                  atomic.Int64
}

// New sends no request. progress, if not nil, is called from several goroutines as objects finish.
func New(server *apiserver.Server, progress func(done, total int)) *Engine {
	workers := server.Concurrency
	return &Engine{
		server: server, progress: progress,
		objectSlots: make(chan struct{}, workers), foundationSlots: make(chan struct{}, min(workers, 2*runtime.GOMAXPROCS(0))),
	}
}

// Read fetches the units' live objects together, which takes far fewer requests than a unit at a time.
func (e *Engine) Read(ctx context.Context, units ...*model.Unit) []kube.Read {
	return e.read(ctx, seq.Flat(units, func(u *model.Unit) []kube.Ref { return address(e.server, u).open() }))
}

func (e *Engine) read(ctx context.Context, refs []kube.Ref) []kube.Read {
	var evidence sync.WaitGroup
	defer evidence.Wait()
	evidence.Go(func() { listAutoscalers(ctx, e.server, refs) })
	return e.server.ReadAll(ctx, refs)
}

// Survey reads what the unit's live objects say about who deploys them.
func (e *Engine) Survey(ctx context.Context, u *model.Unit) deployer.Survey {
	return seq.Pick(e.Read(ctx, u), func(read kube.Read) (deployer.Metadata, bool) {
		var live struct{ Metadata deployer.Metadata }
		err := json.Unmarshal(read.Body, &live) // it may be absent, or be reported when it is checked
		return live.Metadata, err == nil
	})
}

// Check gives the unit's result, not yet judged by a gate. An error means that the server failed with no object to say so.
func (e *Engine) Check(ctx context.Context, u *model.Unit) (*api.Result, error) {
	result, _, err := e.Examine(ctx, u)
	return result, err
}

// Sequel is what an object's advice still needs, beyond dry runs. Either part may be nil.
type Sequel struct {
	Rehearsal *Rehearsal
	Cede      *Cede
}

// Examine is Check, with a Sequel for each object.
func (e *Engine) Examine(ctx context.Context, u *model.Unit) (*api.Result, []Sequel, error) {
	change := address(e.server, u)
	if failure := e.server.Failure; failure != nil && !slices.ContainsFunc(change.checked, func(e *entry) bool { return e.result.Cause == failure.Cause }) {
		return nil, nil, failure.Err()
	}
	refs := change.open()
	change.refs, change.reads = refs, e.read(ctx, refs)
	for index, read := range change.reads {
		if refs[index].GroupKind() == kube.Secret { // an old password may live on in another object
			live, _ := read.Object(refs[index])
			u.Guard.LearnObject(live)
		}
	}
	change.autoscalers = findAutoscalers(ctx, e.server, change)
	e.examineAll(ctx, change)
	if !u.Drift {
		compareObjects(change)
		warnOfWideForce(change)
	}
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: u.Command(), Targets: []api.Target{e.describe(change)}, Objects: []api.ObjectResult{}}
	result.Objects = append(result.Objects, seq.Map(change.checked, func(e *entry) api.ObjectResult { return e.result })...)
	result.LeftOut = seq.Map(u.Unapplied, wording.Omission)
	if u.HaltOnError {
		api.Halt(result.Objects)
	}
	return result, seq.Map(change.checked, func(e *entry) Sequel { return e.sequel }), nil
}

// examineAll takes Namespaces and CRDs first, since their outcome decides whether the rest can be checked.
func (e *Engine) examineAll(ctx context.Context, change *change) {
	entries := change.checked
	e.total.Add(int64(len(entries)))
	var haltAfter atomic.Int64
	haltAfter.Store(int64(len(entries)))
	for _, slots := range []chan struct{}{e.foundationSlots, e.objectSlots} {
		foundations := slots == e.foundationSlots
		seq.Parallel(entries, cap(slots), func(index int, each *entry) {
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

func examine(ctx context.Context, p probe, change *change, e *entry) {
	o := examineAsGiven(ctx, p, change, e)
	if !o.Unit.Audit {
		return
	}
	if o.status.Status == api.StatusRejected {
		lookPastMisfits(ctx, p, o, e)
	}
	refuseExport(o, e)
}

func examineAsGiven(ctx context.Context, p probe, change *change, e *entry) *observation {
	o := p.observe(ctx, change, e)
	if o.treatment.Reverts != "" && !o.Unit.Drift {
		cleanedUp := seq.Where(additionsTo(o), func(added addition) bool { return isCleanedUp(o, added) })
		o.conflicts = append(o.conflicts, revertedHotFixes(o, p.withoutDefaults(ctx, o, cleanedUp))...)
	}
	p.lookAround(ctx, o)
	conflicts := judge(o)
	p.omit(ctx, o, conflicts)
	if o.Unit.Drift {
		e.result.Changes = driftOf(o, conflicts, p.withoutDefaults(ctx, o, additionsTo(o)))
	} else {
		p.advise(ctx, o, conflicts, e)
	}
	e.conclude(o, conflicts)
	return o
}

// advise tries the advice, and gives the entry its hazards and remedies.
func (p probe) advise(ctx context.Context, o *observation, conflicts []*conflict, e *entry) {
	p.try(ctx, o, conflicts)
	stale := staleOwners(o, conflicts)
	if len(unexplained(o))+len(stale) > 0 || o.status.Cause == api.CauseImmutable {
		p.tryAsNew(ctx, o)
	}
	p.findDisplaced(ctx, o)
	released := release(o, conflicts, stale)
	e.result.Edits = plan(o, conflicts, released)
	hazards := append(leftBehind(o, stale, released), hazardsOf(o, conflicts)...)
	e.result.Hazards = seq.Map(hazards, func(h hazard) api.Hazard { return h.worded(o) })
	blockers, remedies := wayOut(o, released)
	e.result.Blockers, e.result.Steps = blockers, stepsOf(o, remedies)
	e.sequel = Sequel{rehearsalOf(o, e, conflicts, hazards, remedies), cedeOf(o, conflicts)}
}

func (e *Engine) describe(change *change) api.Target {
	u := change.unit
	target := api.Target{
		Name: u.Name, Cluster: "live", ServerVersion: e.server.Catalog.ServerVersion, ForcePreview: u.ForcePreview,
		Deployer: u.Deployer, FieldManager: u.FieldManager, ServerSide: api.ApplyClientSide, Release: u.Installed.Name,
		Notes: wording.Each(u.Notes...), ContinuesOnError: change.tool.Describe().ContinuesOnError,
	}
	if u.ServerSide {
		target.ServerSide = api.ApplyServerSide
	}
	if unread := change.autoscalers.unread; len(unread) > 0 {
		target.Notes = append(target.Notes, wording.Text(message.NoAutoscalers, message.Evidence{Names: unread}))
	}
	return target
}
