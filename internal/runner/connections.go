package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// connections are a run's, each opened when a unit first needs it.
type connections struct {
	lock   sync.Mutex
	opened map[cluster.Address]func() (*cluster.Connection, error)
	slot   cluster.Slot
	// consulted are the live objects that units were rendered with.
	consulted map[cluster.Address][]kube.Key
}

func (r *Runner) addressOf(alias string) cluster.Address {
	return cmp.Or(r.Clusters[alias], r.Aliases[alias])
}

// contextOf is what commands call a cluster. Among several, one whose context is unknown goes by its alias, so that no command runs on the wrong one.
func (r *Runner) contextOf(connection *cluster.Connection, alias string) string {
	addresses := seq.Unique(slices.Concat(slices.Collect(maps.Values(r.Clusters)), slices.Collect(maps.Values(r.Aliases))), func(each cluster.Address) cluster.Address { return each })
	if len(addresses) < 2 {
		alias = ""
	}
	return cmp.Or(connection.ContextName(), alias)
}

func (r *Runner) connect(ctx context.Context, address cluster.Address) (*cluster.Connection, error) {
	r.lock.Lock()
	if r.opened == nil {
		r.opened = map[cluster.Address]func() (*cluster.Connection, error){}
	}
	if r.opened[address] == nil {
		r.opened[address] = sync.OnceValues(func() (*cluster.Connection, error) { return cluster.Open(ctx, address, r.Options, &r.slot) })
	}
	open := r.opened[address]
	r.lock.Unlock()
	return open()
}

func (r *Runner) disconnect() {
	for _, open := range r.opened {
		if connection, err := open(); err == nil {
			connection.Close()
		}
	}
}

// aliases are the run's clusters, as following reads them.
type aliases struct{ *Runner }

func (a aliases) Mapped(alias string) bool {
	_, mapped := a.Aliases[alias]
	return mapped || a.purpose == deployer.Listing
}

// consult connects, and remembers what a unit is rendered with. A key with no name is a collection.
func (a aliases) consult(ctx context.Context, alias string, keys ...kube.Key) (*cluster.Connection, *message.Problem) {
	if a.purpose == deployer.Listing {
		return nil, message.NoCluster.Problem()
	}
	address := a.addressOf(alias)
	a.lock.Lock()
	if a.consulted == nil {
		a.consulted = map[cluster.Address][]kube.Key{}
	}
	a.consulted[address] = append(a.consulted[address], keys...)
	a.lock.Unlock()
	connection, err := a.connect(ctx, address)
	if err != nil {
		return nil, message.NotConnected.With(message.Evidence{Detail: err.Error()})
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
