package argocd

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// complete makes a unit of the rendered objects, as Argo CD's controller prepares them for a sync.
func (r *renderer) complete(rendered *deployer.Rendered, objects []model.Object) {
	namespace := r.app.Destination.Namespace
	objects, repeated := lastOfEach(objects, namespace)
	objects = seq.Map(objects, func(object model.Object) model.Object {
		r.repository.Guard.LearnObject(object.Manifest)
		if object.Source.File == "" {
			object.Source = api.Source{
				File: r.place().File, Line: r.place().Line,
				Renderer: object.Source.Renderer, Root: object.Source.Root,
				Fetched: true,
			}
		}
		if object.Problem == nil && r.settings.excludes(kube.KeyOf(object.Manifest).GroupKind, r.server) {
			object.Problem = message.KindExcluded.Problem()
		}
		return withHookName(object)
	})
	rendered.Preview = seq.Pick(objects, func(object model.Object) (model.Object, bool) {
		isSkipped := object.Manifest != nil && (object.Problem != nil || isPassedOver(object.Manifest))
		return deployer.Previewed(object, namespace), !isSkipped
	})
	if created := r.namespace(objects); created.Manifest != nil {
		rendered.Preview = append(rendered.Preview, created)
		if r.app.SyncPolicy.ManagedNamespaceMetadata != nil {
			objects = append([]model.Object{created}, objects...)
		}
	}

	spec := &rendered.Spec
	spec.Deployer = Application.Name
	spec.Namespace = namespace
	spec.EnforceNamespace = namespace != ""
	spec.Objects = objects
	spec.Resource = r.resource()
	if r.createsNamespace() {
		spec.CreateNamespace = new(true)
	} else if r.app.has("CreateNamespace=true") && namespace != "" {
		spec.Note(message.NamespaceNotCreated, message.Evidence{Name: r.project.name, Namespace: namespace})
	}
	spec.IsPart = r.isPart
	spec.Account = r.account
	spec.Notes = append(spec.Notes, r.settings.note)
	if len(repeated) > 0 {
		spec.Note(message.RenderedTwice, message.Evidence{Names: repeated})
	}
	if r.isPaused() && r.isDeployed() {
		spec.Note(message.PausedLive, message.Evidence{})
	}
	// A sync applies every object, and it takes only one that differs to start it.
	rendered.Trigger = []any{model.Manifests(objects), r.app.isAutomated()}
	if r.app.heals() {
		rendered.DriftCorrection = &deployer.DriftCorrection{
			Covers: func(*unstructured.Unstructured) bool { return true },
			Lapsed: r.isPaused(),
		}
		for _, rule := range slices.Concat(r.app.IgnoreDifferences, r.settings.IgnoreRules) {
			rendered.DriftCorrection.Exceptions = append(rendered.DriftCorrection.Exceptions, fmt.Sprint(rule))
		}
	}
}

// withHookName names a hook that has only a generateName.
// The name is as long as the one that a sync gives, which has the commit, the phase and the time.
func withHookName(object model.Object) model.Object {
	hook := object.Manifest
	if hook != nil && hook.GetName() == "" && hook.GetGenerateName() != "" && isHook(hook) {
		first := append(phasesOf(hook), preSync)[0]
		object.Manifest, object.Rerendered = hook.DeepCopy(), nil
		object.Manifest.SetName(hook.GetGenerateName() + "fffffff-" + first.String() + "-0000000000")
	}
	return object
}

// lastOfEach keeps the last of the objects that have one identity, and names those.
func lastOfEach(objects []model.Object, namespace string) (kept []model.Object, repeated []string) {
	seen := map[kube.Key]bool{}
	for _, object := range slices.Backward(objects) {
		if object.Manifest == nil || object.Manifest.GetName() == "" {
			kept = append(kept, object)
		} else if key := kube.KeyIn(object.Manifest, namespace); seen[key] {
			repeated = append(repeated, kube.KeyOf(object.Manifest).String())
		} else {
			kept = append(kept, object)
			seen[key] = true
		}
	}
	slices.Reverse(kept)
	return kept, seq.Set(repeated)
}

// namespace is the one that CreateNamespace makes. It has no Manifest if the option is off, or Git has its own.
func (r *renderer) namespace(objects []model.Object) model.Object {
	name := r.app.Destination.Namespace
	isStated := func(manifest *unstructured.Unstructured) bool {
		return kube.KeyOf(manifest).GroupKind == kube.Namespace && manifest.GetName() == name
	}
	if !r.createsNamespace() || name == "" || slices.ContainsFunc(model.Manifests(objects), isStated) {
		return model.Object{}
	}
	manifest := &unstructured.Unstructured{Object: kube.NewNamespace(name)}
	if managed := r.app.SyncPolicy.ManagedNamespaceMetadata; managed != nil {
		manifest.SetLabels(managed.Labels)
		serverSide := map[string]string{syncOptionsKey: "ServerSideApply=true"}
		manifest.SetAnnotations(labels.Merge(managed.Annotations, serverSide))
	}
	source := api.Source{File: r.place().File, Line: r.place().Line, Root: createdBySync}
	return model.Object{Manifest: manifest, Source: source}
}

// createdBySync is the Root of the Namespace that a sync makes, which it does not track.
const createdBySync = "CreateNamespace"

// resource is the Application as a sync sees it: with the rules and the tracking of argocd-cm, and without its sources.
func (r *renderer) resource() *unstructured.Unstructured {
	synced := spec{
		Destination:       r.app.Destination,
		SyncPolicy:        r.app.SyncPolicy,
		IgnoreDifferences: slices.Concat(r.app.IgnoreDifferences, r.settings.IgnoreRules),
		Forbidden:         r.forbidden,
	}
	if r.current != nil && r.current.isAutomated() && r.merged {
		synced.Earlier = &spec{
			SyncPolicy:        r.current.SyncPolicy,
			IgnoreDifferences: slices.Concat(r.current.IgnoreDifferences, r.settings.IgnoreRules),
		}
	}
	if r.settings.Known {
		synced.Tracking = new(r.settings.Tracking)
		synced.Tracking.Instance = r.instance()
	}
	encoded, _ := json.Marshal(synced) // it was JSON before
	content, _ := decode[map[string]any](json.RawMessage(encoded), "spec")
	resource := &unstructured.Unstructured{Object: map[string]any{"spec": content}}
	resource.SetGroupVersionKind(r.declared.Manifest.GroupVersionKind())
	resource.SetNamespace(r.key.Namespace)
	resource.SetName(r.key.Name)
	if manager := migrates.On(r.declared.Manifest); manager != "" {
		resource.SetAnnotations(map[string]string{migratesKey: manager})
	}
	return resource
}
