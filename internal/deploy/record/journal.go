// Package record is what a deployer's own code talks to in place of a cluster. It sends each request to a real API
// server, and records what the deploy did to each object.
//
// A sandbox really takes the writes. The user's own cluster gets them as dry runs. Its answer is the whole answer
// where no earlier write can bear on the request, and otherwise the earlier writes are first made in a sandbox.
package record

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Journal has all the writes of one run, which may be several units' deploys. It is safe for concurrent use.
type Journal struct {
	// origin is the cluster as it was before the run: the user's own if isLive, and else the sandbox.
	origin *apiserver.Server
	isLive bool
	stage  func() (*cluster.Stage, error)
	opened atomic.Pointer[cluster.Stage]

	lock    sync.Mutex
	byTopic map[kube.Key][]*entry
	// clock orders the entries, and their arrivals in the sandbox.
	clock atomic.Int64

	catchingUp sync.Mutex
	caughtUpAt int64
}

// OnCluster starts a run on the user's own cluster. It calls stage once, and only if a request needs a sandbox.
func OnCluster(live *apiserver.Server, stage func() (*cluster.Stage, error)) *Journal {
	j := &Journal{origin: live, isLive: true, byTopic: map[kube.Key][]*entry{}}
	j.stage = sync.OnceValues(func() (*cluster.Stage, error) {
		opened, err := stage()
		j.opened.Store(opened)
		return opened, err
	})
	return j
}

// InSandbox starts a run on a copy.
func InSandbox(stage *cluster.Stage) *Journal {
	j := OnCluster(stage.Server, func() (*cluster.Stage, error) { return stage, nil })
	j.isLive = false
	j.opened.Store(stage)
	return j
}

// Stage is nil unless the run has a sandbox so far.
func (j *Journal) Stage() *cluster.Stage { return j.opened.Load() }

// entry is one write or delete that was accepted.
type entry struct {
	number int64
	ref    kube.Ref
	// topics are those that it may have changed, and defines the resources of a CRD.
	topics  []kube.Key
	defines []kube.Resource
	// The object is absent where one of these has no body.
	before, after kube.Read
	changes       func() bool

	lock sync.Mutex
	// pending makes the write in the sandbox. It is nil once that is done, which was at the time stagedAt.
	pending  func(context.Context, *cluster.Stage) error
	stagedAt int64
	failure  error
}

func (j *Journal) add(e *entry, bearing admission.Bearing) {
	e.number = j.clock.Add(1)
	if e.pending == nil {
		e.stagedAt = e.number
	}
	e.topics = seq.Unique(slices.Concat(bearing.Sets, bearing.Shares), func(topic kube.Key) kube.Key { return topic })
	e.changes = sync.OnceValue(func() bool {
		before, _ := e.before.Object(e.ref)
		after, _ := e.after.Object(e.ref)
		return before == nil || after == nil || !kube.SameContent(before, after)
	})
	j.lock.Lock()
	defer j.lock.Unlock()
	for _, topic := range e.topics {
		j.byTopic[topic] = append(j.byTopic[topic], e)
	}
}

func (j *Journal) about(topics ...kube.Key) []*entry {
	j.lock.Lock()
	defer j.lock.Unlock()
	return seq.Flat(topics, func(topic kube.Key) []*entry { return j.byTopic[topic] })
}

func (j *Journal) last(topic kube.Key) *entry {
	if entries := j.about(topic); len(entries) > 0 {
		return entries[len(entries)-1]
	}
	return nil
}

// Has reports whether the run has written or deleted the object.
func (j *Journal) Has(key kube.Key) bool { return j.last(key) != nil }

// Written is the object as the run has last written it. It has no body if the run has not, or has deleted it.
func (j *Journal) Written(key kube.Key) kube.Read { return cmp.Or(j.last(key), &entry{}).after }

// Serves reports whether the cluster has the resource by now.
func (j *Journal) Serves(resource kube.Resource) bool {
	if crd := j.last(admission.Definition(resource.GroupKind())); crd != nil {
		return (&kube.Catalog{Resources: crd.defines}).Serves(resource)
	}
	return j.origin.Catalog.Serves(resource)
}

// Assume takes a manifest to have been applied by now, unless the run has written its object.
// It reaches a sandbox only once a request depends on it, and never the user's cluster.
func (j *Journal) Assume(
	ref kube.Ref, bearing admission.Bearing, manifest *unstructured.Unstructured, manager string, live kube.Read,
) {
	if j.Has(ref.Key()) {
		return
	}
	body, _ := json.Marshal(manifest.Object) // it was JSON before
	write := kube.Write{Manager: manager, Patch: types.ApplyYAMLPatchType, Force: true, Body: json.RawMessage(body)}
	j.add(&entry{
		ref: ref, defines: kube.Defined(manifest), before: live, after: kube.Read{Body: body},
		pending: func(ctx context.Context, stage *cluster.Stage) error {
			return stage.Send(ctx, ref, write, sandbox.Sender{}).Err
		},
	}, bearing)
}

// Undo takes back all that the run has done to one object.
func (j *Journal) Undo(ctx context.Context, key kube.Key) error {
	entries := j.about(key)
	if len(entries) == 0 {
		return nil
	}
	isUndone := func(e *entry) bool { return slices.Contains(entries, e) }
	j.lock.Lock()
	for _, topic := range seq.Flat(entries, func(e *entry) []kube.Key { return e.topics }) {
		j.byTopic[topic] = slices.DeleteFunc(j.byTopic[topic], isUndone)
	}
	j.lock.Unlock()

	first := entries[0]
	if !slices.ContainsFunc(entries, (*entry).isStaged) {
		return nil
	}
	return j.Stage().Restore(ctx, first.ref, first.before)
}

func (e *entry) isStaged() bool {
	e.lock.Lock()
	defer e.lock.Unlock()
	return e.pending == nil
}

// bearers are the earlier writes on which the answer to a request depends.
type bearers struct {
	// own are those of the same object, and rivals those that ask for the same port, address or quota.
	own, rivals []*entry
	// rules are changes of what the server goes by: Namespaces, CRDs, admission rules and roles.
	rules []*entry
}

func (j *Journal) bearersOf(key kube.Key, bearing admission.Bearing) bearers {
	isAnothersChange := func(e *entry) bool { return e.ref.Key() != key && e.changes() }
	found := bearers{own: j.about(key), rules: seq.Where(j.about(bearing.Needs...), isAnothersChange)}
	if j.isLive { // a sandbox has had them all
		found.rivals = seq.Where(j.about(bearing.Shares...), isAnothersChange)
	}
	return found
}

func (b bearers) all() []*entry {
	all := slices.Concat(b.own, b.rivals, b.rules)
	slices.SortFunc(all, func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(all)
}

// prepare gives the sandbox, once the bearers are in it and in force.
func (j *Journal) prepare(ctx context.Context, earlier bearers) (*cluster.Stage, error) {
	stage, err := j.stage()
	if err != nil {
		return nil, err
	}
	var latestRule int64
	for _, e := range earlier.all() {
		stagedAt, err := j.commit(ctx, stage, e)
		if err != nil {
			return nil, Blocked{By: e.ref.Key(), Err: err}
		}
		if slices.Contains(earlier.rules, e) {
			latestRule = max(latestRule, stagedAt)
		}
	}
	if latestRule == 0 {
		return stage, nil
	}

	j.catchingUp.Lock()
	defer j.catchingUp.Unlock()
	if now := j.clock.Load(); latestRule > j.caughtUpAt {
		if err := stage.CatchUp(ctx); err != nil {
			return nil, err
		}
		j.caughtUpAt = now
	}
	return stage, nil
}

func (j *Journal) commit(ctx context.Context, stage *cluster.Stage, e *entry) (stagedAt int64, err error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if e.pending != nil {
		e.failure = e.pending(ctx, stage)
		e.pending, e.stagedAt = nil, j.clock.Add(1)
	}
	return e.stagedAt, e.failure
}
