package runner

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/rbac"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// inventory is what the roots deploy to their one cluster.
type inventory struct {
	connection *cluster.Connection
	drafts     []*model.Unit
	// followed are all the declared units on that cluster, selected or not.
	followed []model.Spec
	// consulted are the live objects that they are rendered with, and unrendered the units whose objects are not known.
	consulted  []kube.Key
	unrendered []string
}

// connectForKinds lets the embedded cluster supply the kinds, if it mayLack a kubeconfig.
func connectForKinds(ctx context.Context, r *Search, address cluster.Address, mayLack bool) (*cluster.Connection, error) {
	connection, err := r.Clusters.Connect(ctx, address)
	if mayLack && errors.Is(err, cluster.ErrNoKubeconfig) {
		connection, err = r.Clusters.Connect(ctx, cluster.Address{Mode: cluster.Embedded})
	}
	switch {
	case err != nil:
		return nil, err
	case !connection.Reachable():
		return nil, errors.New(connection.Live.Failure.Message)
	case connection.Capabilities() == nil:
		return nil, errors.New("the embedded cluster did not start; run `ssa-preflight sandbox` to see why")
	}
	return connection, nil
}

func takeInventory(ctx context.Context, r *Search, mayLack bool) (found inventory, err error) {
	r.Purpose = deployer.Copying
	all, err := r.Find(ctx)
	if err == nil {
		err = r.SelectsNone(all)
	}
	if err != nil {
		return found, err
	}
	tasks := seq.Where(all, func(t Found) bool { return !t.IsOmitted() })
	address := r.Clusters.AddressOf(tasks[0].Spec.Cluster)
	if found.connection, err = connectForKinds(ctx, r, address, mayLack); err != nil {
		return found, err
	}
	for _, t := range tasks {
		if r.Clusters.AddressOf(t.Spec.Cluster) != address {
			return found, errors.New("the units are on different clusters; map only one, or choose those of one with --unit")
		}
		draft, err := resolve.Draft(ctx, t.Spec, found.connection)
		if err != nil {
			return found, About(t.Spec.Name, t.Named, err)
		}
		if err := render.FirstProblem(seq.Where(draft.Objects, func(object model.Object) bool { return object.Manifest == nil })); err != nil && !draft.IsDeclared() {
			return found, err
		}
		if draft.IsDeclared() && slices.ContainsFunc(draft.Objects, func(object model.Object) bool {
			return object.Problem != nil && (object.Manifest == nil || object.Problem.Status != api.StatusSkipped)
		}) {
			found.unrendered = append(found.unrendered, draft.Name)
		}
		found.drafts = append(found.drafts, draft)
		found.consulted = append(found.consulted, seq.Map(draft.Questions, func(question model.Question) kube.Key { return question.Key })...)
	}
	found.followed = seq.Pick(all, func(t Found) (model.Spec, bool) {
		return t.Spec, t.Spec.IsDeclared() && r.Clusters.AddressOf(t.Spec.Cluster) == address
	})
	found.consulted = append(found.consulted, r.consulted[address]...)
	return found, nil
}

func manifestsOf(u *model.Unit) []*unstructured.Unstructured {
	return model.Manifests(slices.Concat(u.Objects, u.Related))
}

// addresses gives the units' objects, and the deployers' own resources that are read from the cluster.
func (i inventory) addresses(catalog *kube.Catalog) (objects, resources []kube.Ref) {
	resources = seq.Pick(i.consulted, func(key kube.Key) (kube.Ref, bool) {
		resource, served := catalog.Find(key.WithVersion(""))
		return resource.Ref(key.Namespace, key.Name), served && (key.Name == "" || key.Namespace != "" || !resource.Namespaced)
	})
	for _, u := range i.drafts {
		objects = append(objects, catalog.Refs(manifestsOf(u), u.Namespace)...)
		if u.LiveResource != nil {
			resources = append(resources, catalog.Refs([]*unstructured.Unstructured{u.Resource}, "")...)
		}
	}
	return objects, resources
}

// governed gives the units' objects, those of the CRDs that they bring included.
func (i inventory) governed(catalog *kube.Catalog) []kube.Ref {
	objects, _ := i.addresses(catalog.With(seq.Flat(i.drafts, manifestsOf)))
	return objects
}

// Rights works out what a check of the roots touches, and names the kinds whose resource name had to be guessed,
// and the units that it could not render in full.
func Rights(ctx context.Context, r *Search) (needs rbac.Request, guessed, unrendered []string, err error) {
	defer r.Clusters.Close()
	found, err := takeInventory(ctx, r, true)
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
	needs.Aggregated = aggregatedGroups(ctx, connection)
	needs.Checked, needs.Read = found.addresses(needs.Catalog)
	copied := state.New(connection.Capabilities())
	if connection.Live != nil {
		copied.CopyWithRules(ctx, connection.Live, needs.Checked, needs.Checked, state.Objects, state.Asked{}) // in bulk
		needs.Params = seq.Map(copied.Params(needs.Checked), func(param admission.Param) kube.Ref { return param.Ref })
	}
	secrets := seq.Where(slices.Concat(needs.Checked, needs.Read), func(ref kube.Ref) bool {
		return ref.GroupKind() == kube.Secret && ref.Name != ""
	})
	needs.DecryptionKeys = found.decryptionKeys(ctx, secrets)
	needs.NodePorts = len(seq.Flat(manifests, kube.NodePortsOf)) > 0
	needs.Outlined = seq.Pick(found.survey(ctx, copied), func(answer outline.Answer) (kube.Ref, bool) {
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
	return needs, guessed, found.unrendered, nil
}

func aggregatedGroups(ctx context.Context, connection *cluster.Connection) []string {
	return seq.Pick(connection.Look(ctx, kube.APIService.WithVersion(""), "", "", "").Objects, func(service *unstructured.Unstructured) (string, bool) {
		return fields.Or(service.Object, "", "spec", "group"), fields.At(service, fields.Named("spec", "service")) != nil
	})
}

// RightsToSweep works out what a command with no manifests touches. Without a cluster, it knows only the built-in kinds.
func RightsToSweep(ctx context.Context, r *Search, scope Scope, watches bool) (needs rbac.Request, sawCluster bool, err error) {
	defer r.Clusters.Close()
	connection, err := connectForKinds(ctx, r, r.Clusters.AddressOf(""), true)
	if err != nil {
		return needs, false, err
	}
	needs.Sweep = &rbac.Sweep{Namespace: scope.On(connection), Watches: watches}
	needs.Catalog, needs.Aggregated = connection.Capabilities(), aggregatedGroups(ctx, connection)
	return needs, connection.Live != nil, nil
}
