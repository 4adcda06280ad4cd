package flow

import (
	"cmp"
	"context"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// deployOf gives the units as far as they are known once all are checked.
func (r *Run) deployOf(ctx context.Context, tasks []*task) prune.Deploy {
	r.Clusters.Status("looking for deletions")
	deploy := prune.Deploy{Cluster: func(alias string) outline.Reader {
		switch connection, err := r.Clusters.ConnectionOf(ctx, alias); {
		case err != nil:
			return unreachable{message.NotConnected.With(message.Evidence{Err: err})}
		case connection != nil:
			return connection.Outlines()
		}
		return nil
	}}
	deploy.HasOnlyBase = func(alias string) bool { return r.DeploysBaseTo(r.Clusters.AddressOf(alias)) }
	deploy.Guards = func(alias string, ref kube.Ref) []api.AdmissionCheck {
		connection, _ := r.Clusters.ConnectionOf(ctx, alias) // reading from the cluster reports a failure
		if connection == nil {
			return nil
		}
		return connection.Guards(ctx, ref)
	}
	deploy.Context = func(alias string) string {
		connection, _ := r.Clusters.ConnectionOf(ctx, alias) // reading from the cluster reports a failure
		if connection != nil {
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
			draft, _ := discover.Draft(ctx, spec, connection) // without it, the deployer's list has to do
			return draft
		})})
	}
	return deploy
}

func (r *Run) asDeployed(t *task) prune.Unit {
	if t.Made != nil {
		return prune.Unit{Unit: t.Made, Found: t.found, Pruned: t.pruned}
	}
	u := &model.Unit{Spec: t.Spec}
	switch origin := u.Origin; {
	case u.Chart != nil && origin != nil:
		u.Objects = origin.Preview
	case u.IsDeclared() && len(model.Manifests(u.Objects)) == 0 && u.Skip() == nil &&
		(!origin.Omitted || origin.Unselected):
		// The unit has nothing to send, but its deploy may still delete objects.
		if u.Before != nil {
			u.Base = &model.Unit{Spec: *u.Before}
		}
		if origin.Unselected {
			return checkedElsewhere(u)
		}
		return prune.Unit{Unit: u, Found: t.found}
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
