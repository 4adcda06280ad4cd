package argocd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// finalizer makes the deletion of an Application delete its objects. It may be followed by /foreground or /background.
const finalizer = "resources-finalizer.argocd.argoproj.io"

// ownLabel is the usual replacement for the instance label, under tracking by label.
var ownLabel = kube.Label("argocd.argoproj.io/instance")

func (application) Identify(u *model.Unit) kube.Key {
	if u.Declaration() == nil {
		return kube.Key{}
	}
	return kube.KeyIn(u.Declaration(), usualNamespace)
}

// Tracker gives no namespace for an Application in Argo CD's own namespace.
// A tracking id that was copied from another object is ignored.
func (application) Tracker(object *unstructured.Unstructured) kube.Key {
	key := kube.KeyOf(object)
	for _, owner := range (outline.Outline{Object: object}).Owners() {
		if owner.GroupKind == setKind && key.GroupKind == applicationKind {
			return owner
		}
	}
	instance, rest, _ := strings.Cut(trackingID.On(object), ":")
	place, isOwnKind := strings.CutPrefix(rest, key.Group+"/"+key.Kind+":")
	namespace, name, _ := strings.Cut(place, "/")
	if !isOwnKind || name != key.Name || cmp.Or(key.Namespace, namespace) != namespace {
		return kube.Key{}
	}
	separator := strings.Index(instance, "_")
	return kube.Key{GroupKind: applicationKind, Namespace: instance[:max(separator, 0)], Name: instance[separator+1:]}
}

func (application) Records(object model.Object) bool {
	return !isHook(object.Manifest) && object.Source.Root != createdBySync
}

// Inventory reads the result of Argo CD's last comparison, which also lists the objects that are still to be pruned.
func (a application) Inventory(
	ctx context.Context, cluster outline.Reader, id kube.Key, _ *model.Unit,
) deployer.Inventory {
	isPlaced := id.Namespace != ""
	id.Namespace = cmp.Or(id.Namespace, usualNamespace)
	inventory := deployer.InventoryIn(cluster.Outline(ctx, id))
	if id.GroupKind == setKind {
		all := cluster.Outline(ctx, kube.Key{GroupKind: applicationKind, Namespace: id.Namespace})
		inventory.Entries = seq.Pick(all.Outlines, func(each outline.Outline) (*unstructured.Unstructured, bool) {
			return each.Object, a.Tracker(each.Object) == id
		})
		inventory.Known = all.Cause == "" && !inventory.Absent
		inventory.Unread = all
		return inventory
	}
	inventory.Entries, inventory.Known = resourcesOf(inventory.Resource)
	to := settingsOf(inventory.Resource).Destination
	inventory.ByMarks = true
	inventory.Absent = inventory.Absent && isPlaced
	hasOtherName := cmp.Or(to.Name, inCluster.name) != inCluster.name
	hasOtherServer := cmp.Or(strings.TrimRight(to.Server, "/"), inCluster.server) != inCluster.server
	inventory.Elsewhere = hasOtherName || hasOtherServer
	if slices.ContainsFunc(inventory.Entries, func(entry *unstructured.Unstructured) bool {
		return entry.GetName() == redact.Redacted || redact.HasStandIn(entry.Object)
	}) {
		inventory.MarkUnknown()
	}
	return inventory
}

// resourcesOf gives a stub of each object that a live Application's status lists.
func resourcesOf(application *unstructured.Unstructured) (entries []*unstructured.Unstructured, isListed bool) {
	listed, isListed := fields.At(application, fields.Named("status", "resources")).([]any)
	entries = seq.Map(listed, func(entry any) *unstructured.Unstructured {
		text := func(key string) string { return fields.Or(entry, "", key) }
		kind := schema.GroupKind{Group: text("group"), Kind: text("kind")}
		key := kube.Key{GroupKind: kind, Namespace: text("namespace"), Name: text("name")}
		return key.Stub(cmp.Or(text("version"), "v1"))
	})
	return entries, isListed
}

func settingsOf(resource *unstructured.Unstructured) spec {
	settings, _ := deployer.SettingsIn[spec](resource) // the unit that deploys it reports a fault
	return settings
}

// option reads a sync option such as Prune from the live object, and else from the Application.
func option(name string, live *unstructured.Unstructured, settings spec) (value string, isOwn bool) {
	for index, options := range [][]string{strings.Split(syncOptions.On(live), ","), settings.SyncPolicy.SyncOptions} {
		for _, each := range options {
			if value, is := strings.CutPrefix(strings.TrimSpace(each), name+"="); is {
				return value, index == 0
			}
		}
	}
	return "", false
}

// isTracked reports whether Argo CD counts the object as the Application's.
// Where neither the Application's status nor the tracking method is known, it assumes so.
func (a application) isTracked(d *deployer.Departure, candidate deployer.PruneCandidate) bool {
	var method tracking
	if d.Unit != nil {
		method = *cmp.Or(settingsOf(d.Unit.Resource).Tracking, &method)
	}
	instances := []string{kube.Label(instanceLabel).On(candidate.Live), ownLabel.On(candidate.Live)}
	isLabelled := slices.Contains(instances, d.ID.Name) || method.Label != ""
	switch {
	case a.Tracker(candidate.Live).Name != "":
		return true
	case candidate.GroupKind() == kube.CRD || candidate.Before.Source.Root == createdBySync:
		// A sync does not mark these.
		return method.Method == "label" && isLabelled
	}
	return !candidate.Seen || (trackingID.On(candidate.Live) == "" && (isLabelled || !d.Known))
}

func (a application) Prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	evidence, tracker := candidate.Evidence(a.Title), a.Tracker(candidate.Live)
	switch {
	case d.ID.GroupKind == setKind:
		return pruneFromSet(d, candidate)
	case tracker.Name != "" && d.ID.Name != "" && !deployer.IsSameUnit(tracker, d.ID):
		return deployer.Verdict{Fate: api.FateMoved}
	case !a.isTracked(d, candidate):
		return deployer.LeftBehind(message.Unmarked.With(evidence), candidate)
	case d.Unit != nil && slices.Contains(settingsOf(d.Unit.Resource).Forbidden, kube.KeyOf(candidate.Live)):
		return deployer.LeftBehind(message.ProjectLeaves.With(evidence), candidate)
	case len(candidate.Live.GetOwnerReferences()) > 0:
		return deployer.Kept(message.HasOwner.With(evidence))
	}
	name, verdict := "Prune", prune(d, candidate)
	if d.Ending == deployer.Uninstalled {
		name, verdict = "Delete", cascade(d, candidate)
	}
	if verdict.Fate != api.FateDeleted && !verdict.Might {
		return verdict
	}
	settings := settingsOf(d.Current)
	evidence.Annotation, evidence.Other = syncOptionsKey, name+"=false"
	asks := func(other deployer.PruneCandidate) bool {
		value, _ := option(name, other.Live, settings)
		return value == "confirm"
	}
	switch value, isOwn := option(name, candidate.Live, settings); {
	case value == "false":
		evidence.Unseen = !isOwn
		return deployer.Kept(message.Marked.With(evidence))
	case slices.ContainsFunc(d.Candidates, asks):
		reason := message.AwaitsApproval.With(message.Evidence{Other: name + "=confirm"})
		verdict = deployer.Verdict{Fate: api.FateOrphaned, Might: true, Reason: reason}
	}
	verdict.Yields, verdict.Remedy = true, message.MarkLive.With(evidence)
	if own := syncOptions.On(candidate.Live); own != "" { // a sync would put Git's value back
		evidence.Other += "," + own
		verdict.Remedy = message.MarkInGit.With(evidence)
	}
	return verdict
}

// prune deletes under the Application's present settings or its next, since a sync follows each.
func prune(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	current, next := settingsOf(d.Current), settingsOf(d.Next)
	evidence := message.Evidence{
		Deployer: Application.Title,
		Kind:     applicationKind.Kind, Field: "automated.prune",
		Unseen: d.Current == nil,
	}
	empties := func(settings spec) bool {
		return settings.prunes() && (d.Remaining > 0 || settings.SyncPolicy.Automated.AllowEmpty)
	}
	switch {
	case isHook(candidate.Live):
		return deployer.LeftBehind(message.HookStays.With(evidence), candidate)
	case d.Current == nil || empties(next):
		return deployer.Verdict{Fate: api.FateDeleted, Reason: message.Prunes.With(evidence)}
	case empties(current):
		return deployer.Verdict{Fate: api.FateDeleted, Reason: message.SwitchComesLate.With(evidence)}
	case next.prunes():
		return deployer.LeftBehind(message.RefusesEmpty.With(evidence), candidate)
	case !next.isAutomated():
		return deployer.Verdict{Fate: api.FateOrphaned, Might: true, Reason: message.AwaitsSync.With(evidence)}
	}
	return deployer.LeftBehind(message.PruneIsOff.With(evidence), candidate)
}

func cascade(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	evidence := message.Evidence{
		Deployer: Application.Title, Name: d.ID.String(),
		Annotation: helm.PolicyKey, Other: helm.Keep,
	}
	isFinalizer := func(name string) bool { return strings.HasPrefix(name+"/", finalizer+"/") }
	switch {
	case d.Current != nil && !slices.ContainsFunc(d.Current.GetFinalizers(), isFinalizer):
		return deployer.LeftBehind(message.NoFinalizer.With(evidence), candidate)
	case candidate.GroupKind() == kube.CRD:
		return deployer.LeftBehind(message.Unmarked.With(evidence), candidate)
	case helm.Policy.Lists(candidate.Live, helm.Keep):
		return deployer.Kept(message.Marked.With(evidence))
	}
	return deployer.Verdict{Fate: api.FateDeleted, Reason: message.GoesWithUnit.With(evidence)}
}

// pruneFromSet is about an Application, which the set's controller deletes, or else the cluster together with the set.
func pruneFromSet(d *deployer.Departure, candidate deployer.PruneCandidate) deployer.Verdict {
	controller := cmp.Or(d.Unit, &model.Unit{}).SetPolicy
	policy := func(resource *unstructured.Unstructured) string {
		settings, _ := deployer.SettingsIn[setSpec](resource) // the unit that deploys it reports a fault
		return applicationsSync(controller, settings.SyncPolicy.ApplicationsSync)
	}
	keeps := func(policy string) bool { return policy == "create-only" || policy == "create-update" }
	evidence := message.Evidence{Deployer: Application.Title, Name: d.ID.String(), Other: policy(d.Next)}
	verdict := deployer.Verdict{
		Fate:   api.FateDeleted,
		Reason: message.NoLongerGenerated.With(evidence),
		Remedy: message.PreserveInSet.With(evidence),
	}
	switch {
	case !candidate.Listed:
		return deployer.LeftBehind(message.NotInInventory.With(evidence), candidate)
	case d.Ending == deployer.Uninstalled:
		verdict.Reason = message.GoesWithUnit.With(evidence)
	case keeps(policy(d.Next)):
		evidence.Unseen = controller.IsUnread
		verdict.Fate, verdict.Reason = api.FateOrphaned, message.SetKeeps.With(evidence)
		verdict.Might = controller.IsUnread || !keeps(policy(d.Current))
	}
	return verdict
}
