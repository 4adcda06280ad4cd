package deploy

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// batch is one unit on its way through a deploy.
type batch struct {
	Job
	engine *Engine
	unit   *model.Unit
	tool   deployer.Deployer
	// account is the unit's, where its roles are known.
	account string
	outcome Outcome

	// checked go with the unit's objects. prerequisites are the other manifests that those rest on.
	checked, prerequisites []*entry
	byKey                  map[kube.Key][]*entry
	// definitions are the CRDs by the kind that they define.
	definitions map[schema.GroupKind]*entry
	// leaving go with the Candidates of the departure.
	leaving   []*entry
	departure *deployer.Departure

	// server is the cluster before the round, and journal what the round has done to it.
	server   *apiserver.Server
	journal  *record.Journal
	bearings *admission.Bearings

	autoscalers autoscalers
	// base has the base's objects, by the keys that they state.
	base func() map[kube.Key]model.Object
	// mayWrite are the manifests that may be behind an owner.
	mayWrite func() []*unstructured.Unstructured
	// writtenBy has those of the live objects that each manager has written to.
	writtenBy sync.Map
}

// entry is one manifest on its way to a change.
type entry struct {
	*model.Object
	ref kube.Ref
	// settled has a Status if the manifest needs no request.
	settled model.Answer
	doubt   apiserver.Doubt
	// exported is the manifest as an audit found it.
	exported  *unstructured.Unstructured
	untouched bool
	// related is set on a manifest that the unit does not deploy, and unserved when the cluster lacks its kind so far.
	related, unserved bool

	// live is the object before the round.
	live    kube.Read
	bearing admission.Bearing
	// isSpared is set on an object that leaves the unit, and that the round still needs.
	isSpared bool
	// attempt is nil unless the deployer was given it.
	attempt *attempt
}

func (e *entry) settle(problem *message.Problem) {
	e.settled.Status, e.settled.Failure = problem.Status, problem
}

// newBatch gives each manifest its address, and settles those that no server could answer for.
func newBatch(engine *Engine, job Job) *batch {
	b := address(engine.connection.Kinds(), job.Unit)
	b.Job, b.engine = job, engine
	return b
}

func address(catalog *kube.Catalog, u *model.Unit) *batch {
	b := &batch{
		unit: u, tool: known.Find(u.Deployer),
		byKey: map[kube.Key][]*entry{}, definitions: map[schema.GroupKind]*entry{},
	}
	b.base = sync.OnceValue(b.indexBase)
	b.mayWrite = sync.OnceValue(func() []*unstructured.Unstructured { return writersAmong(b) })

	var entries []*entry
	for index := range u.Objects {
		entries = append(entries, &entry{Object: &u.Objects[index], untouched: u.Untouched[index]})
	}
	for index := range u.Related {
		entries = append(entries, &entry{Object: &u.Related[index], related: true})
	}
	b.checked = entries[:len(u.Objects)]

	var crds []*unstructured.Unstructured
	for _, e := range entries {
		for _, resource := range kube.Defined(e.Manifest) {
			crds = append(crds, e.Manifest)
			b.definitions[resource.GroupKind()] = cmp.Or(b.definitions[resource.GroupKind()], e)
		}
	}
	catalog = catalog.With(crds)
	byManifest := map[*unstructured.Unstructured]*entry{}
	for _, e := range entries {
		byManifest[e.Manifest] = e
		b.place(e, catalog)
	}

	// An object that a rule keeps from being checked is still deployed.
	excluded := seq.Where(b.checked, func(e *entry) bool {
		return e.settled.ExcludedBy > 0 && e.Problem == nil && kube.IsFoundation(e.ref.GroupKind())
	})
	entryOf := func(manifest *unstructured.Unstructured) *entry { return byManifest[manifest] }
	b.prerequisites = slices.Concat(excluded, seq.Map(cluster.Prerequisites(u), entryOf))
	return b
}

func (b *batch) indexBase() map[kube.Key]model.Object {
	objects := map[kube.Key]model.Object{}
	for _, object := range cmp.Or(b.unit.Base, &model.Unit{}).Objects {
		if object.Manifest != nil {
			objects[kube.KeyIn(object.Manifest, b.unit.Namespace)] = object
		}
	}
	return objects
}

func (b *batch) place(e *entry, catalog *kube.Catalog) {
	if e.Manifest == nil {
		e.settle(cmp.Or(e.Problem, message.NoManifest.Problem()))
		return
	}
	if b.unit.Audit {
		e.exported, e.Object = e.Manifest, withoutExportFields(e.Object)
	}
	e.ref = catalog.Address(e.Manifest, b.unit.Namespace)
	b.byKey[e.ref.Key()] = append(b.byKey[e.ref.Key()], e)

	rule, number := b.unit.Rule(api.ActionExclude, e.ref.Key(), nil)
	obstacle, field, isInapplicable := b.inapplicable(*e.Object)
	switch {
	case e.related:
	case number > 0:
		e.settled.ExcludedBy = number
		e.settle(message.Excluded.With(message.Evidence{Rule: rule}))
	case e.Problem != nil:
		e.settle(e.Problem)
	case isInapplicable:
		e.settle(obstacle.Problem())
		e.settled.RefusedLine = render.TextOf(*e.Object).LineOf(field)
	}
}

// inapplicable finds what keeps a manifest from being sent at all.
func (b *batch) inapplicable(object model.Object) (obstacle message.Obstacle, field fields.Path, found bool) {
	manifest := object.Manifest
	metadata := func(name string) fields.Path { return fields.Named("metadata", name) }
	namespace := fields.At(manifest, metadata("namespace"))
	generated := manifest.GetName() == "" && manifest.GetGenerateName() != ""
	switch {
	case fields.Has(manifest.Object, fields.Named("sops", "mac")):
		return message.Encrypted, nil, true
	case generated && known.IsHook(manifest) && b.tool.Describe().Name == "":
		return message.NamelessHook, nil, true
	case manifest.GetName() == "" && !generated:
		return message.NoName, metadata("name"), true
	case namespace != nil && namespace != manifest.GetNamespace():
		return message.NamespaceNotText, metadata("namespace"), true
	}
	return message.NameNotInPath, metadata("name"), !kube.IsAddressable(manifest)
}

// screen settles the manifests that this very server cannot answer for.
func (b *batch) screen() {
	for _, e := range b.checked {
		if e.settled.Status != "" {
			continue
		}
		e.unserved = !b.server.Catalog.Serves(e.ref.Resource)
		var problem *message.Problem
		if limits := b.server.Copy.Limits; limits != nil && e.Manifest.GetName() != "" {
			problem, e.doubt = limits(e.Manifest, kube.KeyIn(e.Manifest, b.unit.Namespace), b.isDefined(e))
		}
		apiVersion := e.Manifest.GetAPIVersion()
		switch problem := cmp.Or(problem, b.server.Failure); {
		case problem != nil:
			e.settle(problem)
		case b.unit.Drift && known.IsHook(e.Manifest):
			e.settle(message.HookNeverDrifts.Problem())
		case !e.unserved:
		case slices.Contains(b.server.Catalog.Unavailable, apiVersion):
			e.settle(message.APIUnavailable.With(message.Evidence{Name: apiVersion}))
		case b.unit.Drift:
			e.settled.Status = api.StatusMissing
		}
	}
	if failure := b.server.Failure; failure != nil && !b.reports(failure) {
		b.outcome.Err = failure.Err()
	}
}

// isDefined reports whether the change has a CRD that serves the object.
func (b *batch) isDefined(e *entry) bool {
	definition := b.definitions[e.ref.GroupKind()]
	return definition != nil && definition.Problem == nil &&
		(&kube.Catalog{Resources: kube.Defined(definition.Manifest)}).Serves(e.ref.Resource)
}

// reports is true if some object has the server's failure as its problem.
func (b *batch) reports(failure *message.Problem) bool {
	return slices.ContainsFunc(b.checked, func(e *entry) bool {
		return e.settled.Failure != nil && e.settled.Failure.Cause == failure.Cause
	})
}

func isOpen(e *entry) bool { return e.settled.Status == "" }

func refsOf(entries []*entry) []kube.Ref {
	return seq.Pick(entries, func(e *entry) (kube.Ref, bool) { return e.ref, e.Manifest.GetName() != "" })
}

// open addresses the objects that are to be sent.
func (b *batch) open() []kube.Ref { return refsOf(seq.Where(b.checked, isOpen)) }

// bodies are the manifests that are deployed or taken to be, each in its namespace.
func (b *batch) bodies() []*unstructured.Unstructured {
	return seq.Pick(slices.Concat(b.checked, b.prerequisites), func(e *entry) (*unstructured.Unstructured, bool) {
		if e.Manifest == nil {
			return nil, false
		}
		return deployer.NewItem(*e.Object, e.ref).Body, true
	})
}

// needed addresses all the objects that must be read before anything is written.
func (b *batch) needed() []kube.Ref {
	return slices.Concat(b.open(), refsOf(b.prerequisites), refsOf(b.leavingInSandbox()))
}

func (b *batch) load() cluster.Load {
	return cluster.Load{Unit: b.unit, Leaving: refsOf(b.leavingInSandbox()), HasAccount: b.account != ""}
}

// read gives each entry its live object, and settles those of which the read has failed.
func (b *batch) read(ctx context.Context) {
	for _, e := range slices.Concat(seq.Where(b.checked, isOpen), b.prerequisites, b.leavingInSandbox()) {
		if b.server.Catalog.Serves(e.ref.Resource) && e.Manifest.GetName() != "" {
			e.live = b.server.ReadAll(ctx, []kube.Ref{e.ref})[0]
		}
		if e.ref.GroupKind() == kube.Secret { // an old password may live on in another object
			live, _ := e.live.Object(e.ref) // a failure is reported with the Secret
			b.unit.Guard.LearnObject(live)
		}
	}
	for _, e := range slices.Concat(seq.Where(b.checked, isOpen), b.prerequisites, b.leaving) {
		e.bearing = b.bearingOf(e, e.live)
	}
	b.autoscalers = findAutoscalers(ctx, b.server, b)
}

// hasBase is false where the base is missing or broken.
func (b *batch) hasBase() bool {
	return b.unit.Base != nil && len(model.Manifests(b.unit.Base.Objects)) == len(b.unit.Base.Objects)
}

// inBase is the object as the base has it. It has no Manifest if the base does not.
func (b *batch) inBase(e *entry) model.Object {
	if e.untouched {
		return *e.Object
	}
	return b.base()[kube.KeyIn(e.Manifest, b.unit.Namespace)]
}

// isRepeat reports whether the unit deploys more than one manifest of the object.
func (b *batch) isRepeat(e *entry) bool {
	return len(seq.Where(b.byKey[e.ref.Key()], func(twin *entry) bool { return twin.attempt != nil })) > 1
}

// find gives the unit's first manifest of an object, or nil.
func (b *batch) find(key kube.Key) *entry {
	return seq.First(b.byKey[key], func(*entry) bool { return true })
}
