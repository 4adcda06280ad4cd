// Package deploy really deploys units, each with its deployer's own code, and gives what that did to each object as
// a model.Change. It judges nothing. Package record is what the deployers talk to.
package deploy

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Engine deploys units on one cluster, or on its copy. It is for one Deploy at a time.
type Engine struct {
	connection *cluster.Connection
	// A visit may deploy its object again, so the two have slots of their own.
	workers                 int
	deploySlots, visitSlots slots

	progress    func(done, total int)
	done, total atomic.Int64
}

// New sends no request. progress, if not nil, is called from several goroutines as objects finish.
func New(connection *cluster.Connection, progress func(done, total int)) *Engine {
	workers := connection.Workers()
	return &Engine{
		connection: connection, progress: progress,
		workers: workers, deploySlots: newSlots(workers), visitSlots: newSlots(workers),
	}
}

// Visitor gets the change of the unit's object with that index, and a probe with which to try advice on it.
// It is called from several goroutines, once the deploy is over.
// A change is handed over and then dropped, since a large unit's would not fit in memory together.
type Visitor func(index int, change *model.Change, probe Probe)

// Job is a unit to deploy.
type Job struct {
	Unit *model.Unit
	// Whole has all the unit's objects, of which Unit may have only some. Without it, nothing is pruned.
	Whole *model.Unit
	Visit Visitor
}

// Outcome is what a deploy has shown besides the changes of its objects.
type Outcome struct {
	Target finding.Target
	// Refusals are the failures of the unit as a whole.
	Refusals []*model.Change
	// Pruned has each object that left the unit and that the deployer has decided on.
	Pruned  map[kube.Key]model.Pruning
	LeftOut []message.Omission
	// Err is set when the server failed, and no object can say so.
	Err error
}

// Deploy runs the jobs on the cluster as it is, whatever an earlier Deploy did. The outcomes go with the jobs.
func (e *Engine) Deploy(ctx context.Context, jobs []Job) []Outcome {
	batches := seq.Map(jobs, func(job Job) *batch { return newBatch(e, job) })
	e.prepare(ctx, batches)
	for _, round := range roundsOf(ctx, batches) {
		if err := e.run(ctx, round); err != nil {
			for _, b := range round {
				b.outcome.Err = err
			}
		}
	}
	return seq.Map(batches, func(b *batch) Outcome { return b.outcome })
}

// prepare makes the reads that all the batches need, side by side and in bulk.
func (e *Engine) prepare(ctx context.Context, batches []*batch) {
	c := e.connection
	units := seq.Map(batches, func(b *batch) *model.Unit { return b.unit })
	refs := seq.Flat(batches, (*batch).open)
	var reading sync.WaitGroup
	if c.Reachable() {
		reading.Go(func() { c.CopyRights(ctx, units) })
		reading.Go(func() { e.prefetch(ctx, batches, refs) })
		reading.Go(func() {
			seq.Parallel(batches, e.workers, func(_ int, b *batch) { b.findLeaving(ctx) })
		})
	}
	bearings := c.Bearings(ctx, refs, seq.Flat(batches, (*batch).bodies))
	reading.Wait()

	for _, b := range batches {
		b.bearings = bearings
		e.total.Add(int64(len(b.checked)))
		if c.KnowsRights(b.unit) {
			b.account = b.unit.Account
		}
	}
}

func (e *Engine) prefetch(ctx context.Context, batches []*batch, refs []kube.Ref) {
	if c := e.connection; c.Mode == cluster.Live {
		readAll(ctx, c.Live, refs)
	} else {
		c.Prefetch(ctx, seq.Map(batches, func(b *batch) cluster.Load { return cluster.Load{Unit: b.unit} }))
	}
}

// readAll has the server remember the objects, and beside them their autoscalers.
func readAll(ctx context.Context, server *apiserver.Server, refs []kube.Ref) {
	var autoscalers sync.WaitGroup
	defer autoscalers.Wait()
	autoscalers.Go(func() { listAutoscalers(ctx, server, refs) })
	served := seq.Where(refs, func(ref kube.Ref) bool { return server.Catalog.Serves(ref.Resource) })
	server.ReadAll(ctx, served)
}

// run deploys one round's units, and then looks at what they did. The order of the second is that of the first
// backwards, since a look at an object may take its deploy back.
func (e *Engine) run(ctx context.Context, round []*batch) error {
	stages, err := e.write(ctx, round)
	for _, stage := range slices.Backward(stages) {
		seq.Parallel(stage, e.workers, func(_ int, b *batch) { b.visit(ctx) })
	}
	return err
}

// write deploys one round's units, and gives the stages in which it did.
func (e *Engine) write(ctx context.Context, round []*batch) ([][]*batch, error) {
	server, journal, err := e.open(ctx, round)
	if err != nil {
		return nil, err
	}
	e.connection.Status("checking")
	for _, b := range round {
		b.server, b.journal = server, journal
		b.screen()
	}
	readAll(ctx, server, seq.Flat(round, (*batch).needed))
	seq.Parallel(round, e.workers, func(_ int, b *batch) { b.read(ctx) })
	spareShared(round)

	stages := admission.Stages(inOrder(round), (*batch).bearing)
	for _, stage := range stages {
		seq.Parallel(stage, e.workers, func(_ int, b *batch) { b.deploy(ctx) })
	}
	return stages, nil
}

// open gives the cluster as it is before the round, and the journal of what the round does to it.
func (e *Engine) open(ctx context.Context, round []*batch) (*apiserver.Server, *record.Journal, error) {
	c := e.connection
	load := func() (*cluster.Stage, error) { return c.Stage(ctx, seq.Map(round, (*batch).load)) }
	if c.Mode == cluster.Live || !c.Reachable() {
		return c.Live, record.OnCluster(c.Live, load), nil
	}
	stage, err := load()
	switch {
	case err == nil:
		return stage.Server, record.InSandbox(stage), nil
	case ctx.Err() == nil:
		return nil, nil, err
	}
	stopped := apiserver.Failed(apiserver.Explain(ctx, err)) // which sends nothing, and marks every object
	return stopped, record.OnCluster(stopped, load), nil
}

// slots bound the objects in memory, over all units. A large CRD takes tens of MB while it is in flight.
type slots struct{ objects, definitions chan struct{} }

func newSlots(workers int) slots {
	return slots{make(chan struct{}, workers), make(chan struct{}, min(workers, 2*runtime.GOMAXPROCS(0)))}
}

// hold runs the work on one object once there is room for it.
func (s slots) hold(ref kube.Ref, work func()) {
	room := s.objects
	if ref.GroupKind() == kube.CRD {
		room = s.definitions
	}
	room <- struct{}{}
	defer func() { <-room }()
	work()
}

func (e *Engine) countDone() {
	if e.progress != nil {
		e.progress(int(e.done.Add(1)), int(e.total.Load()))
	}
}

// Survey reads what the unit's live objects say about who deploys them.
func Survey(ctx context.Context, connection *cluster.Connection, u *model.Unit) deployer.Survey {
	if !connection.Reachable() {
		return nil
	}
	refs := seq.Where(connection.Kinds().Refs(model.Manifests(u.Objects), u.Namespace), func(ref kube.Ref) bool {
		_, excludedBy := u.Rule(api.ActionExclude, ref.Key(), nil)
		return excludedBy == 0
	})
	return seq.Pick(connection.Metadata(ctx, u, refs), func(read kube.Read) (deployer.Metadata, bool) {
		var live struct{ Metadata deployer.Metadata }
		err := json.Unmarshal(read.Body, &live) // it may be absent, or be reported when it is checked
		return live.Metadata, err == nil
	})
}
