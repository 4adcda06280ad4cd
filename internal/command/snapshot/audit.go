package snapshot

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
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
	copied.Context, copied.Census, copied.Releases = connection.ContextName(), &inventory.Census, inventory.Releases
	var refs []kube.Ref
	var recorded, declarations []*unstructured.Unstructured
	for _, u := range inventory.Units {
		manifests := model.Manifests(u.Objects)
		refs, recorded = append(refs, copied.Catalog.Refs(manifests, u.Namespace)...), append(recorded, manifests...)
		if u.Resource != nil {
			declarations = append(declarations, u.Resource)
		}
	}
	copied.CopyForLater(ctx, connection.Live, refs, refs, state.Objects)
	// A missing right is recorded, and shows in each audit. A fault must not replace yesterday's good file.
	if fault := copied.Fault(); fault != nil {
		return nil, fmt.Errorf("no snapshot was written. %w", fault.Err())
	}
	if fault := seq.First(inventory.Unchecked, func(unread api.ObjectResult) bool { return unread.Cause.IsFault() }); fault.Cause != "" {
		return nil, fmt.Errorf("no snapshot was written. %s", fault.Message)
	}
	for _, object := range slices.Concat(copied.Objects, recorded, seq.Flat(copied.Releases, func(release state.Release) []*unstructured.Unstructured { return release.Manifests })) {
		r.Guard.LearnObject(object)
	}
	copied.KeepWitnesses(ctx, connection.Live, r.Guard)
	copied.Objects = seq.Unique(append(copied.Objects, declarations...), kube.KeyOf)
	copied.ScrubRecords(r.Guard)
	return copied, nil
}
