package helm

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// PolicyKey is the annotation by which an object outlasts its release, if its value is Keep.
const (
	PolicyKey = "helm.sh/resource-policy"
	Keep      = "keep"
)

// Policy is that annotation.
var Policy = kube.Annotation(PolicyKey)

// Identify names a release by the namespace of its release Secret, which may differ from that of its objects.
func (release) Identify(u *model.Unit) kube.Key {
	name := cmp.Or(u.Release.Name, u.Installed.Name)
	if name == "" {
		return kube.Key{}
	}
	namespace := cmp.Or(u.Storage, u.Installed.Namespace, u.Namespace)
	return kube.Key{GroupKind: outline.Release, Namespace: namespace, Name: name}
}

func (release) Tracker(object *unstructured.Unstructured) kube.Key {
	if releaseName.On(object) == "" {
		return kube.Key{}
	}
	return kube.Key{GroupKind: outline.Release, Namespace: releaseNamespace.On(object), Name: releaseName.On(object)}
}

func (release) Records(object model.Object) bool {
	return !object.Source.ChartCRD && !isHook(object)
}

// Inventory is the last revision that was deployed.
func (release) Inventory(ctx context.Context, cluster outline.Reader, id kube.Key, _ *model.Unit) deployer.Inventory {
	record := cluster.Outline(ctx, id)
	return deployer.Inventory{
		Entries:   record.One().Members,
		Namespace: id.Namespace,
		Known:     len(record.Outlines) > 0 && record.Cause == "",
		Absent:    record.IsAbsent(),
		Unread:    record,
	}
}

// Prune looks at no object's owner on an upgrade, so it also deletes what another release has adopted.
// An upgrade reads the resource policy from the live object, and an uninstall reads it from the stored manifest.
// https://github.com/helm/helm/blob/v4.3.2/pkg/kube/client.go
// https://github.com/helm/helm/blob/v4.3.2/pkg/action/resource_policy.go
func (r release) Prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	evidence := candidate.Evidence(r.Title)
	evidence.Annotation, evidence.Other = PolicyKey, Keep
	release := message.Evidence{Deployer: r.Title, Name: d.ID.Name, Namespace: d.ID.Namespace}
	switch {
	case hook.On(candidate.Stated) != "":
		return deployer.LeftBehind(message.HookStays.With(evidence), candidate)
	case candidate.Before.Source.ChartCRD && !candidate.Listed:
		return deployer.LeftBehind(message.ChartCRDStays.With(evidence), candidate)
	case !candidate.Listed || (d.Absent && candidate.Seen && releaseName.On(candidate.Live) == ""):
		return deployer.LeftBehind(message.NotInInventory.With(evidence), candidate)
	case d.Ending == deployer.Forgotten:
		return deployer.Verdict{
			Fate:   api.FateOrphaned,
			Reason: message.StaysInstalled.With(release),
			Remedy: message.UninstallRelease.With(release),
		}
	case d.Ending == deployer.Uninstalled && r.sparesAdopted(d, candidate):
		return deployer.Verdict{Fate: api.FateMoved}
	case d.Ending == deployer.Uninstalled && strings.EqualFold(strings.TrimSpace(Policy.On(candidate.Stated)), Keep):
		return deployer.Kept(message.Marked.With(evidence))
	case d.Ending == deployer.Uninstalled:
		return deployer.Verdict{
			Fate:   api.FateDeleted,
			Reason: message.Uninstalls.With(release),
			Remedy: message.MarkInGit.With(evidence),
		}
	case Policy.On(candidate.Live) == Keep:
		return deployer.Kept(message.Marked.With(evidence))
	}
	return deployer.Verdict{
		Fate:   api.FateDeleted,
		Reason: message.Prunes.With(evidence),
		Remedy: message.MarkLive.With(evidence),
	}
}

// sparesAdopted is true of an object that another release has taken over, which `helm uninstall` leaves since 4.3.
// The tools that embed Helm have an earlier one.
// https://github.com/helm/helm/blob/v4.3.2/pkg/action/uninstall.go
func (r release) sparesAdopted(d *deployer.Departure, candidate deployer.PruneCandidate) bool {
	owner := r.Tracker(candidate.Live)
	return r.Name == Deployer.Describe().Name && owner.Name != "" && owner != d.ID
}
