package argocd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// syncRun is one sync. It is a model of Argo CD's, in which every object is healthy at once:
// https://github.com/argoproj/argo-cd/blob/v3.5.1/gitops-engine/pkg/sync/sync_context.go
type syncRun struct {
	deployer.Deploy
	settings spec
}

func (a application) Deploy(_ context.Context, d deployer.Deploy) {
	settings, _ := deployer.SpecOf[spec](d.Unit)
	s := syncRun{Deploy: d, settings: settings}
	written := seq.Where(d.Items, s.prepare)
	var pruned []*deployer.Item
	for index, item := range d.Leaving {
		if a.Prune(d.Departure, d.Departure.Candidates[index]).Fate == api.FateDeleted {
			pruned = append(pruned, item)
		}
	}

	for _, tasks := range stepsOf(written, pruned, settings) {
		s.runStep(tasks)
	}
	for _, item := range written {
		if hasDeletePolicy(item.Manifest, onSuccess) {
			d.Done(item, s.delete(item))
		}
	}
}

// prepare gives the item its Body, or ends it and is false.
func (s syncRun) prepare(item *deployer.Item) bool {
	u := s.Unit
	if isPassedOver(item.Manifest) {
		s.Settle(item, message.HookNotSynced.Problem())
		return false
	}
	object := s.Object(item)
	if problem := s.refusalOf(object); problem != nil && !u.Drift {
		s.Settle(item, problem)
		return false
	}

	if u.IsDeclared() && s.settings.Tracking != nil {
		for mark, value := range s.settings.Tracking.marks(object) {
			item.Mark(mark, value)
		}
	} else {
		item.KeepMarks(object.Live, Application.Marks)
	}
	if isHook(item.Manifest) {
		item.Body.SetFinalizers(seq.Unique(append(item.Body.GetFinalizers(), hookFinalizer), strings.Clone))
	} else if object.Live != nil {
		item.Body.Object = s.withLiveValues(item, object, s.settings.rulesInForce(object))
	}
	return true
}

func (s syncRun) refusalOf(object deployer.Object) *message.Problem {
	if !s.Unit.IsDeclared() {
		return nil
	} else if object.LacksNamespace() {
		return message.NoDestination.Problem()
	}
	method := cmp.Or(s.settings.Tracking, &tracking{Instance: s.Unit.Resource.GetName()})
	if rival := method.rival(object.Live); rival != "" && s.settings.has("FailOnSharedResource=true") {
		return message.SharedResource.With(message.Evidence{Name: rival})
	}
	return nil
}

// runStep prunes, then deletes the hooks of earlier syncs, and then writes.
func (s syncRun) runStep(tasks []task) {
	itemsOf := func(tasks []task) []*deployer.Item {
		return seq.Map(tasks, func(t task) *deployer.Item { return t.Item })
	}
	pruned, written := seq.Split(tasks, func(t task) bool { return t.prunes })
	s.Each(itemsOf(pruned), func(item *deployer.Item) { s.Done(item, s.delete(item)) })

	hooks := seq.Where(itemsOf(written), func(item *deployer.Item) bool { return isHook(item.Manifest) })
	for _, hook := range hooks {
		if hasDeletePolicy(hook.Manifest, beforeCreation) {
			s.Done(hook, s.delete(hook))
		}
	}
	s.Each(itemsOf(written), func(item *deployer.Item) {
		err := s.write(item)
		if err == nil && slices.Contains(hooks, item) && !hasDeletePolicy(item.Manifest, onSuccess) {
			s.releaseHook(item)
		}
		s.Done(item, err)
	})
}

// helper makes the requests for which Argo CD names no manager.
func (s syncRun) helper(item *deployer.Item) *resource.Helper {
	info := s.Info(item, item.Ref, item.Body)
	return resource.NewHelper(info.Client, info.Mapping).WithFieldManager(program)
}

func (s syncRun) delete(item *deployer.Item) error {
	_, err := s.helper(item).Delete(item.Ref.Namespace, item.Ref.Name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// releaseHook removes Argo CD's finalizer. A failure of that says nothing about the manifest.
func (s syncRun) releaseHook(hook *deployer.Item) {
	live := s.Live(hook)
	if live == nil {
		return
	}
	finalizers := seq.Where(live.GetFinalizers(), func(name string) bool { return name != hookFinalizer })
	patch := fields.JSON(fields.Nested([]string{"metadata", "finalizers"}, finalizers))
	_, _ = s.helper(hook).Patch(hook.Ref.Namespace, hook.Ref.Name, types.MergePatchType, []byte(patch), nil)
}

func (s syncRun) write(item *deployer.Item) error {
	object := s.Object(item)
	h := handlingOf(object, s.settings)
	if s.Unit.Drift { // a scan compares the object with Git. A replace would show all that others add as drift.
		h.replace, h.force = false, false
	}
	if s.settings.has("ApplyOutOfSyncOnly=true") && !s.Unit.Drift && s.isInSync(item, object) {
		return nil
	}
	if h.migrated != "" && object.Live != nil {
		if err := s.migrate(item, object.Live, h.migrated); err != nil {
			return err
		}
	}

	switch {
	case h.replace:
		return s.replace(item, object.Live != nil, h.force)
	case h.serverSide && h.force:
		s.Settle(item, message.ForceServerSide.Problem())
		return nil
	case !h.serverSide && item.Ref.Group == rbacv1.GroupName && !s.Unit.Drift:
		if err := reconcileRights(s.Deploy, item); err != nil {
			return err
		}
	}
	return kubectl.Apply(s.Deploy, item, kubectl.Options{
		Manager: s.Unit.FieldManager, ServerSide: h.serverSide, Force: h.force,
	})
}

// isInSync reports whether an apply would change only ignored fields. Argo CD works that out without the server:
// https://github.com/argoproj/argo-cd/blob/v3.5.1/gitops-engine/pkg/diff/diff.go
func (s syncRun) isInSync(item *deployer.Item, object deployer.Object) bool {
	if object.Live == nil || isHook(item.Manifest) {
		return false
	}
	compared := s.withLiveValues(item, object, s.settings.rulesFor(object.Key))
	// The comparison is server-side even where ServerSideApply=false or Replace=true writes the object another way.
	serverSide := s.Unit.ServerSide || syncOptions.Lists(item.Manifest, "ServerSideApply=true")
	options := kubectl.Options{Manager: s.Unit.FieldManager, ServerSide: serverSide}
	predicted := kubectl.Preview(s.Deploy, item, &unstructured.Unstructured{Object: compared}, options)
	return predicted != nil && kube.SameContent(predicted, object.Live)
}

func (s syncRun) migrate(item *deployer.Item, live *unstructured.Unstructured, manager string) error {
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(manager), s.Unit.FieldManager)
	if err != nil || patch == nil {
		return err
	}
	return s.Patch(item, types.JSONPatchType, patch)
}

// replace is `kubectl replace`, or for a new object `kubectl create`.
func (s syncRun) replace(item *deployer.Item, exists, force bool) error {
	helper, body := s.helper(item), deployer.ShallowCopy(item.Body)
	if exists && force && !kube.IsFoundation(item.Ref.GroupKind()) {
		if err := s.delete(item); err != nil {
			return err
		}
		exists = false
	}
	var err error
	if exists {
		_, err = helper.Replace(item.Ref.Namespace, item.Ref.Name, true, body)
	} else {
		_, err = helper.Create(item.Ref.Namespace, true, body)
	}
	return err
}
