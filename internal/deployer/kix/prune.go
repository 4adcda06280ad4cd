package kix

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	// An Activation is one deploy, and names the revisions that list its objects. One that is superseded names none.
	activationKind = schema.GroupKind{Group: "kix.run", Kind: "Activation"}
	revisionKind   = schema.GroupKind{Group: "kix.run", Kind: "PackageInstanceRevision"}
	clusterKind    = schema.GroupKind{Group: outline.Release.Group, Kind: "KixCluster"}
)

// Identify does not know the older versions' records, which only the Nix store can resolve.
func (kix) Identify(u *model.Unit) kube.Key {
	if name, isNamed := strings.CutPrefix(u.FieldManager, olderManager+"/"); isNamed {
		return kube.Key{GroupKind: clusterKind, Name: name}
	}
	return kube.Key{}
}

func (kix) Inventory(
	ctx context.Context, cluster outline.Reader, id kube.Key, _ *model.Unit,
) (inventory deployer.Inventory) {
	activations := cluster.Outline(ctx, kube.Key{GroupKind: activationKind})
	revisions := cluster.Outline(ctx, kube.Key{GroupKind: revisionKind})
	inventory.Unread = activations
	if activations.Cause == "" {
		inventory.Unread = revisions
	}
	var named []any
	for _, activation := range activations.Outlines {
		stated := fields.Or[map[string]any](activation.Object.Object, nil, "status", "revisions")
		instances := fields.Or[map[string]any](stated, nil, "instances")
		named = append(named, stated["clusterLevel"], stated["keptOrphans"])
		named = slices.AppendSeq(named, maps.Values(instances))
	}
	for _, revision := range revisions.Outlines {
		namesRevision := func(name any) bool { return name == revision.Key().Name }
		if revision.Text("spec", "cluster") != id.Name || !slices.ContainsFunc(named, namesRevision) {
			continue
		}
		inventory.Known = inventory.Unread.Cause == ""
		for _, entry := range fields.Or[[]any](revision.Object.Object, nil, "spec", "objects") {
			text := func(key string) string { return fields.Or(entry, "", key) }
			kind := schema.GroupKind{Group: text("group"), Kind: text("kind")}
			key := kube.Key{GroupKind: kind, Namespace: text("namespace"), Name: text("name")}
			inventory.Entries = append(inventory.Entries, key.Stub("v1"))
		}
	}
	return inventory
}

// Prune is for a plain deploy, which only lists its orphans.
func (k kix) Prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	if !candidate.Listed || kube.IsFoundation(candidate.GroupKind()) {
		return k.Plain.Prune(d, candidate)
	}
	return deployer.Verdict{
		Fate:   api.FateOrphaned,
		Reason: message.KixKeeps.Reason(),
		Remedy: message.PruneInKix.With(message.Evidence{}),
	}
}
