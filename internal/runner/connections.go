package runner

import (
	"cmp"
	"context"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
)

// connections are a run's, each opened when a unit first needs it.
type connections struct {
	lock   sync.Mutex
	opened map[cluster.Address]func() (*cluster.Connection, error)
	// consulted are the live objects that units were rendered with.
	consulted map[cluster.Address][]kube.Key
}

func (r *Runner) addressOf(alias string) cluster.Address {
	return cmp.Or(r.Clusters[alias], r.Aliases[alias])
}

func (r *Runner) connect(ctx context.Context, address cluster.Address) (*cluster.Connection, error) {
	r.lock.Lock()
	if r.opened == nil {
		r.opened = map[cluster.Address]func() (*cluster.Connection, error){}
	}
	if r.opened[address] == nil {
		r.opened[address] = sync.OnceValues(func() (*cluster.Connection, error) { return cluster.Open(ctx, address, r.Options) })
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

// lookUp reads an object that a unit is rendered with.
func (r *Runner) lookUp(ctx context.Context, alias string, key kube.Key) deployer.Lookup {
	if r.purpose == listing {
		return deployer.Lookup{Problem: message.NoCluster.Problem()}
	}
	address := r.addressOf(alias)
	r.lock.Lock()
	if r.consulted == nil {
		r.consulted = map[cluster.Address][]kube.Key{}
	}
	r.consulted[address] = append(r.consulted[address], key)
	r.lock.Unlock()
	connection, err := r.connect(ctx, address)
	if err != nil {
		return deployer.Lookup{Problem: message.NotConnected.With(message.Evidence{Detail: err.Error()})}
	}
	return connection.LookUp(ctx, key)
}
