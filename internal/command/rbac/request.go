package rbac

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/command/survey"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Rights runs the reading stages of a check, and asks for what they read. It also names the kinds whose resource name
// had to be guessed, and the units that it could not render in full.
func Rights(ctx context.Context, r *discover.Search) (request Request, guessed, unrendered []string, err error) {
	defer r.Clusters.Close()
	found, err := survey.Render(ctx, r, true)
	if err != nil {
		return request, nil, nil, err
	}
	connection, manifests := found.Connection, found.Manifests()
	request.Catalog, guessed = withKindsOf(connection.Capabilities(), manifests)
	request.Checked = found.Refs(request.Catalog)
	copied := slices.Concat(request.Checked, found.Rights(request.Catalog))
	if err := connection.Copy(ctx, request.Catalog, copied, state.AskedBy(manifests)); err != nil {
		return request, nil, nil, err
	}
	found.SearchDeletions(ctx)

	// The record is taken here, since what follows is read only to write the roles.
	reads := connection.Reads()
	request.Read = slices.Concat(reads.ConsultedIn(request.Catalog), reads.Copied)
	request.Outlined = seq.Pick(reads.Outlines, func(answer outline.Answer) (kube.Ref, bool) {
		resource, served := request.Catalog.Find(answer.Of.WithVersion(""))
		return resource.Ref(answer.Of.Namespace, answer.Of.Name), served
	})
	request.Aggregated = aggregatedGroups(ctx, connection)
	request.DecryptionKeys = decryptionKeys(ctx, found, request.Read)
	request.Absent = absentNamespaces(ctx, connection, slices.Concat(request.Checked, request.Read, request.Outlined))
	return request, guessed, found.Unrendered, nil
}

// withKindsOf adds the manifests' kinds to the catalog, and names those of which it has found no CRD.
func withKindsOf(served *kube.Catalog, manifests []*unstructured.Unstructured) (all *kube.Catalog, guessed []string) {
	all = served.With(manifests)
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		if _, isKnown := all.Find(kind.GroupKind().WithVersion("")); isKnown {
			continue
		}
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		guessed = append(guessed, kind.Kind)
		all.Resources = append(all.Resources, kube.Resource{
			Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Plural: plural.Resource,
			Namespaced: manifest.GetNamespace() != "",
		})
	}
	return all, guessed
}

// decryptionKeys also asks the cluster, since another repository's Kustomization may decrypt with a Secret of this one.
func decryptionKeys(ctx context.Context, found survey.Survey, read []kube.Ref) sets.Set[kube.Key] {
	objects := seq.Flat(found.Units, deployer.ManifestsIn)
	for _, spec := range found.Followed {
		objects = append(objects, spec.Declaration())
	}
	if live := found.Connection.Live; live != nil {
		kustomizations := known.RootFinder.RootKey().WithVersion("")
		objects = append(objects, found.Connection.Look(ctx, kustomizations, "", "", "").Objects...)
		secrets := seq.Where(read, func(ref kube.Ref) bool { return ref.GroupKind() == kube.Secret && ref.Name != "" })
		for index, answer := range live.ReadAll(ctx, secrets) {
			if secret, _ := answer.Object(secrets[index]); secret != nil { // one that is not read goes by its manifest
				objects = append(objects, secret)
			}
		}
	}
	return known.DecryptionKeys(objects)
}

func absentNamespaces(ctx context.Context, connection *cluster.Connection, refs []kube.Ref) []string {
	if connection.Live == nil {
		return nil
	}
	used := seq.Set(seq.Pick(refs, func(ref kube.Ref) (string, bool) { return ref.Namespace, ref.Namespace != "" }))
	return seq.Where(used, func(name string) bool { return connection.Lacks(ctx, kube.NamespaceKey(name)) })
}

// RightsToSweep works out what a command with no manifests touches.
// Without a cluster, it knows only the built-in kinds.
func RightsToSweep(
	ctx context.Context, r *discover.Search, scope audit.Scope, watches bool,
) (needs Request, sawCluster bool, err error) {
	defer r.Clusters.Close()
	connection, err := survey.ConnectForKinds(ctx, r, r.Clusters.AddressOf(""), true)
	if err != nil {
		return needs, false, err
	}
	needs.Sweep = &Sweep{Namespace: scope.On(connection), Watches: watches}
	needs.Catalog, needs.Aggregated = connection.Capabilities(), aggregatedGroups(ctx, connection)
	return needs, connection.Live != nil, nil
}

func aggregatedGroups(ctx context.Context, connection *cluster.Connection) []string {
	services := connection.Look(ctx, kube.APIService.WithVersion(""), "", "", "").Objects
	return seq.Pick(services, func(service *unstructured.Unstructured) (string, bool) {
		isAggregated := fields.At(service, fields.Named("spec", "service")) != nil
		return fields.Or(service.Object, "", "spec", "group"), isAggregated
	})
}
