// Package snapshot saves what a check or an audit reads from a cluster, without any Secret value.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/survey"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ForCheck copies what checks of the roots need from their one cluster, and names the units that it could not render
// in full.
func ForCheck(
	ctx context.Context, r *discover.Search, scope state.Scope,
) (saved *state.State, unrendered []string, err error) {
	defer r.Clusters.Close()
	found, err := survey.Render(ctx, r, false)
	if err != nil {
		return nil, nil, err
	}
	r.Clusters.Status("copying from the cluster")
	connection, catalog := found.Connection, found.Connection.Live.Catalog
	refs := slices.Concat(found.Refs(catalog), found.Rights(catalog), connection.Reads().ConsultedIn(catalog))
	copied := connection.CopyForLater(ctx, refs, found.Refs(catalog.With(found.Manifests())), scope)
	for _, u := range found.Units {
		if record := u.Release.Record; record != nil {
			copied.Releases = append(copied.Releases, state.Release{
				Namespace: cmp.Or(u.Storage, u.Namespace), Name: u.Release.Name, ReleaseRecord: *record,
			})
		}
	}
	// A missing right is recorded, and shows in each check. A fault must not replace yesterday's good file.
	if fault := copied.Fault(); fault != nil {
		return nil, nil, fmt.Errorf("no snapshot was written. %w", fault.Err())
	}
	found.SearchDeletions(ctx)
	outlines := connection.Reads().Outlines
	for index, answer := range outlines {
		// A list that fails is saved as not listed, since one broken webhook must not stop every snapshot.
		if answer.Cause == api.CauseServerError && answer.Of.Name == "" {
			outlines[index] = answer.Failed(message.NotListed.With(message.Evidence{Kind: answer.Of.Kind}))
		}
	}
	isFault := func(answer outline.Answer) bool { return answer.Cause.IsFault() }
	if fault := seq.First(outlines, isFault); fault.Cause != "" {
		return nil, nil, fmt.Errorf("no snapshot was written. %w", fault.Problem().Err())
	}
	copied.CopyWitnesses(ctx, connection.Live)
	store := newStore(r.Guard, copied)
	from := provenancesOf(ctx, found, store)
	return copied.Redacted(store, from, outlines), found.Unrendered, nil
}

// newStore knows the values of the copy's Secrets, and the public texts of its CRDs.
func newStore(guard *redact.Guard, copied *state.State) *redact.Store {
	store := redact.NewStore(guard, known.IsMark)
	recorded := seq.Flat(copied.Releases, func(release state.Release) []*unstructured.Unstructured {
		guard.LearnValues(release.Values)
		return slices.Concat(release.Manifests, release.Audited)
	})
	for _, object := range slices.Concat(copied.Objects, recorded) {
		switch kube.KeyOf(object).GroupKind {
		case kube.Secret:
			// LearnObject would take the name for public, and with it any value that is a word of the name.
			guard.LearnSecretValues(object)
		case kube.CRD:
			store.LearnPlain(fields.At(object, fields.Named("spec", "versions")))
		}
	}
	return store
}
