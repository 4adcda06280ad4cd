// Package survey runs the stages of a check that only read, so that the connection's record has what a check reads.
// `snapshot` saves that, and `rbac` grants it.
package survey

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/prune"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Survey is what the roots deploy to their one cluster.
type Survey struct {
	Connection *cluster.Connection
	Units      []*model.Unit
	// Followed are all the declared units on that cluster, selected or not.
	Followed []model.Spec
	// Unrendered names the units whose objects are not all known.
	Unrendered []string
}

// ConnectForKinds lets the embedded cluster supply the kinds, if it mayLack a kubeconfig.
func ConnectForKinds(
	ctx context.Context, r *discover.Search, address cluster.Address, mayLack bool,
) (*cluster.Connection, error) {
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

// Render discovers the units and renders them.
func Render(ctx context.Context, r *discover.Search, mayLackCluster bool) (s Survey, err error) {
	r.Purpose = deployer.Copying
	all, err := r.Find(ctx)
	if err == nil {
		err = r.SelectsNone(all)
	}
	if err != nil {
		return s, err
	}
	selected := seq.Where(all, func(found discover.Found) bool { return !found.IsOmitted() })
	address := r.Clusters.AddressOf(selected[0].Spec.Cluster)
	s.Connection, err = ConnectForKinds(ctx, r, address, mayLackCluster)
	if err != nil {
		return s, err
	}
	for _, found := range selected {
		if r.Clusters.AddressOf(found.Spec.Cluster) != address {
			return s, errors.New("the units are on different clusters; " +
				"map only one, or choose those of one with --unit")
		}
		u, err := discover.Draft(ctx, found.Spec, s.Connection)
		if err != nil {
			return s, discover.About(found.Spec.Name, found.Named, err)
		}
		if err := render.FirstProblem(seq.Where(u.Objects, isBroken)); err != nil && !u.IsDeclared() {
			return s, err
		}
		isPartial := u.IsDeclared() && slices.ContainsFunc(u.Objects, isUnrendered)
		if isPartial || slices.ContainsFunc(u.Objects, hasSecretName) {
			s.Unrendered = append(s.Unrendered, u.Name)
		}
		s.Units = append(s.Units, u)
	}
	s.Followed = seq.Pick(all, func(found discover.Found) (model.Spec, bool) {
		return found.Spec, found.Spec.IsDeclared() && r.Clusters.AddressOf(found.Spec.Cluster) == address
	})
	return s, nil
}

func hasSecretName(object model.Object) bool { return object.Problem.Is(message.NameFromSecret) }

func isBroken(object model.Object) bool { return object.Manifest == nil && !hasSecretName(object) }

func isUnrendered(object model.Object) bool {
	return object.Problem != nil && (object.Manifest == nil || object.Problem.Status != api.StatusSkipped)
}

func manifestsOf(u *model.Unit) []*unstructured.Unstructured {
	return model.Manifests(slices.Concat(u.Objects, u.Related))
}

// Manifests are the units' objects, and those that they rest on.
func (s Survey) Manifests() []*unstructured.Unstructured { return seq.Flat(s.Units, manifestsOf) }

// Refs addresses those of the Manifests that the catalog serves.
func (s Survey) Refs(catalog *kube.Catalog) []kube.Ref {
	return seq.Flat(s.Units, func(u *model.Unit) []kube.Ref { return catalog.Refs(manifestsOf(u), u.Namespace) })
}

// Rights lists the collections that say what the units' service accounts may do.
func (s Survey) Rights(catalog *kube.Catalog) []kube.Ref {
	return seq.Flat(s.Units, func(u *model.Unit) []kube.Ref { return cluster.RightsOf(catalog, u) })
}

// SearchDeletions reads all that the deletions of a later change could depend on.
func (s Survey) SearchDeletions(ctx context.Context) { prune.Survey(ctx, s.Units, s.Connection) }
