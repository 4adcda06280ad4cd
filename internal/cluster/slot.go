package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Slot holds the one sandbox that a run's connections have between them. There can be only one, since each sandbox
// emulates its own cluster's version, and the feature gates that do that belong to the process.
type Slot struct {
	lock   sync.Mutex
	holder *Connection
	abort  context.CancelFunc
	// booted waits for the holder's sandbox.
	booted func() (*sandbox.Sandbox, error)
}

// anticipate boots the connection's sandbox in the background if the slot is free.
// The returned function waits for the slot's sandbox, which may be another connection's.
func (c *Connection) anticipate(ctx context.Context) func() (*sandbox.Sandbox, error) {
	c.slot.lock.Lock()
	defer c.slot.lock.Unlock()
	if c.slot.holder == nil {
		c.boot(ctx)
	}
	return c.slot.booted
}

// start boots the connection's own sandbox, and first stops any other connection's.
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
		options := sandbox.StartOptions{Cluster: saved.Catalog, ServiceRanges: seq.Flat(ranges, ownRanges)}
		return sandbox.Start(ctx, starter, options)
	})
	c.slot.holder = c
	c.slot.abort = abort
	c.slot.booted = booted
	go func() { _, _ = booted() }()
}

// ownRanges gives the Service ranges that the cluster's API server was started with, if the object is the default
// ServiceCIDR, which records them.
func ownRanges(object *unstructured.Unstructured) (ranges []string) {
	if kube.KeyOf(object) == (kube.Key{GroupKind: kube.ServiceRange, Name: "kubernetes"}) {
		ranges, _, _ = unstructured.NestedStringSlice(object.Object, "spec", "cidrs") // without them, any address loads
	}
	return ranges
}
