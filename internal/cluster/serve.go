package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/state"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Request is a unit that waits for a server.
type Request struct {
	Unit *unit.Unit
	// Staged asks for a sandbox, in which the Foundations have really been applied.
	Staged      bool
	Foundations []*unstructured.Unstructured
	// Writes is set on a staged request that will really change the unit's objects there.
	Writes bool

	seeds     []Seed
	manifests []*unstructured.Unstructured
	// What the request needs in the sandbox: live objects, kinds that are served, and namespaces that are taken to exist.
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
// Staged requests wait until no other does, and those that write go last, so that none sees what another unit has applied.
func (c *Connection) Serve(ctx context.Context, waiting []*Request) (served []*Request, server *kube.Server, err error) {
	earliest := slices.Min(seq.Map(waiting, (*Request).turn))
	served = seq.Where(waiting, func(r *Request) bool { return r.turn() == earliest })
	if !served[0].Staged && (c.Mode == Live || !c.Reachable()) {
		return served, c.Live, nil
	}
	c.start(ctx)
	running, err := c.gather(ctx, served)
	if err == nil {
		served, running, err = c.share(ctx, running, served)
	}
	if err == nil {
		c.Status("loading the sandbox")
		err = c.load(ctx, running, served)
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
	server.Copy = c.copyIn(ctx, running)
	return served, server, nil
}

func (c *Connection) gather(ctx context.Context, requests []*Request) (running *sandbox.Sandbox, err error) {
	var refs []kube.Ref
	for _, r := range requests {
		u := r.Unit
		r.demands = demands{}
		if r.seeds, r.demands[seedsDemand], err = renderSeeds(ctx, c.Seeds, u.Release.Name, u.Namespace); err != nil {
			return nil, err
		}
		foundations := r.Foundations
		if !r.Staged {
			foundations = u.Foundations(u.Objects, u.Related)
		}
		seeded := seq.Flat(r.seeds, func(seed Seed) []api.Object { return seed.Objects })
		r.manifests = slices.Concat(source.Manifests(u.Objects), foundations, source.Manifests(seeded))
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
		c.state.Copy(ctx, c.Live, refs, state.Objects)
	}
	c.Status("starting the sandbox")
	return c.sandbox()
}

// share picks the requests that can be in the sandbox together. Only if it is spoilt for all of them is it replaced.
func (c *Connection) share(ctx context.Context, running *sandbox.Sandbox, requests []*Request) ([]*Request, *sandbox.Sandbox, error) {
	indexes, spoilt := choose(seq.Map(requests, func(r *Request) demands { return r.demand(c.state, running) }), c.changes)
	if spoilt {
		c.Close()
		c.start(ctx)
	}
	running, err := c.sandbox()
	return seq.Map(indexes, func(index int) *Request { return requests[index] }), running, err
}

// load replays the state for the requests, and then makes those of their changes that the sandbox lacks.
func (c *Connection) load(ctx context.Context, running *sandbox.Sandbox, requests []*Request) error {
	var objects []*unstructured.Unstructured
	var assumed []string
	kinds, foundations := map[schema.GroupKind]bool{}, map[string][]*unstructured.Unstructured{}
	seeded := c.changes[seedsDemand] != ""
	for _, r := range requests {
		objects = append(objects, r.objects...)
		maps.Copy(kinds, r.kinds)
		assumed = append(assumed, slices.DeleteFunc(r.assumed, func(name string) bool { return c.changes[namespaceDemand(name)] != "" })...)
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
	if err != nil {
		return fmt.Errorf("cannot load the state into the sandbox: %w", err)
	}
	return nil
}

// demands say how a request needs the things that decide other objects' answers: namespaces, kinds and the seeds.
// The empty value means as the state has it. Any other names a change, which a sandbox cannot take back.
type demands map[string]string

const seedsDemand = "seeds"

func namespaceDemand(name string) string { return "namespace " + name }

func foundationDemand(manifest *unstructured.Unstructured) string {
	if defined := kube.Defined(manifest); len(defined) > 0 {
		return defined[0].GroupKind().String()
	}
	return namespaceDemand(manifest.GetName())
}

func (r *Request) demand(from *state.State, running *sandbox.Sandbox) demands {
	r.kinds, r.assumed = map[schema.GroupKind]bool{}, nil
	var keys []kube.Key
	stated := map[string]bool{}
	for _, manifest := range r.manifests {
		key := kube.KeyIn(manifest, r.Unit.Namespace)
		keys, r.kinds[key.GroupKind] = append(keys, key), true
		r.demands[key.GroupKind.String()], r.demands[namespaceDemand(key.Namespace)] = "", ""
		if kube.IsFoundation(key.GroupKind) {
			r.demands[foundationDemand(manifest)], stated[foundationDemand(manifest)] = "", true
		}
	}
	if r.Writes { // no other unit can use those copies afterwards
		for _, manifest := range source.Manifests(r.Unit.Objects) {
			r.demands["object "+kube.KeyIn(manifest, r.Unit.Namespace).String()] = fmt.Sprintf("%p", r)
		}
	}
	create := func(name string) {
		if from.Find(kube.NamespaceKey(name)) == nil {
			r.demands[namespaceDemand(name)] = "created"
		}
	}
	// A namespace that the state cannot speak for is taken to exist.
	for _, key := range keys {
		if space := namespaceDemand(key.Namespace); !stated[space] && r.demands[space] == "" && !from.Knows(kube.NamespaceKey(key.Namespace)) {
			create(key.Namespace)
			r.assumed = append(r.assumed, key.Namespace)
		}
	}
	r.objects = from.Needed(keys)
	for _, object := range r.objects {
		create(object.GetNamespace())
		if running.StopsConversion(object) { // which it does only to a CRD whose objects are used
			r.demands["conversion of "+object.GetName()] = fmt.Sprint(kube.DefinesAny(object, r.kinds))
		}
	}
	for _, manifest := range r.Foundations {
		key, demand := kube.KeyOf(manifest), foundationDemand(manifest)
		if key.GroupKind == kube.CRD {
			r.demands[demand] = fmt.Sprint(r.Unit.FieldManager, manifest.Object)
		} else if from.Find(key) == nil { // the server may refuse one manifest of a Namespace, and take another
			r.demands[demand] = cmp.Or(r.demands[demand], fmt.Sprint(manifest.Object))
		}
		names := fields.Or[map[string]any](manifest.Object, nil, "spec", "names")
		for _, name := range append(slices.Clone(fields.Or[[]any](names, nil, "shortNames")), names["plural"], names["singular"]) {
			if name != nil { // a group has each name once
				r.demands[fmt.Sprint(name, " in ", fields.Or(manifest.Object, "", "spec", "group"))] = demand
			}
		}
	}
	return r.demands
}

// against reports whether the two want one thing in different ways.
func (d demands) against(other demands) bool {
	for thing, wanted := range d {
		if theirs, stated := other[thing]; stated && theirs != wanted {
			return true
		}
	}
	return false
}

// choose picks demands that agree with each other and with a sandbox's changes, or, if it is spoilt for all, with a new one.
// Those go last that would change what another still needs as it is.
func choose(all []demands, changes demands) (chosen []int, spoilt bool) {
	agreed, untouched := maps.Clone(changes), demands{}
	spoilt = !slices.ContainsFunc(all, func(d demands) bool { return !d.against(changes) })
	if spoilt {
		agreed = demands{}
	}
	for _, d := range all {
		for thing, wanted := range d {
			if wanted == "" {
				untouched[thing] = ""
			}
		}
	}
	for _, harmful := range []bool{false, true} {
		for index, d := range all {
			if d.against(untouched) == harmful && !d.against(agreed) {
				chosen = append(chosen, index)
				maps.Copy(agreed, d)
			}
		}
	}
	return chosen, spoilt
}
