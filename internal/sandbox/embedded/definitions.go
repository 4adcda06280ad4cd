package embedded

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// definitionOptions puts definitions in front of the storage of CRDs.
type definitionOptions struct {
	generic.RESTOptionsGetter
	registry *registry
}

func (o definitionOptions) GetRESTOptions(
	resource schema.GroupResource, example runtime.Object,
) (generic.RESTOptions, error) {
	options, err := o.RESTOptionsGetter.GetRESTOptions(resource, example)
	open := options.Decorator
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string,
		keyOf func(runtime.Object) (string, error), newObject, newList func() runtime.Object,
		attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		opened, destroy, err := open(config, prefix, keyOf, newObject, newList, attributes, triggers, indexers)
		return definitions{opened, o.registry}, destroy, err
	}
	return options, err
}

// definitions filters the watch from which the server learns which CRDs to serve.
// Reads and dry runs of a CRD still see it as it is stored.
type definitions struct {
	storage.Interface
	registry *registry
}

// Watch leaves out the dormant CRDs. The server would keep each in memory, at several times its size.
func (d definitions) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	events, err := d.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		crd, isCRD := event.Object.(*apiextensions.CustomResourceDefinition)
		if !isCRD {
			return event, true
		}
		storeWhole(crd)
		dormant, _ := d.registry.dormant.Load(crd.Name)
		return event, dormant != true
	}), nil
}

// storeWhole gives a CRD a storage version that takes any field, if its versions have schemas of their own and convert
// by webhook. The renamer cannot move a field, so the real storage version would drop those that it spells otherwise.
func storeWhole(crd *apiextensions.CustomResourceDefinition) {
	spec := &crd.Spec
	if spec.Conversion == nil || spec.Conversion.Strategy != apiextensions.WebhookConverter || spec.Validation != nil {
		return
	}
	for index := range spec.Versions {
		spec.Versions[index].Storage = false
	}
	anything := &apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	spec.Versions = append(spec.Versions, apiextensions.CustomResourceDefinitionVersion{
		Name: "sandbox", Storage: true, Schema: &apiextensions.CustomResourceValidation{OpenAPIV3Schema: anything},
	})
}
