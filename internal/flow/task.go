package flow

import (
	"cmp"
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
)

// task is one unit on its way through the flow.
type task struct {
	coverage.Unit

	connection *cluster.Connection
	observe    func(*model.Change)
	// The task sets request and signals on paused. It goes on at an answer. At its end it signals with no request.
	request *cluster.Request
	paused  chan<- struct{}
	answers chan func() (*deploy.Engine, error)

	// found is nil until the unit is done.
	found *finding.Run
	// needs are the proven cedes, by the position of their object in the unit.
	needs map[int]*edit.Need
	// ownApprovals name the objects that pass only through a rule that the base lacks.
	ownApprovals []string
	err          error
}

func unitsOf(tasks []*task) []coverage.Unit {
	return seq.Map(tasks, func(t *task) coverage.Unit { return t.Unit })
}

// engine waits for a server that is as the request needs it. It stays so until the task asks again, or ends.
func (t *task) engine(request cluster.Request) (*deploy.Engine, error) {
	t.request = &request
	t.paused <- struct{}{}
	return (<-t.answers)()
}

func (t *task) survey(ctx context.Context, u *model.Unit) deployer.Survey {
	if checker, err := t.engine(cluster.Request{Unit: u}); err == nil {
		return checker.Survey(ctx, u)
	}
	return nil // the check will ask again, and report it
}

// sideBySide runs the tasks of one cluster on one connection. Whenever all of them wait for a server, it serves
// as many as it can at once. So they are read and loaded in bulk, and a sandbox never changes under a check.
func (r *Run) sideBySide(ctx context.Context, tasks []*task) error {
	connection, err := r.Clusters.Connect(ctx, r.Clusters.AddressOf(tasks[0].Spec.Cluster))
	if err != nil {
		return discover.About(tasks[0].Spec.Name, tasks[0].Named, err)
	}
	defer connection.Close()
	paused := make(chan struct{})
	for _, t := range tasks {
		t.connection, t.paused, t.answers = connection, paused, make(chan func() (*deploy.Engine, error))
		t.observe = r.Observe
		go func() {
			t.err = r.checkUnit(ctx, t)
			paused <- struct{}{}
		}()
	}
	for running := len(tasks); running > 0; running = r.serve(ctx, connection, tasks) {
		for range running {
			<-paused
		}
	}
	return cmp.Or(seq.Map(tasks, func(t *task) error { return discover.About(t.Spec.Name, t.Named, t.err) })...)
}

// serve answers some of the waiting tasks, and says how many.
func (r *Run) serve(ctx context.Context, connection *cluster.Connection, tasks []*task) int {
	waiting := seq.Pick(tasks, func(t *task) (*cluster.Request, bool) { return t.request, t.request != nil })
	if len(waiting) == 0 {
		return 0
	}
	connection.ChooseMode(ctx, seq.Map(waiting, func(request *cluster.Request) *model.Unit { return request.Unit }))
	served, server, err := connection.Serve(ctx, waiting)
	if err != nil && ctx.Err() != nil { // the engine then sends nothing, and marks every object
		server, err = apiserver.Failed(apiserver.Explain(ctx, err)), nil
	}
	var checker *deploy.Engine
	if err == nil {
		r.Clusters.Status("checking")
		checker = deploy.New(server, r.Progress)
		if len(served) > 1 && !served[0].Writes {
			checker.Read(ctx, seq.Map(served, func(request *cluster.Request) *model.Unit { return request.Unit })...)
		}
	}
	for _, t := range tasks {
		if slices.Contains(served, t.request) {
			t.request = nil
			t.answers <- func() (*deploy.Engine, error) { return checker, err }
		}
	}
	return len(served)
}
