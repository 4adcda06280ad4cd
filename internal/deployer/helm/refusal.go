package helm

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// lacking asks for what Helm needs before it deploys any of the release's objects.
func lacking(ctx context.Context, u *model.Unit, cluster deployer.Cluster) (lacks model.Lacking) {
	catalog, record := cluster.Capabilities(), cmp.Or(u.Release.Record, &model.ReleaseRecord{})
	if u.Drift || catalog == nil {
		return lacks
	}
	for _, manifest := range record.Manifests {
		if cluster.LacksKind(manifest.GroupVersionKind()) {
			lacks.Kinds = append(lacks.Kinds, manifest.GetAPIVersion()+" "+manifest.GetKind())
		}
	}
	manifests := model.Manifests(u.Objects)
	names := seq.Pick(manifests, func(manifest *unstructured.Unstructured) (string, bool) {
		isNamespace := kube.KeyOf(manifest).GroupKind == kube.Namespace
		return manifest.GetName(), isNamespace && (hook.On(manifest) == "" || manifest.GetName() == u.Namespace)
	})
	// If an object goes to the release's namespace, the server's refusal of that object shows that it is missing.
	inReleaseNamespace := func(ref kube.Ref) bool { return ref.Namespace == u.Namespace }
	if !slices.ContainsFunc(catalog.Refs(manifests, u.Namespace), inReleaseNamespace) {
		names = append(names, u.Namespace)
	}
	earlier := seq.Map(model.Manifests(u.Related), kube.KeyOf)
	lacks.Namespaces = seq.Where(seq.Set(names), func(name string) bool {
		return !slices.Contains(earlier, kube.NamespaceKey(name)) && cluster.Lacks(ctx, kube.NamespaceKey(name))
	})
	return lacks
}

// placeOf gives the source to show for a problem of the release as a whole.
func placeOf(u *model.Unit) api.Source {
	if u.IsDeclared() {
		return api.Source{File: u.Origin.Unit.File, Line: u.Origin.Unit.Line}
	} else if u.Chart != nil {
		return u.Chart.Source()
	}
	return api.Source{File: "<release " + u.Release.Name + ">"}
}

// refuse adds an entry for each refusal that is about the release, and no single object.
func (r release) refuse(u *model.Unit) {
	refuse := func(obstacle message.Obstacle, evidence message.Evidence) {
		evidence.Name, evidence.Namespace = u.Release.Name, cmp.Or(evidence.Namespace, u.Namespace)
		entry := model.Object{Source: placeOf(u), Problem: obstacle.With(evidence)}
		u.Objects = append(slices.Clip(u.Objects), entry)
		u.Untouched = append(u.Untouched, false)
	}
	// A controller that always forces also marks a stuck revision as failed, and goes on.
	if record := u.Release.Record; record != nil && record.Unfinished != "" && !r.Forces {
		refuse(message.ReleaseUnfinished, message.Evidence{Other: record.Unfinished, Count: record.Revision})
	}
	if len(u.Lacking.Kinds) > 0 {
		refuse(message.RecordUnserved, message.Evidence{Names: seq.Set(u.Lacking.Kinds)})
	}
	mode := u.Apply.ServerSide
	appliesServerSide := mode == api.ApplyServerSide || (u.ServerSide && mode != api.ApplyClientSide)
	if u.Helm.Replaces && u.Installed.Exists && appliesServerSide {
		refuse(message.ReplaceServerSide, message.Evidence{})
	}
	if u.TooLargeToRecord {
		refuse(message.RecordTooLarge, message.Evidence{})
	}
	absent := func(name string) bool {
		created := name == u.Namespace && u.CreateNamespace != nil && *u.CreateNamespace
		return slices.Contains(u.Lacking.Namespaces, name) && !created
	}
	if absent(u.Namespace) && r.storage == nil && !u.Installed.Exists {
		refuse(message.NoRoomForRecord, message.Evidence{})
		return
	}
	for _, manifest := range model.Manifests(u.Objects) {
		if before, _ := runs(u, manifest); before && absent(manifest.GetNamespace()) {
			refuse(message.HookBeforeNamespace, message.Evidence{
				Namespace: manifest.GetNamespace(), Kind: manifest.GetKind(), Other: manifest.GetName(),
			})
			return
		}
	}
}
