package flux

import (
	"cmp"
	"context"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func (r helmRelease) Identify(u *model.Unit) kube.Key {
	if u.IsDeclared() {
		return kube.KeyOf(u.Declaration())
	}
	return r.Deployer.Identify(u)
}

func (helmRelease) Tracker(object *unstructured.Unstructured) kube.Key {
	return labelled(object, releaseKind, releaseName, releaseNamespace)
}

// installation is what helm-controller cannot change by an upgrade.
type installation struct{ name, namespace, storage, chart string }

func installationOf(spec *model.Spec) installation {
	return installation{spec.Release.Name, spec.Namespace, spec.Storage, cmp.Or(spec.Chart, &model.Chart{}).Name}
}

// installedBy prefers what the HelmRelease's status records to what its spec asks for.
func installedBy(live *unstructured.Unstructured) installation {
	settings, _ := specOf[helmv2.HelmReleaseSpec](live)
	metadata := metav1.ObjectMeta{Namespace: live.GetNamespace(), Name: live.GetName()}
	asked := specFor(helmv2.HelmRelease{ObjectMeta: metadata, Spec: settings})
	last := seq.First(fields.Or[[]any](live.Object, nil, "status", "history"), func(any) bool { return true })
	return installation{
		name:      fields.Or(last, asked.Release.Name, "name"),
		namespace: fields.Or(last, asked.Namespace, "namespace"),
		storage:   fields.Or(live.Object, asked.Storage, "status", "storageNamespace"),
		chart:     fields.Or(last, "", "chartName"),
	}
}

// changeTo names the difference for which the release is uninstalled first, if there is one.
func (i installation) changeTo(next *model.Unit) string {
	wanted := installationOf(&next.Spec)
	inPlace := fields.At(next.Resource, fields.Named("spec", "upgrade", "chartNameChangeStrategy")) == "InPlaceUpdate"
	switch {
	case i.name != wanted.name:
		return "release name"
	case i.namespace != wanted.namespace:
		return "target namespace"
	case i.storage != wanted.storage:
		return "storage namespace"
	case i.chart != "" && wanted.chart != "" && i.chart != wanted.chart && !inPlace:
		return "chart name"
	}
	return ""
}

// Inventory reads Helm's release Secret. Where that may not be read, the HelmRelease's status stands in.
func (r helmRelease) Inventory(
	ctx context.Context, cluster outline.Reader, id kube.Key, next *model.Unit,
) deployer.Inventory {
	if id.GroupKind != releaseKind {
		return r.Deployer.Inventory(ctx, cluster, id, next)
	}
	inventory := inventoryIn(cluster.Outline(ctx, id))
	var current installation
	switch {
	case inventory.Resource != nil:
		current = installedBy(inventory.Resource)
	case next != nil && next.Base != nil && next.Base.Chart != nil:
		current = installationOf(&next.Base.Spec)
	case next != nil:
		current = installationOf(&next.Spec)
	default:
		return inventory
	}
	inventory.Namespace, inventory.StandsIn = current.namespace, inventory.Known
	if !inventory.Elsewhere {
		release := kube.Key{GroupKind: outline.Release, Namespace: current.storage, Name: current.name}
		record := r.Deployer.Inventory(ctx, cluster, release, next)
		if record.Known {
			inventory.Entries, inventory.Known = record.Entries, true
			inventory.Absent, inventory.StandsIn = false, false
		} else if !record.Absent {
			inventory.Unread = record.Unread
		}
	}
	if next != nil && next.Chart != nil && current.changeTo(next) != "" {
		evidence := message.Evidence{Field: current.changeTo(next), Name: current.name}
		inventory.Replaced = message.ReleaseReplaced.With(evidence)
	}
	return inventory
}

func (r helmRelease) Prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	if d.Ending == deployer.Uninstalled && d.Unit == nil && setting(d.Current, "suspend") == true {
		return deployer.LeftBehind(message.EndsSuspended.With(message.Evidence{Name: d.ID.String()}), candidate)
	}
	if d.StandsIn { // the status has no annotations, and also lists crds/, which Helm does not mark
		candidate.Stated = cmp.Or(candidate.Before.Manifest, candidate.Live)
		mayBeTracked := !candidate.Seen || r.Deployer.Tracker(candidate.Live).Name != ""
		candidate.Listed = candidate.Listed && !candidate.Before.Source.ChartCRD && mayBeTracked
	}
	return r.Deployer.Prune(d, candidate)
}
