package audit

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// sighting is what a live object's metadata says about how it is deployed.
type sighting struct {
	key kube.Key
	// holds is the release of which it is a record.
	holds string
	// release is the one whose marks it bears, and storage another namespace that may have the record.
	release kube.Key
	storage string
	// manifest is its last-applied record, tool the deployer that wrote that, and declaration that tool's own object.
	manifest    *unstructured.Unstructured
	tool        deployer.Deployer
	declaration kube.Key
	// managers have written to it, and appliers have deployed it server-side.
	managers, appliers []string
	// isByproduct is set when nobody deploys it: the cluster or a controller makes it, or a deployer runs it.
	isByproduct bool
}

func (i *Inventory) sight(live *unstructured.Unstructured) sighting {
	owners := managedfields.EntriesOf(live)
	seen := sighting{key: kube.KeyOf(live), holds: state.ReleaseHeldBy(live), managers: owners.Managers()}
	seen.release, seen.storage = known.ReleaseOf(live)
	byControllers := len(owners) > 0
	for _, owner := range owners {
		class := i.settings.Managers.Identify(owner.Owner).Class
		byControllers = byControllers && class == managedfields.Controller
		// An apply under any other manager's name may as well be a hot-fix.
		byDeployer := class == managedfields.Deployer || owner.Manager == i.settings.FieldManager
		isDeploy := owner.Operation == managedfields.Apply && owner.Subresource == "" && byDeployer
		if isDeploy && !hasFallenBack(owner, owners) {
			seen.appliers = append(seen.appliers, owner.Manager)
		}
	}
	hasOwner := len(live.GetOwnerReferences()) > 0
	seen.isByproduct = known.IsHook(live) || seen.holds != "" || byControllers || hasOwner || isClustersOwn(live)
	if manifest := state.LastApplied(live); manifest != nil && seen.holds == "" {
		// kubectl applies a hook as it does any object.
		tool, declaration := known.Applier(live, owners)
		if tool != nil && tool.Records(model.Object{Manifest: manifest}) {
			seen.tool, seen.declaration = tool, declaration
			seen.manifest = asInGit(manifest, seen.key.Namespace)
		}
	}
	return seen
}

// hasFallenBack is true of an apply after which the object was applied client-side again.
func hasFallenBack(applied *managedfields.Entry, owners managedfields.Entries) bool {
	return slices.ContainsFunc(owners, func(other *managedfields.Entry) bool {
		isLaterUpdate := other.Operation == managedfields.Update && other.Time >= applied.Time
		return isLaterUpdate && other.Fields().Has(kube.LastAppliedPath)
	})
}

var (
	// Kubernetes marks with these what it installs or provisions, under whichever name its programs run.
	ownLabels      = []string{"kubernetes.io/bootstrapping", "kube-aggregator.kubernetes.io/automanaged"}
	ownAnnotations = []string{
		"apf.kubernetes.io/autoupdate-spec",
		"pv.kubernetes.io/provisioned-by",
		"kubernetes.io/service-account.name",
	}
	ownKinds = []string{
		"Node", "CSINode", "VolumeAttachment",
		"IPAddress", "ServiceCIDR",
		"CertificateSigningRequest",
	}
	ownObjects = []string{
		"Service default/kubernetes",
		"PriorityClass system-cluster-critical",
		"PriorityClass system-node-critical",
		"ConfigMap kube-system/kube-apiserver-legacy-service-account-token-tracking",
		"ConfigMap kube-system/extension-apiserver-authentication",
	}
)

func isClustersOwn(live *unstructured.Unstructured) bool {
	key := kube.KeyOf(live)
	isMarked := slices.ContainsFunc(ownLabels, labels.Set(live.GetLabels()).Has) ||
		slices.ContainsFunc(ownAnnotations, labels.Set(live.GetAnnotations()).Has)
	isListed := slices.Contains(ownKinds, key.Kind) || slices.Contains(ownObjects, key.String())
	isBuiltIn := !kube.MayBeCustom(key.Group) && isListed
	return isMarked || isBuiltIn || outline.IsTransient(key.GroupKind) || outline.IsByproduct(live)
}

// asInGit drops what kubectl adds to a record.
func asInGit(manifest *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	if len(manifest.GetAnnotations()) == 0 {
		manifest.SetAnnotations(nil)
	}
	manifest.SetNamespace(namespace)
	return manifest
}

// home is the namespace with which it moves. A Namespace moves with its content.
func (s sighting) home() string {
	if s.key.GroupKind == kube.Namespace {
		return s.key.Name
	}
	return s.key.Namespace
}

func (s sighting) hasMoved(manager string) bool { return slices.Contains(s.appliers, manager) }
