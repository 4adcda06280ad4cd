// Package cluster is the one connection that all the units of a cluster share: to the cluster itself,
// to a copy of its state, and to the sandbox that the copy is loaded into.
package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Options are the same for every cluster of a run.
type Options struct {
	Concurrency   int
	MaxStateAge   time.Duration
	Seeds         []Seed
	Kind          kind.Options
	StartEmbedded sandbox.Starter
	Deployers     Deployers
	// Status tells a waiting user what is going on.
	Status func(activity string)
}

// Deployers is what a connection must know of the deploy tools, whose packages come above this one.
type Deployers interface {
	// Outline keeps of an object what decides whether a deploy deletes it.
	Outline(object *unstructured.Unstructured) outline.Outline
	// AsInstalled gives a chart's object the labels and annotations that Helm adds.
	AsInstalled(object model.Object, release, namespace string) *unstructured.Unstructured
}

// Connection is an opened Address. Stage must not run at the same time as anything else on it.
type Connection struct {
	Address
	Options
	// Live is the user's cluster, or nil in the modes that have none.
	Live      *apiserver.Server
	namespace string
	state     *state.State
	offered   func() *kube.Catalog
	context   func() string
	// records and outlines have each answer, made once.
	records, outlines sync.Map
	// guards are read when the first delete is in question.
	guards        deleteRules
	readingGuards sync.Once
	// consulted has the keys that were looked up. blank is the copy that Copy takes where there is no cluster.
	consulted sync.Map
	blank     *state.State

	learned standIn

	slot *Slot
	// builtIn is what the last sandbox offered at its start.
	builtIn *kube.Catalog
}

// Open reads the state, or connects and discovers. A cluster that does not answer is no error: each object will say so.
func Open(ctx context.Context, address Address, options Options, slot *Slot) (c *Connection, err error) {
	c = &Connection{Address: address, Options: options, slot: slot, state: state.New(nil)}
	c.offered = sync.OnceValue(func() *kube.Catalog { return c.findCapabilities(ctx) })
	c.context = sync.OnceValue(address.Context)
	if c.Mode == Live || c.Mode == Mirror {
		err = c.connect(ctx)
	} else if c.StateFile != "" {
		c.state, err = state.Read(c.StateFile, c.MaxStateAge)
	}
	if err != nil {
		return nil, err
	}
	if c.Mode != Live && c.Reachable() {
		c.anticipate(ctx) // it boots while we read
	}
	return c, nil
}

func (c *Connection) connect(ctx context.Context) (err error) {
	var config *rest.Config
	if c.KindName != "" {
		config, err = kind.Attach(ctx, c.KindName, c.Kind.InContainer)
	} else {
		config, c.namespace, err = c.Credentials.load()
	}
	if err != nil {
		return err
	}
	c.Status("connecting")
	c.Live, err = apiserver.Open(ctx, config, c.Concurrency)
	if err == nil {
		c.Live.Failure = whyRefused(c.Live.Failure, config, time.Now())
	}
	if err == nil {
		c.state = state.New(c.Live.Catalog)
	}
	return err
}

// Forget drops the objects that were read from the user's cluster. Nothing may be using the connection.
func (c *Connection) Forget() {
	if c.Live != nil && c.Reachable() {
		c.Live = &apiserver.Server{Client: c.Live.Client, Catalog: c.Live.Catalog}
		c.state = state.New(c.Live.Catalog)
	}
}

// Reachable is false when the user's cluster did not answer.
func (c *Connection) Reachable() bool { return c.Live == nil || c.Live.Failure == nil }

// Namespace is the kubeconfig's default, or empty.
func (c *Connection) Namespace() string { return c.namespace }

// ContextName is what the plan's commands call the cluster. It is empty if that is not known.
func (c *Connection) ContextName() string {
	if c.KindName != "" {
		return "kind-" + c.KindName
	}
	return cmp.Or(c.state.Context, c.context())
}

// Capabilities is what the cluster offers, as well as can be known. It is nil if nothing is.
func (c *Connection) Capabilities() *kube.Catalog { return c.offered() }

func (c *Connection) findCapabilities(ctx context.Context) *kube.Catalog {
	if !c.Reachable() {
		return nil
	} else if c.state.Catalog != nil {
		return c.state.Catalog
	}
	if running, err := c.anticipate(ctx)(); err == nil {
		return running.BuiltIn.With(c.state.Objects)
	}
	return nil // reported when the objects are checked
}

// Release is nil if the record cannot be read.
func (c *Connection) Release(ctx context.Context, namespace, name string) *model.ReleaseRecord {
	if c.Live != nil && c.Reachable() {
		return seq.Once(&c.records, kube.Key{Namespace: namespace, Name: name}, func() *model.ReleaseRecord {
			return state.ReadRelease(ctx, c.Live, namespace, name)
		})
	}
	return c.state.Release(namespace, name)
}

// Find reads one object from wherever state comes from. It is nil if there is none.
func (c *Connection) Find(ctx context.Context, key kube.Key) (*unstructured.Unstructured, error) {
	if c.Live == nil {
		return c.state.Find(key), nil
	}
	if resource, served := c.Live.Catalog.Find(key.WithVersion("")); served {
		ref := resource.Ref(key.Namespace, key.Name)
		return c.Live.ReadAll(ctx, []kube.Ref{ref})[0].Object(ref)
	}
	return nil, nil
}

// Lacks reports whether the object is known to be absent.
func (c *Connection) Lacks(ctx context.Context, key kube.Key) bool {
	if c.learned.brings(key) {
		return true
	}
	found, err := c.Find(ctx, key)
	return found == nil && err == nil && c.Reachable() && len(c.Seeds) == 0 && (c.Live != nil || c.state.Knows(key))
}

// LacksKind reports whether the kind is known not to be served.
func (c *Connection) LacksKind(kind schema.GroupVersionKind) bool {
	if c.learned.bringsKind(kind.GroupKind()) {
		return true
	}
	catalog := c.state.Catalog
	if catalog == nil || !c.Reachable() || slices.Contains(catalog.Unavailable, kind.GroupVersion().String()) {
		return false
	}
	_, served := catalog.Find(kind)
	return !served
}

// Describe gives the target with what it was checked against, and the notes on that.
func (c *Connection) Describe(target api.Target) (described api.Target, notes []message.Reason) {
	target.Cluster = string(c.Mode)
	if c.KindName != "" {
		notes = append(notes, message.KindOnlyRead.With(message.Evidence{Name: c.KindName}))
	}
	if c.Mode == Live || !c.Reachable() {
		return target, notes
	}
	target.Copied = c.Mode == Mirror || c.StateFile != "" || len(c.Seeds) > 0
	target.FromBase = c.HasBase()
	switch {
	case target.Copied && c.Mode == Kind:
		notes = append(notes, message.NoAdmission.Reason())
	case c.state.Rules != nil:
		notes = append(notes, message.CopiedRules.Reason())
	case target.Copied:
		notes = append(notes, message.OnlyGivenRules.Reason())
	}
	target.ClusterVersion = cmp.Or(c.state.Catalog, &kube.Catalog{}).ServerVersion
	notes = append(notes, c.VersionNotes()...)
	if taken := c.state.Time; c.StateFile != "" && !taken.IsZero() {
		target.StateTime, target.StateAge = taken.Format(time.RFC3339), "under an hour"
		if time.Since(taken) >= time.Hour {
			target.StateAge = duration.ShortHumanDuration(time.Since(taken))
		}
	}
	return target, notes
}

// VersionNotes gives a note if the last sandbox could not behave as the cluster's version.
func (c *Connection) VersionNotes() []message.Reason {
	cluster := cmp.Or(c.state.Catalog, &kube.Catalog{})
	if c.builtIn == nil || cluster.Minor() == 0 {
		return nil
	}
	standIn := *c.builtIn
	if c.state.Rules == nil { // without the cluster's schemas, it takes its own version's fields
		standIn.Emulates = ""
	}
	if cluster.Minor() == standIn.Minor() {
		return nil
	}
	versions := []string{
		cmp.Or(cluster.Emulates, cluster.ServerVersion),
		cmp.Or(standIn.Emulates, standIn.ServerVersion),
	}
	evidence := message.Evidence{Names: versions, Might: cluster.Minor() > standIn.Minor()}
	return []message.Reason{message.VersionsApart.With(evidence)}
}
