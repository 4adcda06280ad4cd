package audit

import (
	"cmp"
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// Scope is the part of a cluster that an audit covers. With neither field set, it is the context's namespace, or all
// that a state file has.
type Scope struct {
	Namespace     string
	AllNamespaces bool
}

// TakeRecords connects to the run's one cluster, and reads its records. The settings are those that all units share.
func TakeRecords(
	ctx context.Context, r *discover.Search, scope Scope, settings model.Spec,
) (*cluster.Connection, *Inventory, error) {
	connection, err := r.Clusters.Connect(ctx, r.Clusters.AddressOf(""))
	if err != nil {
		return nil, nil, err
	} else if !connection.Reachable() {
		return nil, nil, connection.Live.Failure.Err()
	}
	r.Clusters.Status("reading the cluster's records")
	r.Audit = true
	settings.Query = r.Query
	inventory, err := Take(ctx, connection, scope.On(connection), settings)
	return connection, inventory, err
}

// On gives the namespace, or none for all.
func (s Scope) On(connection *cluster.Connection) string {
	switch saved := connection.Saved(); {
	case s.AllNamespaces || s.Namespace != "":
		return s.Namespace
	case saved != nil:
		return cmp.Or(saved.Census, &state.Census{}).Namespace
	}
	return cmp.Or(connection.Namespace(), "default")
}
