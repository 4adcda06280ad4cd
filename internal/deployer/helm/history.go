package helm

import (
	"cmp"
	"slices"

	releasecommon "helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file gives Helm the release's earlier revisions, and stands in for the storage of the next.

func lastStatus(u *model.Unit) releasecommon.Status {
	switch record := cmp.Or(u.Release.Record, &model.ReleaseRecord{}); {
	case record.Unfinished != "":
		// Helm has no deployed revision to go on from while it uninstalls, which stops it as a pending one does.
		return releasecommon.StatusPendingUpgrade
	case record.LastFailed || record.MoveFailed:
		return releasecommon.StatusFailed
	}
	return releasecommon.StatusDeployed
}

// history is the revision that was last deployed, and then the last one if that is another.
// It has only the manifests that bear on the items, and with prunes those that leave the release.
func (r *run) history(items []*deployer.Item, prunes bool) []*helmrelease.Release {
	u := r.Unit
	revision := func(number int, status releasecommon.Status, isClientSide bool) *helmrelease.Release {
		method := helmrelease.ApplyMethodServerSideApply
		if isClientSide {
			method = helmrelease.ApplyMethodClientSideApply
		}
		return &helmrelease.Release{
			Name: r.name(), Namespace: u.Installed.Namespace, Version: number,
			Info: &helmrelease.Info{Status: status}, ApplyMethod: string(method),
		}
	}
	moveFailed := cmp.Or(u.Release.Record, &model.ReleaseRecord{}).MoveFailed
	deployed := revision(1, releasecommon.StatusDeployed, u.Installed.WasClientSide || moveFailed)
	if prunes {
		items = slices.Concat(items, r.Leaving)
	}
	deployed.Manifest = r.client.textOf(seq.Pick(items, func(item *deployer.Item) (stub, bool) {
		previous := r.previous(item)
		return stub{item: item, previous: previous}, previous != nil
	}))
	if r.status == releasecommon.StatusDeployed {
		return []*helmrelease.Release{deployed}
	}
	return []*helmrelease.Release{deployed, revision(2, r.status, u.Installed.WasClientSide)}
}

// previous is the item's manifest in the deployed revision, or nil. Where the record cannot be read, an object that
// names the release is taken to be in it, as the base has it, or else with no content.
func (r *run) previous(item *deployer.Item) *unstructured.Unstructured {
	u := r.Unit
	if u.Release.Record != nil {
		return recorded(u, item.Ref.Key())
	}
	object := r.Object(item)
	name, namespace := releaseName.On(object.Live), releaseNamespace.On(object.Live)
	isOwn := name == u.Installed.Name && namespace == u.Installed.Namespace
	if !isOwn || !Deployer.Records(item.Object) {
		return nil
	} else if merged := lastMerged(object); merged != nil {
		return &unstructured.Unstructured{Object: merged}
	}
	return item.Ref.Key().Stub(item.Ref.Version)
}

// checkRecord finds what keeps Helm from reading the last revision, or from storing the next. Helm's own storage
// would need the release's Secrets, which the identity may not read, and writes before any object:
// https://github.com/helm/helm/blob/v4.3.2/pkg/action/upgrade.go (performUpgrade)
func (r *run) checkRecord() {
	u := r.Unit
	evidence := message.Evidence{Name: u.Release.Name, Namespace: u.Namespace}
	for _, manifest := range u.Installed.Manifests {
		if r.LacksKind(manifest.GroupVersionKind()) {
			evidence.Names = seq.Set(append(evidence.Names, manifest.GetAPIVersion()+" "+manifest.GetKind()))
		}
	}
	if len(evidence.Names) > 0 {
		r.Refuse(message.RecordUnserved.With(evidence))
	}
	if u.TooLargeToRecord {
		r.Refuse(message.RecordTooLarge.With(evidence))
	}
	if !u.Installed.Exists && !r.IsController && !r.objectsShowNamespace() && r.LacksNamespace(u.Namespace) {
		r.Refuse(message.NoRoomForRecord.With(evidence))
	}
	if u.Account != "" {
		r.checkStorageRights()
	}
}

// checkStorageRights makes the requests of Helm's storage as the unit's account:
// https://github.com/helm/helm/blob/v4.3.2/pkg/storage/driver/secrets.go
func (r *run) checkStorageRights() {
	key := kube.Key{GroupKind: kube.Secret, Namespace: r.Unit.Storage, Name: "sh.helm.release.v1." + r.name() + ".v0"}
	item := r.Own(key.Stub("v1"))
	info := r.Info(item, item.Ref, item.Body)
	helper := resource.NewHelper(info.Client, info.Mapping).DryRun(true)
	for _, request := range []func() (runtime.Object, error){
		func() (runtime.Object, error) { return helper.List(key.Namespace, "v1", &metav1.ListOptions{}) },
		func() (runtime.Object, error) { return helper.Create(key.Namespace, true, info.Object) },
		func() (runtime.Object, error) { return helper.Replace(key.Namespace, key.Name, false, info.Object) },
	} {
		if _, err := request(); apierrors.IsForbidden(err) {
			r.Done(item, err)
			return
		}
	}
}

// objectsShowNamespace reports whether the refusal of an object would say that the release's namespace is missing.
func (r *run) objectsShowNamespace() bool {
	namespace := kube.NamespaceKey(r.Unit.Namespace)
	isInside := func(item *deployer.Item) bool { return item.Ref.Namespace == namespace.Name }
	bringsIt := func(item *deployer.Item) bool { return item.Ref.Key() == namespace }
	return slices.ContainsFunc(r.Items, isInside) && !slices.ContainsFunc(r.Items, bringsIt)
}
