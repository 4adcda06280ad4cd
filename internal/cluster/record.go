package cluster

import (
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Reads is the record of what a connection was asked. A snapshot saves those reads, and a role grants them.
//
// Find is not recorded. It is for an object that a unit has anyway, or for a clue that a check can do without.
type Reads struct {
	// Consulted are the objects and the collections that following and rendering looked up.
	Consulted []kube.Key
	// Copied are those that a copy set out to read: the objects, their Namespaces, CRDs and autoscalers, and the rules.
	Copied []kube.Ref
	// Outlines are the answers to the search for deletions.
	Outlines []outline.Answer
}

// Reads gives the record so far.
func (c *Connection) Reads() Reads {
	reads := Reads{Copied: c.state.Asked(), Outlines: []outline.Answer{}}
	if c.blank != nil {
		reads.Copied = c.blank.Asked()
	}
	for key := range c.consulted.Range {
		reads.Consulted = append(reads.Consulted, key.(kube.Key))
	}
	slices.SortFunc(reads.Consulted, kube.CompareKeys)
	for _, answer := range c.outlines.Range {
		reads.Outlines = append(reads.Outlines, answer.(func() outline.Answer)())
	}
	slices.SortFunc(reads.Outlines, func(a, b outline.Answer) int { return kube.CompareKeys(a.Of, b.Of) })
	return reads
}

func (c *Connection) record(ctx context.Context, key kube.Key) {
	if model.IsRecorded(ctx) {
		c.consulted.Store(key, true)
	}
}

// ConsultedIn addresses those of the Consulted that the catalog serves.
func (r Reads) ConsultedIn(catalog *kube.Catalog) []kube.Ref {
	return seq.Pick(r.Consulted, func(key kube.Key) (kube.Ref, bool) {
		resource, served := catalog.Find(key.WithVersion(""))
		isAddress := key.Name == "" || key.Namespace != "" || !resource.Namespaced
		return resource.Ref(key.Namespace, key.Name), served && isAddress
	})
}

// Copy takes the copy that `mirror` takes for the objects. The catalog may have kinds that the cluster lacks so far.
// With no cluster it reads the empty sandbox, since what a copy asks is still worth recording.
func (c *Connection) Copy(ctx context.Context, catalog *kube.Catalog, refs []kube.Ref, asked state.Asked) error {
	into, server := state.New(catalog), c.Live
	if server != nil {
		c.state = into
	} else {
		running, err := c.anticipate(ctx)()
		if err != nil {
			return err
		}
		c.blank, server = into, running.Server()
	}
	into.CopyWithRules(ctx, server, refs, refs, state.Objects, asked)
	return nil
}

// CopyForLater takes the wider copy that a snapshot holds. It needs a live cluster.
func (c *Connection) CopyForLater(ctx context.Context, refs, governed []kube.Ref, scope state.Scope) *state.State {
	c.state.Context = c.ContextName()
	c.state.CopyForLater(ctx, c.Live, refs, governed, scope)
	return c.state
}
