package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/rbac"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/state"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (r *Runner) drafts(ctx context.Context, connection *cluster.Connection) (drafts []*unit.Unit, err error) {
	if !connection.Reachable() {
		return nil, errors.New(connection.Live.Failure.Message)
	}
	tasks, err := r.discover(ctx)
	if err != nil {
		return nil, err
	} else if connection.Capabilities() == nil {
		return nil, errors.New("the embedded cluster did not start; run `ssa-preflight sandbox` to see why")
	}
	for _, t := range tasks {
		draft, err := resolve.Draft(ctx, t.spec, connection)
		if err != nil {
			return nil, about(t.spec.Name, t.named, err)
		}
		if err := source.FirstProblem(seq.Where(draft.Objects, func(object api.Object) bool { return object.Manifest == nil })); err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

func manifestsOf(u *unit.Unit) []*unstructured.Unstructured {
	return source.Manifests(slices.Concat(u.Objects, u.Related))
}

// addresses gives the units' objects, and the deployers' own resources that are read from the cluster.
func addresses(catalog *kube.Catalog, units []*unit.Unit) (objects, resources []kube.Ref) {
	for _, u := range units {
		objects = append(objects, catalog.Refs(manifestsOf(u), u.Namespace)...)
		if u.LiveResource != nil {
			resources = append(resources, catalog.Refs([]*unstructured.Unstructured{u.Resource}, "")...)
		}
	}
	return objects, resources
}

// Snapshot copies what checks of the roots need from their one cluster.
func (r *Runner) Snapshot(ctx context.Context, scope state.Scope) (*state.State, error) {
	connection, err := cluster.Open(ctx, r.Clusters[r.Roots[0].Cluster], r.Options)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	drafts, err := r.drafts(ctx, connection)
	if err != nil {
		return nil, err
	}
	r.Status("copying from the cluster")
	copied := state.New(connection.Live.Catalog)
	objects, resources := addresses(copied.Catalog, drafts)
	copied.Copy(ctx, connection.Live, slices.Concat(objects, resources), scope)
	for _, u := range seq.Where(drafts, func(u *unit.Unit) bool { return u.Release.Record != nil }) {
		copied.Releases = append(copied.Releases, state.Release{Namespace: u.Namespace, Name: u.Release.Name, ReleaseRecord: *u.Release.Record})
	}
	// A missing right is recorded, and shows in each check. A fault must not replace yesterday's good file.
	if index := slices.IndexFunc(copied.Covers, func(covered state.Coverage) bool { return covered.Cause.IsFault() }); index >= 0 {
		return nil, fmt.Errorf("no snapshot was written. %s", copied.Covers[index].Message)
	}
	return copied, nil
}

// Rights works out what a check of the roots touches, and names the kinds whose resource name had to be guessed.
// Without a kubeconfig, the embedded cluster supplies the kinds.
func (r *Runner) Rights(ctx context.Context) (needs rbac.Request, guessed []string, err error) {
	connection, err := cluster.Open(ctx, r.Clusters[r.Roots[0].Cluster], r.Options)
	if errors.Is(err, cluster.ErrNoKubeconfig) {
		connection, err = cluster.Open(ctx, cluster.Address{Mode: cluster.Embedded}, r.Options)
	}
	if err != nil {
		return needs, nil, err
	}
	defer connection.Close()
	drafts, err := r.drafts(ctx, connection)
	if err != nil {
		return needs, nil, err
	}
	manifests := seq.Flat(drafts, manifestsOf)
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
	needs.Checked, needs.Read = addresses(needs.Catalog, drafts)
	for _, ref := range needs.Checked {
		if connection.Live != nil && ref.Namespace != "" && !slices.Contains(needs.Absent, ref.Namespace) {
			if namespace, err := connection.Find(ctx, kube.NamespaceKey(ref.Namespace)); namespace == nil && err == nil {
				needs.Absent = append(needs.Absent, ref.Namespace)
			}
		}
	}
	return needs, guessed, nil
}
