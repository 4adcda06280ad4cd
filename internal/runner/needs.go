package runner

import (
	"cmp"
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

// inventory is what the roots deploy to their one cluster.
type inventory struct {
	connection *cluster.Connection
	drafts     []*unit.Unit
	// consulted are the live objects that they are rendered with, and unrendered the units whose objects are not known.
	consulted  []kube.Key
	unrendered []string
}

// takeInventory lets the embedded cluster supply the kinds, if it mayLack a kubeconfig.
func (r *Runner) takeInventory(ctx context.Context, mayLack bool) (found inventory, err error) {
	r.purpose = copying
	tasks, err := r.discover(ctx)
	if err != nil {
		return found, err
	}
	tasks = seq.Where(tasks, func(t *task) bool { return t.spec.Origin == nil || !t.spec.Origin.Omitted })
	address := r.addressOf(tasks[0].spec.Cluster)
	found.connection, err = r.connect(ctx, address)
	if mayLack && errors.Is(err, cluster.ErrNoKubeconfig) {
		found.connection, err = r.connect(ctx, cluster.Address{Mode: cluster.Embedded})
	}
	switch {
	case err != nil:
		return found, err
	case !found.connection.Reachable():
		return found, errors.New(found.connection.Live.Failure.Message)
	case found.connection.Capabilities() == nil:
		return found, errors.New("the embedded cluster did not start; run `ssa-preflight sandbox` to see why")
	}
	for _, t := range tasks {
		if r.addressOf(t.spec.Cluster) != address {
			return found, errors.New("the units are on different clusters; map only one, or choose those of one with --unit")
		}
		draft, err := resolve.Draft(ctx, t.spec, found.connection)
		if err != nil {
			return found, about(t.spec.Name, t.named, err)
		}
		if err := source.FirstProblem(seq.Where(draft.Objects, func(object api.Object) bool { return object.Manifest == nil })); err != nil && !draft.IsDeclared() {
			return found, err
		}
		if draft.IsDeclared() && source.FirstProblem(draft.Objects) != nil {
			found.unrendered = append(found.unrendered, draft.Name)
		}
		found.drafts = append(found.drafts, draft)
	}
	found.consulted = r.consulted[address]
	return found, nil
}

func manifestsOf(u *unit.Unit) []*unstructured.Unstructured {
	return source.Manifests(slices.Concat(u.Objects, u.Related))
}

// addresses gives the units' objects, and the deployers' own resources that are read from the cluster.
func (i inventory) addresses(catalog *kube.Catalog) (objects, resources []kube.Ref) {
	resources = seq.Pick(i.consulted, func(key kube.Key) (kube.Ref, bool) {
		resource, served := catalog.Find(key.WithVersion(""))
		return resource.Ref(key.Namespace, key.Name), served
	})
	for _, u := range i.drafts {
		objects = append(objects, catalog.Refs(manifestsOf(u), u.Namespace)...)
		if u.LiveResource != nil {
			resources = append(resources, catalog.Refs([]*unstructured.Unstructured{u.Resource}, "")...)
		}
	}
	return objects, resources
}

// Snapshot copies what checks of the roots need from their one cluster, and names the units that it could not render in full.
func (r *Runner) Snapshot(ctx context.Context, scope state.Scope) (copied *state.State, unrendered []string, err error) {
	defer r.disconnect()
	found, err := r.takeInventory(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	connection, drafts := found.connection, found.drafts
	r.Status("copying from the cluster")
	copied = state.New(connection.Live.Catalog)
	objects, resources := found.addresses(copied.Catalog)
	copied.Copy(ctx, connection.Live, slices.Concat(objects, resources), scope)
	for _, u := range seq.Where(drafts, func(u *unit.Unit) bool { return u.Release.Record != nil }) {
		copied.Releases = append(copied.Releases, state.Release{Namespace: cmp.Or(u.Storage, u.Namespace), Name: u.Release.Name, ReleaseRecord: *u.Release.Record})
	}
	for _, u := range seq.Where(drafts, (*unit.Unit).IsDeclared) {
		copied.Redact(u.Objects, u.Namespace, r.Guard)
	}
	// A missing right is recorded, and shows in each check. A fault must not replace yesterday's good file.
	if index := slices.IndexFunc(copied.Covers, func(covered state.Coverage) bool { return covered.Cause.IsFault() }); index >= 0 {
		return nil, nil, fmt.Errorf("no snapshot was written. %s", copied.Covers[index].Message)
	}
	return copied, found.unrendered, nil
}

// Rights works out what a check of the roots touches, and names the kinds whose resource name had to be guessed,
// and the units that it could not render in full.
func (r *Runner) Rights(ctx context.Context) (needs rbac.Request, guessed, unrendered []string, err error) {
	defer r.disconnect()
	found, err := r.takeInventory(ctx, true)
	if err != nil {
		return needs, nil, nil, err
	}
	connection, manifests := found.connection, seq.Flat(found.drafts, manifestsOf)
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
	needs.Checked, needs.Read = found.addresses(needs.Catalog)
	for _, ref := range slices.Concat(needs.Checked, needs.Read) {
		if connection.Live != nil && ref.Namespace != "" && !slices.Contains(needs.Absent, ref.Namespace) {
			if namespace, err := connection.Find(ctx, kube.NamespaceKey(ref.Namespace)); namespace == nil && err == nil {
				needs.Absent = append(needs.Absent, ref.Namespace)
			}
		}
	}
	return needs, guessed, found.unrendered, nil
}
