package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Request is a unit that waits for a server.
type Request struct {
	Unit *model.Unit
	// Staged asks for a sandbox, in which the Foundations have really been applied.
	Staged      bool
	Foundations []*unstructured.Unstructured
	// Writes is set on a staged request that will really change the unit's objects there.
	Writes bool

	seeds     []Seed
	manifests []*unstructured.Unstructured
	// What the request needs in the sandbox: live objects, served kinds, and namespaces that are taken to exist.
	objects []*unstructured.Unstructured
	kinds   map[schema.GroupKind]bool
	assumed []string
	demands demands
}

func (r *Request) turn() int {
	switch {
	case r.Writes:
		return 2
	case r.Staged:
		return 1
	}
	return 0
}

// Serve readies a server for as many of the requests as can share one, and returns those, even with an error.
// Staged requests wait until no other does, and those that write go last, so that none sees what another unit has
// applied.
func (c *Connection) Serve(
	ctx context.Context, waiting []*Request,
) (served []*Request, server *apiserver.Server, err error) {
	earliest := slices.Min(seq.Map(waiting, (*Request).turn))
	served = seq.Where(waiting, func(r *Request) bool { return r.turn() == earliest })
	if !served[0].Staged && (c.Mode == Live || !c.Reachable()) {
		return served, c.Live, nil
	}
	booted := c.start(ctx)
	var running *sandbox.Sandbox
	var rules *rulebook
	err = c.gather(ctx, served)
	if err == nil {
		c.Status("starting the sandbox")
		running, err = booted()
	}
	if err == nil {
		served, running, err = c.share(ctx, running, served)
	}
	if err == nil {
		c.Status("loading the sandbox")
		c.standIn = running.BuiltIn
		rules = newRulebook(c.state, running, served)
		err = c.load(ctx, rules, served)
	}
	if err != nil {
		c.changes[seedsDemand] = "half loaded" // which suits no request, so the next gets a new sandbox
		return served, nil, err
	}
	c.Capabilities() // a dump takes its kinds from the sandbox, and is still read once that has stopped
	if served[0].Writes {
		return served, running.Stage(), nil
	}
	server = running.Server()
	server.Copy = c.copyIn(ctx, rules, served[0].Unit.Audit)
	return served, server, nil
}

func (c *Connection) gather(ctx context.Context, requests []*Request) (err error) {
	var refs []kube.Ref
	for _, r := range requests {
		u := r.Unit
		r.demands = demands{}
		r.seeds, r.demands[seedsDemand], err = renderSeeds(ctx, c.Deployers, c.Seeds, u.Release.Name, u.Namespace)
		if err != nil {
			return err
		}
		foundations := r.Foundations
		if !r.Staged {
			foundations = u.Foundations(u.Objects, u.Related)
		}
		seeded := seq.Flat(r.seeds, func(seed Seed) []model.Object { return seed.Objects })
		r.manifests = slices.Concat(model.Manifests(u.Objects), foundations, model.Manifests(seeded))
		if c.Live != nil {
			refs = append(refs, c.Live.Catalog.Refs(r.manifests, u.Namespace)...)
		}
	}
	if c.Live != nil {
		c.Status("copying from the cluster")
		// A quarter of the time is kept back, so that a cluster that hangs still gives a partial report.
		if deadline, limited := ctx.Deadline(); limited {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
			defer cancel()
		}
		_, governed := governedBy(c.Live.Catalog, requests)
		asked := state.Asked{NodePorts: len(statedPorts(requests)) > 0}
		c.state.CopyWithRules(ctx, c.Live, refs, governed, state.Objects, asked)
	}
	return nil
}

// share picks the requests that can be in the sandbox together. Only if it is spoilt for all of them is it replaced.
func (c *Connection) share(
	ctx context.Context, running *sandbox.Sandbox, requests []*Request,
) ([]*Request, *sandbox.Sandbox, error) {
	all := seq.Map(requests, func(r *Request) demands { return r.demand(c.state, running) })
	indexes, spoilt := choose(all, c.changes)
	if spoilt {
		c.Close()
	}
	running, err := c.start(ctx)()
	return seq.Map(indexes, func(index int) *Request { return requests[index] }), running, err
}

// load replays the state for the requests, makes those of their changes that the sandbox lacks, and then enforces
// the rules.
func (c *Connection) load(ctx context.Context, rules *rulebook, requests []*Request) error {
	running, consulted := rules.running, rules.objects()
	objects := c.state.Needed(consulted)
	var assumed []string
	kinds, foundations := map[schema.GroupKind]bool{}, map[string][]*unstructured.Unstructured{}
	for _, key := range consulted {
		kinds[key.GroupKind] = true
	}
	seeded := c.changes[seedsDemand] != ""
	for _, r := range requests {
		objects = append(objects, r.objects...)
		maps.Copy(kinds, r.kinds)
		isMade := func(namespace string) bool { return c.changes[namespaceDemand(namespace)] != "" }
		assumed = append(assumed, slices.DeleteFunc(r.assumed, isMade)...)
		for _, manifest := range r.Foundations {
			// Where a Namespace exists, applying it changes nothing for the objects in it.
			if demand := foundationDemand(manifest); r.demands[demand] != "" && c.changes[demand] == "" {
				foundations[r.Unit.FieldManager] = append(foundations[r.Unit.FieldManager], manifest)
			}
		}
		maps.Copy(c.changes, r.demands)
	}
	maps.DeleteFunc(c.changes, func(_, change string) bool { return change == "" })

	err := running.Replay(ctx, objects, kinds)
	running.EnsureNamespaces(ctx, assumed)
	if err == nil && !seeded {
		if err := applySeeds(ctx, running, requests[0].seeds, requests[0].Unit.Namespace); err != nil {
			return err
		}
	}
	if err == nil && requests[0].Staged {
		for manager, manifests := range foundations {
			running.Apply(ctx, manager, "", manifests) // what fails leaves its dependants waiting
		}
		running.ForgetLost() // live objects of a kind that the sandbox did not have can load only now
		err = running.Replay(ctx, objects, kinds)
	}
	if err == nil {
		err = rules.enforce(ctx, requests)
	}
	if err != nil {
		return fmt.Errorf("cannot load the state into the sandbox: %w", err)
	}
	return nil
}
