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
	return mapped || a.Purpose == deployer.Listing
}

// consult connects, and remembers what a unit is rendered with. A key with no name is a collection.
func (a aliases) consult(ctx context.Context, alias string, keys ...kube.Key) (*cluster.Connection, *message.Problem) {
	if a.Purpose == deployer.Listing {
		return nil, message.NoCluster.Problem()
	}
	address := a.Clusters.AddressOf(alias)
	a.lock.Lock()
	if a.Consulted == nil {
		a.Consulted = map[cluster.Address][]kube.Key{}
	}
	a.Consulted[address] = append(a.Consulted[address], keys...)
	a.lock.Unlock()
	connection, err := a.Clusters.Connect(ctx, address)
	if err != nil {
		return nil, message.NotConnected.With(message.Evidence{Err: err})
	}
	return connection, nil
}

func (a aliases) LookUp(ctx context.Context, alias string, key kube.Key) model.Lookup {
	connection, problem := a.consult(ctx, alias, key)
	if problem != nil {
		return model.Lookup{Problem: problem}
	}
	return connection.LookUp(ctx, key)
}

func (a aliases) Look(ctx context.Context, alias string, kind schema.GroupVersionKind, namespace, name, selector string) model.Found {
	var keys []kube.Key
	if name != "" || kind.GroupKind() != kube.Secret { // no role or snapshot has all of a namespace's Secrets for this
		keys = []kube.Key{{GroupKind: kind.GroupKind(), Namespace: namespace, Name: name}}
	}
	connection, problem := a.consult(ctx, alias, keys...)
	if problem != nil {
		return model.Found{Problem: problem}
	}
	return connection.Look(ctx, kind, namespace, name, selector)
}

func (a aliases) Capabilities(ctx context.Context, alias string) *kube.Catalog {
	connection, problem := a.consult(ctx, alias)
	if problem != nil {
		return nil
	}
	return connection.Capabilities()
}
