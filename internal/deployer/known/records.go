package known

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/argocd"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// ReleaseOf names the release whose marks an object bears, and the other namespace in which its record may be.
func ReleaseOf(live *unstructured.Unstructured) (release kube.Key, storage string) {
	return helm.Deployer.Tracker(live), flux.HelmRelease.Tracker(live).Namespace
}

// Installer is the tool behind a release whose objects the managers have written.
// It is Helm itself, unless one of the managers is another tool that embeds Helm.
func Installer(managers []string) deployer.Deployer {
	return cmp.Or(seq.First(all, func(tool deployer.Deployer) bool {
		profile := tool.Describe()
		embedsHelm := slices.Contains(profile.Keeps, outline.Release) && profile.Name != helm.Deployer.Describe().Name
		return embedsHelm && slices.Contains(managers, profile.Manager)
	}), helm.Deployer)
}

// Applier is the tool whose manifest an object's last-applied annotation holds,
// and that tool's own object for the unit, such as an Application, if it has one.
// The tool is nil where a person has applied over the work of a tool that reconciles the object from its own source.
func Applier(
	live *unstructured.Unstructured, owners managedfields.Entries,
) (tool deployer.Deployer, declaration kube.Key) {
	byArgoCD := slices.ContainsFunc(owners.Owning(kube.LastAppliedPath), func(owner *managedfields.Entry) bool {
		return managedfields.SameTool(argocd.Application.Manager, owner.Owner)
	})
	if byArgoCD {
		return argocd.Application, argocd.ApplicationOf(live)
	} else if tracker, _ := Tracker(live, owners); tracker.Name != "" {
		return nil, declaration
	}
	return kubectl.ServerSide, declaration
}

var (
	// ApplierKind is the kind of the declaration that Applier names.
	ApplierKind = argocd.Application.Resource
	// ApplySettings keeps only the settings of such a declaration that decide how its manifests are applied.
	ApplySettings = argocd.SyncSettings
)

// WritingAs is the deployer that writes under a manager's name, or a plain server-side apply.
func WritingAs(owner managedfields.Owner) deployer.Deployer {
	return cmp.Or[deployer.Deployer](seq.First(all, func(tool deployer.Deployer) bool {
		return tool.Describe().Manager == owner.Manager || managedfields.SameTool(tool.Describe().Manager, owner)
	}), kubectl.Unnamed)
}

// UnitBehind is the unit whose marks the object bears, among those of the deployer that writes as the owner.
// The unit may have no name.
func UnitBehind(owner managedfields.Owner, object *unstructured.Unstructured) kube.Key {
	if owner.Subresource != "" {
		return kube.Key{}
	}
	return WritingAs(owner).Tracker(object)
}

// NamesUnit reports whether a field is the mark by which some deployer says whose an object is.
func NamesUnit(path fields.Path) bool {
	return slices.ContainsFunc(profiles, func(profile deployer.Profile) bool {
		return len(profile.Marks) > 0 && profile.Marks[0].Path().Equals(path)
	})
}

// All is the deployers as a cluster's connection uses them.
type All struct{}

// Outline is the function of that name.
func (All) Outline(object *unstructured.Unstructured) outline.Outline { return Outline(object) }

// AsInstalled gives a chart's object the labels and annotations that Helm adds.
func (All) AsInstalled(object model.Object, release, namespace string) *unstructured.Unstructured {
	return helm.AsInstalled(object, release, namespace)
}
