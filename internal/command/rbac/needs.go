package rbac

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/command/reads"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Rights works out what a check of the roots touches, and names the kinds whose resource name had to be guessed,
// and the units that it could not render in full.
func Rights(ctx context.Context, r *discover.Search) (needs Request, guessed, unrendered []string, err error) {
	defer r.Clusters.Close()
	found, err := reads.TakeInventory(ctx, r, true)
	if err != nil {
		return needs, nil, nil, err
	}
	connection, manifests := found.Connection, seq.Flat(found.Drafts, reads.ManifestsOf)
	needs.Catalog = connection.Capabilities().With(manifests)
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		if _, known := needs.Catalog.Find(kind.GroupKind().WithVersion("")); !known {
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			needs.Catalog.Resources, guessed = append(needs.Catalog.Resources, kube.Resource{
				Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Plural: plural.Resource, Namespaced: manifest.GetNamespace() != "",
			}), append(guessed, kind.Kind)
		}
	}
	needs.Aggregated = aggregatedGroups(ctx, connection)
	needs.Checked, needs.Read = found.Addresses(needs.Catalog)
	copied := state.New(connection.Capabilities())
	if connection.Live != nil {
		copied.CopyWithRules(ctx, connection.Live, needs.Checked, needs.Checked, state.Objects, state.Asked{}) // in bulk
		needs.Params = seq.Map(copied.Params(needs.Checked), func(param admission.Param) kube.Ref { return param.Ref })
	}
	secrets := seq.Where(slices.Concat(needs.Checked, needs.Read), func(ref kube.Ref) bool {
		return ref.GroupKind() == kube.Secret && ref.Name != ""
	})
	needs.DecryptionKeys = found.DecryptionKeys(ctx, secrets)
	needs.NodePorts = len(seq.Flat(manifests, kube.NodePortsOf)) > 0
	needs.Outlined = seq.Pick(found.Survey(ctx, copied), func(answer outline.Answer) (kube.Ref, bool) {
		resource, served := needs.Catalog.Find(answer.Of.WithVersion(""))
		return resource.Ref(answer.Of.Namespace, answer.Of.Name), served
	})
	for _, ref := range slices.Concat(needs.Checked, needs.Read, needs.Outlined, needs.Params) {
		if connection.Live != nil && ref.Namespace != "" && !slices.Contains(needs.Absent, ref.Namespace) {
			if namespace, err := connection.Find(ctx, kube.NamespaceKey(ref.Namespace)); namespace == nil && err == nil {
				needs.Absent = append(needs.Absent, ref.Namespace)
			}
		}
	}
	return needs, guessed, found.Unrendered, nil
}

// RightsToSweep works out what a command with no manifests touches. Without a cluster, it knows only the built-in kinds.
func RightsToSweep(ctx context.Context, r *discover.Search, scope audit.Scope, watches bool) (needs Request, sawCluster bool, err error) {
	defer r.Clusters.Close()
	connection, err := reads.ConnectForKinds(ctx, r, r.Clusters.AddressOf(""), true)
	if err != nil {
		return needs, false, err
	}
	needs.Sweep = &Sweep{Namespace: scope.On(connection), Watches: watches}
	needs.Catalog, needs.Aggregated = connection.Capabilities(), aggregatedGroups(ctx, connection)
	return needs, connection.Live != nil, nil
}

func aggregatedGroups(ctx context.Context, connection *cluster.Connection) []string {
	return seq.Pick(connection.Look(ctx, kube.APIService.WithVersion(""), "", "", "").Objects, func(service *unstructured.Unstructured) (string, bool) {
		return fields.Or(service.Object, "", "spec", "group"), fields.At(service, fields.Named("spec", "service")) != nil
	})
}
