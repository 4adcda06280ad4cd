package discover

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file says where a deploy of the base stands in for a cluster.

// MayStandIn reports whether the run can deploy a base to an empty sandbox.
func (r *Search) MayStandIn() bool {
	isCheck := r.Purpose == deployer.Checking && r.Command() == api.CommandCheck
	return isCheck && r.HasBase && !r.LacksSandbox && len(r.Clusters.Seeds) == 0
}

// DeploysBaseTo reports whether a deploy of the base is the state at the address.
func (r *Search) DeploysBaseTo(address cluster.Address) bool {
	return r.MayStandIn() && address.HasNoState()
}

// deployment is the units of one root or target that go to one cluster.
type deployment struct {
	name, alias string
	specs       []*model.Spec
}

// standIn gives each cluster that the base must stand in for a sandbox of its own: one that no flag maps, and each
// that `--cluster embedded` stands for. It may change the units' aliases.
func (r *Search) standIn(ctx context.Context, units []Found) {
	if !r.MayStandIn() {
		return
	}
	var specs []*model.Spec
	for index := range units {
		specs = append(specs, &units[index].Spec)
	}
	for index := range r.Removed {
		specs = append(specs, &r.Removed[index])
	}
	for _, spec := range specs {
		isChecked := spec.Origin == nil || !spec.Origin.Omitted || spec.Origin.Unselected
		if isChecked && r.Clusters.AddressOf(spec.Cluster) == (cluster.Address{}) {
			r.Clusters.StandIn(spec.Cluster)
		}
	}

	specs = seq.Where(specs, func(spec *model.Spec) bool { return r.Clusters.AddressOf(spec.Cluster).HasNoState() })
	groups := seq.Group(specs, func(spec *model.Spec) [2]string { return [2]string{deployName(spec), spec.Cluster} })
	deployments := seq.Map(groups, func(alike []*model.Spec) deployment {
		return deployment{deployName(alike[0]), alike[0].Cluster, alike}
	})
	for _, ofOneAddress := range seq.Group(deployments, func(d deployment) cluster.Address {
		return r.Clusters.AddressOf(d.alias)
	}) {
		for _, together := range r.clustersOf(ctx, ofOneAddress)[1:] {
			alias := r.Clusters.SetApart(together[0].alias, together[0].name)
			for _, d := range together {
				d.moveTo(alias, specs)
			}
		}
	}
}

func deployName(spec *model.Spec) string {
	return cmp.Or(cmp.Or(spec.Origin, &model.Origin{}).Root, spec.Target)
}

// clustersOf says which deployments are meant for one cluster. Those of two aliases or of two Flux roots are not,
// and nor are two targets that have an object in common, such as the overlays of two environments.
func (r *Search) clustersOf(ctx context.Context, deployments []deployment) (clusters [][]deployment) {
	if len(deployments) == 1 {
		return [][]deployment{deployments}
	}
	var taken []sets.Set[kube.Key]
	for _, d := range deployments {
		keys, at := r.keysInBase(ctx, d), 0
		for ; at < len(clusters); at++ {
			first := clusters[at][0]
			areBothRoots := !first.hasOwnPaths() && !d.hasOwnPaths()
			if first.alias == d.alias && !areBothRoots && !taken[at].HasAny(keys...) {
				break
			}
		}
		if at == len(clusters) {
			clusters, taken = append(clusters, nil), append(taken, sets.New[kube.Key]())
		}
		clusters[at] = append(clusters[at], d)
		taken[at].Insert(keys...)
	}
	return clusters
}

func (d deployment) hasOwnPaths() bool {
	return slices.ContainsFunc(d.specs, func(spec *model.Spec) bool { return spec.HasOwnPaths() || !spec.IsDeclared() })
}

// keysInBase leaves out Namespaces and CRDs, which the targets of one cluster often share.
func (r *Search) keysInBase(ctx context.Context, d deployment) []kube.Key {
	return seq.Flat(d.specs, func(spec *model.Spec) []kube.Key {
		if spec.Removal == 0 {
			spec = cmp.Or(spec.Before, &model.Spec{})
		}
		manifests := model.Manifests(r.objectsOf(ctx, *spec))
		return seq.Pick(manifests, func(each *unstructured.Unstructured) (kube.Key, bool) {
			key := kube.KeyIn(each, spec.Namespace)
			return key, !kube.IsFoundation(key.GroupKind)
		})
	})
}

// moveTo gives the deployment another alias, also where other units have their declarations in its cluster.
func (d deployment) moveTo(alias string, all []*model.Spec) {
	for _, spec := range d.specs {
		spec.Cluster = alias
	}
	for _, spec := range all {
		if spec.Origin != nil && spec.Origin.Home == d.alias && deployName(spec) == d.name {
			spec.Origin.Home = alias
		}
	}
}
