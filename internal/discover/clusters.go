package discover

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// aliases are the run's clusters, as following reads them.
type aliases struct{ *Search }

func (a aliases) Mapped(alias string) bool {
	_, mapped := a.Clusters.Mapped[alias]
	return mapped || a.Purpose == deployer.Listing || a.Purpose == deployer.Rendering
}

// hasNoCluster is true of an alias that stands for an empty sandbox.
func (r *Search) hasNoCluster(alias string) bool {
	return r.Clusters.AddressOf(alias).HasNoState() && len(r.Clusters.Seeds) == 0
}

func (a aliases) connect(ctx context.Context, alias string) (*cluster.Connection, *message.Problem) {
	if a.Purpose == deployer.Listing {
		return nil, message.NoCluster.Problem()
	}
	connection, err := a.Clusters.Connect(ctx, a.Clusters.AddressOf(alias))
	if err != nil {
		return nil, message.NotConnected.With(message.Evidence{Err: err})
	}
	return connection, nil
}

func (a aliases) LookUp(ctx context.Context, alias string, key kube.Key) model.Lookup {
	connection, problem := a.connect(ctx, alias)
	if problem != nil {
		return model.Lookup{Problem: problem}
	}
	found := connection.LookUp(ctx, key)
	found.Stateless = connection.IsEmpty()
	return found
}

func (a aliases) Look(
	ctx context.Context, alias string, kind schema.GroupVersionKind, namespace, name, selector string,
) model.Found {
	connection, problem := a.connect(ctx, alias)
	if problem != nil {
		return model.Found{Problem: problem}
	}
	return connection.Look(ctx, kind, namespace, name, selector)
}

func (a aliases) Capabilities(ctx context.Context, alias string) *kube.Catalog {
	connection, problem := a.connect(ctx, alias)
	if problem != nil {
		return nil
	}
	return connection.Capabilities()
}
