package deploy

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Establish deploys the units only to learn what that leaves in the cluster: the objects, and Helm's records.
// An object that is refused is left out.
func (e *Engine) Establish(
	ctx context.Context, units []*model.Unit,
) (objects []*unstructured.Unstructured, releases []state.Release, err error) {
	batches := seq.Map(units, func(u *model.Unit) *batch { return newBatch(e, Job{Unit: u}) })
	e.prepare(ctx, batches)
	for _, round := range roundsOf(ctx, batches) {
		if _, err := e.write(ctx, round); err != nil {
			return nil, nil, err
		}
		objects = append(objects, seq.Flat(round, (*batch).left)...)
	}
	// Of two forms of an object, that which a deployer has written counts, and not that which a neighbour assumed.
	written, assumed := seq.Split(objects, func(object *unstructured.Unstructured) bool {
		return len(object.GetManagedFields()) > 0
	})
	return seq.Unique(slices.Concat(written, assumed), kube.KeyOf), seq.Pick(batches, (*batch).release), nil
}

// left gives the unit's objects, and those that they rest on, as its round has left them.
func (b *batch) left() []*unstructured.Unstructured {
	return seq.Pick(slices.Concat(b.checked, b.prerequisites), func(e *entry) (*unstructured.Unstructured, bool) {
		object, _ := b.journal.Written(e.ref.Key()).Object(e.ref) // the deploy of the change reports a failure
		return object, object != nil
	})
}

// release is what Helm records of an install. It is false under a deployer that keeps no release.
func (b *batch) release() (release state.Release, isKept bool) {
	u := b.unit
	release = state.Release{Namespace: u.Storage, Name: u.Release.Name}
	if release.Namespace == "" {
		release.Namespace = u.Namespace
	} else if release.Namespace != u.Namespace {
		release.TargetNamespace = u.Namespace
	}
	release.Revision, release.ClientSide = 1, !u.ServerSide
	for _, e := range seq.Where(b.checked, func(e *entry) bool { return e.Manifest != nil && e.Problem == nil }) {
		if b.tool.Records(*e.Object) {
			release.Manifests = append(release.Manifests, e.Manifest)
		} else if !e.Source.ChartCRD && b.journal.Has(e.ref.Key()) {
			release.Hooks = append(release.Hooks, e.Manifest)
		}
	}
	if chart := u.RenderedChart; chart != nil {
		release.Values, release.HasValues = map[string]any{}, chart.HasValues()
		maps.Copy(release.Values, chart.Values())
		if u.Helm.Reuse == model.ReuseAll { // which alone needs them, and they take another load of the chart
			release.Defaults = chart.Defaults()
		}
	}
	keepsRelease := slices.Contains(b.tool.Describe().Keeps, outline.Release)
	return release, keepsRelease && release.Name != "" && len(release.Manifests) > 0
}
