package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Slot holds the one sandbox that a run's connections have between them.
// Each behaves as its own cluster's version, and the feature gates that do that belong to the process.
type Slot struct {
	lock   sync.Mutex
	holder *Connection
	abort  context.CancelFunc
	// booted waits for the holder's sandbox.
	booted func() (*sandbox.Sandbox, error)
}

// anticipate boots the connection's sandbox in the background if the slot is free. It gives the one that is in the slot then.
func (c *Connection) anticipate(ctx context.Context) func() (*sandbox.Sandbox, error) {
	c.slot.lock.Lock()
	defer c.slot.lock.Unlock()
	if c.slot.holder == nil {
		c.boot(ctx)
	}
	return c.slot.booted
}

// start is anticipate that takes the slot from another connection.
func (c *Connection) start(ctx context.Context) func() (*sandbox.Sandbox, error) {
	c.slot.lock.Lock()
	defer c.slot.lock.Unlock()
	if c.slot.holder != c {
		c.slot.vacate()
		c.boot(ctx)
	}
	return c.slot.booted
}

// Close stops the connection's sandbox.
func (c *Connection) Close() {
	c.slot.lock.Lock()
	defer c.slot.lock.Unlock()
	if c.slot.holder == c {
		c.slot.vacate()
	}
}

func (s *Slot) vacate() {
	if s.holder != nil {
		s.abort()
		if running, err := s.booted(); err == nil {
			running.Stop()
		}
		s.holder = nil
	}
}

func (c *Connection) boot(ctx context.Context) {
	starter, live, saved := c.StartEmbedded, c.Live, c.state
	if c.Mode == Kind {
		starter = c.Kind.Start
	}
	ctx, abort := context.WithCancel(ctx)
	booted := sync.OnceValues(func() (*sandbox.Sandbox, error) {
		var ranges []*unstructured.Unstructured
		if live == nil {
			ranges = saved.Objects
		} else if resource, served := live.Catalog.Find(kube.ServiceRange.WithVersion("")); served {
			ranges, _ = live.Client.List(ctx, resource.Ref("", ""), "") // copying the rules reports it
		}
		return sandbox.Start(ctx, starter, sandbox.StartOptions{Cluster: saved.Catalog, ServiceRanges: seq.Flat(ranges, ownRanges)})
	})
	c.slot.holder, c.slot.abort, c.slot.booted, c.changes = c, abort, booted, demands{}
	go func() { _, _ = booted() }()
}

// ownRanges are those that a cluster's API server was started with, if the object is its record of them.
func ownRanges(object *unstructured.Unstructured) (ranges []string) {
	if kube.KeyOf(object) == (kube.Key{GroupKind: kube.ServiceRange, Name: "kubernetes"}) {
		ranges, _, _ = unstructured.NestedStringSlice(object.Object, "spec", "cidrs") // without them, any address loads
	}
	return ranges
}
