package discover

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// keepNeighbours picks the Namespaces, CRDs and autoscalers that bear on the unit's objects,
// from those that the cluster's other units bring.
func keepNeighbours(ctx context.Context, u *model.Unit, cluster deployer.Cluster) []model.Object {
	taken, namespaces := map[kube.Key]bool{}, map[string]bool{}
	for _, manifest := range model.Manifests(slices.Concat(u.Objects, u.Related)) {
		key := kube.KeyIn(manifest, u.Namespace)
		taken[key] = true
		taken[kube.Key{GroupKind: key.GroupKind, Name: key.Name}] = true
		namespaces[key.Namespace] = true
	}
	used := u.Foundations(u.Objects, u.Origin.Neighbours)
	u.Redefined = map[*unstructured.Unstructured]bool{}
	return seq.Where(u.Origin.Neighbours, func(neighbour model.Object) bool {
		key := kube.KeyOf(neighbour.Manifest)
		if kube.IsFoundation(key.GroupKind) {
			key.Namespace = ""
		}
		if taken[key] || (!slices.Contains(used, neighbour.Manifest) && !namespaces[key.Namespace]) {
			return false
		}
		if comesTooLate(ctx, u, cluster, neighbour) {
			u.TooLate = append(u.TooLate, neighbour)
			return false
		}
		taken[key] = true
		if key.GroupKind == kube.CRD && !u.Drift && cluster.Reachable() {
			live, _ := cluster.Find(ctx, key) // the unit that has it reports a failure
			u.Redefined[neighbour.Manifest] = live != nil && !sameVersions(live, neighbour.Manifest)
		}
		return true
	})
}

// comesTooLate is true of a Namespace or a CRD that the unit needs and the cluster is known to lack,
// and whose own unit is not deployed until this one has succeeded.
func comesTooLate(ctx context.Context, u *model.Unit, cluster deployer.Cluster, neighbour model.Object) bool {
	key, from := kube.KeyOf(neighbour.Manifest), neighbour.From
	if !kube.IsFoundation(key.GroupKind) || !from.Follows(u.Name) || u.Command() != api.CommandCheck {
		return false
	}
	waitsForSuccess := from.After.Has(u.Name)
	if !waitsForSuccess && !from.Beneath.Has(u.Name) && !cluster.Lacks(ctx, from.Declaration) {
		return false
	}
	return slices.ContainsFunc(u.Objects, func(object model.Object) bool {
		if len(u.Foundations([]model.Object{object}, []model.Object{neighbour})) == 0 {
			return false
		}
		if !waitsForSuccess && !known.Find(u.Deployer).Stalls(u, object.Manifest, key.GroupKind) {
			return false
		}
		if key.GroupKind == kube.CRD {
			return cluster.LacksKind(object.Manifest.GroupVersionKind())
		}
		return cluster.Lacks(ctx, kube.NamespaceKey(key.Name))
	})
}

// sameVersions compares two CRDs' schemas as the server stores them, where a default and its absence are one.
func sameVersions(a, b *unstructured.Unstructured) bool {
	versions := fields.Named("spec", "versions")
	typed := func(crd *unstructured.Unstructured) (all []apiextensionsv1.CustomResourceDefinitionVersion) {
		encoded, _ := json.Marshal(fields.At(crd, versions)) // it was JSON before
		_ = json.Unmarshal(encoded, &all)                    // the server refuses one that does not fit
		return all
	}
	return reflect.DeepEqual(fields.At(a, versions), fields.At(b, versions)) ||
		equality.Semantic.DeepEqual(typed(a), typed(b))
}

// DraftOffline is a Draft with no request, for which the cluster has nothing.
func DraftOffline(ctx context.Context, spec model.Spec, defaultNamespace string) (*model.Unit, error) {
	u, err := Draft(ctx, spec, noCluster(defaultNamespace))
	if err == nil {
		u.From = &spec
	}
	return u, err
}

type noCluster string

func (noCluster) Reachable() bool                                              { return false }
func (c noCluster) Namespace() string                                          { return string(c) }
func (noCluster) Capabilities() *kube.Catalog                                  { return nil }
func (noCluster) Release(context.Context, string, string) *model.ReleaseRecord { return nil }
func (noCluster) Lacks(context.Context, kube.Key) bool                         { return false }
func (noCluster) LacksKind(schema.GroupVersionKind) bool                       { return false }

func (noCluster) Find(context.Context, kube.Key) (*unstructured.Unstructured, error) { return nil, nil }

func (noCluster) Look(context.Context, schema.GroupVersionKind, string, string, string) model.Found {
	return model.Found{}
}
