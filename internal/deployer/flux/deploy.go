package flux

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/event"
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	inventoried "github.com/fluxcd/cli-utils/pkg/object"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/ssa"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// quiet is for controller-runtime, which takes logr.Discard for no logger at all, and then complains on standard error.
var quiet = logr.FromSlogHandler(slog.DiscardHandler)

// Deploy applies and prunes with the library of kustomize-controller, set up as the controller does:
// https://github.com/fluxcd/kustomize-controller/blob/v1.9.6/internal/controller/kustomization_controller.go
func (k kustomization) Deploy(ctx context.Context, d deployer.Deploy) {
	ctx = logr.NewContext(ctx, quiet)
	settings, _ := deployer.SpecOf[spec](d.Unit)
	options := k.applyOptions(d.Unit, settings)
	manager, err := k.newManager(d, options)
	if err != nil {
		d.Abort(err)
		return
	}

	unreadable := map[*deployer.Item]error{}
	sent := seq.Where(d.Items, func(item *deployer.Item) bool {
		if problem := k.misuseOf(d.Unit, item); problem != nil {
			d.Settle(item, problem)
			return false
		}
		// A manifest that does not fit its type is still sent, since the server says better what is wrong with it.
		unreadable[item] = k.prepare(d, manager, item, settings)
		return true
	})
	changes, err := manager.ApplyAllStaged(ctx, seq.Map(sent, bodyOf), options)
	if err != nil {
		changes = applyEach(ctx, d, manager, sent, options, err)
	}

	actions := map[kube.Key]ssa.Action{}
	for _, change := range changes.Entries {
		id := change.ObjMetadata
		actions[kube.Key{GroupKind: id.GroupKind, Namespace: id.Namespace, Name: id.Name}] = change.Action
	}
	for _, item := range sent {
		if actions[item.Ref.Key()] == ssa.SkippedAction {
			d.Settle(item, k.whySkipped(item.Manifest, d.Live(item)))
		} else {
			d.Done(item, unreadable[item])
		}
	}
	k.prune(ctx, d, manager)
}

func bodyOf(item *deployer.Item) *unstructured.Unstructured { return item.Body }

// applyEach goes on after an error of the library's own, which stops it and names no object.
func applyEach(
	ctx context.Context, d deployer.Deploy, manager *ssa.ResourceManager,
	items []*deployer.Item, options ssa.ApplyOptions, failure error,
) *ssa.ChangeSet {
	all, isExplained := ssa.NewChangeSet(), false
	for _, item := range deployer.FoundationsFirst(items, nil) {
		changes, err := manager.ApplyAllStaged(ctx, []*unstructured.Unstructured{item.Body}, options)
		if err != nil {
			d.Done(item, err)
			isExplained = true
		} else {
			all.Append(changes.Entries)
		}
	}
	if !isExplained {
		d.Abort(failure)
	}
	return all
}

func (k kustomization) misuseOf(u *model.Unit, item *deployer.Item) *message.Problem {
	object := deployer.Object{Object: item.Object, Unit: u, Key: item.Ref.Key()}
	switch {
	case item.Manifest.GetName() == "":
		return message.OnlyGenerateName.Problem()
	case object.LacksNamespace():
		return message.NoDefaultNamespace.With(message.Evidence{Deployer: k.Title, Kind: k.Resource.Kind})
	}
	return nil
}

// prepare makes the item's Body what the controller hands to the library.
func (k kustomization) prepare(
	d deployer.Deploy, manager *ssa.ResourceManager, item *deployer.Item, settings spec,
) error {
	bodies := []*unstructured.Unstructured{item.Body}
	resource := cmp.Or(d.Unit.Resource, &unstructured.Unstructured{})
	namespace := resource.GetNamespace()
	if namespace == "" {
		namespace = k.Marks[1].On(d.Live(item))
	}
	switch {
	case d.Unit.Resource == nil:
		item.KeepMarks(d.Live(item), k.Marks)
	case namespace == "" && d.Unit.Drift: // a guess would show as drift
		item.Mark(k.Marks[0], resource.GetName())
	default:
		manager.SetOwnerLabels(bodies, resource.GetName(), cmp.Or(namespace, system))
	}
	item.Dropped = unknownFields(item.Body)
	if err := normalize.UnstructuredList(bodies); err != nil {
		return err
	}
	ssautils.SetCommonMetadata(bodies, settings.CommonMetadata.Labels, settings.CommonMetadata.Annotations)
	return nil
}

// unknownFields words the fields that a built-in kind loses when Flux passes it through its Go type.
func unknownFields(body *unstructured.Unstructured) []string {
	typed, err := scheme.Scheme.New(body.GroupVersionKind())
	if err != nil || strings.HasSuffix(body.GetKind(), "Role") {
		return nil
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(body.Object, typed, true)
	if unknown, isStrict := runtime.AsStrictDecodingError(err); isStrict {
		return seq.Map(unknown.Errors(), error.Error)
	}
	return nil
}

func (k kustomization) applyOptions(u *model.Unit, settings spec) ssa.ApplyOptions {
	options := ssa.DefaultApplyOptions()
	options.ExclusionSelector = map[string]string{
		k.prefix + "reconcile": kustomizev1.DisabledValue,
		k.prefix + "ssa":       kustomizev1.IgnoreValue,
	}
	options.IfNotPresentSelector = map[string]string{k.prefix + "ssa": kustomizev1.IfNotPresentValue}
	if !u.Drift { // a scan compares an object with Git, which a new one always equals
		options.Force = settings.Force || (k.Resource == setKind && k.option(u.Resource, "force") == "enabled")
		options.ForceSelector = map[string]string{k.prefix + "force": kustomizev1.EnabledValue}
	}
	options.DriftIgnoreRules = seq.Map(settings.Ignore, func(rule ignoreRule) jsondiff.IgnoreRule {
		target := rule.Target
		return jsondiff.IgnoreRule{Paths: rule.Paths, Selector: &jsondiff.Selector{
			Group: target.Group, Version: target.Version, Kind: target.Kind,
			Name: target.Name, Namespace: target.Namespace,
			AnnotationSelector: target.AnnotationSelector, LabelSelector: target.LabelSelector,
		}}
	})
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{kube.LastApplied, k.prefix + "checksum", "fluxcd.io/sync-checksum"},
		Labels:      []string{"fluxcd.io/sync-gc-mark"},
		Exclusions:  map[string]string{k.prefix + "ssa": kustomizev1.MergeValue},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: u.FieldManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	return options
}

// newManager is told of a refusal only where it would answer it by creating the object again.
// It would otherwise stop at the first.
func (k kustomization) newManager(d deployer.Deploy, options ssa.ApplyOptions) (*ssa.ResourceManager, error) {
	recreates := func(item *deployer.Item, refusal error) bool {
		live := d.Live(item)
		if live == nil || !ssaerrors.IsImmutableError(refusal) {
			return false
		}
		isMarked := ssautils.AnyInMetadata(item.Body, options.ForceSelector) ||
			ssautils.AnyInMetadata(live, options.ForceSelector)
		return options.Force || isMarked
	}
	mapper := mapperOf(slices.Concat(d.Items, d.Leaving))
	config := deployer.Config(d.Concealing(recreates), d.Unit.FieldManager)
	cluster, err := client.New(config, client.Options{Mapper: mapper, Log: quiet})
	if err != nil {
		return nil, err
	}
	poller := polling.NewStatusPoller(cluster, mapper, polling.Options{
		CustomStatusReaders:  []engine.StatusReader{alwaysReady{}},
		ClusterReaderFactory: engine.ClusterReaderFactoryFunc(clusterreader.NewDirectClusterReader),
	})
	owner := ssa.Owner{Field: d.Unit.FieldManager, Group: k.labelGroup}
	manager := ssa.NewResourceManager(cluster, poller, owner)
	manager.SetConcurrency(d.Concurrency())
	return manager, nil
}

// mapperOf knows every item's kind, so that the recorder is the one to say which the cluster lacks.
func mapperOf(items []*deployer.Item) meta.RESTMapper {
	resources := seq.Map(items, func(item *deployer.Item) kube.Resource { return item.Ref.Resource })
	resources = seq.Unique(resources, func(each kube.Resource) kube.Resource { return each })
	mappings := seq.Map(resources, deployer.MappingOf)
	mapper := meta.NewDefaultRESTMapper(seq.Map(mappings, func(mapping *meta.RESTMapping) schema.GroupVersion {
		return mapping.GroupVersionKind.GroupVersion()
	}))
	for _, mapping := range mappings {
		mapper.AddSpecific(mapping.GroupVersionKind, mapping.Resource, mapping.Resource, mapping.Scope)
	}
	return mapper
}

// alwaysReady spares the waits between stages. The recorder waits for a CRD when an object needs it.
type alwaysReady struct{}

func (alwaysReady) Supports(schema.GroupKind) bool { return true }

func (alwaysReady) ReadStatus(
	_ context.Context, _ engine.ClusterReader, id inventoried.ObjMetadata,
) (*event.ResourceStatus, error) {
	return &event.ResourceStatus{Identifier: id, Status: status.CurrentStatus}, nil
}

func (r alwaysReady) ReadStatusForObject(
	ctx context.Context, reader engine.ClusterReader, object *unstructured.Unstructured,
) (*event.ResourceStatus, error) {
	return r.ReadStatus(ctx, reader, inventoried.UnstructuredToObjMetadata(object))
}

// whySkipped words the library's decision to pass over an object.
func (k kustomization) whySkipped(manifest, live *unstructured.Unstructured) *message.Problem {
	says := func(name, value string) bool {
		return k.option(manifest, name) == value || k.option(live, name) == value
	}
	switch {
	case says("reconcile", "disabled"):
		return message.FluxIgnores.With(message.Evidence{Annotation: k.prefix + "reconcile", Other: "disabled"})
	case says("ssa", "ignore"):
		return message.FluxIgnores.With(message.Evidence{Annotation: k.prefix + "ssa", Other: "Ignore"})
	}
	return message.FluxOnlyCreates.With(message.Evidence{Annotation: k.prefix + "ssa"})
}

// prune deletes what has left the inventory, if spec.prune is on by the time that the commit arrives.
func (k kustomization) prune(ctx context.Context, d deployer.Deploy, manager *ssa.ResourceManager) {
	if len(d.Leaving) == 0 || pruneBySwitch(d.Departure, d.Departure.Candidates[0]).Fate != api.FateDeleted {
		return
	}
	options := ssa.DeleteOptions{
		PropagationPolicy: metav1.DeletePropagationBackground,
		Inclusions:        manager.GetOwnerLabels(d.Departure.ID.Name, d.Departure.ID.Namespace),
		Exclusions:        map[string]string{},
	}
	for _, marker := range markers {
		options.Exclusions[k.prefix+marker[0]] = marker[1]
	}
	if _, err := manager.DeleteAll(ctx, seq.Map(d.Leaving, bodyOf), options); err != nil {
		d.Abort(err)
		return
	}
	for _, item := range d.Leaving {
		d.Done(item, nil)
	}
}
