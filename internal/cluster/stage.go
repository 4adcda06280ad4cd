package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Stage is a sandbox that holds the copy of the cluster for some units, and takes their writes.
type Stage struct {
	*sandbox.Sandbox
	// Server reads it, and says where it falls short of the cluster.
	Server *apiserver.Server
	// MayMutate is false if the cluster is known to have no webhook.
	MayMutate bool

	unenforced []admission.Bound
}

// Load is what one unit needs in a sandbox.
type Load struct {
	Unit *model.Unit
	// Leaving are the objects that its deploy may delete, and whose delete only a server can judge.
	Leaving []kube.Ref
	// HasAccount is set when it deploys as a service account whose roles are known.
	HasAccount bool

	seeds     []Seed
	manifests []*unstructured.Unstructured
}

// prepare gives the loads with their seeds, and with all the manifests whose live objects they need.
func (c *Connection) prepare(ctx context.Context, loads []Load) ([]Load, error) {
	loads = slices.Clone(loads)
	for index, load := range loads {
		u := load.Unit
		seeds, _, err := renderSeeds(ctx, c.Deployers, c.Seeds, u.Release.Name, u.Namespace)
		if err != nil {
			return nil, err
		}
		seeded := seq.Flat(seeds, func(seed Seed) []model.Object { return seed.Objects })
		loads[index].seeds = seeds
		loads[index].manifests = slices.Concat(model.Manifests(u.Objects), Prerequisites(u), model.Manifests(seeded))
	}
	return loads, nil
}

// Prerequisites are the manifests that a unit does not deploy, and that bear on those which it does:
// Namespaces first, then CRDs, then rules and roles.
func Prerequisites(u *model.Unit) []*unstructured.Unstructured {
	foundations := u.Foundations(u.Objects, u.Related)
	namespaces, definitions := seq.Split(foundations, func(each *unstructured.Unstructured) bool {
		return kube.KeyOf(each).GroupKind == kube.Namespace
	})
	rules := seq.Where(model.Manifests(u.Related), func(manifest *unstructured.Unstructured) bool {
		kind := kube.KeyOf(manifest).GroupKind
		return admission.IsRule(kind) || (u.Account != "" && slices.Contains(kube.RightsKinds, kind))
	})
	return slices.Concat(namespaces, definitions, rules)
}

// SeedVariant is equal for units whose seeds render alike, and that can so share a Stage.
func (c *Connection) SeedVariant(ctx context.Context, u *model.Unit) string {
	_, variant, _ := renderSeeds(ctx, c.Deployers, c.Seeds, u.Release.Name, u.Namespace) // Stage reports a failure
	return variant
}

// Prefetch copies, in bulk, what later Stages of the loads will need.
func (c *Connection) Prefetch(ctx context.Context, loads []Load) {
	if loads, err := c.prepare(ctx, loads); err == nil { // Stage reports a failure
		c.gather(ctx, loads)
	}
}

// Stage takes back all that was written to the last one, which nothing may use any more, and loads the next.
// The units must have one SeedVariant.
func (c *Connection) Stage(ctx context.Context, loads []Load) (*Stage, error) {
	booted := c.start(ctx)
	loads, err := c.prepare(ctx, loads)
	if err != nil {
		return nil, err
	}
	c.gather(ctx, loads)

	c.Status("starting the sandbox")
	running, err := booted()
	if err != nil {
		return nil, err
	}
	c.Status("loading the sandbox")
	defer c.Status("checking")
	c.builtIn = running.BuiltIn
	rules := newRulebook(c.state, running, loads)
	if err := c.load(ctx, rules, loads); err != nil {
		c.Close() // a sandbox that is half loaded suits nothing
		return nil, err
	}
	if c.HasNoState() { // nothing says which addresses the real cluster gives to Services
		running.AdmitClusterIPs(ctx, manifestsOf(loads))
	}
	c.Capabilities() // a dump takes its kinds from the sandbox, and is still read once that has stopped

	stage := &Stage{
		Sandbox: running, Server: running.Server(), MayMutate: rules.mayHaveWebhooks(), unenforced: rules.unenforced,
	}
	stage.Server.Copy = c.copyIn(ctx, rules, loads[0].Unit.Audit)
	return stage, nil
}

// sparingTime keeps a quarter of the time back, so that a cluster that hangs still gives a partial report.
func sparingTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		return context.WithTimeout(ctx, time.Until(deadline)*3/4)
	}
	return context.WithCancel(ctx)
}

func (c *Connection) gather(ctx context.Context, loads []Load) {
	if c.Live == nil {
		return
	}
	ctx, cancel := sparingTime(ctx)
	defer cancel()
	c.Status("copying from the cluster")
	refs := seq.Flat(loads, func(load Load) []kube.Ref {
		return slices.Concat(c.Live.Catalog.Refs(load.manifests, load.Unit.Namespace), load.Leaving)
	})
	_, governed := governedBy(c.Live.Catalog, loads)
	c.state.CopyWithRules(ctx, c.Live, refs, governed, state.Objects, state.AskedBy(manifestsOf(loads)))
	isServed := func(collection kube.Ref) bool { return c.Live.Catalog.Serves(collection.Resource) }
	if counted := seq.Where(newlyCounted(c.state, loads, governed), isServed); len(counted) > 0 {
		c.state.Copy(ctx, c.Live, counted, state.Objects)
	}
}

func manifestsOf(loads []Load) []*unstructured.Unstructured {
	return seq.Flat(loads, func(load Load) []*unstructured.Unstructured { return load.manifests })
}

func keysOf(loads []Load) []kube.Key {
	return seq.Flat(loads, func(load Load) []kube.Key {
		return seq.Map(load.manifests, func(manifest *unstructured.Unstructured) kube.Key {
			return kube.KeyIn(manifest, load.Unit.Namespace)
		})
	})
}

// load replays the state for the loads, adds what only they take to exist, and then enforces the rules.
func (c *Connection) load(ctx context.Context, rules *rulebook, loads []Load) error {
	running := rules.running
	leaving := seq.Flat(loads, func(load Load) []kube.Key { return seq.Map(load.Leaving, kube.Ref.Key) })
	keys := slices.Concat(rules.objects(), keysOf(loads), leaving)
	kinds := map[schema.GroupKind]bool{}
	for _, key := range keys {
		kinds[key.GroupKind] = true
	}

	err := running.Rewind(ctx)
	if err == nil {
		err = running.Replay(ctx, c.state.Needed(keys), kinds)
	}
	if err != nil {
		return fmt.Errorf("cannot load the state into the sandbox: %w", err)
	}
	rules.holdAllocations(ctx)
	running.Mark(rules.governed)

	running.EnsureNamespaces(ctx, c.assumedNamespaces(loads))
	if err := applySeeds(ctx, running, loads[0].seeds, loads[0].Unit.Namespace); err != nil {
		return err
	}
	if err := rules.enforce(ctx); err != nil {
		return fmt.Errorf("cannot load the state into the sandbox: %w", err)
	}
	return nil
}

// assumedNamespaces are those that no manifest brings, and that the state cannot speak for. They are taken to exist.
func (c *Connection) assumedNamespaces(loads []Load) []string {
	keys := keysOf(loads)
	stated := sets.New(seq.Pick(keys, func(key kube.Key) (string, bool) {
		return key.Name, key.GroupKind == kube.Namespace
	})...)
	used := seq.Set(seq.Map(keys, func(key kube.Key) string { return key.Namespace }))
	return seq.Where(used, func(name string) bool {
		return !stated.Has(name) && !c.state.Knows(kube.NamespaceKey(name))
	})
}

// Limits is Copy.Limits for a sandbox that is taking writes.
func (s *Stage) Limits(
	manifest *unstructured.Unstructured, key kube.Key, definedInChange bool,
) (problem *message.Problem, doubt apiserver.Doubt) {
	s.Inspect(func() { problem, doubt = s.Server.Copy.Limits(manifest, key, definedInChange) })
	return problem, doubt
}
