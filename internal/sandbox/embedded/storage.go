package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"sync"

	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// registry writes objects where the API server keeps them. It is a sandbox.Storage.
type registry struct {
	keys     *directKeys
	root     string
	prefixOf func(schema.GroupResource) string
	// encryption is the transformer with which the API server reads and writes.
	encryption value.Transformer
	// dormant has the names of the CRDs that the server is not told of.
	dormant sync.Map
}

func newRegistry(keys *directKeys, config *app.Config) *registry {
	r := &registry{
		keys:       keys,
		root:       config.Options.Etcd.StorageConfig.Prefix,
		prefixOf:   config.KubeAPIs.ControlPlane.StorageFactory.ResourcePrefix,
		encryption: config.Options.Etcd.StorageConfig.Transformer,
	}
	generic := &config.ApiExtensions.GenericConfig.Config
	generic.RESTOptionsGetter = definitionOptions{generic.RESTOptionsGetter, r}
	return r
}

var asProtobuf = protobuf.NewSerializer(legacyscheme.Scheme, legacyscheme.Scheme)

// Put keeps the object's own API version, since the server converts whatever it reads.
func (r *registry) Put(ref kube.Ref, object *unstructured.Unstructured, dormant bool) (dropsFields bool, err error) {
	prefix := path.Join(ref.Group, ref.Plural)
	var encoded []byte
	typed, notBuiltIn := legacyscheme.Scheme.New(object.GroupVersionKind())
	if notBuiltIn == nil && ref.GroupKind() != kube.CRD {
		err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)
		dropsFields = runtime.IsStrictDecodingError(err)
		if err == nil || dropsFields {
			prefix = r.prefixOf(ref.GroupResource())
			encoded, err = runtime.Encode(asProtobuf, typed)
		}
	} else {
		err = checkTypes(ref, object)
		if err == nil {
			encoded, err = json.Marshal(object.Object)
		}
	}
	if err != nil {
		return false, err
	}
	if ref.GroupKind() == kube.CRD {
		r.SetDormant(ref.Name, dormant)
	}
	return dropsFields, r.write(path.Join(prefix, ref.Namespace, ref.Name), encoded)
}

// write encrypts an object as the API server does, which takes the object's etcd key as authenticated data:
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/storage/etcd3/store.go#L319
func (r *registry) write(name string, encoded []byte) error {
	key := []byte(path.Join(r.root, name))
	encrypted, err := r.encryption.TransformToStorage(context.Background(), encoded, value.DefaultContext(key))
	if err != nil {
		return err
	}
	r.keys.Put(key, encrypted, lease.NoLease)
	return nil
}

func (r *registry) SetDormant(name string, dormant bool) { r.dormant.Store(name, dormant) }

func (r *registry) Revision() int64 { return r.keys.Rev() }

// Rewind writes each key that has changed as it was, so that the server's watches see the way back too.
func (r *registry) Rewind(ctx context.Context, revision int64) error {
	first, end := []byte(r.root+"/"), []byte(r.root+"0")
	then, thenErr := r.keys.Range(ctx, first, end, mvcc.RangeOptions{Rev: revision, FastKeysOnly: true})
	now, nowErr := r.keys.Range(ctx, first, end, mvcc.RangeOptions{FastKeysOnly: true})
	if err := errors.Join(thenErr, nowErr); err != nil {
		return err
	}

	written := map[string]int64{}
	for _, stored := range now.KVs {
		written[string(stored.Key)] = stored.ModRevision
	}
	for _, stored := range then.KVs {
		isSame := written[string(stored.Key)] == stored.ModRevision
		delete(written, string(stored.Key))
		if isSame {
			continue
		}
		original, err := r.keys.Range(ctx, stored.Key, nil, mvcc.RangeOptions{Rev: revision})
		if err != nil {
			return err
		}
		r.keys.Put(stored.Key, original.KVs[0].Value, lease.NoLease)
	}
	for key := range written {
		// The server adds its own ServiceCIDR and APIServices in the background, and some only once.
		if !serversOwn.MatchString(key) {
			r.keys.DeleteRange([]byte(key), nil)
		}
	}
	return nil
}

var serversOwn = regexp.MustCompile(
	`/servicecidrs/kubernetes$|/apiservices/|/namespaces/kube-(system|public|node-lease)$`)

// checkTypes keeps out what the server could not read back. One such CRD would stop it from serving any.
func checkTypes(ref kube.Ref, object *unstructured.Unstructured) error {
	converter := runtime.DefaultUnstructuredConverter
	if ref.GroupKind() != kube.CRD {
		return converter.FromUnstructured(object.Object, &metav1.PartialObjectMetadata{})
	}
	return converter.FromUnstructured(object.Object, &apiextensionsv1.CustomResourceDefinition{})
}

// openNodePorts stores the empty record of node ports, without which the server allocates none. The server's repair
// controllers would store it, but they stay off, since they would write an IPAddress for each Service that is put:
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/registry/core/service/portallocator/controller/repair.go
func (r *registry) openNodePorts(ports string) error {
	allocation := &corev1.RangeAllocation{Range: ports}
	allocation.APIVersion, allocation.Kind = "v1", "RangeAllocation"
	encoded, err := runtime.Encode(asProtobuf, allocation)
	if err != nil {
		return err
	}
	return r.write("ranges/servicenodeports", encoded)
}
