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
	states "github.com/ssa-preflight/ssa-preflight/internal/state"
)

// Needs is what a check of some targets reads from their cluster.
type Needs struct {
	Catalog *kube.Catalog
	// Checked are the manifests' objects, and Settings the live Applications and Kustomizations.
	Checked, Settings []kube.Ref
	// Guessed are the kinds whose resource name had to be guessed.
	Guessed []string

	releases []states.Release
}

// needs renders the targets against the site.
func (r *Runner) needs(ctx context.Context, targets []Target, site *site, guess bool) (*Needs, error) {
	parts, err := r.load(targets)
	if err != nil {
		return nil, err
	}
	needs := &Needs{Catalog: site.capabilities()}
	if needs.Catalog == nil {
		return nil, errors.New("the embedded cluster did not start; run `ssa-preflight sandbox` to see why")
	}
	for _, each := range parts {
		head := each.head
		if _, err := head.prepare(ctx, site); err != nil {
			return nil, each.blame(len(parts), err)
		}
		for _, object := range head.objects {
			if object.Manifest == nil {
				return nil, fmt.Errorf("%s:%d: %s", object.Source.File, object.Source.Line, object.Problem.Message)
			}
		}
		manifests := manifestsOf(slices.Concat(head.objects, head.options.Related))
		if guess {
			needs.addUnserved(manifests)
		}
		needs.Checked = append(needs.Checked, refs(needs.Catalog, manifests, head.options.Namespace)...)
		if head.liveSettings != nil {
			needs.Settings = append(needs.Settings, refs(needs.Catalog, []*unstructured.Unstructured{head.options.DeployerObject}, "")...)
		}
		if release := head.options.Release; release.Record != nil {
			needs.releases = append(needs.releases, states.Release{Namespace: head.options.Namespace, Name: release.Name, ReleaseRecord: *release.Record})
		}
	}
	return needs, nil
}

// addUnserved extends the catalog with the kinds that the cluster does not have yet.
func (n *Needs) addUnserved(manifests []*unstructured.Unstructured) {
	n.Catalog = &kube.Catalog{Resources: slices.Clone(n.Catalog.Resources)}
	for _, manifest := range manifests {
		if kube.KeyOf(manifest).GroupKind == kube.CRD {
			n.Catalog.Resources = append(n.Catalog.Resources, kube.Defined(manifest)...)
		}
	}
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		if _, known := n.Catalog.Find(kind.GroupKind().WithVersion("")); !known {
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			n.Catalog.Resources = append(n.Catalog.Resources, kube.Resource{
				Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Plural: plural.Resource, Namespaced: manifest.GetNamespace() != "",
			})
			n.Guessed = append(n.Guessed, kind.Kind)
		}
	}
}

// Snapshot copies what checks of the targets need from their one cluster.
func (r *Runner) Snapshot(ctx context.Context, targets []Target, scope states.Scope) (*states.State, error) {
	site, err := r.open(ctx, targets[0].Cluster)
	if err != nil {
		return nil, err
	}
	if _, err := site.client.Discover(ctx); err != nil {
		return nil, errors.New(kube.Explain(ctx, err).Message)
	}
	needs, err := r.needs(ctx, targets, site, false)
	if err != nil {
		return nil, err
	}
	r.Status("copying from the cluster")
	state := states.Copy(ctx, site.client, site.catalog, slices.Concat(needs.Checked, needs.Settings), scope)
	state.Releases = needs.releases
	// A missing right is recorded, and shows in each check. A fault must not replace yesterday's good file.
	if index := slices.IndexFunc(state.Covers, func(covered states.Coverage) bool { return covered.Cause.IsFault() }); index >= 0 {
		return nil, fmt.Errorf("no snapshot was written. %s", state.Covers[index].Message)
	}
	return state, nil
}

// Rights works out what a check of the targets touches. Without a kubeconfig, the embedded cluster supplies the kinds.
// It also returns the namespaces that are known not to exist yet.
func (r *Runner) Rights(ctx context.Context, targets []Target) (needs *Needs, absent []string, err error) {
	choice := targets[0].Cluster
	choice.Mode = Live
	site, err := r.open(ctx, choice)
	if errors.Is(err, cluster.ErrNoKubeconfig) {
		if site, err = r.open(ctx, Cluster{Mode: Embedded}); err == nil {
			site.start(ctx)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	defer site.close()
	if !site.reachable() {
		_, err := site.client.Discover(ctx)
		return nil, nil, errors.New(kube.Explain(ctx, err).Message)
	}
	if needs, err = r.needs(ctx, targets, site, true); err != nil || site.live == nil {
		return needs, nil, err
	}
	looked := map[string]bool{"": true}
	for _, ref := range needs.Checked {
		if !looked[ref.Namespace] {
			looked[ref.Namespace] = true
			if namespace, err := site.find(ctx, kube.Key{GroupKind: kube.Namespace, Name: ref.Namespace}); namespace == nil && err == nil {
				absent = append(absent, ref.Namespace)
			}
		}
	}
	return needs, absent, nil
}
