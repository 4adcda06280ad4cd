package flux

import (
	"cmp"
	"context"

	inventoried "github.com/fluxcd/cli-utils/pkg/object"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// sparingManager is the one name under which Flux leaves a person's edit alone.
const sparingManager = "flux-client-side-apply"

// markers are the options that stop a prune.
var markers = [][2]string{{"prune", "disabled"}, {"reconcile", "disabled"}, {"ssa", "ignore"}}

func markerMarks(prefix string) []kube.MetadataKey {
	return seq.Flat(markers, func(marker [2]string) []kube.MetadataKey {
		return []kube.MetadataKey{kube.Annotation(prefix + marker[0]), kube.Label(prefix + marker[0])}
	})
}

// Identify does not know an assumed root, since the live one may deploy another folder.
func (kustomization) Identify(u *model.Unit) kube.Key {
	declared := u.Declaration()
	if declared == nil || deployer.IsAssumed(declared) {
		return kube.Key{}
	}
	return kube.KeyIn(declared, system)
}

func labelled(object *unstructured.Unstructured, kind schema.GroupKind, name, namespace kube.MetadataKey) kube.Key {
	if name.On(object) == "" {
		return kube.Key{}
	}
	return kube.Key{GroupKind: kind, Namespace: cmp.Or(namespace.On(object), system), Name: name.On(object)}
}

func (k kustomization) Tracker(object *unstructured.Unstructured) kube.Key {
	return labelled(object, k.Resource, k.Marks[0], k.Marks[1])
}

// inventoryIn reads the status of a Kustomization or a HelmRelease.
func inventoryIn(answer outline.Answer) deployer.Inventory {
	inventory := deployer.InventoryIn(answer)
	listed := fields.At(inventory.Resource, fields.Named("status", "inventory"))
	inventory.Known = listed != nil
	inventory.Elsewhere = fields.At(inventory.Resource, fields.Named("spec", "kubeConfig")) != nil
	if inventory.Resource != nil {
		inventory.DependsOn = dependenciesOf(inventory.Resource)
	}
	entries := fields.Or[[]any](listed, nil, "entries")
	inventory.Entries = seq.Pick(entries, func(entry any) (*unstructured.Unstructured, bool) {
		id, err := inventoried.ParseObjMetadata(fields.Or(entry, "", "id"))
		key := kube.Key{GroupKind: id.GroupKind, Namespace: id.Namespace, Name: id.Name}
		return key.Stub(fields.Or(entry, "v1", "v")), err == nil
	})
	if len(inventory.Entries) < len(entries) {
		inventory.MarkUnknown()
	}
	return inventory
}

func (kustomization) Inventory(
	ctx context.Context, cluster outline.Reader, id kube.Key, _ *model.Unit,
) deployer.Inventory {
	return inventoryIn(cluster.Outline(ctx, id))
}

func setting(resource *unstructured.Unstructured, name string) any {
	return fields.At(resource, fields.Named("spec", name))
}

func (k kustomization) Prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	evidence, tracker := candidate.Evidence(k.Title), k.Tracker(candidate.Live)
	switch {
	case tracker.Name != "" && d.ID.Name != "" && tracker != d.ID:
		return deployer.Verdict{Fate: api.FateMoved}
	case !candidate.Listed:
		return deployer.LeftBehind(message.NotInInventory.With(evidence), candidate)
	case tracker.Name == "" && candidate.Seen && d.Known:
		return deployer.LeftBehind(message.Unmarked.With(evidence), candidate)
	}
	for _, marker := range markers {
		evidence.Annotation, evidence.Other = k.prefix+marker[0], marker[1]
		if k.option(candidate.Live, marker[0]) == marker[1] {
			return deployer.Kept(message.Marked.With(evidence))
		}
	}
	verdict := pruneBySwitch(d, candidate)
	if verdict.Fate == api.FateDeleted || verdict.Might {
		evidence.Annotation, evidence.Other = k.prefix+markers[0][0], markers[0][1]
		evidence.Manager = sparingManager
		verdict.Yields, verdict.Remedy = true, message.MarkLive.With(evidence)
	}
	return verdict
}

// pruneBySwitch goes by spec.prune. With no Kustomization at hand it assumes true, which nearly all of them set.
func pruneBySwitch(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	evidence := message.Evidence{
		Deployer: "Flux", Kind: cmp.Or(d.ID.Kind, kustomizationKind.Kind), Name: d.ID.String(),
		Field: "prune", Unseen: d.Current == nil,
	}
	prunes, willPrune := setting(d.Current, "prune") != false, setting(d.Next, "prune") != false
	deleted := func(reason message.Code) deployer.Verdict {
		return deployer.Verdict{Fate: api.FateDeleted, Reason: reason.With(evidence)}
	}
	if d.Ending == deployer.Uninstalled {
		switch policy, _ := setting(d.Current, "deletionPolicy").(string); {
		case setting(d.Current, "suspend") == true:
			return deployer.LeftBehind(message.EndsSuspended.With(evidence), candidate)
		case policy == kustomizev1.DeletionPolicyOrphan:
			return deployer.Kept(message.OrphanedByPolicy.With(evidence))
		case prunes,
			policy == kustomizev1.DeletionPolicyDelete,
			policy == kustomizev1.DeletionPolicyWaitForTermination:
			return deleted(message.GoesWithUnit)
		}
		return deployer.LeftBehind(message.PruneIsOff.With(evidence), candidate)
	}
	if seesItselfFirst(d) {
		prunes = willPrune
	}
	switch {
	case prunes && willPrune:
		return deleted(message.Prunes)
	case prunes:
		return deleted(message.SwitchComesLate)
	case willPrune:
		return deployer.Verdict{Fate: api.FateOrphaned, Might: true, Reason: message.SwitchRaces.With(evidence)}
	}
	return deployer.LeftBehind(message.PruneIsOff.With(evidence), candidate)
}

// seesItselfFirst reports whether the objects leave only once the Kustomization has its new settings.
// Otherwise the Kustomization gets the commit at the same time as the parent that updates those settings.
func seesItselfFirst(d *deployer.Departure) bool {
	if d.Unit == nil || d.Current == nil || d.Next == nil {
		return false
	}
	return setting(d.Current, "suspend") == true || pathOf(d.Current) != pathOf(d.Next)
}
