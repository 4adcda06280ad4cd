package snapshot

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// ForAudit copies the objects that have a record, the records, and the counts of the rest.
func ForAudit(ctx context.Context, r *discover.Search, scope audit.Scope, settings model.Spec) (*state.State, error) {
	defer r.Clusters.Close()
	connection, inventory, err := audit.TakeRecords(ctx, r, scope, settings)
	if err != nil {
		return nil, err
	}
	r.Clusters.Status("copying from the cluster")
	copied := state.New(connection.Live.Catalog)
	copied.Context = connection.ContextName()
	copied.Census = &inventory.Census
	copied.Releases = inventory.Releases
	var refs []kube.Ref
	var declarations []*unstructured.Unstructured
	for _, u := range inventory.Units {
		refs = append(refs, copied.Catalog.Refs(model.Manifests(u.Objects), u.Namespace)...)
		if u.Resource != nil {
			declarations = append(declarations, u.Resource)
		}
	}
	copied.CopyForLater(ctx, connection.Live, refs, refs, state.Objects)
	// A missing right is recorded, and shows in each audit. A fault must not replace yesterday's good file.
	if fault := copied.Fault(); fault != nil {
		return nil, fmt.Errorf("no snapshot was written. %w", fault.Err())
	}
	isFault := func(unread api.ObjectResult) bool { return unread.Cause.IsFault() }
	if fault := seq.First(inventory.Unchecked, isFault); fault.Cause != "" {
		return nil, fmt.Errorf("no snapshot was written. %s", fault.Message)
	}
	copied.CopyWitnesses(ctx, connection.Live)
	copied.Add(declarations...)
	store := newStore(r.Guard, copied)
	from := newProvenances(func(kube.Key) bool { return false })
	for _, release := range copied.Releases {
		home := cmp.Or(release.TargetNamespace, release.Namespace)
		whole := redact.Provenance{HasSecretInput: release.Words != nil, Words: release.Words}
		from.addRelease(release.Namespace, home, release.Name, whole)
	}
	for _, u := range inventory.Units {
		if from.OfRelease(u.Storage, u.Release.Name).HasSecretInput {
			continue
		}
		for _, manifest := range model.Manifests(u.Objects) { // an audit's report names these anyway
			store.LearnPlain([]any{u.Namespace, manifest.GetNamespace(), manifest.GetName()})
			r.Guard.LearnObject(manifest)
		}
	}
	saved := copied.Redacted(store, from, nil)
	for _, release := range saved.PartialReleases {
		home := cmp.Or(release.TargetNamespace, release.Namespace)
		unread := api.ObjectResult{Kind: outline.Release.Kind, Namespace: home, Name: release.Name}
		wording.Settle(&unread, message.KeptOutOfSnapshot.Problem())
		saved.Census.Unchecked = append(saved.Census.Unchecked, unread)
	}
	return saved, nil
}
