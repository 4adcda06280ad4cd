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
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// change is a unit's manifests, checked or only related, with what is known about them all.
type change struct {
	unit    *model.Unit
	tool    deployer.Deployer
	copy    apiserver.Copy
	checked []*entry
	byKey   map[kube.Key][]*entry
	// definitions are the CRDs by the kind that they define.
	definitions map[schema.GroupKind]*entry
	autoscalers autoscalers
	// base has the base's manifests, by the keys that they state.
	base func() map[kube.Key]*unstructured.Unstructured
	// mayWrite are the manifests that may be behind an owner.
	mayWrite func() []*unstructured.Unstructured
	// reads are the live objects at refs, and writtenBy those of them that each manager has written to.
	refs      []kube.Ref
	reads     []kube.Read
	writtenBy sync.Map
}

// entry is one manifest on its way to a result. An empty result.Status means that it is still open.
type entry struct {
	*model.Object
	ref       kube.Ref
	inexact   string
	notSentTo []api.AdmissionCheck
	result    api.ObjectResult
	conflicts []*conflict
	sequel    Sequel
	// record is the manifest as an audit found it.
	record *unstructured.Unstructured
	// related is set on a manifest that is only evidence, and redefines on a CRD whose spec the deploy would change.
	related, redefines bool
	// unserved is set when the server does not have its kind.
	unserved bool
}

// address gives each manifest its place on the server, and settles those that need no request.
func address(server *apiserver.Server, u *model.Unit) *change {
	c := &change{unit: u, tool: known.Find(u.Deployer), copy: server.Copy, byKey: map[kube.Key][]*entry{}, definitions: map[schema.GroupKind]*entry{}}
	c.base = sync.OnceValue(func() map[kube.Key]*unstructured.Unstructured {
		manifests := map[kube.Key]*unstructured.Unstructured{}
		for _, manifest := range model.Manifests(cmp.Or(u.Base, &model.Unit{}).Objects) {
			manifests[kube.KeyIn(manifest, u.Namespace)] = manifest
		}
		return manifests
	})
	c.mayWrite = sync.OnceValue(func() []*unstructured.Unstructured { return writersAmong(c) })
	var entries []*entry
	defined := &kube.Catalog{}
	for group, objects := range [][]model.Object{u.Objects, u.Related} {
		for index := range objects {
			e := &entry{Object: &objects[index], related: group > 0}
			e.redefines = e.related && u.Redefined[e.Manifest]
			e.result = api.ObjectResult{Target: u.Name, File: e.Source.File, Line: e.Source.Line, Untouched: !e.related && u.Untouched[index]}
			entries = append(entries, e)
			for _, resource := range kube.Defined(e.Manifest) {
				defined.Resources = append(defined.Resources, resource)
				c.definitions[resource.GroupKind()] = cmp.Or(c.definitions[resource.GroupKind()], e)
			}
		}
	}
	c.checked = entries[:len(u.Objects)]

	for _, e := range entries {
		if e.Manifest == nil {
			wording.Settle(&e.result, cmp.Or(e.Problem, message.NoManifest.Problem()))
			continue
		}
		if u.Audit {
			e.record, e.Object = e.Manifest, withoutExportFields(e.Object)
		}
		kind := e.Manifest.GroupVersionKind()
		resource, served := server.Catalog.Find(kind)
		inChange, isDefined := defined.Find(kind)
		if !served {
			resource = cmp.Or(inChange, kube.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: e.Manifest.GetNamespace() != ""})
		}
		e.ref = resource.Ref(cmp.Or(e.Manifest.GetNamespace(), u.Namespace), cmp.Or(e.Manifest.GetName(), e.Manifest.GetGenerateName()))
		c.byKey[e.ref.Key()] = append(c.byKey[e.ref.Key()], e)
		e.result.APIVersion, e.result.Kind, e.result.Namespace, e.result.Name = e.Manifest.GetAPIVersion(), kind.Kind, e.ref.Namespace, e.ref.Name
		if !e.related {
			e.unserved = !served
			c.screen(server, e, isDefined)
		}
	}
	return c
}

func (c *change) screen(server *apiserver.Server, e *entry, definedInChange bool) {
	if rule, number := c.unit.Rule(api.ActionExclude, e.ref.Key(), nil); number > 0 {
		e.result.Rule = number
		wording.Settle(&e.result, message.Excluded.With(message.Evidence{Rule: rule}))
		return
	}
	problem, definition := e.Problem, c.definitions[e.ref.GroupKind()]
	e.inexact = said(e.Inexact)
	if problem == nil && c.copy.Limits != nil && e.Manifest.GetName() != "" {
		var doubt apiserver.Doubt
		problem, doubt = c.copy.Limits(e.Manifest, kube.KeyIn(e.Manifest, c.unit.Namespace), definedInChange && definition.Problem == nil)
		e.inexact, e.notSentTo = said(cmp.Or(doubt.Reason, e.Inexact)), doubt.NotSentTo
		if len(doubt.NotSentTo) == 0 {
			e.inexact = said(cmp.Or(e.Inexact, doubt.Reason))
		}
	}
	if obstacle, field, found := inapplicable(*e.Object); problem == nil && found {
		problem, e.result.MessageLine = obstacle.Problem(), render.TextOf(*e.Object).LineOf(field)
	}
	switch problem := cmp.Or(problem, server.Failure); {
	case problem != nil:
		wording.Settle(&e.result, problem)
	case !e.unserved:
	case slices.Contains(server.Catalog.Unavailable, e.result.APIVersion):
		wording.Settle(&e.result, message.APIUnavailable.With(message.Evidence{Name: e.result.APIVersion}))
	case c.unit.Drift:
		e.result.Status, e.result.Changes = api.StatusMissing, missing(e.Source)
	case definedInChange:
		wording.Settle(&e.result, cmp.Or(c.tool.LacksCRD(c.unit, e.Source, definition.Source), message.NeedsCRD.Problem()))
	default:
		alike := seq.Pick(server.Catalog.Resources, func(resource kube.Resource) (string, bool) {
			return resource.APIVersion() + " " + resource.Kind, strings.EqualFold(resource.Kind, e.result.Kind)
		})
		wording.Settle(&e.result, message.UnknownKind.With(message.Evidence{Kind: e.result.APIVersion + " " + e.result.Kind, Names: alike}))
	}
}

func inapplicable(object model.Object) (obstacle message.Obstacle, field fields.Path, found bool) {
	manifest := object.Manifest
	metadata := func(name string) fields.Path { return fields.Named("metadata", name) }
	namespace, generated := fields.At(manifest, metadata("namespace")), manifest.GetName() == "" && manifest.GetGenerateName() != ""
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

// hasBase is false where the base is missing or broken.
func (c *change) hasBase() bool {
	return c.unit.Base != nil && len(model.Manifests(c.unit.Base.Objects)) == len(c.unit.Base.Objects)
}

// before is the object as the base has it, or nil.
func (c *change) before(o *observation) *unstructured.Unstructured {
	if o.Untouched {
		return o.Manifest
	}
	return c.base()[kube.KeyIn(o.Manifest, c.unit.Namespace)]
}

func (c *change) open() []kube.Ref {
	return seq.Pick(c.checked, func(e *entry) (kube.Ref, bool) { return e.ref, e.result.Status == "" })
}

func (c *change) has(kind schema.GroupKind, namespace, name string) bool {
	return len(c.byKey[kube.Key{GroupKind: kind, Namespace: namespace, Name: name}]) > 0
}

// blockedBy finds the Namespace or CRD of the same change that must be applied before the object can be checked.
func (c *change) blockedBy(key kube.Key) *message.Problem {
	isNew := func(namespace *entry) bool { return namespace.result.Status == api.StatusCreated }
	switch definition := c.definitions[key.GroupKind]; {
	case kube.IsFoundation(key.GroupKind):
	case definition != nil && definition.redefines:
		return message.NeedsChangedCRD.Problem()
	case slices.ContainsFunc(c.byKey[kube.NamespaceKey(key.Namespace)], isNew):
		return message.NeedsNamespace.Problem()
	}
	return nil
}

func (e *entry) conclude(o *observation, conflicts []*conflict) {
	result := &e.result
	wording.Settle(result, &o.status)
	result.MessageLine, result.InCluster, result.Warnings = o.refusedLine, o.inCluster, o.warnings
	result.Inexact, result.InexactReason = o.inexact != "", o.inexact
	if o.outcome != nil && o.Live != nil {
		e.redefines = o.Key.GroupKind == kube.CRD && !fields.Equal(o.Live.Object["spec"], o.outcome.Object["spec"])
		if result.Status == api.StatusConfigured && changesNothing(o) {
			result.Status = api.StatusUnchanged
		}
	}
	e.conflicts, result.Conflicts = conflicts, seq.Map(conflicts, func(c *conflict) api.Conflict { return c.worded(o) })
	if slices.ContainsFunc(conflicts, (*conflict).open) {
		if result.Status == api.StatusRejected {
			result.Cause, result.Message = api.CauseForceRefused, wording.Text(message.ForceRefused, message.Evidence{Detail: result.Message})
		}
		result.Status, result.InCluster = api.StatusConflict, true
	}
	isWritten := slices.Contains([]api.Status{api.StatusCreated, api.StatusConfigured, api.StatusConflict}, result.Status)
	if isWritten && result.Cause == "" && !result.Untouched && o.Unit.Command() == api.CommandCheck {
		result.NotSentTo = slices.Clone(e.notSentTo)
	}
	o.redactor.hideFields(result)
}

func said(reason *message.Reason) string { return wording.Say(*cmp.Or(reason, &message.Reason{})) }
