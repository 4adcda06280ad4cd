package deploy

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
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

// batch is a unit's manifests, checked or only related, with what is known about them all.
type batch struct {
	unit    *model.Unit
	tool    deployer.Deployer
	server  *apiserver.Server
	checked []*entry
	byKey   map[kube.Key][]*entry
	// definitions are the CRDs by the kind that they define.
	definitions map[schema.GroupKind]*entry
	autoscalers autoscalers
	// base has the base's objects, by the keys that they state.
	base func() map[kube.Key]model.Object
	// mayWrite are the manifests that may be behind an owner.
	mayWrite func() []*unstructured.Unstructured
	// reads are the live objects at refs, and writtenBy those of them that each manager has written to.
	refs      []kube.Ref
	reads     []kube.Read
	writtenBy sync.Map
}

// entry is one manifest on its way to a change.
type entry struct {
	*model.Object
	ref kube.Ref
	// settled has a Status if the manifest needs no request.
	settled model.Answer
	doubt   apiserver.Doubt
	// record is the manifest as an audit found it.
	record    *unstructured.Unstructured
	untouched bool
	// related is set on a manifest that is only evidence, and unserved when the server does not have its kind.
	related, unserved bool
	// isNew is set on a Namespace that the deploy creates, and redefines on a CRD whose spec it changes.
	isNew, redefines bool
}

func (e *entry) settle(problem *message.Problem) {
	e.settled.Status, e.settled.Failure = problem.Status, problem
}

// address gives each manifest its place on the server, and settles those that need no request.
func address(server *apiserver.Server, u *model.Unit) *batch {
	b := &batch{
		unit: u, tool: known.Find(u.Deployer), server: server,
		byKey: map[kube.Key][]*entry{}, definitions: map[schema.GroupKind]*entry{},
	}
	b.base = sync.OnceValue(b.indexBase)
	b.mayWrite = sync.OnceValue(func() []*unstructured.Unstructured { return writersAmong(b) })
	var entries []*entry
	for index := range u.Objects {
		entries = append(entries, &entry{Object: &u.Objects[index], untouched: u.Untouched[index]})
	}
	for index, object := range u.Related {
		redefines := u.Redefined[object.Manifest]
		entries = append(entries, &entry{Object: &u.Related[index], related: true, redefines: redefines})
	}
	b.checked = entries[:len(u.Objects)]

	defined := &kube.Catalog{}
	for _, e := range entries {
		for _, resource := range kube.Defined(e.Manifest) {
			defined.Resources = append(defined.Resources, resource)
			b.definitions[resource.GroupKind()] = cmp.Or(b.definitions[resource.GroupKind()], e)
		}
	}
	for _, e := range entries {
		b.place(e, defined)
	}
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

// place finds a manifest's resource: on the server, or else among the kinds that the unit's own CRDs define.
func (b *batch) place(e *entry, defined *kube.Catalog) {
	if e.Manifest == nil {
		e.settle(cmp.Or(e.Problem, message.NoManifest.Problem()))
		return
	}
	if b.unit.Audit {
		e.record, e.Object = e.Manifest, withoutExportFields(e.Object)
	}
	kind, namespace := e.Manifest.GroupVersionKind(), e.Manifest.GetNamespace()
	resource, served := b.server.Catalog.Find(kind)
	inChange, isDefined := defined.Find(kind)
	if !served {
		guessed := kube.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: namespace != ""}
		resource = cmp.Or(inChange, guessed)
	}
	name := cmp.Or(e.Manifest.GetName(), e.Manifest.GetGenerateName())
	e.ref = resource.Ref(cmp.Or(namespace, b.unit.Namespace), name)
	b.byKey[e.ref.Key()] = append(b.byKey[e.ref.Key()], e)
	if !e.related {
		e.unserved = !served
		b.screen(e, isDefined)
	}
}

// screen settles a manifest that is excluded, or that no request could answer for.
func (b *batch) screen(e *entry, definedInChange bool) {
	if rule, number := b.unit.Rule(api.ActionExclude, e.ref.Key(), nil); number > 0 {
		e.settled.ExcludedBy = number
		e.settle(message.Excluded.With(message.Evidence{Rule: rule}))
		return
	}
	problem, definition := e.Problem, b.definitions[e.ref.GroupKind()]
	if limits := b.server.Copy.Limits; problem == nil && limits != nil && e.Manifest.GetName() != "" {
		key := kube.KeyIn(e.Manifest, b.unit.Namespace)
		problem, e.doubt = limits(e.Manifest, key, definedInChange && definition.Problem == nil)
	}
	if obstacle, field, found := inapplicable(*e.Object); problem == nil && found {
		problem, e.settled.RefusedLine = obstacle.Problem(), render.TextOf(*e.Object).LineOf(field)
	}
	apiVersion := e.Manifest.GetAPIVersion()
	switch problem := cmp.Or(problem, b.server.Failure); {
	case problem != nil:
		e.settle(problem)
	case !e.unserved:
	case slices.Contains(b.server.Catalog.Unavailable, apiVersion):
		e.settle(message.APIUnavailable.With(message.Evidence{Name: apiVersion}))
	case b.unit.Drift:
		e.settled.Status = api.StatusMissing
	case definedInChange:
		e.settle(cmp.Or(b.tool.LacksCRD(b.unit, e.Source, definition.Source), message.NeedsCRD.Problem()))
	default:
		alike := seq.Pick(b.server.Catalog.Resources, func(resource kube.Resource) (string, bool) {
			return resource.APIVersion() + " " + resource.Kind, strings.EqualFold(resource.Kind, e.ref.Kind)
		})
		e.settle(message.UnknownKind.With(message.Evidence{Kind: apiVersion + " " + e.ref.Kind, Names: alike}))
	}
}

func inapplicable(object model.Object) (obstacle message.Obstacle, field fields.Path, found bool) {
	manifest := object.Manifest
	metadata := func(name string) fields.Path { return fields.Named("metadata", name) }
	namespace := fields.At(manifest, metadata("namespace"))
	generated := manifest.GetName() == "" && manifest.GetGenerateName() != ""
	switch {
	case fields.Has(manifest.Object, fields.Named("sops", "mac")):
		return message.Encrypted, nil, true
	case generated && known.IsHook(manifest):
		return message.NamelessHook, nil, true
	case generated:
		return message.OnlyGenerateName, metadata("generateName"), true
	case manifest.GetName() == "":
		return message.NoName, metadata("name"), true
	case namespace != nil && namespace != manifest.GetNamespace():
		return message.NamespaceNotText, metadata("namespace"), true
	case !kube.IsAddressable(manifest):
		return message.NameNotInPath, metadata("name"), true
	}
	return message.HasManagedFields, metadata("managedFields"), fields.At(manifest, metadata("managedFields")) != nil
}

// unsent is the change of an object for which no request is made.
func (b *batch) unsent(e *entry) *model.Change {
	return &model.Change{Object: *e.Object, Unit: b.unit, Ref: e.ref, Untouched: e.untouched, Answer: e.settled}
}

// reports is true if some object has the server's failure as its problem.
func (b *batch) reports(failure *message.Problem) bool {
	return slices.ContainsFunc(b.checked, func(e *entry) bool {
		return e.settled.Failure != nil && e.settled.Failure.Cause == failure.Cause
	})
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

func (b *batch) open() []kube.Ref {
	return seq.Pick(b.checked, func(e *entry) (kube.Ref, bool) { return e.ref, e.settled.Status == "" })
}

func (b *batch) has(kind schema.GroupKind, namespace, name string) bool {
	return len(b.byKey[kube.Key{GroupKind: kind, Namespace: namespace, Name: name}]) > 0
}

// blockedBy finds the Namespace or CRD of the same change that must be applied before the object can be checked.
func (b *batch) blockedBy(key kube.Key) *message.Problem {
	isNew := func(namespace *entry) bool { return namespace.isNew }
	switch definition := b.definitions[key.GroupKind]; {
	case kube.IsFoundation(key.GroupKind):
	case definition != nil && definition.redefines:
		return message.NeedsChangedCRD.Problem()
	case slices.ContainsFunc(b.byKey[kube.NamespaceKey(key.Namespace)], isNew):
		return message.NeedsNamespace.Problem()
	}
	return nil
}
