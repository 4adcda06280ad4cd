package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// deployOf gives the units as far as they are known once all are checked.
func (r *Runner) deployOf(ctx context.Context, tasks []*task) prune.Deploy {
	r.Clusters.Status("looking for deletions")
	deploy := prune.Deploy{Cluster: func(alias string) outline.Reader {
		switch connection, err := r.Clusters.ConnectionOf(ctx, alias); {
		case err != nil:
			return unreachable{message.NotConnected.With(message.Evidence{Detail: err.Error()})}
		case connection != nil:
			return connection
		}
		return nil
	}}
	deploy.Context = func(alias string) string {
		if connection, _ := r.Clusters.ConnectionOf(ctx, alias); connection != nil { // reading from it reports a failure
			return r.Clusters.ContextOf(connection, alias)
		}
		return ""
	}
	deploy.Units = seq.Map(tasks, r.asDeployed)
	r.resolveUnselected(ctx, tasks, deploy.Units)
	for _, spec := range r.Removed {
		deploy.Removed = append(deploy.Removed, prune.Removed{Spec: spec, Draft: sync.OnceValue(func() *model.Unit {
			connection, _ := r.Clusters.ConnectionOf(ctx, spec.Cluster) // reading from it reports a failure
			if connection == nil {
				return nil
			}
			draft, _ := resolve.Draft(ctx, spec, connection) // without it, the deployer's list has to do
			return draft
		})})
	}
	return deploy
}

func (r *Runner) asDeployed(t *task) prune.Unit {
	if t.unit != nil {
		return prune.Unit{Unit: t.unit, Result: t.result}
	}
	u := &model.Unit{Spec: t.Spec}
	switch origin := u.Origin; {
	case u.Chart != nil && origin != nil:
		u.Objects = origin.Preview
	case u.IsDeclared() && len(model.Manifests(u.Objects)) == 0 && origin.Skip == nil && (!origin.Omitted || origin.Unselected): // it had nothing to send, and may still delete
		if u.Before != nil {
			u.Base = &model.Unit{Spec: *u.Before}
		}
		if origin.Unselected {
			return checkedElsewhere(u)
		}
		return prune.Unit{Unit: u, Result: t.result}
	case !u.IsDeclared():
		u.Deployer = known.For(t.Spec).Describe().Name
		u.Namespace = cmp.Or(u.Namespace, r.Clusters.Targets[u.Cluster].DefaultNamespace(), "default")
	}
	return prune.Unit{Unit: u}
}

// unreachable is a cluster that could not be opened.
type unreachable struct{ problem *message.Problem }

func (u unreachable) Outline(_ context.Context, key kube.Key) outline.Answer {
	return outline.Answer{Of: key}.Failed(u.problem)
}

func (unreachable) Capabilities() *kube.Catalog { return nil }

// recorder is a cluster that keeps its answers. It takes an object from the copy where that has it.
type recorder struct {
	*cluster.Connection
	copied *state.State

	lock    sync.Mutex
	answers map[kube.Key]outline.Answer
}

func (r *recorder) Outline(ctx context.Context, key kube.Key) outline.Answer {
	answer := outline.Answer{Of: key}
	if stored := r.copied.Find(key); stored != nil {
		answer.Outlines = []outline.Outline{known.Outline(stored)}
	} else {
		answer = r.Connection.Outline(ctx, key)
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.answers[key] = answer
	return answer
}

// survey gives all that the deletions of a later change could depend on.
func (i inventory) survey(ctx context.Context, copied *state.State) []outline.Answer {
	reader := &recorder{Connection: i.connection, copied: copied, answers: map[kube.Key]outline.Answer{}}
	prune.Survey(ctx, i.drafts, reader)
	return slices.Collect(maps.Values(reader.answers))
}
