package preflight

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// survey is what the live objects say about who deploys them.
type survey struct {
	owners map[ownership.Owner]bool
	// releases counts the objects of each Helm release.
	releases map[releaseID]int
}

type releaseID struct{ namespace, name string }

func surveyLive(entries []*entry) survey {
	found := survey{map[ownership.Owner]bool{}, map[releaseID]int{}}
	for _, entry := range entries {
		var live struct {
			Metadata struct {
				Annotations   map[string]string
				ManagedFields []ownership.Owner
			}
		}
		if json.Unmarshal(entry.stored.Body, &live) != nil {
			continue // absent, or reported when the object is inspected
		}
		for _, owner := range live.Metadata.ManagedFields {
			owner.APIVersion = ""
			found.owners[owner] = true
		}
		if name := live.Metadata.Annotations[deployers.ReleaseName.Key]; name != "" {
			found.releases[releaseID{live.Metadata.Annotations[deployers.ReleaseNamespace.Key], name}]++
		}
	}
	return found
}

func (s survey) wrote(manager, operation string) bool {
	return s.owners[ownership.Owner{Manager: manager, Operation: operation}]
}

// chooseRun settles which deploy to predict, and says what it had to assume.
func (c *checker) chooseRun(entries []*entry) (Target, error) {
	options := c.options
	target := Target{Name: defaultTarget, Cluster: "live", ServerVersion: c.catalog.ServerVersion, ForcePreview: options.ForceConflicts}
	note := func(format string, arguments ...any) {
		target.Notes = append(target.Notes, fmt.Sprintf(format, arguments...))
	}
	sources := sourcesOf(entries)

	var live survey
	deployer, err := deployers.Generic, error(nil)
	if options.Deployer != "" || options.FieldManager == "" {
		live = surveyLive(entries)
		if options.Deployer == "" {
			deployer, err = inferDeployer(live, sources, note)
		} else if deployer, err = deployers.Find(options.Deployer); err == nil && deployer.ForCharts != "" && slices.Contains(sources, deployers.Chart) {
			deployer, err = deployers.Find(deployer.ForCharts)
		}
	}
	if err != nil {
		return target, err
	}

	run := deployers.Run{
		Deployer: deployer, FieldManager: cmp.Or(options.FieldManager, deployer.Manager),
		ServerSide: !deployer.ClientSide, Namespace: options.Namespace, Settings: options.DeployerObject,
	}
	for _, setting := range deployer.Unread {
		if fields.At(run.Settings, fields.Named(strings.Split(setting, ".")...)) != nil {
			note("The %s has `%s`, which this check does not apply, so the real deploy may differ. Pass the same values, or pipe in what it renders.", deployer.SettingsKind, setting)
		}
	}
	settings := options.Apply
	switch {
	case deployer.Releases:
		run.Release = c.findRelease(live, run.FieldManager, note)
		run.ServerSide = !run.Release.WasClientSide
		if !run.Release.Exists && options.Install != nil {
			settings = *options.Install
		}
		target.Release = run.Release.Name
	case deployer.Switchable && run.Settings != nil:
		application, _ := deployers.SpecOf[deployers.Application](run.Settings)
		run.ServerSide = application.ServerSide()
	case deployer.Switchable:
		run.ServerSide = live.wrote(run.FieldManager, ownership.Apply)
	}
	if deployer.Switchable && (settings.ServerSide == ApplyServerSide || settings.ServerSide == ApplyClientSide) {
		run.ServerSide = settings.ServerSide == ApplyServerSide
	}
	run.Force = deployer.Forces || settings.Force || options.ForceConflicts
	c.run, c.options.Apply = run, settings

	target.Deployer, target.FieldManager, target.ServerSide = deployer.Name, run.FieldManager, ApplyServerSide
	if !run.ServerSide {
		target.ServerSide = ApplyClientSide
		note("%s applies client-side here: it never fails on ownership, it overwrites. The removal of fields is approximate.", deployer.Title)
	}
	return target, nil
}

func sourcesOf(entries []*entry) []deployers.Source {
	found := map[deployers.Source]bool{}
	savedRender := false
	for _, entry := range entries {
		if entry.Manifest != nil {
			found[deployers.Source(entry.Source.Renderer)] = true
			savedRender = savedRender || strings.HasPrefix(entry.Source.Text, "# Source: ") || entry.Manifest.GetLabels()["app.kubernetes.io/managed-by"] == "Helm"
		}
	}
	// Files saved from `helm template` say as little about their deployer as a pipe does.
	if savedRender {
		delete(found, deployers.Plain)
	}
	return slices.Sorted(maps.Keys(found))
}

func inferDeployer(live survey, sources []deployers.Source, note func(string, ...any)) (*deployers.Deployer, error) {
	candidates := map[string][]*deployers.Deployer{}
	for owner := range live.owners {
		if rows := deployers.ByManager(owner); len(rows) > len(candidates[owner.Manager]) {
			candidates[owner.Manager] = rows
		}
	}
	var names []string
	var fitting *deployers.Deployer
	for _, rows := range candidates {
		names = append(names, rows[0].Name)
		for _, row := range slices.Backward(rows) {
			if !slices.ContainsFunc(sources, func(source deployers.Source) bool { return !row.Deploys(source) }) {
				fitting = row
			}
		}
	}
	slices.Sort(names)

	fallback := "kubectl"
	if slices.Contains(sources, deployers.Chart) {
		fallback = "helm"
	}
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("several deployers own these objects (%s); say which one runs this deploy with --deployer", strings.Join(names, ", "))
	case fitting != nil:
		note("Assumed the deployer `%s`, the only one that owns the live objects. Set `--deployer` to be sure.", fitting.Name)
		return fitting, nil
	case len(names) == 1:
		note("Assumed the deployer `%s`: `%s` owns the live objects, but does not deploy sources like these. Set `--deployer` to be sure.", fallback, names[0])
	case len(live.owners) > 0:
		note("Assumed the deployer `%s`, since no known deployer owns the live objects. Set `--deployer` or `--field-manager` to be sure.", fallback)
	}
	return deployers.Find(fallback)
}

func (c *checker) findRelease(live survey, manager string, note func(string, ...any)) deployers.Release {
	given := c.options.Release
	release := deployers.Release{Name: given.Name, Namespace: c.options.Namespace, TakeOwnership: given.TakeOwnership, Arguments: given.Arguments}
	if record := given.Record; record != nil {
		release.Exists, release.WasClientSide = record.Revision > 0, record.ClientSide
		release.Manifests = map[kube.Key]*unstructured.Unstructured{}
		for _, manifest := range record.Manifests {
			release.Manifests[kube.KeyOf(manifest)] = manifest
		}
		return release
	}

	var likeliest releaseID
	for id, count := range live.releases {
		fits := (given.Name == "" || id.name == given.Name) && (!c.options.EnforceNamespace || id.namespace == release.Namespace)
		if fits && cmp.Or(count-live.releases[likeliest], cmp.Compare(id.name, likeliest.name), cmp.Compare(id.namespace, likeliest.namespace)) > 0 {
			likeliest = id
		}
	}
	if likeliest.name != "" {
		release.Name, release.Namespace, release.Exists = likeliest.name, likeliest.namespace, true
		release.WasClientSide = !live.wrote(manager, ownership.Apply) && live.wrote(manager, ownership.Update)
		mode := "server-side, since `%s` has applied its objects that way"
		if release.WasClientSide {
			mode = "client-side, since `%s` has never applied its objects server-side"
		}
		note("The record of the release %s was not read. Assumed that it is "+mode+".", plain.Code(release.Namespace+"/"+release.Name), manager)
	}
	return release
}
