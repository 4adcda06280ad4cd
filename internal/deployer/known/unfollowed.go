package known

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// deploysMore are the kinds whose objects make a controller deploy further manifests, by their API group.
var deploysMore = map[string][]string{
	"kustomize.toolkit.fluxcd.io": {"Kustomization"},
	"helm.toolkit.fluxcd.io":      {"HelmRelease"},
	"fluxcd.controlplane.io":      {"FluxInstance", "ResourceSet"},
	"argoproj.io":                 {"Application", "ApplicationSet"},
	"helm.cattle.io":              {"HelmChart"},
	"fleet.cattle.io":             {"GitRepo", "HelmOp", "Bundle"},
	"helm.crossplane.io":          {"Release"},
	"kappctrl.k14s.io":            {"App"},
	"packaging.carvel.dev":        {"PackageInstall"},
}

// DeletesUnseen reports whether deleting an object of the kind makes a controller delete what no deployer here knows.
func DeletesUnseen(kind schema.GroupKind) bool {
	return slices.Contains(deploysMore[kind.Group], kind.Kind) && Keeper(kind) == nil
}

// MayDeclare reports, with no render, whether a unit may have objects that can be followed.
func MayDeclare(spec model.Spec) bool {
	if spec.Before != nil && MayDeclare(*spec.Before) {
		return true
	}
	if spec.Chart != nil {
		groups := []string{"toolkit.fluxcd.io/v", "fluxcd.controlplane.io/v", "argoproj.io/v"}
		return slices.ContainsFunc(groups, spec.Chart.Mentions)
	}
	return slices.ContainsFunc(model.Manifests(spec.Objects), func(manifest *unstructured.Unstructured) bool {
		return Follower.Declares(kube.KeyOf(manifest).GroupKind)
	})
}

// NotFollowed lists what a unit's objects deploy in their turn. The results go with the objects.
// Its own Resource is followed: it deploys these very objects.
func NotFollowed(u *model.Unit, results []finding.Object, follows bool) []message.Omission {
	var own kube.Key
	if u.Resource != nil {
		own = kube.KeyOf(u.Resource)
	}
	return seq.Pick(results, func(object finding.Object) (message.Omission, bool) {
		group, _, _ := strings.Cut(object.APIVersion, "/")
		inOwnNamespace := cmp.Or(own.Namespace, object.Namespace) == object.Namespace
		isOwn := object.Kind == own.Kind && object.Name == own.Name && inOwnNamespace
		if !slices.Contains(deploysMore[group], object.Kind) || isOwn || object.Cause == api.CauseExcluded {
			return message.Omission{}, false
		}
		kind := schema.GroupKind{Group: group, Kind: object.Kind}
		key := kube.Key{GroupKind: kind, Namespace: object.Namespace, Name: object.Name}
		if u.Origin != nil && u.Origin.Followed[key] {
			return message.Omission{}, false
		}
		onRequest := !follows && Follower.Declares(key.GroupKind)
		omission := message.NotFollowed.With(message.Evidence{Unseen: !onRequest})
		omission.OnRequest = onRequest
		omission.Target = object.Target
		omission.File, omission.Line = object.File, object.Line
		omission.Kind, omission.Namespace, omission.Name = object.Kind, object.Namespace, object.Name
		omission.Changed = u.Before != nil && !object.Untouched && !keepsItsSpec(u, key)
		return omission, true
	})
}

// keepsItsSpec reports whether an object asks for the same as in the base, although its labels may be new.
func keepsItsSpec(u *model.Unit, key kube.Key) bool {
	specIn := func(of *model.Unit) any {
		isIt := func(manifest *unstructured.Unstructured) bool {
			stated := kube.KeyOf(manifest)
			inNamespace := cmp.Or(stated.Namespace, key.Namespace) == key.Namespace
			return stated.GroupKind == key.GroupKind && stated.Name == key.Name && inNamespace
		}
		return fields.At(seq.First(model.Manifests(of.Objects), isIt), fields.Named("spec"))
	}
	return u.Base != nil && !u.TakesFlagValues && specIn(u) != nil && fields.Equal(specIn(u), specIn(u.Base))
}
