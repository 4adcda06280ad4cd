package deployer

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Item is one object in a deploy.
type Item struct {
	model.Object
	Ref kube.Ref
	// Untouched is set when the base has the manifest exactly as it is.
	Untouched bool
	// Body is the manifest in its namespace. A driver makes it what its tool sends. It may replace any section, and
	// edit the metadata in place, but all else is shared with the Manifest.
	Body *unstructured.Unstructured
	// Dropped words the fields that the tool itself leaves out of the Body, without telling anyone.
	Dropped []string
}

// NewItem addresses a manifest.
func NewItem(object model.Object, ref kube.Ref) *Item {
	body := ShallowCopy(object.Manifest)
	body.SetNamespace(ref.Namespace)
	return &Item{Object: object, Ref: ref, Body: body}
}

// ShallowCopy gives a copy whose sections, and whose metadata, may be replaced.
func ShallowCopy(object *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(object.Object)
	if metadata, isMap := content["metadata"].(map[string]any); isMap {
		content["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}

// Mark adds a label or an annotation to the Body. A section that is no map stays, so that the server sees the fault.
func (i *Item) Mark(mark kube.MetadataKey, value string) {
	metadata := fields.Or(i.Body.Object, map[string]any{}, "metadata")
	section, isMap := metadata[mark.Section].(map[string]any)
	if !isMap && metadata[mark.Section] != nil {
		return
	}
	marked := map[string]any{}
	maps.Copy(marked, section)
	marked[mark.Key] = value
	metadata[mark.Section] = marked
}

// DecodeMetadata gives the error with which kubectl and Helm refuse to read the Body. Their libraries are handed the
// object, and would drop labels or annotations of the wrong type in silence.
// https://github.com/kubernetes/cli-runtime/blob/v0.37.2/pkg/resource/metadata_decoder.go
func (i *Item) DecodeMetadata() error {
	metadata, err := json.Marshal(i.Body.Object["metadata"])
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(metadata, &metav1.ObjectMeta{})
}

// KeepMarks copies from the live object the marks whose values cannot be worked out, since their unit is not known.
func (i *Item) KeepMarks(live *unstructured.Unstructured, marks []kube.MetadataKey) {
	for _, mark := range marks {
		if value := mark.On(live); value != "" && mark.On(i.Body) == "" {
			i.Mark(mark, value)
		}
	}
}

// Deploy is what a driver is given. It must end each of the Items with Done or with Settle.
// One that it does not end is reported as unchecked.
type Deploy struct {
	Unit  *model.Unit
	Items []*Item
	// Leaving are the objects that the tool has recorded as the unit's, and that the unit no longer has.
	// Their Manifest is the live object's outline. They go with the Candidates of the Departure.
	Leaving   []*Item
	Departure *Departure
	Session
}

// Session is the cluster as a driver sees it, and takes the outcome of each object. It is safe for concurrent use.
type Session interface {
	// Transport takes the requests for one item, and gives the server's true answers.
	Transport(item *Item) http.RoundTripper
	// Concealing takes the requests for any item, and is for a library that stops at its first error.
	// It records a refusal as the item's outcome, and tells the library only if reveals says so.
	Concealing(reveals func(item *Item, refusal error) bool) http.RoundTripper
	// Concurrency is how many objects may be in flight.
	Concurrency() int
	// Each works on the items in their order, and side by side as far as that gives the same result.
	Each(items []*Item, work func(*Item))

	// Live is the object as the run has left it so far. It is nil if it is absent, or may not be read.
	Live(item *Item) *unstructured.Unstructured
	// Own makes an item of an object that the tool writes for itself. Only a sandbox gets it.
	Own(manifest *unstructured.Unstructured) *Item
	// Serves reports whether the cluster has the item's kind by now.
	Serves(item *Item) bool
	// LacksKind and LacksNamespace are true only where the absence is certain.
	LacksKind(kind schema.GroupVersionKind) bool
	LacksNamespace(name string) bool

	// Done ends an item with the library's error, or nil. The first error counts.
	Done(item *Item, err error)
	// Settle ends an item that the tool passes over, or refuses for a reason that has words of its own.
	Settle(item *Item, problem *message.Problem)
	// Unserved ends an item whose kind the tool has looked up in vain.
	Unserved(item *Item)
	// Refuse records a failure of the whole unit, and Abort one for which there is only the library's error.
	Refuse(problem *message.Problem)
	Abort(err error)
}

// Object gives the item as the rest of the interface takes it.
func (d Deploy) Object(item *Item) Object {
	live := d.Live(item)
	return Object{
		Object: item.Object, Unit: d.Unit, Key: item.Ref.Key(),
		Live: live, Owners: managedfields.EntriesOf(live), Untouched: item.Untouched,
	}
}

// Config is for a client that sends its requests through the transport, as the program with that name.
func Config(transport http.RoundTripper, program string) *rest.Config {
	return &rest.Config{
		Host: "http://recorder.invalid", Transport: transport, UserAgent: program,
		QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
}

// Info is an object as the libraries of kubectl and Helm take it, with a client that writes as the unit's manager.
func (d Deploy) Info(item *Item, ref kube.Ref, content *unstructured.Unstructured) *resource.Info {
	kind := ref.GroupKind().WithVersion(ref.Version)
	config := Config(d.Transport(item), d.Unit.FieldManager)
	config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	config.GroupVersion, config.APIPath = new(kind.GroupVersion()), dynamic.LegacyAPIPathResolverFunc(kind)
	client, _ := rest.RESTClientFor(config) // the configuration is our own, and names no file
	return &resource.Info{
		Client: client, Mapping: MappingOf(ref.Resource),
		Namespace: ref.Namespace, Name: content.GetName(), Object: content,
	}
}

// MappingOf spells a resource as the Kubernetes libraries do.
func MappingOf(of kube.Resource) *meta.RESTMapping {
	mapping := &meta.RESTMapping{
		Resource:         of.GroupResource().WithVersion(of.Version),
		GroupVersionKind: of.GroupKind().WithVersion(of.Version),
		Scope:            meta.RESTScopeRoot,
	}
	if of.Namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping
}

// Apply sends the item's Body as a plain server-side apply.
func (d Deploy) Apply(item *Item) error {
	body, err := json.Marshal(item.Body.Object)
	if err != nil {
		return err
	}
	return d.Patch(item, types.ApplyPatchType, body)
}

// Patch sends a patch of the item, as the unit's manager.
func (d Deploy) Patch(item *Item, patchType types.PatchType, patch []byte) error {
	info := d.Info(item, item.Ref, item.Body)
	helper := resource.NewHelper(info.Client, info.Mapping).WithFieldManager(d.Unit.FieldManager)
	_, err := helper.Patch(info.Namespace, info.Name, patchType, patch, nil)
	return err
}

// FoundationsFirst puts the Namespaces, and then the CRDs, before the other items.
// It leaves in its place one that stays says so of.
func FoundationsFirst(items []*Item, stays func(*Item) bool) []*Item {
	first, rest := seq.Split(items, func(item *Item) bool {
		return kube.IsFoundation(item.Ref.GroupKind()) && (stays == nil || !stays(item))
	})
	namespaces, definitions := seq.Split(first, func(item *Item) bool { return item.Ref.GroupKind() == kube.Namespace })
	return slices.Concat(namespaces, definitions, rest)
}

// Deploy applies each object server-side. Nothing is known of the tool's order, so foundations go first.
func (Plain) Deploy(_ context.Context, d Deploy) {
	d.Each(FoundationsFirst(d.Items, nil), func(item *Item) { d.Done(item, d.Apply(item)) })
}
