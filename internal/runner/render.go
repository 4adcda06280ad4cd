package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// prepare turns the deploy into the objects and options that the engine gets, asking the site what it must.
func (d *deploy) prepare(ctx context.Context, site *site) (notes []string, err error) {
	options := &d.options
	if d.liveSettings != nil && site.reachable() {
		if options.DeployerObject, err = site.get(ctx, *d.liveSettings); err != nil {
			return nil, err
		}
	}
	application, _ := deployers.SpecOf[deployers.Application](options.DeployerObject)
	kustomization, _ := deployers.SpecOf[deployers.Kustomization](options.DeployerObject)
	options.Namespace = cmp.Or(options.Namespace, application.Destination.Namespace, kustomization.TargetNamespace, site.namespace, "default")
	if slices.Contains(application.SyncPolicy.SyncOptions, "CreateNamespace=true") {
		d.Settings.CreateNamespace = new(true)
	}

	row, _ := deployers.Find(options.Deployer)
	keepsReleases := (options.Deployer == "" && options.FieldManager == "") || (row != nil && (row.Releases || (row.ForCharts != "" && d.chart != nil)))
	options.Release.Name = cmp.Or(options.Release.Name, application.Source.Helm.ReleaseName)
	if d.chart != nil && options.Release.Name == "" {
		if options.Release.Name = d.chart.Name; row != nil && row.SettingsKind == "Application" && options.DeployerObject != nil {
			options.Release.Name = options.DeployerObject.GetName()
		}
		notes = append(notes, fmt.Sprintf("Assumed the release name %s. Set `--release` if it is another.", plain.Code(options.Release.Name)))
	}
	if keepsReleases && options.Release.Name != "" {
		options.Release.Record = site.release(ctx, options.Namespace, options.Release.Name)
	}
	if d.chart != nil {
		notes = append(notes, d.render(ctx, site, keepsReleases)...)
	}

	// Flux leaves variables alone unless its Kustomization has a postBuild.
	substitutes := row != nil && row.Substitutes && d.chart == nil && (options.DeployerObject == nil || kustomization.PostBuild != nil)
	if substitutes || len(d.Settings.Substitute) > 0 {
		values := map[string]string{}
		if kustomization.PostBuild != nil {
			maps.Copy(values, kustomization.PostBuild.Substitute)
		}
		maps.Copy(values, d.Settings.Substitute)
		d.objects = flux.Substitute(d.objects, values)
	}
	if kustomization.TargetNamespace != "" {
		d.objects = inNamespace(d.objects, kustomization.TargetNamespace)
	}
	options.Related = slices.Concat(d.neighbours, d.impliedNamespaces())
	return notes, nil
}

func (d *deploy) render(ctx context.Context, site *site, keepsReleases bool) (notes []string) {
	release := d.options.Release
	installation := source.Installation{Release: release.Name, Namespace: d.options.Namespace, Catalog: site.capabilities()}
	if release.Record != nil {
		installation.Revision = release.Record.Revision
	}
	installation.ForDrift = d.options.Drift
	d.objects = d.chart.Render(ctx, installation).Objects
	if keepsReleases && release.Record == nil && d.chart.AsksCluster && site.holdsRelease(ctx, release.Name, d.keys()) {
		installation.Revision = 1
	}
	rendering := d.chart.Render(ctx, installation)
	if d.objects = rendering.Objects; rendering.SkippedSchema {
		notes = append(notes, message.SchemaSkipped.String())
	}
	if rendering.LooksUp {
		notes = append(notes, message.LookupOff.String())
	}
	return notes
}

func inNamespace(objects []api.Object, namespace string) []api.Object {
	objects = slices.Clone(objects)
	for index := range objects {
		if object := &objects[index]; object.Manifest != nil {
			object.Manifest = object.Manifest.DeepCopy()
			object.Manifest.SetNamespace(namespace)
		}
	}
	return objects
}

// impliedNamespaces stands in for the Namespace that the deployer creates by itself.
func (d *deploy) impliedNamespaces() []api.Object {
	wanted := kube.Key{GroupKind: kube.Namespace, Name: d.options.Namespace}
	stated := func(object api.Object) bool {
		return object.Manifest != nil && kube.KeyOf(object.Manifest) == wanted
	}
	if !config.IsSet(d.Settings.CreateNamespace) || slices.ContainsFunc(slices.Concat(d.objects, d.neighbours), stated) {
		return nil
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(kube.Namespace.WithVersion("v1"))
	namespace.SetName(wanted.Name)
	return []api.Object{{Manifest: namespace}}
}

func (d *deploy) keys() []kube.Key {
	var keys []kube.Key
	for _, object := range d.objects {
		if object.Problem == nil {
			keys = append(keys, keyIn(object.Manifest, d.options.Namespace))
		}
	}
	return keys
}

// keyIn gives every object a namespace, since its kind may not be known yet.
func keyIn(manifest *unstructured.Unstructured, namespace string) kube.Key {
	key := kube.KeyOf(manifest)
	key.Namespace = cmp.Or(key.Namespace, namespace)
	return key
}
