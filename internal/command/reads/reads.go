// Package reads finds out what a check of a repository reads from its cluster, for `snapshot` and `rbac`.
package reads

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Inventory is what the roots deploy to their one cluster.
type Inventory struct {
	Connection *cluster.Connection
	Drafts     []*model.Unit
	// Followed are all the declared units on that cluster, selected or not.
	Followed []model.Spec
	// Consulted are the live objects that they are rendered with, and unrendered the units whose objects are not known.
	Consulted  []kube.Key
	Unrendered []string
}

// ConnectForKinds lets the embedded cluster supply the kinds, if it mayLack a kubeconfig.
func ConnectForKinds(ctx context.Context, r *discover.Search, address cluster.Address, mayLack bool) (*cluster.Connection, error) {
	connection, err := r.Clusters.Connect(ctx, address)
	if mayLack && errors.Is(err, cluster.ErrNoKubeconfig) {
		connection, err = r.Clusters.Connect(ctx, cluster.Address{Mode: cluster.Embedded})
	}
	switch {
	case err != nil:
		return nil, err
	case !connection.Reachable():
		return nil, connection.Live.Failure.Err()
	case connection.Capabilities() == nil:
		return nil, errors.New("the embedded cluster did not start; run `ssa-preflight sandbox` to see why")
	}
	return connection, nil
}

func TakeInventory(ctx context.Context, r *discover.Search, mayLack bool) (found Inventory, err error) {
	r.Purpose = deployer.Copying
	all, err := r.Find(ctx)
	if err == nil {
		err = r.SelectsNone(all)
	}
	if err != nil {
		return found, err
	}
	tasks := seq.Where(all, func(t discover.Found) bool { return !t.IsOmitted() })
	address := r.Clusters.AddressOf(tasks[0].Spec.Cluster)
	if found.Connection, err = ConnectForKinds(ctx, r, address, mayLack); err != nil {
		return found, err
	}
	for _, t := range tasks {
		if r.Clusters.AddressOf(t.Spec.Cluster) != address {
			return found, errors.New("the units are on different clusters; map only one, or choose those of one with --unit")
		}
		draft, err := discover.Draft(ctx, t.Spec, found.Connection)
		if err != nil {
			return found, discover.About(t.Spec.Name, t.Named, err)
		}
		if err := render.FirstProblem(seq.Where(draft.Objects, func(object model.Object) bool { return object.Manifest == nil })); err != nil && !draft.IsDeclared() {
			return found, err
		}
		if draft.IsDeclared() && slices.ContainsFunc(draft.Objects, func(object model.Object) bool {
			return object.Problem != nil && (object.Manifest == nil || object.Problem.Status != api.StatusSkipped)
		}) {
			found.Unrendered = append(found.Unrendered, draft.Name)
		}
		found.Drafts = append(found.Drafts, draft)
		found.Consulted = append(found.Consulted, seq.Map(draft.Questions, func(question model.Question) kube.Key { return question.Key })...)
	}
	found.Followed = seq.Pick(all, func(t discover.Found) (model.Spec, bool) {
		return t.Spec, t.Spec.IsDeclared() && r.Clusters.AddressOf(t.Spec.Cluster) == address
	})
	found.Consulted = append(found.Consulted, r.Consulted[address]...)
	return found, nil
}

func ManifestsOf(u *model.Unit) []*unstructured.Unstructured {
	return model.Manifests(slices.Concat(u.Objects, u.Related))
}

// Addresses gives the units' objects, and the deployers' own resources that are read from the cluster.
func (i Inventory) Addresses(catalog *kube.Catalog) (objects, resources []kube.Ref) {
	resources = seq.Pick(i.Consulted, func(key kube.Key) (kube.Ref, bool) {
		resource, served := catalog.Find(key.WithVersion(""))
		return resource.Ref(key.Namespace, key.Name), served && (key.Name == "" || key.Namespace != "" || !resource.Namespaced)
	})
	for _, u := range i.Drafts {
		objects = append(objects, catalog.Refs(ManifestsOf(u), u.Namespace)...)
	}
	return objects, resources
}

// Governed gives the units' objects, those of the CRDs that they bring included.
func (i Inventory) Governed(catalog *kube.Catalog) []kube.Ref {
	objects, _ := i.Addresses(catalog.With(seq.Flat(i.Drafts, ManifestsOf)))
	return objects
}

// recorder is a cluster that keeps its answers. It takes an object from the copy where that has it.
type recorder struct {
	*cluster.Connection
	copied *state.State

	lock    sync.Mutex
	answers map[kube.Key]outline.Answer
}

// Survey gives all that the deletions of a later change could depend on.
func (i Inventory) Survey(ctx context.Context, copied *state.State) []outline.Answer {
	reader := &recorder{Connection: i.Connection, copied: copied, answers: map[kube.Key]outline.Answer{}}
	prune.Survey(ctx, i.Drafts, reader)
	return slices.Collect(maps.Values(reader.answers))
}

// DecryptionKeys also asks the cluster, since another repository's Kustomization may decrypt with a Secret of this one.
func (i Inventory) DecryptionKeys(ctx context.Context, secrets []kube.Ref) sets.Set[kube.Key] {
	objects := seq.Flat(i.Drafts, deployer.ManifestsIn)
	objects = append(objects, seq.Map(i.Followed, func(spec model.Spec) *unstructured.Unstructured { return spec.Declaration() })...)
	if live := i.Connection.Live; live != nil {
		kustomizations := known.RootFinder.RootKey().WithVersion("")
		objects = append(objects, i.Connection.Look(ctx, kustomizations, "", "", "").Objects...)
		for index, read := range live.ReadAll(ctx, secrets) {
			if secret, _ := read.Object(secrets[index]); secret != nil { // one that cannot be read goes by its manifest
				objects = append(objects, secret)
			}
		}
	}
	return known.DecryptionKeys(objects)
}

func (r *recorder) Outline(ctx context.Context, key kube.Key) outline.Answer {
	answer := outline.Answer{Of: key}
	if stored := r.copied.Find(key); stored != nil {
		answer.Outlines = []outline.Outline{known.Outline(stored)}
	} else {
		answer = r.Connection.Outline(ctx, key)
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.answers[key] = answer
	return answer
}
