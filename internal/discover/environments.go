package discover

import (
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A chart of Applications has an assumed root for each environment. That root suits a sandbox, but not a real cluster,
// where the chart is deployed under a name that we do not know. This file says which environment each cluster has.

func isForEnvironment(each deployer.Standalone) bool { return each.Origin == deployer.ForEnvironment }

// clustersOfEnvironments gives the alias of the real cluster of each environment that has one, by its values file.
func (r *Search) clustersOfEnvironments(
	ctx context.Context, home string, standalone []deployer.Standalone,
) map[string]string {
	clusters := map[string]string{}
	hasNoCluster := r.hasNoCluster(home)
	chartOf := func(each deployer.Standalone) string { return each.Files[0].Path }
	for _, ofOneChart := range seq.Group(seq.Where(standalone, isForEnvironment), chartOf) {
		if !hasNoCluster {
			clusters[r.likestTo(ctx, home, ofOneChart)] = home
		}
		for _, each := range ofOneChart {
			switch address, isMapped := r.Clusters.Mapped[each.Cluster]; {
			case isMapped && !address.HasNoState():
				clusters[each.Name] = each.Cluster
			case !isMapped && hasNoCluster && !r.HasBase: // all is checked, each environment in a sandbox of its own
				r.Clusters.Mapped[each.Cluster] = cluster.Address{Mode: cluster.Embedded, StandsFor: each.Cluster}
			}
		}
	}
	return clusters
}

// likestTo names the environment of which the cluster has the most Applications. It is empty if two are level.
func (r *Search) likestTo(ctx context.Context, alias string, environments []deployer.Standalone) (name string) {
	most := 0
	for _, each := range environments {
		isLive := func(declared *unstructured.Unstructured) bool {
			key := kube.KeyOf(declared)
			live := aliases{r}.Look(ctx, alias, key.WithVersion(""), key.Namespace, "", "").Objects
			return slices.ContainsFunc(live, func(other *unstructured.Unstructured) bool {
				return kube.KeyOf(other) == key && known.DeclarationFinder.Resembles(declared, other)
			})
		}
		switch count := len(seq.Where(model.Manifests(each.Declares), isLive)); {
		case count > most:
			name, most = each.Name, count
		case count == most:
			name = ""
		}
	}
	return name
}

// onClusters puts, for an environment that has a real cluster, its Applications in the place of its assumed root.
func onClusters(standalone []deployer.Standalone, clusters map[string]string) []deployer.Standalone {
	return seq.Flat(standalone, func(each deployer.Standalone) []deployer.Standalone {
		alias, isReal := clusters[each.Name]
		if !isReal || !isForEnvironment(each) {
			return []deployer.Standalone{each}
		}
		return seq.Map(each.Declares, func(declared model.Object) deployer.Standalone {
			return deployer.Standalone{
				Object: declared, Name: each.Name, Files: each.Files, Cluster: alias, Origin: deployer.FromValues,
			}
		})
	})
}

// stranded gives the base's assumed roots whose values file the change takes away from a chart that stays.
// Whatever deploys such an environment still names that file, and so fails.
func stranded(head *render.Repository, base []deployer.Standalone) []deployer.Standalone {
	return seq.Where(base, func(each deployer.Standalone) bool {
		_, hasValues := head.File(each.Name)
		_, hasChart := head.File(path.Join(each.Chart, "Chart.yaml"))
		return isForEnvironment(each) && hasChart && !hasValues
	})
}
