// Package deploy says what deploying a unit does to each of its objects, as a model.Change.
// It imitates each deployer with dry runs on a real API server, and judges nothing.
package deploy

import (
	"context"
	"encoding/json"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Engine deploys units on one server, side by side if it is called from several goroutines.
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
		objectSlots:     make(chan struct{}, workers),
		foundationSlots: make(chan struct{}, min(workers, 2*runtime.GOMAXPROCS(0))),
	}
}

// Read fetches the units' live objects together, which takes far fewer requests than a unit at a time.
func (e *Engine) Read(ctx context.Context, units ...*model.Unit) []kube.Read {
	refs := seq.Flat(units, func(u *model.Unit) []kube.Ref { return address(e.server, u).open() })
	return e.read(ctx, refs, units[0].Guard)
}

func (e *Engine) read(ctx context.Context, refs []kube.Ref, guard *redact.Guard) []kube.Read {
	var autoscalers sync.WaitGroup
	defer autoscalers.Wait()
	autoscalers.Go(func() { listAutoscalers(ctx, e.server, refs) })
	reads := e.server.ReadAll(ctx, refs)
	for index, read := range reads {
		if refs[index].GroupKind() == kube.Secret { // an old password may live on in another object
			live, _ := read.Object(refs[index]) // a failure is reported with the Secret
			guard.LearnObject(live)
		}
	}
	return reads
}

// Survey reads what the unit's live objects say about who deploys them.
func (e *Engine) Survey(ctx context.Context, u *model.Unit) deployer.Survey {
	return seq.Pick(e.Read(ctx, u), func(read kube.Read) (deployer.Metadata, bool) {
		var live struct{ Metadata deployer.Metadata }
		err := json.Unmarshal(read.Body, &live) // it may be absent, or be reported when it is checked
		return live.Metadata, err == nil
	})
}

// Visitor gets the change of the unit's object with that index, and a probe with which to try advice on it.
// It is called from several goroutines, and says whether the object would halt the deploy.
// A change is handed over and then dropped, since a large unit's would not fit in memory together.
type Visitor func(index int, change *model.Change, probe Probe) (halts bool)

// Deploy visits each of the unit's objects, and describes the deploy.
// An error means that the server failed with no object to say so.
func (e *Engine) Deploy(ctx context.Context, u *model.Unit, visit Visitor) (finding.Target, error) {
	b := address(e.server, u)
	if failure := e.server.Failure; failure != nil && !b.reports(failure) {
		return finding.Target{}, failure.Err()
	}
	b.refs = b.open()
	b.reads = e.read(ctx, b.refs, u.Guard)
	b.autoscalers = findAutoscalers(ctx, e.server, b)
	e.visitAll(ctx, b, visit)
	return e.describe(b), nil
}

// visitAll takes Namespaces and CRDs first, since their outcome decides whether the rest can be checked.
func (e *Engine) visitAll(ctx context.Context, b *batch, visit Visitor) {
	e.total.Add(int64(len(b.checked)))
	var haltAfter atomic.Int64
	haltAfter.Store(int64(len(b.checked)))
	for _, slots := range []chan struct{}{e.foundationSlots, e.objectSlots} {
		foundations := slots == e.foundationSlots
		seq.Parallel(b.checked, cap(slots), func(index int, each *entry) {
			if kube.IsFoundation(each.ref.GroupKind()) != foundations {
				return
			}
			probe := Probe{server: e.server, ref: each.ref, manager: b.unit.FieldManager, batch: b}
			var halts bool
			if each.settled.Status != "" || int64(index) > haltAfter.Load() {
				halts = visit(index, b.unsent(each), probe)
			} else {
				slots <- struct{}{}
				halts = visit(index, probe.changeOf(ctx, each), probe)
				<-slots
			}
			if halts && b.unit.HaltOnError && !foundations {
				haltAfter.Store(min(haltAfter.Load(), int64(index)))
			}
			if e.progress != nil {
				e.progress(int(e.done.Add(1)), int(e.total.Load()))
			}
		})
	}
}

func (e *Engine) describe(b *batch) finding.Target {
	u := b.unit
	target := finding.Target{Notes: message.Given(u.Notes...)}
	target.Target = api.Target{
		Name: u.Name, Cluster: "live", ServerVersion: e.server.Catalog.ServerVersion, ForcePreview: u.ForcePreview,
		Deployer: u.Deployer, FieldManager: u.FieldManager, ServerSide: api.ApplyClientSide, Release: u.Installed.Name,
		ContinuesOnError: b.tool.Describe().ContinuesOnError,
	}
	if u.ServerSide {
		target.ServerSide = api.ApplyServerSide
	}
	if unread := b.autoscalers.unread; len(unread) > 0 {
		target.Notes = append(target.Notes, message.NoAutoscalers.With(message.Evidence{Names: unread}))
	}
	return target
}
