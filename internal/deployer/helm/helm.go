// Package helm is `helm upgrade --install`: how it renders a release, and its own actions to deploy it.
// The deployers that are built on Helm share it.
package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const nameKey, namespaceKey = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"

var (
	releaseName, releaseNamespace = kube.Annotation(nameKey), kube.Annotation(namespaceKey)
	managedBy                     = kube.Label("app.kubernetes.io/managed-by")
	hook                          = kube.Annotation(helmrelease.HookAnnotation)

	// Deployer is Helm itself.
	Deployer = As(deployer.Plain{
		Name: "helm", Title: "Helm", Manager: "helm",
		ForcesAll: true, Switch: message.SwitchHelm,
	}, nil)
)

type release struct {
	deployer.Plain
	storage Storage
}

// Storage names the namespace of the release Secret, given one of the release's live objects.
// It is for a tool that may keep that Secret in another namespace than the objects.
type Storage func(ctx context.Context, cluster deployer.Cluster, live *unstructured.Unstructured) string

// As gives Helm's behaviour under another tool's profile. A tool that always forces conflicts also adopts existing
// objects, unless its declaration, such as a HelmRelease, says otherwise.
func As(profile deployer.Plain, storage Storage) deployer.Deployer {
	profile.Switchable = true
	profile.Renderers = []api.Renderer{api.RendererHelm}
	profile.Hook = hook
	profile.Marks = append(profile.Marks, releaseName, releaseNamespace, managedBy)
	profile.Keeps = append(profile.Keeps, outline.Release)
	profile.Markers = []kube.MetadataKey{Policy}
	return release{profile, storage}
}

// IsSavedOutput reports whether an object in a file was written by `helm template`.
func IsSavedOutput(object model.Object) bool {
	return strings.HasPrefix(object.Source.Text, "# Source: ") || managedBy.On(object.Manifest) == "Helm"
}

// AsInstalled is a manifest with what an install adds, without which Helm would refuse to upgrade it.
func AsInstalled(manifest model.Object, name, namespace string) *unstructured.Unstructured {
	item := deployer.NewItem(manifest, kube.Ref{Namespace: manifest.Manifest.GetNamespace()})
	if Deployer.Records(manifest) {
		item.Mark(managedBy, "Helm")
		item.Mark(releaseName, name)
		item.Mark(releaseNamespace, namespace)
	}
	return item.Body
}

func (r release) Render(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	if u.Release.Name != "" {
		u.Release.Record = cluster.Release(ctx, cmp.Or(u.Storage, u.Namespace), u.Release.Name)
	}
	revision := func() int { return cmp.Or(u.Release.Record, &model.ReleaseRecord{}).Revision }
	given := u.Chart
	render := func(revision int, skipsSchema bool) {
		r.reuseValues(u)
		installation := model.Installation{
			Revision: revision, Catalog: cluster.Capabilities(), Finder: cluster, AsInstall: true,
			SkipSchema: skipsSchema, Kustomized: u.Helm.Kustomized,
		}
		deployer.RenderChart(ctx, u, installation)
		u.Chart = given
	}
	// Without the record, the phase shows only in the live objects, and finding those takes a render that works.
	schemaIsOpen := u.Release.Record == nil && u.Helm.InstallSkipsSchema != u.Helm.UpgradeSkipsSchema
	render(revision(), schemaIsOpen || skipsSchemaAfter(revision(), u.Helm))
	asks := u.Release.Record == nil && u.Chart != nil && (u.Chart.AsksRevision || schemaIsOpen)
	mayBeElsewhere := r.storage != nil && u.Storage == ""
	if revision() > 0 || u.Release.Name == "" || (!asks && !mayBeElsewhere) {
		return
	}
	live := installedObject(ctx, u, cluster)
	if live == nil {
		if schemaIsOpen {
			render(0, u.Helm.InstallSkipsSchema)
		}
		return
	}
	if mayBeElsewhere {
		u.Release.Record = cluster.Release(ctx, cmp.Or(r.storage(ctx, cluster, live), u.Namespace), u.Release.Name)
		if revision() == 0 {
			u.Release.Record = nil // it is installed, so its record is somewhere else
		}
	}
	render(max(revision(), 1), u.Helm.UpgradeSkipsSchema)
}

// installedObject finds a live object of the release, which shows that the release is installed when its Secret is
// not at hand. Looking up the first few objects is enough to tell.
func installedObject(ctx context.Context, u *model.Unit, cluster deployer.Cluster) *unstructured.Unstructured {
	manifests := slices.DeleteFunc(model.Manifests(u.Objects), func(manifest *unstructured.Unstructured) bool {
		kind := kube.KeyOf(manifest).GroupKind
		return kind == kube.CRD || kind == kube.Secret
	})
	for _, manifest := range manifests[:min(len(manifests), 16)] {
		if live, _ := cluster.Find(ctx, kube.KeyIn(manifest, u.Namespace)); releaseName.On(live) == u.Release.Name {
			return live
		}
	}
	return nil
}

func (r release) Settle(u *model.Unit, live func() deployer.Survey) error {
	if name := u.Release.Name; name != "" && chartutil.ValidateReleaseName(name) != nil {
		return fmt.Errorf("the release name %q is one that Helm refuses; "+
			"use up to 53 lower-case letters, digits, dashes and dots", name)
	}
	installed := model.Installed{
		Name:      u.Release.Name,
		Namespace: u.Namespace,
		Manifests: map[kube.Key]*unstructured.Unstructured{},
	}
	if record := u.Release.Record; record != nil {
		installed.Exists, installed.WasClientSide = record.Revision > 0, record.ClientSide
		for _, manifest := range record.Manifests {
			installed.Manifests[kube.KeyOf(manifest)] = manifest
		}
	} else if likeliest := likeliestRelease(u, live()); likeliest.Name != "" {
		installed.Name, installed.Namespace, installed.Exists = likeliest.Name, likeliest.Namespace, true
		assumption := message.AssumedApplied
		if !live().Wrote(u.FieldManager, managedfields.Apply) && live().Wrote(u.FieldManager, managedfields.Update) {
			installed.WasClientSide, assumption = true, message.AssumedPatched
		}
		u.Note(assumption, message.Evidence{Name: likeliest.Namespace + "/" + likeliest.Name, Manager: u.FieldManager})
	}
	u.Installed, u.ServerSide = installed, !installed.WasClientSide
	if !installed.Exists && u.Install != nil {
		u.Apply = *u.Install
	}
	r.missOldValues(u)
	r.refuseEmptyCRDs(u)
	return nil
}

func likeliestRelease(u *model.Unit, live deployer.Survey) (likeliest kube.Key) {
	counts := map[kube.Key]int{}
	for _, object := range live {
		id := kube.Key{Name: object.Annotations[nameKey], Namespace: object.Annotations[namespaceKey]}
		nameFits := id.Name != "" && cmp.Or(u.Release.Name, id.Name) == id.Name
		namespaceFits := !u.EnforceNamespace || id.Namespace == u.Namespace
		if !nameFits || !namespaceFits {
			continue
		}
		counts[id]++
		order := cmp.Or(
			counts[id]-counts[likeliest],
			cmp.Compare(id.Name, likeliest.Name),
			cmp.Compare(id.Namespace, likeliest.Namespace),
		)
		if order > 0 {
			likeliest = id
		}
	}
	return likeliest
}

func (release) Treat(object deployer.Object, treatment *model.Treatment) {
	u := object.Unit
	treatment.FromRecord = true
	switch {
	case object.Source.ChartCRD:
		return
	case isHook(object.Object):
		treatment.Force, treatment.RecreatesBy = false, hook.Key // --force-conflicts does not reach hooks
		return
	}

	treatment.Previous = nil
	if previous := recorded(u, object.Key); previous != nil {
		treatment.Previous = previous.Object
	}
	treatment.Replace = u.Helm.Replaces && !u.ServerSide
	// Helm patches a custom resource from the old manifest to the new, without looking at the live object.
	isCustom := object.Key.GroupKind != kube.CRD && !scheme.Scheme.Recognizes(object.Manifest.GroupVersionKind())
	treatment.KeepsDrift = !u.ServerSide && isCustom && !treatment.Replace
	if !u.ServerSide && object.Live != nil && u.Release.Record == nil {
		treatment.Previous = lastMerged(object)
	}
}

// isHook is false of an item in a List, since Helm reads the annotations of a whole document.
func isHook(object model.Object) bool { return hook.On(object.Manifest) != "" && !object.IsListItem }

// recorded is the object's manifest in the release's last revision, or nil.
func recorded(u *model.Unit, key kube.Key) *unstructured.Unstructured {
	withoutNamespace := kube.Key{GroupKind: key.GroupKind, Name: key.Name}
	return cmp.Or(u.Installed.Manifests[key], u.Installed.Manifests[withoutNamespace])
}

// lastMerged stands in for the manifest in a record that cannot be read. It is nil if the base does not have one.
func lastMerged(object deployer.Object) map[string]any {
	if object.Untouched {
		return object.Manifest.Object
	}
	for _, manifest := range model.Manifests(cmp.Or(object.Unit.Base, &model.Unit{}).Objects) {
		if kube.KeyOf(manifest) == kube.KeyOf(object.Manifest) {
			return manifest.Object
		}
	}
	return nil
}

// Stalls is true of a kind, since Helm looks up every kind before it applies anything.
func (release) Stalls(_ *model.Unit, _ *unstructured.Unstructured, lacking schema.GroupKind) bool {
	return lacking == kube.CRD
}

func (r release) Force(object deployer.Object) (force message.Evidence) {
	force.Snippet = object.Unit.Helm.ForceCommand
	if r.Forces || force.Snippet != "" {
		force.Placeholders = strings.Contains(force.Snippet, "=ENVIRONMENT")
		return force
	}
	u, chart := object.Unit, "CHART"
	if object.Source.Renderer == api.RendererHelm {
		chart = object.Source.Root
	}
	name := cmp.Or(u.Installed.Name, "RELEASE")
	words := []string{"helm", "upgrade", "--install", name, chart, "-n", u.Installed.Namespace}
	words = append(words, u.Release.Arguments...)
	if u.Release.TakeOwnership {
		words = append(words, "--take-ownership")
	}
	// Without --server-side=true, --force-conflicts fails on a release that is still client-side.
	for _, word := range append(words, "--server-side=true", "--force-conflicts") {
		force.Snippet = strings.TrimPrefix(force.Snippet+" "+escape.Shell(word), " ")
		isPlaceholder := word == "CHART" || word == "RELEASE" || strings.HasSuffix(word, "=VALUE")
		force.Placeholders = force.Placeholders || isPlaceholder
	}
	return force
}
